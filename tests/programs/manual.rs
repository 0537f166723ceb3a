//! Every Rust snippet of the manual is a doctest, and rustdoc's front page leads to every name.

use std::fs::read_to_string;
use std::path::Path;

use crate::common::corpus::files_in;

/// How a block may open. Rustdoc compiles the first two, and the others are not Rust.
const LABELS: [&str; 6] = ["rust", "rust,no_run", "json", "sh", "text", "toml"];

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Each page's path below the crate's root.
fn pages() -> Vec<String> {
    let paths = [root(), &root().join("docs")].map(|folder| files_in(folder, "md"));
    let name = |path: &Path| path.strip_prefix(root()).unwrap().display().to_string();
    let names = paths.iter().flatten().map(|path| name(path));
    names.filter(|name| name != "CONTRIBUTING.md").collect()
}

#[test]
fn every_page_is_among_the_doctests() {
    let included = read_to_string(root().join("src/manual.rs")).unwrap();
    let mut left_out = pages();
    left_out.retain(|page| !included.contains(&format!("\n#[doc = include_str!(\"../{page}\")]")));
    assert!(left_out.is_empty(), "add {left_out:?} to src/manual.rs");
}

#[test]
fn no_snippet_is_ignored() {
    let mut unchecked = Vec::new();
    for page in pages() {
        let text = read_to_string(root().join(&page)).unwrap();
        let fences = (1..)
            .zip(text.lines())
            .filter_map(|(number, line)| Some((number, line.trim().strip_prefix("```")?)));
        let unknown = fences
            .step_by(2)
            .filter(|(_, label)| !LABELS.contains(label));
        unchecked.extend(unknown.map(|(number, label)| format!("{page}:{number}: `{label}`")));
    }
    assert!(
        unchecked.is_empty(),
        "label these with one of {LABELS:?}: {unchecked:#?}"
    );
}

/// The names that the crate's root gives to its users.
fn exported_names(root_file: &str) -> Vec<&str> {
    let items = root_file.split("\npub ").skip(1);
    let lists = items.map(|item| match item.strip_prefix("use ") {
        Some(path) => path.split(';').next().unwrap(),
        None => item.split([' ', ';']).nth(1).unwrap(),
    });
    let paths = lists.flat_map(|list| list.split(['{', ',', '}']));
    let names = paths.map(|path| path.rsplit("::").next().unwrap().trim());
    // `MapField` is hidden from the docs, and a macro is exported without a `pub use`.
    let shown = names.filter(|name| !["", "MapField"].contains(name));
    shown.chain(["sample!"]).collect()
}

#[test]
fn the_front_page_links_to_every_name_at_the_root() {
    let root_file = read_to_string(root().join("src/lib.rs")).unwrap();
    let page = String::from_iter(root_file.lines().filter(|line| line.starts_with("//!")));
    let mut left_out = exported_names(&root_file);
    for known in ["Bytes", "Checkpoint", "zip", "cudarc", "vision", "prelude"] {
        assert!(left_out.contains(&known), "{known} was not found");
    }
    left_out.retain(|name| !page.contains(&format!("[`{name}`]")));
    assert!(
        left_out.is_empty(),
        "put {left_out:?} under a task, in the docs of src/lib.rs"
    );
}

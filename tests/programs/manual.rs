//! Every Rust snippet of the manual is a doctest.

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

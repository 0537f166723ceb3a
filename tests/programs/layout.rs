//! The layers of `src/`, and its cycles, are those that `docs/architecture.md` names.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// Each layer may use itself and those before it.
const LAYERS: [&str; 14] = [
    "kernels",
    "error outlined rng sync rank",
    "checkpoint stats tensor",
    "control",
    "protocol",
    "exec",
    "combinator dataset source",
    "stages",
    "pipeline",
    "device sequence loader",
    "io",
    "formats tokenizer",
    "media",
    "audio vision",
];

/// A module's path below the crate's root, such as `["exec", "window"]`.
type Module = Vec<String>;

struct File {
    /// The code without its comments and its `use` items.
    body: String,
    /// Each path that a `use` names, and whether it is only passed on.
    uses: Vec<(Module, bool)>,
}

fn read_folder(folder: &Path, module: &Module, files: &mut BTreeMap<Module, File>) {
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        let child = [&module[..], &[name.to_owned()]].concat();
        match name {
            // The command is a crate of its own.
            "bin" => {}
            _ if path.is_dir() => read_folder(&path, &child, files),
            "models" | "tests" => {}
            // These are the kernels' other root, and what it compiles to.
            "device" | "kernels" => {}
            "mod" | "lib" | "main" => drop(files.insert(module.clone(), read_file(&path))),
            _ => drop(files.insert(child, read_file(&path))),
        }
    }
}

fn read_file(path: &Path) -> File {
    let text = std::fs::read_to_string(path).unwrap();
    let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let mut lines = code.lines().map(|line| line.split("//").next().unwrap());
    let (mut body, mut uses) = (String::new(), Vec::new());
    while let Some(line) = lines.next() {
        let is_public = line.starts_with("pub");
        match line.split_once("use ") {
            Some((before, tree)) if before.is_empty() || is_public => {
                let mut tree = tree.to_owned();
                while !tree.ends_with(';') {
                    tree += lines.next().unwrap();
                }
                uses.extend(flatten(&tree).into_iter().map(|path| (path, is_public)));
            }
            _ => body += &(line.replace("pub(in crate::", "pub(in ") + "\n"),
        }
    }
    File { body, uses }
}

/// The paths of `a::b::{c, d};`. The crate nests no braces.
fn flatten(tree: &str) -> Vec<Module> {
    let (prefix, names) = tree.split_once('{').unwrap_or(("", tree));
    let names = names
        .split([',', '}', ';'])
        .filter_map(|name| name.split_whitespace().next());
    names
        .map(|name| split(&format!("{prefix}{name}")))
        .collect()
}

fn split(path: &str) -> Module {
    path.split("::").map(str::to_owned).collect()
}

/// The file that defines what `path` names, if that is in this crate.
fn resolve(files: &BTreeMap<Module, File>, from: &Module, path: &[String]) -> Option<Module> {
    let child = |module: &Module, name: &String| [&module[..], std::slice::from_ref(name)].concat();
    let mut module = from.clone();
    for (index, name) in path.iter().enumerate() {
        let passed_on = files[&module]
            .uses
            .iter()
            .find(|(path, _)| path.last() == Some(name));
        match (name.as_str(), passed_on) {
            ("crate", _) => module.clear(),
            ("super", _) => drop(module.pop()),
            ("self", _) => {}
            _ if files.contains_key(&child(&module, name)) => module.push(name.clone()),
            _ if index == 0 => return None,
            (_, Some((path, _))) => return resolve(files, &module, path),
            (_, None) => break,
        }
    }
    Some(module)
}

/// The files that each file uses, in the crate whose root lies in `folder`.
fn imports(folder: &str) -> BTreeMap<Module, BTreeSet<Module>> {
    let mut files = BTreeMap::new();
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
    read_folder(&src, &Module::new(), &mut files);
    let used_by = |(module, file): (&Module, &File)| {
        let is_part_of_path = |c: char| c.is_alphanumeric() || c == '_' || c == ':';
        let inline = Vec::from_iter(file.body.split(|c| !is_part_of_path(c)).map(split));
        let names = BTreeSet::from_iter(inline.iter().map(|path| &path[0]));
        let imported = file.uses.iter().filter_map(|(path, is_public)| {
            (!is_public || names.contains(path.last().unwrap())).then_some(path)
        });
        let paths = imported.chain(
            inline
                .iter()
                .filter(|path| path.len() > 1 && !path[1].is_empty()),
        );
        let used = paths.filter_map(|path| resolve(&files, module, path));
        (
            module.clone(),
            used.filter(|used| used != module && !used.is_empty())
                .collect(),
        )
    };
    files
        .iter()
        .filter(|(module, _)| !module.is_empty())
        .map(used_by)
        .collect()
}

#[test]
fn only_the_two_pipeline_methods_reach_into_a_later_layer() {
    let layer = |module: &Module| {
        let has_it = |layer: &&str| layer.split(' ').any(|name| name == module[0]);
        LAYERS.iter().position(has_it).unwrap()
    };
    let imports = imports("src");
    let reaching = imports
        .iter()
        .filter(|(module, used)| used.iter().any(|used| layer(used) > layer(module)));
    let reaching = Vec::from_iter(reaching.map(|(module, _)| module.join("/")));
    assert_eq!(reaching, ["dataset", "source"]);
}

/// The files that import themselves, through others.
fn cyclic(folder: &str) -> Vec<String> {
    let imports = imports(folder);
    let reaches_itself = |start: &&Module| {
        let (mut seen, mut todo) = (BTreeSet::new(), Vec::from_iter(&imports[*start]));
        while let Some(module) = todo.pop() {
            if seen.insert(module) {
                todo.extend(&imports[module]);
            }
        }
        seen.contains(start)
    };
    let cyclic = imports.keys().filter(reaches_itself);
    cyclic.map(|module| module.join("/")).collect()
}

#[test]
fn the_command_has_no_cycle() {
    assert_eq!(cyclic("src/bin/feedrail"), [""; 0]);
}

#[test]
fn only_released_trait_methods_make_cycles() {
    assert_eq!(
        cyclic("src"),
        [
            "dataset",
            "dataset/concat",
            "dataset/lineage",
            "dataset/mapped",
            "dataset/subset",
            "dataset/zip",
            "pipeline/load",
            "pipeline/plan_data",
            "source",
            "stages/sources/from_source",
        ]
    );
}

//! The names of files that describe a data set, and hold none of it.

use std::path::Path;

use super::words::words;
use crate::formats::detect::plain_name;
use crate::io::DataFile;

/// Files that always describe a data set, whatever their extension.
const NOTES: [&str; 6] = [
    "readme",
    "license",
    "licence",
    "dataset_dict",
    "dataset_info",
    "dataset_infos",
];
/// JSON files that nearly always do.
const DESCRIPTIONS: [&str; 15] = [
    "config",
    "croissant",
    "datapackage",
    "dataset-metadata",
    "index",
    "info",
    "manifest",
    "meta",
    "metadata",
    "schema",
    "special_tokens_map",
    "state",
    "stats",
    "tokenizer",
    "tokenizer_config",
];

pub(super) fn is_note(path: &Path) -> bool {
    let (name, _) = plain_name(path);
    let (stem, extension) = name.split_once('.').unwrap_or((&name, ""));
    NOTES.contains(&stem) && ["", "json", "md", "rst", "txt"].contains(&extension)
}

/// Whether the name shows so plainly that the file is no data that even a wildcard passes over it.
pub(super) fn is_never_data(path: &Path) -> bool {
    const ENDS: [&str; 4] = ["codebook", "data dict", "data dictionary", "datadictionary"];
    let (name, _) = plain_name(path);
    let (stem, extension) = name.rsplit_once('.').unwrap_or_default();
    match extension {
        "json" if stem.starts_with("dataset_") && is_note(path) => true,
        "txt" if stem == "requirements" => true,
        // A codebook in a binary format is more likely a quantiser's.
        "csv" | "json" | "md" | "tsv" | "txt" => {
            let stem = words(stem);
            ENDS.iter().any(|end| stem.ends_with(end))
        }
        _ => false,
    }
}

/// Whether this is one of the texts that a repository has beside its README.
pub(super) fn is_about_the_project(path: &Path) -> bool {
    const STARTS: [&str; 9] = [
        "changelog",
        "citation",
        "code_of_conduct",
        "contributing",
        "datasheet",
        "licence",
        "license",
        "notice",
        "readme",
    ];
    let (name, _) = plain_name(path);
    name.ends_with(".md") && STARTS.iter().any(|start| name.starts_with(start))
}

pub(super) fn describes(path: &Path) -> bool {
    let (name, is_compressed) = plain_name(path);
    let stem = name.strip_suffix(".json").filter(|_| !is_compressed);
    let is_known = |stem: &str| {
        DESCRIPTIONS.contains(&stem) || stem.ends_with("_stats") || stem.ends_with(".metadata")
    };
    is_note(path) || stem.is_some_and(is_known)
}

/// Whether a description has a name that a table may have as well, such as `player_stats.json`.
pub(super) fn has_a_name_of_data_too(path: &Path) -> bool {
    let (name, _) = plain_name(path);
    let stem = name.trim_end_matches(".json");
    // `00000_stats.json` describes the shard of that number.
    let is_stats = stem.ends_with("_stats") && stem.starts_with(char::is_alphabetic);
    is_stats || ["index", "info", "state", "stats"].contains(&stem)
}

/// Whether a folder has given this file, which describes its data.
pub(super) fn is_description(file: &DataFile) -> bool {
    file.is_from_folder() && describes(&file.path)
}

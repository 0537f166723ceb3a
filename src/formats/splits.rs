//! Tells the splits of a data set apart by their names.

/// The usual name of the split that `word` stands for, if it stands for one.
pub(crate) fn split_of(word: &str) -> Option<&'static str> {
    match &*word.to_ascii_lowercase() {
        "train" | "training" => Some("train"),
        "validation" | "valid" | "val" | "dev" => Some("validation"),
        "test" | "testing" | "eval" | "evaluation" => Some("test"),
        _ => None,
    }
}

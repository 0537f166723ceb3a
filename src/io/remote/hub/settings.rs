//! The hub's settings: the program's, or else those that `huggingface_hub` would use.

use std::path::PathBuf;
use std::{env, fs};

use url::Url;

use crate::error::{Error, Result};
use crate::io::remote::options::RemoteOptions;

const ENDPOINT: &str = "https://huggingface.co";

pub(super) fn endpoint(options: &RemoteOptions) -> Result<Url> {
    let given = options.hub_endpoint.clone();
    let endpoint = given.or_else(|| variable("HF_ENDPOINT")).and_then(trimmed);
    (Url::parse(endpoint.as_deref().unwrap_or(ENDPOINT)).ok())
        .filter(|endpoint| matches!(endpoint.scheme(), "http" | "https"))
        .ok_or_else(|| Error::config("the hub's address (HF_ENDPOINT) is no http(s) URL"))
}

pub(super) fn token(options: &RemoteOptions) -> Option<String> {
    (options.hub_token.clone())
        .or_else(|| variable("HF_TOKEN"))
        .or_else(|| variable("HUGGING_FACE_HUB_TOKEN"))
        .or_else(saved_token)
        .and_then(trimmed)
}

/// The token of `hf auth login`. One that cannot be read is no error: where users share an
/// `HF_HOME` it is another's, and a public data set needs none.
fn saved_token() -> Option<String> {
    if is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN") {
        return None;
    }
    let file = path("HF_TOKEN_PATH").or_else(|| Some(home()?.join("token")))?;
    fs::read_to_string(file).ok()
}

pub(super) fn is_offline(options: &RemoteOptions) -> bool {
    (options.hub_offline).unwrap_or_else(|| is_on("HF_HUB_OFFLINE"))
}

/// The folder that `hf download` fills.
pub(super) fn cache_folder() -> Option<PathBuf> {
    path("HF_HUB_CACHE")
        .or_else(|| path("HUGGINGFACE_HUB_CACHE"))
        .or_else(|| Some(home()?.join("hub")))
}

fn home() -> Option<PathBuf> {
    path("HF_HOME").or_else(|| {
        let caches = path("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")))?;
        Some(caches.join("huggingface"))
    })
}

/// A variable's path, where `~` stands for the user's home even if no shell has expanded it.
fn path(name: &str) -> Option<PathBuf> {
    let path = PathBuf::from(env::var_os(name).filter(|path| !path.is_empty())?);
    match path.strip_prefix("~") {
        Ok(rest) => Some(env::home_dir()?.join(rest)),
        Err(_) => Some(path),
    }
}

fn is_on(name: &str) -> bool {
    variable(name).is_some_and(|value| ["1", "on", "yes", "true"].contains(&&*value.to_lowercase()))
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().and_then(trimmed)
}

fn trimmed(value: String) -> Option<String> {
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}

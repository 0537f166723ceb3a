//! Reads a model's files, from a folder or from the hub.

use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::error::{BoxError, Error, ErrorKind, Place, Result, require_local};

const NAMES: [&str; 5] = [
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "chat_template.jinja",
    "additional_chat_templates/tool_use.jinja",
];

pub(super) struct ModelFiles {
    pub(super) tokenizer: File,
    pub(super) config: Option<File>,
    pub(super) special_tokens: Option<File>,
    pub(super) template: Option<File>,
    pub(super) tool_template: Option<File>,
}

pub(super) struct File {
    path: PathBuf,
    pub(super) text: String,
}

impl ModelFiles {
    pub(super) fn read(path: &Path) -> Result<Self> {
        if let Some(name) = path.to_str().filter(|path| path.starts_with("hf://")) {
            return Self::download(name);
        }
        require_local(path)?;
        Self::read_local(path).map_err(|error| error.at(Place::file(path)))
    }

    fn read_local(path: &Path) -> Result<Self> {
        let mut files = NAMES.map(|_| None);
        if path.is_dir() {
            for (file, name) in files.iter_mut().zip(NAMES) {
                *file = File::read(path.join(name))?;
            }
        } else {
            let advice = "there is no such file or folder; for a model on the hub, write \
                          `hf://OWNER/NAME`";
            let missing = || Error::new(ErrorKind::Io, std::io::Error::new(NotFound, advice));
            files[0] = Some(File::read(path.into())?.ok_or_else(missing)?);
        }
        Self::of(files)
    }

    #[cfg(feature = "remote")]
    fn download(model: &str) -> Result<Self> {
        let contents = crate::io::read_model_files(model, NAMES, &crate::io::RemoteOptions::new())?;
        let mut files = NAMES.map(|_| None);
        for ((file, name), bytes) in files.iter_mut().zip(NAMES).zip(contents) {
            let text = |bytes: bytes::Bytes| File::new(Path::new(model).join(name), bytes.into());
            *file = bytes.map(text).transpose()?;
        }
        Self::of(files)
    }

    #[cfg(not(feature = "remote"))]
    fn download(_: &str) -> Result<Self> {
        Err(Error::config("the hub needs feedrail's feature `remote`"))
    }

    fn of(files: [Option<File>; NAMES.len()]) -> Result<Self> {
        let [tokenizer, config, special_tokens, template, tool_template] = files;
        let lack =
            "the model has no `tokenizer.json`; `save_pretrained` of `transformers` writes one";
        Ok(Self {
            tokenizer: tokenizer.ok_or_else(|| Error::config(lack))?,
            config,
            special_tokens,
            template,
            tool_template,
        })
    }
}

impl File {
    /// Gives `None` only if nothing is there. A link that leads nowhere is an error.
    fn read(path: PathBuf) -> Result<Option<Self>> {
        match std::fs::read(&path) {
            Ok(bytes) => Self::new(path, bytes).map(Some),
            Err(cause) if cause.kind() == NotFound && !path.is_symlink() => Ok(None),
            Err(cause) => Err(Error::new(ErrorKind::Io, cause).at(Place::file(path))),
        }
    }

    fn new(path: PathBuf, bytes: Vec<u8>) -> Result<Self> {
        let text = String::from_utf8(bytes);
        let mut text = text.map_err(|cause| Error::config(cause).at(Place::file(&path)))?;
        // Some editors put a byte order mark first.
        text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
        Ok(Self { path, text })
    }

    pub(super) fn json(&self) -> Result<Value> {
        serde_json::from_str(&self.text).map_err(|cause| self.fault(cause))
    }

    pub(super) fn fault(&self, cause: impl Into<BoxError>) -> Error {
        Error::config(cause).at(Place::file(&self.path))
    }
}

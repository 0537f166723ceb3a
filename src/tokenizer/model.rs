//! All that comes from a model's files, which the clones of a tokenizer share.

use std::sync::OnceLock;

use serde_json::Value;

use super::config::Config;
use super::engine::Engine;
use super::files::ModelFiles;
use super::frame::Frames;
use super::sealed;
use super::specials::Specials;
use crate::checkpoint::hash_json;
use crate::error::{Error, Result};

pub(super) struct Model {
    pub(super) engine: Engine,
    pub(super) config: Config,
    pub(super) specials: Specials,
    pub(super) frames: Frames,
    /// A hash of those parts of `tokenizer.json` that decide a bare text's ids.
    pub(super) digest: u64,
    /// The text of `tokenizer.json`, from which the sealed engine is made.
    source: String,
    sealed: OnceLock<Result<Engine, String>>,
}

impl Model {
    pub(super) fn new(files: ModelFiles) -> Result<Self> {
        let file = &files.tokenizer;
        let mut json = file.json()?;
        if !json["model"].is_object() {
            return Err(file.fault("it has no `model`, so it is not a `tokenizer.json`"));
        }
        if json["model"]["dropout"]
            .as_f64()
            .is_some_and(|rate| rate > 0.0)
        {
            return Err(file.fault("its BPE `dropout` would give other ids at each restore"));
        }
        let mut added = json["added_tokens"].as_array().cloned().unwrap_or_default();
        let config = Config::read(&files, &mut added)?;
        let edited = config.adds_tokens.then(|| {
            json["added_tokens"] = added.into();
            json.to_string()
        });
        let engine = Engine::new(edited.as_ref().unwrap_or(&file.text), &json);
        let engine = engine.map_err(|cause| file.fault(cause))?;
        Ok(Self {
            specials: Specials::new(&engine).map_err(|cause| file.fault(cause))?,
            frames: Frames::of(&engine),
            digest: digest(&json),
            source: edited.unwrap_or(files.tokenizer.text),
            sealed: OnceLock::new(),
            config,
            engine,
        })
    }

    /// The id of the special token with a name such as `eos_token`.
    pub(super) fn id_of(&self, name: &str) -> Option<u32> {
        self.engine.id(self.config.named.get(name)?)
    }

    /// An engine with the same ids, in which no text can spell a special token.
    pub(super) fn sealed(&self) -> Result<&Engine> {
        let build = || sealed::engine(&self.source, &self.specials);
        let engine = self
            .sealed
            .get_or_init(|| build().map_err(|cause| cause.to_string()));
        let refuse = |cause| Error::config(format!("cannot keep a special token as text: {cause}"));
        engine.as_ref().map_err(refuse)
    }
}

fn digest(json: &Value) -> u64 {
    let unused = ["decoder", "padding", "post_processor", "truncation"];
    let parts = json.as_object().into_iter().flatten();
    let parts = parts.filter(|(name, _)| !unused.contains(&name.as_str()));
    parts.fold(0, |sum, (_, part)| sum.wrapping_add(hash_json(part)))
}

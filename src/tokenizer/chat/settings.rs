//! What a program has said of its chat template, and the templates that follow from it.

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::time::UNIX_EPOCH;

use chrono::{DateTime, NaiveDate};
use minijinja::Value;

use super::jinja::Jinja;
use super::template::Template;
use crate::error::{Error, Result};
use crate::rng::digest;
use crate::tokenizer::config::ChatTemplates;
use crate::tokenizer::model::Model;

pub(in crate::tokenizer) struct ChatSettings {
    sources: ChatTemplates,
    variables: BTreeMap<String, Value>,
    /// The error is the text that is no date.
    date: Option<Result<NaiveDate, String>>,
    /// The usual template and that for tools. A program with no chats never compiles them.
    compiled: [OnceLock<Result<Template, String>>; 2],
}

impl ChatSettings {
    pub(in crate::tokenizer) fn new(sources: ChatTemplates) -> Self {
        Self {
            sources,
            variables: BTreeMap::new(),
            date: None,
            compiled: Default::default(),
        }
    }

    pub(super) fn uncompiled(&self) -> Self {
        Self {
            variables: self.variables.clone(),
            date: self.date.clone(),
            ..Self::new(self.sources.clone())
        }
    }

    pub(super) fn set_source(&mut self, source: &str) {
        (self.sources.usual, self.sources.with_tools) = (Some(source.to_owned()), None);
    }

    pub(super) fn set_variable(&mut self, name: &str, value: Value) {
        self.variables.insert(name.to_owned(), value);
    }

    pub(super) fn set_date(&mut self, date: &str) {
        let today = || {
            let now = DateTime::from_timestamp(UNIX_EPOCH.elapsed().ok()?.as_secs() as i64, 0);
            Some(now?.date_naive())
        };
        let parsed = if date == "today" {
            today()
        } else {
            date.parse().ok()
        };
        self.date = Some(parsed.ok_or_else(|| date.to_owned()));
    }

    pub(super) fn template(&self, has_tools: bool, model: &Model) -> Result<&Template> {
        let (source, compiled) = match has_tools && self.sources.with_tools.is_some() {
            true => (&self.sources.with_tools, &self.compiled[1]),
            false => (&self.sources.usual, &self.compiled[0]),
        };
        let template = compiled.get_or_init(|| self.compile(source.as_deref(), model));
        template.as_ref().map_err(|cause| Error::config(&**cause))
    }

    fn compile(&self, source: Option<&str>, model: &Model) -> Result<Template, String> {
        let source = source.ok_or(
            "the tokenizer has no chat template: open the folder of a model that has one, or call \
             `with_chat_template`",
        )?;
        let date = self.date.clone().transpose();
        let date =
            date.map_err(|text| format!("`with_date` takes YYYY-MM-DD or `today`, not `{text}`"))?;
        let tokens = model
            .config
            .named
            .iter()
            .map(|(name, token)| (name.clone(), token.into()));
        let jinja = Jinja::new(source, tokens.chain(self.variables.clone()), date);
        Template::new(jinja.map_err(|cause| cause.to_string())?, model)
    }

    /// Its part of a tokenizer's identity.
    pub(in crate::tokenizer) fn identity(&self) -> String {
        let ChatTemplates { usual, with_tools } = &self.sources;
        let mut identity = String::new();
        for source in usual.iter().chain(with_tools) {
            identity += &format!(
                ", with the chat template {:016x}",
                digest(0, source.as_bytes())
            );
            if let Some(Ok(date)) = self
                .date
                .as_ref()
                .filter(|_| source.contains("strftime_now"))
            {
                identity += &format!(" on {date}");
            }
        }
        for (name, value) in &self.variables {
            let json = serde_json::to_vec(value).unwrap_or_default();
            identity += &format!(", with `{name}` as {:016x}", digest(0, &json));
        }
        identity
    }
}

//! What a program has listed, and what it has asked for of that.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use super::card::Card;
use super::logs::Search;
use crate::error::Result;
use crate::io::DataFile;

#[derive(Clone)]
pub(super) struct Request {
    pub(super) listed: Arc<[Arc<DataFile>]>,
    /// The same, with the files that a reader has since taken out.
    pub(super) as_found: Arc<[Arc<DataFile>]>,
    /// Lists more on the servers that the files came from.
    pub(super) search: Option<Search>,
    pub(super) config: Option<String>,
    /// Each split is one of what the split before it has kept.
    pub(super) splits: Vec<String>,
    /// Whether a file has the name of the reader's files. Until one opens them, all have.
    pub(super) fits: Arc<dyn Fn(&Path) -> bool + Send + Sync>,
    /// The requests of one listing share these, so each README is read once.
    cards: Arc<OnceLock<Vec<Card>>>,
}

impl Request {
    pub(super) fn new(listed: Arc<[Arc<DataFile>]>, search: Option<Search>) -> Self {
        Self {
            as_found: listed.clone(),
            listed,
            search,
            config: None,
            splits: Vec::new(),
            fits: Arc::new(|_| true),
            cards: Arc::default(),
        }
    }

    pub(super) fn retain(&mut self, is_kept: impl Fn(&Arc<DataFile>) -> bool) {
        let kept = self.listed.iter().filter(|file| is_kept(file));
        self.listed = kept.cloned().collect();
    }

    /// The READMEs in the listing that have configs. It blocks.
    pub(super) fn cards(&self) -> Result<&[Card]> {
        if let Some(cards) = self.cards.get() {
            return Ok(cards);
        }
        let cards = (self.listed.iter()).filter_map(|file| Card::read(file).transpose());
        let cards = cards.collect::<Result<_>>()?;
        Ok(self.cards.get_or_init(|| cards))
    }
}

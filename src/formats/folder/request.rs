//! What a program has listed, and what it has asked for of that.

use std::sync::{Arc, OnceLock};

use super::card::Card;
use super::logs::Search;
use crate::error::Result;
use crate::io::DataFile;

#[derive(Clone)]
pub(super) struct Request {
    pub(super) listed: Arc<[Arc<DataFile>]>,
    /// Lists more on the servers that the files came from.
    pub(super) search: Option<Search>,
    pub(super) config: Option<String>,
    /// Each split is one of what the split before it has kept.
    pub(super) splits: Vec<String>,
    /// The requests of one listing share these, so each README is read once.
    cards: Arc<OnceLock<Vec<Card>>>,
}

impl Request {
    pub(super) fn new(listed: Arc<[Arc<DataFile>]>, search: Option<Search>) -> Self {
        Self {
            listed,
            search,
            config: None,
            splits: Vec::new(),
            cards: Arc::default(),
        }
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

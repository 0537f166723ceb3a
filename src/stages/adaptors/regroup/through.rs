//! Runs a `Combinator` as an arrangement.

use std::sync::Arc;

use super::Arrange;
use crate::checkpoint::{Part, UserState};
use crate::combinator::{Combinator, Held};
use crate::error::{Error, ErrorKind, Result};
use crate::protocol::Properties;

pub struct Through<C> {
    combinator: Arc<C>,
    describe: fn(&Self, Properties) -> Properties,
    /// The program has said that the stage may meet other neighbours than those in the data.
    pub(crate) takes_any_order: bool,
    /// See `BatchTags::summarises`.
    pub(crate) summarises: bool,
}

impl<C> Through<C> {
    pub(crate) fn new(combinator: C, describe: fn(&Self, Properties) -> Properties) -> Self {
        Self {
            combinator: Arc::new(combinator),
            describe,
            takes_any_order: false,
            summarises: true,
        }
    }

    pub(crate) fn get(&self) -> &C {
        &self.combinator
    }

    pub(crate) fn get_mut(&mut self) -> &mut C
    where
        C: Clone,
    {
        Arc::make_mut(&mut self.combinator)
    }

    /// Adds a stage that may join neighbours. It is known to reach over the end of a group, or not.
    pub(crate) fn add_as<In>(
        &self,
        stage: &str,
        crosses_groups: bool,
        upstream: Properties,
    ) -> Properties
    where
        C: Combinator<In>,
    {
        let refusal = upstream.neighbours.refusal(stage, crosses_groups);
        let refusal = refusal.filter(|_| !self.takes_any_order);
        let part = Part::new(stage).with("identity", self.combinator.identity());
        (upstream.uneven(stage))
            .then_random(part.replaying())
            .config_error_if(refusal.is_some(), || refusal.unwrap_or_default())
    }
}

impl<C> Clone for Through<C> {
    fn clone(&self) -> Self {
        Self {
            combinator: self.combinator.clone(),
            ..*self
        }
    }
}

impl<In, C: Combinator<In>> Arrange<In> for Through<C> {
    type Out = C::Out;
    type Kept = UserState<C::State>;

    fn describe(&self, upstream: Properties) -> Properties {
        (self.describe)(self, upstream)
    }

    fn open(&self, held: &mut Held<In, C::Out>) {
        held.members.summarises = self.summarises;
    }

    #[inline]
    fn on_item(&self, held: &mut Held<In, C::Out>, kept: &mut Self::Kept) -> Result<()> {
        Error::from_user_result(self.combinator.on_item(held, &mut kept.0))
    }

    fn on_epoch_end(&self, held: &mut Held<In, C::Out>, kept: &mut Self::Kept) -> Result<()> {
        Error::from_user_result(self.combinator.on_epoch_end(held, &mut kept.0))?;
        match held.len() {
            0 => Ok(()),
            left => Err(left_behind(left)),
        }
    }
}

fn left_behind(items: usize) -> Error {
    let cause = format!(
        "`on_epoch_end` has left {items} of the held items, which would be lost: `take` and `give` \
         them, or `discard` them if that is meant"
    );
    Error::new(ErrorKind::Config, cause)
}

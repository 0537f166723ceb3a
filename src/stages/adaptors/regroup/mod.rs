//! The stage that holds items and gives others for them: every `Combinator`, the shuffle buffer
//! and `pack_whole`.
//!
//! It restores by reading what it held again. A buffer that replaces each item as it leaves could
//! do so only from far back, so the shuffle buffer and the packers work on one group at a time.

mod arrange;
mod position;
mod run;
mod shuffle;
mod starts;
mod through;

pub(crate) use arrange::Arrange;
pub(crate) use position::Kept;
use position::Standing;
use run::RegroupRun;
pub(crate) use shuffle::{Shuffle, group_part};
pub(crate) use through::Through;

use crate::checkpoint::Replayed;
use crate::combinator::Held;
use crate::error::Result;
use crate::protocol::{Input, Name, Properties, Remaining, Resume, Scope, Sealed, Stage, adaptor};

pub struct Regroup<S, A> {
    upstream: S,
    name: Name,
    pub(crate) arrange: A,
}

impl<S, A> Regroup<S, A> {
    pub(crate) fn new(upstream: S, name: &str, arrange: A) -> Self {
        let name = name.into();
        Self {
            upstream,
            name,
            arrange,
        }
    }
}

impl<S, A> Sealed for Regroup<S, A> {}

impl<S: Stage, A: Arrange<S::Item>> Stage for Regroup<S, A> {
    type Item = A::Out;
    /// The upstream's position is that from which a restore reads again.
    type Position = Replayed<Standing<A::Kept>, S::Position>;
    type Run = RegroupRun<Input<S>, A>;

    adaptor!();

    fn properties(&self) -> Properties {
        self.arrange.describe(self.upstream.properties())
    }

    fn remaining(&self, scope: &Scope, at: &Self::Position) -> Remaining {
        self.upstream
            .remaining(&scope.clone().shifted(), &at.upstream)
            .skip(at.own.state.emitted)
            .known_if(A::KEEPS_COUNT)
    }

    fn open(&self, mut scope: Scope, at: &Self::Position) -> Result<Self::Run> {
        scope.batching.last_steps = scope.batching.last_steps.replaying(at.own.state.emitted);
        let (arrange, properties) = (self.arrange.clone(), self.upstream.properties());
        let mut held = Held::new(properties.random_stages, scope.lists_documents());
        arrange.open(&mut held);
        let setting = run::Setting::new(&self.name, &scope, &properties);
        let upstream = (scope.with_unknown_ratio()).open(&self.upstream, &at.upstream)?;
        Ok(RegroupRun::new(upstream, arrange, held, setting, at))
    }
}

impl<S: Resume, A: Arrange<S::Item>> Resume for Regroup<S, A> {}

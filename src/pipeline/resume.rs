//! Saving and restoring.

use std::borrow::Cow;

use super::fork::FORKED;
use super::open_run::ResumePoint;
use super::{Pipeline, Settings};
use crate::checkpoint::{Checkpoint, Contents, Earlier, Encoded, Part, Record};
use crate::control::Controller;
use crate::error::Result;
use crate::outlined::Outlined;
use crate::protocol::{Properties, Resume, Stage};
use crate::stages::with_budget_of;

/// # Checkpoints
impl<S: Stage> Pipeline<S> {
    /// Records the position just after the last item that was delivered.
    ///
    /// It is cheap, needs no pause, and works after a stop or a failure. Items
    /// that were read ahead are not delivered yet, so a restore reads them again. A cancelled `next()`
    /// or a failed sample does not move the position.
    ///
    /// The first call reads up to 64 KiB of each of up to 256 local files, so that a restore can
    /// tell whether they have been replaced.
    pub fn checkpoint(&self) -> Checkpoint
    where
        S: Resume,
    {
        let ResumePoint { epoch, position } = &self.resume_point;
        (self.settings).checkpoint(&|| self.stage.properties(), *epoch, position)
    }

    /// Goes on from `checkpoint`, with exactly the items that had not been delivered.
    ///
    /// Like [`reset`](Self::reset), it drops what was read ahead and clears any
    /// pause, limit, drain or failure. It sets the step and epoch counters.
    ///
    /// The pipelines may differ in maps, `collate`, `prefetch`, `stall_timeout`, devices, workers,
    /// depths, the number of epochs, and mostly in their error policy. The checkpoint can
    /// [allow](Checkpoint::allow_mix_change) more. The count of the last [`take`](Self::take) may
    /// change too. [`Checkpoint`] has the rules.
    ///
    /// # Errors
    ///
    /// If they differ in the seed, the data, the batch size, the [`version`](Self::version), or
    /// another stage that decides the order. The error lists what differs, and the pipeline is
    /// unchanged.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let build = || InMemory::from_iter(0..100).shuffle().pipeline().prefetch(8);
    /// let (mut first, mut second) = (build(), build());
    /// first.by_ref().take(30).blocking().for_each(drop);
    /// second.restore(&first.checkpoint())?;
    /// assert_eq!(second.blocking_next().unwrap()?, first.blocking_next().unwrap()?);
    /// assert!(build().seed(1).restore(&first.checkpoint()).is_err());
    /// # Ok::<(), feedrail::BoxError>(())
    /// ```
    pub fn restore(&mut self, checkpoint: &Checkpoint) -> Result<()>
    where
        S: Resume,
    {
        self.settings.refuse_if_inherited()?;
        let stages = || self.stage.properties();
        let adopted = (self.settings).adopt(checkpoint, &stages, &mut || self.open_run = None)?;
        // It depends on the rules that were adopted.
        let mut position = self.stage.start_position();
        let (epoch, step, min_epochs) = self.settings.restore(adopted, &stages, &mut position)?;
        self.move_to(ResumePoint { epoch, position }, step, min_epochs);
        Ok(())
    }

    /// Tags checkpoints, so that those with another tag are refused.
    ///
    /// feedrail cannot see into closures. Change the tag when a change to one
    /// would make old positions wrong, as a new `filter` rule does.
    pub fn version(mut self, tag: &str) -> Self {
        tag.clone_into(&mut self.settings.version);
        self
    }
}

/// A checkpoint whose rules the stages follow, and the rules that they had.
struct Adopted<'a> {
    checkpoint: Cow<'a, Checkpoint>,
    own_rules: Earlier,
}

impl Settings {
    /// The properties of the whole pipeline.
    fn describe(&self, stages: Properties) -> Properties {
        let part = Part::new("pipeline")
            .with("seed", self.seed)
            .with("version", &self.version);
        let inputs = self.input_versions.iter().enumerate();
        stages.then(inputs.fold(part, |part, (index, tag)| {
            let tag = Some(tag).filter(|tag| !tag.is_empty());
            part.with_some(&format!("version of input {index}"), tag)
        }))
    }

    fn checkpoint(
        &self,
        stages: &dyn Fn() -> Properties,
        epoch: u64,
        at: &dyn Encoded,
    ) -> Checkpoint {
        if self.is_inherited() {
            return Checkpoint::new(Contents::default(), Some(FORKED.to_owned()));
        }
        let mut position = Record::default();
        let defect = at.encode_to(&mut position).err();
        let defect =
            defect.map(|cause| format!("a state or a cursor cannot be written as JSON: {cause}"));
        position.trim();
        let step = Controller(self.control.clone()).step();
        let fingerprint = self.describe(stages()).fingerprint;
        let contents = Contents {
            step,
            epoch,
            min_epochs: self.min_epochs,
            content: self.content.at(step, &fingerprint),
            fingerprint: fingerprint.without_files(),
            position,
            upgrades: self.upgrades,
        };
        Checkpoint::new(contents, defect)
    }

    /// Has the stages follow the rules that `checkpoint` was saved under.
    fn adopt<'a>(
        &self,
        checkpoint: &'a Checkpoint,
        stages: &dyn Fn() -> Properties,
        end_run: &mut dyn FnMut(),
    ) -> Result<Outlined<Adopted<'a>>> {
        let today = self.describe(stages());
        let checkpoint = with_budget_of(&today.fingerprint, checkpoint)?;
        if !today.adopters.is_empty() {
            // Work that is under way must not see the rules change. It is done again when needed.
            end_run();
        }
        Ok(Outlined::new(Adopted {
            own_rules: checkpoint.lend_rules(&today.fingerprint, &today.adopters),
            checkpoint,
        }))
    }

    /// Decodes the checkpoint into `position`, and returns its epoch, its step and its least number
    /// of epochs. If that fails, the stages get their own rules back.
    fn restore(
        &mut self,
        adopted: Outlined<Adopted<'_>>,
        stages: &dyn Fn() -> Properties,
        position: &mut dyn Encoded,
    ) -> Result<(u64, u64, u64)> {
        let adopted = adopted.into_inner();
        self.is_checked = false;
        let opened = self.check(stages).and_then(|()| {
            let ours = self.describe(stages());
            (adopted.checkpoint).open(ours.fingerprint, &ours.changeable, position)
        });
        let saved = opened.inspect_err(|_| {
            adopted.own_rules.put_back();
            self.is_checked = false;
        })?;
        (self.begun, self.upgrades) = (true, saved.upgrades);
        self.content.restored(saved.step, &saved.content);
        Ok((saved.epoch, saved.step, saved.min_epochs))
    }
}

//! Saving and restoring.

use super::Pipeline;
use super::fork::FORKED;
use super::open_run::ResumePoint;
use crate::checkpoint::{Checkpoint, Contents, Part, Position, Record};
use crate::error::Result;
use crate::protocol::{Properties, Resume, Stage};

/// # Checkpoints
impl<S: Stage> Pipeline<S> {
    /// Records the position just after the last item that was delivered.
    ///
    /// It is cheap, needs no pause, and works after a stop or a failure. Items
    /// that were read ahead are not delivered yet, so a restore reads them again.
    ///
    /// The first call reads up to 64 KiB of each of up to 256 local files, so that a restore can
    /// tell whether they have been replaced.
    pub fn checkpoint(&self) -> Checkpoint
    where
        S: Resume,
    {
        if self.is_inherited() {
            return Checkpoint::new(Contents::default(), Some(FORKED.to_owned()));
        }
        let mut position = Record::default();
        let defect = self.resume_point.position.encode(&mut position).err();
        let defect =
            defect.map(|cause| format!("a state or a cursor cannot be written as JSON: {cause}"));
        position.trim();
        let (step, fingerprint) = (self.controller().step(), self.properties().fingerprint);
        let contents = Contents {
            step,
            epoch: self.resume_point.epoch,
            min_epochs: self.settings.min_epochs,
            content: self.settings.content.at(step, &fingerprint),
            fingerprint: fingerprint.without_files(),
            position,
            upgrades: self.settings.upgrades,
        };
        Checkpoint::new(contents, defect)
    }

    /// Goes on from `checkpoint`, with exactly the items that had not been delivered.
    ///
    /// Like [`reset`](Self::reset), it drops what was read ahead and clears any
    /// pause, limit, drain or failure. It sets the step and epoch counters.
    ///
    /// The pipelines may differ in maps, `collate`, `prefetch`, `stall_timeout`, devices, workers,
    /// depths, the number of epochs, and mostly in their error policy. The checkpoint can
    /// [allow](Checkpoint::allow_mix_change) more. `docs/checkpoints.md` has the rules.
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
        self.refuse_if_inherited()?;
        let today = self.properties();
        let checkpoint = &*crate::stages::with_budget_of(&today.fingerprint, checkpoint)?;
        // Work that is under way must not see the rules change. It is done again when it is needed.
        self.open_run.take_if(|_| !today.adopters.is_empty());
        let earlier = checkpoint.lend_rules(&today.fingerprint, &today.adopters);
        let (saved, position) = self.decode(checkpoint).inspect_err(|_| {
            earlier.put_back();
            self.settings.is_checked = false;
        })?;
        (self.settings.begun, self.settings.upgrades) = (true, saved.upgrades);
        self.settings.content.restored(saved.step, &saved.content);
        let epoch = saved.epoch;
        self.move_to(
            ResumePoint { epoch, position },
            saved.step,
            saved.min_epochs,
        );
        Ok(())
    }

    fn decode<'a>(&mut self, checkpoint: &'a Checkpoint) -> Result<(&'a Contents, S::Position)> {
        self.settings.is_checked = false;
        self.check_settings()?;
        let (ours, mut position) = (self.properties(), self.stage.start_position());
        let saved = checkpoint.open(ours.fingerprint, &ours.changeable, &mut position)?;
        Ok((saved, position))
    }

    /// Tags checkpoints, so that those with another tag are refused.
    ///
    /// feedrail cannot see into closures. Change the tag when a change to one
    /// would make old positions wrong, as a new `filter` rule does.
    pub fn version(mut self, tag: &str) -> Self {
        tag.clone_into(&mut self.settings.version);
        self
    }

    fn properties(&self) -> Properties {
        let settings = &self.settings;
        let part = Part::new("pipeline")
            .with("seed", settings.seed)
            .with("version", &settings.version);
        let inputs = settings.input_versions.iter().enumerate();
        let part = inputs.fold(part, |part, (index, tag)| {
            let tag = Some(tag).filter(|tag| !tag.is_empty());
            part.with_some(&format!("version of input {index}"), tag)
        });
        self.stage.properties().then(part)
    }
}

//! The stage behind `chain`, `interleave` and `merge`, whose inputs take turns.
//!
//! An epoch of the whole reads each input straight through all of its own, as a mix does. If the
//! inputs waited for each other at their epochs' ends, one that repeats would hold up the rest.

use std::marker::PhantomData;
use std::sync::Arc;
use std::task::{Context, Poll};

use crate::checkpoint::{Layer, Part};
use crate::error::Result;
use crate::protocol::{
    EmptyPassGuard, Event, Exact, Input, Name, Properties, Remaining, Resume, Run, Scope, Sealed,
    Stage, named,
};
use crate::rng::Purpose;
use crate::stats::Role;

/// When the turn passes on, besides at the end of an input.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rule {
    /// At no other time.
    Chain,
    /// After each item. A bad sample keeps the turn, as a position is valid only after an item.
    Interleave,
    /// After each poll, whatever comes of it.
    Merge,
}

impl Rule {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Chain => "chain",
            Self::Interleave => "interleave",
            Self::Merge => "merge",
        }
    }

    fn input_scope(self, scope: &Scope, index: usize, pass: u64) -> Scope {
        let mut input = scope.branch(Purpose::Input, index as u64, pass);
        // A later batch holds whole batches of a chain's inputs, but not of the others'.
        if self == Self::Chain {
            input.batching.size = scope.batching.size;
        }
        input
    }
}

/// Whose turn it is, and for each input its pass and its position.
type TurnsPosition<P> = Layer<usize, Vec<Layer<u64, P>>>;

fn start_of<S: Stage>(inputs: &[S]) -> TurnsPosition<S::Position> {
    let starts = inputs.iter().map(|input| input.start_position().into());
    Vec::from_iter(starts).into()
}

pub struct Turns<S, Timing = Exact> {
    name: Name,
    rule: Rule,
    inputs: Arc<[S]>,
    pub(crate) epochs: u64,
    timing: PhantomData<fn() -> Timing>,
}

impl<S: Stage, Timing> Turns<S, Timing> {
    pub(crate) fn new(rule: Rule, inputs: Vec<S>) -> Self {
        Self {
            name: rule.name().into(),
            rule,
            inputs: inputs.into(),
            epochs: 1,
            timing: PhantomData,
        }
    }

    fn remaining_of_inputs(
        &self,
        scope: &Scope,
        at: &TurnsPosition<S::Position>,
    ) -> Vec<Remaining> {
        let inputs = self.inputs.iter().zip(&at.upstream).enumerate();
        let remaining = inputs.map(|(index, (input, at))| {
            input.remaining(&self.rule.input_scope(scope, index, at.own), &at.upstream)
        });
        remaining.collect()
    }
}

impl<S, Timing> Sealed for Turns<S, Timing> {}

impl<S: Stage, Timing: 'static> Stage for Turns<S, Timing> {
    type Item = S::Item;
    type Position = TurnsPosition<S::Position>;
    type Run = TurnsRun<S>;

    named!();

    fn properties(&self) -> Properties {
        let name = self.rule.name();
        let properties = Properties::joined(name, self.inputs.iter().map(S::properties));
        let is_read_again = self.epochs > 1 && !properties.rewinds;
        let properties = properties.config_error_if(is_read_again, || {
            format!("a stream can be read only once, so this {name} cannot have several epochs")
        });
        let properties = properties.running(self.epochs);
        let part = Part::new(name).with("number of inputs", self.inputs.len());
        match self.rule {
            Rule::Chain => properties.then(part),
            Rule::Interleave => properties.then_counting(part).parted_if(true, name),
            Rule::Merge => properties.then(part).exact_if(false).parted_if(true, name),
        }
    }

    fn start_position(&self) -> Self::Position {
        start_of(&self.inputs)
    }

    fn remaining(&self, scope: &Scope, at: &Self::Position) -> Remaining {
        let total = |inputs: &[Remaining]| {
            let add = |sum: u64, input: &Remaining| sum.checked_add(input.total()?);
            inputs.iter().try_fold(0, add)
        };
        let (epochs, now) = (
            scope.epochs_left(self.epochs),
            self.remaining_of_inputs(scope, at),
        );
        if epochs > 0 && now.iter().any(Remaining::has_no_end) {
            return Remaining::unending();
        }
        let whole = self.remaining_of_inputs(scope, &self.start_position());
        Remaining::new(epochs, total(&whole), 0).with_first(total(&now))
    }

    fn open(&self, scope: Scope, at: &Self::Position) -> Result<TurnsRun<S>> {
        scope.meter.describe(Role::Join, 1);
        let mut run = TurnsRun {
            rule: self.rule,
            inputs: self.inputs.clone(),
            epochs: self.epochs,
            members: self.inputs.iter().map(|_| Member::Unopened).collect(),
            position: at.clone(),
            scope,
        };
        run.open_due()?;
        Ok(run)
    }
}

impl<S: Resume> Resume for Turns<S> {}

enum Member<R> {
    Unopened,
    Open {
        run: R,
        is_endless: bool,
        passes: EmptyPassGuard,
    },
    Ended,
}

pub struct TurnsRun<S: Stage> {
    rule: Rule,
    inputs: Arc<[S]>,
    epochs: u64,
    members: Vec<Member<Input<S>>>,
    position: TurnsPosition<S::Position>,
    scope: Scope,
}

impl<S: Stage> TurnsRun<S> {
    /// Opens the inputs. A chain opens only the one whose turn it is, or a long one would start
    /// threads for inputs that it does not reach for hours.
    #[cold]
    fn open_due(&mut self) -> Result<()> {
        for (index, member) in self.members.iter_mut().enumerate() {
            let is_due = self.rule != Rule::Chain || index == self.position.own;
            if is_due && let Member::Unopened = member {
                let (input, at) = (&self.inputs[index], &self.position.upstream[index]);
                let scope = self.rule.input_scope(&self.scope, index, at.own);
                let remaining = input.remaining(&scope, &at.upstream);
                *member = match remaining.is_over() {
                    true => Member::Ended,
                    false => Member::Open {
                        run: scope.open_nth(index, input, &at.upstream)?,
                        is_endless: remaining.is_endless(),
                        passes: EmptyPassGuard::default(),
                    },
                };
            }
        }
        Ok(())
    }

    /// Returns whether that epoch was the last.
    #[cold]
    fn end_epoch(&mut self) -> bool {
        self.position = start_of(&self.inputs);
        self.members.fill_with(|| Member::Unopened);
        self.scope.epoch += 1;
        self.scope.epochs_left(self.epochs) == 0 || self.scope.is_flushing()
    }
}

impl<S: Stage> Run for TurnsRun<S> {
    type Item = S::Item;
    type Position = TurnsPosition<S::Position>;

    #[inline(always)]
    fn poll(&mut self, cx: &mut Context<'_>, demand: u64) -> Poll<Event<S::Item>> {
        let (count, mut visited, mut is_waiting) = (self.members.len(), 0, false);
        while visited < count {
            let turn = self.position.own;
            let next_turn = if turn + 1 < count { turn + 1 } else { 0 };
            let at = &mut self.position.upstream[turn];
            match &mut self.members[turn] {
                Member::Ended => {}
                Member::Unopened => match self.open_due() {
                    Ok(()) => continue,
                    Err(error) => return Poll::Ready(Event::Error(error)),
                },
                Member::Open {
                    run,
                    is_endless,
                    passes,
                } => match run.poll(cx, demand) {
                    Poll::Ready(Event::Item(tag, item)) => {
                        passes.saw_item();
                        run.save(&mut at.upstream);
                        if self.rule != Rule::Chain {
                            self.position.own = next_turn;
                        }
                        return Poll::Ready(Event::Item(tag, item));
                    }
                    Poll::Ready(Event::Error(error)) => {
                        if self.rule == Rule::Merge {
                            self.position.own = next_turn;
                        }
                        return Poll::Ready(Event::Error(error));
                    }
                    Poll::Ready(Event::EpochEnd { last }) => {
                        if let Err(empty) = passes.saw_end(at.own, *is_endless && !last) {
                            return Poll::Ready(Event::Error(empty));
                        }
                        at.own += 1;
                        run.save(&mut at.upstream);
                        if !last {
                            continue;
                        }
                        self.members[turn] = Member::Ended;
                    }
                    Poll::Pending if self.rule == Rule::Merge => is_waiting = true,
                    Poll::Pending => return Poll::Pending,
                },
            }
            (self.position.own, visited) = (next_turn, visited + 1);
        }
        match is_waiting {
            true => Poll::Pending,
            false => Poll::Ready(Event::EpochEnd {
                last: self.end_epoch(),
            }),
        }
    }

    #[inline(always)]
    fn save(&self, into: &mut Self::Position) {
        into.own = self.position.own;
        into.upstream.clone_from_slice(&self.position.upstream);
    }
}

//! The stage behind `chain`, `interleave` and `merge`, whose inputs take turns.
//!
//! An epoch of the whole is made of the same epoch of each input. An input that reaches the end of
//! it waits for the others, and one that has no epochs left is passed over.

use std::marker::PhantomData;
use std::sync::Arc;
use std::task::{Context, Poll};

use crate::checkpoint::{Layer, Part};
use crate::error::Result;
use crate::protocol::{
    Event, Exact, Input, Name, Properties, Remaining, Resume, Run, Scope, Stage, named,
};
use crate::stats::Role;

/// When the turn passes on, besides at the end of an input's epoch.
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
}

/// For each input, whether it has ended the current epoch, and its position.
type InputPositions<P> = Vec<Layer<bool, P>>;

pub struct Turns<S, Timing = Exact> {
    name: Name,
    rule: Rule,
    inputs: Arc<[S]>,
    timing: PhantomData<fn() -> Timing>,
}

impl<S: Stage, Timing> Turns<S, Timing> {
    pub(crate) fn new(rule: Rule, inputs: Vec<S>) -> Self {
        Self {
            name: rule.name().into(),
            rule,
            inputs: inputs.into(),
            timing: PhantomData,
        }
    }

    /// What the scopes of all the inputs have in common.
    fn scope_inside(&self, scope: &Scope) -> Scope {
        let mut inside = Scope {
            min_epochs: 0,
            // A later batch holds whole batches of a chain's inputs, but not of the others'.
            batch: match self.rule {
                Rule::Chain => scope.batch,
                Rule::Interleave | Rule::Merge => 1,
            },
            ..scope.clone()
        };
        // A `reset` must not bring an input back for an epoch that it would have had no part in.
        if scope.min_epochs > 0 {
            let start = Scope {
                epoch: 0,
                ..inside.clone()
            };
            let epochs = |input: &S| input.remaining(&start, &input.start_position()).epochs();
            if self.inputs.iter().map(epochs).max() < Some(scope.min_epochs) {
                inside.min_epochs = scope.min_epochs;
            }
        }
        inside
    }
}

fn input_scope(inside: &Scope, index: usize, is_ahead: bool) -> Scope {
    let mut scope = inside.input(index);
    scope.epoch += u64::from(is_ahead);
    scope
}

impl<S: Stage, Timing: 'static> Stage for Turns<S, Timing> {
    type Item = S::Item;
    /// Whose turn it is, and where the inputs stand.
    type Position = Layer<usize, InputPositions<S::Position>>;
    type Run = TurnsRun<S>;

    named!();

    fn properties(&self) -> Properties {
        let name = self.rule.name();
        let properties = Properties::joined(name, self.inputs.iter().map(S::properties));
        let part = Part::new(name).with("number of inputs", self.inputs.len());
        match self.rule {
            Rule::Chain => properties.then(part),
            Rule::Interleave => properties.then_counting(part),
            Rule::Merge => properties.then(part).exact_if(false),
        }
    }

    fn start_position(&self) -> Self::Position {
        let starts = self
            .inputs
            .iter()
            .map(|input| input.start_position().into());
        Layer {
            own: 0,
            upstream: starts.collect(),
        }
    }

    fn remaining(&self, scope: &Scope, at: &Self::Position) -> Remaining {
        let inside = self.scope_inside(scope);
        let of_input = |(index, at): (usize, &Layer<bool, S::Position>)| {
            let scope = input_scope(&inside, index, at.own);
            let remaining = self.inputs[index].remaining(&scope, &at.upstream);
            match at.own {
                true => remaining.after_epoch_end(),
                false => remaining,
            }
        };
        let inputs = at.upstream.iter().enumerate().map(of_input);
        inputs.fold(Remaining::default(), Remaining::plus)
    }

    fn open(&self, scope: Scope, at: &Self::Position) -> Result<TurnsRun<S>> {
        scope.meter.describe(Role::Join, 1);
        let scope = self.scope_inside(&scope);
        let member = |(index, at): (usize, &Layer<bool, S::Position>)| {
            let scope = input_scope(&scope, index, at.own);
            match self.inputs[index].remaining(&scope, &at.upstream).is_over() {
                true => Member::Ended,
                false => Member::Unopened,
            }
        };
        let mut run = TurnsRun {
            rule: self.rule,
            inputs: self.inputs.clone(),
            members: at.upstream.iter().enumerate().map(member).collect(),
            position: at.clone(),
            scope,
        };
        // A long chain would start threads for inputs that it does not reach for hours.
        let at_once = match self.rule {
            Rule::Chain => at.own..at.own + 1,
            Rule::Interleave | Rule::Merge => 0..self.inputs.len(),
        };
        at_once.into_iter().try_for_each(|index| run.open(index))?;
        Ok(run)
    }
}

impl<S: Resume> Resume for Turns<S> {}

enum Member<R> {
    Unopened,
    Open(R),
    Ended,
}

pub struct TurnsRun<S: Stage> {
    rule: Rule,
    inputs: Arc<[S]>,
    members: Vec<Member<Input<S>>>,
    position: Layer<usize, InputPositions<S::Position>>,
    scope: Scope,
}

impl<S: Stage> TurnsRun<S> {
    #[cold]
    fn open(&mut self, index: usize) -> Result<()> {
        if let Some(member @ Member::Unopened) = self.members.get_mut(index) {
            let at = &self.position.upstream[index];
            let scope = input_scope(&self.scope, index, at.own);
            *member = Member::Open(scope.open_nth(index, &self.inputs[index], &at.upstream)?);
        }
        Ok(())
    }

    #[cold]
    fn end_epoch(&mut self) -> Event<S::Item> {
        self.scope.epoch += 1;
        self.position.own = 0;
        for input in &mut self.position.upstream {
            input.own = false;
        }
        let has_ended = |member: &Member<_>| matches!(member, Member::Ended);
        let last = self.members.iter().all(has_ended);
        Event::EpochEnd { last }
    }
}

impl<S: Stage> Run for TurnsRun<S> {
    type Item = S::Item;
    type Position = Layer<usize, InputPositions<S::Position>>;

    #[inline]
    fn poll(&mut self, cx: &mut Context<'_>, demand: u64) -> Poll<Event<S::Item>> {
        let (count, mut visited, mut is_waiting) = (self.members.len(), 0, false);
        while visited < count {
            let turn = self.position.own;
            let next_turn = if turn + 1 < count { turn + 1 } else { 0 };
            let at = &mut self.position.upstream[turn];
            match &mut self.members[turn] {
                Member::Ended => {}
                _ if at.own => {}
                Member::Unopened => match self.open(turn) {
                    Ok(()) => continue,
                    Err(error) => return Poll::Ready(Event::Error(error)),
                },
                Member::Open(run) => match run.poll(cx, demand) {
                    Poll::Ready(Event::Item(tag, item)) => {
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
                        at.own = true;
                        run.save(&mut at.upstream);
                        if last {
                            self.members[turn] = Member::Ended;
                        }
                    }
                    Poll::Pending if self.rule == Rule::Merge => is_waiting = true,
                    Poll::Pending => return Poll::Pending,
                },
            }
            (self.position.own, visited) = (next_turn, visited + 1);
        }
        match is_waiting {
            true => Poll::Pending,
            false => Poll::Ready(self.end_epoch()),
        }
    }

    #[inline]
    fn save(&self, into: &mut Self::Position) {
        into.clone_from(&self.position);
    }
}

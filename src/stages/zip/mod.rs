//! The stage behind `zip`, which pairs the items of two inputs.
//!
//! The epochs are those of the first input. The second is read straight through its own.

mod checks;
mod lines;
mod position;

use std::task::{Context, Poll, ready};

use checks::Side;
use lines::{LastLines, LineCheck};
use position::{Pairing, ZipPosition};

use crate::checkpoint::{Part, Position};
use crate::error::Result;
use crate::protocol::{
    EmptyPassGuard, Event, Input, Name, Properties, Remaining, Resume, Run, Scope, Sealed, Stage,
    Tag, named,
};
use crate::stats::Role;

pub struct Zipped<A, B> {
    name: Name,
    first: A,
    second: B,
    /// The inputs may differ in length.
    pub(crate) is_shortest: bool,
    /// The program vouches for the pairs.
    pub(crate) is_unchecked: bool,
}

impl<A, B> Zipped<A, B> {
    pub(crate) fn new(first: A, second: B) -> Self {
        Self {
            name: "zip".into(),
            first,
            second,
            is_shortest: false,
            is_unchecked: false,
        }
    }
}

fn second_scope(scope: &Scope, at: Pairing) -> Scope {
    Scope {
        epoch: at.pass.unwrap_or(scope.epoch),
        ..scope.input(1)
    }
}

/// Ranks inputs by what a drain would lose if their partner ended first.
fn liveness(input: &Side) -> (bool, bool) {
    (input.properties.has_channel, !input.properties.exact)
}

fn side_of(input: &impl Stage, scope: &Scope) -> Side {
    // A lane or a `reset` asks for more epochs than the program has set.
    let scope = &Scope {
        epoch: 0,
        min_epochs: 0,
        ..scope.clone()
    };
    Side {
        properties: input.properties(),
        whole: input.remaining(scope, &input.start_position()),
    }
}

impl<A, B> Sealed for Zipped<A, B> {}

impl<A: Stage, B: Stage> Stage for Zipped<A, B> {
    type Item = (A::Item, B::Item);
    type Position = ZipPosition<A::Position, B::Position>;
    type Run = ZipRun<Input<A>, Input<B>>;

    named!();

    fn properties(&self) -> Properties {
        let inputs = [self.first.properties(), self.second.properties()];
        Properties::joined("zip", inputs).then(Part::new("zip"))
    }

    fn start_position(&self) -> Self::Position {
        ZipPosition {
            pairing: Pairing::default(),
            first: self.first.start_position(),
            second: self.second.start_position(),
        }
    }

    fn remaining(&self, scope: &Scope, at: &Self::Position) -> Remaining {
        if at.pairing.ended {
            return Remaining::default();
        }
        let first = self.first.remaining(&scope.input(0), &at.first);
        let second = self
            .second
            .remaining(&second_scope(scope, at.pairing), &at.second);
        match second.total() {
            Some(left) => first.take(left.saturating_sub(at.pairing.spent)),
            None if second.has_no_end() => first,
            None => first.cut_short(),
        }
    }

    fn open(&self, scope: Scope, at: &Self::Position) -> Result<Self::Run> {
        scope.meter.describe(Role::Join, 1);
        let (mut first_scope, mut second_scope) =
            (scope.input(0), second_scope(&scope, at.pairing));
        let sides = [
            side_of(&self.first, &first_scope),
            side_of(&self.second, &second_scope),
        ];
        let is_checked = !self.is_unchecked && checks::are_pairs(&sides);
        if is_checked {
            checks::check_order(&sides)?;
        }
        let lines = LineCheck::of(sides.each_ref().map(|side| &side.properties));
        let lines = lines.filter(|_| is_checked);
        if !scope.common.is_exact {
            let [first, second] = sides.each_ref().map(liveness);
            first_scope.gate.ignores_drain |= first < second;
            second_scope.gate.ignores_drain |= second < first;
        }
        let first_left = self.first.remaining(&first_scope, &at.first);
        let second_left = self.second.remaining(&second_scope, &at.second);
        let must_end = sides
            .each_ref()
            .map(|side| side.is_finite() && !self.is_shortest);
        let partners = (second_left.total()).map(|left| left.saturating_sub(at.pairing.spent));
        let totals = (first_left.total().zip(partners))
            .or(sides[0].whole.total().zip(sides[1].whole.total()));
        if let Some((first, second)) = totals
            && first != second
            && must_end == [true; 2]
        {
            let cause = format!("the first input has {first} items, and the second {second}");
            return Err(checks::unequal(&cause));
        }
        // Epochs that differ in length must not wait for the end of the run to be noticed.
        let [first_epochs, second_epochs] = sides.each_ref().map(|side| side.whole.epochs());
        let shares_epochs = is_checked && must_end == [true; 2] && first_epochs == second_epochs;
        let [first_batch, second_batch] = sides.each_ref().map(Side::batch_size);
        Ok(ZipRun {
            must_end,
            shares_epochs,
            shares_batches: shares_epochs && first_batch.is_some() && first_batch == second_batch,
            is_ending: false,
            lines,
            scope: scope.clone(),
            name: self.name.clone(),
            keeps_order: scope.common.is_exact,
            epoch: scope.epoch,
            is_endless: first_left.is_endless(),
            passes: EmptyPassGuard::default(),
            held: None,
            pairing: Pairing {
                pass: Some(second_scope.epoch),
                lines: match (at.pairing.pass, lines) {
                    (None, Some(check)) => check.at_start,
                    _ => at.pairing.lines,
                },
                ..at.pairing
            },
            second_position: at.second.clone(),
            first: first_scope.open_nth(0, &self.first, &at.first)?,
            second: Partner {
                pass: second_scope.epoch,
                is_endless: second_left.is_endless(),
                passes: EmptyPassGuard::default(),
                replay: at.pairing.spent,
                next: second_left.is_over().then_some(None),
                run: second_scope.open_nth(1, &self.second, &at.second)?,
            },
        })
    }
}

impl<A: Resume, B: Resume> Resume for Zipped<A, B> {}

/// An item or an error, or `None` at the input's end.
type Next<T> = Option<Result<(Tag, T)>>;

/// The second input, as a stream of results.
struct Partner<R: Run> {
    run: R,
    pass: u64,
    is_endless: bool,
    passes: EmptyPassGuard,
    /// How many results are still to be passed over, because they were paired before a restore.
    replay: u64,
    /// What it gave while the first input had nothing.
    next: Option<Next<R::Item>>,
}

impl<R: Run> Partner<R> {
    #[inline(always)]
    fn poll(&mut self, cx: &mut Context<'_>, demand: u64) -> Poll<Next<R::Item>> {
        if self.next.is_some() {
            return Poll::Ready(self.next.take().flatten());
        }
        loop {
            let result = match ready!(self.run.poll(cx, demand)) {
                Event::Item(tag, item) => {
                    self.passes.saw_item();
                    Ok((tag, item))
                }
                Event::Error(error) if error.is_skippable() => Err(error),
                Event::Error(fatal) => return Poll::Ready(Some(Err(fatal))),
                Event::EpochEnd { last: true } => return Poll::Ready(None),
                Event::EpochEnd { last: false } => {
                    if let Err(empty) = self.passes.saw_end(self.pass, self.is_endless) {
                        return Poll::Ready(Some(Err(empty)));
                    }
                    self.pass += 1;
                    continue;
                }
            };
            match self.replay.checked_sub(1) {
                Some(left) => self.replay = left,
                None => return Poll::Ready(Some(result)),
            }
        }
    }
}

pub struct ZipRun<A: Run, B: Run> {
    name: Name,
    /// If so, what the first input gives next decides, even when the second has ended already.
    keeps_order: bool,
    /// For each input, whether it is an error if that has items left when the other ends.
    must_end: [bool; 2],
    /// Both inputs have as many epochs, so each of those must have as many items.
    shares_epochs: bool,
    /// They also make batches of one size, so their last batches must be equally short.
    shares_batches: bool,
    /// The first input has ended, and the second is being asked for an item that it must not have.
    is_ending: bool,
    lines: Option<LineCheck>,
    scope: Scope,
    first: A,
    epoch: u64,
    is_endless: bool,
    passes: EmptyPassGuard,
    /// What the first input gave while the second had nothing.
    held: Option<Result<(Tag, A::Item)>>,
    second: Partner<B>,
    pairing: Pairing,
    /// The second input may be an item ahead, so this is its position after the last one paired.
    second_position: B::Position,
}

impl<A: Run, B: Run> ZipRun<A, B> {
    /// Lets the second input work while the first has nothing. It is `Ready` only if that has
    /// ended the zip.
    #[cold]
    fn look_ahead(&mut self, cx: &mut Context<'_>, demand: u64) -> Poll<Result<()>> {
        match ready!(self.second.poll(cx, demand)) {
            None if !self.keeps_order && !self.must_have_ended(0) => return Poll::Ready(Ok(())),
            Some(Err(fatal)) if !self.keeps_order && !fatal.is_skippable() => {
                return Poll::Ready(Err(fatal.in_stage(&self.name)));
            }
            next => self.second.next = Some(next),
        }
        Poll::Pending
    }

    #[inline(always)]
    fn end<T>(&mut self) -> Event<T> {
        self.pairing.ended = true;
        Event::EpochEnd { last: true }
    }

    fn must_have_ended(&self, input: usize) -> bool {
        self.must_end[input] && !self.scope.is_flushing()
    }

    /// Ends the zip after the first input's end, if the second has nothing left either.
    #[cold]
    fn finish<T>(&mut self, cx: &mut Context<'_>) -> Poll<Event<T>> {
        self.is_ending = true;
        let next = match self.must_have_ended(1) {
            true => ready!(self.second.poll(cx, 1)),
            false => None,
        };
        Poll::Ready(match next {
            None => Event::EpochEnd { last: true },
            Some(Err(fatal)) if !fatal.is_skippable() => Event::Error(fatal.in_stage(&self.name)),
            Some(extra) => self.left_over("the second input is longer than the first", &extra),
        })
    }

    #[cold]
    fn left_over<T, U>(&self, cause: &str, extra: &Result<(Tag, T)>) -> Event<U> {
        let error = checks::unequal(cause);
        Event::Error(match extra {
            Ok((tag, _)) => error.at(tag.place()),
            Err(_) => error,
        })
    }

    #[cold]
    fn end_epoch(&mut self, last: bool) -> Result<()> {
        let ended = self.passes.saw_end(self.epoch, self.is_endless && !last);
        self.epoch += 1;
        ended.map_err(|empty| empty.in_stage(&self.name))
    }
}

impl<A, B> Run for ZipRun<A, B>
where
    A: Run<Item: Send>,
    B: Run<Item: Send, Position: Position>,
{
    type Item = (A::Item, B::Item);
    type Position = ZipPosition<A::Position, B::Position>;

    #[inline(always)]
    fn poll(&mut self, cx: &mut Context<'_>, demand: u64) -> Poll<Event<Self::Item>> {
        if self.is_ending {
            return self.finish(cx);
        }
        let first = match self.held.take() {
            Some(first) => first,
            None => match self.first.poll(cx, demand) {
                Poll::Ready(Event::Item(tag, item)) => Ok((tag, item)),
                Poll::Ready(Event::Error(error)) if error.is_skippable() => Err(error),
                Poll::Ready(Event::Error(fatal)) => return Poll::Ready(Event::Error(fatal)),
                Poll::Ready(Event::EpochEnd { last }) => {
                    return Poll::Ready(match self.end_epoch(last) {
                        Ok(()) if last => return self.finish(cx),
                        Ok(()) => Event::EpochEnd { last },
                        Err(empty) => Event::Error(empty),
                    });
                }
                Poll::Pending => {
                    return Poll::Ready(match ready!(self.look_ahead(cx, demand)) {
                        Ok(()) => self.end(),
                        Err(fatal) => Event::Error(fatal),
                    });
                }
            },
        };
        self.passes.saw_item();
        // A bad sample takes its partner with it, so that skipping it leaves the rest in step.
        Poll::Ready(match self.second.poll(cx, demand) {
            Poll::Ready(Some(Ok(_))) if self.shares_epochs && self.second.pass != self.epoch => {
                self.left_over("the inputs' epochs differ in length", &first)
            }
            Poll::Ready(Some(Ok((partner, second)))) => {
                self.second.run.save(&mut self.second_position);
                (self.pairing.pass, self.pairing.spent) = (Some(self.second.pass), 0);
                match first {
                    Ok((tag, first)) => {
                        if let Some(check) = self.lines
                            && let Err(error) =
                                check.follow(&mut self.pairing.lines, [&tag, &partner])
                        {
                            return Poll::Ready(Event::Error(error));
                        }
                        if self.shares_batches && tag.members().len() != partner.members().len() {
                            let error = checks::unequal("the inputs' last batches differ in size");
                            return Poll::Ready(Event::Error(error));
                        }
                        Event::Item(tag, (first, second))
                    }
                    Err(error) => {
                        self.pairing.lines = LastLines::default();
                        Event::Error(error)
                    }
                }
            }
            Poll::Ready(Some(Err(error))) if error.is_skippable() => {
                (self.pairing.spent, self.pairing.lines) =
                    (self.pairing.spent + 1, LastLines::default());
                Event::Error(first.err().unwrap_or(error))
            }
            Poll::Ready(Some(Err(fatal))) => Event::Error(fatal.in_stage(&self.name)),
            Poll::Ready(None) if self.must_have_ended(0) => {
                self.left_over("the first input is longer than the second", &first)
            }
            Poll::Ready(None) => self.end(),
            Poll::Pending => {
                self.held = Some(first);
                return Poll::Pending;
            }
        })
    }

    #[inline]
    fn save(&self, into: &mut Self::Position) {
        into.pairing = self.pairing;
        self.first.save(&mut into.first);
        into.second.clone_from(&self.second_position);
    }
}

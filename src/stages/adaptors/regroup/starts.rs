//! The positions from which a restore could read the held items again.
//!
//! A position for each held item would multiply a large state before the stage. So there is one
//! wherever nothing was held, and from there on after every `SPACING` items. A restored run starts at
//! one of them, and so takes the later ones where the unbroken run did.

use std::collections::VecDeque;

use crate::combinator::Mark;

/// Checkpoints do not depend on it, but those of one step are equal only under the same.
const SPACING: u64 = 64;

pub(super) struct Start<P> {
    /// How many items were read before it.
    pub(super) number: u64,
    /// The sum of their digests.
    pub(super) sum: u64,
    pub(super) position: P,
}

/// There is always one, and they are in order.
pub(super) struct Starts<P>(VecDeque<Start<P>>);

impl<P: Clone> Starts<P> {
    pub(super) fn new(position: P) -> Self {
        let (number, sum) = (0, 0);
        Self(VecDeque::from([Start {
            number,
            sum,
            position,
        }]))
    }

    /// Whether a start belongs after `read` items.
    #[inline]
    pub(super) fn is_due(&self, read: u64) -> bool {
        (read - self.0[0].number).is_multiple_of(SPACING)
    }

    /// Adds a start, whose position the caller must write, and forgets those that no item in `held`
    /// needs once they are many.
    pub(super) fn add(&mut self, number: u64, sum: u64, held: &VecDeque<Mark>) -> &mut P {
        let position = self.0[self.0.len() - 1].position.clone();
        if self.0.len() > 2 * held.len() + 2 {
            let first = self.0[0].number;
            let of_start = |mark: &Mark| mark.number - (mark.number - first) % SPACING;
            let mut needed = Vec::from_iter(held.iter().map(of_start));
            needed.sort_unstable();
            let is_needed = |number| number == first || needed.binary_search(&number).is_ok();
            self.0.retain(|start| is_needed(start.number));
        }
        self.0.push_back(Start {
            number,
            sum,
            position,
        });
        let last = self.0.len() - 1;
        &mut self.0[last].position
    }

    /// Leaves one start, whose position the caller must write.
    #[inline]
    pub(super) fn reset(&mut self, number: u64, sum: u64) -> &mut P {
        self.0.truncate(1);
        let start = &mut self.0[0];
        (start.number, start.sum) = (number, sum);
        &mut start.position
    }

    /// The last start that the item with this number does not lie before. Earlier ones are forgotten.
    #[inline]
    pub(super) fn leading_to(&mut self, number: u64) -> &Start<P> {
        while self.0.get(1).is_some_and(|next| next.number <= number) {
            self.0.pop_front();
        }
        &self.0[0]
    }
}

//! Works out how many epochs and items a stage has left, without running it.

/// The epochs that lie ahead of a position, and their lengths where known.
///
/// The first entry is the rest of the epoch in progress, which may have no items left.
#[derive(Clone, Debug, Default)]
pub struct Remaining {
    spans: Vec<Span>,
    /// The epoch in progress never ends.
    is_unending: bool,
    /// Set if a `take` has cut endless epochs short: to how many items, if that is known.
    cut: Option<Option<u64>>,
}

/// Consecutive epochs of one length.
#[derive(Clone, Copy, Debug)]
struct Span {
    epochs: u64,
    items: Option<u64>,
}

impl Span {
    /// What is left after `epochs` of its epochs.
    fn after(self, epochs: u64) -> Option<Self> {
        let left = match self.epochs {
            Remaining::ENDLESS if epochs != Remaining::ENDLESS => Remaining::ENDLESS,
            all => all - epochs,
        };
        (left > 0).then_some(Self {
            epochs: left,
            ..self
        })
    }
}

impl Remaining {
    /// A number of epochs that is never reached.
    pub(crate) const ENDLESS: u64 = u64::MAX;

    /// `epochs` epochs of `items` each, of which `done` are already behind.
    pub(crate) fn new(epochs: u64, items: Option<u64>, done: u64) -> Self {
        let later = match epochs {
            Self::ENDLESS => epochs,
            _ => epochs.saturating_sub(1),
        };
        let mut remaining = Self::default();
        remaining.push(epochs.min(1), items);
        remaining.push(later, items);
        remaining.skip(done)
    }

    /// One epoch that goes on for ever.
    pub(crate) fn unending() -> Self {
        Self {
            is_unending: true,
            ..Self::new(1, None, 0)
        }
    }

    /// Whether the epochs never run out, though a `take` may stop counting on them.
    pub(crate) fn is_endless(&self) -> bool {
        self.is_unending || self.epochs() == Self::ENDLESS
    }

    /// Whether items never run out.
    pub(crate) fn has_no_end(&self) -> bool {
        self.is_endless() && self.cut.is_none()
    }

    fn push(&mut self, epochs: u64, items: Option<u64>) {
        if epochs > 0 {
            self.spans.push(Span { epochs, items });
        }
    }

    pub(crate) fn is_over(&self) -> bool {
        self.spans.is_empty()
    }

    pub(crate) fn epochs(&self) -> u64 {
        self.spans
            .iter()
            .map(|span| span.epochs)
            .fold(0, u64::saturating_add)
    }

    /// The items left in the epoch in progress.
    pub(crate) fn in_epoch(&self) -> Option<u64> {
        self.spans.first().map_or(Some(0), |span| span.items)
    }

    /// The items left in all, if they are known and finite.
    pub(crate) fn total(&self) -> Option<u64> {
        self.spans.iter().try_fold(0u64, |total, span| {
            let epochs = Some(span.epochs).filter(|&epochs| epochs != Self::ENDLESS)?;
            total.checked_add(span.items?.checked_mul(epochs)?)
        })
    }

    /// Like [`total`](Self::total), but also if it is not known how the items fall into epochs.
    pub(crate) fn steps(&self) -> Option<u64> {
        self.total().or(self.cut.flatten())
    }

    /// Changes each epoch's length.
    pub(crate) fn map(mut self, f: impl Fn(u64) -> Option<u64>) -> Self {
        self.cut = self.cut.and(Some(None));
        for span in &mut self.spans {
            span.items = span.items.and_then(&f);
        }
        self
    }

    pub(crate) fn unknown(self) -> Self {
        self.map(|_| None)
    }

    pub(crate) fn known_if(self, is_known: bool) -> Self {
        if is_known { self } else { self.unknown() }
    }

    /// Drops `done` items from the epoch in progress.
    pub(crate) fn skip(self, done: u64) -> Self {
        let left = self.in_epoch().map(|items| items.saturating_sub(done));
        self.with_first(left)
    }

    /// Sets what is left of the epoch in progress.
    pub(crate) fn with_first(mut self, items: Option<u64>) -> Self {
        self.cut = self.cut.and(Some(None));
        if let Some(first) = self.spans.first_mut() {
            first.items = items;
        }
        self
    }

    /// Puts an epoch with no items left in front, for an `EpochEnd` that is still to be emitted.
    pub(crate) fn after_epoch_end(mut self) -> Self {
        let (epochs, items) = (1, Some(0));
        self.spans.insert(0, Span { epochs, items });
        self
    }

    /// These epochs, where something else may end them at any item.
    pub(crate) fn cut_short(self) -> Self {
        Self::new(self.epochs().min(Self::ENDLESS - 1), None, 0)
    }

    /// Where the item after the next `items` lies: how many epochs on, and after how many items of
    /// that one. If there is no such item, it is the end of the last epoch.
    pub(crate) fn locate(&self, mut items: u64) -> Option<(u64, u64)> {
        let (mut passed, mut end) = (0u64, (0, 0));
        for span in &self.spans {
            let len = span.items?;
            match items.checked_div(len) {
                Some(whole) if whole < span.epochs => {
                    return Some((passed.checked_add(whole)?, items % len));
                }
                _ if span.epochs == Self::ENDLESS => return None,
                _ => {
                    (passed, items) = (passed.checked_add(span.epochs)?, items - span.epochs * len)
                }
            }
            end = (passed - 1, len);
        }
        Some(end)
    }

    /// Leaves out the first `epochs` epochs.
    pub(crate) fn skip_epochs(self, mut epochs: u64) -> Self {
        let mut later = Self::default();
        for span in &self.spans {
            let skipped = epochs.min(span.epochs);
            epochs -= skipped;
            if let Some(rest) = span.after(skipped) {
                // The first span must be one epoch, as that is the one in progress.
                let first = u64::from(later.is_over());
                later.push(first, rest.items);
                later.spans.extend(rest.after(first));
            }
        }
        Self {
            spans: later.spans,
            ..self
        }
    }

    /// Ends after `limit` items at most.
    pub(crate) fn take(self, mut limit: u64) -> Self {
        if self.is_unending {
            return Self::new(1, Some(limit), 0);
        }
        let most = self.cut.unwrap_or(Some(limit));
        let mut taken = Self {
            cut: self.is_endless().then(|| most.map(|most| most.min(limit))),
            ..Self::default()
        };
        let mut spans = self.spans.into_iter();
        while let Some(Span { epochs, items }) = spans.next() {
            if limit == 0 {
                taken.push(1, Some(0));
                break;
            }
            let Some(len) = items else {
                taken.push(epochs, None);
                spans.for_each(|later| taken.push(later.epochs, None));
                break;
            };
            // The epochs that end with some of the limit to spare.
            let whole = (limit - 1)
                .checked_div(len)
                .map_or(epochs, |fit| fit.min(epochs));
            taken.push(whole, items);
            limit -= whole * len;
            if whole < epochs {
                taken.push(1, Some(limit));
                break;
            }
        }
        taken
    }
}

use crate::checkpoint::{Fingerprint, Part};
use crate::lane::Lane;

/// What is known of a chain of stages before it runs. It flows from the source down.
#[derive(Debug)]
pub struct Outline {
    pub(crate) fingerprint: Fingerprint,
    /// The source can be opened more than once.
    pub(crate) rewinds: bool,
    /// A run opened at a saved position goes on exactly. The run-time twin of `Resume`.
    pub(crate) exact: bool,
    /// A bad sample leaves a substitute, and not a gap.
    pub(crate) substitutes: bool,
    /// The lane whose share the source reads.
    pub(crate) lane: Option<Lane>,
    /// How many stages so far draw random numbers.
    pub(crate) random_stages: u64,
}

impl Outline {
    pub(crate) fn source(part: Part) -> Self {
        let outline = Self {
            fingerprint: Fingerprint::default(),
            rewinds: true,
            exact: true,
            substitutes: false,
            lane: None,
            random_stages: 0,
        };
        outline.then(part)
    }

    pub(crate) fn then(mut self, part: Part) -> Self {
        // A group that is read again must come out with the same members.
        let depends = self.substitutes && part.replays();
        self.fingerprint.push(match depends {
            true => part.with("input", "mended by `replace_errors`"),
            false => part,
        });
        self
    }

    pub(crate) fn then_random(mut self, part: Part) -> Self {
        self.random_stages += 1;
        self.then(part)
    }

    pub(crate) fn in_lane(self, lane: Option<Lane>) -> Self {
        Self { lane, ..self }
    }

    pub(crate) fn exact_if(mut self, exact: bool) -> Self {
        self.exact &= exact;
        self
    }
}

//! How a checkpoint shows that its run finds records as the [earlier](super::Format::earlier) format does.
//!
//! A stream cannot know whether the two will differ, so each new one names today's framing. A data
//! set has read its files, and names it only if they do. No run with windows has had the earlier one.

/// The setting of a stream. The earlier framing has none.
pub(super) const FRAMING: &str = "framing of records";

/// What follows the format's name in the identity of a data set.
pub(super) const REFRAMED: &str = " (framing 2)";

//! Helpers for the tests of checkpoints.

use feedrail::Checkpoint;
#[allow(unused_imports, reason = "not every binary uses it")]
pub use feedrail::assert_resumes_everywhere;

pub fn through_json(checkpoint: &Checkpoint) -> Checkpoint {
    serde_json::from_str(&serde_json::to_string(checkpoint).unwrap()).unwrap()
}

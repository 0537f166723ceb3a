//! One command for several pipelines.

use super::Controller;

/// Steers several pipelines at once. Each command means what it does on a [`Controller`].
///
/// The pipelines get a command one after another, and all have it when the call returns. One that
/// is in the group twice still gets it once.
///
/// ```
/// use feedrail::ControllerGroup;
/// use feedrail::prelude::*;
///
/// let (mut images, mut text) = ((0..10).pipeline(), "abcdef".chars().pipeline());
/// let both = ControllerGroup::new([images.controller(), text.controller()]);
/// both.limit(2);
/// assert_eq!((images.blocking().count(), text.blocking().count()), (2, 2));
/// both.blocking_quiet();
/// ```
#[derive(Clone, Debug)]
pub struct ControllerGroup(Vec<Controller>);

impl ControllerGroup {
    /// Groups the pipelines of these controllers.
    pub fn new(controllers: impl IntoIterator<Item = Controller>) -> Self {
        Self(controllers.into_iter().collect())
    }

    /// [Pauses](Controller::pause) every pipeline.
    pub fn pause(&self) {
        self.distinct().for_each(Controller::pause);
    }

    /// [Resumes](Controller::resume) every pipeline.
    pub fn resume(&self) {
        self.distinct().for_each(Controller::resume);
    }

    /// [Limits](Controller::limit) each pipeline to `items` more of its own.
    pub fn limit(&self, items: u64) {
        self.distinct().for_each(|member| member.limit(items));
    }

    /// [Removes the limit](Controller::clear_limit) of every pipeline.
    pub fn clear_limit(&self) {
        self.distinct().for_each(Controller::clear_limit);
    }

    /// [Drains](Controller::drain) every pipeline.
    pub fn drain(&self) {
        self.distinct().for_each(Controller::drain);
    }

    /// [Stops](Controller::stop) every pipeline.
    pub fn stop(&self) {
        self.distinct().for_each(Controller::stop);
    }

    /// Waits until every pipeline has been [quiet](Controller::quiet).
    ///
    /// # Cancel safety
    ///
    /// This only observes, so it can be cancelled at any time.
    pub async fn quiet(&self) {
        for member in &self.0 {
            member.quiet().await;
        }
    }

    /// Blocks the thread until every pipeline has been [`quiet`](Self::quiet).
    pub fn blocking_quiet(&self) {
        crate::sync::block_on(self.quiet());
    }

    /// One controller for each pipeline. Two come to steer the same one when theirs are joined, and
    /// a second `resume` would then renew a limit where the first only lifted a pause.
    fn distinct(&self) -> impl Iterator<Item = &Controller> {
        let mut seen = std::collections::HashSet::new();
        let is_new =
            move |member: &&Controller| seen.insert(std::ptr::from_ref(member.0.current()));
        self.0.iter().filter(is_new)
    }
}

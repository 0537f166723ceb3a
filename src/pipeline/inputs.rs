//! Takes over the settings of pipelines that become part of another.

use std::sync::Arc;

use super::Pipeline;
use crate::control::Control;
use crate::protocol::Stage;

/// The settings of the whole, as gathered from its parts.
#[derive(Default)]
pub(super) struct Inputs {
    control: Arc<Control>,
    config_error: Option<String>,
    pub(super) versions: Vec<String>,
    is_threadless: bool,
}

impl Inputs {
    pub(super) fn take<S: Stage>(&mut self, input: Pipeline<S>) -> S {
        const LATER: &str = "set it after `mix`, `lanes`, `zip` or whatever else joins the parts";
        let (has_seed, has_begun) = (input.settings.seed != 0, input.settings.begun);
        let has_budget = input.settings.memory_budget.is_some();
        let mut input = input
            .require(!has_seed, || {
                format!("one seed covers the whole pipeline; {LATER}")
            })
            .require(!has_budget, || {
                format!("one memory budget covers the whole pipeline; {LATER}")
            })
            .require(!has_begun, || {
                "a part of another pipeline cannot be started or restored on its own".to_owned()
            });
        self.config_error = self
            .config_error
            .take()
            .or(input.settings.config_error.take());
        self.versions.append(&mut input.settings.input_versions);
        self.versions
            .push(std::mem::take(&mut input.settings.version));
        self.is_threadless |= input.settings.is_threadless;
        input.settings.control.join(&self.control);
        input.stage.into_inner()
    }

    pub(super) fn apply<S: Stage>(self, mut pipeline: Pipeline<S>) -> Pipeline<S> {
        let settings = &mut pipeline.settings;
        settings.control = self.control;
        settings.config_error = self.config_error;
        settings.input_versions = self.versions;
        settings.is_threadless = self.is_threadless;
        pipeline
    }
}

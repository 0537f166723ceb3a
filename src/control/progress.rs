//! A line on the terminal that follows a pipeline. A thread of its own reads the controller and the
//! statistics, so the pipeline does nothing for it until it ends.

use std::any::Any;
use std::collections::VecDeque;
use std::fmt;
use std::io::Write;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use indicatif::{HumanDuration, ProgressDrawTarget, ProgressStyle};

use super::controller::Controller;
use super::shared::{EndListener, Glance};
use super::state::Status;
use crate::error::warning;
use crate::stats::Stats;

const REFRESH: Duration = Duration::from_millis(200);
/// The rate is that of about this much of the pipeline's running time.
const RATE_OVER: Duration = Duration::from_secs(30);

/// The bar of [`Pipeline::progress_bar`](crate::Pipeline::progress_bar).
///
/// This handle is needed only to print. The bar goes on if it is dropped.
#[derive(Clone, Default)]
pub struct ProgressBar(Weak<Watcher>);

impl ProgressBar {
    /// Takes the bar off the screen while `print` runs, so that the two do not mix.
    pub fn suspend<T>(&self, print: impl FnOnce() -> T) -> T {
        let _hidden = self.0.upgrade().map(Hidden::new);
        print()
    }

    /// Starts to follow a pipeline, unless standard error is no terminal, or it has a bar already.
    pub(crate) fn show(controller: Controller) -> Self {
        if ProgressDrawTarget::stderr().is_hidden() {
            return Self::default();
        }
        controller.0.claim();
        let (control, screen) = (controller.0.clone(), Mutex::default());
        let watcher = Arc::new(Watcher { controller, screen });
        let ours = Arc::downgrade(&watcher);
        let first = control.end_listener.get_or_init(|| ours.clone()).upgrade();
        let first = first.and_then(|first| (first as Arc<dyn Any + Send + Sync>).downcast().ok());
        if let Some(first) = first.filter(|first| !Arc::ptr_eq(first, &watcher)) {
            return Self(Arc::downgrade(&first));
        }
        let thread = std::thread::Builder::new().name("feedrail-progress".into());
        let started = thread.spawn(move || {
            while !watcher.refresh().is_stopped {
                std::thread::sleep(REFRESH);
            }
        });
        if let Err(cause) = started {
            warning!("there is no progress bar, as its thread did not start: {cause}");
        }
        Self(ours)
    }
}

impl fmt::Debug for ProgressBar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProgressBar").finish_non_exhaustive()
    }
}

struct Watcher {
    controller: Controller,
    screen: Mutex<Screen>,
}

#[derive(Default)]
struct Screen {
    /// The line, while it may still change.
    bar: Option<indicatif::ProgressBar>,
    /// The end that was drawn last. A reset or a restore may follow, which gets a new line.
    end: Option<(u64, Status)>,
    /// How many calls to `suspend` are under way.
    suspensions: usize,
    pace: Pace,
}

impl Watcher {
    fn screen(&self) -> MutexGuard<'_, Screen> {
        self.screen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn refresh(&self) -> Glance {
        let mut screen = self.screen();
        let now = self.controller.0.current().glance();
        let end = now.status.is_over().then_some((now.step, now.status));
        // Until a run is opened, a restore may still change the step and the total.
        let has_begun = now.is_open || now.status == Status::Finished || screen.bar.is_some();
        if has_begun && screen.suspensions == 0 && (end.is_none() || end != screen.end) {
            let text = screen.pace.describe(&now, &self.controller.stats());
            screen.draw(&now, text);
            screen.end = end;
        }
        now
    }
}

/// The last line is drawn by whoever ends the pipeline, so it comes before what they print next.
impl EndListener for Watcher {
    fn ended(&self) {
        self.refresh();
    }
}

impl Screen {
    fn draw(&mut self, now: &Glance, text: String) {
        let new = || indicatif::ProgressBar::with_draw_target(None, ProgressDrawTarget::stderr());
        let bar = self.bar.get_or_insert_with(new);
        // A line that stands still is left alone, so that another pipeline's bar can follow it.
        if bar.message() == text {
            return;
        }
        let template = match now.last_step {
            Some(_) => "{bar:20} {wide_msg}",
            None => "{wide_msg}",
        };
        bar.set_style(ProgressStyle::with_template(template).expect("the template is valid"));
        let length = now.last_step.unwrap_or(0);
        *bar = (bar.clone().with_message(text)).with_position(now.step);
        bar.set_length(length);
        if let Some(bar) = self.bar.take_if(|_| now.status.is_over()) {
            bar.abandon();
            let _ = writeln!(std::io::stderr());
        }
    }
}

/// Keeps the bar off the screen.
struct Hidden(Arc<Watcher>);

impl Hidden {
    fn new(watcher: Arc<Watcher>) -> Self {
        let mut screen = watcher.screen();
        screen.suspensions += 1;
        if let Some(bar) = screen.bar.take() {
            bar.finish_and_clear();
        }
        drop(screen);
        Self(watcher)
    }
}

impl Drop for Hidden {
    fn drop(&mut self) {
        self.0.screen().suspensions -= 1;
        self.0.refresh();
    }
}

/// The running time, and the items delivered by then, at each recent look that found new ones.
///
/// Both come from the statistics, where a pause takes no time and a restore makes no jump.
#[derive(Default)]
struct Pace(VecDeque<(Duration, u64)>);

impl Pace {
    /// Items a second, once there are any.
    fn rate(&mut self, time: Duration, items: u64) -> Option<f64> {
        let looks = &mut self.0;
        // The statistics start afresh when an adaptor is added.
        looks.retain(|&(then, before)| then <= time && before <= items);
        if items > looks.back().map_or(0, |&(_, before)| before) {
            looks.push_back((time, items));
        }
        while looks.len() > 2 && time - looks[1].0 > RATE_OVER {
            looks.pop_front();
        }
        // The wait for the first item counts only until there is more to go by.
        let first = looks.front().filter(|_| looks.len() > 1);
        let first = first.filter(|(then, _)| time - *then >= Duration::from_secs(1));
        let (then, before) = first.copied().unwrap_or_default();
        (items > before && time > then)
            .then(|| (items - before) as f64 / (time - then).as_secs_f64())
    }

    fn describe(&mut self, now: &Glance, stats: &Stats) -> String {
        let mut parts = vec![match now.last_step {
            Some(last) => format!("step {}/{last}", now.step),
            None => format!("step {}", now.step),
        }];
        let items = stats.stages.last().map_or(0, |stage| stage.items);
        let rate = self.rate(stats.elapsed, items);
        parts.extend(rate.map(|rate| match rate {
            ..1.0 => format!("{:.1}s each", 1.0 / rate),
            ..100.0 => format!("{rate:.1}/s"),
            _ => format!("{rate:.0}/s"),
        }));
        parts.extend(match now.status {
            Status::Running => now.last_step.zip(rate).and_then(|(last, rate)| {
                let left = Duration::try_from_secs_f64(last.saturating_sub(now.step) as f64 / rate);
                // A budget may stand for "never".
                let left = left.ok().filter(|left| left.as_secs() < u32::MAX.into())?;
                Some(format!("{:#} left", HumanDuration(left)))
            }),
            Status::Paused | Status::LimitReached | Status::EpochEnd => Some("paused".to_owned()),
            over => Some(format!("{over:?}").to_lowercase()),
        });
        let stage = stats.bottleneck.map(|row| &*stats.stages[row].name);
        let slowest = stage.or(rate.map(|_| "the trainer"));
        parts.extend(slowest.map(|name| format!("bottleneck: {}", name.escape_debug())));
        parts.join(", ")
    }
}

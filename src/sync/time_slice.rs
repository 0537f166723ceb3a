//! Bounds how long one poll of a pipeline may run.
//!
//! A stage may loop for as long as its input is ready, as a `filter` that passes nothing does. So
//! the consumer's poll starts a slice of time on its thread, and sources ask for each item whether
//! it is over. They mostly just count: the clock is read less often the cheaper the items prove.

use std::cell::Cell;
use std::time::{Duration, Instant};

const SLICE: Duration = Duration::from_micros(500);
/// A poll that makes no more checks than this never reads the clock.
const FREE_CHECKS: u32 = 4;
/// The clock is read at least this often, in case cheap items are followed by slow ones.
const MOST_CHECKS: u32 = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// No pipeline is being polled on this thread.
    Off,
    /// The thread has nothing else to do, so polls may take as long as they like.
    Unlimited,
    Started,
    /// `CLOCK` holds when the clock was first read.
    Timed,
    Over,
}

// Where it runs for each item, a write goes through `with`, as `LocalKey::set` is often not inlined.
thread_local! {
    static STATE: Cell<State> = const { Cell::new(State::Off) };
    /// The checks that are left until the clock is read.
    static COUNTDOWN: Cell<u32> = const { Cell::new(1) };
    /// When the slice was first timed, and the checks between two readings.
    static CLOCK: Cell<Option<(Instant, u32)>> = const { Cell::new(None) };
}

/// Puts back the state of an outer poll.
struct Restore(State);

impl Drop for Restore {
    #[inline]
    fn drop(&mut self) {
        STATE.with(|state| state.set(self.0));
    }
}

/// Runs one poll of a pipeline, and returns whether its time ran out. If so, a source has returned
/// `Pending` and woken nobody, so the caller must see to the next poll.
#[inline]
pub(crate) fn limited<T>(poll: impl FnOnce() -> T) -> (T, bool) {
    let outer = Restore(STATE.get());
    // A pipeline inside another has a slice of its own, or it might never get to run.
    let is_nested = !matches!(outer.0, State::Off | State::Unlimited);
    let saved = is_nested.then(progress);
    if outer.0 != State::Unlimited {
        start();
    }
    let polled = (poll(), STATE.get() == State::Over);
    if let Some((countdown, clock)) = saved {
        COUNTDOWN.set(countdown);
        CLOCK.set(clock);
    }
    polled
}

#[inline]
fn progress() -> (u32, Option<(Instant, u32)>) {
    (COUNTDOWN.get(), CLOCK.get())
}

#[inline(always)]
fn start() {
    STATE.with(|state| state.set(State::Started));
    COUNTDOWN.with(|left| left.set(FREE_CHECKS));
}

/// Runs `work` with no limit on the polls inside it.
#[inline]
pub(crate) fn unlimited<T>(work: impl FnOnce() -> T) -> T {
    let _outer = Restore(STATE.with(|state| state.replace(State::Unlimited)));
    let output = work();
    COUNTDOWN.with(|left| left.set(1));
    output
}

/// Whether the poll under way has used up its time.
#[inline(always)]
pub(crate) fn is_over() -> bool {
    COUNTDOWN.with(|left| left.replace(left.get() - 1)) == 1 && check_clock()
}

/// Whether `is_over` has said so already, which means that a `Pending` may only be a yield.
pub(crate) fn has_ended() -> bool {
    STATE.get() == State::Over
}

#[cold]
fn check_clock() -> bool {
    let (state, checks) = match (STATE.get(), CLOCK.get()) {
        (state @ (State::Off | State::Unlimited), _) => (state, u32::MAX),
        (State::Over, _) => (State::Over, 1),
        (State::Timed, Some((began, checks))) => match began.elapsed() {
            elapsed if elapsed > SLICE => (State::Over, 1),
            elapsed => {
                let checks = if elapsed < SLICE / 8 {
                    (checks * 2).min(MOST_CHECKS)
                } else {
                    checks
                };
                CLOCK.set(Some((began, checks)));
                (State::Timed, checks)
            }
        },
        (State::Started | State::Timed, _) => {
            CLOCK.set(Some((Instant::now(), FREE_CHECKS)));
            (State::Timed, FREE_CHECKS)
        }
    };
    STATE.set(state);
    COUNTDOWN.set(checks);
    state == State::Over
}

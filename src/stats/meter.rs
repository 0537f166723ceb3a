//! One stage's books. They outlast its runs, and lanes share them.

use std::fmt;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::clock::Clock;
use super::probe::Account;
use super::timeline::Recorder;
use super::{Reading, lock};

/// How a stage does its work, which decides how its times are read and what advice it gets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Role {
    /// It runs on the thread that polls it.
    #[default]
    Inline,
    /// Likewise, and it calls the user's closure.
    Closure,
    /// Likewise, though it could have workers.
    Solo,
    /// It only holds items.
    Queue,
    Workers,
    Futures,
    Upload,
    #[cfg_attr(not(feature = "formats"), allow(dead_code))]
    Readers,
    Lanes,
    Mix,
}

impl Role {
    pub(super) fn is_inline(self) -> bool {
        matches!(self, Self::Inline | Self::Closure | Self::Solo | Self::Mix)
    }
}

/// A handle on one stage's books. The default is a new pipeline's root: its trainer.
#[derive(Clone, Default)]
pub(crate) struct Meter(Arc<Node>);

#[derive(Default)]
struct Node {
    name: Arc<str>,
    /// Which of the next stage's inputs this is.
    slot: usize,
    common: Arc<Common>,
    /// The bytes of all the tensors that the stage has made.
    made: Arc<AtomicU64>,
    books: Mutex<Books>,
}

/// What the stages of one pipeline share.
#[derive(Default)]
struct Common {
    clock: Clock,
    recorder: Recorder,
    runs: AtomicUsize,
}

#[derive(Default)]
struct Books {
    role: Role,
    workers: usize,
    /// How many items go into each of the stage's own, if it groups them.
    group: Option<usize>,
    skipped: u64,
    /// The share of the workers that has been at work since `changed`, and the total before.
    load: f64,
    changed: Duration,
    work: Duration,
    accounts: Vec<Arc<Account>>,
    /// Those of `accounts` that no run is using.
    spare: Vec<Arc<Account>>,
    inputs: Vec<Meter>,
}

impl Books {
    fn add_load(&mut self, now: Duration, load: f64) {
        let lasted = now.saturating_sub(std::mem::replace(&mut self.changed, now));
        self.work += lasted.mul_f64(self.load.max(0.0));
        self.load += load;
    }
}

impl Meter {
    /// The meter of the stage that feeds this one at `slot`.
    pub(crate) fn input(&self, slot: usize, name: &Arc<str>) -> Self {
        let inputs = &mut lock(&self.0.books).inputs;
        let is_it = |input: &&Self| input.0.slot == slot && input.0.name == *name;
        inputs.iter().find(is_it).cloned().unwrap_or_else(|| {
            let input = Self(Arc::new(Node {
                name: name.clone(),
                slot,
                common: self.0.common.clone(),
                made: Arc::default(),
                books: Mutex::default(),
            }));
            inputs.push(input.clone());
            input
        })
    }

    pub(crate) fn name(&self) -> &str {
        &self.0.name
    }

    /// The time for which the pipeline has run.
    pub(crate) fn now(&self) -> Duration {
        self.0.common.clock.now()
    }

    /// Starts or stops the pipeline's clock. One caller at a time.
    pub(crate) fn set_running(&self, runs: bool) {
        self.0.common.clock.set_running(runs);
    }

    /// Forgets the stages before this one, and the time.
    pub(crate) fn clear(&self) {
        lock(&self.0.books).inputs.clear();
        self.0.common.clock.clear();
    }

    pub(crate) fn describe(&self, role: Role, workers: usize) {
        let mut books = lock(&self.0.books);
        (books.role, books.workers) = (role, workers);
    }

    pub(crate) fn set_group(&self, size: usize) {
        lock(&self.0.books).group = Some(size);
    }

    pub(crate) fn count_skipped(&self) {
        lock(&self.0.books).skipped += 1;
    }

    /// Where the stage's buffer pool adds up the bytes that it lends.
    pub(crate) fn made(&self) -> &Arc<AtomicU64> {
        &self.0.made
    }

    /// Counts this share of the stage's workers as busy, until the shift is dropped.
    pub(crate) fn shift(&self, load: f64) -> Shift<'_> {
        let mut shift = Shift {
            meter: self,
            load: 0.0,
        };
        shift.set(load);
        shift
    }

    pub(super) fn recorder(&self) -> &Recorder {
        &self.0.common.recorder
    }

    pub(super) fn open_account(&self) -> Arc<Account> {
        self.0.common.runs.fetch_add(1, Ordering::Relaxed);
        let mut books = lock(&self.0.books);
        books.spare.pop().unwrap_or_else(|| {
            let account = Arc::<Account>::default();
            books.accounts.push(account.clone());
            account
        })
    }

    pub(super) fn close_account(&self, account: Arc<Account>) {
        self.0.common.runs.fetch_sub(1, Ordering::Relaxed);
        lock(&self.0.books).spare.push(account);
    }

    /// How many runs are open in the whole pipeline.
    pub(super) fn runs(&self) -> usize {
        self.0.common.runs.load(Ordering::Relaxed)
    }

    pub(super) fn read(&self) -> Reading {
        let mut books = lock(&self.0.books);
        let now = self.now();
        books.add_load(now, 0.0);
        let mut reading = Reading {
            name: self.0.name.clone(),
            role: books.role,
            workers: books.workers.max(1),
            group: books.group.unwrap_or(1),
            skipped: books.skipped,
            work: books.work,
            made: self.0.made.load(Ordering::Relaxed),
            ..Reading::default()
        };
        for account in &books.accounts {
            account.add_to(&mut reading, now);
        }
        reading.inputs = books.inputs.iter().map(Self::read).collect();
        reading
    }
}

impl fmt::Debug for Meter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Meter").field(&self.name()).finish()
    }
}

/// Background work under way. See [`Meter::shift`].
#[derive(Debug)]
pub(crate) struct Shift<'a> {
    meter: &'a Meter,
    load: f64,
}

impl Shift<'_> {
    pub(crate) fn set(&mut self, load: f64) {
        let change = load - std::mem::replace(&mut self.load, load);
        if change != 0.0 {
            lock(&self.meter.0.books).add_load(self.meter.now(), change);
        }
    }
}

impl Drop for Shift<'_> {
    fn drop(&mut self) {
        self.set(0.0);
    }
}

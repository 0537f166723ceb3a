//! Reads the blocks of one window, and puts their records in order.

use std::any::Any;
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, Waker, ready};
use std::time::{Duration, Instant};

use super::counting::REMOTE_READERS;
use super::runs::Runs;
use super::spans::Blocks;
use super::task::{Loaded, Pick, Task};
use crate::error::{Error, Result, bad_sample};
use crate::exec::{Branch, BranchScheduler, cores_for};
use crate::formats::shards::position::Cursor;
use crate::formats::shards::reading::Framer;
use crate::formats::shards::record::InFile;
use crate::formats::shards::{Faults, Held, RecordPlace};
use crate::io::DataFile;
use crate::protocol::{Origin, RunGate, Scope};
use crate::rng::Rng;

/// A task gives way after this long, so that a pause or a drop need not wait for a whole file.
const TURN: Duration = Duration::from_millis(20);

/// Records that are in memory, and the order in which to give them.
#[derive(Default)]
pub(in crate::formats) struct Window {
    pieces: Vec<Piece>,
    pub(in crate::formats) picks: Vec<Pick>,
    cut_short: Faults,
    /// Where the reader stood before its first record.
    pub(super) start: Cursor,
    /// About how much memory a record takes.
    pub(super) record_bytes: u64,
}

struct Piece {
    file: Arc<DataFile>,
    held: Box<dyn Held>,
    origin: OnceLock<Arc<dyn Origin>>,
}

impl Window {
    /// The piece of this index, which has the type that its format holds records in.
    #[inline]
    pub(in crate::formats) fn piece<H: Held>(&self, index: u32) -> &H {
        let held: &dyn Any = &*self.pieces[index as usize].held;
        held.downcast_ref().expect("a format reads its own windows")
    }

    pub(in crate::formats) fn pieces(&self) -> u32 {
        self.pieces.len() as u32
    }

    pub(in crate::formats) fn file_of(&self, pick: Pick) -> &DataFile {
        &self.pieces[pick.piece as usize].file
    }

    /// The origin of a record that lies `at` that place. Records with keys each get their own.
    #[inline]
    pub(super) fn origin(&self, pick: Pick, at: RecordPlace) -> Arc<dyn Origin> {
        let (piece, is_shared) = (&self.pieces[pick.piece as usize], at.number().is_some());
        let origin = || Arc::new(InFile(piece.file.clone(), at)) as Arc<dyn Origin>;
        match is_shared {
            true => piece.origin.get_or_init(origin).clone(),
            false => origin(),
        }
    }

    /// The error of a pick that is [`CUT_SHORT`](Pick::CUT_SHORT).
    #[cold]
    pub(in crate::formats) fn cut_short(&self, pick: Pick) -> Error {
        (self.cut_short.take(pick.row)).unwrap_or_else(|| bad_sample("the file is cut short"))
    }
}

/// How a window's records are put in order, once its blocks have been laid end to end.
pub(super) enum Arrangement {
    InOrder,
    InTurns,
    Shuffled(u64),
    Places(Box<Runs>),
    /// These runs of them, one after another.
    Groups(Vec<Range<usize>>),
}

/// All that it takes to make a window.
pub(super) struct Plan {
    /// Each task, with its file.
    pub(super) tasks: Vec<(Arc<DataFile>, Task)>,
    /// It is `None` if each task reads one block.
    pub(super) blocks: Option<Blocks>,
    pub(super) arrangement: Arrangement,
    pub(super) start: Cursor,
    pub(super) bytes: u64,
}

/// A window, and the reader that each of its tasks has left open, if any.
pub(super) type Filled = (Window, Vec<Option<Box<dyn Framer>>>);

impl Plan {
    /// Reads the window on this thread.
    pub(super) fn read(mut self) -> Result<Window> {
        let (files, tasks): (_, Vec<_>) = std::mem::take(&mut self.tasks).into_iter().unzip();
        let loaded = tasks.into_iter().map(Task::finish).collect::<Result<_>>()?;
        Ok(self.assemble(files, loaded).0)
    }

    fn assemble(self, files: Vec<Arc<DataFile>>, loaded: Vec<Loaded>) -> Filled {
        let (mut window, mut readers, mut picks) = (Window::default(), Vec::new(), Vec::new());
        for (task, (file, mut loaded)) in files.into_iter().zip(loaded).enumerate() {
            for pick in &mut loaded.picks {
                match pick.piece {
                    Pick::CUT_SHORT => pick.row = task as u32,
                    _ => pick.piece += window.pieces.len() as u32,
                }
            }
            let piece = |held| Piece {
                file: file.clone(),
                held,
                origin: OnceLock::new(),
            };
            window.pieces.extend(loaded.pieces.into_iter().map(piece));
            (loaded.cut_short.into_iter()).for_each(|error| window.cut_short.add(task, error));
            readers.push(loaded.rest);
            picks.push(loaded.picks);
        }
        let mut blocks: Vec<&[Pick]> = match &self.blocks {
            Some(blocks) => blocks
                .iter()
                .map(|(task, ours)| &picks[*task][ours.clone()])
                .collect(),
            None => picks.iter().map(Vec::as_slice).collect(),
        };
        let len: usize = blocks.iter().map(|block| block.len()).sum();
        window.picks = match self.arrangement {
            Arrangement::InOrder => blocks.concat(),
            Arrangement::InTurns => {
                let mut picks = Vec::with_capacity(len);
                while !blocks.is_empty() {
                    blocks.retain_mut(|block| {
                        block
                            .split_off_first()
                            .map(|&pick| picks.push(pick))
                            .is_some()
                    });
                }
                picks
            }
            Arrangement::Shuffled(key) => {
                let mut picks = blocks.concat();
                Rng::new(key).shuffle(&mut picks);
                picks
            }
            Arrangement::Places(runs) => runs.arrange(blocks.concat()),
            Arrangement::Groups(groups) => {
                let all = blocks.concat();
                let picks = groups.into_iter().flat_map(|group| &all[group]);
                picks.copied().collect()
            }
        };
        (window.start, window.record_bytes) = (self.start, self.bytes / len.max(1) as u64);
        (window, readers)
    }
}

impl Branch for Task {
    type Chunk = Result<Loaded>;

    fn poll_chunk(&mut self, cx: &mut Context<'_>) -> Poll<(Result<Loaded>, bool)> {
        let began = Instant::now();
        while began.elapsed() < TURN {
            if let Some(loaded) = self.step().transpose() {
                return Poll::Ready((loaded, false));
            }
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }
}

/// Gathers the results of a window's tasks. It is a branch, so that a worker puts them in order.
struct Gathering {
    tasks: BranchScheduler<Task>,
    gate: RunGate,
    files: Vec<Arc<DataFile>>,
    loaded: Vec<Loaded>,
    plan: Option<Plan>,
}

impl Branch for Gathering {
    type Chunk = Result<Filled>;

    fn poll_chunk(&mut self, cx: &mut Context<'_>) -> Poll<(Result<Filled>, bool)> {
        while self.loaded.len() < self.files.len() {
            ready!(self.gate.poll_open(cx));
            match ready!(self.tasks.poll(self.loaded.len(), cx)).flatten() {
                Ok(loaded) => self.loaded.push(loaded),
                Err(error) => return Poll::Ready((Err(error), false)),
            }
        }
        let (files, loaded) = (
            std::mem::take(&mut self.files),
            std::mem::take(&mut self.loaded),
        );
        let filled = self.plan.take().map(|plan| plan.assemble(files, loaded));
        filled.map_or(Poll::Pending, |filled| Poll::Ready((Ok(filled), false)))
    }
}

/// A window on its way. Unless `scope` is inline, it is read whether or not anyone polls it.
pub(super) struct Load(BranchScheduler<Gathering>);

impl Load {
    pub(super) fn start(mut plan: Plan, scope: &Scope) -> Self {
        let (files, mut tasks): (Vec<_>, Vec<_>) =
            std::mem::take(&mut plan.tasks).into_iter().unzip();
        let workers = match files.iter().all(|file| file.is_local()) {
            true => cores_for(scope),
            false => cores_for(scope).max(REMOTE_READERS),
        };
        if scope.threads.are_inline() {
            tasks.iter_mut().for_each(Task::start_fetching);
        } else {
            let cores = cores_for(scope) / tasks.len().max(1) / scope.copies.sources;
            tasks.iter_mut().for_each(|task| task.cores = cores);
        }
        let (gate, own_gate) = (scope.gate.apart(), scope.gate.apart());
        let gathering = Gathering {
            tasks: BranchScheduler::new(
                tasks,
                (!scope.threads.are_inline()).then_some(workers),
                gate,
                scope,
            ),
            gate: own_gate.clone(),
            files,
            loaded: Vec::new(),
            plan: Some(plan),
        };
        let mut load = Self(BranchScheduler::new(
            vec![gathering],
            (!scope.threads.are_inline()).then_some(1),
            own_gate,
            scope,
        ));
        if !scope.threads.are_inline() {
            // The first poll only sets the workers going.
            let _ = load.0.poll(0, &mut Context::from_waker(Waker::noop()));
        }
        load
    }

    pub(super) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Result<Filled>> {
        self.0.poll(0, cx).map(Result::flatten)
    }
}

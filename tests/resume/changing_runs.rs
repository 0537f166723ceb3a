//! Random runs whose recipe and world size change at random restores.
//!
//! Each token says where it came from. So the model needs no order of its own: it checks that the
//! tokens add up to whole documents, and those to whole passes over each source.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use feedrail::formats::{Files, JsonLines};
use feedrail::prelude::*;
use feedrail::{Lane, Packed, ResumablePipeline, Rng};

use crate::common::resume::through_json;
use crate::common::*;
use crate::model::cases;

const SOURCES: u64 = 4;
/// The documents in each file of a source. The small ones leave some lanes with nothing new.
const FILE_LENS: [u64; 4] = [12, 3, 9, 1];
const GLOBAL_BATCH: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Token {
    lane: u8,
    source: u8,
    /// How many documents this source had given to this lane before.
    index: u16,
    /// The number of the lane's pass over the source, if the shape tells them apart.
    pass: u16,
    document: u8,
    offset: u8,
}

impl Token {
    fn encode(self) -> i64 {
        let ([low, high], [pass_low, pass_high]) =
            (self.index.to_le_bytes(), self.pass.to_le_bytes());
        let origin = 128 | self.lane << 2 | self.source;
        let (document, offset) = (self.document, self.offset);
        i64::from_le_bytes([origin, low, high, pass_low, pass_high, document, offset, 0])
    }

    fn decode(id: i64) -> Self {
        let [origin, low, high, pass_low, pass_high, document, offset, _] = id.to_le_bytes();
        Self {
            lane: origin >> 2 & 3,
            source: origin & 3,
            index: u16::from_le_bytes([low, high]),
            pass: u16::from_le_bytes([pass_low, pass_high]),
            document,
            offset,
        }
    }
}

fn document_len(source: u8, document: u8) -> u8 {
    1 + (document * 7 + source) % (4 + 3 * source)
}

#[derive(serde::Deserialize)]
struct Line {
    n: u8,
}

fn write_files(folder: &Path) -> Vec<PathBuf> {
    let mut numbers = 0..;
    let write = |(file, len): (usize, u64)| {
        let path = folder.join(format!("{file}.jsonl"));
        let lines = numbers.by_ref().take(len as usize);
        let lines = String::from_iter(lines.map(|n| format!("{{\"n\":{n:2}}}\n")));
        std::fs::write(&path, lines).unwrap();
        path
    };
    FILE_LENS.into_iter().enumerate().map(write).collect()
}

/// What stays the same for a whole run. A buffer of 1 stands for none.
#[derive(Debug)]
struct Shape {
    lanes: usize,
    in_blocks: bool,
    window_bytes: u64,
    /// Whether each pass is gathered, and so gets a number.
    numbers_passes: bool,
    /// Whether the sources are data sets, and not streams.
    is_indexed: bool,
    weighs_tokens: bool,
    source_buffer: usize,
    document_buffer: usize,
    group: Option<usize>,
    row_buffer: usize,
}

#[derive(Clone, Debug)]
struct Source {
    id: u8,
    files: usize,
    weight: f64,
}

#[derive(Clone, Debug)]
struct Recipe {
    sources: Vec<Source>,
    len: usize,
}

type Batches = ResumablePipeline<Vec<Packed<i64>>>;

fn shuffled<S: Resume>(pipeline: Pipeline<S>, buffer: usize) -> ResumablePipeline<S::Item> {
    match buffer {
        1 => pipeline.boxed_resumable(),
        _ => pipeline.shuffle(buffer).boxed_resumable(),
    }
}

impl Shape {
    fn random(rng: &mut Rng) -> Self {
        let buffer = |rng: &mut Rng| if rng.chance(0.5) { rng.range(2..20) } else { 1 };
        Self {
            lanes: 1 << rng.range(0..3),
            in_blocks: rng.chance(0.5),
            window_bytes: [40, 100, 1000][rng.range(0..3usize)],
            numbers_passes: rng.chance(0.5),
            is_indexed: rng.chance(0.4),
            weighs_tokens: rng.chance(0.5),
            source_buffer: buffer(rng),
            document_buffer: buffer(rng),
            group: rng.chance(0.3).then(|| rng.range(1..12)),
            row_buffer: buffer(rng).div_ceil(3),
        }
    }

    fn holds_rows(&self) -> bool {
        self.group.is_some() || self.row_buffer > 1
    }

    fn documents(&self, paths: &[PathBuf], id: u8, lane: Lane) -> ResumablePipeline<Vec<i64>> {
        let lines = JsonLines::<Line>::open(Files::from_paths(paths).unwrap()).unwrap();
        let lines = if self.is_indexed {
            let plan = lines.indexed().unwrap().lane(lane).shuffle().repeat();
            plan.pipeline().boxed_resumable()
        } else {
            let lines = match self.in_blocks {
                true => lines.block_bytes(20),
                false => lines.window_bytes(self.window_bytes),
            };
            let lines = lines.lane(lane).shuffle().interleave(2).repeat();
            lines.pipeline().boxed_resumable()
        };
        let lines = if self.numbers_passes {
            let number =
                |(lines, pass): (Vec<Line>, u64)| lines.into_iter().map(move |line| (line, pass));
            lines
                .batch(100)
                .with_index()
                .flat_map(number)
                .boxed_resumable()
        } else {
            lines.map(|line| (line, 0)).boxed_resumable()
        };
        let tokens = move |((Line { n }, pass), index): ((Line, u64), u64)| {
            let token = |offset| Token {
                lane: lane.index() as u8,
                source: id,
                index: index as u16,
                pass: pass as u16,
                document: n,
                offset,
            };
            Vec::from_iter((0..document_len(id, n)).map(|offset| token(offset).encode()))
        };
        shuffled(lines.with_index().map(tokens), self.source_buffer)
    }

    fn build(&self, recipe: &Recipe, paths: &[PathBuf], rank: Rank) -> Batches {
        let rows = feedrail::lanes(self.lanes, rank, |lane| {
            let sources = recipe.sources.iter().map(|source| {
                let documents = self.documents(&paths[..source.files], source.id, lane);
                (source.id.to_string(), documents, source.weight)
            });
            let mut mixed = feedrail::mix(sources);
            if self.weighs_tokens {
                mixed = mixed.weigh_by(Vec::len);
            }
            let documents = shuffled(mixed, self.document_buffer);
            let rows = match self.group {
                Some(group) => {
                    (documents.pack_whole(recipe.len, 0).group_size(group)).boxed_resumable()
                }
                None => documents.pack(recipe.len, 0).boxed_resumable(),
            };
            feedrail::ok(shuffled(rows, self.row_buffer))
        });
        let batches = rows.unwrap().batch(GLOBAL_BATCH / rank.world_size());
        batches.boxed_resumable()
    }

    /// The ranks of a job of a random size.
    fn launch(
        &self,
        recipe: &Recipe,
        paths: &[PathBuf],
        saved: Option<&Checkpoint>,
        rng: &mut Rng,
    ) -> Vec<Batches> {
        let world_size = 1 << rng.range(0..self.lanes.ilog2() + 1);
        let open = |index| {
            let mut batches = self.build(recipe, paths, Rank::new(index, world_size).unwrap());
            if rng.chance(0.7) {
                batches = batches.without_threads().boxed_resumable();
            }
            if let Some(saved) = saved {
                let restored = batches.restore(saved);
                restored.unwrap_or_else(|error| panic!("{error}: {self:?} {recipe:?}"));
            }
            batches
        };
        (0..world_size).map(open).collect()
    }
}

impl Recipe {
    fn change(&mut self, shape: &Shape, rng: &mut Rng) {
        if rng.chance(0.3) && self.sources.len() < SOURCES as usize {
            self.sources.push(Source {
                id: self.sources.len() as u8,
                files: 1,
                weight: 1.0,
            });
        }
        rng.shuffle(&mut self.sources);
        for (index, source) in self.sources.iter_mut().enumerate() {
            if rng.chance(0.5) || source.weight == 0.0 {
                source.weight = rng.range(u32::from(index == 0)..4).into();
            }
            if rng.chance(0.3) {
                source.files = rng.range(source.files..FILE_LENS.len() + 1);
            }
        }
        if rng.chance(0.4) {
            self.len = match shape.holds_rows() {
                true => self.len + rng.range(1..4),
                false => rng.range(1..16),
            };
        }
    }
}

/// Each step's rows, over all ranks, sorted.
fn run(job: &mut [Batches], steps: u64, len: usize) -> Vec<Vec<Vec<i64>>> {
    let step = |_| {
        let rows = job.iter_mut().flat_map(|rank| take(rank, 1).remove(0));
        let mut rows = Vec::from_iter(rows.map(|row| row.tokens().to_vec()));
        assert!(rows.iter().all(|row| row.len() == len));
        rows.sort();
        rows
    };
    (0..steps).map(step).collect()
}

fn save(job: &[Batches]) -> Checkpoint {
    let ranks = job.iter().map(|rank| through_json(&rank.checkpoint()));
    through_json(&Checkpoint::merge(ranks).unwrap())
}

/// The tokens that have been delivered.
#[derive(Default)]
struct Ledger(BTreeSet<Token>);

impl Ledger {
    fn add(&mut self, steps: &[Vec<Vec<i64>>]) {
        for &id in steps.iter().flatten().flatten().filter(|&&id| id != 0) {
            let token = Token::decode(id);
            assert!(self.0.insert(token), "{token:?} was repeated");
        }
    }

    /// For each lane and source, its documents up to the first that is not there whole.
    fn whole_documents(&self) -> BTreeMap<(u8, u8), Vec<Token>> {
        let (tokens, mut read) = (Vec::from_iter(&self.0), BTreeMap::<_, Vec<_>>::new());
        let key = |token: &Token| (token.lane, token.source, token.index);
        for tokens in tokens.chunk_by(|one, other| key(one) == key(other)) {
            let first = tokens[0];
            assert!(tokens.iter().all(|token| token.document == first.document));
            let documents = read.entry((first.lane, first.source)).or_default();
            let len = document_len(first.source, first.document);
            if (documents.len(), tokens.len()) == (first.index.into(), len.into()) {
                documents.push(*first);
            }
        }
        read
    }
}

/// Splits what the only lane read into passes, each of which must have all of the
/// one before, and returns the last whole one.
fn last_whole_pass(read: &[Token]) -> BTreeSet<u8> {
    let (mut last, mut pass) = (BTreeSet::new(), BTreeSet::new());
    for token in read {
        if !pass.insert(token.document) {
            assert!(pass.is_superset(&last), "a pass lost some: {read:?}");
            last = std::mem::replace(&mut pass, [token.document].into());
        }
    }
    last
}

/// The same for lanes whose passes have numbers, and so can be joined whatever their shares.
fn last_joined_pass(lanes: &[&[Token]]) -> BTreeSet<u8> {
    let ended = lanes.iter().map(|read| read.last().unwrap().pass).min();
    let mut last = BTreeSet::new();
    for number in 0..ended.unwrap() {
        let of_pass = lanes
            .iter()
            .copied()
            .flatten()
            .filter(|token| token.pass == number);
        let mut pass = BTreeSet::new();
        for token in of_pass {
            assert!(
                pass.insert(token.document),
                "{token:?} came twice in its pass"
            );
        }
        assert!(
            pass.is_superset(&last),
            "pass {number} lost some: {lanes:?}"
        );
        last = pass;
    }
    last
}

fn check(case: u64, paths: &[PathBuf]) {
    let mut rng = Rng::new(case);
    let shape = Shape::random(&mut rng);
    let (id, files, weight) = (0, 1, 1.0);
    let mut recipe = Recipe {
        sources: vec![Source { id, files, weight }],
        len: rng.range(1..9),
    };
    recipe.change(&shape, &mut rng);
    let mut job = shape.launch(&recipe, paths, None, &mut rng);
    let mut ledger = Ledger::default();
    for is_last in (0..rng.range(1..8)).rev().map(|left| left == 0) {
        let steps = [0, 0, 1, 2, 5, 20][rng.range(0..6)];
        ledger.add(&run(&mut job, steps, recipe.len));
        recipe.change(&shape, &mut rng);
        if is_last {
            recipe.len = recipe.len.max(12);
            (recipe.sources.iter_mut()).for_each(|source| source.weight = 1.0);
        }
        let saved = save(&job).allow_mix_change().allow_appended_files();
        job = shape.launch(
            &recipe,
            paths,
            Some(&saved.allow_row_length_change()),
            &mut rng,
        );

        // A plain restore, on any world size, goes on exactly as the changed run does.
        ledger.add(&run(
            &mut job,
            rng.range(0..2) * rng.range(0..4),
            recipe.len,
        ));
        if rng.chance(0.5) {
            let mut twin = shape.launch(&recipe, paths, Some(&save(&job)), &mut rng);
            let steps = run(&mut job, rng.range(1..12), recipe.len);
            assert_eq!(run(&mut twin, steps.len() as u64, recipe.len), steps);
            ledger.add(&steps);
        }
    }

    let begun = ledger.0.clone();
    ledger.add(&run(&mut job, 320, recipe.len));
    let read = ledger.whole_documents();
    for token in begun {
        let whole = read[&(token.lane, token.source)].len();
        assert!(whole > token.index.into(), "lost some before {token:?}");
    }
    for source in &recipe.sources {
        let lanes = Vec::from_iter((0..shape.lanes as u8).map(|lane| &*read[&(lane, source.id)]));
        let mut documents = if shape.numbers_passes {
            Vec::from_iter(last_joined_pass(&lanes))
        } else if shape.lanes == 1 {
            Vec::from_iter(lanes.into_iter().flat_map(last_whole_pass))
        } else {
            let seen = lanes.into_iter().flatten().map(|token| token.document);
            Vec::from_iter(BTreeSet::from_iter(seen))
        };
        documents.sort();
        let documents = Vec::from_iter(documents.into_iter().map(u64::from));
        assert_eq!(documents, list(0..FILE_LENS[..source.files].iter().sum()));
    }
}

#[test]
fn no_change_loses_or_repeats_a_token() {
    feedrail::print_warnings(false);
    let folder = tempfile::tempdir().unwrap();
    let paths = write_files(folder.path());
    for case in 0..cases() / 25 {
        let checked = std::panic::catch_unwind(|| check(case, &paths));
        assert!(checked.is_ok(), "case {case}");
    }
}

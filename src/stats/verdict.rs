//! Follows the trainer's wait upstream, to the stage that causes most of it.
//!
//! The busiest stage may not be that one: a stage can be busy and keep up, and a window
//! that is too shallow holds the trainer up with idle workers.

use std::time::Duration;

use super::report::{StageStats, share};
use super::role::Role;
use super::snapshot::Snapshot;

/// A trainer that waits for less of its time than this is the bottleneck itself, and a stage that
/// works for less is idle.
const NEGLIGIBLE: f64 = 0.1;
/// Workers that are busy for less of their time than this are short of work.
const SATURATED: f64 = 0.75;
/// A read-ahead stage that spends this share of its time working, or waiting for its input, never
/// gets ahead.
const FLAT_OUT: f64 = 0.9;

#[derive(Clone, Copy)]
struct Cause<'a> {
    stage: &'a Snapshot,
    row: usize,
    /// This stage's share, from 0 to 1, of the wait for the stage that is being examined.
    part: f64,
    /// This stage is, or comes before, a read-ahead stage that cannot go faster, so the stages
    /// after that one do not matter.
    sets_the_pace: bool,
    on_trainer_thread: bool,
    in_lanes: bool,
}

/// Returns the bottleneck's row, unless that is the trainer, and the sentence that says so.
pub(super) fn judge(
    trainer: &Snapshot,
    rows: &[StageStats],
    elapsed: Duration,
    waiting: f64,
) -> (Option<usize>, String) {
    let percent = waiting * 100.0;
    let Some(last) = trainer.inputs.first() else {
        let verdict = "Bottleneck: not known yet; take some items first.";
        return (None, verdict.to_owned());
    };
    if waiting < NEGLIGIBLE {
        let verdict = format!(
            "Bottleneck: the trainer, which waits for data only {percent:.0}% of its time; \
             try a faster step or a larger batch, as the loader keeps up."
        );
        return (None, verdict);
    }
    let cause = find_cause(last, elapsed, &mut 0);
    let row = &rows[cause.row];
    let which = match rows.iter().filter(|other| other.name == row.name).count() {
        1 => String::new(),
        _ => format!(" in row {}", cause.row + 1),
    };
    let verdict = format!(
        "Bottleneck: `{}`{which}, and the trainer waits for data {percent:.0}% of its time; try {}.",
        row.name.escape_debug(),
        advice(cause, share(row.busy, elapsed) >= SATURATED),
    );
    (Some(cause.row), verdict)
}

/// Finds the stage, at or before `stage`, that causes most of the wait for it. `rows` counts the
/// stages visited so far, in the order of the table.
fn find_cause<'a>(stage: &'a Snapshot, elapsed: Duration, rows: &mut usize) -> Cause<'a> {
    let (wait, input_wait, busy) = (stage.wait(), stage.input_wait(), stage.busy());
    let is_flat_out = !stage.role.is_inline() && share(busy.max(input_wait), elapsed) >= FLAT_OUT;
    let is_idle = share(busy, elapsed) < NEGLIGIBLE;
    let absorbs_bursts = match stage.role {
        Role::Queue => true,
        // An upload's queue is short by design.
        Role::Upload | Role::HostUpload => false,
        _ => !is_idle,
    };
    let own_part = match stage.role {
        _ if stage.inputs.is_empty() => 1.0,
        Role::Paced => 1.0 - share(input_wait, wait),
        role if role.is_inline() => share(busy, wait),
        Role::Lanes => 0.0,
        Role::HostUpload if is_idle && share(input_wait, wait) >= NEGLIGIBLE => 0.0,
        // The stage and its input both keep up on average, so its queue is too short for bursts.
        _ if absorbs_bursts && share(busy.max(input_wait), elapsed) < SATURATED => 1.0,
        // The stage runs alongside its input, so only the slower of the two sets the pace.
        _ if busy.max(wait.saturating_sub(input_wait)) > input_wait => 1.0,
        _ => 0.0,
    };
    let inputs = stage.inputs.iter().map(|input| {
        let cause = find_cause(input, elapsed, rows);
        let sets_the_pace = cause.sets_the_pace && share(input.wait(), wait) >= NEGLIGIBLE / 2.0;
        Cause {
            part: match sets_the_pace && stage.role.is_inline() {
                true => 1.0,
                false => cause.part * share(input.wait(), input_wait) * (1.0 - own_part),
            },
            sets_the_pace: if stage.role.is_inline() {
                sets_the_pace
            } else {
                is_flat_out
            },
            on_trainer_thread: cause.on_trainer_thread && stage.role.is_inline(),
            in_lanes: cause.in_lanes || stage.role == Role::Lanes,
            ..cause
        }
    });
    let worst = inputs.max_by(|a, b| a.part.total_cmp(&b.part));
    let own = Cause {
        stage,
        row: *rows,
        part: own_part,
        sets_the_pace: is_flat_out,
        on_trainer_thread: true,
        in_lanes: false,
    };
    *rows += 1;
    worst.filter(|worst| worst.part > own_part).unwrap_or(own)
}

fn advice(cause: Cause<'_>, is_saturated: bool) -> &'static str {
    let is_source = cause.stage.inputs.is_empty();
    match cause.stage.role {
        Role::Paced => "a higher rate, as it is holding items back",
        role if role.is_inline() && cause.in_lanes => {
            "making it cheaper, or more cores and lanes, as it runs in the lanes"
        }
        Role::Closure if cause.on_trainer_thread => {
            "moving its work into `par_map`, or a `prefetch` after it, as it runs on the trainer's thread"
        }
        Role::Closure => "moving its work into `par_map`, as it runs on one thread",
        Role::WithoutWorkers => "giving it `workers`, as it runs on one thread",
        Role::Inline if is_source && !cause.on_trainer_thread => {
            "a faster source, or moving its work into a `par_map` or `map_async` after it"
        }
        Role::Inline | Role::Join if cause.on_trainer_thread => {
            "a `prefetch` after it, as it runs on the trainer's thread"
        }
        Role::Inline | Role::Join => {
            "a `prefetch` before and after it, to give it a thread of its own"
        }
        Role::Queue | Role::Lanes => {
            "a greater depth, to even out the stages before it, or batching cheap items before it"
        }
        Role::Workers if is_saturated => {
            "making it cheaper, caching its results, or setting more `workers` if it blocks or cores are free"
        }
        Role::Workers => {
            "a larger `depth` (a `Loader`'s `prefetch_factor`) or, with none set, a larger `memory_budget`, as it runs out of work"
        }
        Role::Futures => "a higher concurrency, and keeping computation out of its futures",
        Role::Upload => "a larger `depth`, pinned memory, or smaller elements such as `u8`",
        Role::HostUpload if is_saturated => "a cheaper `Transfer`, as it runs on one thread",
        Role::HostUpload => {
            "larger batches or a larger `depth`, as on the host it only hands batches to another thread"
        }
        Role::Readers => {
            "a wider `interleave` over more files, or a format that is quicker to decode"
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The verdict on a map and a stage with this role, given in percent of the time how long the
    /// map worked, that stage worked, and the trainer waited.
    fn verdict(role: Role, map: u64, busy: u64, waiting: u64) -> String {
        let (time, elapsed) = (Duration::from_secs, Duration::from_secs(100));
        let map = Snapshot {
            name: "map".into(),
            role: Role::Closure,
            polling: time(map),
            ..Snapshot::default()
        };
        let last = Snapshot {
            name: "last".into(),
            role,
            work: time(busy),
            pending: time(waiting),
            inputs: vec![map],
            ..Snapshot::default()
        };
        let mut rows = Vec::new();
        last.tabulate(elapsed, 0, 1, &mut rows);
        let trainer = Snapshot {
            inputs: vec![last],
            ..Snapshot::default()
        };
        judge(&trainer, &rows, elapsed, waiting as f64 / 100.0).1
    }

    #[test]
    fn an_idle_stage_is_not_blamed_for_the_bursts_of_its_input() {
        for verdict in [
            verdict(Role::Workers, 50, 1, 70),
            verdict(Role::Futures, 50, 1, 70),
            verdict(Role::Upload, 50, 0, 40),
            verdict(Role::HostUpload, 50, 0, 40),
            verdict(Role::HostUpload, 20, 0, 90),
        ] {
            assert!(verdict.starts_with("Bottleneck: `map`"), "{verdict}");
        }
    }

    #[test]
    fn pinned_memory_is_suggested_only_for_a_gpu() {
        // An upload is not busy while it waits for the GPU's earlier copies.
        for busy in [0, 40, 90] {
            assert!(verdict(Role::Upload, 1, busy, 90).contains("pinned"));
            let verdict = verdict(Role::HostUpload, 1, busy, 90);
            assert!(verdict.contains("`last`") && !verdict.contains("pinned"));
        }
    }
}

//! Mixes and zips, and runs that are moving from an earlier order to today's.

use feedrail::formats::TextLines;
use feedrail::prelude::*;

use super::{assert_continues, assert_continues_after, document, saved};
use crate::common::*;
use crate::earlier_mixes::{finite_sources, unequal_lanes};
use crate::earlier_plans::{copies, uneven_lanes};
use crate::files::fixture;

#[test]
fn mixes_by_sizes_and_with_an_end() {
    let documents = |len| numbers(len).shuffle().repeat().pipeline().map(document);
    let mixed = feedrail::mix([("web", documents(30), 2.0), ("code", documents(7), 1.0)]);
    let ramped = mixed.weigh_by(Vec::len).ramp("web", 10..60, 0.2);
    assert_continues("mix-by-sizes", ramped);
    let finite = || feedrail::mix(finite_sources());
    assert_continues("mix-drained", finite().drain_all());
    assert_continues("mix-until-one-ends", finite().until_one_ends());
}

#[test]
fn a_zip_that_follows_lines() {
    let lines = || {
        let lines = TextLines::open(fixture("data/lines.txt")).unwrap();
        lines.epochs(2).pipeline()
    };
    assert_continues("zip-lines", feedrail::zip(lines(), lines()));
}

fn upgraded<S: Resume>(name: &str, mut pipeline: Pipeline<S>) -> Pipeline<S> {
    pipeline.restore(&saved(name).upgrade_order()).unwrap();
    pipeline
}

#[test]
fn runs_that_were_upgraded() {
    assert_continues("upgraded-copies", upgraded("adjacent-copies", copies()));
    assert_continues("upgraded-lanes", upgraded("fixed-lanes", uneven_lanes()));
    let mixed = upgraded("mix-restarting-all", unequal_lanes());
    // By then, the small source has started again alone.
    assert_continues_after(60, "upgraded-mix", mixed);
}

#[test]
fn runs_whose_upgrade_is_still_due() {
    let share = numbers(50).shuffle().epochs(3).shard(Rank::default());
    let share = upgraded("shard", share.pipeline().batch(6));
    assert_continues_after(0, "upgrading-shard", share);
    let mixed = upgraded("mix-restarting-all", unequal_lanes());
    assert_continues_after(0, "upgrading-mix", mixed);
}

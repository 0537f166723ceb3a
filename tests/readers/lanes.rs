//! Lanes get fair shares, however the records' sizes vary through the data.

use feedrail::formats::TextLines;
use feedrail::prelude::*;

use crate::common::effort::some_of;
use crate::common::resume::assert_resumes_everywhere;
use crate::common::*;
use crate::data::*;
use crate::samples::lanes_of;

/// Takes ten passes' worth from so many lanes, in which each record must come 9 to 11 times.
#[track_caller]
fn assert_fair(data: &Data, count: usize, order: Order) {
    let lane = |lane| feedrail::ok(data.rows(order.in_lane(lane)));
    assert_fair_in(
        data,
        feedrail::lanes(count, Rank::default(), lane).unwrap(),
        count,
    );
}

#[track_caller]
fn assert_fair_in(data: &Data, mut lanes: Pipeline<impl Stage<Item = u64>>, count: usize) {
    let mut times = vec![0; data.len as usize];
    take(&mut lanes, 10 * data.len)
        .into_iter()
        .for_each(|n| times[n as usize] += 1);
    let (least, most) = (times.iter().min().unwrap(), times.iter().max().unwrap());
    assert!(
        *least >= 9 && *most <= 11,
        "{least} to {most} times: {:?} in {count} lanes",
        data.kind
    );
}

#[test]
fn ten_passes_over_data_sorted_by_size_show_each_record_about_ten_times() {
    for kind in some_of(ALL) {
        let data = Data::new(
            kind,
            &[500, 20, 80, 200],
            |n| if n < 600 { 10 } else { 1000 },
        );
        assert_fair(&data, 8, shuffled(None));
        assert_fair(
            &data,
            64,
            Order {
                blocks: kind == Kind::Lines,
                ..shuffled(None)
            },
        );
    }
    let data = Data::new(
        Kind::Lines,
        &[900, 100],
        |n| if n < 900 { 10 } else { 1000 },
    );
    assert_fair(&data, 8, Order::default());
}

#[test]
fn so_do_ten_passes_over_data_that_is_cut_by_bytes() {
    // Eight lanes have blocks enough. For 64, the records are counted.
    let data = Data::new(Kind::Lines, &[18_000, 2000], |n| {
        if n < 18_000 { 900 } else { 9000 }
    });
    // It reads text, which takes no parsing.
    let lines = TextLines::open(data.path()).unwrap().shuffle();
    let number = |line: String| line[6..line.find(',').unwrap()].parse().unwrap();
    for count in [8, 64] {
        let lane = |lane| {
            feedrail::ok(
                lines
                    .clone()
                    .lane(lane)
                    .pipeline()
                    .map(number)
                    .boxed_resumable(),
            )
        };
        assert_fair_in(
            &data,
            feedrail::lanes(count, Rank::default(), lane).unwrap(),
            count,
        );
    }
}

#[test]
fn every_lane_holds_the_same_blend_and_each_pass_is_another_partition() {
    let data = Data::new(
        Kind::Lines,
        &[1800, 200],
        |n| if n < 1800 { 10 } else { 1000 },
    );
    let of_lane = |lane| {
        let mut passes = data.rows(shuffled(None).in_lane(lane).times(2));
        [(); 2].map(|()| sorted(passes.epoch().blocking().map(Result::unwrap).collect()))
    };
    let shares = Vec::from_iter(lanes_of(8).into_iter().map(of_lane));
    for pass in 0..2 {
        assert_eq!(
            sorted(
                shares
                    .iter()
                    .flat_map(|share| share[pass].clone())
                    .collect()
            ),
            list(0..2000)
        );
    }
    for [first, second] in shares {
        let long = first.iter().filter(|&&n| n >= 1800).count();
        assert!(
            first.len() == 250 && (15..=35).contains(&long) && first != second,
            "{long}"
        );
    }
}

#[test]
fn lanes_together_mix_sorted_data_as_one_reader_does() {
    let data = Data::new(Kind::Lines, &[20_000], |_| 10);
    let order = shuffled(Some(data.bytes() / 10));
    let lane = |lane| feedrail::ok(data.rows(order.in_lane(lane)));
    let mut lanes = feedrail::lanes(8, Rank::default(), lane).unwrap();
    let classes = fewest_classes(&take(&mut lanes, data.len), data.len);
    assert!(classes >= 75, "{classes}");
}

#[test]
fn no_lane_is_empty_while_there_are_records_enough() {
    for kind in ALL {
        let data = Data::new(kind, &[1, 7], |n| if n == 3 { 50_000 } else { 1 });
        let lane = |lane| feedrail::ok(data.rows(shuffled(None).in_lane(lane)));
        let passes = take(&mut feedrail::lanes(8, Rank::default(), lane).unwrap(), 24);
        assert!(
            passes
                .chunks(8)
                .all(|pass| sorted(pass.to_vec()) == list(0..8)),
            "{kind:?}"
        );
    }
}

#[test]
fn a_filter_may_leave_nothing_of_some_passes() {
    let data = Data::new(Kind::Lines, &[400], |_| 10);
    let keeping = |kept: std::ops::Range<u64>| {
        let lane = |lane| {
            let (rows, kept) = (data.rows(shuffled(None).in_lane(lane)), kept.clone());
            feedrail::ok(rows.filter(move |n| kept.contains(n)))
        };
        feedrail::lanes(8, Rank::default(), lane).unwrap()
    };
    let mut seen = sorted(take(&mut keeping(100..103), 80));
    seen.dedup();
    assert_eq!(seen, [100, 101, 102]);
    assert_mentions(&error_of(keeping(0..0)), &["gave no item"]);
}

#[test]
fn lanes_of_rows_and_of_tensors_resume_on_another_world_size() {
    let data = Data::new(Kind::Csv, &[20, 9], |_| 30);
    let on = |index, ranks| {
        let lane = |lane| feedrail::ok(data.tensors(shuffled(Some(200)).in_lane(lane), 3));
        feedrail::lanes(4, Rank::new(index, ranks).unwrap(), lane)
            .unwrap()
            .without_threads()
    };
    let batches = assert_resumes_everywhere(|| on(0, 1).take(24));
    assert_eq!(sorted(batches[..12].concat()), list(0..29));
    let saved = [on(0, 2), on(1, 2)].map(|mut rank| {
        take(&mut rank, 5);
        rank.checkpoint()
    });
    let mut alone = on(0, 1);
    alone.restore(&Checkpoint::merge(saved).unwrap()).unwrap();
    assert_eq!(take(&mut alone, 14), batches[10..]);
}

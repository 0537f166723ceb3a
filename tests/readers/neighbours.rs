//! Which orders of a reader a stage that joins neighbours accepts, and what it then gives.

use feedrail::formats::{Csv, JsonLines, Select};
use feedrail::prelude::*;

use crate::common::resume::assert_resumes_everywhere;
use crate::common::*;
use crate::data::*;
use crate::samples::*;

fn in_tens(order: Order) -> Order {
    Order {
        groups: Some(|n| n / 10),
        ..order
    }
}

/// Each order that parts neighbours, behind the call that does.
fn parting_orders() -> [(&'static str, Order); 6] {
    let with = |change: fn(&mut Order)| {
        let mut order = Order::default();
        change(&mut order);
        order
    };
    [
        ("`shuffle`", shuffled(None)),
        (
            "`shuffle`",
            with(|order| (order.shuffle, order.blocks) = (true, true)),
        ),
        ("`split`", with(|order| order.part = Some(0))),
        ("`lane`", Order::default().in_lane(lanes_of(2)[1])),
        ("`interleave`", with(|order| order.interleave = Some(2))),
        (
            "`shard_exactly_once`",
            with(|order| order.exactly_once = Rank::new(1, 2).ok()),
        ),
    ]
}

#[test]
fn an_order_that_parts_neighbours_is_refused_until_it_keeps_groups() {
    let data = Data::new(Kind::Lines, &[95, 105], |_| 4);
    let groups = |order| data.rows(order).group_by(|n| n / 10);
    for (call, order) in parting_orders() {
        assert_mentions(&error_of(groups(order)), &[call, "keep_groups"]);
        let whole = all(groups(in_tens(order)));
        let is_whole = |ten: &Vec<u64>| *ten == list(ten[0]..ten[0] + 10);
        assert!(whole.len() >= 10 && whole.iter().all(is_whole), "{order:?}");
    }
    assert_mentions(&error_of(groups(Order::default().on(0, 2))), &["ranks"]);
}

#[test]
fn windows_may_cross_groups_only_in_the_datas_own_order() {
    let in_blocks = Order {
        blocks: true,
        ..Order::default()
    };
    let interleaved = |order| Order {
        interleave: Some(2),
        ..order
    };
    let alone = Order {
        exactly_once: Some(Rank::default()),
        ..Order::default()
    };
    let expected = Vec::from_iter((0..199).map(|n| vec![n, n + 1]));
    for kind in ALL {
        let data = Data::new(kind, &[95, 105], |_| 400);
        let pairs = |order| data.rows(order).windows(2);
        let (one_rank, grouped) = (Order::default().on(0, 1), in_tens(Order::default()));
        for order in [Order::default(), in_blocks, alone, one_rank, grouped] {
            assert_eq!(all(pairs(order)), expected, "{kind:?} {order:?}");
        }
        // Neither `shard` nor `keep_groups` takes records in turns.
        assert_eq!(all(pairs(interleaved(one_rank))), expected);
        assert_eq!(all(pairs(interleaved(grouped))), expected);
        assert_mentions(&error_of(pairs(in_tens(shuffled(None)))), &["within"]);
    }
}

#[test]
fn a_window_of_tensors_parts_neighbours() {
    let data = Data::new(Kind::Csv, &[20], |_| 4);
    let batches = (Csv::open(data.path()).unwrap()).tensors(1, Select::<u64>::column("n"));
    let error = error_of(batches.unwrap().shuffle_window(8).group_by(|n| n[0] / 10));
    assert_mentions(&error, &["`shuffle_window`"]);
}

#[test]
fn lanes_of_a_shuffled_reader_give_every_window_and_resume_everywhere() {
    let folder = Folder::new();
    let path = folder.put("a.jsonl", numbered(0..40));
    let lanes = || {
        let lanes = feedrail::lanes(2, Rank::default(), |lane| {
            let lines = JsonLines::<u64>::open(&path)?.window_bytes(60).repeat();
            let frames = lines.shuffle().keep_groups(|n| n / 5).lane(lane).pipeline();
            feedrail::ok(frames.windows(3).within(|n| n / 5))
        });
        lanes.unwrap().take(48)
    };
    let expected = (0..40).filter(|n| n % 5 < 3).map(|n| list(n..n + 3));
    for pass in assert_resumes_everywhere(lanes).chunks_mut(24) {
        pass.sort();
        assert_eq!(pass, Vec::from_iter(expected.clone()));
    }
}

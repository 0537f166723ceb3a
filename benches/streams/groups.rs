//! The stages that hold items, each beside a plain loop that keeps no position. The items are frames
//! of 16 floats with an episode, and a group has 50 of them.

use std::collections::VecDeque;
use std::hint::black_box;

use feedrail::prelude::*;
use feedrail::{BoxError, Combinator, Held, Rng};

use crate::support::compare;

const ITEMS: u64 = 200_000;
const WINDOW: usize = 8;
const BUFFER: usize = 1024;

#[derive(Clone)]
struct Frame {
    episode: u64,
    _state: [f32; 16],
}

fn frames() -> impl Iterator<Item = Frame> + Send {
    (0..ITEMS).map(|n| Frame {
        episode: black_box(n) / 50,
        _state: [0.0; 16],
    })
}

fn checksum(frames: &[Frame]) -> u64 {
    black_box(frames).iter().map(|frame| frame.episode).sum()
}

fn total(lists: Pipeline<impl Stage<Item = Vec<Frame>>>) -> u64 {
    let lists = lists.into_iter();
    lists
        .map(|list| checksum(&list.expect("no stage fails")))
        .sum()
}

/// `group_by`, as a program would write it for `through`.
struct Episodes;

impl Combinator<Frame> for Episodes {
    type Out = Vec<Frame>;
    type State = ();

    fn on_item(&self, frames: &mut Held<Frame, Vec<Frame>>, _: &mut ()) -> Result<(), BoxError> {
        if let [.., before, last] = &frames[..]
            && before.episode != last.episode
        {
            let episode = frames.take(..frames.len() - 1);
            frames.give(episode);
        }
        Ok(())
    }

    fn on_epoch_end(
        &self,
        frames: &mut Held<Frame, Vec<Frame>>,
        _: &mut (),
    ) -> Result<(), BoxError> {
        let episode = frames.take(..);
        frames.give(episode);
        Ok(())
    }
}

fn groups_by_hand() -> u64 {
    let (mut group, mut total) = (Vec::<Frame>::new(), 0);
    for frame in frames() {
        if group
            .last()
            .is_some_and(|last| last.episode != frame.episode)
        {
            total += checksum(&std::mem::take(&mut group));
        }
        group.push(frame);
    }
    total + checksum(&group)
}

fn windows_by_hand() -> u64 {
    let (mut window, mut total) = (VecDeque::<Frame>::new(), 0);
    for frame in frames() {
        window.retain(|earlier| earlier.episode == frame.episode);
        window.push_back(frame);
        if window.len() == WINDOW {
            total += checksum(&Vec::from_iter(window.iter().cloned()));
            window.pop_front();
        }
    }
    total
}

fn shuffle_by_hand() -> u64 {
    let (mut frames, mut rng) = (frames(), Rng::new(0));
    let shuffled = |_| {
        let mut group = Vec::from_iter(frames.by_ref().take(BUFFER));
        rng.shuffle(&mut group);
        checksum(&group)
    };
    (0..ITEMS).step_by(BUFFER).map(shuffled).sum()
}

pub fn run() {
    let (source, episode) = (|| frames().pipeline(), |frame: &Frame| frame.episode);
    let groups = || total(source().group_by(episode));
    compare("groups-by-key", ITEMS, groups, groups_by_hand);
    let own = || total(source().through(Episodes));
    compare("groups-through", ITEMS, own, groups_by_hand);
    let windows = || total(source().windows(WINDOW).within(episode));
    compare("groups-windows", ITEMS, windows, windows_by_hand);
    let shuffled = || total(source().shuffle(BUFFER).batch(64));
    compare("groups-shuffle", ITEMS, shuffled, shuffle_by_hand);
    let packed = || total(source().pack_by(500, |frame| 1 + frame.episode as usize % 97));
    compare("groups-pack-by", ITEMS, packed, shuffle_by_hand);
}

//! The items that a stage holds, and which of them each of its own is made from.

use std::collections::VecDeque;
use std::fmt;
use std::ops::{Deref, RangeBounds};

use crate::protocol::{BatchTags, Tag};
use crate::rng::{Purpose, Rng, derive};

/// The items that a [`Combinator`](crate::Combinator) holds, oldest first. It reads as a slice.
///
/// What you [`give`](Self::give) counts as made from the items that you have taken since you last
/// gave in this call. Until you take any, it is made from all that were held when you first gave. Errors
/// and [`with_place`](crate::Pipeline::with_place) name those, and its randomness follows from them.
///
/// # Panics
///
/// Each method panics if an index is out of bounds, which ends the pipeline with an error.
pub struct Held<In, Out> {
    /// It is kept in one piece, and is a deque so that taking from its front moves nothing.
    items: VecDeque<In>,
    pub(crate) marks: VecDeque<Mark>,
    /// Whether the marks may be out of the order in which they came.
    pub(crate) is_reordered: bool,
    pub(crate) given: VecDeque<(Tag, Out)>,
    /// Which of the pipeline's random stages this is.
    ordinal: u64,
    /// Whether a later stage asks which items a window or a packed row has.
    pub(crate) lists_parts: bool,
    call: Call,
    pub(crate) members: BatchTags,
}

/// What the stage knows of a held item.
pub(crate) struct Mark {
    pub(crate) tag: Tag,
    /// How many items were read before it.
    pub(crate) number: u64,
}

/// What has happened in one call. Nothing outlasts it, as a restore could not bring that back.
#[derive(Default)]
struct Call {
    /// The number of the item that the call is for. An epoch's end has none.
    newest: Option<u64>,
    /// That item's tag, once it has left.
    departed: Option<Tag>,
    /// The parent of the keys of what is not made from items just taken.
    key: u64,
    taken: Taken,
}

#[derive(Default)]
enum Taken {
    #[default]
    Nothing,
    /// One item by `take_one`, whose identity passes on.
    One(Tag),
    /// Their tags are the open members.
    Several,
    /// Nothing since the last item that was given, whose sources the next one shares.
    Used,
}

impl<In, Out> Held<In, Out> {
    /// Removes and returns the items in `range`, such as `..` for all.
    #[track_caller]
    pub fn take(&mut self, range: impl RangeBounds<usize> + Clone) -> Vec<In> {
        let items = Vec::from_iter(self.items.drain(range.clone()));
        if !items.is_empty() {
            self.call.take_several(&mut self.members);
        }
        for mark in self.marks.drain(range) {
            self.members.push(self.call.release(mark));
        }
        items
    }

    /// Removes and returns one item.
    #[track_caller]
    pub fn take_one(&mut self, index: usize) -> In {
        let (Some(item), Some(mark)) = (self.items.remove(index), self.marks.remove(index)) else {
            panic!("index {index} is out of bounds for {} items", self.len());
        };
        let tag = self.call.release(mark);
        match self.call.taken {
            Taken::Nothing | Taken::Used => self.call.taken = Taken::One(tag),
            Taken::One(_) | Taken::Several => {
                self.call.take_several(&mut self.members);
                self.members.push(tag);
            }
        }
        item
    }

    /// Drops the items in `range`.
    #[track_caller]
    pub fn discard(&mut self, range: impl RangeBounds<usize> + Clone) {
        self.items.drain(range.clone());
        for mark in self.marks.drain(range) {
            self.call.release(mark);
        }
    }

    /// Passes an item on to the next stage, once this call has returned.
    pub fn give(&mut self, item: Out) {
        let key = derive(
            Purpose::Child.key(self.call.key, 0),
            self.given.len() as u64,
        );
        let tag = match std::mem::replace(&mut self.call.taken, Taken::Used) {
            Taken::One(tag) => tag,
            Taken::Several => self.members.close(),
            Taken::Used => self.given[self.given.len() - 1].0.rekeyed(key),
            Taken::Nothing => self.tag_of_all(key),
        };
        self.given.push_back((tag, item));
    }

    /// Rearranges the items, so that the one at `order[0]` comes first, and so on.
    ///
    /// # Panics
    ///
    /// Unless `order` has each index once.
    #[track_caller]
    pub fn reorder(&mut self, order: &[usize]) {
        let mut is_listed = vec![false; self.len()];
        let is_new = |&index: &usize| !std::mem::replace(&mut is_listed[index], true);
        let is_permutation = order.len() == self.len() && order.iter().all(is_new);
        assert!(is_permutation, "the order must have each index once");
        permute(&mut self.items, order);
        permute(&mut self.marks, order);
        self.is_reordered = true;
    }

    /// A generator that follows from the seed, the epoch and the item at `index`, as that of
    /// [`with_rng`](crate::Pipeline::with_rng) does. The same item always gives the same one.
    #[track_caller]
    pub fn rng(&self, index: usize) -> Rng {
        Rng::new(Purpose::Stage.key(self.marks[index].tag.key, self.ordinal))
    }

    /// The tag of something that is made from the held items, or else from the newest.
    fn tag_of_all(&self, key: u64) -> Tag {
        let tags = self.marks.iter().map(|mark| &mark.tag);
        let first = tags.clone().next().or(self.call.departed.as_ref());
        let mut tag = first.map_or(Tag::new(key, 0), |first| first.rekeyed(key));
        if self.lists_parts {
            tag.list_documents(tags.cloned().collect());
        }
        tag
    }
}

/// What the stage that runs a combinator needs.
impl<In, Out> Held<In, Out> {
    pub(crate) fn new(ordinal: u64, lists_parts: bool) -> Self {
        Self {
            items: VecDeque::new(),
            marks: VecDeque::new(),
            is_reordered: false,
            given: VecDeque::new(),
            ordinal,
            lists_parts,
            call: Call::default(),
            members: BatchTags::default(),
        }
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, mark: Mark, item: In) {
        self.is_reordered &= !self.marks.is_empty();
        self.marks.push_back(mark);
        self.items.push_back(item);
        if !self.items.as_slices().1.is_empty() {
            // With as much room again, it wraps around only once for each `len` items.
            self.items.reserve(self.items.len());
            self.items.make_contiguous();
        }
    }

    /// Begins a call for the item that has just come, or for the end of the epoch with this key.
    #[inline]
    pub(crate) fn begin_call(&mut self, epoch_key: Option<u64>) {
        let newest = self.marks.back().filter(|_| epoch_key.is_none());
        self.call.newest = newest.map(|mark| mark.number);
        self.call.key = newest.map_or(epoch_key.unwrap_or(0), |mark| mark.tag.key);
        if self.call.departed.is_some() || !matches!(self.call.taken, Taken::Nothing) {
            (self.call.departed, self.call.taken) = (None, Taken::Nothing);
            self.members.clear();
        }
    }

    /// The tag of the item that the call is for.
    pub(crate) fn newest(&self) -> Option<&Tag> {
        let mark = (self.marks.iter()).rfind(|mark| Some(mark.number) == self.call.newest);
        mark.map(|mark| &mark.tag).or(self.call.departed.as_ref())
    }

    /// Drops every item.
    pub(crate) fn clear(&mut self) {
        self.items.clear();
        self.marks.clear();
    }

    pub(crate) fn shuffle_given(&mut self, mut rng: Rng) {
        rng.shuffle(self.given.make_contiguous());
    }
}

impl<T> Held<T, T> {
    /// Gives every item as it is.
    pub(crate) fn give_all(&mut self) {
        let tags = self.marks.drain(..).map(|mark| mark.tag);
        self.given.extend(tags.zip(self.items.drain(..)));
    }
}

impl Call {
    /// Notes that an item has left, and returns its tag.
    #[inline]
    fn release(&mut self, mark: Mark) -> Tag {
        if Some(mark.number) == self.newest {
            self.departed = Some(mark.tag.clone());
        }
        mark.tag
    }

    /// Notes that the next item is made from the open `members`.
    fn take_several(&mut self, members: &mut BatchTags) {
        if let Taken::One(first) = std::mem::replace(&mut self.taken, Taken::Several) {
            members.push(first);
        }
    }
}

fn permute<T>(values: &mut VecDeque<T>, order: &[usize]) {
    let mut old = Vec::from_iter(values.drain(..).map(Some));
    values.extend(order.iter().filter_map(|&index| old[index].take()));
    values.make_contiguous();
}

impl<In, Out> Deref for Held<In, Out> {
    type Target = [In];

    #[inline]
    fn deref(&self) -> &[In] {
        let (items, wrapped) = self.items.as_slices();
        debug_assert!(wrapped.is_empty());
        items
    }
}

impl<In: fmt::Debug, Out> fmt::Debug for Held<In, Out> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Held").field(&self.items).finish()
    }
}

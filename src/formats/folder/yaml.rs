//! YAML as a tree, such as that at the top of a README.
//!
//! The crates that read YAML through serde each bring four or more others, and this parser none.

use std::collections::HashMap;
use std::rc::Rc;

use granit_parser::{Event, Parser, ScalarStyle, ScanError};

/// An alias shares the node that it names, so a small text cannot make a large tree.
#[derive(Clone, Default)]
pub(crate) enum Node {
    #[default]
    Null,
    /// Any other scalar, as it is spelled. So a config may be called `2023` or `no`.
    Text(Rc<str>),
    List(Rc<[Node]>),
    /// Keys and values in turn.
    Map(Rc<[Node]>),
}

/// The text between the two lines of `---` that a README starts with.
pub(super) fn front_matter(readme: &str) -> Option<&str> {
    let text = readme.trim_start_matches('\u{feff}').trim_start();
    let mut lines = text.split_inclusive('\n');
    let is_fence = |line: &str| line.trim_end() == "---";
    let start = lines.next().filter(|line| is_fence(line))?.len();
    let len: usize = (lines.take_while(|line| !is_fence(line)).map(str::len)).sum();
    (start + len < text.len()).then(|| &text[start..start + len])
}

/// A parsed text.
pub(crate) struct Document {
    pub(crate) root: Node,
    /// Each node with an anchor, in the order of their ends.
    anchored: Vec<Node>,
}

impl Document {
    pub(crate) fn parse(text: &str) -> Result<Self, ScanError> {
        let mut document = Self {
            root: Node::Null,
            anchored: Vec::new(),
        };
        // The nodes of all open collections, and where each collection starts among them.
        let (mut nodes, mut open, mut places) = (Vec::new(), Vec::new(), HashMap::new());
        for event in Parser::new_from_str(text) {
            let (event, _) = event?;
            let (node, anchor) = match &event {
                Event::SequenceStart { .. } | Event::MappingStart { .. } => {
                    open.push((nodes.len(), event.anchor_id()));
                    continue;
                }
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                    let (start, anchor) = open.pop().unwrap_or_default();
                    let inner = nodes.drain(start..).collect();
                    match event {
                        Event::SequenceEnd { .. } => (Node::List(inner), anchor),
                        _ => (Node::Map(inner), anchor),
                    }
                }
                Event::Scalar { value, style, .. } => {
                    let is_null = matches!(style, ScalarStyle::Plain { .. })
                        && ["", "~", "null", "Null", "NULL"].contains(&&**value);
                    let text = (!is_null).then(|| Node::Text(Rc::from(&**value)));
                    (text.unwrap_or_default(), event.anchor_id())
                }
                Event::Alias { anchor_id, .. } => {
                    let named = places
                        .get(anchor_id)
                        .map(|&at: &usize| &document.anchored[at]);
                    (named.cloned().unwrap_or_default(), None)
                }
                _ => continue,
            };
            if let Some(anchor) = anchor {
                places.insert(anchor, document.anchored.len());
                document.anchored.push(node.clone());
            }
            nodes.push(node);
        }
        document.root = nodes.pop().unwrap_or_default();
        Ok(document)
    }
}

impl Drop for Document {
    /// The parser limits how deep a text nests, but aliases can nest deeper than a stack. So each
    /// node goes before those that it names.
    fn drop(&mut self) {
        self.root = Node::Null;
        while self.anchored.pop().is_some() {}
    }
}

impl Node {
    /// The value under `key` in this map, or in one that it takes in with `<<`.
    pub(crate) fn get(&self, key: &str) -> Option<&Self> {
        let mut merged = self.own("<<").map_or(&[][..], Self::items).iter();
        self.own(key)
            .or_else(|| merged.find_map(|map| map.own(key)))
    }

    fn own(&self, key: &str) -> Option<&Self> {
        let Self::Map(pairs) = self else {
            return None;
        };
        let mut pairs = pairs.chunks_exact(2);
        let pair = pairs.rfind(|pair| pair[0].text() == Some(key))?;
        Some(&pair[1]).filter(|value| !matches!(value, Self::Null))
    }

    pub(crate) fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    /// The items of a list. Any other node is its own only item.
    pub(crate) fn items(&self) -> &[Self] {
        match self {
            Self::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }
}

//! The encoding that a program names, and how a record's bytes become text.

use std::borrow::Cow;

use encoding_rs::{BIG5, Encoding, GB18030, GBK, ISO_2022_JP, SHIFT_JIS, UTF_8};

use crate::checkpoint::Part;
use crate::error::{Error, Result, bad_sample};

/// What the program has passed to `encoding`.
#[derive(Clone, Debug, Default)]
pub(in crate::formats) struct Label(Option<String>);

impl Label {
    pub(in crate::formats) fn new(label: &str) -> Self {
        Self(Some(label.to_owned()))
    }

    pub(super) fn encoding(&self) -> Result<Option<&'static Encoding>> {
        let find = |label: &String| {
            for_label(label).ok_or_else(|| {
                Error::config(format!(
                    "there is no `encoding` called {label:?}; it takes the labels that web pages \
                     and Python use, such as \"windows-1252\", \"latin1\", \"gbk\", \"shift_jis\" and \"utf-16le\""
                ))
            })
        };
        self.0.as_ref().map(find).transpose()
    }

    /// Adds the encoding to a fingerprint only if it moves the offsets of a file that can also be
    /// cut into records without it. `may_be_transcoded` says whether the format calls
    /// [`Text::transcoded`](super::Text::transcoded).
    pub(in crate::formats) fn describe(&self, part: Part, may_be_transcoded: bool) -> Part {
        let moves_offsets = |&encoding: &&'static Encoding| {
            encoding == ISO_2022_JP || (may_be_transcoded && Charset::of(encoding).hides_ascii())
        };
        let encoding = self.encoding().ok().flatten().filter(moves_offsets);
        part.with_some("encoding", encoding.map(Encoding::name))
    }
}

/// Takes a label of the Encoding Standard, or Python's spelling of one.
fn for_label(label: &str) -> Option<&'static Encoding> {
    let dashed = label.to_ascii_lowercase().replace('_', "-");
    let bare = dashed.replace('-', "");
    let other = match &*bare {
        "utf8sig" => "utf-8",
        "utf16le" => "utf-16le",
        "utf16be" => "utf-16be",
        "cp874" => "windows-874",
        "cp932" => "shift_jis",
        "cp936" => "gbk",
        "cp949" => "euc-kr",
        "cp950" => "big5",
        "macroman" => "macintosh",
        bare => bare,
    };
    let find = |label: &str| Encoding::for_label_no_replacement(label.as_bytes());
    [label, &dashed, other].into_iter().find_map(find)
}

/// The encoding of a file's records, unless that is UTF-8. Line breaks, quotes and commas are the
/// same bytes as in ASCII, so records are found first, and decoded later on any thread.
#[derive(Clone, Copy, Default)]
pub struct Charset(pub(super) Option<&'static Encoding>);

impl Charset {
    pub(super) fn of(encoding: &'static Encoding) -> Self {
        Self((encoding != UTF_8).then_some(encoding))
    }

    /// Whether a character's second byte can be that of a backslash, a bracket or `|`.
    pub(super) fn hides_ascii(self) -> bool {
        (self.0).is_some_and(|encoding| [BIG5, GB18030, GBK, SHIFT_JIS].contains(&encoding))
    }

    #[inline]
    pub(in crate::formats) fn decode(self, record: &[u8]) -> Result<Cow<'_, str>> {
        let text = match self.0 {
            None => simdutf8::basic::from_utf8(record).ok().map(Cow::Borrowed),
            Some(other) => other.decode_without_bom_handling_and_without_replacement(record),
        };
        text.ok_or_else(|| self.explain(record))
    }

    #[cold]
    fn explain(self, record: &[u8]) -> Error {
        bad_sample(match (self.0, str::from_utf8(record)) {
            (None, Err(cause)) => format!(
                "byte {} of the record is not UTF-8; if the file is not damaged, name its \
                 `encoding`, such as \"windows-1252\"",
                cause.valid_up_to() + 1
            ),
            (named, _) => format!(
                "the record is not valid {}; the file is damaged, or has another `encoding`",
                named.unwrap_or(UTF_8).name()
            ),
        })
    }

    /// Decodes a file's start, for a look at its layout. Its faults are left to the reader.
    pub(in crate::formats) fn preview(self, head: &[u8]) -> Cow<'_, [u8]> {
        match self.0.map(|other| other.decode_without_bom_handling(head)) {
            Some((Cow::Owned(text), _)) => Cow::Owned(text.into_bytes()),
            _ => Cow::Borrowed(head),
        }
    }
}

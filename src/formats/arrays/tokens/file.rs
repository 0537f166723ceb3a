//! Opens one file of token ids, and refuses a file that is something else.

use std::sync::Arc;

use super::doubt::doubt;
use super::pairs::Pair;
use super::width::TokenWidth;
use crate::error::{Error, Result, unreadable};
use crate::formats::arrays::dtype::Dtype;
use crate::formats::arrays::header::Header;
use crate::formats::arrays::number_file::NumberFile;
use crate::formats::detect::open_binary;
use crate::formats::magic;
use crate::io::{DataFile, Input};

/// Opens the files of one data set.
pub(super) struct Opener {
    pub(super) width: TokenWidth,
    max_bytes: usize,
    /// Whether a file with no header is raw ids of the stated width, whatever it looks like.
    is_trusting: bool,
}

impl Opener {
    pub(super) fn new(width: TokenWidth, max_bytes: usize, is_trusting: bool) -> Self {
        Self {
            width,
            max_bytes,
            is_trusting,
        }
    }

    pub(super) fn open(&self, Pair { tokens, stated, .. }: &Pair) -> Result<NumberFile> {
        if let &Some((dtype, witness)) = stated {
            self.check_width(dtype, witness, "`Megatron`")?;
            let numbers = NumberFile::whole(tokens, dtype);
            return check_has_whole_ids(&numbers).map(|()| numbers);
        }
        let mut input = open_input(tokens)?;
        let Some((dtype, declared)) = read_header(&mut input)? else {
            return self.open_raw(tokens, input);
        };
        self.check_width(dtype, "header", "`Array`")?;
        let numbers = NumberFile::new(tokens, input, dtype, self.max_bytes)?;
        match numbers.bytes {
            bytes if bytes == declared => Ok(numbers),
            bytes => Err(unreadable(format!(
                "its header says {declared} bytes of tokens, and it has {bytes}"
            ))),
        }
    }

    /// A header or an index knows the sign best, so only the size must agree.
    fn check_width(&self, found: Dtype, witness: &str, other_reader: &str) -> Result<()> {
        let stated = self.width.dtype();
        let advice = match TokenWidth::fitting(found) {
            Some(_) if found.size == stated.size => return Ok(()),
            Some(width) => format!("pass `TokenWidth::{width:?}`"),
            None => format!("open it with {other_reader}"),
        };
        let (found, stated) = (found.name(), stated.name());
        Err(unreadable(format!(
            "its {witness} says {found}, and not {stated}; {advice}"
        )))
    }

    fn open_raw(&self, file: &Arc<DataFile>, mut input: Input) -> Result<NumberFile> {
        let (head, dtype) = (input.peek(magic::HEAD).to_vec(), self.width.dtype());
        if let Some(name) = magic::name_of(&head).filter(|_| !self.is_trusting) {
            return Err(foreign(name));
        }
        let numbers = NumberFile::new(file, input, dtype, self.max_bytes)?;
        let bytes = numbers.bytes;
        if let Some((name, end)) = magic::suspect(&head, bytes as u64)
            && !self.is_trusting
            && numbers.read_range(bytes.saturating_sub(end.len())..bytes)? == end
        {
            return Err(foreign(name));
        }
        check_has_whole_ids(&numbers)?;
        if self.is_trusting {
            return Ok(numbers);
        }
        // A file may start with padding, which shows no width.
        let middle = bytes / 16 * 8;
        let is_padding = bytes > head.len()
            && head
                .iter()
                .skip(8)
                .eq(&head[..head.len().saturating_sub(8)]);
        let sample = match is_padding {
            true => numbers.read_range(middle..bytes.min(middle + magic::HEAD))?,
            false => head.into(),
        };
        let Some(doubt) = doubt(dtype.size, &sample) else {
            return Ok(numbers);
        };
        Err(unreadable(format!(
            "it is opened with `TokenWidth::{:?}`, but looks like {doubt} If the width is right, \
             use `Tokens::open_as_listed`",
            self.width
        )))
    }
}

fn check_has_whole_ids(numbers: &NumberFile) -> Result<()> {
    match (numbers.bytes, numbers.dtype.size) {
        (bytes, size) if bytes.is_multiple_of(size) => Ok(()),
        (bytes, size) => Err(unreadable(format!(
            "its {bytes} bytes are no multiple of {size}: it is cut, or the width is wrong"
        ))),
    }
}

/// Unpacks the file if need be. `Input` refuses some archives by four bytes, which two ids can
/// spell, so those get a closer look.
fn open_input(file: &Arc<DataFile>) -> Result<Input> {
    open_binary(file, file.stream(true), true).or_else(|refusal| {
        let mut raw = Input::raw(file.stream(true));
        let head = raw.peek(magic::HEAD);
        match magic::name_of(head) {
            Some(name) => Err(foreign(name)),
            None if magic::has_short_archive_magic(head) => Ok(raw),
            None => Err(refusal),
        }
    })
}

/// Reads a `.npy` or llm.c header, if there is one. It gives the type, and the bytes that follow.
fn read_header(input: &mut Input) -> Result<Option<(Dtype, usize)>> {
    if input.peek(magic::NPY.len()) == magic::NPY {
        let header = Header::read(input)?;
        if header.is_fortran && header.shape.len() > 1 {
            return Err(unreadable("token ids in Fortran order are not supported"));
        }
        return Ok(Some((header.dtype, header.bytes()?)));
    }
    let words = input.peek(16).as_chunks().0.iter();
    let words = Vec::from_iter(words.map(|&word| u32::from_le_bytes(word)));
    let (size, count) = match words[..] {
        [20_240_520, _version, count, 0] => (2, count),
        [20_240_801, _version, count, 0] => (4, count),
        _ => return Ok(None),
    };
    input.skip_to(1024)?;
    Ok(Some((Dtype::little(b'u', size), count as usize * size)))
}

fn foreign(name: impl std::fmt::Display) -> Error {
    unreadable(format!("this is {name}, and not raw token ids"))
}

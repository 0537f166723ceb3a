//! Opens one file of token ids, and refuses a file that is something else.

use std::sync::Arc;

use super::pairs::Pair;
use super::width::TokenWidth;
use crate::error::{Error, Result, unreadable, warning};
use crate::formats::arrays::dtype::Dtype;
use crate::formats::arrays::header::Header;
use crate::formats::arrays::number_file::NumberFile;
use crate::formats::detect::open_binary;
use crate::formats::magic;
use crate::io::{DataFile, Input};

/// Opens the files of one data set.
pub(super) struct Opener {
    width: TokenWidth,
    max_bytes: usize,
    /// One warning of a wrong width stands for all the files.
    has_warned: bool,
    refuses_other_formats: bool,
}

impl Opener {
    pub(super) fn new(width: TokenWidth, max_bytes: usize) -> Self {
        Self {
            width,
            max_bytes,
            has_warned: false,
            refuses_other_formats: true,
        }
    }

    /// Takes a file with no header for raw ids, whatever it looks like.
    pub(super) fn trusting(self) -> Self {
        Self {
            refuses_other_formats: false,
            ..self
        }
    }

    pub(super) fn open(&mut self, Pair { tokens, index }: &Pair) -> Result<NumberFile> {
        if let Some(index) = index {
            self.check_width(index.dtype, "index", "`Megatron`")?;
            return Ok(NumberFile::whole(tokens, index.dtype));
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

    fn open_raw(&mut self, file: &Arc<DataFile>, mut input: Input) -> Result<NumberFile> {
        let (head, dtype) = (input.peek(magic::HEAD).to_vec(), self.width.dtype());
        if let Some(name) = magic::name_of(&head).filter(|_| self.refuses_other_formats) {
            return Err(foreign(name));
        }
        let numbers = NumberFile::new(file, input, dtype, self.max_bytes)?;
        let (bytes, size) = (numbers.bytes, dtype.size);
        if let Some((name, end)) = magic::suspect(&head, bytes as u64)
            && self.refuses_other_formats
            && numbers.read_range(bytes.saturating_sub(end.len())..bytes)? == end
        {
            return Err(foreign(name));
        }
        if bytes % size != 0 {
            return Err(unreadable(format!(
                "its {bytes} bytes are no multiple of {size}: it is cut, or the width is wrong"
            )));
        }
        if let Some(doubt) = self.width.doubt(&head).filter(|_| !self.has_warned) {
            self.has_warned = true;
            let (path, width) = (file.path.display(), self.width);
            warning!("{path} is opened with `TokenWidth::{width:?}`, but looks like {doubt}");
        }
        Ok(numbers)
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

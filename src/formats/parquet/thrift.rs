//! Reads sizes out of Parquet's Thrift metadata, so that they can be checked first, and so that
//! pages can be found without being read.
//!
//! The `parquet` crate recurses to any depth that a schema has, and allocates what a page's header
//! asks for. Its own Thrift parser is private.

const INTEGER: u8 = 5;
const LIST: u8 = 9;
const STRUCT: u8 = 12;

/// Returns how deep a footer's schema is nested, or `None` if it is malformed. A table of plain
/// columns has the depth 1.
pub(super) fn schema_depth(footer: &[u8]) -> Option<usize> {
    const SCHEMA: i64 = 2;
    const CHILDREN: i64 = 5;
    let mut input = Compact(footer);
    input.find(SCHEMA, LIST)?;
    // The tree is listed depth first. This holds how many children each open group still lacks.
    let (mut open, mut deepest) = (Vec::<i64>::new(), 0);
    for _ in 0..input.list()?.0 {
        let (mut id, mut children) = (0, 0);
        while let Some(kind) = input.field(&mut id)? {
            match id {
                CHILDREN => children = input.integer()?,
                _ => input.skip(kind, 0)?,
            }
        }
        while open.pop_if(|left| *left == 0).is_some() {}
        if let Some(left) = open.last_mut() {
            *left -= 1;
        }
        open.extend(Some(children).filter(|&children| children > 0));
        deepest = deepest.max(open.len());
    }
    Some(deepest)
}

/// Returns a page's size once it is unpacked, given the start of its header.
pub(super) fn page_bytes(header: &[u8]) -> Option<u64> {
    const UNCOMPRESSED_SIZE: i64 = 2;
    let mut input = Compact(header);
    input.find(UNCOMPRESSED_SIZE, INTEGER)?;
    input.integer()?.try_into().ok()
}

#[derive(Clone, Copy, Default)]
pub(super) struct PageHeader {
    /// The size of the page with its header, and of its body once that is unpacked.
    pub(super) stored: u64,
    pub(super) unpacked: u64,
    pub(super) is_dictionary: bool,
    pub(super) uses_dictionary: bool,
    /// It is `None` unless the page has data.
    pub(super) entries: Option<u64>,
    /// Only a page of version 2 says this.
    pub(super) rows: Option<u64>,
}

/// Reads the page header that `bytes` start with. It is `None` if that is malformed, or longer.
pub(super) fn page_header(bytes: &[u8]) -> Option<PageHeader> {
    let (mut input, mut header, mut id) = (Compact(bytes), PageHeader::default(), 0);
    let size = |input: &mut Compact<'_>| u32::try_from(input.integer()?).ok().map(u64::from);
    while let Some(kind) = input.field(&mut id)? {
        match (id, kind) {
            (1, INTEGER) => header.is_dictionary = input.integer()? == 2,
            (2, INTEGER) => header.unpacked = size(&mut input)?,
            (3, INTEGER) => header.stored = size(&mut input)?,
            // These are the headers of data pages of versions 1 and 2.
            (5 | 8, STRUCT) => {
                let mut inner = 0;
                while let Some(kind) = input.field(&mut inner)? {
                    match (id, inner) {
                        (_, 1) => header.entries = Some(size(&mut input)?),
                        (8, 3) => header.rows = Some(size(&mut input)?),
                        (5, 2) | (8, 4) => {
                            header.uses_dictionary = matches!(input.integer()?, 2 | 8)
                        }
                        _ => input.skip(kind, 1)?,
                    }
                }
            }
            _ => input.skip(kind, 0)?,
        }
    }
    header.stored += (bytes.len() - input.0.len()) as u64;
    Some(header)
}

/// The rest of a message in Thrift's compact protocol. Each method gives `None` if it is malformed.
struct Compact<'a>(&'a [u8]);

impl Compact<'_> {
    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    fn advance(&mut self, len: u64) -> Option<()> {
        self.0.split_off(..usize::try_from(len).ok()?).map(drop)
    }

    fn varint(&mut self) -> Option<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }

    fn integer(&mut self) -> Option<i64> {
        let zigzag = self.varint()?;
        Some((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    /// Moves `id` on to a struct's next field and returns its type, unless the struct ends here.
    fn field(&mut self, id: &mut i64) -> Option<Option<u8>> {
        let byte = self.byte()?;
        *id = match (byte >> 4, byte & 0xf) {
            (_, 0) => return Some(None),
            (0, _) => self.integer()?,
            (step, _) => id.checked_add(step.into())?,
        };
        Some(Some(byte & 0xf))
    }

    /// Moves to the value of the field `wanted`, which must have the type `kind`.
    fn find(&mut self, wanted: i64, kind: u8) -> Option<()> {
        let mut id = 0;
        loop {
            let found = self.field(&mut id)??;
            if id == wanted {
                return (found == kind).then_some(());
            }
            self.skip(found, 0)?;
        }
    }

    /// Returns a list's length, and the type of its elements.
    fn list(&mut self) -> Option<(u64, u8)> {
        let byte = self.byte()?;
        let len = match byte >> 4 {
            15 => self.varint()?,
            len => len.into(),
        };
        Some((len, byte & 0xf))
    }

    fn skip(&mut self, kind: u8, depth: u8) -> Option<()> {
        match kind {
            _ if depth > 32 => None,
            // A field's type holds its value if that is a Boolean.
            1 | 2 => Some(()),
            3 => self.advance(1),
            4..=6 => self.varint().map(drop),
            7 => self.advance(8),
            8 => self.varint().and_then(|len| self.advance(len)),
            9 | 10 => match self.list()? {
                (len, 1 | 2) => self.advance(len),
                (len, kind) => (0..len).try_for_each(|_| self.skip(kind, depth + 1)),
            },
            STRUCT => {
                let mut id = 0;
                while let Some(kind) = self.field(&mut id)? {
                    self.skip(kind, depth + 1)?;
                }
                Some(())
            }
            _ => None,
        }
    }
}

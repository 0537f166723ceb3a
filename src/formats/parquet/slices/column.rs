//! Decodes one column of one row group, a slice at a time.

use std::hint::select_unpredictable;

use parquet::column::page::PageReader;
use parquet::schema::types::ColumnDescPtr;

use super::dictionary::Dictionary;
use super::page::{DataPage, Values};
use super::runs::Runs;
use super::values::{Faults, STEP};
use crate::error::{Error, Result};
use crate::formats::parquet::faults::{check_size, damaged};
use crate::formats::parquet::pages::Pages;
use crate::formats::tensors::{Cast, NULL, Words};

/// No more words are reserved on the word of a footer.
const MOST_RESERVED: usize = 8 << 20;

pub(in crate::formats::parquet) struct ColumnDecoder {
    pages: Pages,
    column: ColumnDescPtr,
    cast: Cast,
    dictionary: Option<Dictionary>,
    page: Option<DataPage>,
    /// The rows to skip before the first slice.
    skip: usize,
    /// The lists that were decoded to find the end of the last slice, and follow it.
    ahead: Words,
    /// The most bytes in a row.
    limit: usize,
    /// Whether a list that is null is a fault. Otherwise it is empty.
    pub(in crate::formats::parquet) notes_null_lists: bool,
}

/// The memory for one step, which all columns share.
pub(in crate::formats::parquet) struct Scratch {
    repetitions: [u32; STEP],
    definitions: [u32; STEP],
    indices: [u32; STEP],
    /// The values that are not null, and one more so that a null after them can be looked up too.
    values: [u64; STEP + 1],
    /// The step's words, until they are packed.
    words: [u64; STEP],
}

impl Scratch {
    pub(in crate::formats::parquet) fn new() -> Self {
        Self {
            repetitions: [0; STEP],
            definitions: [0; STEP],
            indices: [0; STEP],
            values: [0; STEP + 1],
            words: [0; STEP],
        }
    }
}

impl ColumnDecoder {
    pub(in crate::formats::parquet) fn new(
        pages: Pages,
        column: ColumnDescPtr,
        cast: Cast,
        skip: usize,
        limit: usize,
    ) -> Self {
        let (dictionary, page, ahead) = (None, None, Words::new(&cast));
        Self {
            pages,
            column,
            cast,
            dictionary,
            page,
            skip,
            ahead,
            limit,
            notes_null_lists: false,
        }
    }

    /// Decodes the next `rows` into `out`, in place of what it holds.
    pub(in crate::formats::parquet) fn read(
        &mut self,
        rows: usize,
        out: &mut Words,
        scratch: &mut Scratch,
    ) -> Result<()> {
        self.skip_pages()?;
        while self.skip > 0 {
            let rows_in_step = STEP / self.pages.values_per_row.max(1) as usize;
            let skipped = self.skip.min(rows.max(rows_in_step).max(1));
            self.read_rows(skipped, out, scratch)?;
            self.skip -= skipped;
            self.pages.note_skipped();
            out.faults.clear();
        }
        self.read_rows(rows, out, scratch)
    }

    /// Fails unless all the rows have been read.
    pub(in crate::formats::parquet) fn check_end(&mut self) -> Result<()> {
        match self.ahead.starts.is_empty() && !self.turn_page()? {
            true => Ok(()),
            false => Err(damaged("a row group has more rows than it says")),
        }
    }

    /// Skips the pages that lie wholly before the first row, as far as their rows are known.
    fn skip_pages(&mut self) -> Result<()> {
        while self.skip > 0 {
            let next = self.pages.peek_next_page();
            let Some(next) = next.map_err(|cause| self.pages.explain(cause))? else {
                break;
            };
            let flat_rows = next.num_levels.filter(|_| self.column.max_rep_level() == 0);
            match next.num_rows.or(flat_rows) {
                _ if next.is_dict => drop(self.read_page()?),
                Some(rows) if rows <= self.skip => {
                    let skipped = self.pages.skip_next_page();
                    skipped.map_err(|cause| self.pages.explain(cause))?;
                    self.skip -= rows;
                }
                _ => break,
            }
        }
        Ok(())
    }

    /// Reads a page of either kind. Returns `false` if none is left.
    fn read_page(&mut self) -> Result<bool> {
        self.page = None;
        let page = self.pages.get_next_page();
        let Some(page) = page.map_err(|cause| self.pages.explain(cause))? else {
            return Ok(false);
        };
        if page.is_dictionary_page() && self.dictionary.is_none() {
            let (bytes, count) = (page.buffer().clone(), page.num_values() as usize);
            self.dictionary = Some(Dictionary::new(&self.column, bytes, count, &self.cast)?);
        } else {
            self.page = Some(DataPage::new(&page, &self.column, &self.cast)?);
        }
        Ok(true)
    }

    /// Moves on to a page that has entries left, if there is one.
    fn turn_page(&mut self) -> Result<bool> {
        while self.page.as_ref().is_none_or(|page| page.left == 0) {
            if !self.read_page()? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn read_rows(&mut self, rows: usize, out: &mut Words, scratch: &mut Scratch) -> Result<()> {
        let found = if self.column.max_rep_level() == 0 {
            out.words.truncate(0);
            while out.words.len() < rows && self.turn_page()? {
                self.step(rows - out.words.len(), out, scratch)?;
            }
            out.words.len()
        } else {
            // A list has ended only once the next one starts.
            out.clear();
            let values = rows.saturating_mul(self.pages.values_per_row as usize);
            out.words.reserve(values.min(MOST_RESERVED) + 2 * STEP);
            self.ahead.move_rows(0, out);
            while out.starts.len() <= rows && self.turn_page()? {
                self.step(STEP, out, scratch)?;
                let open = out.words.len() - out.starts.last().unwrap_or(&0);
                check_size("a list", 8 * open as u64, self.limit)?;
            }
            out.move_rows(rows, &mut self.ahead);
            out.starts.len()
        };
        match found == rows {
            true => Ok(()),
            false => Err(damaged("a row group has fewer rows than it says")),
        }
    }

    /// Adds the words of the current page's next entries, of which it takes `most` at most.
    fn step(&mut self, most: usize, out: &mut Words, scratch: &mut Scratch) -> Result<()> {
        let Some(page) = &mut self.page else {
            return Ok(());
        };
        let (start, words) = (out.words.len(), &mut scratch.words);
        let (len, defined) = (
            most.min(page.left).min(STEP),
            self.column.max_def_level() as u32,
        );
        page.left -= len;
        let definitions = &mut scratch.definitions[..len];
        let mut has_gaps = false;
        if let Some(runs) = &mut page.definitions {
            has_gaps = self.column.max_rep_level() > 1 || !runs.skip_repeats(defined, len)?;
            if has_gaps {
                read_levels(runs, definitions, defined)?;
            }
        }
        let is_copied = match &mut page.values {
            Values::Stored(stored) => !has_gaps && stored.copy_to(len, out),
            Values::Indices(_) => false,
        };
        let mut faults = Faults::new();
        let mut read_values = |words: &mut [u64]| match (&mut page.values, &self.dictionary) {
            _ if words.is_empty() => Ok(()),
            (Values::Stored(stored), _) => stored.read(&self.cast, words, &mut faults),
            (Values::Indices(indices), Some(dictionary)) => {
                let unpacked = &mut scratch.indices[..words.len()];
                indices.read(unpacked)?;
                dictionary.look_up(unpacked, words, &mut faults)
            }
            (Values::Indices(_), None) => Err(damaged("a column lacks its dictionary")),
        };

        if !has_gaps {
            if !is_copied {
                read_values(&mut words[..len])?;
                out.words.extend(&words[..len]);
            }
            if let Some(runs) = &mut page.repetitions {
                runs.find_zeros(start..start + len, &mut out.starts)?;
                if out.starts.first() != Some(&0) {
                    return Err(starts_in_a_list());
                }
            }
            let row_of = |word: usize| match page.repetitions {
                Some(_) => out.starts.partition_point(|&start| start <= word) - 1,
                None => word,
            };
            let faults = faults.into_iter();
            (out.faults).extend(faults.map(|(at, cause)| (row_of(start + at), cause)));
            return Ok(());
        }
        let in_list = self.column.repeated_ancestor_def_level() as u32;
        let count = |least: u32| {
            definitions
                .iter()
                .map(|&level| u32::from(level >= least))
                .sum::<u32>()
        };
        let values = count(defined) as usize;
        let listed = page.repetitions.as_ref().map(|_| count(in_list) as usize);
        // Lists without nulls need no spreading.
        let is_dense = listed == Some(values);
        read_values(match is_dense {
            true => &mut words[..values],
            false => &mut scratch.values[..values],
        })?;

        let entries = Entries {
            definitions,
            values: &scratch.values,
            defined,
            in_list,
            null: self.cast.null,
        };
        let Some(runs) = &mut page.repetitions else {
            entries.spread(&mut words[..len]);
            out.words.extend(&words[..len]);
            entries.place_faults(faults, start.., &mut out.faults);
            return Ok(());
        };
        let (repetitions, rows) = (&mut scratch.repetitions[..len], out.starts.len());
        read_levels(runs, repetitions, self.column.max_rep_level() as u32)?;
        if rows == 0 && repetitions[0] != 0 {
            return Err(starts_in_a_list());
        }
        let has_empty_lists = listed != Some(len) && self.column.max_rep_level() == 1;
        if has_empty_lists && entries.continue_an_empty_list(repetitions) {
            return Err(damaged("a list is both empty and not"));
        }
        if !is_dense {
            entries.spread_in_lists(words);
        }
        let end = entries.note_starts(repetitions, start, &mut out.starts);
        out.words.extend(&words[..end - start]);
        let rows = repetitions.iter().scan(rows, |rows, &level| {
            *rows += usize::from(level == 0);
            Some(*rows - 1)
        });
        if self.notes_null_lists && has_empty_lists {
            let entries = entries.definitions.iter().zip(rows.clone());
            let nulls = entries.filter(|&(level, _)| level + 1 < in_list);
            out.faults
                .extend(nulls.map(|(_, row)| (row, String::new())));
        }
        entries.place_faults(faults, rows, &mut out.faults);
        Ok(())
    }
}

fn starts_in_a_list() -> Error {
    damaged("a column starts in the middle of a list")
}

/// Reads levels that go up to `most`. Their bits may have room for higher ones.
fn read_levels(runs: &mut Runs, levels: &mut [u32], most: u32) -> Result<()> {
    runs.read(levels)?;
    let is_over = |any, &level: &u32| any | (level > most);
    match !(most + 1).is_power_of_two() && levels.iter().fold(false, is_over) {
        true => Err(damaged("a page has a level that its column cannot have")),
        false => Ok(()),
    }
}

/// The entries of one step, some of which are not values.
///
/// Nulls and the ends of lists fall at random, so its loops have no branch on them.
struct Entries<'a> {
    definitions: &'a [u32],
    values: &'a [u64],
    /// The definition level of a value, and the least of one that is in a list, null or not.
    defined: u32,
    in_list: u32,
    null: Option<u64>,
}

impl Entries<'_> {
    fn spread(&self, out: &mut [u64]) {
        let (null, mut next) = (self.null.unwrap_or(0), 0);
        for (out, &level) in out.iter_mut().zip(self.definitions) {
            *out = select_unpredictable(level >= self.defined, self.values[next], null);
            next += usize::from(level >= self.defined);
        }
    }

    /// The same, but it leaves out the entries that stand for empty lists.
    fn spread_in_lists(&self, out: &mut [u64]) {
        let (null, mut next, mut len) = (self.null.unwrap_or(0), 0, 0);
        for &level in self.definitions {
            out[len] = select_unpredictable(level >= self.defined, self.values[next], null);
            len += usize::from(level >= self.in_list);
            next += usize::from(level >= self.defined);
        }
    }

    /// Whether an entry that stands for a whole list, empty or null, shares its row with another.
    fn continue_an_empty_list(&self, repetitions: &[u32]) -> bool {
        let neighbours = self.definitions.iter().zip(&self.definitions[1..]);
        (neighbours.zip(&repetitions[1..])).fold(false, |any, ((&before, &level), &repetition)| {
            any | ((repetition != 0) & (before.min(level) < self.in_list))
        })
    }

    /// Adds where each row starts, if `len` words came before. Returns where the entries end.
    fn note_starts(&self, repetitions: &[u32], mut len: usize, starts: &mut Vec<usize>) -> usize {
        let (mut found, mut rows) = ([0; STEP], 0);
        for (&repetition, &level) in repetitions.iter().zip(self.definitions) {
            found[rows % STEP] = len;
            rows += usize::from(repetition == 0);
            len += usize::from(level >= self.in_list);
        }
        starts.extend_from_slice(&found[..rows]);
        len
    }

    /// Notes the rows of the values that are bad, and of nulls that nothing stands for. `rows` has
    /// each entry's row.
    fn place_faults(&self, faults: Faults, rows: impl Iterator<Item = usize>, out: &mut Faults) {
        let is_null = |level: &u32| (self.in_list..self.defined).contains(level);
        let has_null = || {
            self.definitions
                .iter()
                .fold(false, |any, level| any | is_null(level))
        };
        if faults.is_empty() && (self.null.is_some() || !has_null()) {
            return;
        }
        let (mut faults, mut next) = (faults.into_iter().peekable(), 0);
        for (level, row) in self.definitions.iter().zip(rows) {
            if *level >= self.defined {
                out.extend(
                    faults
                        .next_if(|&(at, _)| at == next)
                        .map(|(_, cause)| (row, cause)),
                );
                next += 1;
            } else if self.null.is_none() && is_null(level) {
                out.push((row, NULL.to_owned()));
            }
        }
    }
}

//! Readers for the files that trainers have, on disk or in an object store.
//!
//! ```
//! use feedrail::formats::JsonLines;
//!
//! #[derive(serde::Deserialize)]
//! struct Review { stars: u8 }
//!
//! # let folder = tempfile::tempdir()?;
//! # std::fs::write(folder.path().join("a.jsonl"), "{\"stars\": 4}\n{\"stars\": 5}\n")?;
//! # let pattern = folder.path().join("*.jsonl");
//! let reviews = JsonLines::<Review>::open(pattern)?.shuffle().epochs(2);
//! let mut stars = reviews.pipeline().map(|review| review.stars);
//! assert_eq!(stars.blocking().sum::<Result<u8, _>>()?, 18);
//! # Ok::<(), feedrail::BoxError>(())
//! ```
//!
//! # What to use
//!
//! **To choose files**, give any reader a path, a folder or a pattern. [`Files`] picks a split or a
//! config first, and says which of a folder's files are read. With the `remote` feature,
//! `RemoteOptions` covers S3, the Hugging Face hub, HTTP and a disk cache.
//!
//! **To learn what files hold**, ask [`Files`] for their [`format`](Files::format), their
//! [`configs`](Files::configs), their [`splits`](Files::splits) and their `columns`.
//!
//! **To read records**, open the reader of your format. Each of these is a [`Shards`], which has
//! the methods that shuffle, split and share it.
//!
//! - [`JsonLines`], [`Csv`] and [`TextLines`] read text.
//! - `Parquet` and `Arrow` read columnar files, each with the feature of its name.
//! - [`WebDataset`] reads tar shards, as a [`Sample`] for each key.
//! - [`Custom`] reads a [`RecordFormat`] of your own.
//!
//! **To read a table straight into batches**, pass some [`Select`]s to [`Shards::tensors`].
//!
//! **To read episodes**, make windows over a table with [`Shards::windows_within`], or stream whole
//! groups with [`Shards::keep_groups`].
//!
//! **To load records by their index**, make a [`Dataset`](crate::Dataset) with [`Shards::indexed`]
//! or [`Shards::loaded`].
//!
//! **To read arrays**, use [`Array`] for `.npy` and IDX (MNIST), and [`Arrays`] for safetensors and
//! `.npz`. Their rows are a `Dataset`.
//!
//! **To read token ids**, cut [`Tokens`] or [`Megatron`] into [`Windows`] or [`Documents`].
//! [`TokenWriter`] writes such files.
//!
//! The rest of this page has the rules that all readers of records share:
//! [filling a struct](#filling-a-struct), [compression](#compression),
//! [reading in order](#reading-in-order), [shuffling](#shuffling), [counting](#counting),
//! [random access](#random-access), [damage](#damage) and [limits](#limits).
//!
//! # Filling a struct
//!
//! JSON, CSV, tar, Parquet and Arrow fill a record by the same rules, at any depth. A value that
//! does not fit its field is a bad sample. The error names the column or, in JSON, the place in the
//! record.
//!
//! serde hides the names and types of the fields inside `#[serde(flatten)]`, and inside untagged
//! and internally tagged enums. So these rules do not apply there: a name must match exactly, and a
//! value must have its field's own type.
//!
//! ## Names
//!
//! A field takes the column of its exact name. If there is none, it takes one that differs only in
//! case, where a space or a hyphen counts as an underscore. So `Unit price` fills `unit_price`.
//!
//! | A field with no column | In CSV, Parquet and Arrow | In JSON and tar, which have no schema |
//! |---|---|---|
//! | has `#[serde(default)]` | its default | its default |
//! | is an `Option` | `None` if another file has the column. If none has, it is likely misspelled, and so a fatal error | `None` |
//! | is any other | a fatal error | a bad sample |
//!
//! To find an `Option`'s column, a reader looks at the last file, and then at the others in order.
//! It does so once in a process. It skips the check if you have called `columns`, and for any field
//! that follows one whose type validates its text, such as a date.
//!
//! It is an error if no file has any of a struct's fields, even if they all have defaults. JSON is
//! judged by the records in each file's first 64 KiB, and a tar sample is not checked.
//!
//! ## Values
//!
//! | Field | Takes |
//! |---|---|
//! | an integer | any number that is whole and fits, such as `3.0`; text that spells one; a Boolean. The text `3.000` is an error, as it may mean 3000 |
//! | a float | any number, or text that spells one, as the nearest float; a Boolean. A finite number that is too large, such as 1e300 for `f32`, is an error |
//! | `bool` | a Boolean, 0 or 1, or text that spells one of those |
//! | `String` | text; bytes that are UTF-8; a number or a Boolean, as it is spelled |
//! | [`Bytes`](crate::Bytes) | bytes, text, or a list of numbers |
//! | `Option` | a null or an empty cell as `None`. NaN, `NA`, `N/A`, `null` and `None` are `None` too, unless the inner type can hold them, as a `String` can hold `NA` |
//! | a list or a map | a null or an empty cell as an empty one |
//! | an array or a tuple | a list of the same length |
//! | `serde_json::Value` | any value. A CSV cell or a tar member stays text, unless the member is named `json` or `*.json` |
//! | an enum | a variant's name, or an object whose only key is that name |
//!
//! A list, a map or a struct can also be filled from text, such as a CSV cell, in any of these
//! notations:
//!
//! - JSON: `[1, 2]` or `{"a": NaN}`.
//! - Python's, as pandas' `to_csv` writes it: `['a', None]`, `{'a': (1, 2)}` or
//!   `[np.float32(0.5)]`.
//! - numpy's: `[1. 2.5]`, `[[0 1] [2 3]]` or `['a' 'b']`. An array that numpy has shortened with
//!   `...` is an error.
//! - Numbers with no brackets: `4 7`.
//!
//! # Compression
//!
//! Compression is detected from a file's content, and every member, frame or stream in the file is
//! read. gzip is always available, and zstd is a default feature. The features `xz` and `bzip2` add
//! those two, in pure Rust.
//!
//! The readers of text, JSON and CSV also unpack a zip archive that holds one file. They refuse
//! other zip archives, and tar archives. LZ4 files and Git LFS pointers are refused too, with an
//! error that says what the file is.
//!
//! # Reading in order
//!
//! With no shuffle and no share, the files are read in their order. One thread for each open file
//! finds where its records lie, and every core decodes them, so even a single file uses several
//! cores. But that one thread also unpacks gzip, zstd and Parquet pages. If unpacking is most of
//! the work, [`interleave`](Shards::interleave) several files, or read Parquet with
//! [`tensors`](Shards::tensors).
//!
//! A restore seeks to the byte offset, or to the Parquet page. A file that is compressed as a
//! whole, or [transcoded](TextLines#method.encoding), is read again from its start.
//!
//! # Shuffling
//!
//! [`shuffle`](Shards::shuffle) cuts the data into *blocks*, which are runs of records that can be
//! read without those before them. It fills a *window* with blocks from all over the data, and
//! shuffles the window's records. Data that fits in one window gets a true shuffle.
//!
//! Blocks have equal bytes, not equal records. So if the data is sorted by class and a few classes
//! hold most of the bytes, a batch has fewer classes than a true shuffle would give it.
//!
//! | Files | A block is |
//! |---|---|
//! | plain JSON Lines, text, CSV and tar | a range of bytes, with the records that start in it |
//! | Parquet and Arrow | a range of rows, which may lie within one row group or batch. It follows Parquet's pages if they have equal rows, or if the file has a page index |
//! | a plain JSON array or run of objects | a range of records, once they have been [counted](#counting) |
//! | CSV with `backslash_escapes`, or a format of your own | the same, in data of up to 4 GiB. In larger data it is the whole file, as in the next row |
//! | any file that is compressed as a whole, or transcoded | the whole file. 64 such files are open at a time, and feed window after window |
//!
//! So a compressed file is mixed only within the window, and with the other open files. If your
//! data is sorted and larger than the window, store it plain or as Parquet. Failing that, store
//! each class in files of its own, and [`interleave`](Shards::interleave) as many files as there
//! are classes.
//!
//! ## Sizes
//!
//! The window is 256 MiB of unpacked records, unless you set
//! [`window_bytes`](Shards::window_bytes). It grows to as much as 1 GiB where records, pages or
//! batches are so large that fewer than 128 blocks would fit. Lanes, ranks and the sources of a mix
//! divide the window among them.
//!
//! A block is 1.25 MiB, or a 1,024th of the data if that is under 1 GiB. It grows to as much as
//! 8 MiB for large records or pages. If you set the window, the size of a block follows it. Pages
//! or batches of more than 32 MiB are read several times in an epoch, and a warning then names the
//! window that would avoid it.
//!
//! The window, the size of a block and the number of open files are all part of the order, so a
//! restore needs the same settings. It reads one window again, and decodes only the records that
//! are still to come.
//!
//! ## Memory
//!
//! A shuffled reader holds two windows, one in use and one being filled, and 24 bytes for each of
//! their records. The allocator may keep as much again. A run also keeps up to 128 MiB of what
//! several blocks need: the starts of files, footers and dictionaries.
//!
//! # Counting
//!
//! [`shard`](Shards::shard) and [`split`](Shards::split) need the number of records in each file,
//! so `pipeline()` or the first poll blocks to count them. For Parquet that reads the footers, and
//! for Arrow the batches' headers. Any other file is read once, on all cores, without decoding.
//!
//! If the files have 16 MiB or more together, their counts are kept in `feedrail/counts` under
//! `$XDG_CACHE_HOME` or `~/.cache`, where only you can read them. So only the first run scans, and
//! ranks that share that folder divide the work. A file that has changed is counted again. The
//! folder may be deleted at any time.
//!
//! A shuffle or a lane counts by itself only where that is cheap or needed:
//!
//! - The data has 32 MiB or less.
//! - It has up to 1,024 Parquet or Arrow files.
//! - It has up to 4 GiB, in a format that cannot be cut by bytes.
//! - Its records are so long that each lane would get few blocks.
//!
//! Otherwise the reader starts at once, and cuts the files by bytes. Such a block does not know the
//! numbers of its lines, so its errors give the record's offset. In tar, and in CSV with quotes,
//! the place of a cut is a guess, which the block before it checks. A wrong guess, as in an archive
//! of archives, is a fatal error. It tells you to call `shard`, since counted files need no guess.
//!
//! A `split` keeps one bit for each record, and each part reads past the other's records. A run
//! that has been split cannot take appended files, as records would change sides.
//!
//! # Random access
//!
//! These methods make a reader a [`Dataset`](crate::Dataset), which can also be weighted, sampled,
//! zipped and cached.
//!
//! | Method | Files | Holds | Loading a record takes |
//! |---|---|---|---|
//! | [`indexed`](Shards::indexed) | plain JSON, text, CSV, tar, and a format of your own | 12 bytes a record | one read or request, or more for a file's first record |
//! | `indexed` | Parquet and Arrow | the footers, and the last 128 MiB that were unpacked | unpacking its pages or its batch, unless those are held |
//! | `memory_mapped` | Arrow | a checked view of each batch that was used, and up to 256 MiB of compressed or remote batches | no read for a plain local file, and otherwise its whole batch |
//! | [`loaded`](Shards::loaded) | any | every record, up to your limit | a clone |
//!
//! `loaded` reads all the files first. So does `indexed`, except for Parquet and Arrow.
//!
//! # Pairing two readers
//!
//! [`zip`](crate::zip) pairs the records of two readers, such as sentences and their translations.
//! It fails rather than give wrong pairs:
//!
//! - Two text files must have their blank lines in the same places. `zip` fails at the first one
//!   that only one file has, and names it. [`Dataset::zip`](crate::Dataset::zip) checks them all at
//!   once.
//! - Both refuse a wildcard that lists `x_10` before `x_2` on one side only.
//! - `zip` refuses a reader that is shuffled, interleaved, dealt to lanes or shared by
//!   `shard_exactly_once`, and an input that skips bad samples.
//!
//! # Damage
//!
//! | Damage | [`ErrorKind`](crate::ErrorKind) | `skip_errors` |
//! |---|---|---|
//! | a record that does not parse, does not fit its type, or is too long | `BadSample` | skips it |
//! | a file that is cut short | `BadSample` | goes on with the next file |
//! | damage that hides what follows: a bad tar header, gzip stream, Parquet page, CSV quote or JSON array | `Source` | fails |
//! | a missing column, or a Parquet footer that miscounts the rows | `Source` | fails |
//! | a file that is missing or [has changed](Files#files-that-change) | `Source` or `Io` | fails |
//!
//! Some damage cannot be seen:
//!
//! - Plain text that is cut at the end of a line looks like a shorter file. So does a cut in the
//!   middle of a line of text, or of a CSV cell.
//! - Tar has no checksum for its contents, and members that were overwritten with zeros read as
//!   padding.
//! - gzip finds a flipped bit only at the end of the file, after its records have been delivered.
//!
//! # Limits
//!
//! | What | Limit | Change it with |
//! |---|---|---|
//! | a line, an element of a JSON array, or a CSV row | 256 MiB | [`max_record_bytes`](Shards::max_record_bytes) |
//! | a tar sample, with all its members | 2 GiB | `max_record_bytes` |
//! | a Parquet page, footer or average row; an unpacked Arrow batch | 2 GiB | `max_record_bytes` |
//! | cells in a CSV row | 1,000,000 | `max_record_bytes`: it grows in proportion above 256 MiB |
//! | members in a tar sample | 100,000 | `max_record_bytes`: it grows in proportion above 2 GiB |
//! | a brace pattern | 1,000,000 names, 32 deep | [`Files::from_paths`] |
//! | a tar long name or pax header | 16 MiB | fixed |
//! | an Arrow header or footer | 64 MiB | fixed |
//! | Parquet nesting, where a list or a map takes two levels | 64 | fixed |
//! | JSON nesting | 128 | fixed |

#![allow(
    missing_debug_implementations,
    reason = "the types of readers and stages cannot be named outside the crate"
)]

mod arrays;
#[cfg(feature = "arrow")]
mod arrow;
#[cfg(feature = "arrow")]
mod columnar;
mod contents;
mod csv;
mod custom;
mod decimals;
mod detect;
mod fields;
pub(crate) mod folder;
mod grouping;
mod json;
pub(crate) mod magic;
#[cfg(feature = "parquet")]
mod parquet;
mod shards;
mod spelling;
mod tensors;
mod text;
mod webdataset;

pub use arrays::{
    Array, Arrays, Documents, MaskedDocuments, Megatron, Number, TokenWidth, TokenWriter, Tokens,
    Windows,
};
#[cfg(feature = "arrow")]
pub use arrow::Arrow;
#[cfg(feature = "arrow")]
pub use columnar::{ColumnHeader, ColumnType};
pub use csv::Csv;
pub use custom::{Custom, RecordFormat};
pub use detect::FileFormat;
#[cfg(feature = "vision")]
pub(crate) use detect::RARE_IMAGES;
#[cfg(feature = "audio")]
pub(crate) use detect::SOUNDS;
pub use folder::{Files, IntoFiles};
pub use json::JsonLines;
#[cfg(feature = "remote")]
pub use object_store;
#[cfg(feature = "parquet")]
pub use parquet::Parquet;
pub use shards::{Format, Shards};
pub use spelling::NULL_WORDS;
pub use tensors::{Select, SelectAt, Selection, WindowSelection};
pub use text::TextLines;
#[cfg(feature = "vision")]
pub(crate) use text::{open_text, read_text};
pub use webdataset::{Sample, WebDataset};

#[cfg(feature = "remote")]
pub use crate::io::RemoteOptions;

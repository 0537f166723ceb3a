//! Lists of files, and their bytes: local or remote, plain or compressed.
//!
//! Nothing here knows what the bytes mean. That is the job of `formats`.

mod around;
mod file;
mod input;
mod list;
#[cfg(any(feature = "remote", feature = "vision"))]
pub(crate) mod private;
#[cfg(feature = "remote")]
mod remote;
#[cfg(feature = "parquet")]
mod section;
mod version;
#[cfg(feature = "remote")]
mod wait;
mod zip;

pub(crate) use around::Around;
pub(crate) use file::{DataFile, Found};
pub(crate) use input::{ByteSource, HEAD, Input};
pub(crate) use list::list_path;
#[cfg(not(feature = "remote"))]
pub(crate) use list::list_pattern;
#[cfg(any(feature = "audio", feature = "vision"))]
pub(crate) use list::{entries, walk};
#[cfg(feature = "remote")]
pub use remote::RemoteOptions;
#[cfg(all(feature = "remote", feature = "tokenize"))]
pub(crate) use remote::read_model_files;
#[cfg(feature = "parquet")]
pub(crate) use section::Section;
#[cfg(any(feature = "audio", feature = "vision"))]
pub(crate) use version::Version;
pub(crate) use version::stamp_of;
pub(crate) use zip::{explain_zip, open_zip};

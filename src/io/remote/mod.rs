//! Reads the bytes of remote files.
//!
//! - `source` says what a kind of server must offer, and `store`, `web` and `hub` offer it.
//! - `s3` sets up the store that a URL names, and `link` makes the requests of the other two.
//! - `site` repeats the requests that fail, and `fault` says which of them are worth it.
//! - `object` reads ranges of one file, through the `cache` if there is one.
//! - `read_ahead` and `runs` make the requests grow while a file is read in order.

mod cache;
mod fault;
mod hub;
mod link;
mod object;
mod odd_keys;
mod options;
mod read_ahead;
mod runs;
mod s3;
mod site;
mod source;
mod store;
#[cfg(test)]
mod tests;
mod web;

#[cfg(feature = "tokenize")]
pub(crate) use hub::read_model_files;
pub(super) use hub::{Hub, HubUrl, Snapshot};
pub(super) use link::Client;
pub(super) use object::{Object, Shared};
pub use options::RemoteOptions;
pub(super) use read_ahead::{Pace, ReadAhead};
pub(super) use s3::open_bucket;
pub(super) use source::{Entry, Tree, below, join};
pub(super) use store::Store;
pub(super) use web::WebServer;

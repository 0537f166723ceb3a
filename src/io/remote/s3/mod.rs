//! Buckets that an `s3://` URL names.

mod bucket;
mod connector;
mod profile;

pub(in crate::io) use bucket::open_bucket;
#[cfg(test)]
pub(super) use {bucket::open_with, profile::with_profile};

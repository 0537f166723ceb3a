//! Data sets of the Hugging Face hub: on its server, or in the cache that its own client fills.

mod address;
mod api;
mod settings;
mod snapshot;

pub(in crate::io) use address::HubUrl;
pub(in crate::io) use api::Hub;
pub(in crate::io) use snapshot::Snapshot;

//! Data sets and models of the Hugging Face hub: on its server, or in the cache that its own client
//! fills.

mod address;
mod api;
#[cfg(feature = "tokenize")]
mod model;
mod settings;
mod snapshot;

pub(in crate::io) use address::HubUrl;
pub(in crate::io) use api::Hub;
#[cfg(feature = "tokenize")]
pub(crate) use model::read_model_files;
pub(in crate::io) use snapshot::Snapshot;

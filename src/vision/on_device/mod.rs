//! Images that cross to a device as bytes, or live there, and are finished by its kernels.

mod deferred;
mod finish;
mod resident;

pub use deferred::{DeferredImage, DeferredImages};
pub use resident::{ResidentImage, ResidentImages};

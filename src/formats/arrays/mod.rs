//! Files of numbers, with random access.

mod array;
mod dtype;
mod header;
pub(super) mod mapping;
mod member;
mod named;
mod number_file;
mod stored;
mod tokens;

pub use array::Array;
pub use dtype::Number;
pub(super) use member::tensor_of_npy;
pub use named::Arrays;
#[cfg(feature = "arrow")]
pub(super) use number_file::ends_of;
pub(super) use number_file::locate;
pub(super) use stored::CONTAINERS;
pub(super) use tokens::token_files;
pub use tokens::{Documents, MaskedDocuments, Megatron, TokenWidth, TokenWriter, Tokens, Windows};

use crate::tensor::{Collate, Tensor};

/// The most that a compressed file may unpack to, unless told otherwise.
const MAX_UNPACKED_BYTES: usize = 4 << 30;

/// Casts a batch to its own type. Rows of `T` collate to a `Tensor<T>`, but the bound on
/// `load_batch` hides that from the compiler.
fn as_batch<Row: Collate, T: Number>(batch: Tensor<T>) -> Row::Batch {
    let batch: &mut dyn std::any::Any = &mut Some(batch);
    batch
        .downcast_mut()
        .and_then(Option::take)
        .expect("the two types are the same")
}

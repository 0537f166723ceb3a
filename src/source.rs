//! A user's own resumable stream.

use futures::stream::BoxStream;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::BoxError;
use crate::pipeline::Pipeline;
use crate::rng::Rng;
use crate::stages::FromSource;

/// What [`Source::open`] returns: items, each with the cursor just after it.
pub type SourceStream<S> =
    BoxStream<'static, Result<(<S as Source>::Item, <S as Source>::Cursor), BoxError>>;

/// Sequential data that can be opened again where it left off.
///
/// # Errors
///
/// After a transient [`io::Error`](std::io::Error) the source is opened again
/// at its last cursor, up to three times in a row. Any other error is a bad
/// sample, which `skip_errors` can skip. But a stream that ends straight after
/// one may have died, so that fails the pipeline, unless the error was made
/// with [`ErrorKind::BadSample`](crate::ErrorKind::BadSample).
///
/// # Examples
///
/// ```
/// use feedrail::prelude::*;
/// use feedrail::{Rng, SourceStream};
/// use futures::{StreamExt, stream};
///
/// struct Pages(u32);
///
/// impl Source for Pages {
///     type Item = String;
///     type Cursor = u32;
///
///     fn open(&self, _epoch: u64, _rng: Rng, cursor: Option<u32>) -> SourceStream<Self> {
///         let pages = cursor.unwrap_or(0)..self.0;
///         stream::iter(pages.map(|page| Ok((format!("page {page}"), page + 1)))).boxed()
///     }
/// }
///
/// let mut first = Pages(3).pipeline().epochs(2);
/// first.blocking_next();
/// let mut second = Pages(3).pipeline().epochs(2);
/// second.restore(&first.checkpoint())?;
/// assert_eq!(second.blocking_next().unwrap()?, "page 1");
/// # Ok::<(), feedrail::Error>(())
/// ```
pub trait Source: Send + Sync + Sized + 'static {
    /// One sample.
    type Item: Send + 'static;

    /// A position in the data. It is cloned for each item, so keep it small.
    type Cursor: Clone + Serialize + DeserializeOwned + Send + Sync + 'static;

    /// Streams one epoch, from its start or from a cursor that it yielded.
    ///
    /// The same arguments must give the same items. `rng` is the same each
    /// time that an epoch is opened, for a source that shuffles itself.
    fn open(&self, epoch: u64, rng: Rng, cursor: Option<Self::Cursor>) -> SourceStream<Self>;

    /// The exact number of items in each epoch, if it is known.
    ///
    /// Bad samples count. An epoch of another length is an error.
    fn epoch_len(&self) -> Option<u64> {
        None
    }

    /// Tells this data from other data. A checkpoint is refused if it has changed.
    fn identity(&self) -> String {
        String::new()
    }

    /// Reads one epoch. For more, follow it with [`epochs`](Pipeline::epochs).
    fn pipeline(self) -> Pipeline<FromSource<Self>> {
        Pipeline::new(FromSource::new(self))
    }
}

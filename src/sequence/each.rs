//! `try_par_map_each`, which works on the samples of a batch that was made before they were decoded.

use crate::error::{BoxError, Error, Place};
use crate::pipeline::Pipeline;
use crate::protocol::Stage;
use crate::rng::Rng;
use crate::stages::{ParMap, WithPlace, WithRng};

type MappedEach<S, U> = ParMap<WithRng<WithPlace<S, Vec<Place>>>, Vec<U>>;

/// # After batching
impl<S: Stage<Item = Vec<T>>, T: Send + 'static> Pipeline<S> {
    /// Transforms each sample of each batch, with a generator of the batch's own. Batches are worked on
    /// in parallel.
    ///
    /// Use it to decode after [`pack_by`](Self::pack_by) or [`batch_by_key`](Self::batch_by_key), so
    /// that those hold only files. It is [`with_rng`](Self::with_rng), then
    /// [`try_par_map`](Self::try_par_map), and takes the same modifiers.
    ///
    /// # Errors
    ///
    /// A bad sample makes its whole batch a bad one, so weed out those that you can before they are
    /// batched. The error has the sample's own place, or else its row in the batch.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let batches = InMemory::new(vec!["1", "2", "3", "x"]).pipeline().batch(2);
    /// let mut numbers = batches.try_par_map_each(|text, _rng| text.parse::<u8>());
    /// assert_eq!(numbers.blocking_next().unwrap()?, [1, 2]);
    /// assert_eq!(numbers.blocking_next().unwrap().unwrap_err().place().unwrap().index(), Some(3));
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    pub fn try_par_map_each<U, E, F>(self, f: F) -> Pipeline<MappedEach<S, U>>
    where
        F: Fn(T, &mut Rng) -> Result<U, E> + Send + Sync + 'static,
        U: Send + 'static,
        E: Into<BoxError>,
    {
        let batches = self.with_places().with_rng();
        let mapped = batches.try_par_map(move |((batch, places), mut rng)| {
            let len = batch.len();
            let rows = batch.into_iter().enumerate().map(|(row, sample)| {
                f(sample, &mut rng).map_err(|cause| locate(cause.into(), row, len, &places))
            });
            rows.collect::<Result<_, _>>()
        });
        mapped.named("par_map_each")
    }
}

/// Names the sample in `row`, of a batch of `len` that was made from the samples at `places`.
fn locate(cause: BoxError, row: usize, len: usize, places: &[Place]) -> Error {
    let error = Error::from_user(cause);
    match places.len() == len {
        true => error.at(places[row].clone()),
        false => error.context(format_args!("row {row} of the batch")),
    }
}

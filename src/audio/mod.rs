//! Decodes sound, and turns it into batches: WAV, FLAC, MP3, Ogg Vorbis and Opus. It needs the `audio`
//! feature, which builds with cargo alone.
//!
//! ```no_run
//! use feedrail::audio::{AudioFolder, Transform};
//! use feedrail::prelude::*;
//!
//! let transform = Transform::log_mel(16_000, 80).speed([0.9, 1.0, 1.1]).time_masks(2, 0.05);
//! let mut train = AudioFolder::open("train")?
//!     .shuffle().epochs(30)
//!     .pipeline()
//!     .featurize(transform).skip_errors(100)
//!     .batch(32).collate();
//! let ((frames, lengths), labels) = train.blocking_next().unwrap()?;
//! assert_eq!((frames.shape()[2], lengths.len(), labels.len()), (80, 32, 32));
//! # Ok::<(), feedrail::Error>(())
//! ```
//!
//! # What to use
//!
//! **To list clips**, use [`AudioFolder`] for a folder for each class, or [`AudioList`] for paths
//! with labels of your own, such as transcripts. From tar shards or Parquet, read a [`Clip`] as a
//! field of your struct.
//!
//! **To make waveforms or log-mel frames**, give a [`Transform`] to
//! [`featurize`](crate::Pipeline::featurize). Its [`Features`] collate to a padded batch, with lengths.
//!
//! **To fill each batch with so many seconds**, use
//! [`BatchedDataset::by_seconds`](crate::BatchedDataset::by_seconds), or
//! [`batch_by_seconds`](crate::Pipeline::batch_by_seconds) on a stream.

mod batching;
mod clip;
mod containers;
mod content;
mod damage;
mod datasets;
mod features;
mod fft;
mod lanes;
mod mel;
mod record;
mod resample;
mod sink;
mod spec_augment;
mod stage;
mod transform;

pub use clip::Clip;
pub use datasets::{AudioFolder, AudioList};
pub use features::Features;
pub use transform::Transform;

#[cfg(test)]
mod tests {
    use super::lanes::IS_PORTABLE;
    use super::{Clip, Transform};
    use crate::Rng;

    #[test]
    fn vectors_give_the_bits_of_portable_code() {
        let mut rng = Rng::new(0);
        let clip =
            Clip::from_samples((0..9_000).map(|_| rng.f32() - 0.5).collect(), 22_050).unwrap();
        for transform in [
            Transform::kaldi(16_000, 80),
            Transform::log_mel(8_000, 23).speed([0.97]),
        ] {
            let [portable, vectorised] = [true, false].map(|is_portable| {
                IS_PORTABLE.set(is_portable);
                transform.apply(&clip, &mut Rng::new(0)).unwrap()
            });
            assert_eq!(portable, vectorised);
        }
    }
}

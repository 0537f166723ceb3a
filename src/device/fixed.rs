//! `fixed_buffers`, which makes batches of one shape at addresses that recur.

use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use super::cuda::FixedBuffer;
use super::stage::ToDevice;
use super::{Device, ListTensors, TensorList, Upload};
use crate::error::{Error, Result};
use crate::pipeline::Pipeline;
use crate::protocol::Stage;
use crate::tensor::Shape;

/// A batch from [`fixed_buffers`](Pipeline::fixed_buffers), for a [`GraphStep`](crate::GraphStep).
///
/// It dereferences to the batch, which can be read like any other. Its buffers are filled again once
/// it is dropped, and every stream that read it has caught up.
pub struct FixedBatch<B> {
    batch: B,
    pub(super) device: Device,
    /// Where its tensors lie, in the order of its fields. It is empty on the host.
    pub(super) buffers: Vec<FixedBuffer>,
}

impl<B> Deref for FixedBatch<B> {
    type Target = B;

    fn deref(&self) -> &B {
        &self.batch
    }
}

impl<B: fmt::Debug> fmt::Debug for FixedBatch<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("FixedBatch").field(&self.batch).finish()
    }
}

/// A batch's buffers, if it has the shapes of the first.
fn buffers_of(list: TensorList, first: &OnceLock<Vec<Shape>>) -> Result<Vec<FixedBuffer>> {
    let (shapes, first) = (&list.shapes, first.get_or_init(|| list.shapes.clone()));
    if shapes != first {
        return Err(Error::config(format!(
            "`fixed_buffers` has the shapes {first:?}, but this batch has {shapes:?}; `drop_last` \
             leaves out a short last batch, and `fixed_shapes` gives packed rows one shape"
        )));
    }
    let buffers: Option<Vec<_>> = list.buffers.into_iter().collect();
    let buffers = buffers.ok_or_else(|| {
        Error::config(
            "`fixed_buffers` got a tensor that was not made for this batch; copy it with \
             `transfer` in `map_on_device`, or keep it in the state of the `GraphStep`",
        )
    })?;
    FixedBuffer::keep_only(&buffers);
    Ok(buffers)
}

/// # After `to_device`
impl<S: Stage, Out: Send + 'static> Pipeline<ToDevice<S, Out>> {
    /// Makes every batch in one of a few fixed sets of buffers, so that a
    /// [`GraphStep`](crate::GraphStep) can replay a CUDA graph on it.
    ///
    /// Put it last among the methods that follow `to_device`. Uploads, casts, mixing, a resident
    /// data set and your own kernels in `map_on_device` then write straight into those buffers, so
    /// nothing more is copied.
    ///
    /// There are at most `depth + 2` sets, which is four by default, and one more for each batch
    /// that you keep beside the current one. Besides the batch, a set keeps any tensor made on the
    /// way that has the size of one of the batch's. When all are in use, the stage's own thread
    /// waits for a step to end, but only while the device has a later step to go on with.
    ///
    /// Every batch must have the shapes of the first:
    ///
    /// | If the batch | It needs |
    /// |---|---|
    /// | may be short at an epoch's end | `drop_last` |
    /// | has packed rows | [`fixed_shapes`](Self::fixed_shapes), before `batch` |
    /// | has sequences of any length, or is a [`Jagged`](crate::Jagged) | padding to one length in a `map`, or packing |
    /// | is a struct of your own, outside `sample!` | [`ListTensors`] |
    /// | goes to several GPUs | a `shard`, a `to_device` and a `GraphStep` for each, as a `scatter` cannot be fixed |
    ///
    /// # Checkpoints
    ///
    /// It is no part of a checkpoint. The buffers, and so the graphs, outlast a restore.
    ///
    /// # Errors
    ///
    /// A batch whose shapes are not those of the first ends the pipeline, on the host too.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let mut batches = (0..3u8).pipeline().batch(2).collate().to_device(&Device::auto()?).fixed_buffers();
    /// assert_eq!(batches.blocking_next().unwrap()?.shape(), [2]);
    /// assert!(batches.blocking_next().unwrap().unwrap_err().to_string().contains("drop_last"));
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    pub fn fixed_buffers(self) -> Pipeline<ToDevice<S, FixedBatch<Out>>>
    where
        Out: ListTensors,
    {
        let first = OnceLock::new();
        let fix = move |batch: Out, upload: &mut Upload<'_>| {
            Ok(FixedBatch {
                buffers: buffers_of(TensorList::of(&batch), &first)?,
                device: upload.device.clone(),
                batch,
            })
        };
        self.then(|mut stage| {
            stage.sets = Some(Arc::default());
            stage.followed_by(fix)
        })
    }
}

//! Carries out one draw of a `BatchMix`, on the host or on a device.

use super::Channel;
use super::simd::Isa;
use super::write::Format;
use crate::device::{Device, DeviceTensor, Launcher};
use crate::error::Result;
use crate::kernels::image::Rectangle;
use crate::kernels::mix::{Mix, SoftLabels, blend, partner, share_of};
use crate::tensor::{Element, Tensor};

/// How many values of each image are mixed at a time. They stay in the cache for the next image.
const CHUNK: usize = 2048;

#[derive(Clone, Copy)]
pub(super) enum Method {
    Unmixed,
    MixUp,
    CutMix(Rectangle),
}

/// How one batch is mixed.
pub(super) struct Mixing {
    pub(super) format: Format,
    pub(super) method: Method,
    /// The share that each image keeps of itself.
    pub(super) own: f32,
    pub(super) classes: usize,
    /// Each image's class.
    pub(super) labels: Vec<usize>,
}

impl Mixing {
    /// Mixes the images in place, and returns their soft labels.
    pub(super) fn on_host<T: Channel>(&self, images: &mut [T]) -> Result<Tensor<f32>> {
        let count = self.labels.len();
        match self.method {
            Method::Unmixed => {}
            Method::MixUp => mix_up(images, count, self.own),
            Method::CutMix(rectangle) => paste(images, self.format, rectangle),
        }
        let mut soft = vec![0.0; count * self.classes];
        for (image, row) in soft.chunks_exact_mut(self.classes).enumerate() {
            let labels = [image, partner(image, count)].map(|image| self.labels[image]);
            for class in labels {
                row[class] = share_of(class, self.own, labels);
            }
        }
        Tensor::from_vec(soft, &[count, self.classes])
    }

    pub(super) fn on_device<T: Channel, L: Element>(
        &self,
        mut images: DeviceTensor<T>,
        labels: &DeviceTensor<L>,
    ) -> Result<(DeviceTensor<T>, DeviceTensor<f32>)> {
        // One thread can mix in place, which many cannot.
        if images.device().is_host() {
            let soft = self.on_host(images.host_mut()?)?;
            return Ok((images, Device::host().upload(soft)?));
        }
        let (launcher, count) = (Launcher::after(&images), self.labels.len());
        let soft = launcher.make(&[count, self.classes], |out| {
            launcher.run(SoftLabels {
                labels: launcher.input(labels)?,
                out,
                images: count,
                classes: self.classes,
                own: self.own,
                kind: L::KIND,
            })
        })?;
        let pasted = match self.method {
            Method::Unmixed => return Ok((images, soft)),
            Method::MixUp => None,
            Method::CutMix(rectangle) => Some(rectangle),
        };
        let mixed = launcher.make(images.shape(), |out| {
            launcher.run(Mix {
                pixels: launcher.input(&images)?,
                out,
                images: count,
                grid: self.format.into(),
                pasted: pasted.unwrap_or_default(),
                own: self.own,
                kind: T::KIND,
                is_mixup: pasted.is_none(),
            })
        })?;
        Ok((mixed, soft))
    }
}

fn mix_up<T: Channel>(images: &mut [T], count: usize, own: f32) {
    let (len, mut buffers) = (images.len() / count, [[0.0; CHUNK]; 2]);
    Isa::best().run(
        #[inline(always)]
        move || {
            for start in (0..len).step_by(CHUNK) {
                let chunk = start..len.min(start + CHUNK);
                let [mut before, mut this] = buffers.each_mut().map(|all| &mut all[..chunk.len()]);
                T::widen(&images[(count - 1) * len..][chunk.clone()], before);
                for image in images.chunks_exact_mut(len) {
                    T::widen(&image[chunk.clone()], this);
                    for (other, &value) in before.iter_mut().zip(&*this) {
                        *other = blend(own, value, *other);
                    }
                    T::narrow(before, &mut image[chunk.clone()]);
                    std::mem::swap(&mut before, &mut this);
                }
            }
        },
    );
}

fn paste<T: Channel>(images: &mut [T], format: Format, rectangle: Rectangle) {
    let len = format.shape().iter().product();
    let mut images = images.chunks_exact_mut(len).rev().peekable();
    while let (Some(image), Some(before)) = (images.next(), images.peek_mut()) {
        // The last image's rectangle travels down to the first.
        for stretch in format.stretches(rectangle.ranges()) {
            image[stretch.clone()].swap_with_slice(&mut before[stretch]);
        }
    }
}

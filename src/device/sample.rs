//! The `sample!` macro, which takes a struct through `collate` and on to a device and a framework.

use super::{Framework, MapTensors, Transfer};
use crate::error::Result;
use crate::tensor::Collate;

/// A batch of the sample `T`, on the host. For a [`sample!`](crate::sample), it has the same
/// fields.
pub type HostBatch<T> = <T as Collate>::Batch;

/// A batch of the sample `T`, on a device. For a [`sample!`](crate::sample), it has the same
/// fields.
pub type DeviceBatch<T> = <HostBatch<T> as Transfer>::OnDevice;

/// A batch of the sample `T`, with the tensors of the [`Framework`] `F`. For a
/// [`sample!`](crate::sample), it has the same fields.
pub type FrameworkBatch<T, F> = <DeviceBatch<T> as MapTensors<F>>::Output;

/// A field of a `sample!`, whose batch can be mapped once it is on a device.
///
/// The macro cannot put its bounds on `DeviceBatch<T>` itself, as the compiler then loses track of them.
#[doc(hidden)]
pub trait MapField<F: Framework>: Collate<Batch: Transfer> {
    type Output;

    fn map(batch: DeviceBatch<Self>, framework: &F) -> Result<Self::Output>;
}

impl<F: Framework, T: Collate<Batch: Transfer<OnDevice: MapTensors<F>>>> MapField<F> for T {
    type Output = FrameworkBatch<T, F>;

    fn map(batch: DeviceBatch<T>, framework: &F) -> Result<Self::Output> {
        batch.map_tensors(framework)
    }
}

/// Defines a struct of named fields that can be batched, and sent to a device.
///
/// The struct comes out as it is written, with its attributes. [`HostBatch<T>`] is a batch of it, in
/// which each field is [collated](Collate). [`DeviceBatch<T>`] is that batch after `to_device` or
/// `scatter`, in which each field is [transferred](Transfer). Both are `Debug`, and their fields
/// keep their names and visibility. So do those of the [`FrameworkBatch<T, F>`] that `map_tensors`
/// makes of either.
///
/// A field may be another such struct. The struct cannot have generic parameters.
///
/// ```
/// use feedrail::DeviceBatch;
/// use feedrail::prelude::*;
///
/// feedrail::sample! {
///     #[derive(Clone)]
///     pub struct Example {
///         pub pixels: [f32; 64],
///         pub label: u32,
///         pub is_real: bool,
///         pub name: String,
///     }
/// }
///
/// fn step(batch: DeviceBatch<Example>) {
///     assert_eq!(batch.pixels.shape(), [4, 64]);
///     assert_eq!(batch.name[3], "photo 3");
/// }
///
/// let example = |label| Example { pixels: [0.5; 64], label, is_real: true, name: format!("photo {label}") };
/// let mut train = (0..4).map(example).pipeline().batch(4).collate().to_device(&Device::host());
/// step(train.blocking_next().unwrap()?);
/// # Ok::<(), feedrail::Error>(())
/// ```
#[macro_export]
macro_rules! sample {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident {
            $($(#[$field_attribute:meta])* $field_visibility:vis $field:ident: $type:ty),+ $(,)?
        }
    ) => {
        $(#[$attribute])*
        $visibility struct $name {
            $($(#[$field_attribute])* $field_visibility $field: $type,)+
        }

        // A trainer need not read every field, on the host and on the device.
        #[allow(dead_code, missing_docs)]
        const _: () = {
            #[derive(::core::fmt::Debug)]
            $visibility struct BatchOnHost {
                $($field_visibility $field: $crate::HostBatch<$type>,)+
            }

            #[derive(::core::fmt::Debug)]
            $visibility struct BatchOnDevice {
                $($field_visibility $field: $crate::DeviceBatch<$type>,)+
            }

            impl $crate::Collate for $name {
                type Batch = BatchOnHost;

                fn collate<'a>(
                    samples: impl ::core::iter::ExactSizeIterator<Item = &'a Self>
                        + ::core::clone::Clone,
                    buffers: &$crate::Buffers,
                ) -> $crate::Result<BatchOnHost> {
                    ::core::result::Result::Ok(BatchOnHost {
                        $($field: $crate::Collate::collate(
                            ::core::iter::Iterator::map(samples.clone(), |sample| &sample.$field),
                            buffers,
                        )?,)+
                    })
                }

                fn collate_taking<Whole>(
                    samples: &mut [Whole],
                    part: impl ::core::ops::Fn(&Whole) -> &Self + ::core::marker::Copy,
                    part_mut: impl ::core::ops::Fn(&mut Whole) -> &mut Self + ::core::marker::Copy,
                    buffers: &$crate::Buffers,
                ) -> $crate::Result<BatchOnHost> {
                    ::core::result::Result::Ok(BatchOnHost {
                        $($field: <$type as $crate::Collate>::collate_taking(
                            samples,
                            move |sample| &part(sample).$field,
                            move |sample| &mut part_mut(sample).$field,
                            buffers,
                        )?,)+
                    })
                }
            }

            impl $crate::Transfer for BatchOnHost {
                type OnDevice = BatchOnDevice;

                fn transfer(&mut self, to: &mut $crate::Upload<'_>) -> $crate::Result<BatchOnDevice> {
                    ::core::result::Result::Ok(BatchOnDevice {
                        $($field: $crate::Transfer::transfer(&mut self.$field, to)?,)+
                    })
                }
            }

            // With a lifetime, a bound that does not hold is no error until the impl is used.
            #[allow(private_bounds)]
            impl $crate::ListTensors for BatchOnDevice
            where
                $(for<'any> $crate::DeviceBatch<$type>: $crate::ListTensors,)+
            {
                fn list_tensors(&self, list: &mut $crate::TensorList) {
                    $($crate::ListTensors::list_tensors(&self.$field, list);)+
                }
            }

            // These bounds are conditions, so a field that cannot be mapped is an error only in a
            // program that maps it.
            #[allow(private_bounds)]
            $visibility struct BatchInFramework<ToFramework: $crate::Framework>
            where
                $($type: $crate::MapField<ToFramework>,)+
            {
                $($field_visibility $field: <$type as $crate::MapField<ToFramework>>::Output,)+
            }

            impl<ToFramework: $crate::Framework> $crate::MapTensors<ToFramework> for BatchOnHost
            where
                $($type: $crate::MapField<ToFramework>,)+
            {
                type Output = BatchInFramework<ToFramework>;

                fn map_tensors(self, to: &ToFramework) -> $crate::Result<Self::Output> {
                    let batch: BatchOnDevice = $crate::Device::host().upload(self)?;
                    $crate::MapTensors::map_tensors(batch, to)
                }
            }

            impl<ToFramework: $crate::Framework> $crate::MapTensors<ToFramework> for BatchOnDevice
            where
                $($type: $crate::MapField<ToFramework>,)+
            {
                type Output = BatchInFramework<ToFramework>;

                fn map_tensors(self, to: &ToFramework) -> $crate::Result<Self::Output> {
                    ::core::result::Result::Ok(BatchInFramework {
                        $($field: <$type as $crate::MapField<_>>::map(self.$field, to)?,)+
                    })
                }
            }

            impl<ToFramework: $crate::Framework> ::core::fmt::Debug for BatchInFramework<ToFramework>
            where
                $($type: $crate::MapField<ToFramework, Output: ::core::fmt::Debug>,)+
            {
                fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                    f.debug_struct("BatchInFramework")
                        $(.field(::core::stringify!($field), &self.$field))+
                        .finish()
                }
            }
        };
    };
}

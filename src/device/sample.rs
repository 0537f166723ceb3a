//! The `sample!` macro, which takes a struct through `collate` and on to a device.

use super::Transfer;
use crate::tensor::Collate;

/// A batch of the sample `T`, on the host. For a [`sample!`](crate::sample), it has the same
/// fields.
pub type HostBatch<T> = <T as Collate>::Batch;

/// A batch of the sample `T`, on a device. For a [`sample!`](crate::sample), it has the same
/// fields.
pub type DeviceBatch<T> = <HostBatch<T> as Transfer>::OnDevice;

/// Defines a struct of named fields that can be batched, and sent to a device.
///
/// The struct comes out as it is written, with its attributes. [`HostBatch<T>`] is a batch of it, in
/// which each field is [collated](Collate). [`DeviceBatch<T>`] is that batch after `to_device` or
/// `scatter`, in which each field is [transferred](Transfer). Both are `Debug`, and their fields
/// keep their names and visibility.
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
            }

            impl $crate::Transfer for BatchOnHost {
                type OnDevice = BatchOnDevice;

                fn transfer(&mut self, to: &mut $crate::Upload<'_>) -> $crate::Result<BatchOnDevice> {
                    ::core::result::Result::Ok(BatchOnDevice {
                        $($field: $crate::Transfer::transfer(&mut self.$field, to)?,)+
                    })
                }
            }
        };
    };
}

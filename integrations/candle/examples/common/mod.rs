//! What the two trainers share.

pub mod saved;

use candle_core::Device;

pub type Result<T = ()> = std::result::Result<T, feedrail::BoxError>;

/// The first GPU with the `cuda` feature, and otherwise the CPU.
pub fn device() -> candle_core::Result<Device> {
    match cfg!(feature = "cuda") {
        true => Device::new_cuda_with_stream(0),
        false => Ok(Device::Cpu),
    }
}

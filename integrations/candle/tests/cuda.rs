//! The adaptor on a GPU, with both kinds of stream that candle offers.

#![cfg(feature = "cuda")]

use candle_core::{DType, Device, WithDType};
use feedrail::half::{bf16, f16};
use feedrail::prelude::*;
use feedrail::{BoxError, Element, MapTensors};
use feedrail_candle::Candle;

type Result<T = ()> = std::result::Result<T, BoxError>;

fn gpus() -> Result<[Device; 2]> {
    Ok([Device::new_cuda(0)?, Device::new_cuda_with_stream(0)?])
}

#[track_caller]
fn assert_becomes<T: Element, U: Element + WithDType>(candle: &Candle, value: T, expected: U) {
    let uploaded = candle.device().upload(Tensor::from(vec![value])).unwrap();
    let tensor = uploaded.map_tensors(candle).unwrap();
    assert!(tensor.device().is_cuda());
    assert_eq!(tensor.to_vec1::<U>().unwrap(), [expected]);
}

#[test]
fn every_type_arrives_with_its_extreme_values() -> Result {
    for gpu in gpus()? {
        let candle = &Candle::new(&gpu)?;
        assert_becomes(candle, u8::MAX, u8::MAX);
        assert_becomes(candle, u32::MAX, u32::MAX);
        assert_becomes(candle, i16::MIN, i16::MIN);
        assert_becomes(candle, i32::MIN, i32::MIN);
        assert_becomes(candle, i64::MIN, i64::MIN);
        assert_becomes(candle, f16::MAX, f16::MAX);
        assert_becomes(candle, bf16::MAX, bf16::MAX);
        assert_becomes(candle, f32::MAX, f32::MAX);
        assert_becomes(candle, f64::MAX, f64::MAX);
        assert_becomes(candle, u16::MAX, 65_535u32);
        assert_becomes(candle, i8::MIN, -128i64);
    }
    Ok(())
}

const STEPS: u16 = 200;
const ROW: usize = 1 << 19;

/// Each batch is one row, which is filled with the number of its step.
fn numbered() -> Pipeline<impl Stage<Item = Tensor<u16>>> {
    let rows = (0..STEPS).pipeline().par_map(|step| vec![step; ROW]);
    rows.batch(1).collate()
}

/// Reads each batch behind a long product, and drops it at once. So later uploads would overwrite
/// it if its memory were reused too soon.
fn assert_right_behind_a_backlog(
    gpu: &Device,
    batches: impl IntoIterator<Item = feedrail::Result<candle_core::Tensor>>,
) -> Result {
    let square = candle_core::Tensor::ones((4096, 4096), DType::F32, gpu)?;
    let mut ranges = Vec::new();
    for batch in batches {
        square.matmul(&square)?;
        let row = batch?.flatten_all()?;
        ranges.extend([row.min(0)?, row.max(0)?]);
    }
    let expected = (0..STEPS).flat_map(|step| [u32::from(step); 2]);
    assert_eq!(
        candle_core::Tensor::stack(&ranges, 0)?.to_vec1::<u32>()?,
        Vec::from_iter(expected)
    );
    Ok(())
}

#[test]
fn batches_stay_right_while_the_gpu_is_behind() -> Result {
    for gpu in gpus()? {
        let candle = Candle::new(&gpu)?;
        let ahead = numbered().to_device(candle.device());
        assert_right_behind_a_backlog(&gpu, ahead.map_tensors(candle.clone()))?;
        assert_right_behind_a_backlog(&gpu, numbered().map_tensors(candle))?;
    }
    Ok(())
}

/// The per-thread stream of the thread that converts a batch is then not that of its reader.
#[test]
fn batches_may_be_converted_on_another_thread() -> Result {
    for gpu in gpus()? {
        let candle = Candle::new(&gpu)?;
        let batches = numbered().to_device(candle.device()).map_tensors(candle);
        assert_right_behind_a_backlog(&gpu, batches.prefetch(2))?;
    }
    Ok(())
}

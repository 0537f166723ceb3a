//! The adaptor on candle's CPU device: values, types and memory.

use std::sync::mpsc;

use candle_core::{Device, Storage, WithDType};
use feedrail::half::{bf16, f16};
use feedrail::prelude::*;
use feedrail::{Element, ErrorKind, MapTensors, Padded};
use feedrail_candle::Candle;

fn candle() -> Candle {
    Candle::new(&Device::Cpu).unwrap()
}

/// candle's `to_vec1` fails unless the tensor is of the expected type.
#[track_caller]
fn assert_becomes<T: Element, U: Element + WithDType>(value: T, expected: U) {
    let tensor = Tensor::from(vec![value]).map_tensors(&candle()).unwrap();
    assert_eq!(tensor.to_vec1::<U>().unwrap(), [expected]);
}

#[test]
fn every_type_arrives_with_its_extreme_values() {
    assert_becomes(u8::MAX, u8::MAX);
    assert_becomes(u32::MAX, u32::MAX);
    assert_becomes(i16::MIN, i16::MIN);
    assert_becomes(i32::MIN, i32::MIN);
    assert_becomes(i64::MIN, i64::MIN);
    assert_becomes(f16::MAX, f16::MAX);
    assert_becomes(bf16::MAX, bf16::MAX);
    assert_becomes(f32::MAX, f32::MAX);
    assert_becomes(f64::MAX, f64::MAX);
    assert_becomes(u16::MAX, 65_535u32);
    assert_becomes(i8::MIN, -128i64);
    assert_becomes(isize::MIN, isize::MIN as i64);
    assert_becomes(i64::MAX as u64, i64::MAX);
    assert_becomes(isize::MAX as usize, isize::MAX as i64);
}

#[test]
fn a_value_that_does_not_fit_is_refused_by_name() {
    let batches = InMemory::new(vec![1, 1u64 << 63]).in_order().batches(2);
    let first = batches.map_tensors(candle()).skip_errors(1).blocking_next();
    let error = first.unwrap().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::BadBatch);
    let misfit = "no u64, and the value 9223372036854775808 does not fit i64";
    assert!(error.to_string().contains(misfit), "{error}");
}

#[test]
fn empty_tensors_and_scalars_keep_their_shapes() {
    let empty = Tensor::<u16>::from_vec(vec![], &[2, 0]).unwrap();
    let scalar = Tensor::from_vec(vec![0.5f32], &[]).unwrap();
    let (empty, scalar) = (empty, scalar).map_tensors(&candle()).unwrap();
    assert_eq!(empty.dims(), [2, 0]);
    assert_eq!(scalar.to_scalar::<f32>().unwrap(), 0.5);
}

#[test]
fn structs_and_packed_rows_keep_their_fields() -> Result<(), feedrail::BoxError> {
    feedrail::sample! {
        #[derive(Clone)]
        struct Text { ids: Padded<u16>, name: String }
    }
    let text = |ids: &[u16]| Text {
        ids: Padded::new(ids.to_vec(), 0),
        name: format!("{ids:?}"),
    };
    let texts = InMemory::new(vec![text(&[5]), text(&[6, 7])]).in_order();
    let batches = texts.batches(2).to_device(candle().device());
    let batch = batches.map_tensors(candle()).blocking_next().unwrap()?;
    assert_eq!(batch.ids.0.to_vec2::<u32>()?, [[5, 0], [6, 7]]);
    assert_eq!(batch.ids.1.to_vec2::<u8>()?, [[1, 0], [1, 1]]);
    assert_eq!(batch.name, ["[5]", "[6, 7]"]);

    let rows = InMemory::new(vec![vec![1u32, 2, 3]]).pipeline().pack(4, 0);
    let mut batches = rows.batch(1).collate().map_tensors(candle());
    let batch = batches.blocking_next().unwrap()?;
    assert_eq!(batch.tokens.to_vec2::<u32>()?, [[1, 2, 3, 0]]);
    assert_eq!(batch.labels.to_vec2::<i64>()?, [[-100, 2, 3, -100]]);
    assert_eq!(batch.cumulative_lengths.to_vec1::<i32>()?, [0, 3, 4]);
    Ok(())
}

#[test]
fn candle_computes_on_the_memory_that_the_loader_filled() {
    let (filled, addresses) = mpsc::channel();
    let loader = Loader::new(InMemory::new(vec![[0.5f32; 8]; 12])).batch_size(4);
    let batches = loader.pipeline().map(move |batch| {
        filled.send(batch.as_ptr().addr()).unwrap();
        batch
    });
    let batches = batches.to_device(candle().device()).map_tensors(candle());
    let mut checked = 0;
    for (batch, address) in batches.into_iter().zip(addresses) {
        let batch = batch.unwrap();
        let Storage::Cpu(storage) = &*batch.storage_and_layout().0 else {
            panic!("the tensor is not on the CPU");
        };
        assert_eq!(storage.as_slice::<f32>().unwrap().as_ptr().addr(), address);
        checked += 1;
    }
    assert_eq!(checked, 3);
}

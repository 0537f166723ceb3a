//! The adaptor: values, types, ranks and memory.

use burn::tensor::{DType, Device, bf16, f16};
use feedrail::prelude::{Dataset, InMemory, Tensor};
use feedrail::{Element, MapTensors};
use feedrail_burn::{AnyTensor, Burn};

fn burn() -> Burn {
    Burn::new(&Device::flex())
}

fn any<T: Element>(values: &[T]) -> AnyTensor {
    Tensor::from(values.to_vec()).map_tensors(&burn()).unwrap()
}

fn ints<const D: usize>(tensor: AnyTensor) -> Vec<i32> {
    let data = tensor.int::<D>().unwrap().into_data();
    assert_eq!(data.dtype(), DType::I32);
    data.iter().collect()
}

fn floats<const D: usize>(tensor: AnyTensor) -> Vec<f32> {
    let data = tensor.float::<D>().unwrap().into_data();
    assert_eq!(data.dtype(), DType::F32);
    data.iter().collect()
}

#[track_caller]
fn assert_refused<T>(outcome: feedrail::Result<T>, part: &str) {
    let message = outcome.err().expect("it was accepted").to_string();
    assert!(message.contains(part), "{message}");
}

#[test]
fn every_type_arrives_in_the_devices_own_with_its_values() {
    const MOST: i32 = i32::MAX;
    assert_eq!(ints::<1>(any(&[0u8, 255])), [0, 255]);
    assert_eq!(ints::<1>(any(&[65_535u16])), [65_535]);
    assert_eq!(ints::<1>(any(&[MOST as u32])), [MOST]);
    assert_eq!(ints::<1>(any(&[MOST as u64])), [MOST]);
    assert_eq!(ints::<1>(any(&[MOST as usize])), [MOST]);
    assert_eq!(ints::<1>(any(&[-128i8])), [-128]);
    assert_eq!(ints::<1>(any(&[-32_768i16])), [-32_768]);
    assert_eq!(ints::<1>(any(&[i32::MIN])), [i32::MIN]);
    assert_eq!(ints::<1>(any(&[-100i64, MOST.into()])), [-100, MOST]);
    assert_eq!(ints::<1>(any(&[i32::MIN as isize])), [i32::MIN]);
    assert_eq!(floats::<1>(any(&[255u8])), [255.0]);
    assert_eq!(floats::<1>(any(&[-(1i64 << 40)])), [-(2f32.powi(40))]);
    assert_eq!(floats::<1>(any(&[f16::MAX])), [65_504.0]);
    assert_eq!(floats::<1>(any(&[bf16::MIN])), [bf16::MIN.to_f32()]);
    assert_eq!(floats::<1>(any(&[0.1f32])), [0.1]);
    assert_eq!(
        floats::<1>(any(&[0.5, f64::INFINITY])),
        [0.5, f32::INFINITY]
    );
    assert!(floats::<1>(any(&[f64::NAN]))[0].is_nan());
}

#[test]
fn a_value_that_would_change_is_refused_by_name() {
    let misfit = "the i64 value 2147483648 does not fit i32";
    assert_refused(any(&[0, 1i64 << 31]).int::<1>(), misfit);
    assert_refused(any(&[i64::from(i32::MIN) - 1]).int::<1>(), "-2147483649");
    assert_refused(any(&[u32::MAX]).int::<1>(), "4294967295");
    assert_refused(any(&[u64::MAX]).int::<1>(), "`Device::configure`");
    assert_refused(any(&[(1 << 24) + 1]).float::<1>(), "16777217");
    assert_refused(any(&[u64::MAX]).float::<1>(), "18446744073709551615");
    assert_refused(any(&[0.1f64]).float::<1>(), "0.1 does not fit f32");
    assert_refused(any(&[1.0f32]).int::<1>(), "call `float`");
    assert_refused(any(&[1u8]).int::<2>(), "[1] does not have 2 dimensions");
}

#[test]
fn empty_tensors_and_scalars_arrive() {
    assert_eq!(any::<i64>(&[]).int::<1>().unwrap().dims(), [0]);
    assert!(floats::<1>(any::<f32>(&[])).is_empty());
    let scalar = Tensor::from_vec(vec![7u8], &[]).unwrap();
    assert_eq!(ints::<1>(scalar.map_tensors(&burn()).unwrap()), [7]);
}

#[test]
fn structs_and_packed_rows_keep_their_fields() {
    feedrail::sample! {
        #[derive(Clone)]
        struct Photo { pixels: [[u8; 2]; 1], hash: u64, name: String }
    }
    let photo = Photo {
        pixels: [[3, 4]],
        hash: u64::MAX,
        name: "cat".to_owned(),
    };
    let photos = InMemory::new(vec![photo]).in_order().batches(1);
    let batch = photos.map_tensors(burn()).blocking_next().unwrap().unwrap();
    assert_eq!(batch.pixels.shape(), [1, 1, 2]);
    assert_eq!(floats::<3>(batch.pixels), [3.0, 4.0]);
    assert_eq!(batch.hash.into_data().as_bytes(), [255; 8]);
    assert_eq!(batch.name, ["cat"]);

    let rows = InMemory::new(vec![vec![1u16, 2, 3]]).pipeline().pack(4, 0);
    let mut batches = rows.batch(1).collate().map_tensors(burn());
    let batch = batches.blocking_next().unwrap().unwrap();
    assert_eq!(ints::<2>(batch.tokens), [1, 2, 3, 0]);
    assert_eq!(ints::<2>(batch.labels), [-100, 2, 3, -100]);
    assert_eq!(floats::<2>(batch.loss_mask), [0.0, 1.0, 1.0, 0.0]);
    assert_eq!(ints::<1>(batch.cumulative_lengths), [0, 3, 4]);
}

#[test]
fn writing_to_a_tensor_leaves_its_clone_alone() {
    let shared = any(&[1.0f32, 2.0]);
    let doubled = shared.clone().float::<1>().unwrap() * 2.0;
    assert_eq!(doubled.sum().into_scalar::<f32>(), 6.0);
    assert_eq!(floats::<1>(shared), [1.0, 2.0]);
}

//! A device with other default types. They are set once for a process, so this is a binary by itself.

use burn::tensor::{DType, Device, FloatDType, IntDType};
use feedrail::{MapTensors, Tensor};
use feedrail_burn::Burn;

#[test]
fn the_devices_default_types_decide_what_fits() {
    let mut device = Device::flex();
    device.configure((FloatDType::BF16, IntDType::I64)).unwrap();
    let batch = (
        Tensor::from(vec![i64::MAX as u64]),
        Tensor::from(vec![255u8]),
        Tensor::from(vec![0.1f32]),
    );
    let (ids, pixels, weights) = batch.map_tensors(&Burn::new(&device)).unwrap();
    assert_eq!(ids.int::<1>().unwrap().into_scalar::<i64>(), i64::MAX);
    let pixels = pixels.float::<1>().unwrap();
    assert_eq!(pixels.dtype(), DType::BF16);
    assert_eq!(pixels.into_scalar::<f32>(), 255.0);
    let error = weights.float::<1>().unwrap_err().to_string();
    assert!(error.contains("0.1 does not fit bf16"), "{error}");
}

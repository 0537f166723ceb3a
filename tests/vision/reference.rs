//! Compares values with those that `recipes.py` computed with torchvision.

use feedrail::Dataset;
use feedrail::formats::Arrays;

/// The cases of this name.
pub fn cases(name: &str) -> Vec<Vec<f32>> {
    let file = Arrays::open(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/vision/recipes.npz"
    ));
    let array = file.unwrap().get::<f32>(name).unwrap();
    Vec::from_iter((0..array.len()).map(|row| array.load(row).unwrap().into_vec()))
}

/// The largest difference.
pub fn distance<T: Copy + Into<f32>>(found: &[T], expected: &[f32]) -> f32 {
    assert_eq!(found.len(), expected.len());
    let differences = found
        .iter()
        .zip(expected)
        .map(|(&a, b)| (a.into() - b).abs());
    differences.max_by(f32::total_cmp).unwrap()
}

#[track_caller]
pub fn assert_matches<T: Copy + Into<f32>>(
    name: &str,
    tolerance: f32,
    found: impl IntoIterator<Item: AsRef<[T]>>,
) {
    let (found, expected) = (Vec::from_iter(found), cases(name));
    assert_eq!(found.len(), expected.len());
    for (case, (found, expected)) in found.iter().zip(expected).enumerate() {
        let distance = distance(found.as_ref(), &expected);
        assert!(distance <= tolerance, "{name}, case {case}: {distance}");
    }
}

/// The mean and the standard deviation of each value, over so many draws.
pub fn moments<T: Copy + Into<f32>, V: AsRef<[T]>>(
    count: u32,
    mut draw: impl FnMut() -> V,
) -> [Vec<f32>; 2] {
    let mut sums = Vec::new();
    for _ in 0..count {
        let values = draw();
        sums.resize(values.as_ref().len(), [0.0; 2]);
        for ([sum, squares], &value) in sums.iter_mut().zip(values.as_ref()) {
            let value = f64::from(value.into());
            *sum += value / f64::from(count);
            *squares += value * value / f64::from(count);
        }
    }
    let (means, deviations) = sums
        .iter()
        .map(|[mean, squares]| (*mean as f32, (squares - mean * mean).sqrt() as f32))
        .unzip();
    [means, deviations]
}

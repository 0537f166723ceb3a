//! The `sample!` macro.

use feedrail::prelude::*;
use feedrail::{DeviceBatch, HostBatch};

use crate::common::*;

mod data {
    feedrail::sample! {
        /// Attributes are kept, on the struct and on its fields.
        #[derive(Clone, serde::Deserialize)]
        pub struct Photo {
            pub pixels: Vec<f32>,
            #[serde(rename = "class")]
            pub label: u8,
            pub(crate) is_real: bool,
            pub name: String
        }
    }
}

feedrail::sample! {
    struct Weighted {
        photo: data::Photo,
        weight: f32,
    }
}

fn weighted(n: u64) -> Weighted {
    let json = format!(r#"{{"pixels": [{n}, 9], "class": {n}, "is_real": true, "name": "{n}"}}"#);
    Weighted {
        photo: serde_json::from_str(&json).unwrap(),
        weight: 0.5,
    }
}

#[test]
fn a_struct_is_batched_and_scattered_field_by_field() {
    let mut batches = all(numbers(4).map(weighted).in_order().batches(4));
    let batch: HostBatch<Weighted> = batches.remove(0);
    assert_eq!(*batch.photo.label, [0, 1, 2, 3]);

    let mut halves = feedrail::scatter(batch, &[Device::host(), Device::host()]).unwrap();
    let DeviceBatch::<Weighted> { photo, weight } = halves.remove(1);
    assert_eq!(**photo.pixels.host().unwrap(), [2.0, 9.0, 3.0, 9.0]);
    assert_eq!(**photo.is_real.host().unwrap(), [1, 1]);
    assert_eq!(
        (photo.name, weight.shape()),
        (vec!["2".to_owned(), "3".to_owned()], &[2][..])
    );
}

#[test]
fn a_ragged_field_names_its_sample() {
    let ragged = numbers(4).map(weighted).pipeline().map(|mut sample| {
        sample
            .photo
            .pixels
            .truncate(if sample.photo.label == 2 { 1 } else { 2 });
        sample
    });
    assert_mentions(
        &error_of(ragged.batch(4).collate()),
        &["sample 2", "shape [1]"],
    );
}

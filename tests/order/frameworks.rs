//! `map_tensors`, with a framework of the test's own.

use std::sync::{Arc, Mutex};

use feedrail::prelude::*;
use feedrail::{
    Buffers, Document, Element, Error, ErrorKind, Framework, FrameworkBatch, HostBatch, MapTensors,
    Padded, PaddedRows, Result,
};

use crate::common::resume::assert_resumes_everywhere;
use crate::common::*;

/// Its tensors are text, such as `u8[2] [0, 1]`.
struct Text;

impl Framework for Text {
    type Tensor<T: Element> = String;

    fn import<T: Element>(&self, tensor: DeviceTensor<T>) -> Result<String> {
        let (name, values) = (std::any::type_name::<T>(), &**tensor.host()?);
        Ok(format!("{name}{:?} {values:?}", tensor.shape()))
    }
}

mod data {
    feedrail::sample! {
        pub(crate) struct Photo {
            pub pixels: [f32; 2],
            pub(crate) r#type: u8,
            pub name: String,
        }
    }

    feedrail::sample! {
        struct Secret { key: u64 }
    }

    feedrail::sample! {
        /// Its private field is of a private type.
        #[allow(dead_code)]
        pub struct Sealed { secret: Secret }
    }
}

feedrail::sample! {
    struct Captioned {
        photo: data::Photo,
        caption: Padded<u16>,
        weight: f32,
    }
}

fn captioned() -> Pipeline<impl Resume<Item = HostBatch<Captioned>>> {
    let samples = numbers(2).map(|n| Captioned {
        photo: data::Photo {
            pixels: [n as f32, 9.0],
            r#type: n as u8,
            name: format!("photo {n}"),
        },
        caption: Padded::new(vec![7; 1 + n as usize], 0),
        weight: 0.5,
    });
    samples.in_order().batches(2)
}

#[test]
fn nested_samples_keep_their_field_names_from_the_host_and_from_a_device() {
    let batch: FrameworkBatch<Captioned, Text> = all(captioned().map_tensors(Text)).remove(0);
    assert_eq!(batch.photo.pixels, "f32[2, 2] [0.0, 9.0, 1.0, 9.0]");
    assert_eq!(batch.photo.r#type, "u8[2] [0, 1]");
    assert_eq!(batch.photo.name, ["photo 0", "photo 1"]);
    assert_eq!(batch.caption.0, "u16[2, 2] [7, 0, 7, 7]");
    assert_eq!(batch.caption.1, "u8[2, 2] [1, 0, 1, 1]");
    assert_eq!(batch.weight, "f32[2] [0.5, 0.5]");

    let sent = all(captioned().to_device(&Device::host())).remove(0);
    let sent: FrameworkBatch<Captioned, Text> = sent.map_tensors(&Text).unwrap();
    let sent = format!("{sent:?}");
    assert_eq!(sent, format!("{batch:?}"));
    assert_mentions(&sent, &[r#"weight: "f32[2] [0.5, 0.5]""#]);
}

#[test]
fn a_sample_may_still_have_a_field_that_cannot_be_mapped() {
    struct Counted;
    #[derive(Debug, PartialEq)]
    struct Count(usize);

    impl Collate for Counted {
        type Batch = Count;

        fn collate<'a>(
            samples: impl ExactSizeIterator<Item = &'a Self> + Clone,
            _: &Buffers,
        ) -> Result<Count> {
            Ok(Count(samples.len()))
        }
    }

    impl Transfer for Count {
        type OnDevice = Self;

        fn transfer(&mut self, _: &mut feedrail::Upload<'_>) -> Result<Self> {
            Ok(Self(self.0))
        }
    }

    feedrail::sample! {
        struct Sample { rows: Counted }
    }
    let samples = numbers(3).map(|_| Sample { rows: Counted });
    assert_eq!(all(samples.in_order().batches(3))[0].rows, Count(3));
}

#[test]
fn each_field_of_packed_rows_is_mapped() {
    let rows = || {
        let document = Document::new(vec![1u16, 2, 3]).with_values(vec![0.5; 3]);
        let documents = InMemory::new(vec![document.unwrap().with_tag(6)]).pipeline();
        documents.pack(4, 0).batch(1).collate()
    };
    let batch = all(rows().map_tensors(Text)).remove(0);
    assert_eq!(batch.tokens, "u16[1, 4] [1, 2, 3, 0]");
    assert_eq!(batch.labels, "i64[1, 4] [-100, 2, 3, -100]");
    assert_eq!(batch.loss_mask, "f32[1, 4] [0.0, 1.0, 1.0, 0.0]");
    assert_eq!(batch.positions, "i64[1, 4] [0, 1, 2, 0]");
    assert_eq!(batch.lengths, "i64[1, 1] [3]");
    assert_eq!(batch.values, ["f32[1, 4] [0.5, 0.5, 0.5, 0.0]"]);
    assert_eq!(batch.cumulative_lengths, "i32[3] [0, 3, 4]");
    assert_eq!((batch.max_length, &*batch.tags), (3, "i64[2] [6, -1]"));
    let sent = rows().to_device(&Device::host()).map_tensors(Text);
    assert_eq!(all(sent), [batch]);
}

#[test]
fn a_samples_batch_on_the_host_is_mapped_in_place() {
    struct Addresses;

    impl Framework for Addresses {
        type Tensor<T: Element> = (usize, Vec<T>);

        fn import<T: Element>(&self, tensor: DeviceTensor<T>) -> Result<Self::Tensor<T>> {
            let values = tensor.into_host()?.into_vec();
            Ok((values.as_ptr().addr(), values))
        }
    }

    let mut batch = all(captioned()).remove(0);
    batch.weight = vec![1.0, 2.0].into();
    let address = batch.weight.as_ptr().addr();
    let batch = batch.map_tensors(&Addresses).unwrap();
    assert_eq!(batch.weight, (address, vec![1.0, 2.0]));
}

#[test]
fn padded_rows_are_mapped() {
    let boxes = numbers(2).map(|n| PaddedRows::from_arrays(vec![[3i8, 4]; n as usize], -1));
    let (boxes, lengths) = all(boxes.in_order().batches(2).map_tensors(Text)).remove(0);
    assert_eq!(boxes, "i8[2, 1, 2] [-1, -1, 3, 4]");
    assert_eq!(lengths, "i64[2] [0, 1]");
}

#[test]
#[cfg(feature = "formats")]
fn jagged_lists_are_mapped() {
    use feedrail::formats::{Csv, Select};

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("lists.csv");
    std::fs::write(&path, "row;ids\n0;[4, 5]\n1;[6]\n").unwrap();
    let lists = Csv::open(path)
        .unwrap()
        .tensors(2, Select::<u32>::lists("ids"))
        .unwrap();
    let lists = all(lists.map_tensors(Text)).remove(0);
    assert_eq!(lists.values, "u32[3] [4, 5, 6]");
    assert_eq!(lists.offsets, "i64[3] [0, 2, 3]");
}

#[test]
#[cfg(feature = "vision")]
fn each_view_is_mapped() {
    use feedrail::vision::Transform;

    let grey = InMemory::new(vec![(b"P5 1 1 255 \x07".to_vec(), 3u8)]).pipeline();
    let sizes = [1, 2].map(|width| Transform::resize(1, width).one_channel());
    let batches = grey.augment_views::<u8>(sizes).batch(1).collate();
    let (views, _) = all(batches.map_tensors(Text)).remove(0);
    assert_eq!(*views, ["u8[1, 1, 1, 1] [7]", "u8[1, 1, 1, 2] [7, 7]"]);
}

#[test]
fn neither_the_adaptor_nor_pinning_changes_a_checkpoint() {
    let plain = || numbers(10).shuffle().epochs(2).batches(4);
    let mapped = || plain().pinned(&Device::host()).map_tensors(Text);
    let whole = assert_resumes_everywhere(mapped);

    let (mut without, mut with) = (plain(), mapped());
    take(&mut without, 2);
    take(&mut with, 2);
    let json = |checkpoint: Checkpoint| serde_json::to_string(&checkpoint).unwrap();
    assert_eq!(json(with.checkpoint()), json(without.checkpoint()));
    let mut resumed = mapped();
    resumed.restore(&without.checkpoint()).unwrap();
    assert_eq!(all(resumed), whole[2..]);
}

#[test]
fn a_refused_batch_is_never_skipped() {
    struct Refusing;

    impl Framework for Refusing {
        type Tensor<T: Element> = ();

        fn import<T: Element>(&self, _: DeviceTensor<T>) -> Result<()> {
            Err(Error::new(ErrorKind::BadSample, "no such type"))
        }
    }

    let batches = numbers(4).in_order().batches(2).map_tensors(Refusing);
    let error = error_of(batches.skip_errors(9));
    assert_eq!(error.kind(), ErrorKind::BadBatch);
    assert_mentions(&error, &["map_tensors", "no such type"]);
}

#[test]
fn a_framework_that_keeps_vectors_gets_the_memory_that_collate_filled() {
    struct Vectors(bool);

    impl Framework for Vectors {
        type Tensor<T: Element> = Vec<T>;

        fn import<T: Element>(&self, tensor: DeviceTensor<T>) -> Result<Vec<T>> {
            Ok(tensor.into_host()?.into_vec())
        }

        fn keeps_vectors(&self) -> bool {
            self.0
        }
    }

    for keeps_vectors in [true, false] {
        let filled = Arc::new(Mutex::new(0));
        let noted = filled.clone();
        let batches = numbers(4).in_order().batches(4).map(move |batch| {
            *noted.lock().unwrap() = batch.as_ptr().addr();
            batch
        });
        let batches = batches.to_device(&Device::host());
        let batch = all(batches.map_tensors(Vectors(keeps_vectors))).remove(0);
        assert_eq!(batch, [0, 1, 2, 3]);
        let is_same = batch.as_ptr().addr() == *filled.lock().unwrap();
        assert_eq!(is_same, keeps_vectors);
    }
}

//! Fashion-MNIST, as a burn user would write it: nothing here knows which loader runs it.

use std::path::Path;

use burn::data::dataloader::batcher::Batcher;
use burn::data::dataset::InMemDataset;
use burn::tensor::{Device, Int, Tensor, TensorData};
use feedrail::formats::Array;
use feedrail::{Dataset, Zip};

pub const FOLDER: &str = "/usr/share/datasets/fashion-mnist";
pub const PIXELS: usize = 28 * 28;

#[derive(Clone, Debug)]
pub struct Sample {
    image: Vec<u8>,
    label: u8,
}

/// Images of 28 × 28 bytes, and their labels. `part` is `train` or `t10k`.
pub fn open(folder: &Path, part: &str) -> feedrail::Result<Zip<Array<u8>, Array<u8>>> {
    let array = |name| Array::<u8>::open(folder.join(format!("{part}-{name}-ubyte.gz")));
    array("images-idx3")?.zip(array("labels-idx1")?)
}

pub fn read(folder: &Path, part: &str) -> feedrail::Result<InMemDataset<Sample>> {
    let pairs = open(folder, part)?;
    let samples = pairs.pipeline().map(|(image, label)| Sample {
        image: image.into_vec(),
        label: label[0],
    });
    samples
        .into_iter()
        .collect::<Result<_, _>>()
        .map(InMemDataset::new)
}

#[derive(Clone, Debug)]
pub struct Batch {
    pub images: Tensor<2>,
    pub labels: Tensor<1, Int>,
}

pub struct Stack;

impl Batcher<Sample, Batch> for Stack {
    fn batch(&self, samples: Vec<Sample>, device: &Device) -> Batch {
        let mut pixels = Vec::with_capacity(samples.len() * PIXELS);
        for sample in &samples {
            pixels.extend(sample.image.iter().map(|&ink| f32::from(ink) / 255.0));
        }
        let labels = Vec::from_iter(samples.iter().map(|sample| i32::from(sample.label)));
        Batch {
            images: Tensor::from_data(TensorData::new(pixels, [samples.len(), PIXELS]), device),
            labels: Tensor::from_data(TensorData::new(labels, [samples.len()]), device),
        }
    }
}

//! burn's own training loop, on feedrail's loader.

mod fashion;

use std::path::PathBuf;

use burn::module::Module;
use burn::nn::loss::CrossEntropyLossConfig;
use burn::nn::{Linear, LinearConfig};
use burn::optim::AdamConfig;
use burn::tensor::{Device, activation};
use burn::train::metric::{AccuracyMetric, LossMetric};
use burn::train::{
    ClassificationOutput, InferenceStep, Learner, SupervisedTraining, TrainOutput, TrainStep,
};
use clap::Parser;
use feedrail::Dataset;
use feedrail_burn::LoaderBuilder;

use fashion::{Batch, PIXELS, Stack};

/// Trains a small network on Fashion-MNIST, with burn.
#[derive(Parser)]
struct Flags {
    /// The folder of the four `*-ubyte.gz` files
    #[arg(long, value_name = "DIR", default_value = fashion::FOLDER)]
    data: PathBuf,

    /// Where burn writes its logs
    #[arg(long, value_name = "DIR", default_value = "target/run")]
    artifacts: PathBuf,

    /// Passes over the training data
    #[arg(long, value_name = "N", default_value_t = 4)]
    epochs: usize,

    /// Threads that batch; the result is the same for any number
    #[arg(long, value_name = "N", default_value_t = 2)]
    workers: usize,
}

fn main() -> Result<(), feedrail::BoxError> {
    let flags = Flags::parse();
    let device = Device::flex();
    device.seed(0);
    let train = LoaderBuilder::new(Stack)
        .batch_size(128)
        .num_workers(flags.workers)
        .shuffle(7)
        .build(fashion::read(&flags.data, "train")?);
    // The other way in: a pipeline, with no `Dataset` or `Batcher` of burn's.
    let held_out = fashion::open(&flags.data, "t10k")?.in_order().batches(128);
    let held_out = feedrail_burn::data_loader(held_out, |(images, labels)| {
        Ok(Batch {
            images: images.float::<3>()?.flatten(1, 2) / 255.0,
            labels: labels.int()?,
        })
    });

    let learner = Learner::new(
        Model::new(&device.autodiff()),
        AdamConfig::new().init(),
        2e-3,
    );
    let trained = SupervisedTraining::new(&flags.artifacts, train, held_out.clone())
        .metrics((AccuracyMetric::new(), LossMetric::new()))
        .num_epochs(flags.epochs)
        .summary()
        .launch(learner);
    if let Some(error) = trained.error {
        return Err(error.into());
    }

    let (mut right, mut total, mut loss) = (0, 0, 0.0);
    for batch in held_out.iter() {
        let scores = trained.model.score(batch?);
        total += scores.targets.dims()[0];
        let is_right = scores.output.argmax(1).flatten(0, 1).equal(scores.targets);
        right += is_right.int().sum().into_scalar::<i32>();
        loss += scores.loss.into_scalar::<f32>();
    }
    let accuracy = f64::from(right) / total as f64;
    println!("accuracy {accuracy:.3} with a summed loss of {loss}");
    Ok(())
}

#[derive(Module, Debug)]
struct Model {
    hidden: Linear,
    output: Linear,
}

impl Model {
    fn new(device: &Device) -> Self {
        Self {
            hidden: LinearConfig::new(PIXELS, 128).init(device),
            output: LinearConfig::new(128, 10).init(device),
        }
    }

    fn score(&self, batch: Batch) -> ClassificationOutput {
        let logits = self
            .output
            .forward(activation::relu(self.hidden.forward(batch.images)));
        let loss = CrossEntropyLossConfig::new().init(&logits.device());
        ClassificationOutput::new(
            loss.forward(logits.clone(), batch.labels.clone()),
            logits,
            batch.labels,
        )
    }
}

impl TrainStep for Model {
    type Input = Batch;
    type Output = ClassificationOutput;

    fn step(&self, batch: Batch) -> TrainOutput<ClassificationOutput> {
        let scores = self.score(batch);
        TrainOutput::new(self, scores.loss.backward(), scores)
    }
}

impl InferenceStep for Model {
    type Input = Batch;
    type Output = ClassificationOutput;

    fn step(&self, batch: Batch) -> ClassificationOutput {
        self.score(batch)
    }
}

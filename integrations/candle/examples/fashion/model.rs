//! A network with one hidden layer. Plain SGD has no state, so the weights are all there is to save.

use candle_core::{DType, Device, Result, Tensor, Var};
use candle_nn::{Linear, Module, Optimizer, SGD, loss};
use feedrail::Rng;

const PIXELS: usize = 28 * 28;
const HIDDEN: usize = 128;
const CLASSES: usize = 10;

pub struct Model {
    hidden: Linear,
    output: Linear,
    optimizer: SGD,
    pub weights: Vec<(&'static str, Var)>,
}

impl Model {
    pub fn new(device: &Device) -> Result<Self> {
        // candle cannot seed its generator on the CPU.
        let (mut rng, mut weights) = (Rng::new(0), Vec::new());
        let mut layer =
            |names: [&'static str; 2], inputs: usize, outputs: usize| -> Result<Linear> {
                let bound = (6.0 / inputs as f32).sqrt();
                let values = (0..inputs * outputs).map(|_| rng.range(-bound..bound));
                let weight = Var::from_vec(values.collect(), (outputs, inputs), device)?;
                let bias = Var::zeros(outputs, DType::F32, device)?;
                let layer = Linear::new(weight.as_tensor().clone(), Some(bias.as_tensor().clone()));
                weights.extend(names.into_iter().zip([weight, bias]));
                Ok(layer)
            };
        Ok(Self {
            hidden: layer(["hidden.weight", "hidden.bias"], PIXELS, HIDDEN)?,
            output: layer(["output.weight", "output.bias"], HIDDEN, CLASSES)?,
            optimizer: SGD::new(weights.iter().map(|(_, var)| var.clone()).collect(), 0.0)?,
            weights,
        })
    }

    /// The images arrive as bytes, which are a quarter as much to copy, and are scaled on the device.
    fn logits(&self, images: &Tensor) -> Result<Tensor> {
        let pixels = (images.flatten_from(1)?.to_dtype(DType::F32)? / 255.0)?;
        self.output.forward(&self.hidden.forward(&pixels)?.relu()?)
    }

    pub fn learn(&mut self, images: &Tensor, labels: &Tensor, epoch: u64) -> Result<()> {
        let loss = loss::cross_entropy(&self.logits(images)?, &classes(labels)?)?;
        self.optimizer.set_learning_rate(0.2 / (1 + epoch) as f64);
        self.optimizer.backward_step(&loss)
    }

    pub fn count_right(&self, images: &Tensor, labels: &Tensor) -> Result<u32> {
        let is_right = self.logits(images)?.argmax(1)?.eq(&classes(labels)?)?;
        is_right.to_dtype(DType::U32)?.sum_all()?.to_scalar()
    }
}

fn classes(labels: &Tensor) -> Result<Tensor> {
    labels.flatten_all()?.to_dtype(DType::U32)
}

//! A network with one hidden layer, trained by SGD with momentum.

use feedrail::Rng;
use serde::{Deserialize, Serialize};

const HIDDEN: usize = 128;
const CLASSES: usize = 10;
const MOMENTUM: f32 = 0.9;

#[derive(Serialize, Deserialize)]
pub struct Model {
    inputs: usize,
    /// Both layers. Each has a row for every input, and then one of biases.
    weights: Vec<f32>,
    velocity: Vec<f32>,
}

impl Model {
    pub fn new(inputs: usize, seed: u64) -> Self {
        let mut rng = Rng::new(seed);
        let mut weights = Vec::new();
        for (fan_in, fan_out) in [(inputs, HIDDEN), (HIDDEN, CLASSES)] {
            let bound = (3.0 / fan_in as f32).sqrt();
            weights.extend((0..fan_in * fan_out).map(|_| rng.range(-bound..bound)));
            weights.extend(vec![0.0; fan_out]);
        }
        let velocity = vec![0.0; weights.len()];
        Self {
            inputs,
            weights,
            velocity,
        }
    }

    /// Whether this has the shape of a model for `inputs` pixels.
    pub fn fits(&self, inputs: usize) -> bool {
        let len = (inputs + 1) * HIDDEN + (HIDDEN + 1) * CLASSES;
        (self.inputs, self.weights.len(), self.velocity.len()) == (inputs, len, len)
    }

    /// Changes with any bit of the model.
    pub fn checksum(&self) -> u64 {
        let values = self.weights.iter().chain(&self.velocity);
        values.fold(0, |sum, value| {
            Rng::new(sum ^ u64::from(value.to_bits())).next_u64()
        })
    }

    pub fn predict(&self, image: &[f32]) -> u8 {
        let (_, scores) = self.forward(image);
        (0..CLASSES)
            .max_by(|&a, &b| scores[a].total_cmp(&scores[b]))
            .unwrap_or(0) as u8
    }

    /// The mean loss of a batch, and its gradient.
    pub fn gradient(&self, images: &[f32], labels: &[u8]) -> (f32, Vec<f32>) {
        let share = 1.0 / labels.len() as f32;
        let (mut loss, mut gradient) = (0.0, vec![0.0; self.weights.len()]);
        let (first, second) = gradient.split_at_mut(self.first_layer_len());
        for (image, &label) in images.chunks(self.inputs).zip(labels) {
            let (hidden, scores) = self.forward(image);
            let mut error = softmax(scores);
            loss -= share * error[label as usize].max(f32::MIN_POSITIVE).ln();
            error[label as usize] -= 1.0;
            let error = error.map(|error| error * share);
            accumulate(second, &hidden, &error);

            let outgoing = &self.weights[self.first_layer_len()..];
            let hidden_error: [f32; HIDDEN] = std::array::from_fn(|unit| {
                let row = outgoing[unit * CLASSES..].iter().zip(error);
                if hidden[unit] > 0.0 {
                    row.map(|(weight, error)| weight * error).sum()
                } else {
                    0.0
                }
            });
            accumulate(first, image, &hidden_error);
        }
        (loss, gradient)
    }

    /// Takes a step. Its size ignores the number of epochs, so a run can be made longer.
    pub fn descend(&mut self, gradient: &[f32], samples: usize, epoch: u64) {
        // The gradient of a few samples is too noisy for a full step.
        let trust = (samples as f32 / 32.0).min(1.0);
        let rate = 0.8 * trust / (self.inputs as f32).sqrt() / (1.0 + 0.3 * epoch as f32);
        for ((weight, velocity), slope) in self
            .weights
            .iter_mut()
            .zip(&mut self.velocity)
            .zip(gradient)
        {
            // A velocity that decays to a subnormal number would slow every later step.
            *velocity = Some(MOMENTUM * *velocity + slope)
                .filter(|v| v.abs() > 1e-20)
                .unwrap_or(0.0);
            *weight -= rate * *velocity;
        }
    }

    fn first_layer_len(&self) -> usize {
        (self.inputs + 1) * HIDDEN
    }

    fn forward(&self, image: &[f32]) -> ([f32; HIDDEN], [f32; CLASSES]) {
        let (first, second) = self.weights.split_at(self.first_layer_len());
        let hidden = apply::<HIDDEN>(first, image).map(|unit| unit.max(0.0));
        (hidden, apply(second, &hidden))
    }
}

fn apply<const N: usize>(layer: &[f32], input: &[f32]) -> [f32; N] {
    let mut output = [0.0; N];
    for (row, &value) in layer.chunks_exact(N).zip(input.iter().chain(&[1.0])) {
        add_scaled(&mut output, row, value);
    }
    output
}

fn accumulate<const N: usize>(layer: &mut [f32], input: &[f32], error: &[f32; N]) {
    for (row, &value) in layer.chunks_exact_mut(N).zip(input.iter().chain(&[1.0])) {
        add_scaled(row, error, value);
    }
}

fn add_scaled(sum: &mut [f32], terms: &[f32], scale: f32) {
    if scale != 0.0 {
        sum.iter_mut()
            .zip(terms)
            .for_each(|(sum, term)| *sum += scale * term);
    }
}

fn softmax(scores: [f32; CLASSES]) -> [f32; CLASSES] {
    let top = scores.into_iter().fold(f32::MIN, f32::max);
    let odds = scores.map(|score| (score - top).exp());
    let total: f32 = odds.iter().sum();
    odds.map(|odds| odds / total)
}

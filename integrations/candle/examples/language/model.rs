//! A transformer of one block, in which a token attends only to its own document.

use candle_core::{D, DType, Device, Result, Tensor, Var};
use candle_nn::{Optimizer, SGD, ops};
use feedrail::Rng;

const WIDTH: usize = 64;

/// Plain SGD has no state, so the weights are all there is to save.
pub struct Model {
    optimizer: SGD,
    pub weights: [(&'static str, Var); 6],
}

impl Model {
    pub fn new(ids: usize, row_len: usize, device: &Device) -> Result<Self> {
        // candle cannot seed its generator on the CPU.
        let mut rng = Rng::new(0);
        let mut matrix = |rows: usize, columns: usize, bound: f32| {
            let values = (0..rows * columns).map(|_| rng.range(-bound..bound));
            Var::from_vec(values.collect(), (rows, columns), device)
        };
        let weights = [
            ("tokens", matrix(ids, WIDTH, 1.5)?),
            ("positions", matrix(row_len, WIDTH, 0.2)?),
            ("attention", matrix(WIDTH, 3 * WIDTH, 0.1)?),
            ("widen", matrix(WIDTH, 2 * WIDTH, 0.2)?),
            ("narrow", matrix(2 * WIDTH, WIDTH, 0.1)?),
            ("output", matrix(WIDTH, ids, 0.02)?),
        ];
        let optimizer = SGD::new(weights.iter().map(|(_, var)| var.clone()).collect(), 0.5)?;
        Ok(Self { optimizer, weights })
    }

    /// The logits of each next token, of shape `[rows, len, ids]`.
    fn logits(&self, tokens: &Tensor, positions: &Tensor) -> Result<Tensor> {
        let [by_id, by_position, attention, widen, narrow, output] =
            self.weights.each_ref().map(|(_, var)| var.as_tensor());
        let (rows, len) = tokens.dims2()?;
        let state = by_id.embedding(&tokens.flatten_all()?)?;
        let state = (state + by_position.embedding(&positions.flatten_all()?)?)?;

        let all = state.matmul(attention)?.reshape((rows, len, 3 * WIDTH))?;
        let part = |nth: usize| all.narrow(2, nth * WIDTH, WIDTH)?.contiguous();
        let scores = (part(0)?.matmul(&part(1)?.t()?)? / (WIDTH as f64).sqrt())?;
        let shares = ops::softmax(&(scores + attention_bias(positions)?)?, D::Minus1)?;
        let state = (state + shares.matmul(&part(2)?)?.flatten_to(1)?)?;

        let state = (&state + state.matmul(widen)?.relu()?.matmul(narrow)?)?;
        state.matmul(output)?.reshape((rows, len, ()))
    }

    /// Takes a step, and returns the mean loss as a tensor, so that nothing waits for the device.
    pub fn learn(&mut self, tokens: &Tensor, positions: &Tensor, mask: &Tensor) -> Result<Tensor> {
        let predicted = tokens.dim(1)? - 1;
        let logits = self.logits(tokens, positions)?.narrow(1, 0, predicted)?;
        let next = tokens.narrow(1, 1, predicted)?.unsqueeze(2)?.contiguous()?;
        let losses = ops::log_softmax(&logits, D::Minus1)?.gather(&next, 2)?;
        let mask = mask.narrow(1, 1, predicted)?;
        let loss = ((losses.squeeze(2)?.neg()? * &mask)?.sum_all()? / mask.sum_all()?)?;
        self.optimizer.backward_step(&loss)?;
        Ok(loss.detach())
    }
}

/// Hides from each token those that come after it, or before its document began.
fn attention_bias(positions: &Tensor) -> Result<Tensor> {
    let (rows, len) = positions.dims2()?;
    let places = Tensor::arange(0, len as i64, positions.device())?;
    let distances = places.unsqueeze(1)?.broadcast_sub(&places.unsqueeze(0)?)?;
    let distances = distances.broadcast_as((rows, len, len))?;
    let is_before_start = distances.broadcast_gt(&positions.unsqueeze(2)?)?;
    let is_hidden = is_before_start.maximum(&distances.lt(0i64)?)?;
    is_hidden.to_dtype(DType::F32)? * -1e9
}

//! A linear model, on the host or on a GPU.

#![allow(dead_code, reason = "no program uses all of it")]

use feedrail::prelude::*;

use crate::common::Result;
use crate::kernels::Kernels;

pub type Floats = DeviceTensor<f32>;

/// The model's operations on one device.
pub struct Linear(Option<Kernels>);

impl Linear {
    pub fn on(device: &Device) -> Result<Self> {
        let kernels = (!device.is_host()).then(|| Kernels::load(device));
        Ok(Self(kernels.transpose()?))
    }

    /// Writes the gradient of half the summed squared error to `out`.
    pub fn gradient(&self, x: &Floats, y: &Floats, weights: &Floats, out: &mut Floats) -> Result {
        if let Some(kernels) = &self.0 {
            return kernels.gradient(x, y, weights, out);
        }
        let (weights, sums) = (weights.host()?, out.host_mut()?);
        sums.fill(0.0);
        for (row, y) in x.host()?.rows().zip(y.host()?.iter()) {
            let guess: f32 = row.iter().zip(weights.iter()).map(|(x, w)| x * w).sum();
            let pairs = sums.iter_mut().zip(row);
            pairs.for_each(|(sum, x)| *sum += (guess - y) * x);
        }
        Ok(())
    }

    /// Adds `factor` times `part` to `sum`.
    pub fn add(&self, sum: &mut Floats, factor: f32, part: &Floats) -> Result {
        if let Some(kernels) = &self.0 {
            return kernels.add_times(sum, factor, part);
        }
        let pairs = sum.host_mut()?.iter_mut().zip(part.host()?.iter());
        pairs.for_each(|(sum, x)| *sum += factor * x);
        Ok(())
    }
}

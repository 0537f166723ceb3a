//! A network that values both actions, and double Q-learning to train it.

use feedrail::{HostBatch, Rng};

use crate::cartpole::Observation;

const HIDDEN: usize = 32;
const LEARNING_RATE: f32 = 3e-3;
const STEPS_PER_TARGET: u64 = 50;
const DISCOUNT: f32 = 0.98;

feedrail::sample! {
    /// An action, and where the next few steps led.
    #[derive(Clone)]
    pub struct Transition {
        pub before: Observation,
        pub action: u8,
        pub after: Observation,
        /// How many steps lie between `before` and `after`.
        pub steps: u8,
        pub has_failed: bool,
    }
}

/// The weights of one hidden unit: four from the observation, a bias, and one to each action.
type Unit = [f32; 7];
const BIAS: usize = 4;
const OUTPUTS: usize = 5;

fn activation(unit: &Unit, x: &[f32]) -> f32 {
    (unit[0] * x[0] + unit[1] * x[1] + unit[2] * x[2] + unit[3] * x[3] + unit[BIAS]).max(0.0)
}

#[derive(Clone, Copy)]
pub struct Network([Unit; HIDDEN]);

impl Network {
    const ZERO: Self = Self([[0.0; 7]; HIDDEN]);

    pub fn new(rng: &mut Rng) -> Self {
        let mut network = Self::ZERO;
        for unit in &mut network.0 {
            unit[..OUTPUTS].fill_with(|| rng.range(-1.0..1.0));
        }
        network
    }

    /// For each action, the discounted chance of a failure, as a negative number.
    fn values(&self, x: &[f32]) -> [f32; 2] {
        let mut values = [0.0; 2];
        for unit in &self.0 {
            let hidden = activation(unit, x);
            values[0] += hidden * unit[OUTPUTS];
            values[1] += hidden * unit[OUTPUTS + 1];
        }
        values
    }

    pub fn best_action(&self, x: &[f32]) -> u8 {
        let [left, right] = self.values(x);
        u8::from(right > left)
    }
}

pub struct Learner {
    pub network: Network,
    /// An older copy, which gives the values to learn from.
    target: Network,
    /// RMSProp's running mean of each weight's squared gradient.
    squares: Network,
    steps: u64,
}

impl Learner {
    pub fn new(network: Network) -> Self {
        Self {
            network,
            target: network,
            squares: Network::ZERO,
            steps: 0,
        }
    }

    pub fn step(&mut self, batch: &HostBatch<Transition>) {
        let mut gradient = Network::ZERO;
        for (row, (before, after)) in batch
            .before
            .chunks(4)
            .zip(batch.after.chunks(4))
            .enumerate()
        {
            let outcome = match batch.has_failed[row] {
                0 => self.target.values(after)[usize::from(self.network.best_action(after))],
                _ => -1.0,
            };
            let action = usize::from(batch.action[row]);
            let wanted = DISCOUNT.powi(batch.steps[row].into()) * outcome;
            let error = self.network.values(before)[action] - wanted;

            for (unit, slope) in self.network.0.iter().zip(&mut gradient.0) {
                let hidden = activation(unit, before);
                if hidden > 0.0 {
                    let blame = error * unit[OUTPUTS + action];
                    slope[OUTPUTS + action] += error * hidden;
                    slope[BIAS] += blame;
                    (0..BIAS).for_each(|input| slope[input] += blame * before[input]);
                }
            }
        }
        self.descend(&gradient);
    }

    fn descend(&mut self, gradient: &Network) {
        let weights = self.network.0.as_flattened_mut().iter_mut();
        let squares = self.squares.0.as_flattened_mut();
        for ((weight, square), slope) in weights.zip(squares).zip(gradient.0.as_flattened()) {
            *square += 0.01 * (slope * slope - *square);
            *weight -= LEARNING_RATE * slope / (square.sqrt() + 1e-4);
        }
        self.steps += 1;
        if self.steps.is_multiple_of(STEPS_PER_TARGET) {
            self.target = self.network;
        }
    }
}

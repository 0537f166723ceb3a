//! CartPole: keep a pole upright on a cart, by pushing the cart left or right.
//!
//! The equations and constants are those of Barto, Sutton and Anderson (1983).

use feedrail::Rng;

const GRAVITY: f32 = 9.8;
const POLE_MASS: f32 = 0.1;
const TOTAL_MASS: f32 = 1.1;
const HALF_POLE: f32 = 0.5;
const PUSH: f32 = 10.0;
const SECONDS_PER_STEP: f32 = 0.02;
const TRACK_END: f32 = 2.4;
const MAX_ANGLE: f32 = 12f32.to_radians();

/// An episode is cut off after this many steps. Its return is the number of steps that it lasted.
pub const MAX_STEPS: usize = 500;

/// The cart's position and speed, and the pole's angle and spin, each scaled to about ±1.
pub type Observation = [f32; 4];

pub struct CartPole {
    position: f32,
    speed: f32,
    angle: f32,
    spin: f32,
}

impl CartPole {
    pub fn new(rng: &mut Rng) -> Self {
        let mut near_zero = || rng.range(-0.05..0.05);
        Self {
            position: near_zero(),
            speed: near_zero(),
            angle: near_zero(),
            spin: near_zero(),
        }
    }

    pub fn observe(&self) -> Observation {
        [
            self.position / TRACK_END,
            self.speed / 2.0,
            self.angle / MAX_ANGLE,
            self.spin / 2.0,
        ]
    }

    pub fn has_failed(&self) -> bool {
        self.position.abs() > TRACK_END || self.angle.abs() > MAX_ANGLE
    }

    /// Action 0 pushes left, and action 1 right.
    pub fn step(&mut self, action: u8) {
        let force = if action == 0 { -PUSH } else { PUSH };
        let (sin, cos) = self.angle.sin_cos();
        let arm = POLE_MASS * HALF_POLE / TOTAL_MASS;
        let drive = force / TOTAL_MASS + arm * self.spin * self.spin * sin;
        let turning = (GRAVITY * sin - drive * cos) / (HALF_POLE * 4.0 / 3.0 - arm * cos * cos);

        self.position += self.speed * SECONDS_PER_STEP;
        self.speed += (drive - arm * turning * cos) * SECONDS_PER_STEP;
        self.angle += self.spin * SECONDS_PER_STEP;
        self.spin += turning * SECONDS_PER_STEP;
    }
}

//! A stage of your own: it gives each step's discounted return, from an episode's end backwards.

use feedrail::prelude::*;
use feedrail::{BoxError, Combinator, Held};

/// A reward, and whether the episode ends with it.
type Step = (f32, bool);

struct Returns {
    discount: f32,
}

impl Combinator<Step> for Returns {
    type Out = f32;
    type State = ();

    fn on_item(&self, steps: &mut Held<Step, f32>, _: &mut ()) -> Result<(), BoxError> {
        match steps.last() {
            Some((_, true)) => self.on_epoch_end(steps, &mut ()),
            _ => Ok(()),
        }
    }

    fn on_epoch_end(&self, steps: &mut Held<Step, f32>, _: &mut ()) -> Result<(), BoxError> {
        let mut total = 0.0;
        while !steps.is_empty() {
            let (reward, _) = steps.take_one(steps.len() - 1);
            total = reward + self.discount * total;
            steps.give(total);
        }
        Ok(())
    }
}

fn main() {
    let steps = || InMemory::from_iter((1..=5).map(|n| (1.0, n % 3 == 0))).pipeline();
    let returns = || steps().through(Returns { discount: 0.5 });
    println!("{:?}", feedrail::assert_resumes_everywhere(returns));
}

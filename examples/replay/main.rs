//! Learns CartPole from live actors, through a replay buffer.
//!
//! The actors send what they see into a channel, and wait when the learner is behind. An evaluator
//! hands the learner its steps in rounds, and pauses it to examine a policy that looks good.

mod cartpole;
#[path = "../common/mod.rs"]
mod common;
mod model;

use std::process::ExitCode;

use cartpole::{CartPole, MAX_STEPS, Observation};
use feedrail::prelude::*;
use feedrail::{ReplayBuffer, Rng};
use model::{Learner, Network, Transition};
use tokio::sync::{mpsc, watch};
use tokio::task::spawn_blocking;

const ACTORS: u64 = 4;
/// How often an actor takes a random action.
const EXPLORATION: f64 = 0.1;
/// How many steps a transition spans, unless its episode ends sooner.
const LOOKAHEAD: usize = 5;
const STEPS_PER_ROUND: u64 = 250;
const MAX_ROUNDS: u64 = 400;
/// The mean return at which training ends.
const GOAL: f64 = 400.0;

#[tokio::main]
async fn main() -> ExitCode {
    common::report(run().await)
}

async fn run() -> common::Result {
    let mut learner = Learner::new(Network::new(&mut Rng::new(0)));
    let (publisher, policy) = watch::channel(learner.network);
    let (sender, receiver) = mpsc::channel(256);
    for seed in 1..=ACTORS {
        tokio::spawn(act(Rng::new(seed), policy.clone(), sender.clone()));
    }
    drop(sender);

    let buffer = ReplayBuffer::new(50_000);
    let draws = Pipeline::from(receiver)
        .replay(&buffer)
        .min_len(1000)
        .ratio(8, 1);
    let mut batches = draws.batch(32).collate().prefetch(2);
    let control = batches.controller();
    control.limit(STEPS_PER_ROUND);
    let evaluator = tokio::spawn(async move {
        let best = evaluate(&control, policy).await;
        control.stop();
        best
    });

    while !batches.controller().resumed().await.is_over() {
        while let Some(batch) = batches.try_next().await? {
            learner.step(&batch);
            publisher.send_replace(learner.network);
        }
    }
    // The policy was chosen on other episodes, so these measure it fairly.
    let score = mean_return(evaluator.await??, 100, u64::MAX).await?;
    common::say(format!("return {score:.0}"))
}

/// Plays with the newest policy, and sends what happens, until the learner has gone.
async fn act(mut rng: Rng, policy: watch::Receiver<Network>, sender: mpsc::Sender<Transition>) {
    loop {
        let network = *policy.borrow();
        let (mut game, mut actions) = (CartPole::new(&mut rng), Vec::new());
        let mut seen: Vec<Observation> = vec![game.observe()];
        while !game.has_failed() && actions.len() < MAX_STEPS {
            let action = match rng.chance(EXPLORATION) {
                true => rng.range(0..2),
                false => network.best_action(&game.observe()),
            };
            game.step(action);
            actions.push(action);
            seen.push(game.observe());
        }
        for (start, &action) in actions.iter().enumerate() {
            let end = actions.len().min(start + LOOKAHEAD);
            let transition = Transition {
                before: seen[start],
                action,
                after: seen[end],
                steps: (end - start) as u8,
                has_failed: end == actions.len() && game.has_failed(),
            };
            if sender.send(transition).await.is_err() {
                return;
            }
        }
    }
}

/// Tries the policy after each round, and returns the first that reaches the goal.
async fn evaluate(
    learner: &Controller,
    policy: watch::Receiver<Network>,
) -> common::Result<Network> {
    for round in 1..=MAX_ROUNDS {
        if learner.changed(Status::Running).await.is_over() {
            break;
        }
        let (network, step) = (*policy.borrow(), learner.step());
        // The next round runs beside a quick trial.
        learner.resume();
        let trial = mean_return(network, 5, round).await?;
        common::say(format!("step {step}: trial {trial:.0}"))?;
        if trial >= GOAL {
            learner.pause();
            learner.quiet().await;
            let exam = mean_return(network, 50, MAX_ROUNDS + round).await?;
            common::say(format!("paused at step {}: exam {exam:.0}", learner.step()))?;
            if exam >= GOAL {
                return Ok(network);
            }
            learner.resume();
        }
    }
    Err(format!("no policy reached a mean return of {GOAL}").into())
}

/// Plays with no exploration, off the runtime's threads.
async fn mean_return(network: Network, episodes: u32, seed: u64) -> common::Result<f64> {
    let play = move || {
        let (mut rng, mut steps) = (Rng::new(seed), 0);
        for _ in 0..episodes {
            let mut game = CartPole::new(&mut rng);
            for _ in 0..MAX_STEPS {
                game.step(network.best_action(&game.observe()));
                steps += 1;
                if game.has_failed() {
                    break;
                }
            }
        }
        f64::from(steps) / f64::from(episodes)
    };
    Ok(spawn_blocking(play).await?)
}

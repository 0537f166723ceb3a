use std::num::NonZero;
use std::path::PathBuf;

/// Trains a small network on handwritten digits.
#[derive(clap::Parser)]
pub struct Flags {
    /// An MNIST-style folder to train on, in place of the built-in digits
    #[arg(long, value_name = "DIR")]
    pub data: Option<PathBuf>,

    /// Passes over the training data
    #[arg(long, value_name = "N", default_value_t = 40)]
    pub epochs: u64,

    /// Samples in a step
    #[arg(long, value_name = "N", default_value_t = 32)]
    pub batch: usize,

    /// Seeds the weights, the shuffle and the augmentation
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,

    /// Threads that augment; the result is the same for any number [default: tuned]
    #[arg(long, value_name = "N")]
    pub workers: Option<usize>,

    /// Steps between validations
    #[arg(long, value_name = "STEPS", default_value = "250")]
    pub mini_epoch: NonZero<u64>,

    /// Where to save the model and the data position; restored if it exists
    #[arg(long, value_name = "FILE")]
    pub checkpoint: Option<PathBuf>,

    /// Save and exit after this many steps of this run
    #[arg(long, value_name = "STEPS")]
    pub stop_after: Option<u64>,

    /// Append a JSON line for each step
    #[arg(long, value_name = "FILE")]
    pub log: Option<PathBuf>,

    /// At the end, print where the time went, to the standard error
    #[arg(long)]
    pub stats: bool,

    /// Write a timeline of the threads, which Perfetto opens
    #[arg(long, value_name = "FILE")]
    pub trace: Option<PathBuf>,
}

//! `LoaderOptions`, and reading them from a configuration file.

use std::collections::BTreeMap;

use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::error::warning;

/// The settings of a [`Loader`](super::Loader) that can come from a file.
///
/// They deserialize from their own names, or from a Hugging Face `TrainingArguments`.
///
/// | Field | `TrainingArguments` |
/// |---|---|
/// | `batch_size` | `per_device_train_batch_size` |
/// | `shuffle` | `train_sampling_strategy`, if `shuffle` itself is not given |
/// | `seed` | `data_seed`, or else `seed` |
/// | `epochs` | `num_train_epochs`, which must be a whole number |
/// | `workers` | `dataloader_num_workers` |
/// | `prefetch_factor` | `dataloader_prefetch_factor` |
/// | `drop_last` | `dataloader_drop_last` |
/// | `pin_memory` | `dataloader_pin_memory` |
///
/// torch's `num_workers` means `workers`, and `null` means the default.
///
/// The strategy `random` shuffles, and `sequential` does not. A loader knows no lengths, so
/// `group_by_length` and `batch_rebalance` only shuffle, and raise a [warning](crate::warnings).
/// So does the older `"group_by_length": true`. An unknown strategy is refused, unless `shuffle` is given.
///
/// To batch samples of similar lengths, build a pipeline with
/// [`batch_by_tokens`](crate::Pipeline::batch_by_tokens).
///
/// A loader counts only whole epochs. So a `num_train_epochs` of 2.5, or a `max_steps` above zero,
/// is refused unless the file has `epochs` too. Give it enough of those, and end the pipeline with
/// [`take`](crate::Pipeline::take).
///
/// `dataloader_persistent_workers`, `dataloader_in_order` and `dataloader_multiprocessing_context`
/// are accepted and change nothing, as workers are threads that persist and keep the order.
///
/// Any other key is ignored. But one that starts with `dataloader`, is one letter away from an
/// option, or is another name for one, such as `num_epochs`, is refused as a likely mistake.
///
/// ```
/// use feedrail::LoaderOptions;
///
/// let json = r#"{"learning_rate": 5e-5, "per_device_train_batch_size": 8, "seed": 42}"#;
/// let options: LoaderOptions = serde_json::from_str(json)?;
/// assert_eq!((options.batch_size, options.seed, options.pin_memory), (8, 42, true));
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LoaderOptions {
    /// The samples in a batch, on each rank. The default is 32.
    pub batch_size: usize,
    /// Whether each epoch has a new random order, which is the default.
    pub shuffle: bool,
    /// The seed of that order. The default is 0.
    pub seed: u64,
    /// The number of epochs. The default is 1.
    pub epochs: u64,
    /// How many batches load at once. With 0, the caller's thread loads them.
    ///
    /// The default is one for each core. If `prefetch_factor` is not set either, both start at
    /// their defaults and then tune themselves, as [`par_map`](crate::Pipeline::par_map) does.
    pub workers: Option<usize>,
    /// How many batches each worker may be ahead. The default is 2.
    pub prefetch_factor: Option<usize>,
    /// Whether to drop each epoch's last batch if it is short. The default is not to.
    pub drop_last: bool,
    /// Whether to copy to a GPU from pinned memory, which is the default.
    pub pin_memory: bool,
}

impl Default for LoaderOptions {
    fn default() -> Self {
        Self {
            batch_size: 32,
            shuffle: true,
            seed: 0,
            epochs: 1,
            workers: None,
            prefetch_factor: None,
            drop_last: false,
            pin_memory: true,
        }
    }
}

impl LoaderOptions {
    pub(super) fn config_error(&self) -> Option<&'static str> {
        let needs_workers = self.workers == Some(0) && self.prefetch_factor.is_some();
        needs_workers.then_some("`prefetch_factor` (`dataloader_prefetch_factor`) needs `workers` (`dataloader_num_workers`) above 0")
    }

    fn from_keys(mut keys: Keys) -> Result<Self, String> {
        let (default, shuffles) = (Self::default(), strategy_shuffles(&mut keys)?);
        let options = Self {
            batch_size: keys
                .take(["per_device_train_batch_size", "batch_size"])?
                .unwrap_or(default.batch_size),
            shuffle: keys
                .take(["shuffle"])?
                .or(shuffles)
                .unwrap_or(default.shuffle),
            seed: keys.take(["data_seed", "seed"])?.unwrap_or(default.seed),
            epochs: epochs(&mut keys)?.unwrap_or(default.epochs),
            workers: keys.take(["dataloader_num_workers", "workers", "num_workers"])?,
            prefetch_factor: keys.take(["dataloader_prefetch_factor", "prefetch_factor"])?,
            drop_last: keys
                .take(["dataloader_drop_last", "drop_last"])?
                .unwrap_or(default.drop_last),
            pin_memory: keys
                .take(["dataloader_pin_memory", "pin_memory"])?
                .unwrap_or(default.pin_memory),
        };
        keys.take::<bool, 2>(["dataloader_persistent_workers", "dataloader_in_order"])?;
        keys.take::<String, 1>(["dataloader_multiprocessing_context"])?;
        let is_ours = |key: &&String| is_meant_for_us(key);
        match (keys.0.keys().find(is_ours), options.config_error()) {
            (Some(key), _) => Err(format!(
                "`{key}` is not a loader option; see `LoaderOptions` for those there are"
            )),
            (None, Some(config_error)) => Err(config_error.to_owned()),
            (None, None) => Ok(options),
        }
    }
}

/// The number of epochs, which a `TrainingArguments` writes as a float.
fn epochs(keys: &mut Keys) -> Result<Option<u64>, String> {
    let (own, theirs) = (
        keys.take(["epochs"])?,
        keys.take::<f64, 1>(["num_train_epochs"])?,
    );
    if own.is_some() {
        return Ok(own);
    }
    // A `Trainer` ignores its number of epochs if it has a number of steps.
    let max_steps = keys.0.get("max_steps").and_then(Value::as_f64);
    match (max_steps.filter(|&steps| steps > 0.0), theirs) {
        (Some(steps), _) => Err(format!(
            "a `Loader` counts epochs, and not the {steps} of `max_steps`: give `epochs` enough \
             for them, and end the pipeline with `take({steps})`"
        )),
        (None, Some(epochs)) if epochs < 1.0 || epochs.fract() != 0.0 => Err(format!(
            "`num_train_epochs` is {epochs}, but a `Loader` runs one whole epoch or more: give \
             `epochs`, and end the pipeline early with `take`"
        )),
        (None, epochs) => Ok(epochs.map(|epochs| epochs as u64)),
    }
}

/// Whether the sampling strategy of a `TrainingArguments` shuffles, if one is given.
fn strategy_shuffles(keys: &mut Keys) -> Result<Option<bool>, String> {
    let strategy: Option<Value> = keys.take(["train_sampling_strategy"])?;
    let strategy = strategy.map(|value| match value {
        Value::String(name) => name,
        other => other.to_string(),
    });
    let is_grouped = keys.0.get("group_by_length") == Some(&Value::Bool(true));
    let older = is_grouped.then_some("group_by_length");
    match strategy.as_deref().or(older) {
        None => Ok(None),
        Some("random") => Ok(Some(true)),
        Some("sequential") => Ok(Some(false)),
        Some(strategy @ ("group_by_length" | "batch_rebalance")) => {
            warning!(
                "a `Loader` knows no lengths, so it ignores `{strategy}`; to batch samples of \
                 similar length, build a pipeline with `batch_by_tokens`"
            );
            Ok(Some(true))
        }
        Some(_) if keys.0.get("shuffle").is_some_and(Value::is_boolean) => Ok(None),
        Some(other) => Err(format!(
            "a `Loader` does not know the `train_sampling_strategy` {other:?}; give `random` \
                 or `sequential`, or set `shuffle`"
        )),
    }
}

/// Whether an unknown key looks like a misspelt option.
fn is_meant_for_us(key: &str) -> bool {
    const OPTIONS: [&str; 16] = [
        "epochs",
        "numepochs",
        "maxepochs",
        "trainepochs",
        "numtrainepochs",
        "maxtrainepochs",
        "numworkers",
        "dataseed",
        "batchsize",
        "shuffle",
        "workers",
        "prefetchfactor",
        "droplast",
        "pinmemory",
        "perdevicetrainbatchsize",
        "trainsamplingstrategy",
    ];
    let key = key.to_lowercase();
    let (first_word, joined) = (
        key.split('_').next().unwrap_or_default(),
        key.replace(['_', '-'], ""),
    );
    let is_near = |word: &str, name: &str| strsim::damerau_levenshtein(word, name) <= 1;
    joined.starts_with("dataloader")
        || is_near(first_word, "dataloader")
        || OPTIONS.iter().any(|name| is_near(&joined, name))
}

struct Keys(BTreeMap<String, Value>);

impl Keys {
    /// Removes and checks each of `names`, and returns the first that has a value.
    fn take<T: DeserializeOwned, const N: usize>(
        &mut self,
        names: [&str; N],
    ) -> Result<Option<T>, String> {
        names.into_iter().try_fold(None, |found: Option<T>, name| {
            let value = serde_json::from_value(self.0.remove(name).unwrap_or_default());
            Ok(found.or(value.map_err(|cause| format!("`{name}`: {cause}"))?))
        })
    }
}

impl<'de> Deserialize<'de> for LoaderOptions {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_keys(Keys(BTreeMap::deserialize(deserializer)?)).map_err(D::Error::custom)
    }
}

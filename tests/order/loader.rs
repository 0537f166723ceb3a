//! `Loader` and its options.

use feedrail::LoaderOptions;
use feedrail::prelude::*;

use crate::common::resume::assert_resumes_everywhere;
use crate::common::*;

#[test]
fn it_gives_the_batches_of_the_pipeline_that_it_stands_for() {
    let loader = Loader::new(numbers(10)).batch_size(4).epochs(2).seed(5);
    let expected = all(numbers(10)
        .shuffle()
        .epochs(2)
        .pipeline()
        .seed(5)
        .batch(4)
        .collate());
    for workers in [0, 1, 5] {
        assert_eq!(
            assert_resumes_everywhere(|| loader.clone().workers(workers).pipeline()),
            expected
        );
    }
    let on_device = loader.clone().device(&Device::host()).pipeline();
    assert_eq!(all(on_device.try_map(DeviceTensor::into_host)), expected);
    assert_eq!(all(loader.clone().drop_last(true).pipeline()).len(), 4);
    let second = loader
        .shuffle(false)
        .batch_size(2)
        .epochs(1)
        .rank(Rank::new(1, 2).unwrap());
    assert_eq!(
        all(second.pipeline().map(Tensor::into_vec)),
        [vec![1, 3], vec![5, 7], vec![9]]
    );
}

#[test]
fn no_workers_means_the_callers_thread() {
    let caller = std::thread::current().id();
    let is_caller = feedrail::from_fn(4, move |_| {
        feedrail::ok(std::thread::current().id() == caller)
    });
    let loader = Loader::new(is_caller).batch_size(4);
    assert_eq!(*all(loader.clone().workers(0).pipeline())[0], [1; 4]);
    assert_eq!(*all(loader.pipeline())[0], [0; 4]);
    assert_mentions(
        &error_of(loader.clone().workers(0).prefetch_factor(2).pipeline()),
        &["prefetch_factor", "workers"],
    );
    assert_mentions(
        &error_of(loader.prefetch_factor(0).pipeline()),
        &["prefetch_factor"],
    );
}

#[test]
fn options_come_from_training_arguments() {
    let read = serde_json::from_str::<LoaderOptions>;
    let options = read(
        r#"{"learning_rate": 1e-4, "report_to": [], "per_device_train_batch_size": 8, "seed": 42, "data_seed": 7,
            "dataloader_num_workers": 3, "dataloader_prefetch_factor": null, "dataloader_drop_last": true,
            "dataloader_persistent_workers": true, "dataloader_pin_memory": false}"#,
    )
    .unwrap();
    let mut expected = LoaderOptions::default();
    (expected.batch_size, expected.seed, expected.workers) = (8, 7, Some(3));
    (expected.drop_last, expected.pin_memory) = (true, false);
    assert_eq!(options, expected);
    assert_eq!(
        serde_json::from_value::<LoaderOptions>(serde_json::to_value(&options).unwrap()).unwrap(),
        options
    );
    assert_eq!(read(r#"{"seed": 42, "data_seed": null}"#).unwrap().seed, 42);
    for (json, key) in [
        (r#"{"dataloader_num_worker": 2}"#, "dataloader_num_worker`"),
        (
            r#"{"dataloader_pin_memory": "yes"}"#,
            "dataloader_pin_memory",
        ),
        (
            r#"{"dataloader_num_workers": -1}"#,
            "dataloader_num_workers",
        ),
        (
            r#"{"dataloader_num_workers": 0, "dataloader_prefetch_factor": 2}"#,
            "dataloader_prefetch_factor",
        ),
    ] {
        assert_mentions(&read(json).unwrap_err(), &[key]);
    }
}

#[test]
fn training_arguments_give_the_number_of_epochs() {
    let read = serde_json::from_str::<LoaderOptions>;
    for json in [
        r#"{"num_train_epochs": 3}"#,
        r#"{"num_train_epochs": 3.0, "max_steps": -1}"#,
        r#"{"num_train_epochs": 2.5, "max_steps": 5, "epochs": 3}"#,
    ] {
        let loader = Loader::new(numbers(64)).options(read(json).unwrap());
        assert_eq!(all(loader.pipeline()).len(), 6, "{json}");
    }
    for (json, cause) in [
        (r#"{"num_train_epochs": 2.5}"#, "is 2.5"),
        (r#"{"num_train_epochs": -1}"#, "is -1"),
        (
            r#"{"num_train_epochs": 3.0, "max_steps": 500}"#,
            "take(500)",
        ),
    ] {
        assert_mentions(&read(json).unwrap_err(), &[cause, "`epochs`"]);
    }
}

#[test]
fn newer_keys_are_accepted_and_near_misses_are_not() {
    let parse = serde_json::from_str::<feedrail::LoaderOptions>;
    let newer = r#"{"dataloader_in_order": true, "dataloader_multiprocessing_context": "fork",
        "dataset_num_proc": 2, "per_device_eval_batch_size": 8, "num_workers": 3}"#;
    assert_eq!(parse(newer).unwrap().workers, Some(3));
    for key in [
        "batchsize",
        "shufle",
        "num_epochs",
        "n_epochs",
        "max_epochs",
        "epoch",
        "num_train_epoch",
        "num_worker",
        "dataloder_num_workers",
        "per_device_train_batch_sise",
    ] {
        let error = serde_json::from_str::<feedrail::LoaderOptions>(&format!("{{\"{key}\": 1}}"));
        assert_mentions(&error.unwrap_err(), &[key]);
    }
}

#[test]
fn a_loader_that_would_drop_every_sample_says_so() {
    let loader = Loader::new(numbers(10))
        .batch_size(4)
        .drop_last(true)
        .rank(Rank::new(0, 4).unwrap());
    assert_mentions(
        &error_of(loader.pipeline()),
        &["10 samples", "global batch of 16"],
    );
}

#[test]
fn the_sampling_strategy_decides_the_order() {
    let read = |json: &str| serde_json::from_str::<LoaderOptions>(json);
    let is_in_order = |json: &str| {
        let loader = Loader::new(numbers(32)).options(read(json).unwrap());
        *all(loader.pipeline())[0] == list(0..32)
    };
    assert!(is_in_order(r#"{"train_sampling_strategy": "sequential"}"#));
    assert!(!is_in_order(r#"{"train_sampling_strategy": "random"}"#));
    assert!(is_in_order(
        r#"{"train_sampling_strategy": "random", "shuffle": false}"#
    ));
    for (json, strategy) in [
        (r#"{"group_by_length": true}"#, "group_by_length"),
        (
            r#"{"train_sampling_strategy": "batch_rebalance"}"#,
            "batch_rebalance",
        ),
    ] {
        assert!(!is_in_order(json));
        assert_mentions(&feedrail::warnings().concat(), &[strategy]);
    }
    for unknown in [r#""sorted""#, "4711"] {
        let key = format!(r#""train_sampling_strategy": {unknown}"#);
        assert_mentions(
            &read(&format!("{{{key}}}")).unwrap_err(),
            &[unknown, "shuffle"],
        );
        assert!(is_in_order(&format!(r#"{{{key}, "shuffle": false}}"#)));
    }
    let misspelt = read(r#"{"train_sampling_stratgy": "random"}"#);
    assert_mentions(&misspelt.unwrap_err(), &["stratgy"]);
}

#[test]
fn a_shuffled_checkpoint_goes_on_under_the_sequential_strategy_with_shuffle_set() {
    let open = |json: &str| {
        let options: LoaderOptions = serde_json::from_str(json).unwrap();
        let loader = Loader::new(numbers(96)).options(options);
        loader.pipeline().map(|batch| batch.to_vec())
    };
    let mut first = open("{}");
    take(&mut first, 1);
    let saved = first.checkpoint();
    let mut in_order = open(r#"{"train_sampling_strategy": "sequential"}"#);
    assert!(in_order.restore(&saved).is_err());
    let mut second = open(r#"{"train_sampling_strategy": "sequential", "shuffle": true}"#);
    second.restore(&saved).unwrap();
    assert_eq!(all(second), all(first));
}

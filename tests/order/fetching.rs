//! `AsyncDataset`.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use feedrail::prelude::*;
use feedrail::{AsyncDataset, BoxError};
use futures::TryStreamExt;
use tokio::time::{Instant, sleep};

use crate::common::resume::assert_resumes_everywhere;
use crate::common::*;

#[test]
fn the_order_and_the_checkpoints_are_those_of_a_data_set() {
    let rank = Rank::new(1, 3).unwrap();
    let (remote, local) = (
        || Remote(20).shuffle().epochs(2),
        numbers(20).shuffle().epochs(2),
    );
    let fetched = || remote().shard(rank).pipeline_async(4).seed(5).batch(2);
    let mut loaded = local.clone().shard(rank).pipeline().seed(5).batch(2);
    assert_eq!(fetched().remaining(), Some(8));
    assert_eq!(fetched().checkpoint(), loaded.checkpoint());
    assert_eq!(assert_resumes_everywhere(fetched), drain(&mut loaded));

    let padded = all(remote().shard_padded(rank).pipeline_async(4).batch(2));
    assert_eq!(
        padded,
        all(local.clone().shard_padded(rank).pipeline().batch(2))
    );
    let once = all(remote().shard_exactly_once(rank).pipeline_async(4));
    assert_eq!(once, all(local.shard_exactly_once(rank).pipeline()));
}

/// Each request takes a second. Sample 3 is missing, and the first request of all times out.
#[derive(Default)]
struct Service(Counter);

impl AsyncDataset for Service {
    type Item = usize;

    fn len(&self) -> usize {
        12
    }

    async fn load(&self, index: usize) -> Result<usize, BoxError> {
        let request = self.0.bump();
        sleep(Duration::from_secs(1)).await;
        match (request, index) {
            (0, _) => Err(io::Error::from(io::ErrorKind::TimedOut).into()),
            (_, 3) => Err("404".into()),
            _ => Ok(index),
        }
    }

    fn path(&self, index: usize) -> Option<PathBuf> {
        Some(format!("service/{index}").into())
    }
}

#[tokio::test(start_paused = true)]
async fn requests_are_bounded_and_a_time_out_is_tried_again() {
    let (service, began) = (Arc::new(Service::default()), Instant::now());
    let plan = service.clone().in_order();
    let mut samples = plan.pipeline_async(4).skip_errors(1).without_threads();
    assert_eq!(samples.try_next().await.unwrap(), Some(0));
    assert_eq!((service.0.get(), began.elapsed().as_secs()), (4 + 1 + 1, 2));
    assert_eq!(samples.try_collect::<Vec<_>>().await.unwrap().len(), 10);
    assert_eq!((service.0.get(), began.elapsed().as_secs()), (13, 4));
}

#[tokio::test(start_paused = true)]
async fn errors_and_places_name_the_path_and_a_bad_sample_can_be_replaced() {
    let samples = || {
        Service::default()
            .in_order()
            .pipeline_async(4)
            .without_threads()
    };
    let error = samples().try_collect::<Vec<_>>().await.unwrap_err();
    assert_eq!(error.to_string(), "load: sample 3, service/3: 404");
    let placed: Vec<_> = samples()
        .with_place()
        .replace_errors(9)
        .try_collect()
        .await
        .unwrap();
    assert_eq!(placed.len(), 12);
    for (index, place) in placed {
        assert_eq!(
            place.path().unwrap(),
            PathBuf::from(format!("service/{index}"))
        );
    }
}

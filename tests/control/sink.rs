//! `to_device`, `scatter` and `DeviceSink`, on the host device.

use feedrail::ErrorKind;
use feedrail::prelude::*;
use futures::{SinkExt, StreamExt};

use crate::common::resume::assert_resumes_everywhere;
use crate::common::*;

#[test]
fn the_host_device_copies_nothing() {
    let batch = Tensor::from(list(0..10));
    let start = batch.as_ptr();
    let mut parts = feedrail::scatter(batch, &vec![Device::host(); 4]).unwrap();
    let starts = parts.iter().map(|part| part.host().unwrap().as_ptr());
    assert!(starts.eq([0, 3, 6, 8].map(|row| start.wrapping_add(row))));
    parts[0].host_mut().unwrap().fill(7);
    assert_eq!(
        **Device::host().gather(&parts[..2]).unwrap().host().unwrap(),
        [7, 7, 7, 3, 4, 5]
    );

    let batch = Tensor::from(list(0..10));
    let start = batch.as_ptr();
    let whole = Device::host()
        .upload(batch)
        .unwrap()
        .into_host()
        .unwrap()
        .into_vec();
    assert_eq!(whole.as_ptr(), start);
}

#[test]
fn a_scattered_pipeline_resumes_everywhere() {
    let steps = assert_resumes_everywhere(|| {
        let named = numbers(7).epochs(2).pipeline().map(|n| (n, n.to_string()));
        let parts = named.batch(5).collate().scatter(&vec![Device::host(); 3]);
        parts.map(|parts| Vec::from_iter(parts.into_iter().map(|(_, names)| names.concat())))
    });
    assert_eq!(steps[..2], [vec!["01", "23", "4"], vec!["5", "6"]]);
}

#[test]
fn run_says_why_it_returned() {
    let (device, steps) = (Device::host(), Counter::default());
    let mut batches = numbers(4).epochs(3).batches(1).to_device(&device);
    let mut sink = DeviceSink::new(&device, |_| feedrail::ok(_ = steps.bump()));
    assert_eq!(
        sink.blocking_run(batches.by_ref().take(1)).unwrap(),
        Status::Running
    );
    assert_eq!(
        sink.blocking_run(batches.epoch()).unwrap(),
        Status::EpochEnd
    );
    batches.controller().limit(2);
    assert_eq!(
        sink.blocking_run(&mut batches).unwrap(),
        Status::LimitReached
    );
    batches.controller().stop();
    assert_eq!(
        (sink.blocking_run(&mut batches).unwrap(), steps.get()),
        (Status::Stopped, 6)
    );
}

#[tokio::test]
async fn it_is_a_sink_that_stays_failed() {
    let mut sink = DeviceSink::new(Device::host(), |n| failing(|n| n == 2)(n).map(drop));
    let error = numbers(9).pipeline().forward(&mut sink).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Sink);
    assert_mentions(&sink.flush().await.unwrap_err(), &["step: 2 is bad"]);
}

#[test]
fn wrong_settings_and_shapes_are_errors() {
    let (host, batches) = (Device::host(), || numbers(4).in_order().batches(2));
    assert_mentions(&error_of(batches().scatter(&[])), &["empty"]);
    assert_mentions(&error_of(batches().to_device(&host).depth(0)), &["depth"]);
    assert_mentions(
        &error_of(batches().to_device(&host).max_bytes(0)),
        &["byte bound"],
    );
    let mut shallow = DeviceSink::new(&host, |_| feedrail::ok(())).depth(0);
    assert_mentions(
        &shallow.blocking_run(&mut batches()).unwrap_err(),
        &["depth"],
    );
    assert_mentions(&"gpu0".parse::<Device>().unwrap_err(), &["gpu0", "cuda:N"]);

    let uneven = (Tensor::from(list(0..4)), Tensor::from(list(0..5)));
    assert_mentions(
        &feedrail::scatter(uneven, host.as_ref()).unwrap_err(),
        &["4 rows", "5"],
    );
    let odd = [[2, 3], [2, 4]].map(|shape| host.zeros::<u8>(&shape).unwrap());
    assert_mentions(&host.gather(&odd).unwrap_err(), &["part 1", "[2, 4]"]);
}

use feedrail::prelude::*;
use feedrail::{BoxPipeline, Error, Task, View};

use crate::cargo::{check, failed, succeeded};
use crate::common::*;

#[tokio::test]
#[allow(unused_imports, reason = "their presence is the test")]
async fn our_methods_win_with_all_three_stream_traits_imported() -> feedrail::Result<()> {
    use futures::{StreamExt as _, TryStreamExt as _};
    use tokio_stream::StreamExt as _;

    let source = futures::stream::iter(0..99).pipeline();
    let mut pipeline = source
        .map(|n| n + 1)
        .filter(|n| n % 2 == 0)
        .flat_map(|n| [n])
        .take(9)
        .boxed();
    assert_eq!(pipeline.next().await.transpose()?, Some(2));
    assert_eq!(pipeline.try_next().await?, Some(4));
    assert_eq!(pipeline.by_ref().take(1).next().await.transpose()?, Some(6));
    assert_eq!(pipeline.epoch().try_next().await?, Some(8));
    let borrowed = &mut pipeline;
    assert_eq!(borrowed.next().await.transpose()?, Some(10));
    assert_eq!(pipeline.try_collect::<Vec<_>>().await?, [12, 14, 16, 18]);
    Ok(())
}

/// Items that are not `Sync` or `Unpin` must not cost a pipeline its own traits.
const _: fn() = || {
    fn movable<T: Send + Unpin>() {}
    fn shareable<T: Send + Sync + 'static>() {}
    fn generic<S: Stage>() {
        movable::<Pipeline<S>>();
        movable::<View<'_, S>>();
        movable::<Task<S>>();
    }
    fn of<S: Stage>(_: Option<Pipeline<S>>) {
        generic::<S>();
    }
    of(None::<BoxPipeline<(std::cell::Cell<u8>, std::marker::PhantomPinned)>>);
    shareable::<(Controller, Checkpoint, Error, Tensor<f32>)>();
};

#[test]
fn a_checkpoint_that_could_not_be_exact_does_not_compile_and_says_why() {
    let data = "InMemory::new(vec![1u8]).pipeline()";
    succeeded(check(&format!(
        "{data}.par_map(|n| n).batch(2).checkpoint();"
    )));
    for pipeline in [
        "(0..9).pipeline().prefetch(2)".to_owned(),
        format!("{data}.par_map(|n| n).unordered().batch(2)"),
        format!("{data}.map_async(2, |n| async move {{ n }}).unordered()"),
        format!("{data}.batch(2).deadline(std::time::Duration::MAX)"),
        format!("{data}.boxed()"),
        format!("feedrail::merge([{data}])"),
        format!("feedrail::zip({data}, (0..9).pipeline())"),
        format!("{data}.replay(&feedrail::ReplayBuffer::new(1))"),
    ] {
        let message = failed(check(&format!("{pipeline}.checkpoint();")));
        assert_mentions(
            &message,
            &["cannot be checkpointed", "cannot seek", "depend on timing"],
        );
    }
}

#[test]
fn other_misuses_do_not_compile() {
    let replaced = failed(check("(0..9).pipeline().replace_errors(1);"));
    assert_mentions(&replaced, &["cannot draw a substitute"]);
    let split = failed(check("InMemory::new(vec![1]).shuffle().split(0.5, 0);"));
    assert_mentions(&split, &["no method named `split`"]);
}

#[test]
fn a_type_that_hides_checkpoints_says_what_to_write() {
    let program = |bound: &str| {
        let build = "InMemory::new(vec![1u8]).pipeline()";
        check(&format!(
            "fn data() -> Pipeline<impl {bound}<Item = u8>> {{ {build} }} data().batch(2).checkpoint();"
        ))
    };
    succeeded(program("Resume"));
    assert_mentions(
        &failed(program("Stage")),
        &["write `Resume` in place of `Stage`"],
    );
}

#[test]
fn a_struct_that_cannot_be_batched_says_what_to_do() {
    let (photo, data) = (
        "#[derive(Clone)] struct Photo { x: f32 }",
        "InMemory::new(vec![Photo { x: 0.0 }])",
    );
    for batches in [
        "pipeline().batch(2).collate()",
        "shuffle().batches(2)",
        "pipeline().map(|photo| (photo, 1u8)).batch(2).collate()",
    ] {
        let message = failed(check(&format!("{photo} let _ = {data}.{batches};")));
        assert_mentions(
            &message,
            &["cannot be stacked", "feedrail::sample! { ... }"],
        );
        let to_device = "to_device(&Device::host())";
        succeeded(check(&format!(
            "feedrail::sample! {{ {photo} }} let _ = {data}.{batches}.{to_device};"
        )));
    }
    let loader = failed(check(&format!(
        "{photo} let _ = Loader::new({data}).pipeline();"
    )));
    assert_mentions(&loader, &["feedrail::sample! { ... }"]);
    let unbatched = failed(check(&format!(
        "{photo} let _ = {data}.pipeline().to_device(&Device::host());"
    )));
    assert_mentions(&unbatched, &["`batch(n).collate()` before `to_device`"]);
}

#[tokio::test]
async fn the_adaptors_of_futures_are_not_shadowed() {
    use futures::StreamExt;

    let skipped = (0..3).pipeline().skip(1).chain((3..4).pipeline());
    let pairs = skipped
        .map(Result::unwrap)
        .zip(futures::stream::repeat('a'))
        .enumerate();
    assert_eq!(
        pairs.collect::<Vec<_>>().await,
        [(0, (1, 'a')), (1, (2, 'a')), (2, (3, 'a'))]
    );
}

#[test]
fn implementing_stage_does_not_compile_and_names_the_trait_to_use() {
    let message = failed(check(
        "struct Mine; impl Stage for Mine { type Item = u8; }",
    ));
    assert_mentions(
        &message,
        &["`Stage` is sealed", "`feedrail::Combinator`", "`through`"],
    );
}

use std::path::Path;

use feedrail::CheckpointFolder;
use feedrail::prelude::*;
use serde_json::json;

use crate::cargo::{failed, succeeded};
use crate::common::corpus::files_in;
use crate::common::*;
use crate::run::*;
use crate::samples::*;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/resume/fixtures");

#[test]
fn it_gives_each_source_of_a_mix_its_own_count_and_pass() {
    let source = |len| numbers(len).in_order().repeat().pipeline();
    let mut mix = feedrail::mix([("web", source(4), 3.0), ("code", source(50), 1.0)]);
    take(&mut mix, 40);
    let (folder, counts) = (Folder::new(), mix.mixed());
    let mut saves = CheckpointFolder::new(folder.path(), Rank::default());
    saves.start_afresh().unwrap();
    saves.save(&mix.checkpoint(), &[]).unwrap();
    let file = folder.path().join("run.ckpt");
    mix.checkpoint().save(&file).unwrap();
    for path in [&file, folder.path()] {
        let text = succeeded(run("checkpoint", path, &[]));
        let web = format!(
            "web has given {} items, and is in pass {}",
            counts[0],
            (counts[0] - 1) / 4
        );
        let code = format!("code has given {} items, and is in pass 0", counts[1]);
        assert_mentions(
            &text,
            &["step        40", "web: data set: length 4", &web, &code],
        );
    }
    let edited = std::fs::read_to_string(&file)
        .unwrap()
        .replace("\"step\":40", "\"step\":41");
    assert_mentions(
        &failed(run("checkpoint", folder.put("edited", edited), &[])),
        &["checksum"],
    );
}

#[test]
fn it_reads_every_stored_checkpoint_and_names_changes_and_lanes() {
    let stored = files_in(FIXTURES.as_ref(), "json").into_iter();
    for path in stored.filter(|path| path.to_string_lossy().contains("version-1")) {
        assert!(
            report("checkpoint", &path, &[], 0)["sources"] != json!([]),
            "{path:?}"
        );
    }
    let words = |name: &str| succeeded(run("checkpoint", Path::new(FIXTURES).join(name), &[]));
    let changes = [
        "weights were {\"web\":1.0}, which holds for 30 more items",
        "rows had 4 tokens",
    ];
    assert_mentions(&words("version-1-changed.json"), &changes);
    assert_mentions(
        &words("version-1-appended.json"),
        &["files were appended to a list of 1"],
    );
    assert_mentions(
        &words("version-1-dealt-lanes.json"),
        &["4 of 4, in passes 1 to 2"],
    );
    assert_mentions(&words("folder-version-1"), &["the newest is of 2 ranks"]);
}

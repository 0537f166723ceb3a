//! The `pretrain` example, as a launcher would run it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Output;

use crate::cargo::{example, failed, succeeded};
use crate::common::assert_mentions;
use crate::common::corpus::needs;

fn run(folder: &Path, rank: usize, world_size: usize, flags: &str) -> Output {
    let vars = [
        ("RANK", rank.to_string()),
        ("WORLD_SIZE", world_size.to_string()),
    ];
    example("pretrain")
        .current_dir(folder)
        .envs(vars)
        .args(flags.split(' '))
        .output()
        .unwrap()
}

/// Each step's rows, over all ranks, sorted.
fn steps(folder: &Path, world_size: usize, flags: &str) -> BTreeMap<u64, Vec<Vec<u32>>> {
    #[derive(serde::Deserialize)]
    struct Line {
        step: u64,
        rows: Vec<Vec<u32>>,
    }
    (0..world_size).for_each(|rank| {
        drop(succeeded(run(
            folder,
            rank,
            world_size,
            &format!("{flags} --log log"),
        )))
    });
    let mut steps = BTreeMap::<_, Vec<_>>::new();
    for line in std::fs::read_to_string(folder.join("log")).unwrap().lines() {
        let Line { step, rows } = serde_json::from_str(line).unwrap();
        steps.entry(step).or_default().extend(rows);
    }
    std::fs::remove_file(folder.join("log")).unwrap();
    steps.values_mut().for_each(|rows| rows.sort());
    steps
}

#[test]
fn it_resumes_on_other_world_sizes() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    std::fs::write(
        folder.join("a.bin"),
        Vec::from_iter((0..9001u16).flat_map(|n| (n % 997 * u16::from(n % 37 > 0)).to_le_bytes())),
    )
    .unwrap();
    std::fs::write(
        folder.join("b.jsonl"),
        String::from_iter((0..99).map(|n| format!("{{\"text\":\"line {n}\"}}\n"))),
    )
    .unwrap();
    for sources in [
        "--source a.bin:2 --source b.jsonl:1 --eos 0",
        "--source a.bin:1",
        "--seed 1",
    ] {
        let flags = |more: &str| format!("{sources} --length 32 --global-batch 8 {more}");
        let later = steps(folder, 4, &flags("--steps 70")).split_off(&51);
        let _ = std::fs::remove_dir_all(folder.join("at-50"));
        assert_eq!(
            steps(folder, 4, &flags("--steps 50 --save at-50")).len(),
            50
        );
        for world_size in [2, 8, 1] {
            assert!(
                steps(folder, world_size, &flags("--steps 70 --restore at-50")) == later,
                "{sources} on {world_size}"
            );
        }
    }
    assert_mentions(&failed(run(folder, 0, 1, "--restore at-50")), &["seed"]);
    let flags = "--seed 1 --length 32 --global-batch 8 --steps 60 --save at-50 --save-every 4";
    assert_eq!(steps(folder, 2, flags).len(), 10);
    let last = folder.join("at-50/attempt-2-ranks-2-from-50/step-60-again-1");
    std::fs::remove_file(last.join("rank-1.json")).unwrap();
    assert_mentions(
        &failed(run(folder, 0, 1, "--restore at-50")),
        &["step 60", "rank-1.json", "missing"],
    );
    assert_mentions(
        &failed(run(folder, 0, 16, "--steps 1")),
        &["8 lanes", "16 ranks"],
    );
    assert_mentions(&failed(run(folder, 0, 1, "--source a.bin:0")), &["weight"]);
}

#[test]
#[ignore = "needs FEEDRAIL_TOKENIZER, GPT-2's tokenizer.json"]
fn text_goes_through_gpt2s_tokenizer() {
    let tokenizer = needs("FEEDRAIL_TOKENIZER");
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.jsonl"), r#"{"text": "Hello world"}"#).unwrap();
    std::fs::copy(tokenizer, folder.path().join("gpt2")).unwrap();
    let flags =
        "--source a.jsonl:1 --tokenizer gpt2 --lanes 1 --length 4 --global-batch 1 --steps 1";
    assert_eq!(
        steps(folder.path(), 1, flags)[&1],
        [[15496, 995, 50256, 15496]]
    );
}

/// The run in `by-files` deals whole files to its lanes, and has a shuffle buffer.
#[test]
fn it_restores_a_run_that_deals_files_and_takes_very_uneven_data() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let lines = String::from_iter((0..99).map(|n| format!("{{\"text\":\"line {n}\"}}\n")));
    std::fs::write(folder.join("b.jsonl"), lines).unwrap();
    std::fs::create_dir(folder.join("old")).unwrap();
    std::fs::write(
        folder.join("old/rank-0.ckpt"),
        include_bytes!("by-files/rank-0.ckpt"),
    )
    .unwrap();
    let flags = "--source b.jsonl:1 --lanes 2 --length 8 --global-batch 2 --steps 4";
    let restored = steps(folder, 1, &format!("{flags} --restore old"));
    assert_eq!(
        restored[&4],
        [
            [108, 105, 110, 101, 32, 49, 57, 256],
            [108, 105, 110, 101, 32, 50, 256, 108]
        ]
    );

    let uneven = format!("{{\"text\":\"a\"}}\n{{\"text\":\"{}\"}}\n", "b".repeat(99));
    std::fs::write(folder.join("b.jsonl"), uneven).unwrap();
    assert_eq!(steps(folder, 1, flags).len(), 4);
}

/// With bytes for tokens, the whole documents in one lane's rows.
fn texts(steps: &BTreeMap<u64, Vec<Vec<u32>>>) -> Vec<String> {
    let tokens = Vec::from_iter(steps.values().flatten().flatten().copied());
    let documents = tokens.split_inclusive(|&id| id == 256);
    let whole = documents.filter_map(|ids| ids.strip_suffix(&[256]));
    Vec::from_iter(whole.map(|ids| String::from_iter(ids.iter().map(|&id| id as u8 as char))))
}

#[test]
fn a_restore_may_change_the_recipe() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let write = |path: &str, letter: char| {
        let lines = (0..40).map(|n| format!("{{\"text\":\"{letter}{n:02}\"}}\n"));
        std::fs::create_dir_all(folder.join(path).parent().unwrap()).unwrap();
        std::fs::write(folder.join(path), String::from_iter(lines)).unwrap();
    };
    write("lang=en/0.jsonl", 'a');
    let flags = |more: &str| format!("--lanes 1 --global-batch 1 {more}");
    succeeded(run(folder, 0, 1, &flags("--source lang=en:1 --steps 1")));
    let before = flags("--source web=lang=en:1 --length 7 --steps 5 --save at-5");
    let mut all = steps(folder, 1, &before);

    write("lang=en/1.jsonl", 'b');
    write("code.jsonl", 'c');
    let sources = "--source code=code.jsonl:1 --source web=lang=en:2";
    let after = flags(&format!("{sources} --length 9 --steps 99 --restore at-5"));
    let refusal = failed(run(folder, 0, 1, &after));
    assert_mentions(&refusal, &["weighting", "file list", "row length"]);
    assert_mentions(&refusal, &["--allow-changes"]);
    let after = format!("{after} --allow-changes");
    let mut later = steps(folder, 1, &after);
    assert!(later.values().flatten().all(|row| row.len() == 9));
    let skipping = steps(folder, 1, &format!("{after} --skip 3"));
    assert_eq!(skipping, later.clone().split_off(&9));
    all.append(&mut later);

    let (code, web): (Vec<_>, Vec<_>) = texts(&all).into_iter().partition(|t| t.starts_with('c'));
    let distinct = |texts: &[String]| BTreeSet::from_iter(texts).len();
    // The new file follows the rest of the first pass, and is shuffled into the second.
    let passes = [&web[..80], &web[80..], &code[..40]];
    assert_eq!(passes.map(distinct), [80, web.len() - 80, 40]);
    assert!(web[..40].iter().all(|text| text.starts_with('a')));

    let listing = format!("{after} --log log --log-documents");
    succeeded(run(folder, 0, 1, &listing));
    let log = std::fs::read_to_string(folder.join("log")).unwrap();
    assert_mentions(&log, &["code.jsonl, ", "1.jsonl, "]);
    let half_named = flags("--source web=lang=en:1 --source code.jsonl:1");
    succeeded(run(folder, 0, 1, &format!("{half_named} --weigh-tokens")));
}

#[cfg(feature = "parquet")]
#[test]
fn it_reads_parquet() {
    use std::sync::Arc;

    use arrow_array::{ArrayRef, Int32Array, RecordBatch, StringArray};

    let folder = tempfile::tempdir().unwrap();
    let written = Vec::from_iter((10..50).map(|n| format!("d{n}")));
    let columns: [(_, ArrayRef); 2] = [
        ("id", Arc::new(Int32Array::from_iter_values(10..50))),
        ("text", Arc::new(StringArray::from(written.clone()))),
    ];
    let table = RecordBatch::try_from_iter(columns).unwrap();
    let file = std::fs::File::create(folder.path().join("a.parquet")).unwrap();
    let mut writer = parquet::arrow::ArrowWriter::try_new(file, table.schema(), None).unwrap();
    writer.write(&table).unwrap();
    writer.close().unwrap();
    let flags = "--source web=a.parquet:1 --lanes 4 --length 8 --global-batch 4 --steps 7";
    let mut read = texts(&steps(folder.path(), 2, flags));
    read.sort();
    read.dedup();
    assert_eq!(read, written);
}

/// The run in `mapped` has no `tokenize` stage.
#[test]
fn it_restores_a_run_that_tokenised_in_a_map() {
    let folder = tempfile::tempdir().unwrap();
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let tokenizer = root.join("integrations/candle/tokenizer.json");
    std::fs::copy(tokenizer, folder.path().join("small")).unwrap();
    std::fs::create_dir(folder.path().join("old")).unwrap();
    let saved = include_bytes!("mapped/rank-0.ckpt");
    std::fs::write(folder.path().join("old/rank-0.ckpt"), saved).unwrap();
    let flags = "--tokenizer small --lanes 2 --length 8 --global-batch 2 --steps 9";
    let restored = steps(folder.path(), 1, &format!("{flags} --restore old"));
    #[rustfmt::skip]
    let expected = [
        [[77, 278, 352, 84, 89, 14, 0, 33], [283, 329, 289, 221, 86, 280, 270, 277]],
        [[14, 0, 51, 41, 35, 41, 46, 294], [273, 26, 199, 46, 79, 267, 354, 257]],
        [[26, 199, 46, 327, 14, 268, 325, 379], [352, 75, 311, 357, 7, 84, 27, 297]],
        [[257, 65, 85, 78, 84, 83, 14, 0], [319, 341, 302, 290, 278, 69, 26, 260]],
        [[38, 359, 335, 270, 73, 90, 276, 26], [87, 327, 12, 260, 87, 327, 1, 0]],
        [[54, 41, 50, 39, 41, 44, 350, 26], [199, 44, 319, 221, 282, 221, 75, 368]],
    ];
    assert_eq!(Vec::from_iter(restored.into_values()), expected);
}

#[test]
fn uneven_sources_can_grow_on_another_world_size() {
    let folder = tempfile::tempdir().unwrap();
    let write = |file: &str, text: &str| {
        for source in ["a", "b"].map(|name| folder.path().join(name)) {
            std::fs::create_dir_all(&source).unwrap();
            std::fs::write(source.join(file), text).unwrap();
        }
    };
    let line = |len: usize| format!("{{\"text\":\"{}\"}}\n", "b".repeat(len));
    let flags = "--source a=a:1 --source b=b:1 --lanes 2 --length 8 --global-batch 2";
    write("0.jsonl", &(line(1) + &line(99)));
    steps(folder.path(), 1, &format!("{flags} --steps 2 --save old"));
    write("1.jsonl", &line(5).repeat(99));
    let flags = format!("{flags} --steps 5 --restore old --allow-changes");
    assert_eq!(steps(folder.path(), 2, &flags).len(), 3);
}

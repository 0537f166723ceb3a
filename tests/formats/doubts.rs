//! Tar shards that are valid, but that their writers probably meant otherwise.

use std::path::Path;

use feedrail::formats::WebDataset;
use feedrail::prelude::*;
use tar::EntryType;

use crate::common::child::{child, child_case, passes};
use crate::common::resume::assert_resumes_everywhere;
use crate::common::*;
use crate::samples::*;
use crate::webdataset::outline;

/// Runs the calling test in a process of its own, and returns whether this is its parent. A
/// process keeps only 20 warnings of a kind, which other tests could use up.
fn is_rerun_alone() -> bool {
    let parent = child_case().is_none().then(|| passes(&mut child("alone")));
    parent.is_some()
}

fn warnings_about(path: &Path) -> String {
    let mut warnings = feedrail::warnings();
    warnings.retain(|warning| warning.contains(path.to_str().unwrap()));
    warnings.join("\n")
}

/// A member written as `name>target` is a link of the given kind, and any other holds `x`.
fn tar_with_links(members: &str, kind: EntryType) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for member in members.split(' ') {
        let mut header = tar::Header::new_gnu();
        header.set_size(u64::from(!member.contains('>')));
        match member.split_once('>') {
            Some((name, target)) => {
                header.set_entry_type(kind);
                archive.append_link(&mut header, name, target).unwrap();
            }
            None => archive.append_data(&mut header, member, &b"x"[..]).unwrap(),
        }
    }
    archive.into_inner().unwrap()
}

#[test]
fn a_link_is_named_in_a_warning_and_where_its_field_is_missed() {
    if is_rerun_alone() {
        return;
    }
    #[derive(Debug, serde::Deserialize)]
    #[allow(dead_code)]
    struct Photo {
        cls: String,
        jpg: String,
    }
    let (folder, far) = (Folder::new(), format!("{}/0.jpg", "d".repeat(120)));
    let members =
        format!("0.cls 0.jpg 1.cls>0.cls 1.jpg 2.cls>0.cls 2.jpg>0.jpg 3.cls 3.jpg>{far} 4.cls");
    for (name, kind) in [
        ("hard.tar", EntryType::Link),
        ("soft.tar", EntryType::Symlink),
    ] {
        let path = folder.put(name, tar_with_links(&members, kind));
        let shard = WebDataset::open(&path).unwrap();
        let samples = assert_resumes_everywhere(|| shard.clone().pipeline());
        assert_eq!(all(shard.indexed().unwrap().pipeline()), samples);
        let fault = |index: usize| samples[index].decode::<Photo>().unwrap_err().to_string();
        let link = "\"1.cls\" is a link to \"0.cls\"";
        assert_mentions(&warnings_about(&path), &[link, "--hard-dereference"]);
        assert_mentions(&fault(1), &["`cls`", link]);
        assert_mentions(&samples[2].field("jpg").unwrap_err(), &[&far]);
        assert!(!fault(1).contains("--sort") && fault(3).contains("--sort"));
        let outlines = Vec::from_iter(samples.into_iter().map(outline));
        assert_eq!(outlines, ["0 cls=x jpg=x", "1 jpg=x", "3 cls=x", "4 cls=x"]);
    }
}

#[test]
fn a_shard_with_no_sample_raises_a_warning() {
    if is_rerun_alone() {
        return;
    }
    let folder = Folder::new();
    let links = tar_with_links("0.jpg>/photos/0.jpg", EntryType::Symlink);
    for (index, bytes) in [links, tar([("README", "")]), vec![0; 1024]]
        .iter()
        .enumerate()
    {
        let path = folder.put(format!("{index}.tar"), bytes);
        assert_eq!(all(WebDataset::open(&path).unwrap().pipeline()), []);
        assert_mentions(&warnings_about(&path), &["holds no sample"]);
    }
    let path = folder.put("one.tar", tar([("0.jpg", "")]));
    let shard = WebDataset::open(&path).unwrap();
    assert_resumes_everywhere(|| shard.clone().pipeline());
    assert_eq!(
        all(shard
            .shard_exactly_once(Rank::new(1, 2).unwrap())
            .pipeline()),
        []
    );
    assert_eq!(warnings_about(&path), "");
}

#[test]
fn a_key_that_comes_back_raises_a_warning_however_late() {
    if is_rerun_alone() {
        return;
    }
    let folder = Folder::new();
    for (keys, again) in [(2, 2), (30_000, 50), (30_000, 0)] {
        let names = (0..keys)
            .map(|n| format!("{n}.jpg"))
            .chain((0..again).map(|n| format!("{n}.txt")));
        let path = folder.put(format!("{again}.tar"), tar(names.map(|name| (name, ""))));
        assert_eq!(
            all(WebDataset::open(&path).unwrap().pipeline()).len(),
            keys + again
        );
        let warnings = warnings_about(&path);
        assert_eq!(
            warnings.matches("came back").count(),
            again.min(1),
            "{warnings}"
        );
    }
}

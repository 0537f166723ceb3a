//! What no public call gives by itself: siblings, reads of any range, and the parts of a URL,
//! and a machine with no credentials.

#[path = "../../../tests/formats/hub_server.rs"]
mod hub_server;
#[path = "../../../tests/formats/server.rs"]
mod server;

#[cfg(feature = "tokenize")]
mod models;

use std::sync::Arc;
use std::time::Duration;

use hub_server::Hub;
use object_store::aws::{AmazonS3Builder, AwsCredential};
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::{CredentialProvider, ObjectStoreExt};
use server::{Reply, Server};

use super::fault::Fault;
use super::odd_keys::OddKeys;
use super::site::{Attempts, Site};
use super::{HubUrl, RemoteOptions};
use crate::Rng;
use crate::formats::Files;
use crate::io::Found;

/// The path and the content of the sibling of the first file.
fn sibling(files: &Files, name: &str) -> Option<(String, Vec<u8>)> {
    let file = files.0[0].sibling(name).unwrap()?;
    assert_eq!(file.found, files.0[0].found);
    let whole = 0..file.size;
    let bytes = file.read_ranges(&[whole]).unwrap().concat();
    Some((file.path.to_str().unwrap().to_owned(), bytes))
}

#[test]
fn a_sibling_in_a_store_may_have_any_name() {
    let store = Arc::new(InMemory::new());
    for key in ["d/e/a[1].idx", "d/e/a[1].bin"] {
        let path = Path::parse(key).unwrap();
        crate::sync::block_on(store.put(&path, key.into())).unwrap();
    }
    for (pattern, found) in [
        ("d/*/*.idx", Found::ByWildcard(2)),
        ("d/e", Found::InFolder(1)),
        ("d/e/a[1].idx", Found::ByName),
    ] {
        let files = Files::in_store(store.clone(), pattern).unwrap();
        assert_eq!(files.0[0].found, found);
        let expected = ("d/e/a[1].bin".to_owned(), b"d/e/a[1].bin".to_vec());
        assert_eq!(sibling(&files, "a[1].bin"), Some(expected));
        assert_eq!(sibling(&files, "b.bin"), None);
    }
}

#[test]
fn a_sibling_on_the_web_keeps_the_query_and_the_escapes() {
    let server = Server::start(|request| match &*request.target {
        "/o/d%2Fa%2Bb.idx?k=1" => Reply::file(request, b"index"),
        "/o/d%2Fa%2Bb.bin?k=1" => Reply::file(request, b"tokens"),
        _ => Reply::status(403),
    });
    let files = Files::find(format!("{}/o/d%2Fa%2Bb.idx?k=1", server.url)).unwrap();
    let expected = (format!("{}/o/d/a+b.bin", server.url), b"tokens".to_vec());
    assert_eq!(sibling(&files, "a+b.bin"), Some(expected));
    assert_eq!(sibling(&files, "c.bin"), None);
}

#[test]
fn a_sibling_on_the_hub_has_the_same_commit_and_cache() {
    let (hub, cache) = (Hub::start(), tempfile::tempdir().unwrap());
    hub.commit("main", [("d/a.idx", "index"), ("d/a.bin", "old")]);
    let options = RemoteOptions::new()
        .hub_offline(false)
        .hub_endpoint(&hub.api.url)
        .hub_token("dummy");
    let options = options.cache(cache.path(), 1 << 20);
    let files = options.find("hf://datasets/me/set/**/*.idx").unwrap();
    assert_eq!(files.0[0].found, Found::ByWildcard(2));
    hub.commit("main", [("d/a.bin", "new"), ("d/b.bin", "new")]);
    let expected = Some(("hf://datasets/me/set/d/a.bin".to_owned(), b"old".to_vec()));
    assert_eq!(sibling(&files, "a.bin"), expected);
    assert_eq!(sibling(&files, "b.bin"), None);
    hub.take_requests();
    assert_eq!(sibling(&files, "a.bin"), expected);
    assert!(hub.take_requests().is_empty());
}

#[test]
fn any_reads_give_the_files_bytes_with_a_cache_of_any_size() {
    let (store, mut rng) = (Arc::new(InMemory::new()), Rng::new(1));
    let size = (3 << 20) + 77;
    let bytes = Vec::from_iter((0..size).map(|_| rng.range(0..=u8::MAX)));
    crate::sync::block_on(store.put(&"a".into(), bytes.clone().into())).unwrap();
    for max_bytes in [None, Some(0), Some(2 << 20), Some(9 << 20)] {
        let (folder, options) = (tempfile::tempdir().unwrap(), RemoteOptions::new());
        let options =
            max_bytes.map_or(options.clone(), |bytes| options.cache(folder.path(), bytes));
        let (files, mut at) = (options.in_store(store.clone(), "a").unwrap(), 0u64);
        for _ in 0..300 {
            // Most ranges go on from the last, or overlap it, or leave a gap.
            let ranges = Vec::from_iter((0..rng.range(0..4)).map(|_| {
                let start = match rng.range(0..30) {
                    0 => rng.range(0..=size),
                    1 => 0,
                    2..10 => (at + rng.range(0..90_000)).saturating_sub(45_000).min(size),
                    _ => at,
                };
                at = size.min(start + (rng.range(0..1 << 20) >> rng.range(0..21)));
                start..at
            }));
            let expected = ranges
                .iter()
                .map(|range| &bytes[range.start as usize..range.end as usize]);
            let read = files.0[0].read_ranges(&ranges).unwrap();
            assert!(read.iter().eq(expected), "{ranges:?}");
        }
    }
}

#[test]
fn neighbours_share_requests_of_a_bounded_length() {
    let bytes: Arc<[u8]> = (0..=250).collect::<Vec<u8>>().repeat(200_000).into();
    let served = bytes.clone();
    let server = Server::start(move |request| Reply::range(request, &served));
    let files = Files::find(format!("{}/a", server.url)).unwrap();
    let ranges = Vec::from_iter((0..80).map(|n| n * 500_000..(n + 1) * 500_000));
    server.take_requests();
    assert!(files.0[0].read_ranges(&ranges).unwrap().concat() == bytes[..40_000_000]);
    assert_eq!(server.take_requests().len(), 3);
}

#[test]
fn any_hub_url_is_refused_or_splits_into_its_parts() {
    let words = [
        "/", "/", "/", "me", "set", "@", "refs/pr/", "%2F", "%ff", "..", "é", "*", "?",
    ];
    let (mut rng, mut accepted) = (Rng::new(2), 0);
    for _ in 0..50_000 {
        let rest = (0..rng.range(0..9)).map(|_| words[rng.range(0..words.len())]);
        let url = format!("hf://datasets/{}", String::from_iter(rest));
        if let Ok(HubUrl { root, pattern, .. }) = HubUrl::parse(&url) {
            let between = url
                .strip_prefix(root)
                .unwrap()
                .strip_suffix(pattern)
                .unwrap();
            assert!(between.trim_matches('/').is_empty(), "{url}");
            assert_eq!(HubUrl::parse(root).unwrap().root, root);
            accepted += 1;
        }
    }
    assert!(accepted > 100);
}

/// Stands for a machine that has no credentials, so that none are looked for.
#[derive(Debug)]
struct NoCredentials;

#[async_trait::async_trait]
impl CredentialProvider for NoCredentials {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let (store, source) = ("S3", "there is no role".into());
        Err(object_store::Error::Generic { store, source })
    }
}

#[tokio::test(start_paused = true)]
async fn without_credentials_the_error_says_how_to_read_a_public_bucket() {
    let server = Server::start(|_| Reply::status(500));
    let open = |is_public| {
        let settings = AmazonS3Builder::new()
            .with_endpoint(&server.url)
            .with_credentials(Arc::new(NoCredentials))
            .with_skip_signature(is_public);
        super::s3::open_with(settings, "public", Duration::MAX)
    };
    let error = open(false).await.err().unwrap().to_string();
    for advice in ["AWS_SKIP_SIGNATURE=true", "AWS_PROFILE"] {
        assert!(error.contains(advice), "{error}");
    }
    assert!(open(true).await.is_ok() && server.take_requests().is_empty());
}

#[tokio::test]
async fn a_profile_that_cannot_be_used_is_named() {
    let home = tempfile::tempdir().unwrap();
    let config = "[profile half]\naws_access_key_id = dummy\n[profile split]\nservices = mine\n";
    std::fs::create_dir(home.path().join(".aws")).unwrap();
    std::fs::write(home.path().join(".aws/config"), config).unwrap();
    for (name, cause) in [
        ("typo", "check AWS_PROFILE"),
        ("half", "gives no keys"),
        ("split", "set AWS_ENDPOINT_URL"),
    ] {
        let variables = reqsign_core::StaticEnv {
            home_dir: Some(home.path().into()),
            envs: [("AWS_PROFILE".to_owned(), name.to_owned())].into(),
        };
        // No client is built, and only the files above are read.
        let settings = super::s3::with_profile(AmazonS3Builder::new(), variables).await;
        let error = settings.err().unwrap().to_string();
        assert!(error.contains(name) && error.contains(cause), "{error}");
    }
}

#[test]
fn a_listing_loses_its_odd_keys_and_nothing_else_wherever_it_is_cut() {
    let keys = ["a/b", "a/", "é&lt;", "a//b", "a/../b", "a&#10;"];
    let object = |&key: &usize| format!("<Contents><Key>{}</Key></Contents>", keys[key]);
    for seed in 0..20 {
        let mut rng = Rng::new(seed);
        let all = Vec::from_iter((0..6).map(|_| rng.range(0..keys.len())));
        let listing = String::from_iter(all.iter().map(object));
        for (end, _) in listing.char_indices().chain([(listing.len(), ' ')]) {
            let (whole, mut odd) = (
                listing[..end].matches("</Contents>").count(),
                OddKeys::default(),
            );
            let start = String::from_iter(all[..whole].iter().map(object)).len();
            let plain = Vec::from_iter(all[..whole].iter().filter(|&&key| key < 3));
            let expected = String::from_iter(plain.iter().copied().map(object));
            assert_eq!(
                odd.take_from(&listing[..end]),
                expected + &listing[start..end]
            );
            assert_eq!(odd.0.len(), whole - plain.len());
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_longer_wait_also_holds_back_the_requests_that_are_waiting_already() {
    let (site, began) = (
        Site::new("site", Duration::MAX),
        tokio::time::Instant::now(),
    );
    let told_to_wait = async |mut attempts: Attempts<'_>, after, seconds| {
        tokio::time::sleep(Duration::from_secs(after)).await;
        let fault = Fault {
            wait: Some(Duration::from_secs(seconds)),
            ..Fault::of_status(http::StatusCode::TOO_MANY_REQUESTS)
        };
        attempts.failed(fault).await.unwrap();
        began.elapsed().as_secs()
    };
    let (first, second) = (Attempts::begin(&site).await, Attempts::begin(&site).await);
    let resumed = tokio::join!(told_to_wait(first, 0, 5), told_to_wait(second, 1, 60));
    assert_eq!(resumed, (61, 61));
}

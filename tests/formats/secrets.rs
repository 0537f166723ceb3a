//! Errors show no password or signature, and caches show no data to other users.

use feedrail::formats::{Files, Megatron, RemoteOptions, TextLines, TokenWidth, TokenWriter};
use feedrail::prelude::*;
use feedrail::vision::{ImageFolder, ImageList, JpegIndex};
use feedrail::{Error, Tokenizer};

use crate::common::*;
use crate::samples::*;
use crate::server::{Reply, Server};

#[track_caller]
fn assert_hides(error: Error, shown: &str) {
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |e| e.source());
    let texts = Vec::from_iter(causes.map(|cause| format!("{cause} {cause:?}")));
    assert!(!texts.concat().contains("SECRET"), "{texts:?}");
    assert_mentions(&error, &[shown]);
}

#[test]
fn what_takes_only_local_paths_hides_the_secrets_of_a_url() {
    let checkpoint = numbers(1).pipeline().checkpoint();
    for url in [
        "http://me:SECRET@127.0.0.1/a",
        "http://127.0.0.1/a?X-Amz-Signature=SECRET",
        "s3://KEY:SE/SECRET@127.0.0.1/a",
        "s3://127.0.0.1/a?X-Amz-Credential=SECRET/s3&X-Amz-Signature=SECRET",
    ] {
        for error in [
            Files::from_paths([url]).unwrap_err(),
            Tokenizer::open(url).unwrap_err(),
            ImageFolder::open(url).unwrap_err(),
            ImageFolder::unlabelled(url).unwrap_err(),
            ImageList::new(url, [("b.jpg", 0)]).unwrap_err(),
            ImageList::new("photos", [(url, 0)]).unwrap_err(),
            JpegIndex::on_disk(url, 9).unwrap_err(),
            TokenWriter::create(url, TokenWidth::U16).unwrap_err(),
            Checkpoint::load(url).unwrap_err(),
            Checkpoint::load_if_exists(url).unwrap_err(),
            checkpoint.save(url).unwrap_err(),
        ] {
            assert_hides(error, "://127.0.0.1/a");
        }
        let folder = Folder::new();
        folder.put("a.jpg", "");
        let some = ImageList::new(folder.path(), [(url, 0), ("a.jpg", 1)]).unwrap();
        assert_hides(error_of(some.pipeline()), "://127.0.0.1/a");
    }
    assert!(!feedrail::warnings().concat().contains("SECRET"));
}

#[test]
fn a_query_in_a_stores_url_is_refused_before_any_request() {
    use crate::common::child::{child_case, passes};

    if child_case().is_none() {
        let server = Server::start(|_| Reply::status(404));
        let mut command = crate::s3::child_without_variables("query");
        command
            .envs(["AWS_ENDPOINT", "AWS_ENDPOINT_URL", "HF_ENDPOINT"].map(|to| (to, &server.url)));
        command.envs(
            ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "HF_TOKEN"].map(|key| (key, "dummy")),
        );
        passes(command.env("AWS_ALLOW_HTTP", "true"));
        return assert!(server.take_requests().is_empty());
    }
    for url in [
        "s3://bucket/a.bin?X-Amz-Signature=SECRET",
        "s3://bucket/[a.bin?X-Amz-Signature=SECRET",
        "hf://datasets/owner/name/a.bin?token=SECRET",
    ] {
        assert_hides(Files::find(url).unwrap_err(), "takes no query");
        assert_hides(Megatron::open(url).unwrap_err(), "takes no query");
    }
}

#[test]
#[cfg(unix)]
fn a_cache_is_its_owners_unless_others_may_write_to_its_folder() {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::PermissionsExt;

    let server = Server::start(|request| Reply::file(request, b"a line\n"));
    for (mode, folders, files) in [
        (0o755, 0o700, 0o600),
        (0o1777, 0o700, 0o600),
        (0o2775, 0o2770, 0o660),
        (0o777, 0o777, 0o666),
    ] {
        let folder = Folder::new();
        fs::set_permissions(folder.path(), Permissions::from_mode(mode)).unwrap();
        let options = RemoteOptions::new().cache(folder.path().join("new"), 1 << 30);
        let found = options.find(format!("{}/a.txt", server.url)).unwrap();
        assert_eq!(all(TextLines::open(found).unwrap().pipeline()), ["a line"]);
        JpegIndex::on_disk(folder.path(), 1 << 20).unwrap();

        let cache = folder.path().join("new/feedrail-1");
        eventually(|| fs::read_dir(&cache).unwrap().count() == 2);
        let made = [folder.path(), cache.parent().unwrap(), &cache].map(fs::read_dir);
        let made = Vec::from_iter(made.into_iter().flatten().flatten().flatten());
        assert_eq!(made.len(), 6);
        for entry in made {
            let expected = if entry.path().is_dir() {
                folders
            } else {
                files
            };
            eventually(|| entry.metadata().unwrap().permissions().mode() & 0o7777 == expected);
        }
    }
}

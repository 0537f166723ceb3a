//! Reads a few small files of a model, such as those of its tokenizer.
//!
//! It asks for each file by name and lists no folder, so it also works through a mirror that serves
//! nothing but files.

use std::sync::Arc;
use std::{fs, io, slice};

use bytes::Bytes;
use futures::future::try_join_all;
use reqwest::{Method, Response, StatusCode};
use serde::Deserialize;
use tokio::sync::OnceCell;

use super::address::{HubUrl, is_hash};
use super::api::Hub;
use super::snapshot::Snapshot;
use crate::error::{Error, ErrorKind, Place, Result};
use crate::io::remote::fault::{Fault, Outcome, header};
use crate::io::remote::link::{Client, Link, Request, file_size, location, successful};
use crate::io::remote::object::{Object, Shared};
use crate::io::remote::options::RemoteOptions;
use crate::io::remote::source::Entry;
use crate::io::remote::web::probe;
use crate::io::wait::wait;

const MOST_BYTES: u64 = 256 << 20;

/// Reads `files` from one commit of a model. It gives `None` only for one that the commit lacks.
///
/// `name` is `OWNER/NAME[@REVISION]`, or an old name with no owner such as `gpt2`, with or without
/// `hf://` before it. It blocks, and may do so inside a runtime.
pub(crate) fn read_model_files<const N: usize>(
    name: &str,
    files: [&str; N],
    options: &RemoteOptions,
) -> Result<[Option<Bytes>; N]> {
    let url = HubUrl::of_model(name)?;
    let read = match Snapshot::is_wanted(options) {
        true => read_snapshot(&url, &files),
        false => download(&url, &files, options),
    };
    let read = read.map_err(|error| error.at(Place::file(url.root)))?;
    let mut read = read.into_iter();
    Ok(files.map(|_| read.next().flatten()))
}

fn place(url: &HubUrl<'_>, file: &str) -> Place {
    Place::file(format!("{}/{file}", url.root))
}

fn check_size(size: u64) -> Outcome<()> {
    match size {
        ..=MOST_BYTES => Ok(()),
        _ => Err(Fault::unusable(format!(
            "the file has {size} bytes, and the limit is {} MiB",
            MOST_BYTES >> 20
        ))),
    }
}

fn read_snapshot(url: &HubUrl<'_>, files: &[&str]) -> Result<Vec<Option<Bytes>>> {
    let snapshot = Snapshot::open(url, files)?;
    let read = |file: &str| {
        let (path, failed) = (snapshot.folder.join(file), |cause| {
            Error::new(ErrorKind::Io, cause)
        });
        match fs::metadata(&path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                snapshot.require_absent(file).map(|()| None)
            }
            found => {
                check_size(found.map_err(failed)?.len())?;
                Ok(Some(fs::read(&path).map_err(failed)?.into()))
            }
        }
    };
    (files.iter())
        .map(|file| read(file).map_err(|error| error.at(place(url, file))))
        .collect()
}

fn download(
    url: &HubUrl<'_>,
    files: &[&str],
    options: &RemoteOptions,
) -> Result<Vec<Option<Bytes>>> {
    let (entries, shared) = (wait(find(url, files, options))?, Shared::new(options));
    let read = |entry: Entry| {
        let (place, whole) = (place(url, &entry.key), 0..entry.size);
        let read = Object::new(entry, &shared).read_ranges(slice::from_ref(&whole));
        Ok(read.map_err(|error| error.at(place))?.remove(0))
    };
    (entries.into_iter())
        .map(|entry| entry.map(read).transpose())
        .collect()
}

/// The reply about the first file names the commit. The others are then asked for there, together.
async fn find(
    url: &HubUrl<'_>,
    files: &[&str],
    options: &RemoteOptions,
) -> Result<Vec<Option<Entry>>> {
    let Some(first) = files.first() else {
        return Ok(Vec::new());
    };
    let hub = Hub::new(url, Client::new()?, options)?;
    let head = Head::ask(&hub, &url.revision, first).await?;
    let commit = match &head.commit {
        None if head.is_missing() => {
            let cause = format!("the server has no such model or revision, or no {first} (404)");
            return Err(Fault::unusable(cause).into());
        }
        _ if is_hash(&url.revision) => url.revision.to_ascii_lowercase(),
        commit => commit.clone().unwrap_or_default(),
    };
    let model = &Model {
        hub: Arc::new(hub.pin(url, commit)?),
        contents: OnceCell::new(),
    };
    let mut head = Some(head);
    let found = files.iter().map(|file| {
        let found = model.find(file, head.take());
        async move { (found.await).map_err(|fault| Error::from(fault).at(place(url, file))) }
    });
    try_join_all(found).await
}

/// What the hub says of a file without sending it.
struct Head {
    /// The file's own headers, a 404, or a redirect to storage that describes the file.
    reply: Response,
    /// The commit that this reply named, or a redirect on the way to it.
    commit: Option<String>,
}

impl Head {
    async fn ask(hub: &Hub, revision: &str, file: &str) -> Outcome<Self> {
        let url = hub.file_url(revision, file)?;
        let request = Request {
            method: Method::HEAD,
            ..Request::default()
        };
        let attempt = || async {
            let mut commit = None;
            let is_enough = |reply: &Response| {
                if let Some(named) = header(reply.headers(), "x-repo-commit") {
                    commit = Some(named.to_owned());
                }
                stored_size(reply).is_some()
            };
            let reply = hub.client.send_until(&url, &request, is_enough).await?;
            let mut reply = hub.explain_refusal(reply)?;
            if reply.status() != StatusCode::NOT_FOUND && stored_size(&reply).is_none() {
                reply = successful(reply, file)?;
            }
            Ok(Self { reply, commit })
        };
        hub.site.ask(attempt).await
    }

    fn is_missing(&self) -> bool {
        self.reply.status() == StatusCode::NOT_FOUND
    }

    fn header(&self, name: &str) -> Option<&str> {
        header(self.reply.headers(), name)
    }
}

/// The size of a file, if the reply is a redirect to the storage that has it.
fn stored_size(reply: &Response) -> Option<u64> {
    let size = header(reply.headers(), "x-linked-size")?.parse().ok();
    size.filter(|_| reply.status().is_redirection())
}

/// One commit of a model, on the server.
struct Model {
    hub: Arc<Hub>,
    /// This is asked for only if a 404 leaves a doubt.
    contents: OnceCell<Contents>,
}

#[derive(Deserialize)]
struct Contents {
    #[serde(rename = "siblings")]
    files: Vec<Named>,
}

#[derive(Deserialize)]
struct Named {
    #[serde(rename = "rfilename")]
    path: String,
}

impl Model {
    /// Asks about `file`, unless `head` has the answer already.
    async fn find(&self, file: &str, head: Option<Head>) -> Outcome<Option<Entry>> {
        let (hub, commit) = (&self.hub, &self.hub.commit);
        let head = match head {
            Some(head) => head,
            None => Head::ask(hub, commit, file).await?,
        };
        if (head.commit.as_ref()).map_or(!head.is_missing(), |named| named != commit) {
            return Err(Fault::unusable(format!(
                "the reply is not of commit {commit}; check HF_ENDPOINT"
            )));
        }
        if head.is_missing() {
            if head.header("x-error-code") != Some("EntryNotFound") {
                self.require_absent(file).await?;
            }
            return Ok(None);
        }
        // An address that names a branch may have another file by now.
        let (reply, last) = (&head.reply, head.reply.url());
        let pinned = || last.path().contains(commit).then(|| last.clone());
        let target = location(last, reply)?.or_else(pinned);
        let link = Link::leading_to(hub.file_url(commit, file)?, target);
        let size = match stored_size(reply).or_else(|| file_size(reply)) {
            Some(size) => size,
            None => hub.site.ask(|| probe(&hub.client, &link)).await?.0,
        };
        check_size(size)?;
        let own_tag = || head.header("etag").filter(|_| reply.status().is_success());
        let tag = head.header("x-linked-etag").or_else(own_tag);
        let hash = tag.unwrap_or_default().trim_matches('"');
        Ok(Some(hub.entry(file, size, hash, link)))
    }

    /// Fails unless the commit's list of files lacks `file`. A 404 that gives no reason may mean
    /// only that a mirror does not have it.
    async fn require_absent(&self, file: &str) -> Outcome<()> {
        let ask = || self.hub.describe(&self.hub.commit);
        let doubt = match self.contents.get_or_try_init(ask).await {
            Ok(contents) if contents.files.iter().all(|named| named.path != file) => return Ok(()),
            Ok(_) => Fault::unusable("the model has this file, but the server answers 404"),
            Err(fault) => fault.with(
                "so the model's files cannot be listed, and the 404 for this one gives no reason",
            ),
        };
        Err(doubt.with("check HF_ENDPOINT, or download the model and open its folder"))
    }
}

//! A loopback stand-in for the Hugging Face hub, with the data set `me/set` and the model
//! `me/model`, which was once called `old`. The two have the same commits.
//!
//! Like the hub, it pages its listings, sends small files on to another of its own paths, and sends
//! large ones to a signed URL on another server. If that was asked for with a range, it is good
//! for no other. `fixtures/hub_client.py` reads from it with the hub's own client.

#![allow(dead_code, reason = "the crate's own tests use only a part of it")]

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::UNIX_EPOCH;

use serde_json::{Value, json};

use super::server::{Reply, Request, Server, hash, unescape};

/// Each file's hash and bytes, by its path.
type Commit = BTreeMap<String, (String, Arc<[u8]>)>;

#[derive(Default)]
pub struct State {
    commits: BTreeMap<String, Commit>,
    branches: BTreeMap<String, String>,
    storage_url: String,
    pub page_len: usize,
    /// The token that the data set needs, if it is private.
    pub token: Option<&'static str>,
    pub is_gated: bool,
    /// A signed URL works for as long as this stays the same.
    pub signature: u64,
    /// The seconds that a signed URL says it has.
    pub stated_life: u64,
}

pub struct Hub {
    pub api: Server,
    pub storage: Server,
    state: Arc<Mutex<State>>,
}

impl Hub {
    pub fn start() -> Self {
        let state = Arc::new(Mutex::new(State::default()));
        let serve = |answer: fn(&State, &Request) -> Reply| {
            let state = state.clone();
            Server::start(move |request| answer(&state.lock().unwrap(), request))
        };
        let (api, storage) = (serve(State::api), serve(State::storage));
        *state.lock().unwrap() = State {
            storage_url: storage.url.clone(),
            page_len: 1000,
            stated_life: 3600,
            ..State::default()
        };
        Self {
            api,
            storage,
            state,
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Adds or replaces files on a branch, and returns the new commit.
    pub fn commit(
        &self,
        branch: &str,
        files: impl IntoIterator<Item = (impl ToString, impl AsRef<[u8]>)>,
    ) -> String {
        let mut state = self.state();
        let mut commit = state
            .resolve(branch)
            .map(|found| found.1.clone())
            .unwrap_or_default();
        for (path, bytes) in files {
            commit.insert(
                path.to_string(),
                (hash(bytes.as_ref()), bytes.as_ref().into()),
            );
        }
        let sha = hash(&state.commits.len().to_le_bytes());
        state.commits.insert(sha.clone(), commit);
        state.branches.insert(branch.to_owned(), sha.clone());
        sha
    }

    /// The requests to both servers since the last call.
    pub fn take_requests(&self) -> Vec<Request> {
        [self.api.take_requests(), self.storage.take_requests()].concat()
    }
}

fn refusal(status: u16, code: &str) -> Reply {
    Reply::new(status, json!({"error": code}).to_string()).header("x-error-code", code)
}

fn is_in_git(path: &str) -> bool {
    let endings = [".md", ".txt", ".jinja", "_config.json"];
    endings.iter().any(|ending| path.ends_with(ending))
}

impl State {
    fn resolve(&self, revision: &str) -> Option<(&String, &Commit)> {
        let sha = self.branches.get(revision).map_or(revision, String::as_str);
        self.commits.get_key_value(sha)
    }

    fn api(&self, request: &Request) -> Reply {
        let is_allowed = self.token.is_none_or(|token| {
            request.header("authorization") == Some(&format!("Bearer {token}"))
        });
        if let Some(rest) = request.path().strip_prefix("/old/") {
            return Reply::status(307).header("location", format!("/me/model/{rest}"));
        }
        // Only the API has `/models` in its paths.
        let (name, written) = match request.path() {
            path if path.contains("/datasets/") => ("datasets/me/set", "/datasets/me/set"),
            path if path.starts_with("/api/") => ("models/me/model", "/models/me/model"),
            _ => ("models/me/model", "/me/model"),
        };
        let Some((before, after)) = request.path().split_once(written) else {
            return refusal(401, "RepoNotFound");
        };
        if !is_allowed && !self.is_gated {
            return refusal(401, "RepoNotFound");
        }
        let (verb, rest) = match before {
            "/api/resolve-cache" => ("cached", after.trim_start_matches('/')),
            _ => after
                .trim_start_matches('/')
                .split_once('/')
                .unwrap_or(("revision", "main")),
        };
        let (revision, escaped) = rest.split_once('/').unwrap_or((rest, ""));
        let Some((sha, files)) = self.resolve(&unescape(revision)) else {
            return refusal(404, "RevisionNotFound");
        };
        let path = unescape(escaped);
        let reply = match (before, verb, files.get(&path)) {
            ("/api", "revision", _) => {
                let siblings = Vec::from_iter(files.keys().map(|path| json!({"rfilename": path})));
                let id = name.split_once('/').unwrap().1;
                Reply::new(
                    200,
                    json!({"id": id, "sha": sha, "siblings": siblings}).to_string(),
                )
            }
            ("/api", "tree", _) => self.tree(request, files, &path),
            _ if !is_allowed => refusal(403, "GatedRepo"),
            (_, "cached", Some((_, bytes))) => Reply::file(request, bytes),
            ("", "resolve", Some(_)) if is_in_git(&path) => Reply::status(307).header(
                "location",
                format!("/api/resolve-cache/{name}/{sha}/{escaped}"),
            ),
            ("", "resolve", Some((oid, bytes))) => {
                let (storage, signature) = (&self.storage_url, self.signature);
                let now = UNIX_EPOCH.elapsed().unwrap().as_secs();
                let (life, range) = (self.stated_life, request.header("range").unwrap_or(""));
                let query = format!(
                    "X-Amz-Expires={life}&Expires={}&Range={range}&Signature={signature}",
                    now + life
                );
                Reply::status(302)
                    .header("location", format!("{storage}/{oid}?{query}"))
                    .header("x-linked-etag", format!("\"{oid:0>64}\""))
                    .header("x-linked-size", bytes.len())
            }
            _ => refusal(404, "EntryNotFound"),
        };
        reply.header("x-repo-commit", sha)
    }

    fn tree(&self, request: &Request, files: &Commit, folder: &str) -> Reply {
        let is_recursive = request
            .query("recursive")
            .is_some_and(|value| value.eq_ignore_ascii_case("true"));
        let prefix = if folder.is_empty() {
            String::new()
        } else {
            format!("{folder}/")
        };
        let mut entries = BTreeMap::<&str, Value>::new();
        for (path, (oid, bytes)) in files.iter().filter(|file| file.0.starts_with(&prefix)) {
            for (end, _) in path
                .match_indices('/')
                .filter(|(end, _)| *end >= prefix.len())
            {
                let path = &path[..end];
                entries.insert(path, json!({"type": "directory", "oid": hash(path.as_bytes()), "size": 0, "path": path}));
            }
            let mut file = json!({"type": "file", "oid": oid, "size": bytes.len(), "path": path});
            if !is_in_git(path) {
                file["lfs"] =
                    json!({"oid": format!("{oid:0>64}"), "size": bytes.len(), "pointerSize": 130});
            }
            entries.insert(path, file);
        }
        entries.retain(|path, _| is_recursive || !path[prefix.len()..].contains('/'));
        if entries.is_empty() {
            return refusal(404, "EntryNotFound");
        }
        let start = request
            .query("cursor")
            .map_or(0, |cursor| cursor.parse().unwrap());
        let (page, end) = (
            entries.values().skip(start).take(self.page_len),
            start + self.page_len,
        );
        let reply = Reply::new(200, Value::from_iter(page.cloned()).to_string());
        let (host, path) = (request.header("host").unwrap(), request.path());
        let next = format!("http://{host}{path}?recursive={is_recursive}&cursor={end}");
        match end < entries.len() {
            true => reply.header("link", format!("<{next}>; rel=\"next\"")),
            false => reply,
        }
    }

    fn storage(&self, request: &Request) -> Reply {
        let mut files = self.commits.values().flat_map(Commit::values);
        let is_signed = request.query("Signature") == Some(&self.signature.to_string());
        let range = request.query("Range").map(unescape).unwrap_or_default();
        if !range.is_empty() && request.header("range") != Some(&range) {
            return Reply::new(403, "Auth failed: invalid range");
        }
        match files.find(|(oid, _)| *oid == request.path()[1..]) {
            Some((_, bytes)) if is_signed => {
                Reply::range(request, bytes).header("etag", "\"other\"")
            }
            _ => Reply::status(403),
        }
    }
}

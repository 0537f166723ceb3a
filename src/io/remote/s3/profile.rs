//! Takes from an AWS profile what the `AWS_*` variables leave open.
//!
//! `reqsign` reads the files and gets the keys. It does no I/O itself, so `Machine` does it.

use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use aws_lc_rs::{digest, hmac};
use bytes::Bytes;
use object_store::CredentialProvider;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key, AwsCredential};
use reqsign_aws_core::{Credential, DefaultCredentialProvider, Profile, SharedConfig};
use reqsign_core::crypto::CryptoProvider;
use reqsign_core::{
    CommandExecute, CommandOutput, Context, Env, FileRead, HttpSend, ProvideCredential,
    SigningCredential,
};
use tokio::sync::Mutex;

use crate::error::{Error, Result};
use crate::io::remote::fault::{Fault, FaultKind, Outcome};

/// A profile has keys, or says how to get them, if it has one of these.
const SOURCES_OF_KEYS: [&str; 5] = [
    "aws_access_key_id",
    "credential_process",
    "role_arn",
    "sso_session",
    "sso_start_url",
];

/// Adds the region, the endpoint and the keys of the profile that `variables` choose, where
/// `settings` have none.
pub(in crate::io::remote) async fn with_profile(
    mut settings: AmazonS3Builder,
    variables: impl Env,
) -> Result<AmazonS3Builder> {
    let has = |keys: &[Key]| (keys.iter()).any(|key| settings.get_config_value(key).is_some());
    let has_region = has(&[Key::Region]);
    let has_endpoint = has(&[Key::Endpoint, Key::S3Endpoint]);
    let needs_keys = !is_public(&settings)
        && !has(&[
            Key::AccessKeyId,
            Key::SecretAccessKey,
            Key::WebIdentityTokenFile,
        ]);
    let context = (Context::new().with_env(variables).with_crypto(Machine))
        .with_file_read(Machine)
        .with_command_execute(Machine)
        .with_http_send(Machine);
    let profile = (SharedConfig::new().load(&context).await).map_err(|cause| {
        Error::config(format!(
            "check ~/.aws/config and ~/.aws/credentials: {cause}"
        ))
    })?;
    let refuse = |cause: &str| {
        let name = profile.name();
        Err(Error::config(format!("the AWS profile {name:?} {cause}")))
    };
    if let Some(region) = profile.get("region").filter(|_| !has_region) {
        settings = settings.with_region(region);
    }
    if !has_endpoint && profile.get("services").is_some() {
        return refuse("has `services`, which are not read; set AWS_ENDPOINT_URL");
    }
    if let Some(endpoint) = profile.get("endpoint_url").filter(|_| !has_endpoint) {
        settings = settings.with_endpoint(endpoint);
    }
    if needs_keys && SOURCES_OF_KEYS.iter().any(|key| profile.get(key).is_some()) {
        let keys = ProfileKeys::new(&profile, context);
        // This may wait for a person, so it must not count as a server's silence.
        keys.current().await.map_err(Error::config)?;
        return Ok(settings.with_credentials(Arc::new(keys)));
    }
    // A misspelled name must not lead to the machine's own role.
    let is_named = !["", "default"].contains(&profile.name());
    if needs_keys && is_named && profile.get("region").is_none() {
        return refuse("is missing, or has neither keys nor a region; check AWS_PROFILE");
    }
    Ok(settings)
}

pub(super) fn is_public(settings: &AmazonS3Builder) -> bool {
    (settings.get_config_value(&Key::SkipSignature))
        .is_some_and(|value| ["1", "true", "on", "yes", "y"].contains(&&*value.to_lowercase()))
}

/// The keys of a profile, which are renewed shortly before they expire.
#[derive(Debug)]
struct ProfileKeys {
    name: String,
    provider: DefaultCredentialProvider,
    context: Context,
    last: Mutex<Option<Credential>>,
}

impl ProfileKeys {
    fn new(profile: &Profile, context: Context) -> Self {
        let sources = DefaultCredentialProvider::builder();
        // Only a role may start from the machine's own keys. Nothing may fall back on them.
        let sources = match profile.get("role_arn") {
            Some(_) => sources,
            None => sources.no_ecs().no_imds(),
        };
        Self {
            name: profile.name().to_owned(),
            provider: sources.build(),
            context,
            last: Mutex::default(),
        }
    }

    async fn current(&self) -> Outcome<Credential> {
        let mut last = self.last.lock().await;
        if let Some(keys) = last.as_ref().filter(|keys| keys.is_valid()) {
            return Ok(keys.clone());
        }
        let fault = match self.provider.provide_credential(&self.context).await {
            Ok(Some(keys)) => return Ok(last.insert(keys).clone()),
            Ok(None) => Fault::unusable("they are incomplete, or its `credential_process` failed"),
            Err(cause) if cause.is_retryable() => Fault::new(FaultKind::Passing, cause.to_string()),
            Err(cause) => Fault::unusable(cause.to_string()),
        };
        let message = format!("the AWS profile {:?} gives no keys: {fault}", self.name);
        Err(Fault { message, ..fault })
    }
}

#[async_trait]
impl CredentialProvider for ProfileKeys {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let keys = (self.current().await).map_err(|fault| object_store::Error::Generic {
            store: "S3",
            source: fault.into(),
        })?;
        Ok(Arc::new(AwsCredential {
            key_id: keys.access_key_id,
            secret_key: keys.secret_access_key,
            token: keys.session_token,
        }))
    }
}

#[derive(Debug)]
struct Machine;

impl FileRead for Machine {
    async fn file_read(&self, path: &str) -> reqsign_core::Result<Vec<u8>> {
        Ok(std::fs::read(path)?)
    }
}

impl CommandExecute for Machine {
    async fn command_execute<'a>(
        &'a self,
        program: &'a str,
        args: &'a [&'a str],
    ) -> reqsign_core::Result<CommandOutput> {
        let mut command = Command::new(program);
        command.args(args).stderr(Stdio::inherit());
        let output = tokio::task::spawn_blocking(move || command.output());
        let output = output.await.map_err(std::io::Error::from)??;
        Ok(CommandOutput {
            status: output.status.code().unwrap_or(-1),
            stdout: output.stdout,
            stderr: output.stderr,
        })
    }
}

impl HttpSend for Machine {
    async fn http_send(
        &self,
        request: http::Request<Bytes>,
    ) -> reqsign_core::Result<http::Response<Bytes>> {
        let exchange = async {
            let client = reqwest::Client::builder().timeout(Duration::from_secs(30));
            let reply = client.build()?.execute(request.try_into()?).await?;
            let (status, headers) = (reply.status(), reply.headers().clone());
            let mut whole = http::Response::new(reply.bytes().await?);
            (*whole.status_mut(), *whole.headers_mut()) = (status, headers);
            Ok(whole)
        };
        exchange.await.map_err(|fault: Fault| {
            reqsign_core::Error::unexpected(fault.message).set_retryable(true)
        })
    }
}

impl CryptoProvider for Machine {
    fn sha1(&self, input: &[u8]) -> reqsign_core::Result<[u8; 20]> {
        array(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, input))
    }

    fn sha256(&self, input: &[u8]) -> reqsign_core::Result<[u8; 32]> {
        array(digest::digest(&digest::SHA256, input))
    }

    fn hmac_sha1(&self, key: &[u8], input: &[u8]) -> reqsign_core::Result<[u8; 20]> {
        let key = hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, key);
        array(hmac::sign(&key, input))
    }

    fn hmac_sha256(&self, key: &[u8], input: &[u8]) -> reqsign_core::Result<[u8; 32]> {
        array(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), input))
    }
}

fn array<const N: usize>(hash: impl AsRef<[u8]>) -> reqsign_core::Result<[u8; N]> {
    let array = hash.as_ref().try_into();
    array.map_err(|_| reqsign_core::Error::unexpected("a hash has the wrong length"))
}

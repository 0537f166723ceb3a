//! Sets up a bucket from the `AWS_*` variables.

use std::time::Duration;

use async_trait::async_trait;
use futures::TryFutureExt;
use http::{StatusCode, Uri};
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
    ReqwestConnector,
};
use object_store::{ClientConfigKey, ClientOptions, RetryConfig};
use url::Url;

use super::fault::{Fault, FaultKind, header};
use super::link::escape;
use super::site::Site;
use super::store::Store;
use crate::error::{Error, Result};

/// For how long a service that gives credentials may fail, when a bucket is opened. Most machines
/// have none, so this is short.
const CREDENTIALS_DEADLINE: Duration = Duration::from_secs(10);

const NO_CREDENTIALS: &str = "there are no AWS credentials. To read a public bucket, set \
    AWS_SKIP_SIGNATURE=true. For any other, set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY: AWS \
    profiles (AWS_PROFILE and ~/.aws) are not read";

pub(in crate::io) async fn open_bucket(name: &str, deadline: Duration) -> Result<Store> {
    open_with(AmazonS3Builder::from_env(), name, deadline).await
}

pub(super) async fn open_with(
    settings: AmazonS3Builder,
    name: &str,
    deadline: Duration,
) -> Result<Store> {
    let no_retries = RetryConfig {
        max_retries: 0,
        ..RetryConfig::default()
    };
    let mut builder = settings
        .with_bucket_name(name)
        .with_retry(no_retries)
        .with_http_connector(Connector);
    let endpoint = (builder.get_config_value(&AmazonS3ConfigKey::S3Endpoint))
        .or_else(|| builder.get_config_value(&AmazonS3ConfigKey::Endpoint));
    let region = builder.get_config_value(&AmazonS3ConfigKey::Region);
    check_address(name, endpoint.as_deref(), region.as_deref())?;
    let endpoint = endpoint.unwrap_or_default();
    if endpoint.starts_with("http://") {
        let key = AmazonS3ConfigKey::Client(ClientConfigKey::AllowHttp);
        builder = builder.with_config(key, "true");
    }
    let is_public = (builder.get_config_value(&AmazonS3ConfigKey::SkipSignature))
        .is_some_and(|value| ["1", "true", "on", "yes", "y"].contains(&&*value.to_lowercase()));
    let bucket = builder.build().map_err(|cause| {
        Error::config(format!("check the AWS_* variables: {}", Fault::from(cause)))
    })?;
    if !is_public {
        check_credentials(&bucket, deadline).await?;
    }
    let site = Site::new(format!("s3://{name}"), deadline);
    Ok(Store::of_bucket(bucket, format!("{endpoint}/{name}"), site))
}

/// The store panics when it signs a request whose address is malformed.
fn check_address(bucket: &str, endpoint: Option<&str>, region: Option<&str>) -> Result<()> {
    let is_web = |url: &str| {
        let is_whole = Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
        // Only the second refuses spaces and line breaks.
        is_whole && Uri::try_from(url).is_ok()
    };
    let fault = if endpoint.is_some_and(|endpoint| !is_web(endpoint)) {
        "the store's address (AWS_ENDPOINT_URL or AWS_ENDPOINT) is no http(s) URL"
    } else if region.is_some_and(|region| escape(region) != region) {
        "the region (AWS_REGION) has a space, a line break or another sign that no region has"
    } else if escape(bucket) != bucket {
        "the bucket's name has a space, a wildcard or another sign that no bucket has"
    } else {
        return Ok(());
    };
    Err(Error::config(fault))
}

async fn check_credentials(bucket: &AmazonS3, deadline: Duration) -> Result<()> {
    let site = Site::new("AWS credentials", deadline.min(CREDENTIALS_DEADLINE));
    let request = || bucket.credentials().get_credential().err_into();
    let keys = site.ask(request).await.map_err(|fault| {
        Error::config(format!(
            "{NO_CREDENTIALS}. Asking for this machine's role gave: {fault}"
        ))
    })?;
    // These go into headers, where the store would panic on them.
    let sent = [&keys.key_id].into_iter().chain(&keys.token);
    if sent.flat_map(|text| text.chars()).any(char::is_control) {
        return Err(Error::config(
            "AWS_ACCESS_KEY_ID or AWS_SESSION_TOKEN has a line break or another control character",
        ));
    }
    Ok(())
}

/// Makes clients whose errors keep a reply's `Retry-After` and region, which the store would drop.
#[derive(Debug)]
struct Connector;

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        // A long range may take any time, so long as the server does not fall silent.
        let options = options.clone().with_timeout_disabled();
        let client = ReqwestConnector::default().connect(&options)?;
        Ok(HttpClient::new(KeepsHeaders(client)))
    }
}

#[derive(Debug)]
struct KeepsHeaders(HttpClient);

#[async_trait]
impl HttpService for KeepsHeaders {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let reply = self.0.execute(request).await?;
        if reply.status() == StatusCode::MOVED_PERMANENTLY
            && let Some(region) = header(reply.headers(), "x-amz-bucket-region")
        {
            let fault = Fault::unusable(format!(
                "the bucket is in another region; set AWS_REGION={region}"
            ));
            return Err(HttpError::new(HttpErrorKind::Unknown, fault));
        }
        let failure = (!reply.status().is_success())
            .then(|| Fault::of_reply(reply.status(), reply.headers()));
        match failure.filter(|fault| fault.kind == FaultKind::Passing) {
            Some(fault) => Err(HttpError::new(HttpErrorKind::Unknown, fault)),
            None => Ok(reply),
        }
    }
}

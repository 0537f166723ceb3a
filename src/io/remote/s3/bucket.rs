//! Sets up a bucket from the `AWS_*` variables and the AWS profile.

use std::time::Duration;

use futures::TryFutureExt;
use http::Uri;
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::{ClientConfigKey, RetryConfig};
use reqsign_core::OsEnv;
use url::Url;

use super::connector::Connector;
use super::profile::{is_public, with_profile};
use crate::error::{Error, Result};
use crate::io::remote::fault::Fault;
use crate::io::remote::link::escape;
use crate::io::remote::site::Site;
use crate::io::remote::store::Store;

/// For how long a service that gives credentials may fail, when a bucket is opened. Most machines
/// have none, so this is short.
const CREDENTIALS_DEADLINE: Duration = Duration::from_secs(10);

const NO_CREDENTIALS: &str = "there are no AWS credentials. To read a public bucket, set \
    AWS_SKIP_SIGNATURE=true. For any other, set AWS_PROFILE, or AWS_ACCESS_KEY_ID and \
    AWS_SECRET_ACCESS_KEY";

pub(in crate::io) async fn open_bucket(name: &str, deadline: Duration) -> Result<Store> {
    let settings = with_profile(AmazonS3Builder::from_env(), OsEnv).await?;
    open_with(settings, name, deadline).await
}

pub(in crate::io::remote) async fn open_with(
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
    let is_public = is_public(&builder);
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

//! Sets up a bucket from the `AWS_*` variables.

use std::time::Duration;

use async_trait::async_trait;
use futures::TryFutureExt;
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
    ReqwestConnector,
};
use object_store::{ClientConfigKey, ClientOptions, RetryConfig};

use super::fault::{Fault, FaultKind};
use super::site::Site;
use super::store::Store;
use crate::error::{Error, Result};

/// For how long a service that gives credentials may fail, when a bucket is opened. Most machines
/// have none, so this is short.
const CREDENTIALS_DEADLINE: Duration = Duration::from_secs(10);

pub(in crate::io) async fn open_bucket(name: &str, deadline: Duration) -> Result<Store> {
    let no_retries = RetryConfig {
        max_retries: 0,
        ..RetryConfig::default()
    };
    let mut builder = AmazonS3Builder::from_env()
        .with_bucket_name(name)
        .with_retry(no_retries)
        .with_http_connector(Connector);
    let endpoint = (builder.get_config_value(&AmazonS3ConfigKey::S3Endpoint))
        .or_else(|| builder.get_config_value(&AmazonS3ConfigKey::Endpoint))
        .unwrap_or_default();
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

async fn check_credentials(bucket: &AmazonS3, deadline: Duration) -> Result<()> {
    let site = Site::new("AWS credentials", deadline.min(CREDENTIALS_DEADLINE));
    let request = || bucket.credentials().get_credential().err_into();
    site.ask(request).await.map(drop).map_err(|fault| {
        Error::config(format!(
            "there are no AWS credentials. To read a public bucket, set AWS_SKIP_SIGNATURE=true. \
             For any other, set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY: AWS profiles \
             (AWS_PROFILE and ~/.aws) are not read. Asking for this machine's role gave: {fault}"
        ))
    })
}

/// Makes clients whose errors keep the `Retry-After` of a reply, which the store would drop.
#[derive(Debug)]
struct Connector;

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        // A long range may take any time, so long as the server does not fall silent.
        let options = options.clone().with_timeout_disabled();
        let client = ReqwestConnector::default().connect(&options)?;
        Ok(HttpClient::new(KeepsWaits(client)))
    }
}

#[derive(Debug)]
struct KeepsWaits(HttpClient);

#[async_trait]
impl HttpService for KeepsWaits {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let reply = self.0.execute(request).await?;
        let failure = (!reply.status().is_success())
            .then(|| Fault::of_reply(reply.status(), reply.headers()));
        match failure.filter(|fault| fault.kind == FaultKind::Passing) {
            Some(fault) => Err(HttpError::new(HttpErrorKind::Unknown, fault)),
            None => Ok(reply),
        }
    }
}

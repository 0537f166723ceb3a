//! Looks at a bucket's replies before the store does, which would drop or stumble on parts of them.

use async_trait::async_trait;
use http::StatusCode;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
    ReqwestConnector,
};

use crate::io::remote::fault::{Fault, FaultKind, header};
use crate::io::remote::link::{check_encoding, content_range};
use crate::io::remote::odd_keys::OddKeys;

#[derive(Debug)]
pub(super) struct Connector;

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        // A long range may take any time, so long as the server does not fall silent.
        let options = options.clone().with_timeout_disabled();
        let client = ReqwestConnector::default().connect(&options)?;
        Ok(HttpClient::new(Inspector(client)))
    }
}

#[derive(Debug)]
struct Inspector(HttpClient);

#[async_trait]
impl HttpService for Inspector {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let mut query = request.uri().query().unwrap_or_default().split('&');
        let is_listing = query.any(|pair| pair == "list-type=2");
        let reply = self.0.execute(request).await?;
        if let Some(fault) = fault_of(&reply) {
            return Err(HttpError::new(HttpErrorKind::Unknown, fault));
        }
        if !is_listing || !reply.status().is_success() {
            return Ok(reply);
        }
        let ((mut head, body), mut odd) = (reply.into_parts(), OddKeys::default());
        let listing = odd.take_from(&String::from_utf8_lossy(&body.bytes().await?));
        head.extensions.insert(odd);
        Ok(HttpResponse::from_parts(head, listing.into()))
    }
}

/// The faults that only a reply's headers show in full.
fn fault_of(reply: &HttpResponse) -> Option<Fault> {
    let (status, headers) = (reply.status(), reply.headers());
    match status {
        StatusCode::MOVED_PERMANENTLY => header(headers, "x-amz-bucket-region").map(|region| {
            Fault::unusable(format!(
                "the bucket is in another region; set AWS_REGION={region}"
            ))
        }),
        // S3 repeats the encoding that an object was stored with, and sends the bytes as they are.
        // Only a length that is not the range's shows that they were encoded on the way.
        StatusCode::PARTIAL_CONTENT => {
            let len = header(headers, "content-length").and_then(|len| len.parse().ok());
            let range = content_range(headers)?;
            let is_as_stored = len == range.end.checked_sub(range.start);
            check_encoding(headers, "").err().filter(|_| !is_as_stored)
        }
        _ if status.is_success() => None,
        _ => Some(Fault::of_reply(status, headers)).filter(|it| it.kind == FaultKind::Passing),
    }
}

//! One HTTP request and its response, sent to addresses that the guard has already approved.

use std::error::Error as _;
use std::net::SocketAddr;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::header::{
    ACCEPT, AUTHORIZATION, CONTENT_ENCODING, CONTENT_TYPE, HOST, HeaderMap, HeaderValue,
};
use reqwest::{Method, StatusCode};
use tokio::time::{Instant, timeout_at};
use url::{Position, Url};

use super::FetchError;

const MAX_HEADER_BYTES: usize = 128 * 1024;
const MAX_HEADER_LINES: usize = 256;
const COMPRESSIONS: [&str; 6] = ["gzip", "x-gzip", "deflate", "br", "zstd", "compress"];

/// What to fetch, and the limits on the response.
#[derive(Clone)]
pub struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: &'static [(&'static str, &'static str)],
    /// Sent only to `url`, and never to the target of a redirect.
    pub authorization: Option<HeaderValue>,
    pub json_body: Option<String>,
    /// Counted after decompression.
    pub max_bytes: usize,
    /// Truncate a body that is longer than `max_bytes`, instead of failing.
    pub cut_long_body: bool,
    pub max_redirects: usize,
    pub https_only: bool,
}

impl Request {
    /// A GET of a small file, through at most one redirect.
    pub fn file(url: Url, max_bytes: usize) -> Self {
        Self {
            method: Method::GET,
            url,
            headers: &[],
            authorization: None,
            json_body: None,
            max_bytes,
            cut_long_body: false,
            max_redirects: 1,
            https_only: false,
        }
    }

    /// Like [`Request::file`], but https only. For files that are trusted as proof, such as a DID
    /// document.
    pub fn secure_file(url: Url, max_bytes: usize) -> Self {
        Self {
            https_only: true,
            ..Self::file(url, max_bytes)
        }
    }
}

/// An HTTP response. Its status and headers are complete even if reading its body failed.
#[derive(Clone, Debug)]
pub struct Response {
    /// The URL that answered, after any redirects.
    pub url: Url,
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Result<Vec<u8>, FetchError>,
    pub redirects: usize,
    pub fetched_at: DateTime<Utc>,
}

impl Response {
    /// A header's value as JavaScript's `fetch` gives it: repeated lines are joined with commas.
    pub fn header(&self, name: &str) -> Option<String> {
        let lines = self.headers.get_all(name).iter();
        let lines: Vec<_> = lines
            .map(|line| String::from_utf8_lossy(line.as_bytes()))
            .collect();
        (!lines.is_empty()).then(|| lines.join(", "))
    }

    /// Whether `Content-Type` holds this lowercase word, such as `json`.
    pub fn is_marked(&self, word: &str) -> bool {
        let kind = self.header("content-type").unwrap_or_default();
        kind.to_ascii_lowercase().contains(word)
    }

    /// Whether the body is HTML. Many hosts serve their home page for any path, so a 200 alone does
    /// not show that a file exists.
    pub fn is_html(&self) -> bool {
        let body = self.body.as_deref().unwrap_or_default();
        self.is_marked("html") || body.trim_ascii_start().starts_with(b"<")
    }

    pub fn header_bytes(&self) -> usize {
        let line_bytes = self
            .headers
            .iter()
            .map(|(name, value)| name.as_str().len() + value.len());
        line_bytes.sum()
    }

    /// Where a redirect leads; `None` for any other answer.
    pub fn redirect(&self) -> Result<Option<Url>, FetchError> {
        let is_redirect = matches!(self.status.as_u16(), 301 | 302 | 303 | 307 | 308);
        let location = self.header("location").filter(|_| is_redirect);
        let next = location.map(|location| self.url.join(&location));
        next.transpose().map_err(|_| FetchError::BadRedirect)
    }

    /// Whether the host says that there is no such file.
    pub fn is_absent(&self) -> bool {
        matches!(self.status, StatusCode::NOT_FOUND | StatusCode::GONE)
    }

    /// The whole body of a 200.
    pub fn file(&self) -> Result<&[u8], FetchError> {
        if self.status != StatusCode::OK {
            return Err(FetchError::Status(self.status.as_u16()));
        }
        self.body.as_deref().map_err(|error| *error)
    }
}

/// Sends `request` to `url`, connecting only to `addresses`.
pub async fn send(
    tls: &rustls::ClientConfig,
    addresses: Vec<SocketAddr>,
    url: &Url,
    request: &Request,
    deadline: Instant,
) -> Result<Response, FetchError> {
    let dialled = dialled_url(url, &addresses).ok_or(FetchError::Connect)?;
    let mut builder = client(tls, addresses)?
        .request(request.method.clone(), dialled)
        .header(HOST, &url[Position::BeforeHost..Position::AfterPort]);
    if !request.headers.iter().any(|(name, _)| ACCEPT == *name) {
        builder = builder.header(ACCEPT, "application/json");
    }
    for (name, value) in request.headers {
        builder = builder.header(*name, *value);
    }
    if let Some(credentials) = &request.authorization
        && *url == request.url
    {
        builder = builder.header(AUTHORIZATION, credentials);
    }
    if let Some(body) = &request.json_body {
        builder = builder
            .header(CONTENT_TYPE, "application/json")
            .body(body.clone());
    }

    let answer = timeout_at(deadline, builder.send())
        .await?
        .map_err(classify)?;
    let mut response = Response {
        url: url.clone(),
        status: answer.status(),
        headers: answer.headers().clone(),
        body: Err(FetchError::TimedOut),
        redirects: 0,
        fetched_at: Utc::now(),
    };
    if response.header_bytes() > MAX_HEADER_BYTES {
        return Err(FetchError::HeadersTooLarge);
    }
    if let Ok(body) = timeout_at(deadline, read_body(answer, request)).await {
        response.body = body;
    }
    Ok(response)
}

/// A client for a single request, which can connect only to `addresses`.
fn client(
    tls: &rustls::ClientConfig,
    addresses: Vec<SocketAddr>,
) -> Result<reqwest::Client, FetchError> {
    crate::net::client_builder()
        .tls_backend_preconfigured(tls.clone())
        .dns_resolver(Arc::new(FixedResolver(addresses)))
        .http1_max_headers(MAX_HEADER_LINES)
        .build()
        .map_err(|_| FetchError::Tls)
}

/// Puts the approved port into the URL, and the approved IP address too if the host is one, because
/// reqwest takes those from the URL and not from our resolver.
fn dialled_url(url: &Url, addresses: &[SocketAddr]) -> Option<Url> {
    let first = addresses.first()?;
    let mut dialled = url.clone();
    dialled.set_port(Some(first.port())).ok()?;
    if url.domain().is_none() {
        dialled.set_ip_host(first.ip()).ok()?;
    }
    Some(dialled)
}

async fn read_body(
    mut answer: reqwest::Response,
    request: &Request,
) -> Result<Vec<u8>, FetchError> {
    // reqwest removes `Content-Encoding` after decompressing gzip, so any compression that is still
    // named is one that we cannot read.
    if is_encoded(answer.headers()) {
        return Err(FetchError::UnknownEncoding);
    }
    let max_bytes = request.max_bytes;
    let mut body = Vec::new();
    while let Some(chunk) = answer.chunk().await.map_err(|_| FetchError::Broken)? {
        if body.len() + chunk.len() > max_bytes {
            if !request.cut_long_body {
                return Err(FetchError::BodyTooLarge(max_bytes / 1024));
            }
            body.extend_from_slice(&chunk[..max_bytes - body.len()]);
            break;
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// Whether `Content-Encoding` names a real compression. Some servers wrongly put a charset or
/// `none` there.
fn is_encoded(headers: &HeaderMap) -> bool {
    let mut lines = headers.get_all(CONTENT_ENCODING).iter();
    lines.any(|line| {
        let line = String::from_utf8_lossy(line.as_bytes()).to_ascii_lowercase();
        let mut codings = line.split(',').map(str::trim);
        codings.any(|coding| COMPRESSIONS.contains(&coding))
    })
}

/// Keeps only the kind of a library error, because its text can quote the remote server, such as
/// the names in its certificate.
fn classify(error: reqwest::Error) -> FetchError {
    let mut cause = error.source();
    while let Some(current) = cause {
        if current.is::<rustls::Error>() {
            return FetchError::Tls;
        }
        if current
            .downcast_ref::<hyper::Error>()
            .is_some_and(hyper::Error::is_parse_too_large)
        {
            return FetchError::HeadersTooLarge;
        }
        // `source` skips the error that an io::Error wraps.
        cause = match current.downcast_ref::<std::io::Error>() {
            Some(wrapper) => wrapper.get_ref().map(|inner| inner as _),
            None => current.source(),
        };
    }
    if error.is_connect() {
        FetchError::Connect
    } else {
        FetchError::Broken
    }
}

struct FixedResolver(Vec<SocketAddr>);

impl Resolve for FixedResolver {
    fn resolve(&self, _: Name) -> Resolving {
        let addresses: Addrs = Box::new(self.0.clone().into_iter());
        Box::pin(std::future::ready(Ok(addresses)))
    }
}

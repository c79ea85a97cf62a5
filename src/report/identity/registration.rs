//! The file that an agent's URI holds or points to.

use std::io::Read;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use percent_encoding::percent_decode_str;
use serde::Serialize;
use url::Url;

use super::listing::Listed;
use super::registry::RegistryError;
use crate::net::{FetchError, Request, Session, host_of, is_within};
use crate::util::json;
use crate::x402::SellerText;

const MAX_BYTES: usize = 256 * 1024;
const SHOWN_HOSTS: usize = 8;

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum RegistrationError {
    #[error("the agent has no URI")]
    NoUri,
    #[error("the agent's URI is not a valid data:, https: or ipfs: URI")]
    BadUri,
    #[error("the registration is on IPFS, and no gateway is set")]
    NoGateway,
    #[error("the registration is not a JSON object of at most 256 KiB")]
    BadFile,
    #[error("the registration could not be fetched: {0}")]
    Fetch(#[from] FetchError),
    #[error("the agent's URI could not be read: {0}")]
    Registry(#[from] RegistryError),
}

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct Registration {
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<SellerText>,
    #[serde(skip_serializing_if = "Option::is_none")]
    x402_support: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    active: Option<bool>,
    service_hosts: Vec<SellerText>,
    /// Whether any service, shown or not, is on the checked host.
    #[serde(skip)]
    pub lists_host: bool,
    /// The agents that the file names, if the checked host itself served it.
    #[serde(skip)]
    pub named_by_host: Vec<Listed>,
}

impl Registration {
    pub async fn read(
        session: &Session<'_>,
        ipfs_gateways: &[Url],
        uri: &str,
        host: &str,
    ) -> Result<Self, RegistrationError> {
        let uri = uri.trim();
        match uri.split_once(':') {
            _ if uri.is_empty() => Err(RegistrationError::NoUri),
            _ if uri.starts_with('{') => Self::parse(uri.as_bytes(), host, false),
            Some(("data", data)) => {
                let bytes = decode_data(data).ok_or(RegistrationError::BadUri)?;
                Self::parse(&bytes, host, false)
            }
            Some(("ipfs", path)) => {
                let mut outcome = Err(RegistrationError::NoGateway);
                for gateway in ipfs_gateways {
                    outcome = Self::read_ipfs(session, gateway, path, host).await;
                    if outcome.is_ok() {
                        break;
                    }
                }
                outcome
            }
            _ => {
                let url = Url::parse(uri).map_err(|_| RegistrationError::BadUri)?;
                let answer = session.fetch(&request(url)).await?;
                // A stranger may control a redirect's target, an echoed query or a file relayed
                // from IPFS, so none of those counts as published by the host.
                let is_hosts_own = host_of(&answer.url) == host
                    && answer.url.query().is_none()
                    && !answer.url.path().starts_with("/ipfs/");
                Self::parse(answer.file()?, host, is_hosts_own)
            }
        }
    }

    async fn read_ipfs(
        session: &Session<'_>,
        gateway: &Url,
        path: &str,
        host: &str,
    ) -> Result<Self, RegistrationError> {
        let request = ipfs_request(gateway, path).ok_or(RegistrationError::BadUri)?;
        Self::parse(session.fetch(&request).await?.file()?, host, false)
    }

    fn parse(bytes: &[u8], host: &str, is_hosts_own: bool) -> Result<Self, RegistrationError> {
        let bytes = Some(bytes).filter(|bytes| bytes.len() <= MAX_BYTES);
        let file = bytes
            .and_then(json::lenient)
            .filter(|file| file.is_object());
        let file = file.ok_or(RegistrationError::BadFile)?;
        let services = json::items(file.get("services").unwrap_or(&file["endpoints"]));
        let urls = services
            .iter()
            .filter_map(|service| Url::parse(service["endpoint"].as_str()?).ok());
        let mut hosts: Vec<String> = urls
            .map(|url| host_of(&url).to_lowercase())
            .filter(|host| host.contains('.'))
            .collect();
        hosts.sort();
        hosts.dedup();
        Ok(Self {
            name: file["name"].as_str().map(|name| SellerText::cut(name, 80)),
            x402_support: file["x402Support"]
                .as_bool()
                .or(file["x402support"].as_bool()),
            active: file["active"].as_bool(),
            service_hosts: hosts
                .iter()
                .take(SHOWN_HOSTS)
                .map(|host| SellerText::new(host))
                .collect(),
            lists_host: hosts
                .iter()
                .any(|listed| is_within(listed, host) || is_within(host, listed)),
            named_by_host: match is_hosts_own {
                true => Listed::all_in(&file),
                false => Vec::new(),
            },
        })
    }
}

fn request(url: Url) -> Request {
    Request {
        max_redirects: 3,
        ..Request::secure_file(url, MAX_BYTES)
    }
}

/// `None` if `path` would leave the gateway's `/ipfs/` folder.
pub fn ipfs_request(gateway: &Url, path: &str) -> Option<Request> {
    let path = path.trim_start_matches('/').trim_start_matches("ipfs/");
    let folder = format!("{}/ipfs/", gateway.as_str().trim_end_matches('/'));
    Url::parse(&format!("{folder}{path}"))
        .ok()
        .filter(|url| url.as_str().starts_with(&folder))
        .map(request)
}

/// What follows `data:`. Inflation stops one byte past the cap.
fn decode_data(data: &str) -> Option<Vec<u8>> {
    let (kind, content) = data.split_once(',')?;
    let bytes = match kind.ends_with(";base64") {
        true => STANDARD_NO_PAD.decode(content.trim_end_matches('=')).ok()?,
        false => percent_decode_str(content).collect(),
    };
    if !kind.contains("enc=gzip") {
        return Some(bytes);
    }
    let mut inflated = Vec::new();
    let mut reader = flate2::read::GzDecoder::new(&bytes[..]).take(MAX_BYTES as u64 + 1);
    reader.read_to_end(&mut inflated).ok().map(|_| inflated)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_service_host_matches_by_label() {
        for (endpoint, expected) in [
            ("https://api.shop.example/mcp", true),
            ("https://shop.example", true),
            ("https://eu.api.shop.example", true),
            ("https://myapi.shop.example", false),
            ("https://api.shop.example.other.example", false),
            ("https://other.example/api.shop.example", false),
            ("https://example", false),
        ] {
            let file = serde_json::json!({ "services": [{ "endpoint": endpoint }] }).to_string();
            let registration =
                Registration::parse(file.as_bytes(), "api.shop.example", false).unwrap();
            assert_eq!(registration.lists_host, expected, "{endpoint}");
        }
    }

    #[test]
    fn data_uris_decode_and_a_gzip_bomb_is_cut_off() {
        assert_eq!(decode_data("application/json;base64,e30=").unwrap(), b"{}");
        assert_eq!(decode_data("application/json,%7B%7D").unwrap(), b"{}");
        let mut packed = Vec::new();
        let zeros = std::io::repeat(0).take(4 << 20);
        flate2::read::GzEncoder::new(zeros, flate2::Compression::fast())
            .read_to_end(&mut packed)
            .unwrap();
        let data = format!(
            "application/json;enc=gzip;base64,{}",
            STANDARD_NO_PAD.encode(packed)
        );
        assert_eq!(decode_data(&data).unwrap().len(), MAX_BYTES + 1);
    }
}

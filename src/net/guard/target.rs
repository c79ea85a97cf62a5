//! Which URLs may be fetched, as far as their text alone can tell.

use url::{Host, Url};

const PRIVATE_SUFFIXES: &[&str] = &[
    "local",
    "internal",
    "localhost",
    "localdomain",
    "lan",
    "home",
    "corp",
    "intranet",
    "onion",
    "arpa",
];

/// Why the guard will not fetch a URL. No message quotes the URL.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("only http and https URLs are fetched")]
    Scheme,
    #[error("this file is only fetched over https")]
    NotHttps,
    #[error("a URL may not hold a user name or password")]
    Credentials,
    #[error("the host must be a name, not an IP address")]
    IpLiteral,
    #[error("the host is not a public DNS name")]
    PrivateName,
    #[error("only ports 80 (http) and 443 (https) are fetched")]
    Port,
    #[error("the host resolves to an address that is not public ({0})")]
    Address(&'static str),
    /// An extra restriction that one kind of check imposes, such as https only.
    #[error("{0}")]
    Rule(&'static str),
}

/// The rules that apply to every URL, even to hosts in `outbound.connect_to`.
pub fn vet_form(url: &Url) -> Result<(), Refusal> {
    if !matches!(url.scheme(), "http" | "https") {
        return Err(Refusal::Scheme);
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err(Refusal::Credentials);
    }
    Ok(())
}

/// The name to resolve. The URL parser has already turned every numeric
/// spelling of a host (octal, hex, short, full-width) into an IP address.
pub fn public_name(url: &Url) -> Result<&str, Refusal> {
    let Some(Host::Domain(name)) = url.host() else {
        return Err(Refusal::IpLiteral);
    };
    let name = name.strip_suffix('.').unwrap_or(name);
    let is_label = |label: &str| {
        let allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_';
        (1..=63).contains(&label.len()) && label.bytes().all(allowed)
    };
    let has_public_suffix = name
        .rsplit_once('.')
        .is_some_and(|(_, last)| !PRIVATE_SUFFIXES.contains(&last));
    if !has_public_suffix || name.len() > 253 || !name.split('.').all(is_label) {
        return Err(Refusal::PrivateName);
    }
    match url.port() {
        Some(_) => Err(Refusal::Port),
        None => Ok(name),
    }
}

/// A URL's host, without the dot that may end a DNS name.
pub fn host_of(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_end_matches('.')
}

/// The host without a leading `www.`, so that both forms count as one site.
pub fn site_of(url: &Url) -> &str {
    let host = host_of(url);
    host.strip_prefix("www.").unwrap_or(host)
}

/// A file at the root of a URL's origin.
pub fn site_file(url: &Url, path: &str) -> Url {
    let mut file = url.clone();
    file.set_path(path);
    file.set_query(None);
    file
}

/// Whether the URL's text alone says that its host is this machine.
pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        _ => is_within(host_of(url), "localhost"),
    }
}

/// Whether `host` is `domain` or under it, by whole DNS labels.
pub fn is_within(host: &str, domain: &str) -> bool {
    host.strip_suffix(domain)
        .is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn vet(url: &str) -> Result<String, Refusal> {
        let url = Url::parse(url).unwrap();
        vet_form(&url)?;
        public_name(&url).map(str::to_owned)
    }

    #[test]
    fn every_spelling_of_an_address_is_refused() {
        for host in [
            "127.0.0.1",
            "127.1",
            "2130706433",
            "0x7f000001",
            "0177.0.0.1",
            "127.0.0.1.",
            "１２７.０.０.１",
            "%31%32%37.0.0.1",
            "[::1]",
            "[::ffff:7f00:1]",
        ] {
            assert_eq!(
                vet(&format!("http://{host}/")),
                Err(Refusal::IpLiteral),
                "{host}"
            );
        }
    }

    #[test]
    fn each_rule_gives_its_reason() {
        for (url, expected) in [
            ("ftp://shop.example/", Refusal::Scheme),
            ("https://a@shop.example/", Refusal::Credentials),
            ("https://:b@shop.example/", Refusal::Credentials),
            ("https://shop.example:8443/", Refusal::Port),
            ("https://shop.example:80/", Refusal::Port),
            ("http://localhost./", Refusal::PrivateName),
            ("http://printer.LOCAL./", Refusal::PrivateName),
            ("http://db.internal../", Refusal::PrivateName),
            ("http://intranet/", Refusal::PrivateName),
        ] {
            assert_eq!(vet(url), Err(expected), "{url}");
        }
        assert_eq!(vet("https://Shop.Example.:443/x").unwrap(), "shop.example");
    }

    #[test]
    fn hosts_match_by_label() {
        assert!(is_within("shop.example", "shop.example"));
        assert!(is_within("api.shop.example", "shop.example"));
        assert!(!is_within("myshop.example", "shop.example"));
        assert!(!is_within("shop.example.other.example", "shop.example"));
    }
}

//! Where a server on this machine listens.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use tokio::net::TcpStream;
use url::{Host, Url};

/// The address to connect to for a loopback `url`. A server on `localhost` often listens on only
/// one of 127.0.0.1 and ::1, so IPv4 is tried first.
pub async fn listening_address(url: &Url, port: u16) -> SocketAddr {
    let on_ipv4 = async || {
        TcpStream::connect((Ipv4Addr::LOCALHOST, port))
            .await
            .is_ok()
    };
    let address: IpAddr = match url.host() {
        Some(Host::Ipv4(address)) => address.into(),
        Some(Host::Ipv6(address)) => address.into(),
        _ if on_ipv4().await => Ipv4Addr::LOCALHOST.into(),
        _ => Ipv6Addr::LOCALHOST.into(),
    };
    SocketAddr::new(address, port)
}

//! Who is asking, and through which interface.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use crate::report::{Asker, ReportReader, client_class};
use crate::util::shares::Holder;

#[derive(Clone, Copy, Debug)]
pub struct Caller {
    /// As [`Self::network_of`] gives it.
    pub network: IpAddr,
    /// The operator, or a holder of a token.
    pub is_trusted: bool,
    /// The position in `config.agents` of the agent whose token the caller holds.
    pub agent: Option<usize>,
    pub transport: Transport,
    client: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Transport {
    Http,
    Mcp,
    Command,
}

impl Caller {
    /// Whoever can run a command, and so can read the files anyway.
    pub const OPERATOR: Self = Self {
        network: IpAddr::V4(Ipv4Addr::UNSPECIFIED),
        is_trusted: true,
        agent: None,
        transport: Transport::Command,
        client: "self",
    };

    pub fn remote(address: IpAddr, has_token: bool, user_agent: &str) -> Self {
        Self {
            network: Self::network_of(address),
            is_trusted: has_token,
            agent: None,
            transport: Transport::Http,
            client: client_class(user_agent),
        }
    }

    pub fn as_agent(self, agent: Option<usize>) -> Self {
        Self { agent, ..self }
    }

    pub fn by(self, transport: Transport) -> Self {
        Self { transport, ..self }
    }

    /// An IPv4 address, or an IPv6 /64, since one subscriber gets a whole one.
    pub fn network_of(address: IpAddr) -> IpAddr {
        match address.to_canonical() {
            IpAddr::V6(v6) => Ipv6Addr::from_bits(v6.to_bits() >> 64 << 64).into(),
            v4 => v4,
        }
    }

    pub(super) fn holder(self) -> Holder {
        match self.is_trusted {
            true => Holder::Exempt,
            false => Holder::Network(self.network),
        }
    }

    pub(super) fn reader(self) -> ReportReader {
        match self.is_trusted {
            true => ReportReader::Operator,
            false => ReportReader::Stranger,
        }
    }

    pub(super) fn asker(self) -> Asker {
        Asker {
            transport: self.transport.name(),
            client: self.client,
            caller: self.network.to_string(),
            is_exempt: self.is_trusted,
        }
    }
}

impl Transport {
    pub fn name(self) -> &'static str {
        match self {
            Self::Http => "http",
            Self::Mcp => "mcp",
            Self::Command => "cli",
        }
    }
}

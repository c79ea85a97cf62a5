//! The hosts that name an address, for pages that show addresses.

use std::collections::HashMap;

use alloy::primitives::Address;
use maud::{Markup, html};

use super::{PATH, encoded, readme_badge};
use crate::api::pages::widgets::foreign;
use crate::app::{App, Caller};
use crate::directory::KnownHost;

const SHOWN: usize = 3;

/// Empty if the directory could not be read.
pub struct KnownHosts(HashMap<Address, Vec<KnownHost>>);

impl KnownHosts {
    pub async fn of(
        app: &App,
        caller: Caller,
        addresses: impl IntoIterator<Item = Address>,
    ) -> Self {
        Self(app.known_hosts(caller, Vec::from_iter(addresses)).await)
    }

    /// The hosts to show under an address. Any host can name any address, so if some have proven
    /// it, only those are shown.
    pub fn under(&self, address: Address) -> Markup {
        let known = self.0.get(&address).into_iter().flatten();
        let (proven, others): (Vec<_>, Vec<_>) = known.partition(|host| host.is_proven);
        let (label, shown) = match proven.is_empty() {
            false => ("Proven by ", proven),
            true => ("Named, without proof, by ", others),
        };
        html! {
            @if !shown.is_empty() {
                small {
                    (label)
                    @for (place, known) in shown.iter().take(SHOWN).enumerate() {
                        @if place > 0 { ", " }
                        a href={ (PATH) "?q=" (encoded(&known.host)) } { (foreign(&known.host)) }
                    }
                    @if shown.len() > SHOWN { " and others" }
                }
            }
        }
    }

    /// The end of an address's page: who names it, and its badge.
    pub fn card(&self, address: Address, base_url: &str) -> Markup {
        let hex = format!("{address:#x}");
        html! {
            section.card {
                h2 { "Where it sells" }
                @match self.0.get(&address).map(Vec::as_slice) {
                    None => p.muted { "The directory could not be read." },
                    Some([]) => p.muted { "No endpoint in this server's directory names this address." },
                    Some(_) => {
                        (self.under(address))
                        p { a.onward href={ (PATH) "?q=" (hex) } { "All endpoints that name it →" } }
                    },
                }
                details {
                    summary { "A badge for your README" }
                    (readme_badge(address, base_url))
                }
            }
        }
    }
}

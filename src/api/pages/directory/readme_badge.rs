//! A seller's badge, with the text that puts it in a README.

use alloy::primitives::Address;
use maud::{Markup, html};

pub fn readme_badge(address: Address, base_url: &str) -> Markup {
    let (image, page) = (
        format!("/badge/{address:#x}.svg"),
        format!("/address/{address:#x}"),
    );
    html! {
        p { a href=(page) { img src=(image) height="20" alt="The badge, with this address's verdict"; } }
        p { "It shows the current verdict and its date, and links to the evidence. In Markdown:" }
        pre { "[![coldread](" (base_url) (image) ")](" (base_url) (page) ")" }
    }
}

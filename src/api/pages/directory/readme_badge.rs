//! A seller's badge, with the text that puts it in a README.

use alloy::primitives::Address;
use maud::{Markup, html};

pub fn readme_badge(address: Address, base_url: &str) -> Markup {
    let (image, page) = (
        format!("/badge/{address:#x}.svg"),
        format!("/address/{address:#x}"),
    );
    html! {
        p { a.onward href=(page) { img src=(image) height="20" alt="The badge, with this address's verdict"; } }
        p {
            "It shows the current verdict on the buyers of " code { (format!("{address:#x}")) }
            ", and links to the evidence. Paste this into a Markdown file, as one line:"
        }
        pre { "[![coldread](" (base_url) (image) ")](" (base_url) (page) ")" }
    }
}

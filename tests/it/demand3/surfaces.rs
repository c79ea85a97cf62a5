//! One verdict drives every surface.

use alloy::primitives::Address;
use coldread::sim::{Chain, Transfer, wallet};
use serde_json::json;

use crate::harness::shop::{Shop, URL, pay_to, terms};

/// The shop pays itself 1,000 units `own_payments` times, beside seen customers of five payments each.
fn shop_with(own_payments: usize, customers: u8) -> Shop {
    let shop = Shop::open("");
    let (chain, head) = (&shop.chain, shop.chain.head());
    chain.put(
        head - 90,
        &vec![Transfer::authorized(pay_to(), pay_to(), 1000); own_payments],
    );
    for buyer in (0..customers).map(|number| wallet(&format!("customer {number}"))) {
        chain.put(head - 2000, &[Transfer::plain(Address::ZERO, buyer, 5000)]);
        chain.put(head - 80, &[Transfer::authorized(buyer, pay_to(), 1000); 5]);
    }
    shop.install.sync();
    shop
}

#[test]
fn the_report_the_gate_the_badge_and_decide_warn_exactly_when_the_verdict_is_self_dealt() {
    // Five customers pay 25,000 units, which is a ninth of 225 own payments.
    for (own_payments, verdict) in [(25, "outside_demand"), (225, "mixed"), (226, "self_dealt")] {
        let shop = shop_with(own_payments, 5);
        let report = shop.save_report()["report"].take();
        assert_eq!(report["parts"]["demand"]["verdict"], verdict);
        shop.write("payment.json", terms()["accepts"][0].to_string());
        let gate = shop
            .install
            .run(&["preflight", "payment.json", "--json"])
            .json();
        let server = shop.install.serve();
        let request = json!({"url": URL, "payment_required": terms()});
        let badge = server.get(&format!("/badge/{}.svg", pay_to())).bytes;
        let warnings = [
            report["overall"] != "no_red_flags",
            gate["reasons"].to_string().contains("payee_self_dealt"),
            server.post("/v1/decide", &request).json["decision"] != "pay",
            String::from_utf8(badge).unwrap().contains("#9a5b00"),
        ];
        assert_eq!(
            warnings,
            [verdict == "self_dealt"; 4],
            "{verdict}: {}",
            report["signals"]
        );
    }
}

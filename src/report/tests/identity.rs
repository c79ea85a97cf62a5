use super::*;
use crate::sim::web::Agent;

impl Rig {
    async fn identity(&self, supplied: Option<u64>) -> (String, Value) {
        self.web.serve(PLACE, Page::payment_required(&terms()));
        let mut report = self
            .check(json!({ "url": URL, "agent_id": supplied, "chain_id": 1 }))
            .await;
        (signals(&report, 'I'), report["parts"]["erc8004"].take())
    }
}

#[tokio::test]
async fn an_agent_is_judged_harder_when_the_caller_named_it() {
    let rig = Rig::new().await;
    let stranger = Agent::serving("https://other.example", OfferKey::address(9));
    rig.web
        .set_agents(vec![Agent::serving(URL, pay_to()), stranger]);
    assert_eq!(rig.identity(None).await.0, "I000:info");
    assert_eq!(rig.identity(Some(0)).await.0, "I002:amber");
    assert_eq!(rig.identity(Some(1)).await.0, "I001:red I002:amber");
    assert_eq!(rig.identity(Some(2)).await.0, "I004:red");
    for (listed, expected, binding) in [
        (0, "I003:good", json!("two_way")),
        (1, "I001:amber", json!("host_only")),
        (2, "I005:amber", json!(null)),
    ] {
        rig.web.list_agent(HOST, listed);
        let (signals, part) = rig.identity(None).await;
        assert_eq!((signals.as_str(), &part["binding"]), (expected, &binding));
        assert_eq!(part["agent_id"], listed.to_string());
    }
}

#[tokio::test]
async fn an_unread_registration_is_not_two_way() {
    let rig = Rig::with(
        &[HOST, "other.example"],
        "[reports]\nipfs_gateways = ['https://other.example']",
    )
    .await;
    rig.web.set_agents(vec![Agent {
        owner: pay_to(),
        wallet: Address::ZERO,
        uri: "ipfs://bafy/agent.json".into(),
    }]);
    rig.web.list_agent(HOST, 0);
    let (signals, part) = rig.identity(None).await;
    assert_eq!(
        (signals.as_str(), &part["binding"]),
        ("I003:good I006:info", &json!("host_only"))
    );

    rig.web.serve(
        "other.example/ipfs/bafy/agent.json",
        Page::json(200, &json!({ "endpoints": [{ "endpoint": URL }] })),
    );
    let (_, part) = rig.identity(None).await;
    assert_eq!(
        json!([part["binding"], part["matched_by"], part["agent_wallet"]]),
        json!(["two_way", "owner", null])
    );
}

#[tokio::test]
async fn a_failed_read_is_never_not_found() {
    // No agents were set, so the RPC endpoint answers 404.
    let rig = Rig::new().await;
    let (signals, part) = rig.identity(Some(0)).await;
    assert_eq!(
        (signals.as_str(), &part["status"]),
        ("I006:amber", &json!("rpc_error"))
    );
    rig.web.list_agent(HOST, 0);
    assert_eq!(rig.identity(None).await.0, "I006:info");
    rig.web.serve(
        "shop.example/.well-known/agent-registration.json",
        Page::status(500),
    );
    assert_eq!(rig.identity(None).await.1["status"], "error");
}

#[tokio::test]
async fn the_next_gateway_is_tried_when_one_refuses() {
    let list = "[reports]\nipfs_gateways = ['https://a.example', 'https://b.example']";
    let rig = Rig::with(&[HOST, "a.example", "b.example"], list).await;
    let agent = Agent {
        uri: "ipfs://bafy".into(),
        ..Agent::serving(URL, pay_to())
    };
    rig.web.set_agents(vec![agent]);
    rig.web.list_agent(HOST, 0);
    rig.web.serve("a.example/ipfs/bafy", Page::status(429));
    let file = json!({ "services": [{ "endpoint": URL }] });
    rig.web.serve("b.example/ipfs/bafy", Page::json(200, &file));
    assert_eq!(rig.identity(None).await.1["binding"], "two_way");
}

#[tokio::test]
async fn a_registration_on_the_host_that_names_the_agent_needs_no_well_known_file() {
    let rig = Rig::new().await;
    let naming = |agent_id: u64| {
        let registry = "eip155:1:0x8004A169FB4a3325136EB29fA0ceB6D2e539a432";
        let agents = json!([{ "agentRegistry": registry, "agentId": agent_id }]);
        Page::json(
            200,
            &json!({ "services": [{ "endpoint": URL }], "registrations": agents }),
        )
    };
    rig.web.serve("shop.example/agent.json", naming(0));
    rig.web.serve("shop.example/another.json", naming(1));
    rig.web.serve("other.example/agent.json", naming(0));
    let away = Page::status(302).header("location", "https://other.example/agent.json");
    rig.web.serve("shop.example/away", away);
    for (place, expected) in [
        ("shop.example/agent.json", "I003:good"),
        ("shop.example/another.json", "I002:amber"),
        ("shop.example/agent.json?echo=1", "I002:amber"),
        ("shop.example/away", "I002:amber"),
        ("other.example/agent.json", "I002:amber"),
    ] {
        rig.web.set_agents(vec![Agent {
            uri: format!("https://{place}"),
            ..Agent::serving(URL, pay_to())
        }]);
        assert_eq!(rig.identity(Some(0)).await.0, expected, "{place}");
    }
}

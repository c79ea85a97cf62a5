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
        "[reports]\nipfs_gateway = 'https://other.example'",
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

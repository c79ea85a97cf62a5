use super::example::SHIPPED;
use super::load::parse;
use super::*;

fn with_env(source: &str, env: &[(&str, &str)]) -> Result<Config, String> {
    parse(source, env.iter().map(|&(k, v)| (k.into(), v.into())))
}

#[test]
fn a_key_that_a_file_leaves_out_keeps_its_shipped_value() {
    assert_eq!(with_env(SHIPPED, &[]), with_env("", &[]));
    let mut expected = Config::default();
    expected.paywall.prices.route = trade::UsdcPrice(1_000_000);
    assert_eq!(with_env("paywall.prices.route = '1'", &[]), Ok(expected));
}

#[test]
fn an_rpc_table_in_the_file_replaces_every_default_chain() {
    let config = with_env("[rpc]\n8453 = 'http://127.0.0.1:1'", &[]).unwrap();
    assert_eq!(config.rpc.keys().collect::<Vec<_>>(), [&ChainId(8453)]);
}

#[test]
fn the_environment_overrides_each_kind_of_value() {
    let env = [
        ("COLDREAD_DATA_DIR", "2026"),
        ("COLDREAD_API__LISTEN", "127.0.0.1:9"),
        ("COLDREAD_API__QUERIES_PER_MINUTE", "5"),
        ("COLDREAD_API__TOKENS", "first, 22"),
        ("COLDREAD_RPC__8453", "['http://a.test', 'http://b.test']"),
        ("COLDREAD_PAYWALL__PRICES__ROUTE", "0.5"),
        ("COLDREAD_OUTBOUND__DNS_SERVERS", "127.0.0.1:1, 127.0.0.1:2"),
        ("COLDREAD_UNRELATED", "x"),
    ];
    let config = with_env("[api]\nqueries_per_minute = 1", &env).unwrap();
    assert_eq!(config.data_dir, Path::new("2026"));
    assert_eq!(config.api.listen.port(), 9);
    assert_eq!(config.api.queries_per_minute, 5);
    assert!(config.api.tokens.accepts("22") && !config.api.tokens.accepts("2"));
    assert_eq!(config.rpc[&ChainId(8453)].0.len(), 2);
    assert!(config.rpc.contains_key(&ChainId(1)));
    assert_eq!(config.paywall.prices.route, trade::UsdcPrice(500_000));
    assert_eq!(config.outbound.dns_servers.len(), 2);

    let too_deep = with_env("api.public = true", &[("COLDREAD_API__PUBLIC__X", "1")]);
    assert!(too_deep.unwrap_err().contains("COLDREAD_API__PUBLIC__X"));
}

#[test]
fn a_bad_setting_is_refused_by_name() {
    for (source, named) in [
        ("[indexer]\nbakfill = '1h'", "bakfill"),
        ("[indexer]\npoll = '2'", "indexer.poll"),
        ("[indexer]\nretain = '1h'", "indexer.retain"),
        ("[indexer]\nchunk_blocks = 10001", "indexer.chunk_blocks"),
        ("[payers]\nknown_sweepers = ['0x12']", "known_sweepers"),
        ("[rpc]\nbase = ['http://a.test']", "chain id"),
        ("[rpc]\n8453 = []", "rpc.8453"),
        ("[api]\npublic = false", "api.tokens"),
        ("[reports]\ndeadline = '121s'", "reports.deadline"),
        ("[anchor]\nschedule = 'daily'", "anchor.schedule"),
        ("[anchor]\nmin_calendars = 5", "anchor.min_calendars"),
        ("[monitor]\nevery = '999ms'", "monitor.every"),
        ("[monitor]\nurls = ['shop.example']", "monitor.urls"),
        ("[directory]\nrefresh = '0s'", "directory.refresh"),
        ("[alerts]\nsecret = 'whsec_c2hvcnQ='", "alerts.secret"),
        ("\n\n[api", "line 3"),
    ] {
        let error = with_env(source, &[]).unwrap_err();
        assert!(error.contains(named), "{source}: {error}");
    }
}

#[test]
fn errors_and_debug_output_never_show_a_key() {
    for source in [
        "[rpc]\n8453 = [https://node.test/SECRETKEY]",
        "[rpc]\n8453 = ['wss://node.test/SECRETKEY']",
        "[rpc]\n8453 = [['https://node.test/SECRETKEY']]",
        "[rpc]\n8453 = ['https://node.test/SECRETKEY']",
        "rpc = 'https://node.test/SECRETKEY'",
        "[api]\ntokens = 'SECRETKEY'",
        "[alerts]\nsecret = 'whsec_SECRETKEY'",
        "[alerts]\nwebhook = 'https://chat.test/SECRETKEY'",
        "[anchor]\nbitcoind_url = 'http://user:SECRETKEY@node.test'",
    ] {
        let shown = format!("{:?}", with_env(source, &[]));
        assert!(!shown.contains("SECRETKEY"), "{shown}");
    }
}

#[test]
fn a_wrong_type_gets_an_example_of_the_right_one() {
    for (source, example) in [
        ("indexer.backfill = 28", "backfill = \"28h\""),
        ("indexer.backfill = 28h", "backfill = \"28h\""),
        ("indexer.chunk_blocks = '5'", "chunk_blocks = 10000"),
        ("indexer.chunk_blocks = -5", "chunk_blocks = 10000"),
        ("indexer.watch = '0x12'", "watch = [\"…\"]"),
        ("indexer.watch = [12]", "watch = [\"…\"]"),
        ("api.public = 'no'", "public = true"),
        ("api.listen = 8402", "listen = \"127.0.0.1:8402\""),
        ("api.tokens = 5", "tokens = [\"…\"]"),
        ("api = 5", "[api] and under it listen = \"127.0.0.1:8402\""),
        ("paywall.prices.route = 0.03", "route = \"0.03\""),
        ("paywall.pay_to = 0x12", "pay_to = \"0x…\""),
        ("data_dir = 5", "data_dir = \"data\""),
    ] {
        let error = with_env(source, &[]).unwrap_err();
        assert!(
            error.ends_with(&format!("for example, {example}")),
            "{error}"
        );
    }
}

#[test]
fn localhost_stands_for_its_address_wherever_one_is_set() {
    let settings = "api.listen = 'HOST:1'\noutbound.dns_servers = ['HOST:2']\n\
        outbound.connect_to.'a.example:443' = 'HOST:3'";
    let read = |host| with_env(&settings.replace("HOST", host), &[]).unwrap();
    assert_eq!(read("localhost"), read("127.0.0.1"));
    let rpc = |url| with_env(&format!("rpc.8453 = '{url}'"), &[]).unwrap();
    assert_eq!(rpc("localhost:8545/key"), rpc("http://localhost:8545/key"));
}

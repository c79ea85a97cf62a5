//! Has a released binary make the files under `tests/released/`.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use coldread::sim::wallet;
use coldread::sim::web::directory::{item, page_of};
use coldread::sim::web::{Page, Web, seller};
use serde_json::{Map, Value, json};

use super::chain::{chain_with_schemes as chain, head};
use super::{NO_ENDPOINT, TIMELESS, add_secrets, files_under, secret, text, write};
use crate::harness::notary::Notary;
use crate::harness::{Install, Ran, Server, agent, now, with_node};
use crate::trade::paid_install::{Conduct, PaidInstall as Till, buy, payment};

const SELLERS: [&str; 10] = [
    "honest",
    "dealer",
    "fleet's seller",
    "ring",
    "channels",
    "escrows",
    "routed",
    "channel ring",
    "old channels",
    "gateway",
];
const HOSTS: [&str; 13] = [
    "honest.example",
    "dealer.example",
    "fleet.example",
    "ring.example",
    "channels.example",
    "escrows.example",
    "routed.example",
    "channel-ring.example",
    "old-channels.example",
    "gateway.example",
    "several.example",
    "shop.example",
    "listed.example",
];

struct Recorder {
    binary: PathBuf,
    out: PathBuf,
}

impl Recorder {
    fn command(&self, install: &Install, args: &[&str]) -> Command {
        let mut command = Command::new(&self.binary);
        command.args(args).current_dir(install.path());
        command
    }

    fn run(&self, install: &Install, args: &[&str]) -> Ran {
        self.command(install, args).output().unwrap().into()
    }

    #[track_caller]
    fn json(&self, install: &Install, args: &[&str]) -> Value {
        let ran = self.run(install, &[args, &["--json"]].concat());
        assert_eq!(ran.code, 0, "{ran:?}");
        ran.json()
    }

    fn serve(&self, install: &Install) -> Server {
        Server::start(self.command(install, &["serve"]))
    }

    fn keep(&self, name: &str, bytes: &[u8]) {
        if bytes.len() < 30_000 {
            return write(&self.out.join(name), bytes);
        }
        let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
        packed.write_all(bytes).unwrap();
        write(
            &self.out.join(format!("{name}.gz")),
            packed.finish().unwrap(),
        );
    }

    fn keep_json(&self, name: &str, value: &Value) {
        self.keep(name, format!("{value:#}\n").as_bytes());
    }

    fn keep_folder(&self, name: &str, folder: &Path) {
        for file in files_under(folder) {
            let ending = file.extension().unwrap().to_str().unwrap();
            if !["key", "secret", "lock", "sqlite-shm"].contains(&ending) {
                let bytes = fs::read(folder.join(&file)).unwrap();
                self.keep(&format!("{name}/{}", file.display()), &bytes);
            }
        }
    }

    fn answer(&self, install: &Install, ask: &str, names: &[&str], options: Value) -> Value {
        let addresses: Vec<_> = names.iter().map(|name| wallet(name)).collect();
        let addresses = crate::model::joined(&addresses);
        let flags = options.as_object().unwrap().iter().map(|(name, value)| {
            format!(
                "--{}={}",
                name.replace('_', "-"),
                value.to_string().trim_matches('"')
            )
        });
        let flags: Vec<String> = flags.collect();
        let mut args = vec![ask, &addresses];
        args.extend(flags.iter().map(String::as_str));
        let answer = self.json(install, &args);
        json!({"ask": ask, "about": names, "addresses": addresses, "options": options, "answer": answer})
    }

    fn whole_installation(&self) {
        let (_, node) = with_node(chain());
        let (notary, till) = (Notary::start(), Till::new(""));
        let install = &till.chain.install;
        let selling = fs::read_to_string(install.path().join("config.toml")).unwrap();
        let is_for_selling = |line: &&str| line.starts_with("paywall") || line.starts_with("rpc.1");
        let selling: Vec<_> = selling.lines().filter(is_for_selling).collect();
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let web = runtime.block_on(Web::start(&HOSTS)).unwrap();
        let outbound = web.settings(install.path()).unwrap();
        let anchoring = notary.settings("anchor.schedule = '0 0 29 2 *'");
        let settings = format!("{TIMELESS}{anchoring}\n{}\n{outbound}", selling.join("\n"));
        let url = |host: &str| format!("https://{host}/api");
        for (name, host) in SELLERS.iter().zip(HOSTS) {
            let mut terms = seller::terms(&url(host), wallet(name));
            let entry = &mut terms["accepts"][0];
            match *name {
                "channels" | "channel ring" | "old channels" => {
                    entry["scheme"] = "batch-settlement".into();
                    entry["extra"]["receiverAuthorizer"] = json!(wallet(name));
                    entry["extra"]["withdrawDelay"] = 900.into();
                }
                "escrows" => entry["scheme"] = "auth-capture".into(),
                _ => {}
            }
            web.serve(&format!("{host}/api"), Page::payment_required(&terms));
        }
        let mut several = seller::terms(&url("several.example"), wallet("honest"));
        let first = several["accepts"][0].clone();
        let mut on_polygon = first.clone();
        on_polygon["network"] = "eip155:137".into();
        on_polygon["asset"] = "0x3c499c542cEF5E3811e1192ce70d8cC03d5c3359".into();
        on_polygon["payTo"] = json!(wallet("on Polygon"));
        let to = |name: &str| {
            let mut entry = first.clone();
            entry["payTo"] = json!(wallet(name));
            entry
        };
        several["accepts"] = json!([on_polygon, first, to("dealer"), to("routed")]);
        web.serve("several.example/api", Page::payment_required(&several));
        let sign_with = |name: &str| {
            write(&install.path().join("seed"), secret(name));
            self.json(install, &["keys", "import", "seed"]);
        };
        let mut reports = Vec::new();
        let mut check_with = |name: &'static str, args: &[&str]| {
            reports.push((name, self.json(install, &[&["check"], args].concat())));
        };

        install.configure(&[node.url()], &settings.replace("'16d'", "'3d'"));
        sign_with("retired key");
        self.json(install, &["sync"]);
        check_with("short-history", &[&url(HOSTS[0])]);
        install.configure(&[node.url()], &settings);
        sign_with("signing key");
        let data_dir = install.path().join("data");
        add_secrets(&data_dir);
        self.json(install, &["sync"]);
        check_with("honest", &[&url(HOSTS[0])]);
        self.json(install, &["anchor"]);
        notary.mine();
        self.json(install, &["anchor"]);
        check_with("dealer", &[&url(HOSTS[1])]);
        self.json(install, &["anchor"]);
        check_with("fleet", &[&url(HOSTS[2])]);
        check_with("ring", &[&url(HOSTS[3])]);
        check_with("channels", &[&url(HOSTS[4])]);
        check_with("escrows", &[&url(HOSTS[5])]);
        check_with("routed", &[&url(HOSTS[6])]);
        check_with("channel-ring", &[&url(HOSTS[7])]);
        check_with("old-channels", &[&url(HOSTS[8])]);
        check_with("gateway", &[&url(HOSTS[9])]);
        check_with("several-pay-tos", &[&url("several.example")]);
        check_with(
            "with-query",
            &["https://honest.example/api?city=Oslo&key=k-123"],
        );
        check_with(
            "with-body",
            &[
                &url(HOSTS[6]),
                "--method=POST",
                "--body",
                r#"{"prompt":"a private question"}"#,
            ],
        );

        let listed = |path: &str, description, payee| {
            let url = format!("https://listed.example/{path}");
            item(&url, description, &seller::terms(&url, wallet(payee)))
        };
        let items = vec![
            listed("weather", "Weather forecasts by city", "honest"),
            listed("tides", "Tide tables and weather at sea", "dealer"),
            listed("new", "Translations", "nobody"),
            item(&url("several.example"), "Several ways to pay", &several),
        ];
        let list = web.handle_plain("/list", move |hit| Page::json(200, &page_of(&items, hit)));
        let deliveries = std::sync::atomic::AtomicU32::new(0);
        // The receiver takes the first two events, so the later ones are still owed.
        let webhook = web.handle_plain("/hook", move |_| {
            match deliveries.fetch_add(1, std::sync::atomic::Ordering::SeqCst) {
                ..2 => Page::status(204),
                _ => Page::status(503),
            }
        });
        let shop = url("shop.example");
        let mut terms = seller::terms(&shop, wallet("first"));
        web.serve("shop.example/api", Page::payment_required(&terms));
        let watching = format!(
            "directory.sources = ['{list}']\nalerts.webhook = '{webhook}'\nmonitor.every = '1s'\n\
             monitor.urls = ['{shop}', '{}']\n",
            url(HOSTS[0])
        );
        install.configure(&[node.url()], &format!("{watching}{settings}"));

        let server = self.serve(install);
        server.wait_for("/v1/status", |status| status["unproven"] == json!([]));
        let history = format!("/v1/directory/endpoint?url={shop}");
        server.wait_for(&history, |seen| seen["uptime"]["probes"].as_u64() > Some(2));
        let mut count = 0;
        let mut change_to = |page: Page| {
            web.serve("shop.example/api", page);
            count += 1;
            server.wait_for("/v1/events", |answer| {
                answer["events"].as_array().unwrap().len() == count
            });
        };
        terms["accepts"][0]["payTo"] = json!(wallet("second"));
        change_to(Page::payment_required(&terms));
        terms["accepts"][0]["amount"] = "25000".into();
        change_to(Page::payment_required(&terms));
        change_to(Page::status(503));
        change_to(Page::payment_required(&terms));
        server.wait_for("/v1/directory?q=tides", |answer| {
            answer["results"][0]["verdict"] == "self_dealt"
        });
        for (name, report) in &reports {
            let path = format!("/v1/report/{}", text(&report["digest"]["hex"]));
            self.keep_json(&format!("reports/{name}.json"), &server.get(&path).json);
            let proof = server.get(&format!("{path}/proof"));
            if proof.status == 200 {
                self.keep(&format!("reports/{name}.ots"), &proof.bytes);
            }
        }
        let get = |path: String| {
            let reply = agent().get(notary.bitcoin.url() + &path).call();
            reply.unwrap().body_mut().read_to_string().unwrap()
        };
        let header = |height| {
            get(format!(
                "/block/{}/header",
                get(format!("/block-height/{height}"))
            ))
        };
        self.keep_json(
            "reports/bitcoin-headers.json",
            &json!([0, 1, 2, 3].map(header)),
        );
        self.sales(&till, &server);
        self.routes(&server, &reports[1].1);
        assert_eq!(server.terminate(), Some(0));

        self.answers(install);
        self.json(install, &["backup", "backup", "--index"]);
        self.keep_folder("backup", &install.path().join("backup"));
        self.keep_folder("full", &data_dir);
    }

    fn sales(&self, till: &Till, server: &Server) {
        let request = json!({"tokenIn": "usdc", "tokenOut": "WBTC", "amountIn": "1000000"});
        let sold = buy(server, "settled", Some(&payment(PAYER, 1)), &request);
        assert_eq!(sold.status, 200, "{sold:?}");
        till.books().conduct = Conduct::SaysPending;
        let mut lasting = payment(PERSON, 2);
        lasting["payload"]["authorization"]["validBefore"] = json!((now() * 3).to_string());
        let in_doubt = buy(server, "in doubt", Some(&lasting), &request);
        assert_eq!(in_doubt.json["error"], "settlement_pending", "{in_doubt:?}");
        let settlement = crate::trade::paid_install::header(&sold, "payment-response");
        let sale = json!({"request": request, "answer": sold.json, "settlement": settlement});
        self.keep_json("answers/paid.json", &sale);

        let intent = json!({"from": PAYER, "payment": {
            "scheme": "exact", "network": "eip155:1", "asset": USDC, "amount": "10000",
            "payTo": PERSON, "resource": "https://honest.example/api",
        }});
        let gate = server.post("/preflight", &intent);
        assert_eq!(gate.status, 200, "{gate:?}");
        self.keep_json(
            "answers/gate.json",
            &json!({"request": intent, "answer": gate.json}),
        );
    }

    fn routes(&self, server: &Server, report: &Value) {
        self.keep_json("interface/openapi.json", &server.get("/openapi.json").json);
        let listing = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"});
        self.keep_json(
            "interface/tools.json",
            &server.post("/mcp", &listing).json["result"]["tools"],
        );
        let (digest, seller) = (text(&report["digest"]["hex"]), wallet("honest"));
        let date = &text(&report["report"]["checked_at"])[..10];
        let paths = format!(
            "/ /sellers /verify-report /address/{seller} /address/{seller}/payers.csv \
             /report/{digest} /report/{digest}/report.json /report/{digest}/proof.ots \
             /health /ready /v1/status /v1/sellers /v1/stats /v1/digests?date={date} /v1/anchors \
             /v1/anchors/{date}/digests.txt /v1/anchors/{date}/digests.txt.ots /llms.txt /info /usage \
             /.well-known/coldread-keys.json /.well-known/mcp-server-card.json /api/health /metrics /self-check \
             /volume /directory /v1/directory /v1/events /v1/events.atom /badge/{seller}.svg /v1/volume \
             /v1/trend/{seller} /v1/wallet/{seller} /v1/directory/endpoint?url=https://shop.example/api \
             /directory/endpoint?url=https://shop.example/api",
        );
        let reply = |path: &str| {
            let reply = crate::harness::eventually(|| match server.get(path) {
                reply if reply.status == 503 => Err(path.into()),
                reply => Ok(reply),
            });
            assert_eq!(reply.status, 200, "{path}: {}", reply.json);
            let content_type = reply.headers["content-type"].to_str().unwrap();
            json!({"path": path, "content_type": content_type, "json": reply.json})
        };
        self.keep_json(
            "interface/routes.json",
            &paths.split_whitespace().map(reply).collect(),
        );
        self.keep("interface/metrics.txt", &server.get("/metrics").bytes);
    }

    fn answers(&self, install: &Install) {
        let mut answers = Vec::new();
        for ask in ["payers", "demand"] {
            let mut add =
                |names: &[&str], options| answers.push(self.answer(install, ask, names, options));
            for name in SELLERS {
                add(&[name], json!({"limit": 100}));
            }
            add(&["fleet's seller"], json!({"window": "12d"}));
            add(
                &["honest", "dealer"],
                json!({"window": "2d", "limit": 4, "offset": 2}),
            );
            add(
                &["honest"],
                json!({"window": "1d", "to_block": head() - 20_000}),
            );
            add(&["honest"], json!({"window": "20d"}));
            add(&["nobody"], json!({}));
            add(
                &["channels", "escrows", "routed"],
                json!({"window": "2d", "limit": 100}),
            );
            add(
                &["escrows"],
                json!({"window": "4d", "to_block": head() - 20_000}),
            );
            add(&["channels"], json!({"window": "1d"}));
            for name in ["first router", "second router", "fee wallet", "token store"] {
                add(&[name], json!({}));
            }
        }
        for name in ["ring", "routed", "channel ring"] {
            answers.push(self.answer(install, "demand", &[name], json!({"rules": "demand/1"})));
        }
        answers.push(self.answer(
            install,
            "demand",
            &["honest"],
            json!({"standing": "seller_funded"}),
        ));
        let mut views = vec![
            "volume".to_owned(),
            "volume --by=scheme".into(),
            format!("trend {}", wallet("channels")),
        ];
        for (seller, buyer) in [
            ("channels", "subscriber 1"),
            ("escrows", "shopper 1"),
            ("routed", "caller 5"),
            ("channel ring", "member 0"),
        ] {
            views.push(format!("wallet {}", wallet(buyer)));
            views.push(format!(
                "buyer {} {} --rules=demand/2",
                wallet(seller),
                wallet(buyer)
            ));
        }
        let view = |command: &String| {
            let args = Vec::from_iter(command.split(' '));
            json!({"args": args, "answer": self.json(install, &args)})
        };
        self.keep_json("answers/views.json", &views.iter().map(view).collect());
        self.keep_json("answers/events.json", &self.json(install, &["events"]));
        self.keep_json(
            "answers/listings.json",
            &self.json(install, &["find", "--limit=100"]),
        );
        self.keep_json("answers/full.json", &json!(answers));
        self.keep_json("answers/sellers.json", &self.json(install, &["sellers"]));
        self.keep_json("answers/full-status.json", &self.json(install, &["status"]));
        for table in ["transfers", "payments", "sales", "payers", "sellers"] {
            let (file, window) = (
                format!("{table}.csv"),
                if table == "transfers" { "16d" } else { "4d" },
            );
            let about = self.json(
                install,
                &["export", table, "--window", window, "--out", &file],
            );
            self.keep(
                &format!("exports/{file}"),
                &fs::read(install.path().join(&file)).unwrap(),
            );
            self.keep_json(
                &format!("exports/{table}.json"),
                &json!({"window": window, "rules": (table == "sellers").then_some("demand/2"), "answer": about}),
            );
        }
    }

    fn watchlist(&self) {
        let (_, node) = with_node(chain());
        let watch = format!(
            "indexer.scope = 'watchlist'\nindexer.watch = ['{}', '{}', '{}', '{}']",
            wallet("dealer"),
            wallet("channels"),
            wallet("routed"),
            wallet("channel ring")
        );
        let install = Install::on(&node, &format!("{TIMELESS}{watch}"));
        self.json(&install, &["sync"]);
        self.answer(&install, "demand", &["fleet's seller"], json!({}));
        self.answer(&install, "payers", &["fleet's seller"], json!({}));
        self.json(&install, &["sync"]);
        let mut answers = Vec::new();
        for name in [
            "dealer",
            "fleet's seller",
            "channels",
            "routed",
            "channel ring",
        ] {
            for ask in ["payers", "demand"] {
                answers.push(self.answer(&install, ask, &[name], json!({})));
            }
        }
        self.keep_json("answers/watchlist.json", &json!(answers));
        self.keep_json(
            "answers/watchlist-status.json",
            &self.json(&install, &["status"]),
        );
        self.keep_folder("watchlist", &install.path().join("data"));
    }

    fn pruned(&self) {
        let (_, node) = with_node(chain());
        let install = Install::on(&node, &TIMELESS.replace("'16d'", "'22d'"));
        self.json(&install, &["sync"]);
        install.configure(
            &[node.url()],
            &TIMELESS.replace("indexer.retain = 'forever'", "indexer.retain = '16d'"),
        );
        let before = self.json(&install, &["status"])["coverage"].take();
        let server = self.serve(&install);
        server.wait_for("/v1/status", |status| status["coverage"] != before);
        std::thread::sleep(std::time::Duration::from_secs(3));
        assert_eq!(server.terminate(), Some(0));
        let answers = ["old channels", "channels"]
            .map(|name| self.answer(&install, "demand", &[name], json!({})));
        self.keep_json("answers/pruned.json", &json!(answers));
        self.keep_json(
            "answers/pruned-status.json",
            &self.json(&install, &["status"]),
        );
        self.keep_folder("pruned", &install.path().join("data"));
    }

    fn commands(&self) {
        let install = Install::new(&[NO_ENDPOINT.into()], "");
        let (mut unseen, mut helps) = (vec![String::new()], Map::new());
        while let Some(command) = unseen.pop() {
            let args: Vec<_> = command.split_whitespace().chain(["--help"]).collect();
            let help = self.run(&install, &args).stdout;
            let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
            let names = listed.map_while(|line| line.split_whitespace().next());
            let names = names.filter(|name| *name != "help");
            unseen.extend(names.map(|name| format!("{command} {name}").trim().to_owned()));
            helps.insert(command, help.lines().collect());
        }
        helps.sort_keys();
        self.keep_json("interface/commands.json", &helps.into());
    }
}

#[test]
#[ignore = "needs a released binary"]
fn record() {
    let path = |name| PathBuf::from(std::env::var_os(name).unwrap());
    let recorder = Recorder {
        binary: path("RECORD_BINARY"),
        out: path("RECORD_INTO"),
    };
    recorder.commands();
    recorder.whole_installation();
    recorder.watchlist();
    recorder.pruned();
}

const USDC: &str = "0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48";
const PAYER: alloy::primitives::Address = alloy::primitives::Address::repeat_byte(0x11);
const PERSON: alloy::primitives::Address = alloy::primitives::Address::repeat_byte(0x22);

//! Speed, memory and disk, as ratios in one run. `docs/performance.md` gives the method.
//!
//! `cargo bench --bench index -- [plain] [demand] [outflows] [burst] [reader] [calls]
//! [first-seller HOURS] [first-start] [estimates] [schemes MINUTES] [sales PERCENT] [market DAYS]
//! [market-scaling DAYS] [market-harsh DAYS] [serving DAYS] [history DAYS] [versions BUYERS]
//! [versions-busy DAYS] [cryo] [envio]`

mod burst;
mod calls;
mod crowded;
mod decide;
mod demand;
mod first_start;
#[path = "../../tests/it/harness/mod.rs"]
#[allow(
    dead_code,
    unused_imports,
    reason = "the tests use the rest of the harness"
)]
mod harness;
mod history;
mod load;
mod market;
mod peers;
mod plain;
mod reader;
mod rig;
mod rules;
mod sales;
mod schemes;
mod typical;
mod versions;
mod views;

fn number(argument: Option<&String>) -> u64 {
    let number = argument.and_then(|text| text.parse().ok());
    number.expect("a number after the benchmark's name")
}

fn main() {
    let mut args: Vec<String> = std::env::args()
        .skip(1)
        .filter(|arg| arg != "--bench")
        .collect();
    if args.is_empty() {
        args = [
            "plain", "demand", "outflows", "burst", "reader", "history", "3",
        ]
        .map(String::from)
        .into();
    }
    let mut args = args.iter();
    while let Some(name) = args.next() {
        println!("\n== {name}");
        match name.as_str() {
            "market" => market::run(number(args.next())),
            "market-scaling" => market::scaling(number(args.next())),
            "market-harsh" => market::harsh(number(args.next())),
            "serving" => market::serving(number(args.next())),
            "plain" => plain::run(),
            "demand" => demand::run(),
            "burst" => burst::run(),
            "calls" => calls::run(),
            "first-seller" => first_start::sellers(number(args.next())),
            "first-start" => first_start::chain(),
            "estimates" => first_start::estimates(),
            "schemes" => schemes::run(number(args.next())),
            "sales" => sales::run(number(args.next())),
            "reader" => reader::run(),
            "outflows" => rules::outflows(),
            "versions" => versions::on_a_market(number(args.next())),
            "versions-busy" => versions::on_the_busy_chain(number(args.next())),
            "history" => history::run(number(args.next())),
            "cryo" => [false, true]
                .into_iter()
                .for_each(|slow| peers::run("cryo", "cryo_sync.py", slow)),
            "envio" => peers::run("Envio", "envio_sync.sh", false),
            _ => panic!("there is no benchmark named {name}"),
        }
    }
}

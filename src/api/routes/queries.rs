//! Routes that read the index.

use super::route::{Cached, Route};

const ERRORS: &str = "400, 429 or 503";

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/v1/payers/{addresses}", "payers")
            .summary("Who sent USDC to these addresses, and in what pattern.")
            .success("The summary")
            .errors(ERRORS)
            .on_query(async |app, caller, input| app.payers(caller, input).await.map(Cached)),
        Route::get("/v1/demand/{addresses}", "demand")
            .summary("Who bought from these addresses, and whether the money came from outside.")
            .success("The verdict and its evidence")
            .errors(ERRORS)
            .on_query(async |app, caller, input| app.demand(caller, input).await.map(Cached)),
        Route::get("/v1/demand/{addresses}/buyers/{buyer}", "buyer")
            .summary(
                "One buyer's payments to these addresses and its fundings, each with its \
                 transaction hash.",
            )
            .success("One page of each list")
            .errors(ERRORS)
            .on_query(async |app, caller, input| app.buyer(caller, input).await.map(Cached)),
        Route::get("/v1/sellers", "sellers")
            .summary("The addresses that got payments, ranked, each with its verdict.")
            .success("One page of the ranking")
            .errors(ERRORS)
            .on_query(async |app, caller, input| app.sellers(caller, input).await),
        Route::get("/v1/wallet/{address}", "wallet")
            .summary("What a wallet spent and with whom, who funded it, and whom it funded.")
            .success("One page of each list")
            .errors(ERRORS)
            .on_query(async |app, caller, input| app.wallet(caller, input).await.map(Cached)),
        Route::get("/v1/trend/{address}", "trend")
            .summary(
                "A seller's revenue and customers by day, and its customers against the period \
                 before.",
            )
            .success("The trend")
            .errors(ERRORS)
            .on_query(async |app, caller, input| app.trend(caller, input).await.map(Cached)),
        Route::get("/v1/volume", "volume")
            .summary(
                "All x402 payments on Base, each counted once, by day, month, scheme or \
                 facilitator.",
            )
            .success("The totals and their rows")
            .errors(ERRORS)
            .on_query(async |app, caller, input| app.volume(caller, input).await),
    ]
}

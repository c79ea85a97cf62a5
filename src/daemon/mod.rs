//! The daemon: a list of tasks, each under a supervisor.

mod supervisor;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use self::supervisor::Supervisor;
use crate::api::{Listener, Metrics, router};
use crate::app::App;
use crate::config::Config;
use crate::indexer::{Goal, Indexer};
use crate::store::StoreError;

const INDEX_CHECK_INTERVAL: Duration = Duration::from_millis(500);
/// A repair reads the whole index, and indexing waits for it.
const REPAIR_AT_MOST_EVERY: Duration = Duration::from_mins(30);

pub struct Daemon {
    app: Arc<App>,
    indexer: Indexer,
    listener: Arc<Listener>,
    metrics: Metrics,
}

impl Daemon {
    /// Does all that can fail at start: locks, databases and the listening socket.
    pub async fn start(mut config: Config) -> Result<Self> {
        let listen = config.api.listen;
        let listener = Listener::bind(listen);
        if let Ok(listener) = &listener {
            config.api.listen = listener.address();
        }
        let app = App::new(config);
        // A bind error is reported later, so that a second daemon on one data folder is told about
        // the folder and not about the port.
        let mut indexer = app.indexer(Goal::Follow).inspect_err(note_damage);
        if app.is_index_damaged() && app.repair_index().await.is_ok() {
            drop(indexer);
            indexer = app.indexer(Goal::Follow);
        }
        let indexer = indexer?;
        let listener =
            listener.with_context(|| format!("cannot listen on {listen} (api.listen)"))?;
        app.open_all()?;
        Ok(Self {
            app,
            indexer,
            listener: listener.into(),
            metrics: Metrics::install()?,
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.listener.address()
    }

    pub fn app(&self) -> Arc<App> {
        self.app.clone()
    }

    /// Ends when `stop` fires, or with an error if a task keeps failing.
    pub async fn run(self, stop: CancellationToken) -> Result<()> {
        tracing::info!("listening on http://{}", self.address());
        let Self {
            app,
            indexer,
            listener,
            metrics,
        } = self;
        let routes = router(app.clone(), metrics.clone())?;
        let mut first_indexer = Some(indexer);

        let mut tasks = Supervisor::new(app, stop);
        tasks.add("indexer", move |app, stop| {
            index(app, first_indexer.take(), stop)
        });
        tasks.add("anchoring", |app, stop| async move {
            app.anchorer()?.keep_running(stop).await
        });
        tasks.add("directory", |app, stop| async move {
            let running = stop.run_until_cancelled(app.keep_directory()).await;
            running.unwrap_or(Ok(()))
        });
        tasks.add("sellers", |app, stop| async move {
            let running = stop.run_until_cancelled(app.keep_sellers_judged()).await;
            running.unwrap_or(Ok(()))
        });
        tasks.add("payments", |app, stop| async move {
            stop.run_until_cancelled(app.delete_expired_payments())
                .await;
            Ok(())
        });
        tasks.add("storage", |app, stop| async move {
            stop.run_until_cancelled(app.watch_for_damage()).await;
            Ok(())
        });
        tasks.add("server", move |_, stop| {
            listener.clone().serve(routes.clone(), stop)
        });
        tasks.add("metrics", move |_, stop| metrics.clone().keep_up(stop));
        tasks.run().await
    }
}

/// Runs the indexer. It fails if the index file is removed, since all later writes would be lost.
/// It also fails when damage is found, and the next run then starts with a repair.
async fn index(app: Arc<App>, ready: Option<Indexer>, stop: CancellationToken) -> Result<()> {
    let mut next_repair = Instant::now();
    if ready.is_none() && app.is_index_damaged() {
        match stop.run_until_cancelled(app.repair_index()).await {
            None => return Ok(()),
            Some(Ok(())) => {}
            Some(Err(error)) => {
                tracing::error!("the index could not be repaired: {error}");
                next_repair += REPAIR_AT_MOST_EVERY;
            }
        }
    }
    let indexer = ready.map_or_else(|| app.indexer(Goal::Follow), Ok)?;
    let stop = stop.child_token();
    let mut indexing = std::pin::pin!(indexer.run(stop.clone()));
    let trouble = loop {
        if let Ok(outcome) = tokio::time::timeout(INDEX_CHECK_INTERVAL, &mut indexing).await {
            return outcome.inspect_err(note_damage);
        }
        if let Err(lost) = app.confirm_index() {
            break lost.into();
        }
        if app.is_index_damaged() && Instant::now() >= next_repair {
            break anyhow!("the index is damaged, and will be repaired if it can be");
        }
    };
    stop.cancel();
    indexing.await.and(Err(trouble))
}

fn note_damage(error: &anyhow::Error) {
    if let Some(error) = error.downcast_ref::<StoreError>() {
        error.note_damage();
    }
}

/// Fires on SIGINT or SIGTERM.
pub fn stop_signal() -> Result<CancellationToken> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let stop = CancellationToken::new();
    let guard = stop.clone().drop_guard();
    tokio::spawn(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
        tracing::info!("stopping");
        drop(guard);
    });
    Ok(stop)
}

//! Accepts connections, under limits that slow or idle clients cannot get round.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::caller::Peer;

/// Under the usual limit of 1,024 open files. Further clients wait in the kernel's queue.
const MOST_CONNECTIONS: u32 = 768;
/// Also closes a kept-alive connection that sends nothing.
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
const MOST_HEADER_BYTES: usize = 64 << 10;
/// A connection is then asked to close, so that a client that reads nothing cannot keep it.
const LONGEST_CONNECTION: Duration = Duration::from_secs(600);
const LAST_ANSWER: Duration = Duration::from_secs(60);
const SHUTDOWN_GRACE: Duration = Duration::from_secs(3);

/// Serves until `stop` fires, then lets the requests in flight finish for a moment.
pub async fn serve(listener: TcpListener, router: Router, stop: CancellationToken) {
    let places = Arc::new(Semaphore::new(MOST_CONNECTIONS as usize));
    let accept_all = async {
        while let Ok(place) = places.clone().acquire_owned().await {
            match listener.accept().await {
                Ok((stream, from)) => {
                    let talk = converse(stream, Peer(from.ip()), router.clone(), stop.clone());
                    tokio::spawn(async move {
                        talk.await;
                        drop(place);
                    });
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(Duration::from_millis(200)).await;
                }
            }
        }
    };
    stop.run_until_cancelled(accept_all).await;
    drop(listener);
    let _ = tokio::time::timeout(SHUTDOWN_GRACE, places.acquire_many(MOST_CONNECTIONS)).await;
}

async fn converse(stream: TcpStream, peer: Peer, router: Router, stop: CancellationToken) {
    let _ = stream.set_nodelay(true);
    let router = TowerToHyperService::new(router);
    let service = service_fn(move |mut request: hyper::Request<Incoming>| {
        request.extensions_mut().insert(peer);
        router.call(request)
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT)
        .max_buf_size(MOST_HEADER_BYTES)
        .serve_connection(TokioIo::new(stream), service);
    let mut connection = std::pin::pin!(connection);
    tokio::select! {
        _ = connection.as_mut() => return,
        _ = tokio::time::timeout(LONGEST_CONNECTION, stop.cancelled()) => {}
    }
    connection.as_mut().graceful_shutdown();
    let _ = tokio::time::timeout(LAST_ANSWER, connection).await;
}

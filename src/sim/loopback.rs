//! An HTTP server on loopback, in a thread of its own.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};

use axum::Router;
use axum::serve::ListenerExt;
use tokio_util::sync::{CancellationToken, DropGuard};

/// Stops when dropped.
pub struct Loopback {
    address: SocketAddr,
    _stop: DropGuard,
}

impl Loopback {
    pub fn serve(router: Router) -> std::io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let stop = CancellationToken::new();
        let guard = stop.clone().drop_guard();
        std::thread::spawn(move || {
            runtime.block_on(stop.run_until_cancelled(async {
                let listener = tokio::net::TcpListener::from_std(listener)?;
                let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
                axum::serve(listener, router).await
            }))
        });
        Ok(Self {
            address,
            _stop: guard,
        })
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }
}

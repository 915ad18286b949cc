//! A listening socket and the task that accepts from it.

use std::io;
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;

use super::connection;
use super::shared::Shared;
use crate::lock;

/// The pause after a failed `accept`, which fails again at once while descriptors are short.
const ACCEPT_RETRY: Duration = Duration::from_millis(50);

type SharedListener = Arc<Mutex<Option<TcpListener>>>;

/// Dropping it frees the port at once, without waiting for the server's thread. Connections go on.
pub(super) struct Port {
    listener: SharedListener,
    acceptor: JoinHandle<()>,
}

impl Port {
    pub fn open(listener: std::net::TcpListener, runtime: &Handle, shared: Arc<Shared>) -> io::Result<Self> {
        listener.set_nonblocking(true)?;
        let _runtime = runtime.enter();
        let listener = Arc::new(Mutex::new(Some(TcpListener::from_std(listener)?)));
        Ok(Self { acceptor: runtime.spawn(accept(listener.clone(), shared)), listener })
    }
}

impl Drop for Port {
    fn drop(&mut self) {
        self.acceptor.abort();
        lock(&self.listener).take();
    }
}

async fn accept(listener: SharedListener, shared: Arc<Shared>) {
    loop {
        let accepted = std::future::poll_fn(|context| {
            lock(&listener).as_ref().map_or(Poll::Pending, |listener| listener.poll_accept(context))
        });
        match accepted.await {
            Ok((stream, peer)) => {
                tokio::spawn(connection::serve(shared.clone(), stream, peer.ip().to_canonical()));
            }
            Err(error) => {
                shared.hub.with(|relay, _| relay.record_refusal("accept-failed", error.to_string(), None));
                tokio::time::sleep(ACCEPT_RETRY).await;
            }
        }
    }
}

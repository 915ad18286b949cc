//! The server's end of one worker's WebSocket.

use std::net::IpAddr;
use std::sync::Arc;

use deltaplan_protocol::matches::WorkerReport;
use deltaplan_transport::Stream;
use futures_util::{SinkExt, StreamExt, stream};
use prost::Message as _;
use tokio_tungstenite::WebSocketStream;
use tracing::info;
use tungstenite::Message;

use super::service::Service;

pub async fn serve(service: Arc<Service>, socket: WebSocketStream<Box<dyn Stream>>, from: IpAddr) {
    let ((worker, mut orders, dismissed), (mut sink, mut messages)) = (service.add_worker(), socket.split());
    info!(worker, %from, "worker connected");
    let read = async {
        while let Some(Ok(message)) = messages.next().await {
            match message {
                Message::Binary(bytes) => match WorkerReport::decode(bytes) {
                    Ok(report) => {
                        service.with(|dispatcher, now| dispatcher.handle_report(now, worker, report))
                    }
                    Err(_) => return "bad-message",
                },
                Message::Text(_) => return "bad-message",
                _ => {}
            }
        }
        "closed"
    };
    // A failed write ends nothing, because a dead worker's last report may still be unread, and says whom to blame.
    let write = async {
        let frames = stream::poll_fn(|context| orders.poll_recv(context));
        _ = sink.send_all(&mut frames.map(|order| Ok(Message::binary(order.encode_to_vec())))).await;
        std::future::pending().await
    };
    tokio::select! {
        cause = read => service.with(|dispatcher, now| dispatcher.handle_disconnect(now, worker, cause)),
        () = write => {}
        _ = dismissed => {}
    }
}

//! Passes a pilot's WebSocket on to another server of the cluster.

use std::net::IpAddr;
use std::time::Duration;

use deltaplan_protocol::WS_PATH;
use tokio::net::TcpStream;
use tokio::time::timeout;
use tungstenite::client::IntoClientRequest;

/// After this long the pilot is served here, and asks where their zone is once more.
const TIMEOUT: Duration = Duration::from_secs(1);

/// The request names no server, so it is never passed on twice.
pub async fn dial(address: String, pilot: IpAddr) -> Option<TcpStream> {
    let open = async {
        let mut request = format!("ws://{address}{WS_PATH}").into_client_request().ok()?;
        request.headers_mut().insert("x-forwarded-for", pilot.to_string().parse().ok()?);
        let mut socket = TcpStream::connect(&address).await.ok()?;
        socket.set_nodelay(true).ok()?;
        // A server says nothing before `hello`, so no frame is left behind in the handshake's buffer.
        tokio_tungstenite::client_async(request, &mut socket).await.ok()?;
        Some(socket)
    };
    timeout(TIMEOUT, open).await.ok()?
}

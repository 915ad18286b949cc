//! Logins for the TURN server that the operator has named.

use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use deltaplan_protocol::v1::AddonTurn;
use deltaplan_transport::secret::Secret;
use deltaplan_transport::server::Hub;

/// Long enough for a game's later attempts, and for a TURN server whose clock is off.
const LIFETIME: Duration = Duration::from_secs(12 * 3600);
const RENEWAL: Duration = Duration::from_secs(600);

#[derive(Clone)]
pub struct Turn {
    pub address: String,
    pub secret: Secret,
}

impl Turn {
    /// It blocks while the name is looked up. Games get the address, so that none of them has to wait for that.
    pub fn login(&self) -> Option<AddonTurn> {
        let expires = (SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default() + LIFETIME).as_secs();
        let found = self.address.to_socket_addrs().map_err(|error| error.to_string());
        let address =
            found.and_then(|all| all.min_by_key(SocketAddr::is_ipv6).ok_or("it has no address".to_owned()));
        let login = address
            .and_then(|it| deltaplan_webrtc::turn_login(&it.to_string(), self.secret.expose(), expires));
        login
            .inspect_err(|cause| tracing::warn!(server = self.address, cause, "no TURN login can be made"))
            .ok()
    }

    /// After a failure the last login stays in use.
    pub async fn keep_renewing(self, hub: Arc<Hub>) {
        loop {
            tokio::time::sleep(RENEWAL).await;
            let turn = self.clone();
            if let Ok(Some(login)) = tokio::task::spawn_blocking(move || turn.login()).await {
                hub.tell(|relay, _| relay.set_turn(Some(login)));
            }
        }
    }
}

//! Logins for the TURN server that the operator has named.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use deltaplan_relay::Relay;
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
    pub fn renew(&self, relay: &mut Relay) {
        let expires = (SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default() + LIFETIME).as_secs();
        let login = deltaplan_webrtc::turn_login(&self.address, self.secret.expose(), expires);
        relay.set_turn(login.inspect_err(|cause| tracing::warn!("{cause}")).ok());
    }

    pub async fn keep_renewing(self, hub: Arc<Hub>) {
        loop {
            tokio::time::sleep(RENEWAL).await;
            hub.with(|relay, _| self.renew(relay));
        }
    }
}

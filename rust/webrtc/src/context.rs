//! What all paths of an endpoint share.

use std::collections::VecDeque;
use std::net::IpAddr;
use std::sync::Arc;

use bytes::Bytes;
use deltaplan_link::path::{PathEvent, PathId};
use deltaplan_link::time::Time;
use rand::SeedableRng;
use rand::rngs::StdRng;
use rtc_crypto::{RTCCrypto, RTCCryptoProvider};

use crate::clock::Clock;
use crate::dtls::Identity;
use crate::routes::{Route, Routes};
use crate::socket::Outbox;
use crate::turn::Turn;

/// Past this many unread events, packets are dropped. A path has only three other events.
const MAX_EVENTS: usize = 16_384;

pub struct Context {
    pub clock: Clock,
    pub provider: Arc<dyn RTCCryptoProvider>,
    pub identity: Identity,
    pub random: StdRng,
    pub routes: Routes,
    pub turn: Turn,
    pub outbox: Outbox,
    pub events: VecDeque<(PathId, PathEvent)>,
}

impl Context {
    pub fn new() -> Result<Self, String> {
        let provider = rtc_crypto::default_provider().map_err(|error| format!("no cryptography: {error}"))?;
        let mut seed = [0; 32];
        provider.random().fill(&mut seed).map_err(|error| format!("no random numbers: {error}"))?;
        Ok(Self {
            clock: Clock::new(),
            identity: Identity::new(provider.clone())?,
            random: StdRng::from_seed(seed),
            routes: Routes::default(),
            turn: Turn::new(provider.clone()),
            outbox: Outbox::default(),
            events: VecDeque::new(),
            provider,
        })
    }

    pub fn now(&self) -> Time {
        self.clock.now()
    }

    pub fn crypto(&self) -> &dyn RTCCrypto {
        self.provider.crypto()
    }

    pub fn send(&mut self, route: Route, local_ip: Option<IpAddr>, bytes: impl Into<Bytes>) {
        if route.is_relayed {
            self.turn.send(&self.clock, &mut self.outbox, route.remote, &bytes.into());
        } else {
            self.outbox.push(route.remote, local_ip, bytes);
        }
    }

    pub fn report(&mut self, path: PathId, event: PathEvent) {
        if self.events.len() < MAX_EVENTS || !matches!(event, PathEvent::Packet(_)) {
            self.events.push_back((path, event));
        }
    }
}

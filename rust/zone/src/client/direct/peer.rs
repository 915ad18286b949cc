//! The path to one other pilot: agreeing on it, opening it, and whether it beats the relay.
//!
//! Each side first sends a signal with no description, which says only that it agrees. The earlier pilot offers once it
//! has heard that from the later one, so no address is shown before both have agreed.

use std::collections::VecDeque;
use std::net::SocketAddr;

use deltaplan_link::path::{Backoff, Figures, LossyFrames, Path, PathCommand, PathEvent, PathId, Remote};
use deltaplan_link::{Bucket, Time};
use deltaplan_protocol::rates::PATH_OFFERS;
use deltaplan_protocol::v1::{AddonDescription, AddonSignal};
use tracing::debug;

/// A direct path is taken up if its round trip is at most this much longer than the relay's. It is given up past the
/// second margin, so that two equal ways don't take turns.
const MARGINS_S: (f64, f64) = (0.003, 0.015);
/// The same for its loss.
const LOSS_MARGINS: (f64, f64) = (0.04, 0.1);
/// Packets that wait this long in queues show a link that is too thin for a copy to each pilot.
const MAX_QUEUEING_S: f64 = 0.1;

/// What all peers give to the client and the driver.
#[derive(Default)]
pub(super) struct Orders {
    pub signals: VecDeque<AddonSignal>,
    pub commands: VecDeque<PathCommand>,
    last_path: u32,
}

struct Attempt {
    id: PathId,
    number: u32,
    path: Path,
    frames: LossyFrames,
    /// `None` until it has opened.
    is_turn: Option<bool>,
}

pub(super) struct Peer {
    pub id: String,
    is_offerer: bool,
    attempt: Option<Attempt>,
    backoff: Backoff,
    offers: Bucket,
    is_preferred: bool,
}

impl Peer {
    pub fn new(now: Time, id: String, is_offerer: bool, orders: &mut Orders) -> Self {
        let (backoff, offers) = Default::default();
        let mut peer = Self { id, is_offerer, attempt: None, backoff, offers, is_preferred: false };
        peer.agree(now, orders);
        peer
    }

    pub fn path_id(&self) -> Option<PathId> {
        self.attempt.as_ref().map(|attempt| attempt.id)
    }

    /// Whether traffic for this pilot takes the path.
    pub fn is_preferred(&self) -> bool {
        self.is_preferred
    }

    /// Those of a path that is in use, and whether it passes a TURN server.
    pub fn figures(&self) -> Option<(Figures, bool)> {
        let attempt = self.attempt.as_ref().filter(|_| self.is_preferred)?;
        attempt.path.figures().zip(attempt.is_turn)
    }

    pub fn handle_signal(
        &mut self,
        now: Time,
        signal: AddonSignal,
        stun: &[SocketAddr],
        orders: &mut Orders,
    ) {
        let AddonSignal { attempt: number, description, turn, .. } = signal;
        let remote = Remote::Peer { stun: stun.to_vec(), turn };
        match (description, &self.attempt) {
            (None, _) if !self.is_offerer && self.offers.try_spend(now, PATH_OFFERS, 0.5) => {
                self.signal(0, None, orders)
            }
            // The other agrees both unasked and in answer. After an open path, it says that it has begun anew.
            (None, attempt) if self.is_offerer && attempt.as_ref().is_none_or(|it| it.is_turn.is_some()) => {
                self.open(now, None, remote, orders)
            }
            (Some(answer), Some(attempt)) if self.is_offerer && attempt.number == number => {
                orders.commands.push_back(PathCommand::Answer { path: attempt.id, answer })
            }
            (Some(offer), _) if !self.is_offerer => self.open(now, Some((number, offer)), remote, orders),
            _ => {}
        }
    }

    /// Gives the frames that have come.
    pub fn handle_path(&mut self, now: Time, event: PathEvent, orders: &mut Orders) -> Vec<bytes::Bytes> {
        let Some(Attempt { number, path, frames, is_turn, .. }) = &mut self.attempt else {
            return Vec::new();
        };
        match event {
            PathEvent::Described(description) => {
                let number = *number;
                self.signal(number, Some(description), orders);
            }
            PathEvent::Opened { is_turn: is_through_turn } => {
                *is_turn = Some(is_through_turn);
                path.handle_opened(now);
            }
            PathEvent::Packet(bytes) => {
                let pieces = path.handle_packet(now, &bytes, |_| true);
                return pieces.into_iter().filter_map(|piece| frames.add(piece)).collect();
            }
            PathEvent::Closed(reason) => self.fail(now, &reason, orders),
        }
        Vec::new()
    }

    pub fn send(&mut self, frame: &[u8]) {
        if let Some(attempt) = self.attempt.as_mut().filter(|_| self.is_preferred) {
            attempt.path.send_lossy(frame, 0);
        }
    }

    /// Leaves this pilot's traffic to the relay for a while.
    pub fn rest(&mut self, now: Time) {
        self.is_preferred = false;
        self.attempt.iter_mut().for_each(|attempt| attempt.path.rest(now));
    }

    /// Handles timers, and chooses the way. `relay` is the other way, once that is known.
    pub fn review(&mut self, now: Time, relay: Option<Figures>, orders: &mut Orders) {
        let Some(Attempt { path, .. }) = &mut self.attempt else {
            if self.is_offerer && self.backoff.next_at() <= now {
                self.agree(now, orders);
            }
            return;
        };
        path.handle_timeout(now);
        if path.is_dead(now) {
            return self.fail(now, "no packets arrive", orders);
        } else if self.is_preferred && path.queueing_s() > MAX_QUEUEING_S {
            path.rest(now);
        }
        let margin = |(enter, leave)| if self.is_preferred { leave } else { enter };
        let is_better = |(direct, relay): (Figures, Figures)| {
            direct.round_trip_s <= relay.round_trip_s + margin(MARGINS_S)
                && direct.loss <= relay.loss + margin(LOSS_MARGINS)
        };
        let is_preferred = path.is_usable(now) && path.figures().zip(relay).is_some_and(is_better);
        if std::mem::replace(&mut self.is_preferred, is_preferred) != is_preferred {
            debug!(pilot = self.id, is_direct = is_preferred, "changing the way to a pilot");
        }
    }

    pub fn poll_packet(&mut self, now: Time) -> Option<(PathId, Vec<u8>)> {
        let attempt = self.attempt.as_mut()?;
        Some((attempt.id, attempt.path.poll_packet(now)?))
    }

    pub fn next_deadline(&self) -> Option<Time> {
        match &self.attempt {
            Some(attempt) => attempt.path.next_deadline(),
            None => self.is_offerer.then(|| self.backoff.next_at()),
        }
    }

    pub fn close(&mut self, orders: &mut Orders) {
        self.is_preferred = false;
        orders.commands.extend(self.attempt.take().map(|attempt| PathCommand::Close { path: attempt.id }));
    }

    fn open(
        &mut self,
        now: Time,
        offer: Option<(u32, AddonDescription)>,
        remote: Remote,
        orders: &mut Orders,
    ) {
        self.close(orders);
        self.backoff.handle_attempt(now);
        if !self.offers.try_spend(now, PATH_OFFERS, 1.0) {
            return self.fail(now, "the pilot begins too many paths", orders);
        }
        orders.last_path = orders.last_path.wrapping_add(1);
        let (number, offer) = offer.unzip();
        let (id, number) = (orders.last_path.into(), number.unwrap_or(orders.last_path));
        self.attempt =
            Some(Attempt { id, number, path: Path::new(now), frames: LossyFrames::default(), is_turn: None });
        orders.commands.push_back(PathCommand::Open { path: id, remote, offer });
    }

    /// An offerer repeats this until it is answered, because a limit on signals may have dropped it.
    fn agree(&mut self, now: Time, orders: &mut Orders) {
        self.backoff.handle_attempt(now);
        self.backoff.handle_failure(now);
        self.signal(0, None, orders);
    }

    fn fail(&mut self, now: Time, reason: &str, orders: &mut Orders) {
        debug!(pilot = self.id, reason, "a direct path has failed");
        self.close(orders);
        self.backoff.handle_failure(now);
    }

    fn signal(&self, attempt: u32, description: Option<AddonDescription>, orders: &mut Orders) {
        orders.signals.push_back(AddonSignal { peer_id: self.id.clone(), attempt, description, turn: None });
    }
}

//! One game's search for a match: the wait in a server's queue, the way into the zone that it finds, and the way back if
//! somebody else doesn't come.

use deltaplan_link::{Refusal, Time};
use deltaplan_protocol::matches::{self as wire, Found, Party, Phase, WaitReason, Waiting, call, reply};

use crate::player::report::Shown;
use crate::reason::Reason;

/// The server pairs only games that it has just heard, so a game that is frozen or hidden spoils nobody's match.
const CALL_INTERVAL_S: f64 = 1.0;
/// A silence is counted in calls, because a game that is blocked makes none.
const MAX_UNANSWERED: u32 = 20;
/// It outlasts the time for which a server waits for the others.
const JOIN_TIMEOUT_S: f64 = 45.0;
/// The server's database needs a moment to hear that the last match won't start.
const PAUSE_S: f64 = 0.5;
const TIMEOUT_S: f64 = 600.0;

/// Where the game is, as far as zones go.
#[derive(Clone, Copy, PartialEq)]
pub enum Whereabouts<'a> {
    Entering,
    Inside {
        code: &'a str,
    },
    /// The last zone has refused the game, or is lost.
    Failed,
    /// The game has left by its own will, or has never asked for a zone.
    Left,
}

#[derive(Clone, Debug, PartialEq)]
pub enum SearchOutput {
    /// It comes about once a second. The number is the seconds since the search began.
    Waiting(Waiting, f64),
    /// Enter this zone on the search's server, under this name.
    Join { code: String, name: String },
    /// Leave the zone that `Join` has named.
    Leave,
    /// The last output. Without a refusal, the match has started.
    Done(Result<(), Refusal>),
}

enum Stage {
    Paused { until: Time },
    Queued { next_call_at: Time, unanswered: u32 },
    Joining { code: String, since: Time },
    Done,
}

/// Keep a connection to the server while it [`wants_link`](Self::wants_link), and send what
/// [`poll_call`](Self::poll_call) gives.
pub struct Search {
    request: wire::Search,
    started_at: Time,
    stage: Stage,
    /// The friends have left their zone for a match, and stay a party if that doesn't start.
    is_party_fixed: bool,
    /// A server has taken the search, so a worker or a database that it lacks later on will be back.
    is_accepted: bool,
    /// That of a zone whose match is known not to start.
    spoiled_code: String,
    outputs: Vec<SearchOutput>,
}

impl Search {
    pub fn new(now: Time, request: wire::Search) -> Self {
        let (is_party_fixed, is_accepted, spoiled_code, outputs) = Default::default();
        let stage = Stage::Queued { next_call_at: now, unanswered: 0 };
        Self { request, started_at: now, stage, is_party_fixed, is_accepted, spoiled_code, outputs }
    }

    pub fn wants_link(&self) -> bool {
        matches!(self.stage, Stage::Queued { .. })
    }

    /// Call it when the game's zone changes, if it searches with the friends there.
    pub fn set_party(&mut self, party: Party) {
        if !self.is_party_fixed {
            self.request.party = Some(party);
        }
    }

    /// A new connection may lead to a server that knows nothing of this search.
    pub fn handle_connected(&mut self, now: Time) {
        if self.wants_link() {
            self.stage = Stage::Queued { next_call_at: now, unanswered: 0 };
        }
    }

    pub fn poll_call(&mut self, now: Time) -> Option<call::Body> {
        let Stage::Queued { next_call_at, unanswered } = &mut self.stage else { return None };
        (now >= *next_call_at).then(|| {
            *next_call_at = now + CALL_INTERVAL_S;
            *unanswered += 1;
            call::Body::Search(self.request.clone())
        })
    }

    pub fn handle_reply(
        &mut self,
        now: Time,
        reply: Result<reply::Body, Refusal>,
        place: Whereabouts,
        shown: &Shown,
    ) {
        let Stage::Queued { unanswered, .. } = &mut self.stage else { return };
        *unanswered = 0;
        self.is_accepted |= reply.is_ok();
        match reply {
            Err(Refusal { code: Reason::NO_WORKER | Reason::STORAGE_DOWN, .. }) if self.is_accepted => {
                let waiting = Waiting { reason: WaitReason::Worker.into(), players: 1, usual_wait_s: None };
                self.outputs.push(SearchOutput::Waiting(waiting, now - self.started_at))
            }
            Err(refusal) => self.finish(Err(refusal)),
            Ok(reply::Body::Waiting(waiting)) => {
                self.outputs.push(SearchOutput::Waiting(waiting, now - self.started_at))
            }
            Ok(reply::Body::Found(Found { code, name, party })) if code != self.spoiled_code => {
                self.request.party = party;
                self.is_party_fixed = true;
                // The player may be in that very match, and entering its zone anew would count as quitting.
                if !is_in(&code, place, shown) {
                    self.outputs.push(SearchOutput::Join { code: code.clone(), name });
                }
                self.stage = Stage::Joining { code, since: now };
            }
            Ok(_) => {}
        }
    }

    /// Call it in each frame, once the earlier outputs have been carried out and before any new reply.
    pub fn update(&mut self, now: Time, place: Whereabouts, shown: &Shown) {
        match &self.stage {
            Stage::Joining { code, since } => match place {
                _ if is_in(code, place, shown)
                    && shown.status.slot.is_some()
                    && shown.phase != Phase::Lobby =>
                {
                    self.finish(Ok(()))
                }
                _ if is_in(code, place, shown) && shown.phase == Phase::Aborted => {
                    self.spoiled_code.clone_from(code);
                    self.outputs.push(SearchOutput::Leave);
                    self.stage = Stage::Paused { until: now + PAUSE_S };
                }
                Whereabouts::Inside { code: own } if own != code => self.finish(Err(cancelled())),
                Whereabouts::Left => self.finish(Err(cancelled())),
                Whereabouts::Failed => self.stage = Stage::Paused { until: now + CALL_INTERVAL_S },
                _ if now >= since + JOIN_TIMEOUT_S => {
                    self.outputs.push(SearchOutput::Leave);
                    self.stage = Stage::Paused { until: now };
                }
                _ => {}
            },
            Stage::Done => {}
            _ if now >= self.started_at + TIMEOUT_S => {
                self.finish(Err(Refusal::new(Reason::NO_OPPONENT, "no match has come about in 10 minutes")))
            }
            Stage::Paused { until } if now >= *until => {
                self.stage = Stage::Queued { next_call_at: now, unanswered: 0 }
            }
            Stage::Queued { unanswered: MAX_UNANSWERED.., .. } => {
                self.finish(Err(Refusal::new(Reason::CONNECT_FAILED, "the server did not answer in time")))
            }
            _ => {}
        }
    }

    pub fn cancel(&mut self) {
        self.outputs.retain(|output| !matches!(output, SearchOutput::Join { .. }));
        self.outputs.extend(matches!(self.stage, Stage::Joining { .. }).then_some(SearchOutput::Leave));
        self.finish(Err(cancelled()));
    }

    pub fn take_outputs(&mut self) -> Vec<SearchOutput> {
        std::mem::take(&mut self.outputs)
    }

    fn finish(&mut self, outcome: Result<(), Refusal>) {
        if !matches!(std::mem::replace(&mut self.stage, Stage::Done), Stage::Done) {
            self.outputs.push(SearchOutput::Done(outcome));
        }
    }
}

/// Whether the game is in that zone, and `shown` is of the match that the queue has made there.
fn is_in(code: &str, place: Whereabouts, shown: &Shown) -> bool {
    place == Whereabouts::Inside { code }
        && shown.status.reservation.as_ref().is_some_and(|it| it.code == code)
}

fn cancelled() -> Refusal {
    Refusal::new(Reason::CANCELLED, "the search was called off")
}

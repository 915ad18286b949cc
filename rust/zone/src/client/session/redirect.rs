//! Which of several servers behind one address a client is to dial.

use deltaplan_link::Time;
use deltaplan_protocol::v1::AddonRedirect;
use deltaplan_protocol::{SERVER_PARAMETER, cut};
use url::Url;

/// A server that has just been lost is still named for some seconds, so a second redirect in a row is followed slowly.
const PAUSE_S: f64 = 0.5;
/// Redirects are in a row if they come within this time of each other.
const ROW_S: f64 = 5.0;
const MAX_IN_ROW: u32 = 40;

#[derive(Default)]
pub(super) struct Redirects {
    server: String,
    /// The code of a join that the game has sent by hand, and so won't repeat.
    code: String,
    last_at: Option<Time>,
    in_row: u32,
    /// The game believes that it is online, and isn't told otherwise unless the next attempt fails.
    is_unnoticed: bool,
}

impl Redirects {
    /// Returns when to dial, or `None` if the redirects lead nowhere.
    pub fn follow(&mut self, now: Time, redirect: &AddonRedirect, was_online: bool) -> Option<Time> {
        let is_in_row = self.last_at.replace(now).is_some_and(|last| now < last + ROW_S);
        self.in_row = if is_in_row { self.in_row + 1 } else { 0 };
        self.server = cut(&redirect.server, 64).to_owned();
        self.code.clone_from(&redirect.code);
        self.is_unnoticed |= was_online;
        (self.in_row < MAX_IN_ROW).then_some(if is_in_row { now + PAUSE_S } else { now })
    }

    pub fn complete(&self, url: &Url) -> Url {
        let mut url = url.clone();
        if !self.server.is_empty() {
            url.query_pairs_mut().append_pair(SERVER_PARAMETER, &self.server);
        }
        url
    }

    pub fn is_unnoticed(&self) -> bool {
        self.is_unnoticed
    }

    /// An attempt has ended. Returns whether the game has believed all along that it is online, and then the code of its join.
    pub fn finish(&mut self) -> Option<String> {
        let code = std::mem::take(&mut self.code);
        std::mem::take(&mut self.is_unnoticed).then_some(code)
    }
}

//! Whether a seat's game is hidden. It hides at once, and returns at a limited rate, so that no pilot can keep the others
//! busy by changing back and forth.

use deltaplan_link::{Bucket, Time};
use deltaplan_protocol::rates::RETURNS;
use deltaplan_protocol::v1::AddonVisibility;

#[derive(Default)]
pub(super) struct Visibility {
    is_hidden: bool,
    /// What the pilot has said last, if that is "visible" and has yet to be confirmed, and when to try that.
    request: Option<(AddonVisibility, Time)>,
    returns: Bucket,
}

impl Visibility {
    pub fn new(is_hidden: bool) -> Self {
        Self { is_hidden, ..Self::default() }
    }

    pub fn is_hidden(&self) -> bool {
        self.is_hidden
    }

    /// Follow it with [`poll_return`](Self::poll_return).
    pub fn handle_message(&mut self, now: Time, message: AddonVisibility) {
        self.is_hidden |= message.is_hidden;
        self.request = (!message.is_hidden).then(|| (message, self.next_deadline().unwrap_or(now)));
    }

    /// Makes the game visible if that is due, and gives the message to confirm.
    pub fn poll_return(&mut self, now: Time) -> Option<AddonVisibility> {
        let (message, _) = self.request.take_if(|(_, at)| *at <= now)?;
        self.is_hidden = self.is_hidden && !self.returns.try_spend(now, RETURNS, 1.0);
        self.request = self.is_hidden.then_some((message, now + 1.0 / RETURNS.per_s));
        // What a seat is resumed with has no number, and needs no answer.
        Some(message).filter(|message| !self.is_hidden && message.number > 0)
    }

    pub fn next_deadline(&self) -> Option<Time> {
        self.request.map(|(_, at)| at)
    }
}

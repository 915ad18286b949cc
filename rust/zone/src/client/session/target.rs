//! The server that a game wants to be connected to, and when to dial it next.

use deltaplan_link::Time;
use url::Url;

use super::connection::LONGEST_STALL_S;
use super::redirect::Redirects;
use super::settings::{Identity, Settings};
use crate::address::Address;
use crate::link::Retry;

/// The pause before a prolonged attempt dials again.
const REDIAL_S: f64 = 1.0;

pub(super) struct Target {
    /// Where the current or the next attempt goes.
    address: Address,
    /// The address that the game gave.
    first_address: Address,
    pub identity: Identity,
    pub redirects: Redirects,
    /// When the first connection was asked for. `None` once there has been one.
    first_asked_at: Option<Time>,
    /// Attempts that have failed since the last `welcome`.
    failed_attempts: u32,
    /// `None` during an attempt, and while a search decides where to dial.
    next_attempt_at: Option<Time>,
    /// Seconds for the next attempt, if they differ from the game's setting.
    next_timeout_s: Option<f64>,
    /// After a stall, the last attempt is repeated until this moment.
    stall_deadline: Time,
}

impl Target {
    pub fn new(now: Time, address: Address, identity: Identity) -> Self {
        Self {
            first_address: address.clone(),
            address,
            identity,
            redirects: Redirects::default(),
            first_asked_at: Some(now),
            failed_attempts: 0,
            next_attempt_at: None,
            next_timeout_s: None,
            stall_deadline: f64::NEG_INFINITY,
        }
    }

    pub fn address(&self) -> &Address {
        &self.address
    }

    pub fn failed_attempts(&self) -> u32 {
        self.failed_attempts
    }

    pub fn next_attempt_at(&self) -> Option<Time> {
        self.next_attempt_at
    }

    pub fn redirect(&mut self, address: Address, timeout_s: f64) {
        self.address = address;
        self.next_timeout_s = Some(timeout_s);
    }

    pub fn plan_attempt(&mut self, at: Time) {
        self.next_attempt_at = Some(at);
    }

    /// What to dial, unless the address is on a plug-in transport.
    pub fn url(&self) -> Option<Url> {
        if let Address::WebSocket(url) = &self.address { Some(self.redirects.complete(url)) } else { None }
    }

    pub fn restore_address(&mut self) {
        self.address = self.first_address.clone();
    }

    /// Makes the next attempt an ordinary one. If none was planned, it is due at once.
    pub fn return_to_usual(&mut self, now: Time) {
        self.next_attempt_at = self.next_attempt_at.or(Some(now));
        self.next_timeout_s = None;
    }

    /// Returns the seconds that the attempt may take.
    pub fn begin_attempt(&mut self, settings: &Settings) -> f64 {
        self.next_attempt_at = None;
        // A transport of the game's own may need far longer to connect than TCP does.
        self.next_timeout_s
            .take()
            .filter(|_| !self.address.is_plug_in())
            .unwrap_or(settings.connect_timeout_s)
    }

    /// Returns whether there has been a connection before.
    pub fn handle_welcome(&mut self) -> bool {
        self.failed_attempts = 0;
        self.stall_deadline = f64::NEG_INFINITY;
        self.first_asked_at.take().is_none()
    }

    /// The connection has been given up because nothing has come since this moment.
    pub fn handle_stall(&mut self, since: Time) {
        self.stall_deadline = since + LONGEST_STALL_S;
    }

    /// Attempts fail at once while a machine has no route, which an open connection would have ridden out. So the
    /// last attempt goes on for as long as that. Returns whether it does.
    pub fn prolong_attempt(&mut self, now: Time, settings: &Settings) -> bool {
        let is_last = self.failed_attempts as usize >= settings.reconnect_delays_s.len();
        self.next_attempt_at = (is_last && now < self.stall_deadline).then_some(now + REDIAL_S);
        self.next_attempt_at.is_some()
    }

    /// Plans the next attempt. Returns false once the delays, or the time for a first connection, are used up.
    pub fn plan_retry(&mut self, now: Time, retry: Retry, settings: &Settings) -> bool {
        self.next_timeout_s = if let Retry::At { timeout_s, .. } = retry { Some(timeout_s) } else { None };
        self.next_attempt_at = match retry {
            Retry::At { at, .. } => Some(at),
            Retry::OnDemand => None,
            Retry::Usual => {
                let at =
                    settings.reconnect_delays_s.get(self.failed_attempts as usize).map(|delay| now + delay);
                let latest = self
                    .first_asked_at
                    .map_or(f64::INFINITY, |asked| asked + settings.first_connect_budget_s);
                let Some(at) = at.filter(|at| *at <= latest) else { return false };
                Some(at)
            }
        };
        self.failed_attempts += 1;
        true
    }

    /// Leaves out the server's own words if they could repeat the URL's query, which may hold a key.
    pub fn shown_cause<'a>(&self, cause: &'a str) -> &'a str {
        cause
            .split_once(": ")
            .filter(|_| self.address.as_str().contains('?'))
            .map_or(cause, |(start, _)| start)
    }

    /// The server's name in an error and in the trail. It has no path, query or password.
    pub fn place(&self) -> &str {
        match &self.address {
            // The address may hold a password with a slash, whose start would be shown as the port.
            Address::WebSocket(url) if url.as_str().contains('@') => "the address, which has an @ in it",
            Address::WebSocket(url) => url.authority(),
            Address::PlugIn(address) => &address.scheme,
        }
    }
}

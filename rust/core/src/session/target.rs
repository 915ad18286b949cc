//! The server that a game wants to be connected to, and when to dial it next.

use super::settings::{Identity, Settings};
use crate::address::Address;
use crate::link::Retry;
use crate::time::Time;

pub(super) struct Target {
    /// Where the current or the next attempt goes.
    address: Address,
    /// The address that the game gave.
    first_address: Address,
    identity: Identity,
    /// When the first connection was asked for. `None` once there has been one.
    first_asked_at: Option<Time>,
    /// Attempts that have failed since the last `welcome`.
    failed_attempts: u32,
    /// `None` during an attempt, and while a search decides where to dial.
    next_attempt_at: Option<Time>,
    /// Seconds for the next attempt, if they differ from the game's setting.
    next_timeout_s: Option<f64>,
}

impl Target {
    pub fn new(now: Time, address: Address, identity: Identity) -> Self {
        Self {
            first_address: address.clone(),
            address,
            identity,
            first_asked_at: Some(now),
            failed_attempts: 0,
            next_attempt_at: None,
            next_timeout_s: None,
        }
    }

    pub fn address(&self) -> &Address {
        &self.address
    }

    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    pub fn failed_attempts(&self) -> u32 {
        self.failed_attempts
    }

    pub fn next_attempt_at(&self) -> Option<Time> {
        self.next_attempt_at
    }

    pub fn redirect(&mut self, address: Address, timeout_s: f64) {
        (self.address, self.next_timeout_s) = (address, Some(timeout_s));
    }

    pub fn restore_address(&mut self) {
        self.address = self.first_address.clone();
    }

    /// Makes the next attempt an ordinary one. If none was planned, it is due at once.
    pub fn return_to_usual(&mut self, now: Time) {
        (self.next_attempt_at, self.next_timeout_s) = (self.next_attempt_at.or(Some(now)), None);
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
        self.first_asked_at.take().is_none()
    }

    /// Plans the next attempt. Returns false once the delays, or the time for a first connection, are used up.
    pub fn plan_retry(&mut self, now: Time, retry: Retry, settings: &Settings) -> bool {
        (self.next_attempt_at, self.next_timeout_s) = match retry {
            Retry::At { at, timeout_s } => (Some(at), Some(timeout_s)),
            Retry::OnDemand => (None, None),
            Retry::Usual => {
                let at =
                    settings.reconnect_delays_s.get(self.failed_attempts as usize).map(|delay| now + delay);
                let latest = self
                    .first_asked_at
                    .map_or(f64::INFINITY, |asked| asked + settings.first_connect_budget_s);
                let Some(at) = at.filter(|at| *at <= latest) else { return false };
                (Some(at), None)
            }
        };
        self.failed_attempts += 1;
        true
    }

    /// The server's name in an error.
    pub fn place(&self) -> &str {
        match &self.address {
            // The address may hold a password with a slash, whose start would be shown as the port.
            Address::WebSocket(url) if url.as_str().contains('@') => "the address, which has an @ in it",
            Address::WebSocket(url) => url.authority(),
            Address::PlugIn(address) => &address.scheme,
        }
    }
}

//! The interface between a game's nodes and a platform's sockets and threads.

use std::io;
use std::sync::Arc;

use deltaplan_link::Time;
use deltaplan_protocol::Contract;
use deltaplan_zone::client::Client;

use crate::config::{ExtraRoots, HostConfig};
use crate::embedded::Embedded;
use crate::left_out;

/// Owns a [`Client`] and carries out its commands. Plug-in transports are left to the driver's owner, which polls them
/// in each frame. The provided methods suit a platform that can't listen.
pub trait Driver {
    /// Whether the driver calls `Client::handle_timeout` by itself. If not, its owner does so in each frame.
    const HAS_TIMER: bool;

    fn new(contract: Arc<Contract>) -> Self;

    /// Runs `action` on the client, and then carries out what follows from it.
    fn with<T>(&self, action: impl FnOnce(&mut Client, Time) -> T) -> T;

    /// A cheaper `with`, for an action that sends nothing and moves no deadline.
    fn read<T>(&self, action: impl FnOnce(&mut Client, Time) -> T) -> T;

    /// A cheaper `read`, for an action that doesn't need the time.
    fn peek<T>(&self, action: impl FnOnce(&Client) -> T) -> T {
        self.read(|client, _| action(client))
    }

    fn set_extra_roots(&self, _roots: Option<ExtraRoots>) {}

    /// Applies to relays that start from now on.
    fn configure_hosting(&self, _config: HostConfig) {}

    /// Changes [`HostConfig::maps_port`], also for a relay that runs.
    fn set_port_mapping(&self, _maps_port: bool) {}

    /// Starts a relay in this game, which lives and is announced until the client disconnects.
    fn host(&self) -> io::Result<Arc<Embedded>> {
        Err(left_out("host"))
    }

    /// This game's relay, whether it hosts or stands by.
    fn own_server(&self) -> Option<Arc<Embedded>> {
        None
    }

    fn announce_now(&self) {}

    /// Why the hosted zone can't be announced, once for each outage.
    fn poll_announce_failure(&self) -> Option<String> {
        None
    }
}

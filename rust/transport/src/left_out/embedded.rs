//! Without the feature `host`, no relay can be started. The type has no values, so the compiler drops all code that uses one.

use std::io;
use std::net::{IpAddr, SocketAddr};

use deltaplan_link::Time;
use deltaplan_protocol::v1::LanAnnounce;
use deltaplan_relay::{Relay, RelayEvent};

use crate::config::EmbeddedConfig;

pub enum Embedded {}

#[rustfmt::skip]
impl Embedded {
    pub fn start(_: EmbeddedConfig, _: impl Fn(RelayEvent)) -> io::Result<Self> { Err(crate::left_out("host")) }
    pub fn address(&self) -> SocketAddr { match *self {} }
    pub fn is_running(&self) -> bool { match *self {} }
    pub fn set_second_address(&self, _: Option<(Option<IpAddr>, u16)>) -> io::Result<()> { match *self {} }
    pub fn refresh_addresses(&self) { match *self {} }
    pub fn set_mapped_address(&self, _: Option<SocketAddr>) { match *self {} }
    pub fn stop(&self) { match *self {} }
    pub fn poll_event(&self) -> Option<RelayEvent> { match *self {} }
    pub fn announcements(&self) -> Vec<LanAnnounce> { match *self {} }
    pub fn hub(&self) -> &Self { self }
    pub fn with<T>(&self, _: impl FnOnce(&mut Relay, Time) -> T) -> T { match *self {} }
    pub fn tell(&self, _: impl FnOnce(&mut Relay, Time)) { match *self {} }
}

//! Which paths a datagram may belong to.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};

use deltaplan_link::path::PathId;

/// Each path on a route may cost a datagram one attempt to decrypt it.
const MAX_PATHS_PER_ROUTE: usize = 8;

/// A way to the other end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Route {
    pub remote: SocketAddr,
    /// It leads through this end's TURN allocation.
    pub is_relayed: bool,
}

impl Route {
    pub fn direct(remote: SocketAddr) -> Self {
        Self { remote, is_relayed: false }
    }
}

/// How a datagram came.
#[derive(Clone, Copy)]
pub struct Source {
    pub route: Route,
    pub local_ip: Option<IpAddr>,
}

/// The paths whose checks were answered on each route, with the last one heard first. Forging a source address gets
/// nobody in here. A route has several paths when a retry comes before its predecessor is closed.
#[derive(Default)]
pub struct Routes(HashMap<Route, Vec<PathId>>);

impl Routes {
    /// Puts the path first. On a full route it takes the place of the one that has been silent longest.
    pub fn promote(&mut self, route: Route, path: PathId) {
        let paths = self.0.entry(route).or_default();
        paths.retain(|other| *other != path);
        paths.truncate(MAX_PATHS_PER_ROUTE - 1);
        paths.insert(0, path);
    }

    pub fn remove(&mut self, route: Route, path: PathId) {
        let Some(paths) = self.0.get_mut(&route) else { return };
        paths.retain(|other| *other != path);
        if paths.is_empty() {
            self.0.remove(&route);
        }
    }

    /// A copy, because a path that reads a datagram may change the table.
    pub fn paths(&self, route: Route) -> impl Iterator<Item = PathId> + use<> {
        let paths = self.0.get(&route).map_or(&[][..], Vec::as_slice);
        let mut copy = [0; MAX_PATHS_PER_ROUTE];
        copy[..paths.len()].copy_from_slice(paths);
        copy.into_iter().take(paths.len())
    }
}

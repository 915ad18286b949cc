//! All routes that this program adds to the relay's own.

use std::sync::Arc;

use deltaplan_protocol::SERVER_PARAMETER;
use deltaplan_transport::server::routes::{Caller, Reply, Routes, Upstream};
use hyper::Request;
use hyper::body::Incoming;

use crate::admin::AdminRoutes;
use crate::matches::{MatchRoutes, Service};

pub struct ServerRoutes {
    admin: AdminRoutes,
    matches: Option<MatchRoutes>,
}

impl ServerRoutes {
    pub fn new(has_admin_secret: bool, service: Option<Arc<Service>>) -> Self {
        let matches = service.clone().map(|service| MatchRoutes { service });
        Self { admin: AdminRoutes { has_secret: has_admin_secret, service }, matches }
    }
}

impl Routes for ServerRoutes {
    fn respond(&self, request: &Request<Incoming>, caller: Caller) -> Option<Reply> {
        self.admin.respond(request, caller).or_else(|| self.matches.as_ref()?.respond(request, caller))
    }

    fn forward(&self, request: &Request<Incoming>, caller: Caller) -> Option<Upstream> {
        let cluster = self.matches.as_ref()?.service.cluster.as_ref()?;
        let parameters = url::form_urlencoded::parse(request.uri().query()?.as_bytes());
        let (_, server) = parameters.filter(|(name, _)| name == SERVER_PARAMETER).last()?;
        cluster.forward(&server, caller.address)
    }

    fn is_public(&self, path: &str) -> bool {
        self.matches.is_some() && MatchRoutes::is_public(path)
    }

    fn metrics(&self) -> String {
        self.matches.as_ref().map(MatchRoutes::metrics).unwrap_or_default()
    }
}

//! A router that speaks UPnP IGD.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddrV4};
use std::time::Duration;

use igd_next::aio::{Gateway, Provider};
use igd_next::{
    AddPortError, GetExternalIpError, GetGenericPortMappingEntryError, PortMappingEntry, PortMappingProtocol,
    RequestError,
};
use url::Url;
use xml::reader::{EventReader, XmlEvent};

use super::answer::{Failure, NO_ROOM, NOT_ALLOWED, Protocol, UNEXPLAINED};
use super::http::{address_of, exchange};
use crate::server::listen;

/// What the router's own page shows, and how our mappings are told from others.
const DESCRIPTION: &str = "deltaplan_net";
const SERVICES: [&str; 3] = ["WANIPConnection:1", "WANIPConnection:2", "WANPPPConnection:1"];
/// A router may list a service for each kind of line that it could be on.
const MAX_SERVICES: usize = 4;
/// A router's table is read one request at a time, and no further than this.
const MAX_ENTRIES: u32 = 128;
const LISTING_TIMEOUT: Duration = Duration::from_secs(3);
/// The standard fixes the arguments and their order, so the router's own list isn't fetched.
const ARGUMENTS: [(&str, &str); 2] = [
    (
        "AddPortMapping",
        "NewRemoteHost NewExternalPort NewProtocol NewInternalPort NewInternalClient NewEnabled \
         NewPortMappingDescription NewLeaseDuration",
    ),
    ("DeletePortMapping", "NewRemoteHost NewExternalPort NewProtocol"),
];

struct BoundedHttp;

impl Provider for BoundedHttp {
    async fn send_async(url: &str, action: &str, body: &str) -> Result<String, RequestError> {
        let url = Url::parse(url).map_err(std::io::Error::other)?;
        Ok(exchange(&url, Some((action, body))).await?)
    }
}

pub(super) struct Upnp {
    gateway: Gateway<BoundedHttp>,
    /// The relay's address in the router's network.
    internal: SocketAddrV4,
    takes_only_permanent: bool,
}

impl Upnp {
    /// One for each service in the description at `location`.
    pub async fn described_at(location: &Url, internal: SocketAddrV4) -> Vec<Self> {
        let description = exchange(location, None).await.unwrap_or_default();
        let words = |text: &str| text.split_whitespace().map(str::to_owned).collect();
        let router = |(service_type, control): (String, Url)| {
            let gateway = Gateway {
                addr: address_of(&control)?.into(),
                root_url: String::new(),
                control_url: control.into(),
                control_schema_url: String::new(),
                control_schema: HashMap::from(ARGUMENTS.map(|(name, list)| (name.to_owned(), words(list)))),
                service_type,
                provider: BoundedHttp,
            };
            Some(Self { gateway, internal, takes_only_permanent: false })
        };
        services_in(&description, location).into_iter().filter_map(router).collect()
    }

    pub async fn external_ip(&self) -> Result<Ipv4Addr, Failure> {
        match self.gateway.get_external_ip().await {
            Ok(IpAddr::V4(ip)) => Ok(ip),
            Err(GetExternalIpError::ActionNotAuthorized) => Err(NOT_ALLOWED),
            Err(GetExternalIpError::RequestError(RequestError::IoError(_))) => Err(Failure::Silent),
            // A router leaves the address empty, or fails, while it has none that is of use.
            _ => Err(Failure::NoPublicAddress(None)),
        }
    }

    pub async fn map(&mut self, protocol: Protocol, port: u16, lease_s: u32) -> Result<(), Failure> {
        let mut outcome = self.add(protocol, port, lease_s).await;
        if let Err(AddPortError::OnlyPermanentLeasesSupported) = outcome {
            self.takes_only_permanent = true;
            self.remove_leftovers(port).await;
            outcome = self.add(protocol, port, lease_s).await;
        }
        // Some routers take a renewal for a conflict with the mapping that it renews.
        if matches!(outcome, Err(AddPortError::PortInUse)) && self.is_ours(protocol, port).await {
            self.unmap(protocol, port).await;
            outcome = self.add(protocol, port, lease_s).await;
        }
        outcome.map_err(|error| match error {
            AddPortError::PortInUse => Failure::Taken,
            AddPortError::ActionNotAuthorized => NOT_ALLOWED,
            AddPortError::SamePortValuesRequired => NO_ROOM,
            AddPortError::RequestError(RequestError::ErrorCode(728, _)) => NO_ROOM,
            AddPortError::RequestError(RequestError::ErrorCode(729, _)) => Failure::Taken,
            AddPortError::RequestError(RequestError::IoError(_)) => Failure::Silent,
            _ => UNEXPLAINED,
        })
    }

    pub async fn unmap(&self, protocol: Protocol, port: u16) {
        let _ = self.gateway.remove_port(protocol.into(), port).await;
    }

    async fn add(&self, protocol: Protocol, port: u16, lease_s: u32) -> Result<(), AddPortError> {
        let lease_s = if self.takes_only_permanent { 0 } else { lease_s };
        self.gateway.add_port(protocol.into(), port, self.internal.into(), lease_s, DESCRIPTION).await
    }

    async fn is_ours(&self, protocol: Protocol, port: u16) -> bool {
        let ours = (protocol.into(), port, self.internal.port());
        self.own_entries().await.iter().any(|it| (it.protocol, it.external_port, it.internal_port) == ours)
    }

    /// A permanent mapping outlives a game that crashes. It goes when a later one finds nothing behind it, or maps
    /// the same port of this machine to another `external_port`.
    async fn remove_leftovers(&self, external_port: u16) {
        for entry in self.own_entries().await {
            let is_unused = if entry.internal_port == self.internal.port() {
                entry.external_port != external_port
            } else {
                listen(None, entry.internal_port).is_ok()
            };
            if is_unused {
                let _ = self.gateway.remove_port(entry.protocol, entry.external_port).await;
            }
        }
    }

    /// The mappings that games on this machine have made.
    async fn own_entries(&self) -> Vec<PortMappingEntry> {
        let (mut entries, own_ip) = (Vec::new(), self.internal.ip().to_string());
        let list = async {
            for index in 0..MAX_ENTRIES {
                match self.gateway.get_generic_port_mapping_entry(index).await {
                    Ok(entry) => entries.push(entry),
                    Err(GetGenericPortMappingEntryError::RequestError(RequestError::InvalidResponse(_))) => {}
                    Err(_) => break,
                }
            }
        };
        let _ = tokio::time::timeout(LISTING_TIMEOUT, list).await;
        entries.retain(|it| it.port_mapping_description == DESCRIPTION && it.internal_client == own_ip);
        entries
    }
}

impl From<Protocol> for PortMappingProtocol {
    fn from(protocol: Protocol) -> Self {
        match protocol {
            Protocol::Tcp => Self::TCP,
            Protocol::Udp => Self::UDP,
        }
    }
}

/// The type and the control URL of each service that maps ports and is on the machine of `location`.
fn services_in(description: &str, location: &Url) -> Vec<(String, Url)> {
    let (mut services, mut base) = (Vec::new(), location.clone());
    let (mut text, mut kind, mut control) = (String::new(), String::new(), String::new());
    let events = EventReader::from_str(description.trim_start_matches(|letter| letter != '<')).into_iter();
    for event in events.map_while(Result::ok) {
        match event {
            XmlEvent::StartElement { .. } => text.clear(),
            XmlEvent::Characters(letters) | XmlEvent::CData(letters) => text = letters.trim().to_owned(),
            XmlEvent::EndElement { name } => match name.local_name.as_str() {
                "URLBase" => base = location.join(&text).unwrap_or(base),
                "serviceType" => kind = std::mem::take(&mut text),
                "controlURL" => control = std::mem::take(&mut text),
                "service" => services.push((std::mem::take(&mut kind), std::mem::take(&mut control))),
                _ => {}
            },
            _ => {}
        }
    }
    let maps_ports = |kind: &str| {
        kind.strip_prefix("urn:schemas-upnp-org:service:").is_some_and(|it| SERVICES.contains(&it))
    };
    let usable = |(kind, control): (String, String)| {
        let control = base.join(&control).ok().filter(|_| maps_ports(&kind))?;
        (address_of(&control)?.ip() == address_of(location)?.ip()).then_some((kind, control))
    };
    services.into_iter().filter_map(usable).take(MAX_SERVICES).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn controls(head: &str, services: &[(&str, &str)]) -> Vec<String> {
        let service = |(kind, control): &(&str, &str)| {
            format!(
                "<service><controlURL> {control} </controlURL>\
                 <serviceType>urn:schemas-upnp-org:service:{kind}</serviceType></service>"
            )
        };
        let description = format!("<root>{head}{}</root>", services.iter().map(service).collect::<String>());
        let location = Url::parse("http://192.168.1.1:5000/a/root.xml").unwrap();
        services_in(&description, &location).into_iter().map(|(_, control)| control.into()).collect()
    }

    #[test]
    fn only_services_that_map_ports_are_taken() {
        let listed =
            [("Layer3Forwarding:1", "/l3"), ("WANPPPConnection:1", "ppp"), ("WANIPConnection:2", "/ip")];
        assert_eq!(controls("", &listed), ["http://192.168.1.1:5000/a/ppp", "http://192.168.1.1:5000/ip"]);
        assert_eq!(controls("", &[("WANIPConnection:1", "/ip"); 50]).len(), MAX_SERVICES);
    }

    #[test]
    fn a_description_leads_to_no_other_machine() {
        let base = |url: &str| format!("<URLBase>{url}</URLBase>");
        let plain = [("WANIPConnection:1", "/ip")];
        assert_eq!(controls(&base("http://192.168.1.1:81/"), &plain), ["http://192.168.1.1:81/ip"]);
        assert!(controls(&base("http://198.51.100.1/"), &plain).is_empty());
        for control in ["http://198.51.100.1/ip", "//192.168.1.9/ip", "http://router.test/ip", "file:///ip"] {
            assert!(controls("", &[("WANIPConnection:1", control)]).is_empty(), "{control}");
        }
    }
}

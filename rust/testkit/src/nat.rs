//! A small internet, with public machines and with homes behind routers of every usual kind.
//!
//! Its addresses exist only inside the namespaces of its [`Network`].

use std::sync::atomic::{AtomicU8, Ordering};
use std::time::Duration;

use anyhow::Result;

use crate::lossy_lan::{Conditions, LossyLan};
use crate::{Cable, Host, Network, Switch};

/// The internet is this one subnet. It lies in no private or reserved range, which port mappers would refuse.
const PUBLIC_SUBNET: &str = "11.77.0";
const FORWARD: &str = "echo 1 >/proc/sys/net/ipv4/ip_forward";

/// How a router treats UDP. Every kind lets TCP out, and none lets it in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nat {
    /// It keeps each port's number, and passes anyone's datagrams to the home's first machine.
    FullCone,
    /// It keeps each port's number, and admits only those to whom that port has sent. Most home routers do this.
    PortRestricted,
    /// The same without a firewall of its own. A datagram that comes too early occupies the port, and the machine's
    /// answer then leaves from another.
    Bare,
    /// Each destination sees another port, drawn at random.
    Symmetric,
    /// The same, with ports that a hash of the addresses picks.
    Random,
    ClosedToUdp,
    /// Port-restricted, and its machines also reach each other at its public address.
    Hairpinning,
    /// Port-restricted, behind a carrier's router that is so too.
    Doubled,
}

impl Nat {
    pub const ALL: [Self; 8] = [
        Self::FullCone,
        Self::PortRestricted,
        Self::Bare,
        Self::Symmetric,
        Self::Random,
        Self::ClosedToUdp,
        Self::Hairpinning,
        Self::Doubled,
    ];

    fn rules(self, wan: &Cable, lan: &Cable, subnet: &str) -> String {
        let (outside, inside, address) = (&wan.interface, &lan.interface, &wan.address);
        let masquerade = match self {
            Self::Symmetric => "masquerade fully-random",
            Self::Random => "masquerade random",
            _ => "masquerade",
        };
        let mut rules = vec![format!("postrouting oifname {outside} {masquerade}")];
        if self != Self::Bare {
            rules.push(format!("input iifname {outside} ct state new drop"));
        }
        match self {
            Self::FullCone => {
                rules.push(format!("prerouting iifname {outside} udp dport 1024-65535 dnat to {subnet}.2"));
            }
            Self::ClosedToUdp => rules.push("forward meta l4proto udp drop".into()),
            Self::Hairpinning => rules.extend([
                format!(
                    "forward iifname {inside} oifname {outside} update @owners {{ udp sport : ip saddr }}"
                ),
                format!("prerouting iifname {inside} ip daddr {address} dnat to udp dport map @owners"),
                format!(
                    "postrouting oifname {inside} ip saddr {subnet}.0/24 ct status dnat snat to {address}"
                ),
            ]),
            _ => {}
        }
        let rules: String = rules.iter().map(|rule| format!("add rule ip router {rule}\n")).collect();
        format!(
            "table ip router {{
                map owners {{ type inet_service : ipv4_addr; flags dynamic, timeout; timeout 2m; }}
                chain prerouting {{ type nat hook prerouting priority dstnat; }}
                chain postrouting {{ type nat hook postrouting priority srcnat; }}
                chain input {{ type filter hook input priority filter; }}
                chain forward {{ type filter hook forward priority filter; }}
            }}
            {rules}"
        )
    }
}

pub struct Internet {
    network: Network,
    backbone: Switch,
    /// The last part of the newest public address.
    last_number: AtomicU8,
}

impl Internet {
    pub fn new() -> Result<Self> {
        let network = Network::new()?;
        Ok(Self { backbone: network.switch()?, network, last_number: 0.into() })
    }

    /// A new machine with a public address and no firewall.
    pub fn public_host(&self) -> Result<(Host, Cable)> {
        self.numbered_host(self.next_number())
    }

    /// A new machine at this round trip from all others. As in a cloud, a gateway has its public address and passes
    /// everything on.
    pub fn far_host(&self, round_trip: Duration) -> Result<FarHost> {
        let number = self.next_number();
        let lan = LossyLan::within(self.network.clone(), number, Conditions::clean(round_trip));
        let [(gateway, near), (host, far)] = lan.add_hosts()?;
        let public_address =
            self.backbone.connect(&gateway, &format!("{PUBLIC_SUBNET}.{number}/24"))?.address;
        let (inside, outside) = (&far.address, &public_address);
        gateway.shell(&format!(
            "{FORWARD}; nft 'table ip gateway {{
                chain prerouting {{ type nat hook prerouting priority dstnat; ip daddr {outside} dnat to {inside}; }}
                chain postrouting {{ type nat hook postrouting priority srcnat; ip saddr {inside} snat to {outside}; }}
            }}'"
        ))?;
        host.ip(&format!("route add default via {}", near.address))?;
        Ok(FarHost { host, public_address, _gateway: gateway })
    }

    /// A new home with a subnet of its own, and with one machine in it.
    pub fn home(&self, nat: Nat) -> Result<Home> {
        let number = self.next_number();
        let (mut outer, mut carrier) = (self.numbered_host(number)?, None);
        let public_address = outer.1.address.clone();
        if nat == Nat::Doubled {
            let router = Router::new(&self.network, outer, Nat::PortRestricted, format!("100.64.{number}"))?;
            outer = router.add_host()?;
            carrier = Some(router);
        }
        let router = Router::new(&self.network, outer, nat, format!("192.168.{number}"))?;
        let (host, cable) = router.add_host()?;
        Ok(Home { host, cable, public_address, router, carrier })
    }

    fn next_number(&self) -> u8 {
        self.last_number.fetch_add(1, Ordering::Relaxed) + 1
    }

    fn numbered_host(&self, number: u8) -> Result<(Host, Cable)> {
        let host = self.network.host()?;
        let cable = self.backbone.connect(&host, &format!("{PUBLIC_SUBNET}.{number}/24"))?;
        Ok((host, cable))
    }
}

pub struct FarHost {
    pub host: Host,
    pub public_address: String,
    _gateway: Host,
}

/// Dropping it removes its routers.
pub struct Home {
    /// Its first machine, at 192.168.N.2.
    pub host: Host,
    pub cable: Cable,
    /// What the internet sees of it.
    pub public_address: String,
    pub router: Router,
    /// The router in front of a [doubled](Nat::Doubled) one.
    pub carrier: Option<Router>,
}

/// Its rules are in the nftables table `ip router`, and its chains have the names of their hooks.
pub struct Router {
    pub host: Host,
    pub wan: Cable,
    /// At the subnet's address 1.
    pub lan: Cable,
    network: Network,
    switch: Switch,
    subnet: String,
    last_number: AtomicU8,
}

impl Router {
    fn new(network: &Network, (host, wan): (Host, Cable), nat: Nat, subnet: String) -> Result<Self> {
        let switch = network.switch()?;
        let lan = switch.connect(&host, &format!("{subnet}.1/24"))?;
        let rules = nat.rules(&wan, &lan, &subnet);
        host.shell(&format!("{FORWARD}; echo '{rules}' | nft -f -"))?;
        Ok(Self { host, wan, lan, network: network.clone(), switch, subnet, last_number: 1.into() })
    }

    /// A further machine behind this router, which is its default route.
    pub fn add_host(&self) -> Result<(Host, Cable)> {
        let (host, number) = (self.network.host()?, self.last_number.fetch_add(1, Ordering::Relaxed) + 1);
        let cable = self.switch.connect(&host, &format!("{}.{number}/24", self.subnet))?;
        host.ip(&format!("route add default via {}", self.lan.address))?;
        Ok((host, cable))
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::net::{SocketAddr, UdpSocket};
    use std::time::Duration;

    use super::*;
    use crate::{isolated, sockets};

    fn socket(host: &Host) -> Result<UdpSocket> {
        let socket = sockets::udp(host, "0.0.0.0:0")?;
        socket.set_read_timeout(Some(Duration::from_millis(300)))?;
        Ok(socket)
    }

    /// Where the datagram seems to come from, if it arrives.
    fn pass(from: &UdpSocket, to: &UdpSocket, address: SocketAddr) -> Option<SocketAddr> {
        from.send_to(b"x", address).ok()?;
        to.recv_from(&mut [0; 8]).ok().map(|(_, sender)| sender)
    }

    fn public_socket(internet: &Internet) -> Result<(Host, UdpSocket, SocketAddr)> {
        let (host, cable) = internet.public_host()?;
        let socket = socket(&host)?;
        let address = SocketAddr::new(cable.address.parse()?, socket.local_addr()?.port());
        Ok((host, socket, address))
    }

    #[test]
    fn each_kind_of_router_maps_and_filters_in_its_own_way() -> Result<()> {
        isolated(|| {
            let internet = Internet::new()?;
            let (_first_host, first, first_address) = public_socket(&internet)?;
            let (second_host, second, second_address) = public_socket(&internet)?;
            let (_third_host, stranger, _) = public_socket(&internet)?;
            for nat in Nat::ALL {
                let home = internet.home(nat)?;
                let inside = socket(&home.host)?;
                let Some(mapped) = pass(&inside, &first, first_address) else {
                    assert_eq!(nat, Nat::ClosedToUdp);
                    continue;
                };
                assert_ne!(nat, Nat::ClosedToUdp);
                assert_eq!(mapped.ip().to_string(), home.public_address);
                assert_eq!(pass(&first, &inside, mapped), Some(first_address), "{nat:?}");
                // One random port in 64,000 is the same by chance, so two further ones are drawn.
                let elsewhere = socket(&second_host)?;
                let elsewhere_address = SocketAddr::new(second_address.ip(), elsewhere.local_addr()?.port());
                let others =
                    [pass(&inside, &second, second_address), pass(&inside, &elsewhere, elsewhere_address)];
                let keeps_port = others == [Some(mapped); 2];
                assert_eq!(keeps_port, !matches!(nat, Nat::Symmetric | Nat::Random), "{nat:?}");
                assert_eq!(pass(&stranger, &inside, mapped).is_some(), nat == Nat::FullCone, "{nat:?}");
            }
            Ok(())
        })
    }

    #[test]
    fn only_a_hairpinning_router_passes_datagrams_between_its_own_machines() -> Result<()> {
        isolated(|| {
            let internet = Internet::new()?;
            let (_host, server, address) = public_socket(&internet)?;
            for nat in [Nat::PortRestricted, Nat::Hairpinning] {
                let home = internet.home(nat)?;
                let (neighbour, _) = home.router.add_host()?;
                let (one, other) = (socket(&home.host)?, socket(&neighbour)?);
                let mapped = pass(&other, &server, address).expect("the server is reachable");
                assert_eq!(pass(&one, &other, mapped).is_some(), nat == Nat::Hairpinning);
            }
            Ok(())
        })
    }
}

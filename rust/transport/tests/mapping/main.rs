//! Port mappings, judged in the router: real miniupnpd, and a scripted one for what miniupnpd never does.

mod player;
mod quirks;
mod scripted;

use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use anyhow::{Result, ensure};
use deltaplan_testkit::miniupnpd::{Forward, Miniupnpd, with_miniupnpd};
use deltaplan_testkit::nat::{Home, Internet, Nat};
use deltaplan_testkit::{Cable, Host, Process, Rule, sockets};
use player::{PORT, Player, TIMEOUT, or_player, wait_until};
use socket2::{Domain, Type};

#[derive(Clone, Copy)]
enum Speaks {
    Upnp,
    NatPmp,
    Pcp,
}

fn with_routers(body: impl FnOnce(Internet) -> Result<()>) -> Result<()> {
    or_player(|| with_miniupnpd(|| body(Internet::new()?)))
}

fn router(home: &Home, speaks: Speaks, settings: &[&str]) -> Result<Miniupnpd> {
    let only = match speaks {
        Speaks::Upnp => "enable_natpmp=no",
        Speaks::NatPmp | Speaks::Pcp => "enable_upnp=no",
    };
    // One setting covers both protocols. A request's first byte is its version.
    match speaks {
        Speaks::Upnp => {}
        Speaks::NatPmp => _ = Rule::lose(&home.router.host, "udp dport 5351 @th,64,8 2")?,
        Speaks::Pcp => _ = Rule::lose(&home.router.host, "udp dport 5351 @th,64,8 0")?,
    }
    Miniupnpd::start(&home.router, &[&[only], settings].concat())
}

fn both(external_port: u16, machine: &Cable) -> [Forward; 2] {
    [false, true].map(|is_udp| Forward { is_udp, external_port, to: format!("{}:{PORT}", machine.address) })
}

fn connects(from: &Host, to: SocketAddr) -> Result<bool> {
    let socket = sockets::open(from, Domain::IPV4, Type::STREAM)?;
    let outcome = socket.connect_timeout(&to.into(), Duration::from_secs(2));
    Ok(outcome.is_ok() && TcpStream::from(socket).peer_addr()? == to)
}

fn a_mapping_is_made_renewed_and_removed(speaks: Speaks) -> Result<()> {
    with_routers(|internet| {
        let (home, (friend, _)) = (internet.home(Nat::PortRestricted)?, internet.public_host()?);
        let router = router(&home, speaks, &[])?;
        let mut player = Player::start(&home.host)?;
        let address = player.expect("MAPPED")?.address()?;
        assert_eq!(address.to_string(), format!("{}:{PORT}", home.public_address));
        wait_until("both forwards", || Ok(router.forwards()? == both(PORT, &home.cable)))?;
        wait_until("the friend's connection", || connects(&friend, address))?;

        let mut first_end = 0;
        wait_until("a finite lease", || {
            first_end = router.lease_ends().into_iter().max().unwrap_or(0);
            Ok(first_end > 0)
        })?;
        wait_until("the renewal of both", || {
            Ok(router.lease_ends().iter().filter(|end| **end > first_end + 1).count() == 2)
        })?;
        assert_eq!(player.verdicts(), ["ASKING", "MAPPED"]);

        player.order("stop")?;
        assert_eq!(router.forwards()?, []);
        assert!(!connects(&friend, address)?);
        Ok(())
    })
}

fn a_taken_port_gets_another_that_is_the_same_for_udp(speaks: Speaks) -> Result<()> {
    with_routers(|internet| {
        let home = internet.home(Nat::PortRestricted)?;
        let (router, (sibling, cable)) = (router(&home, speaks, &[])?, home.router.add_host()?);
        let mut first = Player::start(&home.host)?;
        first.expect("MAPPED")?;
        let mut second = Player::start(&sibling)?;
        let port = second.expect("MAPPED")?.address()?.port();
        assert_ne!(port, PORT);
        let mut expected = [both(PORT, &home.cable), both(port, &cable)].concat();
        expected.sort();
        wait_until("four forwards", || Ok(router.forwards()? == expected))?;
        second.order("stop")?;
        wait_until("the first's forwards alone", || Ok(router.forwards()? == both(PORT, &home.cable)))
    })
}

fn a_router_that_restarts_with_another_address_is_asked_again(speaks: Speaks) -> Result<()> {
    with_routers(|internet| {
        let home = internet.home(Nat::PortRestricted)?;
        let before = router(&home, speaks, &[])?;
        let mut player = Player::start(&home.host)?;
        player.expect("MAPPED")?;
        drop(before);
        player.expect("NO_ROUTER")?;
        let outside = &home.router.wan.interface;
        home.router
            .host
            .shell(&format!("ip address flush {outside}; ip address add 11.77.0.99/24 dev {outside}"))?;
        let after = router(&home, speaks, &[])?;
        assert_eq!(player.expect("MAPPED")?.address()?.to_string(), format!("11.77.0.99:{PORT}"));
        wait_until("both forwards", || Ok(after.forwards()? == both(PORT, &home.cable)))
    })
}

#[test]
fn a_refusal_is_told() -> Result<()> {
    with_routers(|internet| {
        let home = internet.home(Nat::PortRestricted)?;
        let router = router(&home, Speaks::Upnp, &["deny 0-65535 0.0.0.0/0 0-65535"])?;
        let text = Player::start(&home.host)?.expect("REFUSED")?.text;
        ensure!(text.starts_with("The router has refused to open a port: "), text);
        assert_eq!(router.forwards()?, []);
        Ok(())
    })
}

fn a_router_behind_a_carrier_maps_nothing(speaks: Speaks) -> Result<()> {
    with_routers(|internet| {
        let home = internet.home(Nat::Doubled)?;
        let router = router(&home, speaks, &[])?;
        let mut player = Player::start(&home.host)?;
        // Over PCP, miniupnpd says only that it has no resources.
        let (code, cause) = if let Speaks::Pcp = speaks {
            ("REFUSED", "no free port")
        } else {
            ("DOUBLE_NAT", "carrier-grade NAT")
        };
        let text = player.expect(code)?.text;
        ensure!(text.contains(cause), text);
        player.order("stop")?;
        assert_eq!(router.forwards()?, []);
        Ok(())
    })
}

macro_rules! in_each_protocol {
    ($($name:ident),*) => {$(
        mod $name {
            use super::*;

            #[test]
            fn upnp() -> Result<()> { $name(Speaks::Upnp) }
            #[test]
            fn nat_pmp() -> Result<()> { $name(Speaks::NatPmp) }
            #[test]
            fn pcp() -> Result<()> { $name(Speaks::Pcp) }
        }
    )*};
}

in_each_protocol!(
    a_mapping_is_made_renewed_and_removed,
    a_taken_port_gets_another_that_is_the_same_for_udp,
    a_router_that_restarts_with_another_address_is_asked_again,
    a_router_behind_a_carrier_maps_nothing
);

#[test]
fn hosting_again_at_once_keeps_the_port_open() -> Result<()> {
    with_routers(|internet| {
        let home = internet.home(Nat::PortRestricted)?;
        let router = Miniupnpd::start(&home.router, &[])?;
        let mut player = Player::start_with(&home.host, TIMEOUT.as_secs_f64() * 10.0)?;
        for _ in 0..5 {
            player.expect("MAPPED")?;
            player.order("restart")?;
        }
        player.expect("MAPPED")?;
        assert_eq!(router.forwards()?, both(PORT, &home.cable));
        Ok(())
    })
}

#[test]
fn a_crashed_game_loses_its_mapping_with_the_lease() -> Result<()> {
    with_routers(|internet| {
        let home = internet.home(Nat::PortRestricted)?;
        let router = router(&home, Speaks::Upnp, &["notify_interval=1"])?;
        let mut player = Player::start(&home.host)?;
        player.expect("MAPPED")?;
        assert_eq!(router.forwards()?.len(), 2);
        drop(player);
        wait_until("the end of the lease", || Ok(router.forwards()?.is_empty()))
    })
}

#[test]
fn of_several_networks_the_one_that_leads_out_is_asked() -> Result<()> {
    with_routers(|internet| {
        let (other, home) = (internet.home(Nat::PortRestricted)?, internet.home(Nat::PortRestricted)?);
        let routers = [Miniupnpd::start(&other.router, &[])?, router(&home, Speaks::Upnp, &[])?];
        // The other home's cable moves to this machine, as a second interface with no default route.
        let (interface, address) = (&other.cable.interface, &other.cable.address);
        let mut resident = home.host.command("sh");
        resident.args(["-c", "echo here; exec sleep 600"]);
        let (resident, _) = Process::spawn_until("a process on the machine", resident, "here")?;
        other.host.ip(&format!("link set {interface} netns {}", resident.id()))?;
        home.host
            .shell(&format!("ip address add {address}/24 dev {interface}; ip link set {interface} up"))?;
        let mut player = Player::start(&home.host)?;
        assert_eq!(player.expect("MAPPED")?.address()?.ip().to_string(), home.public_address);
        assert_eq!(routers[0].forwards()?, []);

        home.host.ip(&format!("route replace default via {}", other.router.lan.address))?;
        while player.expect("MAPPED")?.address()?.ip().to_string() != other.public_address {}
        wait_until("the first router's release", || Ok(routers[1].forwards()?.is_empty()))
    })
}

#[test]
fn a_tunnel_that_takes_all_traffic_is_told() -> Result<()> {
    with_routers(|internet| {
        let home = internet.home(Nat::PortRestricted)?;
        let _router = Miniupnpd::start(&home.router, &[])?;
        home.host.shell(
            "ip link add vpn up type veth peer name far; ip link set far up
             ip address add 10.8.0.2/32 dev vpn; ip route replace default dev vpn",
        )?;
        let mut player = Player::start(&home.host)?;
        assert_eq!(player.expect("OTHER_ROUTE")?.address()?.ip().to_string(), home.public_address);
        home.host.ip(&format!("route replace default via {}", home.router.lan.address))?;
        player.expect("MAPPED").map(drop)
    })
}

#[test]
fn a_machine_without_a_router_to_ask_says_what_it_has() -> Result<()> {
    or_player(|| {
        deltaplan_testkit::isolated(|| {
            let internet = Internet::new()?;
            let (host, cable) = internet.public_host()?;
            let mut player = Player::start(&host)?;
            player.expect("NO_INTERNET")?;
            let interface = &cable.interface;
            host.shell(&format!(
                "ip address add 2001:db8::2/64 dev {interface} nodad; ip -6 route add default dev {interface}"
            ))?;
            player.expect("IPV6_ONLY")?;
            host.ip(&format!("route add default dev {interface}"))?;
            assert_eq!(
                player.expect("PUBLIC_ADDRESS")?.address()?.to_string(),
                format!("{}:{PORT}", cable.address)
            );

            let home = internet.home(Nat::Doubled)?;
            Player::start(&home.host)?.expect("NO_ROUTER")?;
            Player::start(&home.router.host)?.expect("DOUBLE_NAT").map(drop)
        })
    })
}

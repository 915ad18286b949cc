//! Routers that depart from the standard, and devices that only pose as one.

use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};
use deltaplan_testkit::nat::{Home, Internet, Nat};
use deltaplan_testkit::{Rule, isolated};

use crate::player::{PORT, Player, or_player, wait_until};
use crate::scripted::{self, Entry, Quirk, State};

fn with_router(
    quirk: Quirk,
    body: impl FnOnce(&Internet, &Home, Arc<Mutex<State>>) -> Result<()>,
) -> Result<()> {
    or_player(|| {
        isolated(|| {
            let internet = Internet::new()?;
            let home = internet.home(Nat::PortRestricted)?;
            let state = State { quirk, external_ip: home.public_address.clone(), ..State::default() };
            body(&internet, &home, scripted::start(&home.router.host, &home.router.lan, state)?)
        })
    })
}

fn entry(client: &str, internal_port: u16, description: &str) -> Entry {
    let (client, description) = (client.to_owned(), description.to_owned());
    Entry { client, internal_port: internal_port.to_string(), description, lease_s: "0".to_owned() }
}

fn ports(router: &Mutex<State>) -> Vec<String> {
    router.lock().unwrap().table.keys().map(|(protocol, port)| format!("{protocol} {port}")).collect()
}

#[test]
fn a_permanent_mapping_is_removed_and_so_is_what_a_crash_has_left() -> Result<()> {
    with_router(Quirk::OnlyPermanent, |_, home, router| {
        router.lock().unwrap().table.extend([
            (("TCP".to_owned(), 4001), entry(&home.cable.address, 4001, "deltaplan_net")),
            (("TCP".to_owned(), 4002), entry(&home.cable.address, 4002, "another program")),
            (("TCP".to_owned(), 4003), entry("192.168.1.77", 4003, "deltaplan_net")),
        ]);
        let mut player = Player::start(&home.host)?;
        player.expect("MAPPED")?;
        assert_eq!(ports(&router), ["TCP 4002", "TCP 4003", "TCP 8080", "UDP 8080"]);
        player.order("stop")?;
        assert_eq!(ports(&router), ["TCP 4002", "TCP 4003"]);
        Ok(())
    })
}

#[test]
fn a_router_that_refuses_renewals_keeps_the_port() -> Result<()> {
    with_router(Quirk::NoRenewal, |_, home, router| {
        let mut player = Player::start(&home.host)?;
        player.expect("MAPPED")?;
        wait_until("three renewals", || Ok(router.lock().unwrap().mappings_made >= 8))?;
        assert_eq!(player.verdicts(), ["ASKING", "MAPPED"]);
        Ok(())
    })
}

#[test]
fn a_number_that_is_taken_for_udp_alone_is_given_up() -> Result<()> {
    with_router(Quirk::None, |_, home, router| {
        router
            .lock()
            .unwrap()
            .table
            .insert(("UDP".to_owned(), PORT), entry("192.168.1.77", PORT, "a console"));
        let mut player = Player::start(&home.host)?;
        let port = player.expect("MAPPED")?.address()?.port();
        assert_eq!(ports(&router), [format!("TCP {port}"), format!("UDP {PORT}"), format!("UDP {port}")]);
        player.order("stop")?;
        assert_eq!(ports(&router), ["UDP 8080"]);
        Ok(())
    })
}

#[test]
fn a_router_that_refuses_udp_still_gives_tcp() -> Result<()> {
    with_router(Quirk::NoUdp, |_, home, router| {
        let text = Player::start(&home.host)?.expect("MAPPED")?.text;
        ensure!(text.contains("TCP alone"), text);
        assert_eq!(ports(&router), ["TCP 8080"]);
        Ok(())
    })
}

#[test]
fn a_udp_mapping_that_was_never_confirmed_is_removed_too() -> Result<()> {
    with_router(Quirk::LateUdp, |_, home, router| {
        let mut player = Player::start_with(&home.host, 600.0)?;
        player.expect("MAPPED")?;
        assert_eq!(ports(&router), ["TCP 8080", "UDP 8080"]);
        player.order("stop")?;
        assert_eq!(ports(&router), [""; 0]);
        Ok(())
    })
}

#[test]
fn a_router_whose_address_becomes_private_gives_its_mapping_back() -> Result<()> {
    with_router(Quirk::None, |_, home, router| {
        let mut player = Player::start(&home.host)?;
        player.expect("MAPPED")?;
        for (address, cause) in [("100.64.3.2", "provider shares"), ("192.168.0.2", "behind another router")]
        {
            address.clone_into(&mut router.lock().unwrap().external_ip);
            let text = player.expect("DOUBLE_NAT")?.text;
            ensure!(text.contains(cause), text);
            assert_eq!(ports(&router), [""; 0]);
        }
        Ok(())
    })
}

#[test]
fn devices_that_stall_flood_or_point_elsewhere_get_nowhere_and_hide_no_router() -> Result<()> {
    with_router(Quirk::Mute, |internet, home, router| {
        let (outsider, outside) = internet.public_host()?;
        let visits = Rule::count(&outsider, "meta l4proto tcp")?;
        let ((flooder, flooder_cable), (liar, liar_cable)) =
            (home.router.add_host()?, home.router.add_host()?);
        let endless = State { quirk: Quirk::EndlessDescription, ..State::default() };
        let endless = scripted::start(&flooder, &flooder_cable, endless)?;
        let pointing = State { claimed_ip: Some(outside.address), ..State::default() };
        let pointing = scripted::start(&liar, &liar_cable, pointing)?;

        let mut player = Player::start(&home.host)?;
        player.expect("NO_ROUTER")?;
        assert!(endless.lock().unwrap().requests > 0 && router.lock().unwrap().requests > 0);
        assert!(pointing.lock().unwrap().searches > 0);
        assert_eq!(visits.packets()?, 0);
        router.lock().unwrap().quirk = Quirk::None;
        player.expect("MAPPED").map(drop)
    })
}

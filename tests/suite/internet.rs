//! Hosting over the internet without a server: real games in homes whose routers run miniupnpd.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use deltaplan_testkit::miniupnpd::{Miniupnpd, with_miniupnpd};
use deltaplan_testkit::nat::{Home, Internet, Nat};
use deltaplan_testkit::{Host, Rule, scratch};

use crate::flight::follows;
use crate::harness::{Stage, TIMEOUT};
use crate::pilot::{Pilot, together};

/// The router forbids the ports that games listen on, so that no external port is the internal one.
const ONLY_OTHER_PORTS: [&str; 3] =
    ["enable_natpmp=no", "allow 10000-32767 0.0.0.0/0 1024-65535", "deny 0-65535 0.0.0.0/0 0-65535"];

fn home_with_upnp(internet: &Internet, settings: &[&str]) -> Result<(Home, Miniupnpd)> {
    let home = internet.home(Nat::PortRestricted)?;
    let router = Miniupnpd::start(&home.router, settings)?;
    Ok((home, router))
}

fn start(stage: &Stage, machine: &Host, options: &[&str]) -> Result<Pilot> {
    Pilot::launch(stage.role("far_pilot.play_far").on(machine).args(options))
}

fn ask(pilot: &mut Pilot, question: &str) -> Result<String> {
    pilot.order(question)?;
    pilot.game.wait_for(&format!("{question}:"), 2 * TIMEOUT)
}

/// Waits for this verdict, and gives all so far.
fn verdicts_until(pilot: &mut Pilot, code: &str) -> Result<String> {
    pilot.order(format!("await {code}"))?;
    ask(pilot, "verdicts")
}

fn wait_for_forwards(router: &Miniupnpd, count: usize) -> Result<()> {
    let deadline = Instant::now() + TIMEOUT;
    while router.forwards()?.len() != count {
        ensure!(Instant::now() < deadline, "the router has {:?}, not {count} forwards", router.forwards()?);
        sleep(Duration::from_millis(100));
    }
    Ok(())
}

#[test]
fn far_guests_join_by_the_invitation_resume_and_go_on_at_the_one_who_can_be_reached() -> Result<()> {
    with_miniupnpd(|| {
        let (stage, internet) = (Stage::new()?, Internet::new()?);
        let (anns, _anns_router) = home_with_upnp(&internet, &ONLY_OTHER_PORTS)?;
        let (bobs, (cats, cats_router)) =
            (internet.home(Nat::Symmetric)?, home_with_upnp(&internet, &ONLY_OTHER_PORTS)?);
        let (sibling, _) = anns.router.add_host()?;
        let mut ann = start(&stage, &anns.host, &["name=Ann", "maps=1"])?;
        ensure!(verdicts_until(&mut ann, "MAPPED")?.starts_with("ASKING "));
        let invitation = format!("code={}", ask(&mut ann, "copied")?);

        let mut dan = start(&stage, &sibling, &["name=Dan", &invitation])?;
        // Bob's game keeps its files, and so its seat, when it is started again.
        let bobs_files = scratch()?;
        let start_bob = |invitation: &str| {
            let launch = stage.role("far_pilot.play_far").on(&bobs.host).args(["name=Bob", invitation]);
            Pilot::launch(launch.env("XDG_DATA_HOME", bobs_files.path()))
        };
        let mut bob = start_bob(&invitation)?;
        let mut cat = start(&stage, &cats.host, &["name=Cat", &invitation, "maps=1"])?;
        verdicts_until(&mut cat, "MAPPED")?;
        assert_eq!(ask(&mut bob, "verdicts")?, "NOT_ASKED");
        let calls_to_bob =
            Rule::count(&bobs.router.host, &format!("ip saddr {} tcp flags == syn", anns.public_address))?;
        together([&mut ann, &mut dan, &mut bob, &mut cat])?;
        bob.order("await udp")?;
        bob.game.wait_for("on udp", TIMEOUT)?;

        bobs.cable.cut()?;
        ann.wait_until("Bob's absence", |view| view.away.contains(&bob.id))?;
        bobs.cable.plug()?;
        let [_, before @ ..] = together([&mut ann, &mut dan, &mut bob, &mut cat])?;
        assert_eq!(before[1].id, bob.id);

        [&mut dan, &mut bob, &mut cat].into_iter().try_for_each(|pilot| pilot.order("forget"))?;
        together([&mut ann, &mut dan, &mut bob, &mut cat])?;
        let calls_before = calls_to_bob.packets()?;
        ann.kill()?;
        follows(&mut bob, &cat.id)?;
        follows(&mut dan, &cat.id)?;
        let after = together([&mut dan, &mut bob, &mut cat])?;
        after.iter().zip(&before).try_for_each(|(after, before)| after.continues(before))?;
        assert_eq!(after[0].signals("host_"), [format!("host_changed({}, false)", cat.id)]);
        assert_eq!(calls_to_bob.packets()?, calls_before, "Dan has been given Bob's address");

        let (invitation, id) = (format!("code={}", ask(&mut cat, "invitation")?), bob.id.clone());
        bob.kill()?;
        let mut bob = start_bob(&invitation)?;
        assert_eq!(bob.id, id);
        together([&mut dan, &mut bob, &mut cat])?;

        [dan, bob].into_iter().try_for_each(Pilot::quit)?;
        wait_for_forwards(&cats_router, 2)?;
        cat.quit()?;
        wait_for_forwards(&cats_router, 0)
    })
}

#[test]
fn a_port_is_open_only_while_the_game_asks_for_it_and_hosts() -> Result<()> {
    with_miniupnpd(|| {
        let (stage, internet) = (Stage::new()?, Internet::new()?);
        let (home, router) = home_with_upnp(&internet, &[])?;
        let questions = Rule::count(
            &home.router.host,
            &format!("ip saddr {} udp dport {{ 1900, 5351 }}", home.cable.address),
        )?;
        let mut ann = start(&stage, &home.host, &["name=Ann"])?;
        let at_home = ask(&mut ann, "invitation")?;
        assert_eq!((ask(&mut ann, "verdicts")?.as_str(), questions.packets()?), ("NOT_ASKED", 0));

        for ending in ["unmap", "leave"] {
            ann.order("map")?;
            verdicts_until(&mut ann, "MAPPED")?;
            assert_ne!(ask(&mut ann, "copied")?, at_home);
            wait_for_forwards(&router, 2)?;
            ann.order(ending)?;
            verdicts_until(&mut ann, "NOT_ASKED")?;
            wait_for_forwards(&router, 0)?;
            let expected = if ending == "unmap" { at_home.as_str() } else { "" };
            let deadline = Instant::now() + TIMEOUT;
            while ask(&mut ann, "invitation")? != expected {
                ensure!(Instant::now() < deadline, "the invitation keeps the router's address");
            }
        }
        ann.quit()
    })
}

#[test]
fn a_host_behind_a_carrier_is_told_so_and_still_serves_its_home() -> Result<()> {
    with_miniupnpd(|| {
        let (stage, internet) = (Stage::new()?, Internet::new()?);
        let home = internet.home(Nat::Doubled)?;
        let (_router, (sibling, _)) = (Miniupnpd::start(&home.router, &[])?, home.router.add_host()?);
        let mut ann = start(&stage, &home.host, &["name=Ann", "maps=1"])?;
        ensure!(verdicts_until(&mut ann, "DOUBLE_NAT")?.starts_with("ASKING "));
        let mut bob =
            start(&stage, &sibling, &["name=Bob", &format!("code={}", ask(&mut ann, "invitation")?)])?;
        together([&mut ann, &mut bob])?;
        [bob, ann].into_iter().try_for_each(Pilot::quit)
    })
}

#[test]
fn guests_on_a_lan_of_public_addresses_still_take_over_from_each_other() -> Result<()> {
    deltaplan_testkit::isolated(|| {
        let (stage, internet) = (Stage::new()?, Internet::new()?);
        let machines = [internet.public_host()?, internet.public_host()?, internet.public_host()?];
        let mut ann = start(&stage, &machines[0].0, &["name=Ann"])?;
        let invitation = format!("code={}", ask(&mut ann, "invitation")?);
        let mut bob = start(&stage, &machines[1].0, &["name=Bob", &invitation])?;
        let mut cat = start(&stage, &machines[2].0, &["name=Cat", &invitation])?;
        together([&mut ann, &mut bob, &mut cat])?;
        ann.kill()?;
        follows(&mut cat, &bob.id)?;
        together([&mut bob, &mut cat])?;
        [cat, bob].into_iter().try_for_each(Pilot::quit)
    })
}

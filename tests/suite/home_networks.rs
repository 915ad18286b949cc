//! Who hosts after the faults of home networks: firewalls, frozen games and laptops that sleep.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use deltaplan_testkit::{Host, Network, isolated, root, run, scratch};

use crate::flight::{Flight, follows, gap};
use crate::harness::{Stage, within};
use crate::pilot::{Pilot, together};

/// `input` and `output` are rules of nftables, for all but loopback.
fn firewall(machine: &Host, input: &str, output: &str) -> Result<()> {
    let chains = format!(
        "chain in {{ type filter hook input priority 0; iif != lo {input}; }}; \
         chain out {{ type filter hook output priority 0; oif != lo {output}; }};"
    );
    machine.shell(&format!("nft flush ruleset; nft 'table inet home {{ {chains} }}'")).map(drop)
}

#[test]
fn the_guest_of_two_takes_over_after_a_crash_on_a_machine_that_refuses_nothing() -> Result<()> {
    isolated(|| {
        let Flight { pilots: [ann, mut bob], machines, before, _stage: stage } = Flight::begin(&[])?;
        firewall(&machines[0].0, "tcp flags & (syn | ack) == syn drop", "accept")?;
        ann.kill()?;
        let new = bob.id.clone();
        let killed = Instant::now();
        follows(&mut bob, &new)?;
        within(2, killed, "the takeover")?;
        bob.wait_until("isolation", |view| view.is_isolated)?.continues(&before[1])?;

        let address = format!("address={}", machines[1].1.address);
        let cat =
            Pilot::start(&stage, &machines[0].0, &["name=Cat", &format!("code={}", bob.code), &address])?;
        let view = bob.wait_until("company", |view| !view.is_isolated)?;
        assert_eq!(view.signals("isolation"), ["isolation_changed(true)", "isolation_changed(false)"]);
        [cat, bob].into_iter().try_for_each(Pilot::quit)
    })
}

#[test]
fn the_guest_of_two_takes_over_from_a_frozen_host() -> Result<()> {
    isolated(|| {
        let Flight { pilots: [mut ann, mut bob], machines: _machines, before, _stage } = Flight::begin(&[])?;
        ann.game.signal("STOP")?;
        let (frozen, new) = (Instant::now(), bob.id.clone());
        follows(&mut bob, &new)?;
        within(8, frozen, "the takeover")?;
        ann.game.signal("CONT")?;
        let after = together([&mut ann, &mut bob])?;
        after.iter().zip(&before).try_for_each(|(after, before)| after.continues(before))?;
        [bob, ann].into_iter().try_for_each(Pilot::quit)
    })
}

#[test]
fn a_guest_whose_firewall_rejected_everything_displaces_nobody() -> Result<()> {
    isolated(|| {
        let Flight { pilots: [mut ann, mut bob], machines, before, _stage } = Flight::begin(&[])?;
        firewall(&machines[1].0, "drop", "reject")?;
        bob.wait_until("a copy of their own", |view| view.is_isolated)?;
        ann.wait_until("the guest's absence", |view| view.is_isolated)?;
        firewall(&machines[1].0, "accept", "accept")?;
        follows(&mut bob, &ann.id)?;
        let [host, guest] = together([&mut ann, &mut bob])?;
        assert!(host.is_hosting && host.signals("host_").is_empty() && host.signals("leader_").is_empty());
        guest.continues(&before[1])?;
        [bob, ann].into_iter().try_for_each(Pilot::quit)
    })
}

#[test]
fn a_successor_that_nobody_can_reach_is_passed_over_in_one_move() -> Result<()> {
    isolated(|| {
        let Flight { pilots: [ann, mut bob, mut cat, mut dan], machines, _stage, .. } = Flight::begin(&[])?;
        firewall(&machines[1].0, "tcp flags & (syn | ack) == syn drop", "accept")?;
        ann.quit()?;
        follows(&mut bob, &cat.id)?;
        sleep(Duration::from_secs(3));
        for view in together([&mut bob, &mut cat, &mut dan])? {
            assert_eq!(view.signals("host_"), [format!("host_changed({}, {})", cat.id, view.id == cat.id)]);
        }
        gap("host quits, successor behind a firewall", &dan.view()?, &cat.id, 1.0)?;
        [dan, bob, cat].into_iter().try_for_each(Pilot::quit)
    })
}

#[test]
fn after_a_laptops_sleep_the_clocks_agree() -> Result<()> {
    isolated(|| {
        let (stage, folder) = (Stage::new()?, scratch()?);
        let (shim, slept) = (folder.path().join("sleep.so"), folder.path().join("slept"));
        run(Command::new("cc")
            .args(["-shared", "-fPIC", "-o"])
            .arg(&shim)
            .arg(root().join("tests/suite/sleep.c")))?;
        let slept_file = File::create(&slept)?;
        let [(laptop, cable), (desk, _)] = Network::new()?.lan()?;
        let launch = stage.role("pilot.play").on(&laptop).args(["name=Ann"]);
        let mut ann = Pilot::launch(launch.env("LD_PRELOAD", shim).env("SLEPT", slept))?;
        let mut bob = Pilot::start(&stage, &desk, &["name=Bob", &format!("code={}", ann.code)])?;
        together([&mut ann, &mut bob])?;

        ann.game.signal("STOP")?;
        cable.cut()?;
        let (shut, new) = (Instant::now(), bob.id.clone());
        follows(&mut bob, &new)?;
        slept_file.write_all_at(&(shut.elapsed().as_nanos() as i64).to_ne_bytes(), 0)?;
        cable.plug()?;
        ann.game.signal("CONT")?;
        bob.wait_until("the laptop", |view| view.away.is_empty())?;
        let [ann_view, bob_view] = together([&mut ann, &mut bob])?;
        let difference_s = ann_view.clock_offset_s - bob_view.clock_offset_s;
        assert!(difference_s.abs() < 0.05, "the zone's clocks differ by {difference_s} s");
        ann.wait_until("the server's time", |view| view.server_offset_s.abs() < 0.5)?;
        [bob, ann].into_iter().try_for_each(Pilot::quit)
    })
}

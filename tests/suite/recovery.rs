//! Lost links and lost hosts, with each game on a machine of its own. Each test prints its gap.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use deltaplan_testkit::isolated;

use crate::flight::{BOTS, Flight, bots_and_announcement_move, follows, gap};
use crate::harness::{TIMEOUT, within};
use crate::pilot::{Pilot, View, together};

/// The simulation covers outages of 30 s and more.
#[test]
fn a_pilot_keeps_their_seat_through_a_10_s_outage() -> Result<()> {
    isolated(|| {
        let Flight { pilots: [mut ann, mut bob, mut cat], machines, before, _stage } = Flight::begin(&[])?;
        let id = bob.id.clone();
        machines[1].1.cut()?;
        let cut = Instant::now();
        let view = cat.wait_until("peer_away", |view| view.away == [id.as_str()])?;
        within(8, cut, "noticing")?;
        assert!(view.shown[&id].away);
        cat.wait_until("the queue to pass over them", |view| view.queue[0] == view.id)?;
        sleep(Duration::from_secs(10).saturating_sub(cut.elapsed()));

        machines[1].1.plug()?;
        let (outage, plugged) = (cut.elapsed(), Instant::now());
        let after = together([&mut ann, &mut bob, &mut cat])?;
        within(5, plugged, "returning")?;
        gap("10 s outage", &after[2], &id, outage.as_secs_f64() + 5.0)?;
        gap("10 s outage, between the others", &after[2], &ann.id, 0.1)?;
        for (after, before) in after.iter().zip(&before) {
            after.continues(before)?;
            assert_eq!((&after.peers, &after.leader), (&before.peers, &before.leader));
            assert_eq!(after.is_hosting, before.is_hosting);
        }
        assert_eq!(after[2].trace, [format!("peer_away({id})"), format!("peer_returned({id})")]);
        bob.wait_until("the old queue", |view| view.queue == before[0].queue)?;
        [cat, bob, ann].into_iter().try_for_each(Pilot::quit)
    })
}

#[test]
fn an_outage_past_the_grace_period_frees_the_seat_and_its_pilot_returns_as_a_newcomer() -> Result<()> {
    isolated(|| {
        let Flight { pilots: [mut ann, mut bob, mut cat], machines, before, _stage } =
            Flight::begin(&["grace=10"])?;
        let id = bob.id.clone();
        machines[1].1.cut()?;
        let cut = Instant::now();
        let view = cat.wait_until("peer_left", |view| !view.peers.contains(&id))?;
        assert!(cut.elapsed() >= Duration::from_secs(10), "the seat was freed early");
        within(8 + 10, cut, "freeing the seat")?;
        assert_eq!(view.signals("peer_"), [format!("peer_away({id})"), format!("peer_left({id})")]);
        cat.wait_until("the wing's end", |view| !view.shown.contains_key(&id) && !view.queue.contains(&id))?;

        bob.wait_until("a copy of their own", |view| view.is_isolated)?;

        machines[1].1.plug()?;
        bob.id = bob.wait_until("the zone", |view| view.is_connected && !view.is_hosting)?.id;
        let [_, view, after] = together([&mut ann, &mut bob, &mut cat])?;
        assert!(view.id != id && view.signals("zone_").is_empty(), "{view:#?}");
        after.continues(&before[2])?;
        gap("outage past the grace period, between the others", &after, &ann.id, 0.1)?;
        [bob, cat, ann].into_iter().try_for_each(Pilot::quit)
    })
}

/// The first of three pilots goes by way of `depart`, and the second takes over.
fn host_goes(scenario: &str, depart: impl FnOnce(Pilot) -> Result<()>) -> Result<View> {
    let Flight { pilots: [ann, mut bob, mut cat], machines, before, _stage } = Flight::begin(&[])?;
    let new = bob.id.clone();
    depart(ann)?;
    follows(&mut bob, &new)?;
    follows(&mut cat, &new)?;
    let after = together([&mut bob, &mut cat])?;
    gap(scenario, &after[1], &new, 1.0)?;
    assert_eq!((after[0].is_hosting, after[1].is_hosting, &after[1].leader), (true, false, &new));
    after[0].continues(&before[1])?;

    let view = bots_and_announcement_move(&mut cat, &machines[1].1)?;
    gap(&format!("{scenario}, bots"), &view, BOTS[0], 1.0)?;
    view.continues(&before[2])?;
    assert_eq!(view.queue, before[0].queue);
    [cat, bob].into_iter().try_for_each(Pilot::quit)?;
    Ok(view)
}

#[test]
fn the_zone_outlives_a_host_who_quits() -> Result<()> {
    isolated(|| {
        assert_eq!(host_goes("host quits", Pilot::quit)?.signals("peer_"), ["peer_left(1)"]);
        Ok(())
    })
}

#[test]
fn the_zone_outlives_a_host_who_leaves_it() -> Result<()> {
    isolated(|| {
        let leave = |mut ann: Pilot| {
            ann.order("leave")?;
            ann.wait_until("the zone's new announcement", |view| {
                !view.is_hosting && view.nearby.iter().any(|entry| entry.ends_with("10.77.0.2"))
            })?;
            ann.quit()
        };
        assert_eq!(host_goes("host leaves", leave)?.signals("peer_"), ["peer_left(1)"]);
        Ok(())
    })
}

#[test]
fn the_zone_outlives_a_killed_host() -> Result<()> {
    isolated(|| {
        assert_eq!(host_goes("host killed", Pilot::kill)?.signals("peer_"), ["peer_away(1)"]);
        Ok(())
    })
}

#[test]
fn a_successor_takes_over_while_its_game_is_blocked() -> Result<()> {
    isolated(|| {
        let Flight { pilots: [ann, mut bob, mut cat, mut dan], machines, before, _stage } =
            Flight::begin(&[])?;
        bob.order("block")?;
        bob.game.wait_for("blocking", TIMEOUT)?;
        ann.kill()?;
        follows(&mut cat, &bob.id)?;
        follows(&mut dan, &bob.id)?;
        sleep(Duration::from_secs(2));
        let entry = format!("{} {}", bob.code, machines[1].1.address);
        let view = dan.wait_until("states", |view| view.hears(&cat.id) && view.nearby.contains(&entry))?;
        gap("host killed, successor blocked", &view, &cat.id, 1.0)?;

        let after = together([&mut bob, &mut cat, &mut dan])?;
        assert!(after[0].is_hosting);
        after.iter().zip(&before[1..]).try_for_each(|(after, before)| after.continues(before))?;
        bots_and_announcement_move(&mut dan, &machines[1].1)?;
        [dan, cat, bob].into_iter().try_for_each(Pilot::quit)
    })
}

#[test]
fn a_host_whose_cable_was_pulled_yields_when_it_is_back() -> Result<()> {
    isolated(|| {
        let Flight { pilots: [mut ann, mut bob, mut cat], machines, before, _stage } = Flight::begin(&[])?;
        let new = bob.id.clone();
        machines[0].1.unplug()?;
        follows(&mut cat, &new)?;
        let [_, view] = together([&mut bob, &mut cat])?;
        gap("host's cable pulled", &view, &new, 10.0)?;
        sleep(Duration::from_secs(5));

        machines[0].1.plug()?;
        let plugged = Instant::now();
        follows(&mut ann, &new)?;
        let after = together([&mut ann, &mut bob, &mut cat])?;
        within(5, plugged, "reuniting after the cable is back")?;
        assert_eq!(after.each_ref().map(|view| view.is_hosting), [false, true, false]);
        for (after, before) in after.iter().zip(&before) {
            after.continues(before)?;
            assert_eq!((&after.peers, &after.leader), (&before.peers, &new));
        }
        bots_and_announcement_move(&mut ann, &machines[1].1)?;
        [cat, ann, bob].into_iter().try_for_each(Pilot::quit)
    })
}

#[test]
fn the_zone_outlives_two_hosts_in_a_row() -> Result<()> {
    isolated(|| {
        let Flight { pilots: [ann, bob, mut cat, mut dan], machines, before, _stage } = Flight::begin(&[])?;
        ann.kill()?;
        follows(&mut dan, &bob.id)?;
        bob.kill()?;
        // Cat may not have found the second host before it died, so either of the two may be the third.
        let has_moved_twice =
            |view: &View| view.trace.iter().filter(|it| it.starts_with("host_changed")).count() > 1;
        dan.wait_until("the third host", has_moved_twice)?;
        let after = together([&mut cat, &mut dan])?;
        gap("two hosts killed in a row", &after[1], &cat.id, 2.0)?;
        after[0].continues(&before[2])?;
        assert_ne!(after[0].is_hosting, after[1].is_hosting);
        let host = if after[0].is_hosting { &machines[2].1 } else { &machines[3].1 };
        bots_and_announcement_move(&mut dan, host)?.continues(&before[3])?;
        [dan, cat].into_iter().try_for_each(Pilot::quit)
    })
}

#[test]
fn the_next_in_line_takes_over_if_the_successor_is_gone_too() -> Result<()> {
    isolated(|| {
        let Flight { pilots: [ann, bob, mut cat, mut dan], machines, before, _stage } = Flight::begin(&[])?;
        machines[1].1.cut()?;
        ann.kill()?;
        follows(&mut dan, &cat.id)?;
        let after = together([&mut cat, &mut dan])?;
        gap("host killed, successor's cable pulled", &after[1], &cat.id, 10.0)?;
        bots_and_announcement_move(&mut dan, &machines[2].1)?.continues(&before[3])?;
        [bob, dan, cat].into_iter().try_for_each(Pilot::quit)
    })
}

#[test]
fn a_newcomer_finds_a_zone_that_has_moved_and_gets_a_fresh_id() -> Result<()> {
    isolated(|| {
        let Flight { pilots: [ann, mut bob], machines, before, _stage: stage } = Flight::begin(&[])?;
        ann.quit()?;
        let new = bob.id.clone();
        follows(&mut bob, &new)?;
        let mut cat = Pilot::start(&stage, &machines[0].0, &["name=Cat", &format!("code={}", bob.code)])?;
        assert!(!before[0].peers.contains(&cat.id));
        together([&mut bob, &mut cat])?;
        let view = cat.wait_until("the host's phase", |view| view.shown[&new].phase == "STAND")?;
        assert_eq!(view.peers, [new, cat.id.clone()]);
        [cat, bob].into_iter().try_for_each(Pilot::quit)
    })
}

#[test]
fn a_guest_who_quits_frees_the_seat_at_once() -> Result<()> {
    isolated(|| {
        let Flight { pilots: [mut ann, bob], _stage, .. } = Flight::begin(&[])?;
        bob.quit()?;
        let view = ann.wait_until("peer_left", |view| view.peers.len() == 1)?;
        assert_eq!(view.signals("peer_"), ["peer_left(2)"]);
        ann.quit()
    })
}

#[test]
fn the_two_halves_of_a_split_lan_become_one_zone_again() -> Result<()> {
    isolated(|| {
        let Flight { pilots: [mut ann, mut bob, mut cat, mut dan], machines, before, _stage } =
            Flight::begin(&[])?;
        for (machine, _) in &machines[..2] {
            machine.shell(
                "nft 'add table ip split; add chain ip split in { type filter hook input priority 0; }; \
                 add chain ip split out { type filter hook output priority 0; }; \
                 add rule ip split in ip saddr { 10.77.0.3, 10.77.0.4 } drop; \
                 add rule ip split out ip daddr { 10.77.0.3, 10.77.0.4 } drop'",
            )?;
        }
        follows(&mut dan, &cat.id)?;
        together([&mut cat, &mut dan])?;
        ann.wait_until("the other half to be away", |view| view.away.len() == 2 && view.is_hosting)?;

        for (machine, _) in &machines[..2] {
            machine.shell("nft delete table ip split")?;
        }
        let healed = Instant::now();
        follows(&mut cat, &ann.id)?;
        let after = together([&mut ann, &mut bob, &mut cat, &mut dan])?;
        within(5, healed, "reuniting after a split")?;
        assert_eq!(after.each_ref().map(|view| view.is_hosting), [true, false, false, false]);
        for (after, before) in after.iter().zip(&before) {
            after.continues(before)?;
            assert_eq!(after.peers, before.peers);
        }
        [ann, bob, dan, cat].into_iter().try_for_each(Pilot::quit)
    })
}

#[test]
fn a_kick_and_a_lock_hold_when_the_kicked_guests_own_copy_meets_the_successors() -> Result<()> {
    isolated(|| {
        let Flight { pilots: [mut host, mut kicked, mut heir], machines, _stage, .. } = Flight::begin(&[])?;
        machines[1].1.cut()?;
        kicked.wait_until("its own copy", |view| view.is_hosting)?;
        host.order(format!("kick {}", kicked.id)).and(host.order("lock"))?;
        heir.wait_until("the kick and the lock", |view| view.is_locked && view.peers.len() == 2)?;
        host.quit()?;
        heir.wait_until("the takeover", |view| view.is_hosting)?;
        machines[1].1.plug()?;
        kicked.wait_until("the refusal", |view| view.signals("zone_error") == ["zone_error(KICKED)"])?;
        let view = heir.view()?;
        assert!(view.is_hosting && view.is_locked && view.peers == [heir.id.clone()], "{view:#?}");
        kicked.quit().and(heir.quit())
    })
}

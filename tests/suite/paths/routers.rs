//! Games behind every pair of kinds of router.

use std::thread;

use anyhow::{Context, Result};
use deltaplan_testkit::nat::Nat;
use deltaplan_testkit::{Launch, isolated};

use super::player::{Player, View, World, exchange};

const OPTIONS: [&str; 2] = ["direct=", "rate=1"];

/// Unless a race decides it.
fn can_punch(one: Nat, other: Nat) -> Option<bool> {
    let either = |nat| one == nat || other == nat;
    if either(Nat::ClosedToUdp) {
        Some(false)
    } else if either(Nat::FullCone) {
        Some(true)
    } else if either(Nat::Symmetric) || either(Nat::Random) {
        Some(false)
    } else {
        (!either(Nat::Bare)).then_some(true)
    }
}

fn start_together<'a>(launches: impl Iterator<Item = Launch<'a>>) -> Result<Vec<Player>> {
    thread::scope(|scope| {
        let starts = Vec::from_iter(launches.map(|launch| scope.spawn(|| Player::launch(launch))));
        starts.into_iter().map(|start| start.join().expect("no start panics")).collect()
    })
}

/// The players are in one zone, behind routers of these kinds.
fn check(mut players: Vec<Player>, kinds: &[Nat]) -> Result<()> {
    let others = Vec::from_iter(players.iter().map(|player| player.id.clone()).zip(kinds.iter().copied()));
    for (player, &nat) in players.iter_mut().zip(kinds) {
        // Many games can starve each other, and a path that seems to queue then rests. So any moment counts.
        let is_right = |view: &View| {
            let is_expected = |(id, other): &(String, Nat)| {
                let has_punched = view.used.contains(&format!("direct to {id}"));
                *id == view.id || can_punch(nat, *other).is_none_or(|can| can == has_punched)
            };
            view.used.contains("udp") == (nat != Nat::ClosedToUdp) && others.iter().all(is_expected)
        };
        player.wait_until("its paths", is_right).with_context(|| format!("{nat:?}, among {others:?}"))?;
    }
    exchange(&mut Vec::from_iter(&mut players)).with_context(|| format!("among {others:?}"))?;
    players.into_iter().rev().try_for_each(Player::kill)
}

/// One zone has all 28 pairs.
#[test]
fn homes_of_different_kinds_play_and_do_so_directly_wherever_punching_can_work() -> Result<()> {
    isolated(|| {
        let world = World::new()?;
        let homes = Nat::ALL.iter().map(|nat| world.internet.home(*nat)).collect::<Result<Vec<_>>>()?;
        let leader = world.start(&homes[0].host, None, &OPTIONS)?;
        let guests =
            start_together(homes[1..].iter().map(|home| world.game(&home.host, Some(&leader), &OPTIONS)))?;
        check([leader].into_iter().chain(guests).collect(), &Nat::ALL)
    })
}

#[test]
fn homes_of_one_kind_play_and_do_so_directly_wherever_punching_can_work() -> Result<()> {
    isolated(|| {
        let world = World::new()?;
        for kinds in Nat::ALL.chunks(4) {
            let homes = || kinds.iter().map(|nat| world.internet.home(*nat)).collect::<Result<Vec<_>>>();
            let (first, second) = (homes()?, homes()?);
            let leaders = start_together(first.iter().map(|home| world.game(&home.host, None, &OPTIONS)))?;
            let guests =
                second.iter().zip(&leaders).map(|(home, it)| world.game(&home.host, Some(it), &OPTIONS));
            let guests = start_together(guests)?;
            for ((leader, guest), &nat) in leaders.into_iter().zip(guests).zip(kinds) {
                check(vec![leader, guest], &[nat; 2])?;
            }
        }
        Ok(())
    })
}

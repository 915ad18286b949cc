//! Two relays that host one zone, when one of them is of version 0.1.0.

use deltaplan_core::relay::RelayConfig;
use serde_json::{Value, json};

use crate::rig::{ELSEWHERE, Rig};

/// Probes a zone with `present` of four pilots as a host of version 0.1.0 does after a takeover.
fn answer_to_an_old_rival(present: usize) -> Value {
    let mut rig = Rig::with(RelayConfig { migrates: true, ..RelayConfig::default() });
    let (_, pilots) = rig.zone::<4>();
    let keys = pilots.each_ref().map(|pilot| rig.keep_seat(pilot));
    pilots[present..].iter().for_each(|pilot| rig.hang_up(pilot.conn));
    let rival = rig.connect(ELSEWHERE);
    let rank = json!({"epoch": 1, "joinOrder": 4});
    let probe =
        json!({"zoneKey": keys[0], "role": "HOST_ROLE_HOSTING", "rank": rank, "hostAddress": "127.0.0.1:9"});
    rig.send(rival, json!({"probe": probe}));
    rig.read(rival).remove(0)["probe"].take()
}

#[test]
fn a_host_with_half_of_the_pilots_shows_an_old_rival_a_rank_that_makes_it_yield() {
    let answer = answer_to_an_old_rival(2);
    assert_eq!(answer["role"], "HOST_ROLE_HOSTING");
    assert!(answer["rank"]["epoch"].as_u64() > Some(1));
}

#[test]
fn a_host_with_fewer_yields_as_the_old_rival_expects() {
    assert_eq!(answer_to_an_old_rival(1)["role"], "HOST_ROLE_FOLLOWING");
}

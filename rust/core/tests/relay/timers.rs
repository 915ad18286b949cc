//! How long a silent peer is borne.

use deltaplan_core::relay::Origin;
use serde_json::json;

use crate::rig::{HOME, NOTHING, Rig, VERSION};

#[test]
fn an_old_client_may_be_blocked_for_two_minutes() {
    let mut rig = Rig::new();
    let (_, [blocked, witness]) = rig.zone();
    for _ in 0..7 {
        rig.wait(17.0);
        assert_eq!(rig.kinds(witness.conn), ["ping"]);
        rig.relay.handle_alive(rig.now, witness.conn);
    }
    rig.wait(1.2);
    assert_eq!(rig.kinds(witness.conn), ["peerLeft", "leaderChanged"]);
    assert_eq!(rig.kinds(blocked.conn).last().unwrap(), "close 1008");
}

#[test]
fn a_client_that_answers_from_its_own_thread_is_given_up_after_seven_seconds() {
    let mut rig = Rig::new();
    let conn = rig.connect(HOME);
    rig.greet(conn, json!({"gameVersion": VERSION, "keepalive": true}));
    rig.wait(6.9);
    assert_eq!(rig.kinds(conn), ["ping"]);
    rig.wait(0.3);
    assert_eq!(rig.kinds(conn), ["close 1008"]);
}

#[test]
fn a_plug_in_transport_has_no_timeout() {
    let mut rig = Rig::new();
    let conn = rig.relay.handle_connect(rig.now, Origin::PlugIn);
    rig.wait(3600.0);
    rig.greet(conn, json!({"keepalive": true}));
    rig.wait(3600.0);
    assert_eq!(rig.kinds(conn), NOTHING);
}

#[test]
fn an_empty_relay_wants_no_wakeups() {
    let mut rig = Rig::new();
    assert_eq!(rig.relay.next_deadline(), None);
    let (_, [pilot]) = rig.zone();
    rig.keep_seat(&pilot);
    rig.hang_up(pilot.conn);
    rig.wait(91.0);
    assert_eq!((rig.relay.totals().zones, rig.relay.next_deadline()), (0, None));
}

//! Flight alone: one game's states, handed straight to another's tracks.

use deltaplan_link::roster::Member;
use deltaplan_protocol::Pose;
use deltaplan_protocol::v1::Peer;
use glam::Vec3;
use serde_json::json;

use super::*;

/// Pilots 1, who leads, and 2, as `my_id` sees them.
fn zone(my_id: &str) -> ZoneView {
    let member = |id: &str| Member::present(Peer { id: id.to_owned(), ..Peer::default() });
    let (code, my_id, leader_id) = ("4721".to_owned(), my_id.to_owned(), "1".to_owned());
    ZoneView { code, my_id, leader_id, members: vec![member("1"), member("2")], ..ZoneView::default() }
}

fn state_at(x: f32) -> PilotState {
    let mut state = PilotState { wing: "sport".to_owned(), phase: 4, ..PilotState::default() };
    state.set_pose(Pose { pos: Vec3::X * x, vel: Vec3::X, ..Pose::default() });
    state
}

/// Flies pilot 1 along X at a metre a second, and returns what is sent.
fn fly(sender: &mut Flight, ticks: u16) -> Vec<PilotState> {
    let tick = |tick: u16| {
        let now = 0.1001 * f64::from(tick);
        sender.set_local_state(now, Some(state_at(now as f32)), Some("Ann"));
        sender.poll_states(now, Some(0.0), |at| at).pop().expect("each tick sends a state")
    };
    (0..ticks).map(tick).collect()
}

#[test]
fn every_tenth_state_is_full_and_a_new_phase_is_repeated() {
    let states = fly(&mut Flight::default(), 12);
    let ticks =
        |holds: fn(&PilotState) -> bool| (0..12).filter(|tick| holds(&states[*tick])).collect::<Vec<_>>();
    assert_eq!(ticks(PilotState::is_full), [0, 10]);
    assert_eq!(ticks(|state| state.name == "Ann"), [0, 10]);
    assert_eq!(ticks(|state| state.phase != 0), [0, 1, 2, 3, 10]);
    assert_eq!((states[7].t, states[7].pos.clone()), (0.701, Some([0.7, 0.0, 0.0].into())));
}

#[test]
fn nothing_is_sent_until_the_zone_is_open_to_states() {
    let mut flight = Flight::default();
    flight.set_local_state(0.0, Some(state_at(0.0)), None);
    assert_eq!([None, Some(2.0)].map(|open_at| flight.next_deadline(open_at)), [None, Some(2.0)]);
    assert_eq!([1.0, 2.0].map(|now| flight.poll_states(now, Some(2.0), |at| at).len()), [0, 1]);
}

#[test]
fn sent_states_become_a_track_with_the_games_own_fields() {
    let (mut sender, mut viewer) = (Flight::default(), Flight::default());
    let extra = json!({"cargo": [1.0, "x"]}).as_object().cloned().unwrap();
    sender.set_local_extra(extra.clone());
    for state in fly(&mut sender, 8) {
        viewer.handle_state(state.t, &zone("2"), "1", &state);
    }
    assert_eq!(viewer.poll_events(0.7), [PilotEvent::Appeared { id: "1".to_owned(), is_bot: false }]);
    let track = viewer.tracks().get("1").unwrap();
    assert_eq!((track.looks.name.as_str(), track.extras.all_at(0.7)), ("Ann", extra));
    let sample = track.sample(0.7);
    assert!(sample.mode == Mode::Interp && (sample.pose.pos.x - 0.55).abs() < 0.01, "{sample:?}");
}

#[test]
fn a_silent_pilot_is_lost_only_while_the_zone_is_heard() {
    let mut viewer = Flight::default();
    viewer.handle_state(0.0, &zone("2"), "1", &state_at(0.0));
    viewer.poll_events(0.0);
    viewer.remove_silent(6.0, Some(6.0));
    assert_eq!(viewer.poll_events(6.0), []);
    viewer.remove_silent(6.0, Some(0.1));
    assert_eq!(viewer.poll_events(6.0), [PilotEvent::Lost("1".to_owned())]);
}

#[test]
fn only_the_leader_flies_bots_and_stops_when_the_lead_moves() {
    let mut flight = Flight::default();
    assert_eq!(flight.set_bot_state(0.0, 0.0, &zone("2"), "bot", state_at(0.0)), Ok(None));
    assert!(flight.set_bot_state(0.0, 0.0, &zone("1"), "2", state_at(0.0)).is_err());
    let state = flight.set_bot_state(0.0, 0.0, &zone("1"), "bot", state_at(0.0)).unwrap();
    assert_eq!(state.and_then(PilotState::bot_id), Some("bot"));
    assert_eq!(flight.own_bots(), Some(vec!["bot".to_owned()]));

    flight.handle_change(0.0, &ZoneChange::Leader);
    assert_eq!((flight.own_bots(), flight.next_deadline(Some(0.0))), (None, None));
    assert_eq!(flight.prune_bots(0.0, &zone("1"), Some((&[], 0.0))), ["bot"]);
}

#[test]
fn a_state_that_its_bots_removal_has_overtaken_does_not_bring_the_bot_back() {
    let (mut flight, zone) = (Flight::default(), zone("2"));
    let bot = |t| PilotState { is_bot: true, pilot_id: "bot-1".to_owned(), t, ..state_at(0.0) };
    flight.handle_state(10.0, &zone, "1", &bot(10.0));
    assert_eq!(flight.prune_bots(10.3, &zone, Some((&[], 10.2))), ["bot-1"]);
    let shown = [10.1, 10.3].map(|t| {
        flight.handle_state(10.4, &zone, "1", &bot(t));
        flight.tracks().bots().count()
    });
    assert_eq!(shown, [0, 1]);
}

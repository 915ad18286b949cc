//! Binary frames hold what text frames hold, and refuse what those refuse.

mod arbitrary;

use deltaplan_protocol::binary::{Batch, state_times};
use deltaplan_protocol::v1::envelope::Msg;
use deltaplan_protocol::v1::{self, AddonStates};
use deltaplan_protocol::{
    Contract, Encoded, Encoding, Envelope, Frame, FrameRef, Kind, MAX_SEND_BYTES, Payload, decode,
    decode_each,
};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use prost::Message as _;
use serde_json::{Value, json};

use arbitrary::{any_frame, value_of};

const GAME_PROTO: &str = "syntax = 'proto3';
    enum PilotPhase { PILOT_PHASE_SWIM = 8; }
    enum ControlMode { CONTROL_MODE_WEIGHT_SHIFT = 2; }
    message PilotState { optional double extra = 20; }
    message Chat { string text = 1; }
    message Envelope { Chat chat = 60; }";

fn read(contract: &Contract, frame: &Value) -> Option<Envelope> {
    decode(contract, FrameRef::Text(&frame.to_string())).ok()?.pop()
}

fn through(encoding: Encoding, writer: &Contract, reader: &Contract, envelope: &Envelope) -> Vec<Envelope> {
    decode(reader, encoding.encode(writer, envelope).unwrap().into_frame().as_ref()).unwrap()
}

fn binary_size(frame: Value) -> usize {
    let contract = Contract::built_in();
    Encoding::Binary.encode(contract, &read(contract, &frame).unwrap()).unwrap().size()
}

fn read_generated(msg: Msg, addon_json: &str) -> Result<Value, String> {
    let frame = v1::Envelope { msg: Some(msg), addon_json: addon_json.to_owned(), ..Default::default() };
    let envelopes = decode(Contract::built_in(), FrameRef::Binary(&frame.encode_to_vec()));
    let text = deltaplan_protocol::Text::from(&envelopes.map_err(|error| error.to_string())?[0]);
    Ok(serde_json::from_str(text.as_str()).unwrap())
}

fn states(integers: &[u64], doubles: &[f64], texts: &[&str]) -> Msg {
    let texts = texts.iter().map(|text| (*text).to_owned()).collect();
    Msg::AddonStates(AddonStates { integers: integers.to_vec(), doubles: doubles.to_vec(), texts })
}

/// The flags of a state with no position, rotation or velocity.
const BARE: u64 = 128 + 256 + 512;

#[test]
fn the_compact_form_is_the_one_that_the_proto_file_describes() {
    let integers = [1 + 2 + 4 + 8 + 16 + 256 + 1024 + 8192, 7, 3, 122_501, 247, 1, 2, 0, 1, 1, 4, 1];
    let state = json!({
        "pilotId": "bot-3", "isBot": true, "t": 61.25, "pos": {"x": 1.23, "z": -0.01}, "vel": {"x": 0.125},
        "phase": "PILOT_PHASE_FLY", "name": "Stork", "wing": "trainer", "controlMode": "CONTROL_MODE_RATE", "vario": 2,
    });
    let (frame, msg) = (
        json!({"fromId": "7", "pilotState": state}),
        states(&integers, &[0.125], &["Stork", "trainer", r#"{"vario":2}"#]),
    );
    assert_eq!(read_generated(msg.clone(), ""), Ok(frame.clone()));
    let written = Encoding::Binary.encode_own(&read(Contract::built_in(), &frame).unwrap()).into_frame();
    assert_eq!(v1::Envelope::decode(written.bytes()).unwrap().msg, Some(msg));
}

#[test]
fn skimming_finds_the_time_of_each_kind_of_state_and_of_no_other_frame() {
    let axes = json!({"x": 1234.5, "y": 0.123_456_7});
    let states = [
        json!({"t": 1.5}),
        json!({"t": 900.25, "pilotId": "bot-3", "isBot": true, "pos": axes, "rot": {"w": 1}, "vel": axes}),
        json!({"t": 2.0, "pilotId": "Ann", "name": "Ann", "phase": "PILOT_PHASE_FLY", "colors": {"sat": 1}, "rot": {}}),
        json!({"t": 3.0, "controlMode": "CONTROL_MODE_RATE", "pilotRel": axes, "vario": 2}),
        json!({"t": 4.0}),
    ];
    let encode = |frame| Encoding::Binary.encode_own(&read(Contract::built_in(), &frame).unwrap());
    let mut batch = Batch::default();
    for state in states {
        let Encoded::State(state) = encode(json!({"fromId": "7", "pilotState": state})) else {
            panic!("no state")
        };
        batch.push(&state);
    }
    assert_eq!(Vec::from_iter(state_times(batch.finish().bytes()).unwrap()), [1.5, 900.25, 2.0, 3.0, 4.0]);
    assert!(state_times(encode(json!({"ping": {}})).into_frame().bytes()).is_none());
}

#[test]
fn the_games_usual_states_take_few_bytes() {
    let mut state = json!({
        "pilotId": "2", "t": 961.203, "pos": {"x": 1234.56, "y": 910.5, "z": -4080.25},
        "rot": {"x": 0.1, "y": 0.7, "z": -0.1, "w": 0.7}, "vel": {"x": -8.33, "y": -1.1, "z": 4.5},
    });
    assert_eq!(binary_size(json!({"fromId": "2", "pilotState": state})), 29);
    state["pilotRel"] = json!({"x": 0.12, "y": -1.25, "z": 0.031});
    assert_eq!(binary_size(json!({"fromId": "2", "pilotState": state})), 34);
}

#[test]
fn a_games_own_types_and_values_pass_a_relay_that_does_not_know_them() {
    let (built_in, game) =
        (Contract::built_in(), Contract::built_in().extended(GAME_PROTO.as_bytes()).unwrap());
    let state =
        json!({"pilotState": {"phase": 8, "controlMode": 2, "extra": "0", "pos": {"x": 1, "agl": 2}}});
    let sent = read(&game, &state).unwrap();
    for up in [Encoding::Binary, Encoding::Json] {
        let at_relay = through(up, &game, built_in, &sent).remove(0);
        for down in [Encoding::Binary, Encoding::Json] {
            assert_eq!(
                through(down, built_in, &game, &at_relay),
                std::slice::from_ref(&sent),
                "{up:?}, then {down:?}"
            );
        }
    }
    let chat = read(&game, &json!({"chat": {"text": "hi"}})).unwrap();
    assert_eq!(through(Encoding::Binary, &game, &game, &chat), [chat]);
}

#[test]
fn a_state_too_large_for_an_old_client_is_refused_in_either_encoding() {
    let contract = Contract::built_in();
    for (wing, fits) in [
        ("w".repeat(MAX_SEND_BYTES - 26), true),
        ("w".repeat(MAX_SEND_BYTES - 25), false),
        ("\u{1}".repeat(11_000), false),
    ] {
        let envelope = read(contract, &json!({"pilotState": {"wing": wing}})).unwrap();
        for encoding in [Encoding::Binary, Encoding::Json] {
            let size = encoding.encode(contract, &envelope).ok().map(|encoded| encoded.into_frame().size());
            assert_eq!(size.map(|size| size <= MAX_SEND_BYTES), fits.then_some(true));
        }
        assert_eq!(Payload::checked(envelope, None).is_ok(), fits);
    }
}

#[test]
fn values_from_a_newer_peer_and_the_plain_generated_types_are_read() {
    let error = Msg::Error(v1::Error { code: 150, text: "new".to_owned() });
    assert_eq!(read_generated(error, ""), Ok(json!({"error": {"code": 150, "text": "new"}})));
    assert_eq!(
        read_generated(states(&[BARE + 8, 1, 150], &[], &[]), ""),
        Ok(json!({"pilotState": {"phase": 150}}))
    );
    let plain = Msg::PilotState(v1::PilotState { t: 1.5, ..Default::default() });
    assert_eq!(read_generated(plain, r#"{"vario":2}"#), Ok(json!({"pilotState": {"t": 1.5, "vario": 2}})));
    let unknown_message = [0xf2, 0x07, 0];
    assert_eq!(decode(Contract::built_in(), FrameRef::Binary(&unknown_message)).unwrap(), []);
}

#[test]
fn a_refusal_names_its_cause() {
    let zone_state = |clock| Msg::ZoneState(v1::ZoneState { clock, ..Default::default() });
    for (msg, extra, cause) in [
        (zone_state(f64::NAN), "", "zoneState.clock: must be a finite"),
        (zone_state(1.0), r#"{"queue":7}"#, "zoneState.queue: expected a list"),
        (zone_state(1.0), "[", "not valid JSON"),
        (states(&[BARE, 0], &[f64::INFINITY], &[]), "", "pilotState.t: must be a finite"),
        (states(&[BARE - 128, 1, 0, 1, 1], &[1e39], &[]), "", "pilotState.pos: must be a finite"),
        (states(&[BARE + 8, 1, 1 << 40], &[], &[]), "", "pilotState.phase: must be between"),
        (states(&[BARE + 8192, 1], &[], &[r#"{"e":1e999}"#]), "", "not valid JSON"),
        (states(&[0, 1, 1], &[], &[]), "", "ends in the middle"),
        (states(&[BARE, 1], &[], &["spare"]), "", "belong to no state"),
        (states(&[BARE + 16_384, 1], &[], &[]), "", "unknown flags 16384"),
        (states(&[BARE + 1 + 2048, 1, 1], &[], &["7"]), "", "an id twice"),
        (states(&[BARE, 1].repeat(257), &[], &[]), "", "more than 256 states"),
    ] {
        let error = read_generated(msg, extra).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
    let error = decode(Contract::built_in(), FrameRef::Binary(&[0x0a, 9])).unwrap_err();
    assert!(error.to_string().starts_with("not valid protobuf"), "{error}");
}

#[test]
fn a_state_that_the_readers_contract_refuses_costs_no_other_its_place() {
    let (contract, mut batch) = (Contract::built_in(), Batch::default());
    for body in [json!({"t": 1}), json!({"extra": "up"}), json!({"t": 3})] {
        let state = read(contract, &json!({"pilotState": body})).unwrap();
        let Encoded::State(packed) = Encoding::Binary.encode_own(&state) else { panic!("{state:?}") };
        batch.push(&packed);
    }
    let decoded = decode_each(&contract.extended(GAME_PROTO.as_bytes()).unwrap(), batch.finish().as_ref());
    let [Ok(_), Err(error), Ok(_)] = &decoded[..] else { panic!("{decoded:?}") };
    assert!(error.to_string().contains("pilotState.extra"), "{error}");
}

fn any_state() -> impl Strategy<Value = Value> {
    let state = value_of(Kind::Message(Contract::built_in().index_of("PilotState")));
    (value_of(Kind::Text), state).prop_map(|(from_id, state)| json!({"fromId": from_id, "pilotState": state}))
}

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(4721), failure_persistence: None, ..Config::default() })]

    #[test]
    fn both_encodings_give_the_same_message(text in any_frame(), request_id in 0..3u32) {
        let contract = Contract::built_in();
        if let Some(envelope) = read(contract, &serde_json::from_str(&text).unwrap()).filter(|it| it.message.kind() != "pilotState") {
            let envelope = Envelope { request_id, from_id: request_id.to_string(), ..envelope };
            prop_assert!(matches!(Encoding::Binary.encode_own(&envelope), Encoded::Frame(Frame::Binary(_))));
            let [binary, json] = [Encoding::Binary, Encoding::Json].map(|it| through(it, contract, contract, &envelope));
            prop_assert_eq!(binary, json);
        }
    }

    #[test]
    fn states_that_share_a_frame_are_the_same_as_in_json(frames in prop::collection::vec(any_state(), 1..6)) {
        let contract = Contract::built_in();
        let (mut batch, mut in_json) = (Batch::default(), Vec::new());
        for envelope in frames.iter().filter_map(|frame| read(contract, frame)) {
            let Encoded::State(packed) = Encoding::Binary.encode_own(&envelope) else { panic!("{envelope:?}") };
            batch.push(&packed);
            in_json.extend(through(Encoding::Json, contract, contract, &envelope));
        }
        prop_assert_eq!(decode(contract, batch.finish().as_ref()).unwrap(), in_json);
    }
}

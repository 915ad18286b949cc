//! What each fuzz target checks. `seeds/` holds their starting inputs and every past finding.

#[path = "../../relay/tests/relay/history.rs"]
mod history;
mod invitations;
mod lane;
mod matches;
#[allow(dead_code, reason = "the relay's other tests use the rest")]
#[path = "../../relay/tests/relay/rig.rs"]
mod rig;

use std::net::Ipv4Addr;

use deltaplan_protocol::v1::{self, ErrorCode};
use deltaplan_protocol::{
    Contract, Encoding, Envelope, FrameError, FrameRef, MAX_READ_BYTES, MAX_SEND_BYTES, Message, Text,
    decode, decode_each, json,
};
use deltaplan_zone::lan::{Directory, MAX_ZONES, Reach};
use serde_json::Value;

pub use deltaplan_webrtc::fuzz as webrtc;
pub use history::play as relay;
pub use invitations::invitation;
pub use lane::lane;
pub use matches::{packets, replay};

/// A frame is refused in words that fit a frame, or has one stable spelling.
pub fn frame(bytes: &[u8]) {
    let Some(text) = str::from_utf8(bytes).ok().filter(|text| text.len() <= MAX_READ_BYTES) else { return };
    let contract = Contract::built_in();
    let json::Reading { envelope, canonical_state, .. } = json::read(contract, text);
    envelope.iter().flatten().for_each(check_encodings_agree);
    match (envelope, canonical_state) {
        (Ok(None), _) => {}
        (Ok(Some(envelope)), Some(body)) => check_one_pass(envelope, body),
        (Ok(Some(envelope)), None) => {
            if let Ok(canonical) = json::encode(contract, &envelope) {
                assert_eq!(
                    json::decode(contract, canonical.as_str()).expect("our own text reads"),
                    Some(envelope)
                );
            }
        }
        (Err(error), _) => check_refusal(&error),
    }
}

/// A binary frame is refused in words that fit a frame, or holds what both encodings can pass on.
pub fn binary(bytes: &[u8]) {
    let frame = FrameRef::Binary(&bytes[..bytes.len().min(MAX_READ_BYTES)]);
    for message in decode_each(Contract::built_in(), frame) {
        match message {
            Ok(envelope) => check_encodings_agree(&envelope),
            Err(error) => check_refusal(&error),
        }
    }
}

fn check_encodings_agree(envelope: &Envelope) {
    let contract = Contract::built_in();
    let through = |encoding: Encoding| {
        let frame = encoding.encode(contract, envelope).ok()?.into_frame();
        assert!(frame.size() <= MAX_SEND_BYTES);
        let mut read =
            decode(contract, frame.as_ref()).expect("our own frame reads").pop().expect("it holds a message");
        // A state is no request, and its compact form has no place for an id.
        if matches!(read.message, Message::PilotState(_)) {
            read.request_id = 0;
        }
        Some(with_floats(serde_json::from_str(Text::from(&read).as_str()).expect("our own text reads")))
    };
    assert_eq!(through(Encoding::Binary), through(Encoding::Json));
}

fn check_refusal(error: &FrameError) {
    let refusal = v1::Error { code: ErrorCode::BadMessage.into(), text: error.to_string() };
    assert!(Text::from(Message::Error(refusal)).size() <= MAX_SEND_BYTES);
}

/// A state that is read in one pass and forwarded as it came is what the general check would make of it.
fn check_one_pass(quick: Envelope, body: &str) {
    let contract = Contract::built_in();
    let checked =
        json::envelope(contract, "pilotState", serde_json::from_str(body).expect("it is an object"));
    let [quick, checked] =
        [quick, checked.expect("it is valid")].map(|it| Envelope { from_id: "7".to_owned(), ..it });
    assert_eq!(quick.class(), checked.class());
    let texts = [json::forward("7", body), json::encode(contract, &quick), json::encode(contract, &checked)];
    let values: Vec<Value> = texts
        .iter()
        .flatten()
        .map(|text| with_floats(serde_json::from_str(text.as_str()).unwrap()))
        .collect();
    assert!(values.iter().all(|value| *value == values[0]), "{values:?}");
}

/// `2` and `2.0` are one number to every client.
fn with_floats(value: Value) -> Value {
    match value {
        Value::Number(number) => number.as_f64().into(),
        Value::Object(fields) => fields.into_iter().map(|(key, value)| (key, with_floats(value))).collect(),
        other => other,
    }
}

/// Each line is a datagram. The list stays bounded and usable, and empties by itself.
pub fn datagram(bytes: &[u8]) {
    let mut directory = Directory::default();
    let mut now = 0.0;
    for line in bytes.split(|byte| *byte == b'\n') {
        let Ok(announcement) = json::decode_announcement(Contract::built_in(), line) else { continue };
        let sender = line.len() % 3;
        let reach = [Reach::Loopback, Reach::OwnSubnet, Reach::OtherSubnet][sender];
        now += f64::from(announcement.pilots_count % 4);
        directory.handle_announcement(now, announcement, Ipv4Addr::new(10, 0, 0, sender as u8).into(), reach);
        assert!(directory.zones().len() <= MAX_ZONES);
        for zone in directory.zones() {
            let announced = &zone.announcement;
            assert!(!announced.code.is_empty() && (1..=65_535).contains(&announced.port));
            assert!(serde_json::to_vec(announced).expect("it serialises").len() < 4096);
        }
    }
    directory.handle_timeout(now + 60.0);
    assert_eq!(directory.zones().len(), 0);
}

#[test]
fn every_seed_and_past_finding_passes() {
    use rand::{RngExt, SeedableRng};

    // A search that needs no libFuzzer, and so no build of its own.
    let mutations =
        std::env::var("MUTATIONS").map_or(0, |count| count.parse().expect("MUTATIONS is a number"));
    let mut rng = rand::rngs::StdRng::seed_from_u64(mutations);
    for (target, check) in [
        ("binary", binary as fn(&[u8])),
        ("datagram", datagram),
        ("frame", frame),
        ("invitation", invitation),
        ("lane", lane),
        ("packets", packets),
        ("relay", relay),
        ("replay", replay),
        ("webrtc", webrtc),
    ] {
        let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("seeds").join(target);
        for seed in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
            println!("{}", seed.display());
            let seed = std::fs::read(seed).unwrap();
            check(&seed);
            for _ in 0..mutations {
                let mut bytes = seed.clone();
                (0..rng.random_range(1..5))
                    .for_each(|_| bytes[rng.random_range(0..seed.len())] = rng.random());
                check(&bytes);
            }
        }
    }
}

//! The examples in `docs/protocol.md`.

use std::collections::BTreeSet;

use deltaplan_protocol::{Contract, Encoding, Frame, Kind, json, v1};
use prost::Message as _;
use serde_json::Value;

fn examples() -> Vec<&'static str> {
    let blocks = include_str!("../../../docs/protocol.md").split("```json").skip(1);
    blocks.flat_map(|block| block.split("```").next().unwrap().trim().lines()).collect()
}

#[test]
fn every_message_has_an_example_in_canonical_spelling_with_no_unknown_key() {
    let contract = Contract::built_in();
    let (announcements, frames): (Vec<_>, Vec<_>) =
        examples().into_iter().partition(|example| example.starts_with(r#"{"code""#));
    let mut shown = BTreeSet::from(["addonStates".to_owned()]);
    for example in frames.into_iter().filter(|example| !example.contains("addonStates")) {
        let frame =
            json::decode(contract, example).unwrap().unwrap_or_else(|| panic!("no message in {example}"));
        let written: Value = serde_json::from_str(json::encode(contract, &frame).unwrap().as_str()).unwrap();
        assert_eq!(written, serde_json::from_str::<Value>(example).unwrap());

        // The generated type drops unknown keys, and widens its floats.
        let typed = serde_json::to_value(serde_json::from_str::<v1::Envelope>(example).unwrap()).unwrap();
        assert_eq!(paths(&typed), paths(&written), "{example}");
        shown.insert(frame.message.kind().to_owned());
    }
    let variants = contract.envelope().fields.iter().filter(|field| matches!(field.kind, Kind::Message(_)));
    assert_eq!(shown, variants.map(|field| field.json_name.clone()).collect());

    let [example] = announcements[..] else { panic!("one announcement is expected") };
    let announcement = json::decode_announcement(contract, example.as_bytes()).unwrap();
    assert_eq!(serde_json::to_string(&announcement).unwrap(), example);
}

#[test]
fn the_binary_state_is_the_first_json_state() {
    let first = |word| examples().into_iter().find(|example| example.contains(word)).unwrap();
    let state = json::decode(Contract::built_in(), first("pilotState")).unwrap().unwrap();
    let Frame::Binary(bytes) = Encoding::Binary.encode_own(&state).into_frame() else { panic!("it is text") };
    assert_eq!(serde_json::to_string(&v1::Envelope::decode(bytes).unwrap()).unwrap(), first("addonStates"));
}

fn paths(value: &Value) -> Vec<String> {
    let nested = |key: String, inner: &Value| {
        let below: Vec<String> = paths(inner).iter().map(|path| format!("{key}.{path}")).collect();
        below.into_iter().chain([key])
    };
    match value {
        Value::Object(entries) => {
            entries.iter().flat_map(|(key, inner)| nested(key.clone(), inner)).collect()
        }
        Value::Array(items) => items.iter().flat_map(|item| nested("[]".to_owned(), item)).collect(),
        _ => Vec::new(),
    }
}

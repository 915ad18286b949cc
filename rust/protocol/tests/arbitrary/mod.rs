//! Random frames in any spelling, most of them valid.

use deltaplan_protocol::{Contract, Kind, Shape};
use proptest::prelude::*;
use serde_json::{Value, json};

fn any_json() -> BoxedStrategy<Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        "(?s).{0,6}|NaN|-?[0-9]{1,20}".prop_map(Value::from),
    ];
    let branch = |inner: BoxedStrategy<Value>| {
        let object = prop::collection::btree_map("[a-z_]{1,3}", inner.clone(), 0..3);
        prop_oneof![
            prop::collection::vec(inner, 0..3).prop_map(Value::from),
            object.prop_map(|map| json!(map))
        ]
    };
    leaf.prop_recursive(3, 8, 3, branch).boxed()
}

/// Mostly a value of this kind in some spelling, and now and then anything at all.
pub fn value_of(kind: Kind) -> BoxedStrategy<Value> {
    let contract = Contract::built_in();
    let fitting = match kind {
        Kind::Bool => any::<bool>().prop_map(Value::from).boxed(),
        Kind::Text => "(?s).{0,8}|(bot-)?[0+]?[0-9]{1,21}".prop_map(Value::from).boxed(),
        Kind::Float | Kind::Double => prop_oneof![
            any::<f32>().prop_map(Value::from),
            (-2_000_000..2_000_000, 0..5)
                .prop_map(|(steps, digits)| json!(f64::from(steps) / 10f64.powi(digits))),
        ]
        .boxed(),
        Kind::Message(index) => {
            let entry = |field: &deltaplan_protocol::Field| {
                let value = match field.shape {
                    Shape::List => {
                        prop::collection::vec(value_of(field.kind), 0..3).prop_map(Value::from).boxed()
                    }
                    _ => value_of(field.kind),
                };
                let key = prop::sample::select(vec![
                    field.name.clone(),
                    field.json_name.clone(),
                    "extra".to_owned(),
                ]);
                prop::option::of((key, value))
            };
            let entries: Vec<_> = contract.message(index).fields.iter().map(entry).collect();
            entries.prop_map(|entries| entries.into_iter().flatten().collect()).boxed()
        }
        _ => (0..9).prop_flat_map(|n| prop::sample::select(vec![json!(n), json!(f64::from(n))])).boxed(),
    };
    prop_oneof![20 => fitting, 1 => any_json()].boxed()
}

pub fn any_frame() -> impl Strategy<Value = String> {
    let frame_of = |field: &deltaplan_protocol::Field| {
        let key = field.json_name.clone();
        value_of(field.kind).prop_map(move |body| json!({ &key: body }).to_string())
    };
    // A batch of states has no JSON form.
    let fields = Contract::built_in().envelope().fields.iter().filter(|field| field.name != "addon_states");
    prop::strategy::Union::new(fields.map(frame_of))
}

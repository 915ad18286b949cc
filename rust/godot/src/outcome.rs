//! A result that a script awaits.

use godot::prelude::*;

use crate::convert::text;

const SIGNAL: &str = "finished";

/// The Dictionary that every awaited call gives.
pub fn success() -> VarDictionary {
    vdict! { "ok" => true, "error" => "", "text" => "" }
}

pub fn failure(code: &str, cause: &str) -> VarDictionary {
    vdict! { "ok" => false, "error" => &text(code), "text" => &text(cause) }
}

/// It always finishes: dropped before its time, it gives its `cancelled` result at the end of the frame. The signal
/// belongs to an object of the engine's, which can outlive both the node and this library.
pub struct Outcome {
    emitter: Gd<RefCounted>,
    cancelled: Option<Variant>,
}

impl Outcome {
    pub fn new(cancelled: &impl ToGodot) -> Self {
        let mut emitter = RefCounted::new_gd();
        emitter.add_user_signal(SIGNAL);
        Self { emitter, cancelled: Some(cancelled.to_variant()) }
    }

    /// What a method returns, for its caller to await.
    pub fn signal(&self) -> Variant {
        Signal::from_object_signal(&self.emitter, SIGNAL).to_variant()
    }

    /// Resumes the scripts that wait, so no node may be borrowed.
    pub fn finish(mut self, result: &impl ToGodot) {
        self.cancelled = None;
        self.emitter.emit_signal(SIGNAL, &[result.to_variant()]);
    }
}

impl Drop for Outcome {
    fn drop(&mut self) {
        if let Some(cancelled) = self.cancelled.take() {
            let (signal, itself) = (StringName::from(SIGNAL).to_variant(), self.emitter.to_variant());
            self.emitter.call_deferred("emit_signal", &[signal.clone(), cancelled]);
            // A deferred call holds its arguments but not its target. This one only keeps the emitter alive.
            self.emitter.call_deferred("get_meta", &[signal, itself]);
        }
    }
}

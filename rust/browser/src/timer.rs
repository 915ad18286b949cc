//! A timer that stays on time in a hidden tab.

use crate::bridge::{Handle, Operation};

/// A browser fires a timer at once if its delay doesn't fit 31 bits.
const LONGEST_MS: f64 = i32::MAX as f64;

pub struct Timer(Handle);

impl Timer {
    pub fn new(listener: impl Fn() + 'static) -> Self {
        Self(Handle::new(move |_, _, _| listener()))
    }

    /// It fires once, and replaces any earlier delay.
    pub fn set(&self, delay_s: f64) {
        self.0.call(Operation::SetTimer, (delay_s * 1000.0).ceil().clamp(0.0, LONGEST_MS) as u32, &[]);
    }
}

//! The constants of `AddonStates`, whose comment in `net.proto` gives the format.

pub(super) mod flag {
    pub const SENDER_NUMBER: u64 = 1;
    pub const BOT: u64 = 2;
    pub const ID_NUMBER: u64 = 4;
    pub const PHASE: u64 = 8;
    pub const NAME_AND_WING: u64 = 16;
    pub const COLORS: u64 = 32;
    pub const PILOT_REL: u64 = 64;
    pub const NO_POS: u64 = 128;
    pub const NO_ROT: u64 = 256;
    pub const NO_VEL: u64 = 512;
    pub const CONTROL_MODE: u64 = 1024;
    pub const SENDER_TEXT: u64 = 2048;
    pub const ID_TEXT: u64 = 4096;
    pub const JSON: u64 = 8192;
    pub const ALL: u64 = 2 * JSON - 1;
}

/// Steps in 1 of a position or a velocity.
pub(super) const COARSE: f64 = 100.0;
/// Steps in 1 of every other number.
pub(super) const FINE: f64 = 1000.0;
/// States in one frame. A decoded state takes a hundred times the bytes of the smallest packed one.
pub(super) const MAX_STATES: usize = 256;

pub(super) const BOT_PREFIX: &str = "bot-";
pub(super) const CONTROL_MODE_KEY: &str = "controlMode";
pub(super) const PILOT_REL_KEY: &str = "pilotRel";

//! What a call into the rules can ask for.

use crate::value::Value;

/// Bytes in the data of an answer or a notice, and in a timer's arguments.
pub(crate) const MAX_DATA_BYTES: usize = 8 * 1024;

/// What rules ask for besides changing the state. A rejected command's effects are dropped.
pub enum Effect {
    After {
        ticks: i64,
        method: String,
        arguments: Value,
    },
    /// It means each timer of that method whose arguments begin with these.
    Cancel {
        method: String,
        arguments: Value,
    },
    /// `None` means everyone, and the slot -1 means the spectators.
    Notify {
        name: String,
        data: Value,
        slots: Option<Vec<i64>>,
    },
    /// The error says what in the result can't be stored.
    Finish(Result<Value, String>),
    Checkpoint,
}

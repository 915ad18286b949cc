//! Whether this game is hidden, and whether the server has confirmed its return.

use deltaplan_protocol::v1::AddonVisibility;

#[derive(Default)]
pub(super) struct Visibility {
    current: AddonVisibility,
    /// The last server knows of hidden games. To any other such a game is only a blocked one.
    is_supported: bool,
    /// The server may still count the game as hidden, so what it has said meanwhile may be unread.
    awaits_confirmation: bool,
}

impl Visibility {
    pub fn is_hidden(&self) -> bool {
        self.current.is_hidden
    }

    /// Whether the game is hidden, or not known to be back.
    pub fn is_absent(&self) -> bool {
        self.is_supported && (self.is_hidden() || self.awaits_confirmation)
    }

    pub fn set_supported(&mut self, is_supported: bool) {
        self.is_supported = is_supported;
    }

    /// Returns whether that is a change.
    pub fn set(&mut self, is_hidden: bool) -> bool {
        let has_changed = is_hidden != self.is_hidden();
        if has_changed {
            self.current = AddonVisibility { is_hidden, number: self.current.number.saturating_add(1) };
            self.awaits_confirmation = true;
        }
        has_changed
    }

    /// What a server must be told. `None` in a game that has never been hidden.
    pub fn message(&self) -> Option<AddonVisibility> {
        Some(self.current).filter(|current| self.is_supported && current.number > 0)
    }

    pub fn handle_confirmation(&mut self, confirmed: &AddonVisibility) {
        self.awaits_confirmation &= *confirmed != self.current;
    }

    /// A game that has just entered a zone has missed nothing in it.
    pub fn handle_entry(&mut self) {
        self.awaits_confirmation = false;
    }
}

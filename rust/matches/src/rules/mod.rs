//! What the layer needs of a game's rules.

mod changes;
mod effect;
pub(crate) mod game;
mod info;
pub(crate) mod input;
mod modes;
mod moment;
mod past;
mod result;
pub mod seats;
mod seed;
mod signature;
mod timers;
mod undo;

use std::collections::BTreeMap;
use std::rc::Rc;

use deltaplan_link::Refusal;
use deltaplan_protocol::cut;
use deltaplan_protocol::matches::{Mode, Seat, Start};

use crate::reason::Reason;
use crate::value::Value;
pub use effect::Effect;
pub use info::{Info, MIN_TIMEOUT_S};
pub use modes::MAX_MODES;
pub use moment::Moment;
pub use past::Rewound;
pub use result::{Outcome, dictionary_in, hash_text};
pub use seed::{Seed, fingerprint};
pub use signature::{Parameter, Signature};
pub(crate) use signature::{convert, is_finite};

/// The rules that one game may know.
pub const MAX_RULEBOOKS: usize = 64;

/// One instance of the rules, which holds the state. It knows nothing of commands' order or of the network.
pub trait Rules {
    /// `method` is one of `Info::methods`, and the arguments fit it.
    fn call(&mut self, moment: &Moment, method: &str, arguments: &[Value]) -> Return;
    /// Calls a method for the value that it returns. It has no effects.
    fn ask(&mut self, moment: &Moment, method: &str, arguments: &[Value]) -> Result<Value, String>;
    /// The error gives the path of what can't be stored.
    fn state(&mut self) -> Result<Value, String>;
    fn set_state(&mut self, state: &Value);
    fn set_players(&mut self, players: &[Seat]);
    /// Calls `_view`, or with no slot `_spectator_view`.
    fn view(&mut self, moment: &Moment, slot: Option<i64>) -> Result<Value, String>;
}

#[derive(Default)]
pub struct Return {
    /// The data of `accept()` or the reason of `reject()`, if the method returned either.
    pub verdict: Option<Result<Value, String>>,
    pub effects: Vec<Effect>,
    /// The first script error, with its file and line.
    pub fault: Option<String>,
    /// How many random numbers it has drawn. An instance with no seed also counts its rolls.
    pub draws: u64,
}

/// What an instance of the rules is told once.
#[derive(Clone)]
pub struct Setup {
    /// An instance that predicts has none.
    pub seed: Option<Seed>,
    pub options: Value,
    /// The match's version of the rules.
    pub version: String,
    /// The result of the match that this one follows, or an empty Dictionary.
    pub last_result: Value,
    /// That of the match's journal.
    pub format: u32,
}

impl Setup {
    pub(crate) fn new(seed: Option<Seed>, start: &Start) -> Self {
        let [options, last_result] = [&start.options, &start.last_result].map(|it| dictionary_in(it));
        Self { seed, options, version: start.rules_version.clone(), last_result, format: start.format }
    }
}

type Maker = dyn Fn(&Setup) -> Box<dyn Rules>;

#[derive(Clone)]
pub struct Rulebook {
    pub info: Rc<Info>,
    pub make: Rc<Maker>,
}

/// The rules that this game can play, by name.
#[derive(Clone, Default)]
pub struct Library(BTreeMap<String, Rulebook>);

impl Library {
    /// Replaces any rules of the same name. A running match keeps the old ones.
    pub fn add(&mut self, book: Rulebook) -> Result<(), Refusal> {
        if self.0.len() == MAX_RULEBOOKS && !self.0.contains_key(&book.info.name) {
            let text = format!("a game may have {MAX_RULEBOOKS} rules");
            return Err(Refusal::new(Refusal::LIMIT_REACHED, text));
        }
        self.0.insert(book.info.name.clone(), book);
        Ok(())
    }

    pub fn find(&self, name: &str) -> Result<&Rulebook, Refusal> {
        self.0.get(name).ok_or_else(|| {
            let known: Vec<_> = self.0.keys().collect();
            let text = format!("this game has no rules {:?}, only {known:?}", cut(name, 64));
            Refusal::new(Reason::UNKNOWN_RULES, text)
        })
    }

    pub(crate) fn find_version(&self, name: &str, version: &str) -> Result<&Rulebook, Refusal> {
        let book = self.find(name)?;
        if book.info.version == version {
            return Ok(book);
        }
        let (theirs, ours) = (cut(version, 64), &book.info.version);
        let text = format!(
            "the match needs version {theirs:?} of the rules {name:?}, and this game has version {ours:?}"
        );
        Err(Refusal::new(Reason::RULES_MISMATCH, text))
    }

    pub(crate) fn find_for_replay(&self, name: &str, version: &str) -> Result<&Rulebook, Refusal> {
        let book = self.find(name)?;
        if book.info.replay_versions.iter().any(|older| older == version) {
            Ok(book)
        } else {
            self.find_version(name, version)
        }
    }

    pub(crate) fn modes(&self) -> Vec<Mode> {
        self.0.values().flat_map(|book| book.info.modes.clone()).collect()
    }

    pub(crate) fn versions(&self) -> BTreeMap<String, String> {
        self.0.iter().map(|(name, book)| (name.clone(), book.info.version.clone())).collect()
    }
}

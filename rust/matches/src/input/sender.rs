//! This game's input on its way to the authority.
//!
//! The game's own clock for input runs ahead of the authority's by as much as a packet takes. When it passes a tick,
//! that tick's input is *sealed*: the authority will use exactly that, unless it arrives late.

use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;

use deltaplan_link::{Bucket, Time};
use deltaplan_protocol::matches::{Input, View};
use deltaplan_protocol::rates::Rate;

use super::latch::Latch;
use crate::rules::Info;
use crate::rules::input::{Change, Fields, InputSchema};
use crate::value::Value;
use crate::worst_case::WorstCase;

/// A sealed tick waits this long at most for others to share its packet. A press leaves at once, and again that much
/// later, so that it is still in time if one packet is lost.
const HOLD_S: f64 = 1.0 / 30.0;
/// Presses may add this many packets. Past it, other packets make up for them by waiting one more tick, in which only
/// a press would change the input.
const PRESS_PACKETS: Rate = Rate { per_s: 2.0, burst: 2.0 };
/// The lead over the match's clock until a packet has been timed.
const FIRST_LEAD_S: f64 = 0.1;
const MARGIN_S: f64 = 0.003;
/// No tick is sealed further ahead of the newest view.
const MAX_LEAD_S: f64 = 1.0;
/// A field that changes a third time within this long follows a mouse or a stick. Any other change is a press.
const PRESS_S: f64 = 0.1;
/// A lag is sent anew with each press, and when it is off by this many ticks.
const LAG_TOLERANCE_TICKS: f64 = 0.15;
/// How many packets are remembered for their timing, and how many changes are repeated at most.
const MAX_PACKETS: usize = 64;
const MAX_REPEATED: usize = 64;

struct Packet {
    tick: u64,
    /// The match's clock here when the first of its new ticks was due to be sealed.
    due_s: f64,
}

/// One attachment's ticks and packets.
#[derive(Default)]
struct Progress {
    /// The match time at which a tick arrives, less the match's clock here when it was due to be sealed.
    lead: WorstCase,
    /// That clock at the last advance.
    advanced_s: Option<f64>,
    sealed: u64,
    /// The sealed ticks that no view shows yet.
    history: VecDeque<(u64, Fields)>,
    /// The changes that the authority isn't known to have, each with the tick whose packet is the last that it
    /// must be in even if it is outdated.
    unconfirmed: VecDeque<(Change, u64)>,
    packets: VecDeque<Packet>,
    /// The last tick that has been sent, the one at which the next packet leaves, and when its first was due.
    sent: u64,
    send_at: u64,
    unsent_since_s: Option<f64>,
    /// The tick of the last press, and one that keeps the input of the tick before it.
    pressed: u64,
    skipped: u64,
    press_packets: Bucket,
}

pub(crate) struct InputSender {
    info: Rc<Info>,
    latch: Latch,
    /// By field: the times of its last two changes.
    changed_at: Vec<[Time; 2]>,
    /// The fields that have been pressed since the last sealed tick.
    pressed: BTreeSet<usize>,
    progress: Progress,
}

impl InputSender {
    pub fn new(info: Rc<Info>) -> Self {
        let resting = info.input.resting();
        let changed_at = vec![[f64::NEG_INFINITY; 2]; resting.len()];
        Self {
            info,
            latch: Latch::new(resting),
            changed_at,
            pressed: BTreeSet::new(),
            progress: Progress::default(),
        }
    }

    /// A new attachment begins at rest, and must be told all that is held.
    pub fn restart(&mut self) {
        let old = std::mem::replace(&mut self.latch, Latch::new(self.info.input.resting()));
        old.newest().iter().enumerate().for_each(|(field, value)| self.latch.set(field, value.clone()));
        self.progress = Progress::default();
    }

    /// `fields` must fit the rules. Its lag is ignored.
    pub fn set(&mut self, now: Time, mut fields: Fields) {
        fields.pop();
        for (field, value) in fields.into_iter().enumerate() {
            if value != self.latch.newest()[field] {
                let [before_last, last] = self.changed_at[field];
                let is_press = now - before_last > PRESS_S || matches!(value, Value::Bool(_));
                self.pressed.extend(is_press.then_some(field));
                self.changed_at[field] = [last, now];
                self.latch.set(field, value);
            }
        }
    }

    /// The last sealed tick. It is 0 while the match hasn't run in this attachment.
    pub fn sealed(&self) -> u64 {
        self.progress.sealed
    }

    /// The input of a tick after the newest view's. One that isn't sealed has what is held now.
    pub fn input_of(&self, tick: u64) -> Fields {
        let sealed = self.progress.history.iter().find(|(own, _)| *own == tick);
        sealed.map_or_else(|| self.latch.peek(), |(_, fields)| fields.clone())
    }

    /// The time until that tick is due to be sealed. `match_s` is the match's clock as it arrives here.
    pub fn time_until(&self, now: Time, match_s: f64, tick: u64) -> f64 {
        let lead_s = self.progress.lead.at(now).unwrap_or(FIRST_LEAD_S);
        self.info.seconds_of(tick) - (match_s + lead_s + MARGIN_S)
    }

    pub fn handle_view(&mut self, now: Time, view: &View) {
        let progress = &mut self.progress;
        while progress.history.pop_front_if(|(tick, _)| *tick <= view.tick).is_some() {}
        while let Some(packet) = progress.packets.pop_front_if(|it| it.tick <= view.input_tick) {
            if packet.tick == view.input_tick {
                let view_s = self.info.seconds_of(view.tick);
                progress.lead.add(now, view_s + f64::from(view.input_arrival_ms) / 1000.0 - packet.due_s);
                progress.unconfirmed.retain(|(change, _)| change.tick > packet.tick);
            }
        }
    }

    /// Seals the ticks that are due. `seen_s` is the match time on this game's screen.
    pub fn advance(&mut self, now: Time, view_tick: u64, match_s: f64, seen_s: f64) {
        let rate = f64::from(self.info.tick_rate);
        let advanced_s = self.progress.advanced_s.replace(match_s).unwrap_or(match_s);
        self.progress.sealed = self.progress.sealed.max(view_tick);
        while self.progress.sealed < view_tick + self.info.ticks_in(MAX_LEAD_S) + 1 {
            let tick = self.progress.sealed + 1;
            // The tick after the newest view is due whatever the lead says. Otherwise a lead that is too short would seal
            // nothing, and so never be timed again.
            let wait_s = self.time_until(now, match_s, tick).min(if tick == view_tick + 1 {
                0.0
            } else {
                f64::INFINITY
            });
            // A press seals its tick early, so that a shot keeps the aim and the screen of its own frame.
            if wait_s > if self.pressed.is_empty() { 0.0 } else { 1.0 / rate } {
                return;
            }
            self.progress.sealed = tick;
            if tick == self.progress.skipped && self.pressed.is_empty() {
                self.progress.history.push_back((tick, self.latch.taken().clone()));
                continue;
            }
            if self.info.rewind_s > 0.0 {
                self.set_lag(tick as f64 - seen_s * rate);
            }
            self.progress.unsent_since_s.get_or_insert(advanced_s.max(match_s + wait_s));
            self.seal(tick);
        }
    }

    /// The caller adds the number of the newest view. `is_held` is false if the packet crosses no network.
    pub fn poll_packet(&mut self, now: Time, is_held: bool) -> Option<Input> {
        let progress = &mut self.progress;
        let due_s = progress.unsent_since_s.take_if(|_| !is_held || progress.sealed >= progress.send_at)?;
        let (tick, held) = (progress.sealed, (HOLD_S * f64::from(self.info.tick_rate) + 1e-6) as u64);
        progress.send_at = tick + held + 1;
        if progress.pressed > progress.sent {
            progress.send_at -= 1;
            // The debt is capped, so that it is paid soon after the presses end.
            progress.press_packets.try_spend(
                now,
                Rate { burst: 3.0 * PRESS_PACKETS.burst, ..PRESS_PACKETS },
                1.0,
            );
        } else if is_held && progress.press_packets.is_overdrawn(now, PRESS_PACKETS) {
            progress.send_at += 1;
            progress.skipped = tick + 1;
            progress.press_packets.refund(1.0 / (held + 1) as f64);
        }
        let first_tick = progress.unconfirmed.front().map_or(tick, |(change, _)| change.tick);
        let changes =
            Change::encode(first_tick, progress.unconfirmed.iter().map(|it| &it.0), &self.info.input);
        progress.sent = tick;
        progress.packets.push_back(Packet { tick, due_s });
        progress.packets.drain(..progress.packets.len().saturating_sub(MAX_PACKETS));
        Some(Input { view: 0, tick, span: tick - first_tick, changes })
    }

    fn set_lag(&mut self, ticks: f64) {
        let (held, ticks) = (self.latch.newest(), ticks.max(0.0));
        if !self.pressed.is_empty() || (InputSchema::lag_ticks(held) - ticks).abs() > LAG_TOLERANCE_TICKS {
            self.latch.set(held.len() - 1, InputSchema::lag_field(ticks));
        }
    }

    fn seal(&mut self, tick: u64) {
        let (before, progress) = (self.latch.taken().clone(), &mut self.progress);
        let (fields, pressed) = (self.latch.take().clone(), std::mem::take(&mut self.pressed));
        for change in Change::between(tick, 0, &before, &fields) {
            let is_full = progress.unconfirmed.len() >= MAX_REPEATED;
            let is_needed = |old: &Change, until| progress.sent < if is_full { old.tick } else { until };
            progress.unconfirmed.retain(|(old, until)| old.field != change.field || is_needed(old, *until));
            // A press matters however late it is. What came with it, such as the aim, is sent twice.
            let until = if pressed.contains(&change.field) || matches!(change.value, Value::Bool(_)) {
                u64::MAX
            } else {
                tick + u64::from(!pressed.is_empty())
            };
            progress.unconfirmed.push_back((change, until));
        }
        if !pressed.is_empty() {
            (progress.pressed, progress.send_at) = (tick, tick);
        }
        progress.history.push_back((tick, fields));
    }
}

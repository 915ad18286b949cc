//! One match on a worker, and what each of its turns does.

use std::collections::VecDeque;

use deltaplan_link::Time;
use deltaplan_protocol::matches::{Command, Lease, Turn, order};
use xxhash_rust::xxh3::xxh3_64;

use super::opening::{Opening, Progress};
use super::running::Running;
use crate::packet::{Body, COMMAND_STEP};
use crate::rules::{Library, Seed};

/// A match with no tick to run gets a turn this often.
const IDLE_INTERVAL_S: f64 = 0.1;
/// How long a turn goes on catching up.
const OPENING_TURN_S: f64 = 0.005;

/// Rules run only in a turn, so a new lease waits for its first.
#[derive(Default)]
pub(super) struct Leased {
    pub epoch: u32,
    opening: Option<Box<Opening>>,
    running: Option<Running>,
    /// Each with the time at which it came.
    orders: Vec<(Time, order::Body)>,
    /// A turn runs either ticks or one command, so that the server can tell what has killed a worker.
    is_tick_next: bool,
    /// How many commands were waiting at the last tick. They run before the next tick, even if that makes it late.
    backlog: usize,
    update_at: Time,
    pub due_at: Time,
}

impl Leased {
    /// `seed` is used only if the lease opens a lobby.
    pub fn new(now: Time, lease: Lease, journal: Vec<u8>, seed: Seed) -> Self {
        let epoch = lease.status.as_ref().map_or(0, |status| status.epoch);
        let orders = vec![(now, order::Body::Roster(lease.roster.clone().unwrap_or_default()))];
        let opening = Some(Box::new(Opening::new(lease, journal, seed)));
        Self { epoch, opening, orders, update_at: now, due_at: now, ..Self::default() }
    }

    /// `None` in the lobby and after the end.
    pub fn running_tick(&self) -> Option<u64> {
        self.running.as_ref().and_then(Running::running_tick).or_else(|| self.opening.as_ref()?.tick())
    }

    /// When the players were told of the end.
    pub fn ended_at(&self) -> Option<Time> {
        self.running.as_ref()?.ended_at
    }

    /// Names what the next turn runs. The rules are deterministic, so a step that has killed a worker kills the next.
    pub fn next_step(&self) -> u64 {
        match (&self.opening, self.next_command()) {
            (Some(opening), _) => opening.next_tick(),
            (_, Some((_, command))) => {
                // A repeat of the fatal command is rejected without running, so it is another step.
                let is_repeat = command.origin_epoch < command.epoch;
                COMMAND_STEP
                    | xxh3_64(&[command.name.as_bytes(), &command.arguments, &[is_repeat.into()]].concat())
            }
            _ => self.running.as_ref().map_or(0, |running| running.progress().0 + 1),
        }
    }

    /// An input matters only to the next tick, so it gets no turn of its own.
    pub fn push(&mut self, now: Time, order: order::Body) {
        self.due_at = if is_input(&order) { self.due_at } else { self.due_at.min(now) };
        // A command must find the match at the present tick, and not where its idle ticks have been left.
        self.is_tick_next |= matches!(body_of(&order), Some(Body::Command(_)))
            && self.next_tick_at().is_some_and(|at| at <= now && at < self.update_at);
        self.orders.push((now, order));
    }

    /// Runs one turn. The error says why the match can't continue from its journal.
    pub fn run(
        &mut self,
        library: &Library,
        clock: impl Fn() -> Time,
        faults: &mut VecDeque<String>,
    ) -> Result<Turn, String> {
        let (start, command_at) = (clock(), self.next_command().map(|(index, _)| index));
        while let Some(opening) = self.opening.take() {
            match opening.step(library)? {
                Progress::Open(authority, saved) => self.running = Some(Running::new(*authority, saved)),
                Progress::Pending(opening) => self.opening = Some(opening),
            }
            if let Some(opening) = self.opening.as_ref().filter(|_| clock() >= start + OPENING_TURN_S) {
                self.due_at = clock();
                return Ok(Turn { epoch: self.epoch, tick: opening.tick().unwrap_or(0), ..Turn::default() });
            }
        }
        let (running, now) = (self.running.as_mut().expect("it has been opened"), clock());
        let (tick_due_at, (tick, checkpoint_tick)) = (running.authority.next_tick_at(), running.progress());
        let mut turn = Turn { epoch: self.epoch, ..Turn::default() };
        let others = || self.orders.iter().take_while(|order| command_in(order).is_none()).count();
        let count = command_at.map_or_else(others, |index| index + 1);
        for (came_at, order) in self.orders.drain(..count) {
            running.handle_order(if is_input(&order) { came_at } else { now }, order);
            running.route(&mut turn, faults);
        }
        if command_at.is_none() {
            running.update(now);
            running.route(&mut turn, faults);
        }
        running.report(now, &mut turn);

        let end = clock();
        turn.tick = running.progress().0;
        turn.seconds = end - now;
        turn.ticks = (turn.tick - tick) as u32;
        turn.has_checkpoint = running.progress().1 != checkpoint_tick;
        turn.lag_s = tick_due_at.map_or(0.0, |due_at| (end - due_at.max(self.update_at)).max(0.0));
        if command_at.is_none() {
            self.update_at = now + IDLE_INTERVAL_S;
            self.backlog = self.orders.iter().filter_map(command_in).count();
        } else {
            self.backlog = self.backlog.saturating_sub(1);
        }
        self.update_at = self.update_at.min(running.authority.next_update_at().unwrap_or(f64::INFINITY));
        self.is_tick_next = command_at.is_some() && self.backlog == 0 && self.update_at <= end;
        self.due_at = if self.orders.is_empty() { self.update_at } else { self.update_at.min(now) };
        Ok(turn)
    }

    fn next_tick_at(&self) -> Option<Time> {
        self.running.as_ref()?.authority.next_tick_at()
    }

    /// The command that the next turn runs, with its place among the orders.
    fn next_command(&self) -> Option<(usize, &Command)> {
        let first =
            self.orders.iter().enumerate().find_map(|(index, order)| Some((index, command_in(order)?)));
        first.filter(|_| self.running.is_some() && !self.is_tick_next)
    }
}

fn body_of(order: &order::Body) -> Option<&Body> {
    let order::Body::ForwardedPacket(forwarded) = order else { return None };
    forwarded.packet.as_ref()?.body.as_ref()
}

fn is_input(order: &order::Body) -> bool {
    matches!(body_of(order), Some(Body::Input(_)))
}

fn command_in((_, order): &(Time, order::Body)) -> Option<&Command> {
    if let Body::Command(command) = body_of(order)? { Some(command) } else { None }
}

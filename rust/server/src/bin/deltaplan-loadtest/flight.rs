//! One made-up pilot in the air: it sends states like the game's, and times those it gets.

use std::cell::RefCell;
use std::pin::pin;
use std::rc::Rc;
use std::task::{Poll, Waker, ready};
use std::time::Duration;

use anyhow::{Result, bail};
use deltaplan_link::outbox::Outbox;
use deltaplan_link::{Time, earliest};
use deltaplan_protocol::v1::{self, AddonReceipt};
use deltaplan_protocol::{Contract, FrameRef, Message, PilotState, decode};
use deltaplan_transport::pump::{Batch, End, Endpoint, Incoming, Pump};
use deltaplan_zone::client::Ending;
use serde::Deserialize;
use tokio::time::sleep_until;

use crate::pilot::{Pilot, refusal};
use crate::schedule::Schedule;
use crate::tally::Tally;

/// The little that is read of a text frame. A full decoder would take the load test's core from the job of
/// loading the server.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TextFrame {
    pilot_state: Option<State>,
    addon_receipt: Option<AddonReceipt>,
    error: Option<v1::Error>,
}

#[derive(Deserialize)]
struct State {
    #[serde(default)]
    t: f64,
}

struct Flight {
    id: String,
    schedule: Schedule,
    outbox: RefCell<Outbox>,
    tally: Rc<RefCell<Tally>>,
    failure: RefCell<Option<String>>,
}

/// Runs until the connection ends.
pub async fn fly(pilot: Pilot, schedule: Schedule, tally: Rc<RefCell<Tally>>) {
    let mut outbox = Outbox::new(0.0);
    outbox.agree(pilot.features);
    let flight = Flight { id: pilot.id, schedule, outbox: outbox.into(), tally, failure: None.into() };
    let mut pump = Pump::new(pilot.socket);
    let (mut run, mut timer, mut tick) = (pin!(pump.run(&flight)), pin!(sleep_until(schedule.start)), 0);
    let cause = std::future::poll_fn(|context| {
        loop {
            let now = schedule.now();
            while let Some(due) = schedule.due_at(tick).filter(|due| *due <= now) {
                flight.send_states(now, due, tick);
                tick += 1;
            }
            match (run.as_mut().poll(context), flight.failure.take()) {
                (_, Some(failure)) => return Poll::Ready(failure),
                (Poll::Ready(End::Failed(error)), _) => return Poll::Ready(error.to_string()),
                (Poll::Ready(End::ClosedByPeer(code)), _) => return Poll::Ready(Ending::closed(code).cause),
                (Poll::Ready(End::Done), _) => unreachable!("a pilot never closes its connection"),
                (Poll::Pending, _) => {}
            }
            // What is due already waits for the socket, which wakes this task itself.
            let write_at = flight.outbox.borrow().due_at(now).filter(|due| *due > now);
            let Some(wake_at) = earliest([schedule.due_at(tick), write_at]) else { return Poll::Pending };
            let wake_at = schedule.start + Duration::from_secs_f64(wake_at);
            if timer.deadline() != wake_at {
                timer.as_mut().reset(wake_at);
            }
            ready!(timer.as_mut().poll(context));
        }
    })
    .await;
    flight.tally.borrow_mut().count_disconnect(cause);
}

impl Flight {
    fn send_states(&self, now: Time, due: Time, tick: u64) {
        let outbox = &mut *self.outbox.borrow_mut();
        for envelope in self.schedule.states(&self.id, outbox.encoding(), now, tick) {
            outbox.push(now, outbox.encoding().encode_own(&envelope), envelope.class());
        }
        self.tally.borrow_mut().count_send_lag(now - due);
    }

    fn read(&self, frame: FrameRef) -> Result<()> {
        let (now, outbox, tally) =
            (self.schedule.now(), &mut *self.outbox.borrow_mut(), &mut *self.tally.borrow_mut());
        outbox.handle_frame(frame.size());
        tally.counts.bytes_received += frame.size() as u64;
        let mut take = |message: &Message| match message {
            Message::PilotState(state) => {
                tally.count_delivered(now - state.t);
                Ok(())
            }
            Message::AddonReceipt(receipt) => {
                tally.counts.thinned += u64::from(receipt.thinned);
                outbox.handle_receipt(now, receipt);
                Ok(())
            }
            Message::Error(error) => bail!(refusal(error)),
            _ => Ok(()),
        };
        let FrameRef::Text(text) = frame else {
            return decode(Contract::built_in(), frame)?.iter().try_for_each(|it| take(&it.message));
        };
        let TextFrame { pilot_state, addon_receipt, error } = serde_json::from_str(text)?;
        let state =
            pilot_state.map(|State { t }| Message::PilotState(PilotState { t, ..PilotState::default() }));
        state
            .or(addon_receipt.map(Message::AddonReceipt))
            .or(error.map(Message::Error))
            .iter()
            .try_for_each(take)
    }
}

impl Endpoint for Flight {
    fn handle(&self, incoming: Incoming) {
        let outcome = match incoming {
            Incoming::Frame(frame) => self.read(frame).map_err(|error| format!("{error:#}")),
            Incoming::Alive => Ok(()),
            Incoming::Oversized => Err("the server sent too large a message".to_owned()),
        };
        if let Err(cause) = outcome {
            self.failure.borrow_mut().get_or_insert(cause);
        }
    }

    /// Only the pilot's own task fills the outbox, so nothing has to wake it for that.
    fn take(&self, batch: &mut Batch, _: &Waker) -> bool {
        let (now, outbox, tally) =
            (self.schedule.now(), &mut *self.outbox.borrow_mut(), &mut *self.tally.borrow_mut());
        batch.fill(|| outbox.poll(now, |_| tally.counts.sent += 1));
        false
    }
}

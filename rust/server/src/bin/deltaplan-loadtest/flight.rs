//! One made-up pilot in the air: it sends states like the game's, and times those it gets. It has the addon's own outbox
//! and UDP lane, so the server can't tell it from a game.

use std::cell::{Cell, OnceCell, RefCell};
use std::pin::pin;
use std::rc::Rc;
use std::task::{Poll, Waker, ready};
use std::time::Duration;

use anyhow::{Result, bail};
use deltaplan_link::lane::Lane;
use deltaplan_link::outbox::Outbox;
use deltaplan_link::path::{PathCommand, PathEvent, PathId, Remote};
use deltaplan_link::{Time, earliest};
use deltaplan_protocol::v1::{self, AddonReceipt, AddonSignal};
use deltaplan_protocol::{Contract, Envelope, FrameRef, Message, binary, decode};
use deltaplan_transport::pump::{Batch, End, Endpoint, Incoming, Pump};
use deltaplan_transport::udp::{self, PathOwner};
use deltaplan_transport::{Stream, clock};
use deltaplan_zone::client::Ending;
use serde::Deserialize;
use tokio::sync::Notify;
use tokio::task::spawn_local;
use tokio::time::{Instant, sleep};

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

pub struct Flight {
    id: String,
    schedule: OnceCell<Schedule>,
    link: RefCell<Link>,
    tally: Rc<RefCell<Tally>>,
    failure: Cell<Option<String>>,
    /// The task of the WebSocket and of the timer, and when it wakes by itself.
    task: RefCell<(Waker, Time)>,
    /// Wakes the task of the UDP socket.
    paths: Notify,
}

#[derive(Default)]
struct Link {
    outbox: Outbox,
    lane: Lane,
    commands: Vec<PathCommand>,
    was_on_lane: bool,
}

impl Flight {
    /// It opens its lane and answers the server from now on, until the connection ends.
    pub fn begin(pilot: Pilot, tally: Rc<RefCell<Tally>>) -> Rc<Self> {
        let mut link = Link::default();
        link.outbox.agree(pilot.features);
        if !pilot.lane_addresses.is_empty() {
            let (path, remote) = (link.lane.open(clock::now(), 1), Remote::Server(pilot.lane_addresses));
            link.commands.push(PathCommand::Open { path, remote, offer: None });
        }
        let flight = Rc::new(Self {
            id: pilot.id,
            schedule: OnceCell::new(),
            link: link.into(),
            tally,
            failure: Cell::default(),
            task: (Waker::noop().clone(), f64::INFINITY).into(),
            paths: Notify::new(),
        });
        let (on_socket, on_lane) = (flight.clone(), flight.clone());
        spawn_local(async move {
            let cause = on_socket.run(Pump::new(pilot.socket)).await;
            on_socket.tally.borrow_mut().count_disconnect(cause);
        });
        spawn_local(async move { udp::run_client(&*on_lane).await });
        flight
    }

    pub fn is_on_lane(&self) -> bool {
        self.link.borrow().lane.figures().is_some()
    }

    pub fn take_off(&self, schedule: Schedule) {
        let is_on_lane = self.is_on_lane();
        self.link.borrow_mut().was_on_lane = is_on_lane;
        _ = self.schedule.set(schedule);
        self.task.borrow().0.wake_by_ref();
    }

    /// Gives why the connection has ended.
    async fn run(&self, mut pump: Pump<Box<dyn Stream>>) -> String {
        let (mut run, mut timer, mut tick) = (pin!(pump.run(self)), pin!(sleep(Duration::ZERO)), 0);
        let due_at = |tick| self.schedule.get()?.due_at(tick);
        std::future::poll_fn(|context| {
            loop {
                let now = clock::now();
                while let Some(due) = due_at(tick).filter(|due| *due <= now) {
                    self.send_states(now, due, tick);
                    tick += 1;
                }
                match (run.as_mut().poll(context), self.failure.take()) {
                    (_, Some(failure)) => return Poll::Ready(failure),
                    (Poll::Ready(End::Failed(error)), _) => return Poll::Ready(error.to_string()),
                    (Poll::Ready(End::ClosedByPeer(code)), _) => {
                        return Poll::Ready(Ending::closed(code).cause);
                    }
                    (Poll::Ready(End::Done), _) => unreachable!("a pilot never closes its connection"),
                    (Poll::Pending, _) => {}
                }
                let [socket_at, path_at] = self.link.borrow().due_at(now);
                if path_at.is_some_and(|at| at <= now) {
                    self.paths.notify_one();
                }
                // What is due already waits for its socket, whose task then wakes this one.
                let [socket_at, path_at] = [socket_at, path_at].map(|at| at.filter(|at| *at > now));
                let wake_at =
                    earliest([due_at(tick), socket_at, path_at]).unwrap_or(f64::INFINITY).min(now + 60.0);
                let (task, armed_at) = &mut *self.task.borrow_mut();
                task.clone_from(context.waker());
                if std::mem::replace(armed_at, wake_at) != wake_at || timer.is_elapsed() {
                    timer.as_mut().reset(Instant::now() + Duration::from_secs_f64(wake_at - now));
                }
                ready!(timer.as_mut().poll(context));
            }
        })
        .await
    }

    fn send_states(&self, now: Time, due: Time, tick: u64) {
        let Some(schedule) = self.schedule.get() else { return };
        let (link, tally) = (&mut *self.link.borrow_mut(), &mut *self.tally.borrow_mut());
        schedule.states(&self.id, link.outbox.encoding(), now, tick).for_each(|state| link.send(now, &state));
        tally.count_send_lag(now - due);
        let has_fallen_back = link.was_on_lane && link.lane.figures().is_none();
        tally.counts.fallen_back += usize::from(tick + 1 == schedule.ticks && has_fallen_back);
    }

    /// Reads this frame, and those that have come by the lane.
    fn read_all(&self, frame: Option<FrameRef>) {
        let (link, tally) = (&mut *self.link.borrow_mut(), &mut *self.tally.borrow_mut());
        let mut outcome = frame.map_or(Ok(()), |frame| link.read(frame, tally));
        while let Some(frame) = link.lane.poll_frame() {
            outcome = outcome.and(link.read(FrameRef::Binary(&frame), tally));
        }
        if let Err(error) = outcome {
            self.fail(format!("{error:#}"));
        }
    }

    fn fail(&self, cause: String) {
        self.failure.set(self.failure.take().or(Some(cause)));
        self.task.borrow().0.wake_by_ref();
    }
}

impl Link {
    /// When the WebSocket has something to write, and when the lane has.
    fn due_at(&self, now: Time) -> [Option<Time>; 2] {
        let commands_at = (!self.commands.is_empty()).then_some(now);
        [self.lane.socket_due_at(now, &self.outbox), commands_at.or(self.lane.path_due_at(now, &self.outbox))]
    }

    fn send(&mut self, now: Time, envelope: &Envelope) {
        self.outbox.push(now, self.outbox.encoding().encode_own(envelope), envelope.class());
    }

    fn read(&mut self, frame: FrameRef, tally: &mut Tally) -> Result<()> {
        let now = clock::now();
        self.outbox.handle_frame(frame.size());
        tally.counts.bytes_received += frame.size() as u64;
        let messages = match frame {
            FrameRef::Binary(bytes) if let Some(times) = binary::state_times(bytes) => {
                times.for_each(|sent_at| tally.count_delivered(now - sent_at));
                return Ok(());
            }
            FrameRef::Binary(_) => {
                decode(Contract::built_in(), frame)?.into_iter().map(|it| it.message).collect()
            }
            FrameRef::Text(text) => {
                let TextFrame { pilot_state, addon_receipt, error } = serde_json::from_str(text)?;
                pilot_state.inspect(|state| tally.count_delivered(now - state.t));
                Vec::from_iter(addon_receipt.map(Message::AddonReceipt).or(error.map(Message::Error)))
            }
        };
        for message in messages {
            match message {
                Message::AddonReceipt(receipt) => {
                    tally.counts.thinned += u64::from(receipt.thinned);
                    self.outbox.handle_receipt(now, &receipt);
                }
                Message::AddonSignal(AddonSignal { description: Some(answer), .. }) => {
                    self.commands.extend(self.lane.path_id().map(|path| PathCommand::Answer { path, answer }))
                }
                Message::Error(error) => bail!(refusal(&error)),
                _ => {}
            }
        }
        Ok(())
    }
}

impl Endpoint for Flight {
    fn handle(&self, incoming: Incoming) {
        match incoming {
            Incoming::Frame(frame) if self.link.borrow_mut().lane.handle_socket_frame(frame) => {
                self.read_all(Some(frame))
            }
            Incoming::Frame(_) => self.read_all(None),
            Incoming::Alive => {}
            Incoming::Oversized => self.fail("the server sent too large a message".to_owned()),
        }
    }

    fn take(&self, batch: &mut Batch, _: &Waker) -> bool {
        let (now, Link { outbox, lane, .. }, tally) =
            (clock::now(), &mut *self.link.borrow_mut(), &mut *self.tally.borrow_mut());
        batch.fill(|| lane.poll_socket(now, outbox, |entry| tally.count_sent(entry.class)));
        false
    }
}

impl PathOwner for Flight {
    fn exchange(&self, events: &mut Vec<(PathId, PathEvent)>, commands: &mut Vec<PathCommand>) {
        let now = clock::now();
        for (_, event) in events.drain(..) {
            match event {
                PathEvent::Described(offer) => {
                    let signal =
                        AddonSignal { attempt: 1, description: Some(offer), ..AddonSignal::default() };
                    self.link.borrow_mut().send(now, &Message::AddonSignal(signal).into())
                }
                event => self.link.borrow_mut().lane.handle_path(now, event),
            }
            self.read_all(None);
        }
        let (link, tally) = (&mut *self.link.borrow_mut(), &mut *self.tally.borrow_mut());
        commands.append(&mut link.commands);
        let poll = || link.lane.poll_path(now, &mut link.outbox, |entry| tally.count_sent(entry.class));
        commands.extend(std::iter::from_fn(poll));
        let (task, armed_at) = &*self.task.borrow();
        if earliest(link.due_at(now)).is_some_and(|at| at < *armed_at) {
            task.wake_by_ref();
        }
    }

    fn wake(&self) -> &Notify {
        &self.paths
    }
}

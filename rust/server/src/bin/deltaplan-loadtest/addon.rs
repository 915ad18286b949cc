//! One made-up pilot with the addon's own client, which can take the UDP lane. Each has a thread and is polled, so it
//! costs far more than a [`Pilot`](crate::pilot::Pilot).

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use deltaplan_link::roster::ZoneChange;
use deltaplan_protocol::{Contract, Encoding, Message, Object};
use deltaplan_transport::client::ClientDriver;
use deltaplan_transport::driver::Driver;
use deltaplan_zone::address::Address;
use deltaplan_zone::client::{Event, Identity, LinkId, Settings, Stats, ZoneRequest};
use tokio::time::{sleep, timeout};

use crate::pilot::TIMEOUT;
use crate::schedule::Schedule;
use crate::tally::Tally;

/// A state's delay includes up to this much.
const POLL_INTERVAL: Duration = Duration::from_millis(4);

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Path {
    Udp,
    Websocket,
}

pub struct Addon {
    client: ClientDriver,
    /// The link and the id, once the server has welcomed it.
    online: Option<(LinkId, String)>,
    pub encoding: Encoding,
    pub code: String,
}

impl Addon {
    /// Joins the zone with this code or creates one, and waits until it is on its path.
    pub async fn enter(
        server: &str,
        game_version: &str,
        (encoding, path): (Encoding, Path),
        code: Option<String>,
    ) -> Result<Self> {
        let (client, use_udp) = (ClientDriver::new(Contract::built_in().clone()), path == Path::Udp);
        let request = code.map_or_else(|| ZoneRequest::Create((&Object::new()).into()), ZoneRequest::Join);
        client.with(|client, now| {
            client.configure(&Settings {
                use_udp,
                prefer_json: encoding == Encoding::Json,
                ..Settings::default()
            });
            client.set_has_listener(true);
            client.connect(now, Address::parse(server, |_| false), Identity::new("Load", game_version));
            client.enter_zone(now, request, None);
        });
        let mut addon = Self { client, online: None, encoding, code: String::new() };
        addon.wait_until(|it| !it.code.is_empty()).await?.context("the server doesn't answer")?;
        let is_open = addon.wait_until(|it| it.stats().is_udp == use_udp).await?;
        is_open.context("the UDP lane doesn't open: it needs binary frames, and the server's UDP port")?;
        Ok(addon)
    }

    /// Runs until the connection ends.
    pub async fn fly(mut self, schedule: Schedule, tally: Rc<RefCell<Tally>>) {
        let (first, mut tick) = (self.stats(), 0);
        let mut counted = first.traffic;
        let failure = loop {
            let now = schedule.now();
            while let Some(due) = schedule.due_at(tick).filter(|due| *due <= now) {
                let tally = &mut *tally.borrow_mut();
                tally.counts.sent += self.send_states(&schedule, tick);
                tally.count_send_lag(now - due);
                tick += 1;
                if tick == schedule.ticks {
                    tally.counts.fallen_back += usize::from(first.is_udp && !self.stats().is_udp);
                }
            }
            let mut has_heard = false;
            let outcome = self.read(|sent_at| {
                has_heard = true;
                tally.borrow_mut().count_delivered(schedule.now() - sent_at);
            });
            if has_heard {
                let (traffic, counts) = (self.stats().traffic, &mut tally.borrow_mut().counts);
                counts.bytes_received += traffic.bytes_in - counted.bytes_in;
                counts.thinned += traffic.thinned_in - counted.thinned_in;
                counted = traffic;
            }
            if let Err(failure) = outcome {
                break failure;
            }
            let wait_s = schedule.due_at(tick).map_or(1.0, |due| (due - schedule.now()).max(0.0));
            sleep(POLL_INTERVAL.min(Duration::from_secs_f64(wait_s))).await;
        };
        tally.borrow_mut().count_disconnect(format!("{failure:#}"));
    }

    fn stats(&self) -> Stats {
        self.client.read(|client, now| client.stats(now))
    }

    /// Gives how many the client has taken.
    fn send_states(&self, schedule: &Schedule, tick: u64) -> u64 {
        let Some((link, id)) = &self.online else { return 0 };
        let states = schedule.states(id, self.encoding, schedule.now(), tick);
        self.client.with(|client, now| {
            states.filter(|state| client.send(now, *link, state, self.encoding.encode_own(state))).count()
                as u64
        })
    }

    /// Gives `None` if it doesn't come about in time.
    async fn wait_until(&mut self, holds: impl Fn(&Self) -> bool) -> Result<Option<()>> {
        let wait = async {
            while self.read(drop).map(|()| !holds(self))? {
                sleep(POLL_INTERVAL).await;
            }
            Ok(())
        };
        timeout(TIMEOUT, wait).await.ok().transpose()
    }

    /// Calls `on_state` with the `t` of each state that has come.
    fn read(&mut self, mut on_state: impl FnMut(f64)) -> Result<()> {
        while let Some(event) = self.client.read(|client, _| client.poll_event()) {
            match event {
                Event::Connected { link, encoding, id, .. } => {
                    (self.online, self.encoding) = (Some((link, id)), encoding)
                }
                Event::Message(envelope) => {
                    if let Message::PilotState(state) = envelope.message {
                        on_state(state.t);
                    }
                }
                Event::Failed { code, text } => bail!("{code}: {text}"),
                Event::Refused { code, text } | Event::Zone(ZoneChange::Failed { code, text }, _) => {
                    bail!("the server refused with {code}: {text}")
                }
                Event::Disconnected { .. } => bail!("the connection was lost"),
                Event::Zone(_, view) if view.is_inside() => self.code = view.code,
                _ => {}
            }
        }
        Ok(())
    }
}

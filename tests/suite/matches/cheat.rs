//! A player that has no match layer, and writes each packet by hand.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use deltaplan_link::Recipient;
use deltaplan_link::streams::Input;
use deltaplan_matches::STREAM;
use deltaplan_matches::value::Value;
use deltaplan_protocol::Contract;
use deltaplan_protocol::matches::packet::Body;
use deltaplan_protocol::matches::{Answer, Command, Hello, Packet, Phase, Readiness, Status};
use deltaplan_transport::client::ClientDriver;
use deltaplan_transport::driver::Driver;
use deltaplan_zone::address::Address;
use deltaplan_zone::client::ZoneSettings;
use deltaplan_zone::client::{Event, Identity, Notice, ZoneRequest};
use prost::Message;

use crate::harness::TIMEOUT;

pub const NONCE: u32 = 7;

pub struct Cheat {
    driver: ClientDriver,
    pub status: Status,
    /// Those of all players, as the beacon lists them.
    pub nonces: Vec<u32>,
    /// All bytes of the match layer that have reached it.
    pub heard: Vec<u8>,
}

impl Cheat {
    /// Joins the zone and its lobby, and says that it is ready.
    pub fn join(host: &str, code: &str) -> Result<Self> {
        let driver = ClientDriver::new(Contract::built_in().clone());
        let address = Address::WebSocket(format!("ws://{host}:8080/v1/ws").parse()?);
        driver.with(|client, now| {
            client.configure_zone(now, ZoneSettings { host_migration: false, ..ZoneSettings::default() });
            client.enter_zone(now, ZoneRequest::Join(code.to_owned()), None);
            client.connect(now, Ok(address), Identity::new("Cheat", "3.2.1"));
        });
        let mut cheat = Self { driver, status: Status::default(), nonces: Vec::new(), heard: Vec::new() };
        cheat.listen(|body| matches!(body, Body::Beacon(_)).then_some(()))?;
        let rules = [("vault".to_owned(), "1".to_owned())].into();
        cheat.say("1", NONCE, Body::Hello(Hello { rules, key: vec![1; 16], ..Hello::default() }))?;
        cheat.say(
            "1",
            NONCE,
            Body::Readiness(Readiness { is_ready: true, is_loaded: true, ..Readiness::default() }),
        )?;
        Ok(cheat)
    }

    pub fn wait_for_the_start(&mut self) -> Result<()> {
        self.listen(|body| {
            matches!(body, Body::Status(status) if status.phase() == Phase::Running).then_some(())
        })?;
        self.listen(|body| matches!(body, Body::Beacon(_)).then_some(()))
    }

    pub fn say(&self, to_id: &str, nonce: u32, body: Body) -> Result<()> {
        let (to, data) = (
            Recipient::pilot(to_id),
            Packet { version: deltaplan_matches::packet::VERSION, nonce, body: Some(body) }.encode_to_vec(),
        );
        self.driver
            .with(|client, _| client.streams().send(STREAM, &to, String::new(), data))
            .map_err(|it| anyhow!(it.text))
    }

    pub fn command(&self, id: u64, name: &str, arguments: Vec<Value>) -> Body {
        let (match_id, epoch, name) = (self.status.match_id.clone(), self.status.epoch, name.to_owned());
        let arguments = Value::array(arguments).to_bytes();
        Body::Command(Command { match_id, epoch, id, sequence: id, name, arguments, ..Command::default() })
    }

    pub fn ask(&mut self, command: Body) -> Result<Answer> {
        self.say("1", NONCE, command)?;
        self.listen(|body| if let Body::Answer(answer) = body { Some(answer) } else { None })
    }

    pub fn leave(self) {
        self.driver.with(|client, now| client.disconnect(now));
        // The goodbye may have to be sent several times.
        sleep(Duration::from_secs(2));
    }

    fn listen<T>(&mut self, pick: impl Fn(Body) -> Option<T>) -> Result<T> {
        let deadline = Instant::now() + TIMEOUT;
        loop {
            ensure!(Instant::now() < deadline, "the cheat has waited in vain: {:?}", self.status);
            let event = self
                .driver
                .with(|client, now| client.poll_event().or_else(|| (client.catch_up(now), None).1));
            let Some(Event::Notice(notice)) = event else {
                sleep(Duration::from_millis(if event.is_none() { 20 } else { 0 }));
                continue;
            };
            let Notice::Stream(STREAM, Input::Message { data, .. }) = notice else { continue };
            self.heard.extend(&data);
            let body = Packet::decode(&data[..]).unwrap_or_default().body;
            match &body {
                Some(Body::Status(status)) => self.status = status.clone(),
                Some(Body::Beacon(beacon)) => self.nonces = beacon.nonces.clone(),
                _ => {}
            }
            if let Some(picked) = body.and_then(&pick) {
                return Ok(picked);
            }
        }
    }
}

//! One made-up pilot: a connection that sends states like the game's and times those it gets.

use std::cell::RefCell;
use std::convert::Infallible;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use deltaplan_core::address::Address;
use deltaplan_transport::client::{self, dial};
use futures_util::{Sink, SinkExt, Stream, StreamExt};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_tungstenite::WebSocketStream;
use tungstenite::{Error, Message, Utf8Bytes};

use crate::tally::Tally;

/// For each step of getting into a zone.
const PATIENCE: Duration = Duration::from_secs(15);
const POSE: &str = r#""pos":{"x":1234.56,"y":1800.52,"z":-987.65},"rot":{"x":0.012,"y":0.707,"z":-0.034,"w":0.706},"vel":{"x":9.81,"y":-1.12,"z":4.37}"#;
/// What the game adds once a second.
const LOOKS: &str = r#","name":"Load","phase":"PILOT_PHASE_FLY","wing":"sport","colors":{"hueDeg":210,"sat":0.8,"value":0.9},"controlMode":"CONTROL_MODE_RATE""#;

pub struct Pilot {
    socket: WebSocketStream<Box<dyn client::Stream>>,
    id: String,
}

#[derive(Clone, Copy)]
pub struct Schedule {
    /// Also the zero of each state's `t`, from which its delay is read.
    pub start: Instant,
    pub rate: u32,
    /// The part of a period by which this pilot is behind the first.
    pub phase: f64,
    pub states: u64,
    /// Each state has a field of the game's own.
    pub own_field: bool,
}

/// The little that is read of a frame in flight.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Heard {
    pilot_state: Option<State>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct State {
    #[serde(default)]
    t: f64,
}

impl Pilot {
    pub async fn connect(server: &str, game_version: &str) -> Result<Self> {
        let Address::WebSocket(url) = Address::parse(server, |_| false)? else {
            unreachable!("no transport is registered");
        };
        let dialed =
            timeout(PATIENCE, dial(&url, None)).await.with_context(|| format!("{url} doesn't answer"))?;
        let socket = dialed.map_err(|error| anyhow!("cannot connect to {url}: {}", error.cause))?.socket;
        let mut pilot = Self { socket, id: String::new() };
        let hello = json!({"hello": {"gameVersion": game_version, "name": "Load"}});
        pilot.id = pilot.ask(hello, "/welcome/yourId").await?;
        Ok(pilot)
    }

    /// Joins the zone with this code, or creates one. Returns the code.
    pub async fn enter(&mut self, code: Option<String>) -> Result<String> {
        let request = match code {
            Some(code) => json!({"joinZone": {"code": code}}),
            None => json!({"createZone": {}}),
        };
        self.ask(request, "/zoneJoined/code").await
    }

    /// Waits for the frame that has a string at `pointer`, and returns that.
    async fn ask(&mut self, request: Value, pointer: &str) -> Result<String> {
        let exchange = async {
            self.socket.send(Message::text(request.to_string())).await?;
            loop {
                let frame: Value = serde_json::from_str(&next_text(&mut self.socket).await?)?;
                if let Some(error) = frame.get("error") {
                    return Err(refusal(error));
                } else if let Some(answer) = frame.pointer(pointer).and_then(Value::as_str) {
                    return Ok(answer.to_owned());
                }
            }
        };
        timeout(PATIENCE, exchange).await.with_context(|| format!("no answer to {request}"))?
    }

    /// Runs until the connection ends.
    pub async fn fly(self, schedule: Schedule, tally: Rc<RefCell<Tally>>) {
        let (mut sink, mut stream) = self.socket.split();
        // If sending fails, what is left to read tells why.
        let talk = async {
            let _ = talk(&mut sink, &self.id, schedule, &tally).await;
            std::future::pending().await
        };
        let Err(cause) = tokio::select! {
            biased;
            end = listen(&mut stream, schedule.start, &tally) => end,
            end = talk => end,
        };
        tally.borrow_mut().count_disconnect(format!("{cause:#}"));
    }
}

async fn talk(
    sink: &mut (impl Sink<Message, Error = Error> + Unpin),
    id: &str,
    Schedule { start, rate, phase, states, own_field }: Schedule,
    tally: &RefCell<Tally>,
) -> Result<()> {
    let (id, own) = (Value::from(id), if own_field { r#","vario":1.25"# } else { "" });
    for index in 0..states {
        let due = start + Duration::from_secs_f64((index as f64 + phase) / f64::from(rate));
        sleep_until(due).await;
        let now = Instant::now();
        let t = (now - start).as_secs_f64();
        let looks = if index % u64::from(rate) == 0 { LOOKS } else { "" };
        sink.send(Message::text(format!(
            r#"{{"pilotState":{{"pilotId":{id},"t":{t:.6},{POSE}{looks}{own}}}}}"#
        )))
        .await?;
        tally.borrow_mut().count_sent(now - due);
    }
    Ok(())
}

async fn listen(
    stream: &mut (impl Stream<Item = Result<Message, Error>> + Unpin),
    start: Instant,
    tally: &RefCell<Tally>,
) -> Result<Infallible> {
    loop {
        let heard: Heard = serde_json::from_str(&next_text(stream).await?)?;
        if let Some(state) = heard.pilot_state {
            tally.borrow_mut().count_delivered(start.elapsed().as_secs_f64() - state.t);
        } else if let Some(error) = heard.error {
            return Err(refusal(&error));
        }
    }
}

async fn next_text(stream: &mut (impl Stream<Item = Result<Message, Error>> + Unpin)) -> Result<Utf8Bytes> {
    loop {
        match stream.next().await.transpose()? {
            Some(Message::Text(text)) => return Ok(text),
            Some(Message::Close(Some(frame))) => {
                bail!("the server closed the connection with {}", frame.code)
            }
            Some(Message::Close(None)) | None => bail!("the server closed the connection"),
            Some(_) => {}
        }
    }
}

fn refusal(error: &Value) -> anyhow::Error {
    anyhow!("the server refused with {}: {}", error["code"], error["text"])
}

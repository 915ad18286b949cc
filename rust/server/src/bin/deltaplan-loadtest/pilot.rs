//! One made-up pilot's way into a zone.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use deltaplan_protocol::{Contract, Encoding, Envelope, Feature, Features, FrameRef, Message, decode, v1};
use deltaplan_transport::Stream;
use deltaplan_transport::client::{Dialed, dial};
use deltaplan_zone::address::Address;
use deltaplan_zone::client::{Ending, lane_addresses};
use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::time::timeout;
use tokio_tungstenite::WebSocketStream;

/// For each step of getting into a zone.
pub const TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Path {
    Udp,
    Websocket,
}

pub struct Pilot {
    pub socket: WebSocketStream<Box<dyn Stream>>,
    pub id: String,
    /// What the server has agreed to.
    pub features: Features,
    /// Where the server answers on UDP, if the pilot has asked for a lane.
    pub lane_addresses: Vec<SocketAddr>,
}

impl Pilot {
    pub async fn connect(server: &str, game_version: &str, encoding: Encoding, path: Path) -> Result<Self> {
        let Address::WebSocket(url) = Address::parse(server, |_| false)? else {
            unreachable!("no transport is registered");
        };
        let dialed =
            timeout(TIMEOUT, dial(&url, None)).await.with_context(|| format!("{url} doesn't answer"))?;
        let Dialed { socket, peer } =
            dialed.map_err(|error| anyhow!("cannot connect to {url}: {}", error.cause))?;
        let mut pilot =
            Self { socket, id: String::new(), features: Features::default(), lane_addresses: Vec::new() };
        let offered = Features::ALL.keep_if(Feature::Binary, encoding == Encoding::Binary);
        let offered = offered.keep_if(Feature::Paths, path == Path::Udp).names();
        let hello = json!({"hello": {"gameVersion": game_version, "name": "Load", "addonFeatures": offered}});
        let welcome =
            pilot.ask(hello, |it| if let Message::Welcome(it) = it { Some(it) } else { None }).await?;
        pilot.id = welcome.your_id;
        pilot.features = Features::shared_with(&welcome.addon_features);
        let udp = welcome.addon_udp.filter(|_| pilot.features.has(Feature::Paths));
        pilot.lane_addresses = udp.map(|udp| lane_addresses(&udp, peer)).unwrap_or_default();
        Ok(pilot)
    }

    /// Joins the zone with this code, or creates one. Returns the code.
    pub async fn enter(&mut self, code: Option<String>) -> Result<String> {
        let request = match code {
            Some(code) => json!({"joinZone": {"code": code}}),
            None => json!({"createZone": {}}),
        };
        self.ask(request, |it| if let Message::ZoneJoined(it) = it { Some(it.code) } else { None }).await
    }

    /// Waits for the first message that `answer` takes.
    async fn ask<T>(&mut self, request: Value, answer: impl Fn(Message) -> Option<T>) -> Result<T> {
        let exchange = async {
            self.socket.send(request.to_string().into()).await?;
            loop {
                for Envelope { message, .. } in self.next_messages().await? {
                    if let Message::Error(error) = &message {
                        bail!(refusal(error));
                    } else if let Some(answer) = answer(message) {
                        return Ok(answer);
                    }
                }
            }
        };
        timeout(TIMEOUT, exchange).await.with_context(|| format!("no answer to {request}"))?
    }

    async fn next_messages(&mut self) -> Result<Vec<Envelope>> {
        let contract = Contract::built_in();
        Ok(match self.socket.next().await.transpose()? {
            Some(tungstenite::Message::Text(text)) => decode(contract, FrameRef::Text(&text))?,
            Some(tungstenite::Message::Binary(bytes)) => decode(contract, FrameRef::Binary(&bytes))?,
            Some(tungstenite::Message::Close(frame)) => {
                bail!(Ending::closed(frame.map(|it| it.code.into())).cause)
            }
            None => bail!(Ending::closed(None).cause),
            Some(_) => Vec::new(),
        })
    }
}

pub fn refusal(error: &v1::Error) -> String {
    format!("the server refused with {:?}: {:?}", error.code().as_str_name(), error.text)
}

//! The floor of a relay's cost: each state goes out unread, in one bare `write` to each receiver.
//!
//! It knows just enough of the protocol for `deltaplan-loadtest`, and trusts it.

use std::collections::HashMap;
use std::io::{ErrorKind, Write};

use anyhow::{Context, Result, bail};
use mio::net::TcpStream;
use mio::{Events, Interest, Poll, Token};
use serde_json::{Value, json};
use tungstenite::protocol::frame::Frame;
use tungstenite::protocol::frame::coding::{Data, OpCode};
use tungstenite::protocol::{Role, WebSocketConfig};
use tungstenite::{Bytes, Error, WebSocket};

const LISTENER: Token = Token(0);

#[derive(Default)]
struct Floor {
    sockets: HashMap<Token, WebSocket<TcpStream>>,
    /// A zone is named after its creator.
    zone_of: HashMap<Token, usize>,
    members: HashMap<usize, Vec<Token>>,
}

fn main() -> Result<()> {
    let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
    listener.set_nonblocking(true)?;
    let mut poll = Poll::new()?;
    let mut watched = mio::net::TcpListener::from_std(listener.try_clone()?);
    poll.registry().register(&mut watched, LISTENER, Interest::READABLE)?;
    println!("listening addr={}", listener.local_addr()?);

    let (mut floor, mut events, mut tokens) =
        (Floor::default(), Events::with_capacity(1024), (1..).map(Token));
    loop {
        poll.poll(&mut events, None)?;
        for token in events.iter().map(|event| event.token()) {
            if token != LISTENER {
                if floor.read(token).is_err() {
                    floor.sockets.remove(&token);
                }
                continue;
            }
            while let Ok((stream, _)) = listener.accept() {
                stream.set_nonblocking(false)?;
                stream.set_nodelay(true)?;
                tungstenite::accept(stream.try_clone()?)?;
                stream.set_nonblocking(true)?;
                let (mut stream, token) = (TcpStream::from_std(stream), tokens.next().context("no token")?);
                poll.registry().register(&mut stream, token, Interest::READABLE)?;
                let config = WebSocketConfig::default().read_buffer_size(4096);
                floor.sockets.insert(token, WebSocket::from_raw_socket(stream, Role::Server, Some(config)));
            }
        }
    }
}

impl Floor {
    fn read(&mut self, token: Token) -> Result<()> {
        loop {
            let text = match self.sockets.get_mut(&token).context("closed")?.read() {
                Err(Error::Io(error)) if error.kind() == ErrorKind::WouldBlock => return Ok(()),
                message => message?.into_data(),
            };
            if let Some(zone) = self.zone_of.get(&token) {
                let frame = encode(text)?;
                for other in self.members[zone].iter().filter(|other| **other != token) {
                    self.write(*other, &frame);
                }
            } else {
                let answer = self.answer(token, &serde_json::from_slice(&text)?)?;
                self.write(token, &encode(answer.to_string().into())?);
            }
        }
    }

    fn answer(&mut self, token: Token, request: &Value) -> Result<Value> {
        let zone = match request["joinZone"]["code"].as_str() {
            Some(code) => code.parse()?,
            None if request["createZone"].is_object() => token.0,
            None if request["hello"].is_object() => {
                return Ok(json!({"welcome": {"yourId": token.0.to_string()}}));
            }
            None => bail!("not a load test's request"),
        };
        self.zone_of.insert(token, zone);
        self.members.entry(zone).or_default().push(token);
        Ok(json!({"zoneJoined": {"code": zone.to_string()}}))
    }

    fn write(&self, token: Token, mut frame: &[u8]) {
        let Some(mut stream) = self.sockets.get(&token).map(WebSocket::get_ref) else { return };
        while !frame.is_empty() {
            match stream.write(frame) {
                Ok(written) => frame = &frame[written..],
                Err(error) if error.kind() == ErrorKind::WouldBlock => std::thread::yield_now(),
                Err(_) => return,
            }
        }
    }
}

fn encode(text: Bytes) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(text.len() + 4);
    Frame::message(text, OpCode::Data(Data::Text), true).format(&mut bytes)?;
    Ok(bytes)
}

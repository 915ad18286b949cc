//! What only a real socket shows of the protocol. The rules themselves are tested in the core.

use std::io::Write;

use anyhow::Result;
use serde_json::json;
use socket2::SockRef;
use tungstenite::Message;
use tungstenite::protocol::frame::Frame;
use tungstenite::protocol::frame::coding::{Data, OpCode};

use crate::harness::{Bystanders, HOME, Server, response};

#[test]
fn an_upgrade_on_another_path_is_closed_with_4404() -> Result<()> {
    let server = Server::start(&[])?;
    assert_eq!(server.upgrade(HOME, "/v2/ws", None)?.expect("close")?, 4404);
    server.upgrade(HOME, "/v1/ws?from=menu", None)?.greet(json!({}))?;
    assert_eq!([server.get("/v1/ws")?.0, server.get("/")?.0], [426, 404]);
    Ok(())
}

#[test]
fn a_message_may_take_64_kib_even_in_fragments_and_not_a_byte_more() -> Result<()> {
    let server = Server::start(&[])?;
    let (_, mut host, mut guest) = server.pair()?;
    for (size, answer) in [(65_536, "pong"), (65_537, "close")] {
        let text = r#"{"ping":{}}"#.to_owned() + &" ".repeat(size - 11);
        for (part, kind) in [(&text[..40_000], Data::Text), (&text[40_000..], Data::Continue)] {
            let frame = Frame::message(part.to_owned(), OpCode::Data(kind), kind == Data::Continue);
            guest.socket.send(Message::Frame(frame))?;
        }
        let body = guest.expect(answer)?;
        assert!(answer == "pong" || body == 1009);
    }
    assert_eq!(host.expect("peerLeft")?["id"], guest.id);
    Ok(())
}

#[test]
fn a_broken_frame_or_request_ends_only_its_own_connection() -> Result<()> {
    let server = Server::start(&[])?;
    let bystanders = Bystanders::on(&server)?;
    let (unmasked, not_utf8) = (&b"\x81\x02{}"[..], &b"\x81\x81\0\0\0\0\xff"[..]);
    let huge = &b"\x81\xff\x7f\xff\xff\xff\xff\xff\xff\xff\0\0\0\0"[..];
    for (bytes, code) in [(unmasked, 1002), (not_utf8, 1007), (huge, 1009)] {
        let mut client = server.pilot(HOME)?;
        client.socket.get_mut().write_all(bytes)?;
        assert_eq!(client.expect("close")?, code);
    }
    let long_header = format!("GET / HTTP/1.1\r\nCookie: {}\r\n\r\n", "x".repeat(40_000));
    for (request, status) in [("\x16\x03\x01 not HTTP\r\n\r\n", 400), (&long_header, 431)] {
        let mut socket = server.socket(HOME)?;
        socket.write_all(request.as_bytes())?;
        assert_eq!(response(socket)?.0, status);
    }
    for reason in ["bad-websocket", "bad-http"] {
        assert_eq!(server.metric(&format!("deltaplan_refusals_total{{reason=\"{reason}\"}}"))?, 2.0);
    }
    bystanders.lost_nothing()
}

#[test]
fn a_reader_that_stalls_loses_only_old_states_and_holds_up_nobody() -> Result<()> {
    let server = Server::start(&[])?;
    let (code, mut host, mut quick) = server.pair()?;
    let mut slow = server.pilot(HOME)?;
    slow.join(&code)?;
    SockRef::from(slow.socket.get_ref()).set_recv_buffer_size(64 * 1024)?;
    let mut visitors = Vec::new();
    for number in 1..=1000 {
        host.send("pilotState", json!({"t": number, "name": "n".repeat(4000)}))?;
        assert_eq!(quick.skip_to("pilotState")?["t"], number);
        if number % 20 == 0 {
            let mut visitor = server.pilot(HOME)?;
            visitor.join(&code)?;
            visitor.send("leaveZone", json!({}))?;
            quick.skip_to("peerLeft")?;
            visitors.extend([("joined", json!(visitor.id)), ("left", json!(visitor.id))]);
        }
    }

    let (mut heard, mut times) = (Vec::new(), Vec::new());
    while heard.len() < visitors.len() {
        let frame = slow.next()?;
        heard.extend(frame.pointer("/peerJoined/peer/id").map(|id| ("joined", id.clone())));
        heard.extend(frame.pointer("/peerLeft/id").map(|id| ("left", id.clone())));
        times.extend(frame["pilotState"]["t"].as_u64());
    }
    assert_eq!(heard, visitors);
    assert!(times.is_sorted() && times.len() < 600 && times.last() == Some(&1000), "{times:?}");
    assert_eq!(server.status()?["dropped_states"], 1000 - times.len());
    Ok(())
}

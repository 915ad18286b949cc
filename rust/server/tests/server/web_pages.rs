//! A browser on the server's own machine connects from loopback, and must gain nothing by that.

use std::io::Write;

use anyhow::Result;
use serde_json::{Value, json};
use tungstenite::client::IntoClientRequest;

use crate::harness::{Client, HOME, Server, response};

/// `Host` and `Origin`, and whether they are a program's.
const VISITORS: [(&str, Option<&str>, bool); 8] = [
    ("127.0.0.1:8080", None, true),
    ("LocalHost", None, true),
    ("[::1]:8080", Some("http://[::1]:8080"), true),
    ("127.0.0.1:8080", Some("https://site.test"), false),
    ("localhost:8080", Some("http://localhost:3000"), false),
    ("localhost:8080", Some("null"), false),
    ("site.test:8080", Some("http://site.test:8080"), false),
    ("localhost.site.test:8080", None, false),
];

#[test]
fn only_a_program_sees_the_codes() -> Result<()> {
    let server = Server::start(&[])?;
    let _zone = server.pair()?;
    for (host, origin, is_program) in VISITORS {
        let mut socket = server.socket(HOME)?;
        let origin = origin.map(|origin| format!("Origin: {origin}\r\n")).unwrap_or_default();
        socket.write_all(format!("GET /v1/status HTTP/1.1\r\nHost: {host}\r\n{origin}\r\n").as_bytes())?;
        let status: Value = serde_json::from_str(&response(socket)?.1)?;
        assert_eq!(status["zones"] != json!([]), is_program, "{host} {origin}");
    }
    Ok(())
}

#[test]
fn only_a_program_may_try_any_number_of_codes() -> Result<()> {
    for (host, origin, is_program) in VISITORS {
        let server = Server::start(&["--max-failed-joins=1"])?;
        let mut request = format!("ws://{host}/v1/ws").into_client_request()?;
        if let Some(origin) = origin {
            request.headers_mut().insert("origin", origin.parse()?);
        }
        let (socket, _) = tungstenite::client(request, server.socket(HOME)?)?;
        let mut visitor = Client { socket, id: String::new() }.greet(json!({}))?;
        let mut guess =
            || visitor.send("joinZone", json!({"code": "0000"})).and_then(|()| visitor.expect("error"));
        let codes = [guess()?["code"].take(), guess()?["code"].take()];
        assert_eq!(codes[0] == codes[1], is_program, "{host} {origin:?}");
        server.pair()?;
    }
    Ok(())
}

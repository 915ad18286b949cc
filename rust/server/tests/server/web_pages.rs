//! Which web pages get in. A browser on the server's own machine connects from loopback, and must gain nothing by that.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};

use anyhow::Result;
use deltaplan_testkit::scratch;
use deltaplan_transport::config::EmbeddedConfig;
use deltaplan_transport::embedded::Embedded;
use serde_json::{Value, json};
use tungstenite::client::IntoClientRequest;

use crate::harness::{Client, HOME, Server, TIMEOUT, command, response};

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

const UPGRADE: &str = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n\
    Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n";
const REFUSALS: &str = "deltaplan_refusals_total{reason=\"allowed-origin\"}";

/// The status and the head of the answer to `request`, which is a method and a path. An empty `origin` is left out.
fn ask(server: SocketAddr, request: &str, origin: &str) -> Result<(u16, String)> {
    let mut socket = TcpStream::connect(server)?;
    socket.set_read_timeout(Some(TIMEOUT))?;
    let origin = if origin.is_empty() { String::new() } else { format!("Origin: {origin}\r\n") };
    let upgrade = if request.ends_with("/v1/ws") { UPGRADE } else { "" };
    socket.write_all(format!("{request} HTTP/1.1\r\nHost: {server}\r\n{origin}{upgrade}\r\n").as_bytes())?;
    let (mut head, mut byte) = (String::new(), [0]);
    while !head.ends_with("\r\n\r\n") {
        socket.read_exact(&mut byte)?;
        head.push(byte[0].into());
    }
    Ok((head[9..12].parse()?, head))
}

#[test]
fn only_the_listed_sites_and_programs_connect() -> Result<()> {
    let mut command = command(&["-allowed-origin", "https://Game.Example/play#it, localhost:8060"]);
    command.arg("--allowed-origin=https://*.itch.zone").env("DELTAPLAN_ALLOWED_ORIGIN", "site.test");
    let mut server = Server::spawn(command)?;
    server.process.wait_for("origins=https://game.example,localhost:8060,https://*.itch.zone", TIMEOUT)?;
    assert_eq!(server.metric(REFUSALS)?, 0.0);
    for (origin, status) in [
        ("", 101),
        (&format!("http://{}", server.address), 101),
        ("https://game.example", 101),
        ("http://localhost:8060", 101),
        ("https://html-classic.itch.zone", 101),
        ("https://site.test", 403),
        ("http://game.example", 403),
        ("null", 403),
    ] {
        assert_eq!(ask(server.address, "GET /v1/ws", origin)?.0, status, "{origin}");
    }
    assert_eq!(server.metric(REFUSALS)?, 3.0);
    let line = server.process.wait_for("refused reason=allowed-origin from=127.0.0.1", TIMEOUT)?;
    assert!(line.ends_with("no page of https://site.test\""), "{line}");
    server.pair().map(drop)
}

#[test]
fn refused_origins_can_neither_flood_nor_garble_the_log() -> Result<()> {
    let server = Server::start(&["--allowed-origin=none"])?;
    let origin = format!("https://\u{202e}\"\t{}", "a".repeat(5000));
    for _ in 0..200 {
        assert_eq!(ask(server.address, "GET /v1/ws", &origin)?.0, 403);
    }
    assert_eq!(server.metric(REFUSALS)?, 200.0);
    let mut log = server.stop()?;
    log.retain(|line| line.contains("reason=allowed-origin"));
    assert!((1..100).contains(&log.len()), "{} lines", log.len());
    assert!(log[0].len() < 400 && log[0].bytes().all(|byte| (b' '..=b'~').contains(&byte)), "{}", log[0]);
    Ok(())
}

#[test]
fn the_public_routes_open_to_the_same_sites() -> Result<()> {
    let (folder, mut command) = (scratch()?, command(&[]));
    command.current_dir(folder.path()).env("DELTAPLAN_WORKER_SECRET", "the secret of the workers");
    command.env("DELTAPLAN_ALLOWED_ORIGIN", "'a.test, game.example'  # ours");
    let (server, board) = (Server::spawn(command)?, "GET /v1/leaderboard?rules=a&version=1&team_size=2");
    for (request, origin, status, is_open) in [
        (board, "https://game.example", 200, true),
        ("OPTIONS /v1/leaderboard", "https://game.example", 204, true),
        ("GET /v1/leaderboard?rules", "https://game.example", 400, true),
        (board, "https://site.test", 403, false),
        ("OPTIONS /v1/leaderboard", "https://site.test", 403, false),
        (board, "", 200, false),
        ("GET /v1/results", "https://game.example", 401, false),
        ("GET /v1/worker", "https://game.example", 401, false),
        ("GET /metrics", "https://game.example", 200, false),
    ] {
        let (seen, head) = ask(server.address, request, origin)?;
        let reader = head.lines().find_map(|line| line.strip_prefix("access-control-allow-origin: "));
        assert_eq!((seen, reader), (status, is_open.then_some(origin)), "{request} from {origin}");
        assert_eq!(head.contains("vary: origin"), request.contains("leaderboard"), "{head}");
    }
    Ok(())
}

#[test]
fn a_site_that_can_never_match_stops_the_start() -> Result<()> {
    let output = command(&["--allowed-origin=wss://relay.test"]).output()?;
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8(output.stderr)?.contains("name the game's page, not the server"));
    Ok(())
}

#[test]
fn a_games_own_server_is_closed_to_the_sites_that_its_player_visits() -> Result<()> {
    let (ip, web_page) = (Some(HOME.parse()?), " https://Game.Example/play?a=1,2".to_owned());
    let server = Embedded::start(EmbeddedConfig { ip, web_page, ..EmbeddedConfig::default() }, drop)?;
    let address = server.address();
    for (origin, status) in [
        ("", 101),
        ("http://localhost:8060", 101),
        ("http://192.168.1.5:8060", 101),
        ("https://game.example", 101),
        ("https://site.test", 403),
        ("null", 403),
    ] {
        assert_eq!(ask(address, "GET /v1/ws", origin)?.0, status, "{origin}");
    }
    Ok(())
}

//! Each limit's flag at its edge and past it, beside a zone that must lose nothing.

use std::io::Write;
use std::net::TcpStream;
use std::process::Command;

use anyhow::Result;
use deltaplan_testkit::run;
use deltaplan_transport::config::EmbeddedConfig;
use deltaplan_transport::embedded::Embedded;
use serde_json::json;
use tungstenite::{ClientRequestBuilder, Message};

use crate::harness::{Bystanders, Client, HOME, OFFENDER, SERVER, Server, TIMEOUT, eventually, response};

fn beside_bystanders(args: &[&str], offend: impl FnOnce(&mut Server) -> Result<()>) -> Result<()> {
    let mut server = Server::start(args)?;
    let bystanders = Bystanders::on(&server)?;
    offend(&mut server)?;
    bystanders.lost_nothing()
}

/// Asserts that a socket which has sent nothing is answered with this limit's name.
#[track_caller]
fn assert_refused(socket: TcpStream, status: u16, name: &str) {
    let (got, text) = response(socket).unwrap();
    assert!(got == status && text.starts_with(&format!("{name}: ")), "{got} {text}");
}

#[test]
fn connections_in_all() -> Result<()> {
    beside_bystanders(&["--max-connections", "4"], |server| {
        let (third, _fourth) = (server.pilot(OFFENDER)?, server.pilot(OFFENDER)?);
        assert_refused(server.socket(HOME)?, 429, "max-connections");
        drop(third);
        eventually(|| server.pilot(HOME)).map(drop)
    })
}

#[test]
fn connections_per_address() -> Result<()> {
    beside_bystanders(&["--max-connections-per-address", "2", "--limit-loopback"], |server| {
        let (first, _second) = (server.pilot(OFFENDER)?, server.pilot(OFFENDER)?);
        assert_refused(server.socket(OFFENDER)?, 429, "max-connections-per-address");
        server.pilot("127.0.0.2")?;
        drop(first);
        eventually(|| server.pilot(OFFENDER)).map(drop)
    })
}

#[test]
fn only_a_trusted_proxy_can_say_where_a_client_is() -> Result<()> {
    const PROXY: &str = "127.0.0.9";
    let args =
        ["--max-connections-per-address=2", "--limit-loopback", "--trusted-proxy=127.0.0.9, 10.0.0.0/8"];
    beside_bystanders(&args, |server| {
        let claim = |from, chain| server.upgrade(from, "/v1/ws", Some(chain));
        let _held = [claim(PROXY, "203.0.113.1")?, claim(PROXY, "203.0.113.1:5000, 10.1.2.3")?];
        assert_eq!(claim(PROXY, "198.51.100.7, 203.0.113.1").unwrap_err().to_string(), "HTTP 429");
        let _neighbour = claim(PROXY, "203.0.113.2")?;

        let _held = [claim(OFFENDER, "198.51.100.1")?, claim(OFFENDER, "198.51.100.2")?];
        assert_eq!(claim(OFFENDER, "198.51.100.3").unwrap_err().to_string(), "HTTP 429");
        Ok(())
    })
}

#[test]
fn a_half_sent_header() -> Result<()> {
    beside_bystanders(&["--header-timeout", "3"], |server| {
        let (mut punctual, mut late) = (server.socket(OFFENDER)?, server.socket(OFFENDER)?);
        for socket in [&mut punctual, &mut late] {
            socket.write_all(b"GET /healthz HTTP/1.1\r\nHost: loc")?;
        }
        std::thread::sleep(std::time::Duration::from_secs(1));
        punctual.write_all(b"alhost\r\n\r\n")?;
        late.write_all(b"alhost\r\n")?;
        assert_eq!(response(punctual)?, (200, "ok".to_owned()));
        assert_refused(late, 408, "header-timeout");
        Ok(())
    })
}

#[test]
fn no_hello() -> Result<()> {
    beside_bystanders(&["--hello-timeout", "2s"], |server| {
        let mut silent = server.connect(OFFENDER)?;
        silent.expect_limit("hello-timeout")?;
        assert_eq!(silent.expect("close")?, 1008);
        Ok(())
    })
}

#[test]
fn messages_and_bytes_per_second() -> Result<()> {
    // The allowances are 500 messages and 500,000 bytes, and grow back slowly.
    let args = ["--max-messages-per-second=25", "--max-bytes-per-second=25000", "--burst=20"];
    beside_bystanders(&args, |server| {
        for (name, size, allowed) in
            [("max-messages-per-second", 2, 498), ("max-bytes-per-second", 49_900, 10)]
        {
            let mut client = server.pilot(OFFENDER)?;
            let filler = Message::text("{}".to_owned() + &" ".repeat(size - 2));
            (0..allowed).try_for_each(|_| client.socket.write(filler.clone()))?;
            client.send("ping", json!({}))?;
            client.expect("pong")?;
            (0..allowed).try_for_each(|_| client.socket.write(filler.clone()))?;
            client.socket.flush()?;
            client.expect_limit(name)?;
            assert_eq!(client.expect("close")?, 1008);
        }
        Ok(())
    })
}

#[test]
fn zones_per_address() -> Result<()> {
    beside_bystanders(&["--max-zones-per-address", "2", "--limit-loopback"], |server| {
        let [mut first, mut second, mut third] = [(); 3].map(|()| server.pilot(OFFENDER).unwrap());
        first.create()?;
        let code = second.create()?;
        third.send("createZone", json!({}))?;
        third.expect_limit("max-zones-per-address")?;
        third.join(&code)?;
        server.pilot(HOME)?.create().map(drop)
    })
}

#[test]
fn failed_joins() -> Result<()> {
    beside_bystanders(&["--max-failed-joins", "3", "--limit-loopback"], |server| {
        let (code, _host, _guest) = server.pair()?;
        for _ in 0..3 {
            let mut guesser = server.pilot(OFFENDER)?;
            guesser.send("joinZone", json!({"code": "0000"}))?;
            assert_eq!(guesser.expect("error")?["code"], "ERROR_CODE_ZONE_NOT_FOUND");
        }
        let mut guesser = server.pilot(OFFENDER)?;
        guesser.send("joinZone", json!({"code": code}))?;
        guesser.expect_limit("max-failed-joins")?;
        server.pilot(HOME)?.join(&code).map(drop)
    })
}

#[test]
fn the_server_inside_a_game_is_limited_too() -> Result<()> {
    let config = EmbeddedConfig { ip: Some(HOME.parse()?), ..EmbeddedConfig::default() };
    let embedded = Embedded::start(config, drop)?;
    let connect = || -> Result<TcpStream> {
        let socket = TcpStream::connect(embedded.address())?;
        socket.set_read_timeout(Some(TIMEOUT))?;
        Ok(socket)
    };
    // A web page is held to a relay's rates, unlike a game on the same machine.
    let request = ClientRequestBuilder::new("ws://localhost/v1/ws".parse()?)
        .with_header("Origin", "http://localhost:8060");
    let (socket, _) = tungstenite::client(request, connect()?)?;
    let mut flooder = Client { socket, id: String::new() };
    let _held = (1..256).map(|_| connect()).collect::<Result<Vec<_>>>()?;
    assert_refused(connect()?, 429, "max-connections");

    // Once it is refused, a write may fail.
    let filler = Message::text("{}".to_owned() + &" ".repeat(60_000));
    let _ = (0..1000).try_for_each(|_| flooder.socket.send(filler.clone()));
    assert_eq!(embedded.hub().with(|relay, _| relay.stats().refusals["max-bytes-per-second"]), 1);
    Ok(())
}

#[test]
fn a_thousand_silent_sockets_keep_nobody_out_and_are_closed() -> Result<()> {
    rlimit::increase_nofile_limit(4096)?;
    beside_bystanders(&["--header-timeout", "5"], |server| {
        let silent = (0..1000).map(|_| server.socket(OFFENDER)).collect::<Result<Vec<_>>>()?;
        server.pair()?;
        silent.into_iter().for_each(|socket| assert_refused(socket, 408, "header-timeout"));
        assert_eq!(server.metric(r#"deltaplan_refusals_total{reason="header-timeout"}"#)?, 1000.0);
        Ok(())
    })
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs prlimit")]
fn few_file_descriptors_lower_the_connection_limit_so_that_refusals_still_go_out() -> Result<()> {
    let mut command = Command::new("prlimit");
    command.args(["--nofile=20:40", SERVER, "--addr", "127.0.0.1:0"]);
    let mut server = Server::spawn(command)?;
    assert!(server.process.lines()[0].ends_with("lowers max-connections files=40 max_connections=20"));
    let bystanders = Bystanders::on(&server)?;
    let _held = (0..18).map(|_| server.pilot(OFFENDER)).collect::<Result<Vec<_>>>()?;
    let crowd = (0..100).map(|_| server.socket(OFFENDER)).collect::<Result<Vec<_>>>()?;
    crowd.into_iter().for_each(|socket| assert_refused(socket, 429, "max-connections"));
    bystanders.lost_nothing()
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs prlimit")]
fn running_out_of_file_descriptors_is_logged_and_passes() -> Result<()> {
    beside_bystanders(&[], |server| {
        run(Command::new("prlimit").args(["--nofile=32", "--pid", &server.process.id().to_string()]))?;
        let crowd = (0..60).map(|_| server.socket(OFFENDER)).collect::<Result<Vec<_>>>()?;
        assert!(server.process.wait_for("reason=accept-failed", TIMEOUT)?.contains("Too many open files"));
        drop(crowd);
        server.pair().map(drop)
    })
}

#[test]
fn connecting_and_creating_are_limited_across_connections() -> Result<()> {
    let server = Server::start(&["--limit-loopback", "--max-connects=3", "--max-created-zones=2"])?;
    let bystanders = Bystanders::on(&server)?;
    for _ in 0..2 {
        server.pilot(OFFENDER)?.create()?;
    }
    let mut third = server.pilot(OFFENDER)?;
    third.send("createZone", json!({}))?;
    third.expect_limit("max-created-zones")?;
    assert_eq!(server.connect(OFFENDER).unwrap_err().to_string(), "HTTP 429");
    assert_eq!(server.get_from(OFFENDER, "/healthz", "")?.0, 200);
    bystanders.lost_nothing()
}

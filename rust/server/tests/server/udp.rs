//! The UDP port and its flags.

use std::net::UdpSocket;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use deltaplan_testkit::{isolated, scratch};
use serde_json::{Value, json};

use crate::harness::{HOME, Server, TIMEOUT, command, eventually};

const SECRET: &str = "the secret of both servers";

fn hello() -> Value {
    json!({"name": "Pilot", "addonFeatures": ["paths"]})
}

fn advertised(server: &Server) -> Result<Value> {
    let mut client = server.connect(HOME)?;
    client.send("hello", hello())?;
    Ok(client.expect("welcome")?["addonUdp"].take())
}

fn ask_stun(address: &str) -> Result<()> {
    let socket = UdpSocket::bind("127.0.0.1:0")?;
    socket.set_read_timeout(Some(Duration::from_millis(200)))?;
    socket.connect(address)?;
    socket.send(b"\x00\x01\x00\x0c\x21\x12\xa4\x42transaction!\xc0\x01\x00\x08padding.")?;
    let mut answer = [0; 64];
    ensure!(socket.recv(&mut answer)? == 32 && answer[8..20] == *b"transaction!");
    Ok(())
}

#[test]
fn udp_has_the_tcp_ports_number_unless_a_flag_moves_it_or_turns_it_off() -> Result<()> {
    isolated(|| {
        for (flags, port) in [(&[][..], 8080), (&["--udp-port", "9000"], 9000)] {
            let mut server = Server::start(&[&["--addr", ":8080"], flags].concat())?;
            server.address.set_ip(HOME.parse()?);
            assert_eq!(advertised(&server)?, json!({"port": port, "socketPort": 8080}));
            eventually(|| ask_stun(&format!("127.0.0.2:{port}")))?;
        }
        let server = Server::start(&["--addr", "127.0.0.1:8080", "--udp-port", "off"])?;
        assert_eq!(advertised(&server)?, Value::Null);
        Ok(UdpSocket::bind("127.0.0.1:8080").map(drop)?)
    })
}

#[test]
fn a_taken_udp_port_gets_a_warning_or_is_an_error_if_it_was_asked_for() -> Result<()> {
    isolated(|| {
        let _taken = UdpSocket::bind("127.0.0.1:8080")?;
        let output = command(&["--udp-port", "8080"]).output()?;
        assert_eq!(output.status.code(), Some(1));
        assert!(String::from_utf8(output.stdout)?.contains("UDP port 8080"));
        let mut server = Server::start(&["--addr", "127.0.0.1:8080"])?;
        let port = server.process.wait_for("set --udp-port port=", TIMEOUT)?;
        assert_eq!(advertised(&server)?["port"].to_string(), port);
        Ok(())
    })
}

#[test]
fn games_are_told_the_operators_udp_addresses() -> Result<()> {
    let server =
        Server::start(&["--udp-address", "192.0.2.1:1,192.0.2.2:2", "--udp-address", "[2001:db8::1]:3"])?;
    assert_eq!(advertised(&server)?["addresses"], json!(["192.0.2.1:1", "192.0.2.2:2", "[2001:db8::1]:3"]));
    assert_eq!(command(&["--udp-address", &["192.0.2.1:1"; 5].join(",")]).output()?.status.code(), Some(2));
    Ok(())
}

#[test]
fn a_signal_brings_a_turn_login_and_nothing_shows_the_secret() -> Result<()> {
    let output = command(&["--turn", "turn.example.org:3478"]).output()?;
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8(output.stdout)?.contains("DELTAPLAN_TURN_SECRET"));

    let folder = scratch()?;
    let file = folder.path().join("secret");
    std::fs::write(&file, SECRET)?;
    let mut command = command(&["--turn", "localhost:3478", "--log-level", "debug", "--turn-secret-file"]);
    command.arg(file);
    let mut server = Server::spawn(command)?;
    let (mut host, mut guest) =
        (server.connect(HOME)?.greet(hello())?, server.connect(HOME)?.greet(hello())?);
    guest.join(&host.create()?)?;
    guest.send("addonSignal", json!({"peerId": host.id}))?;
    let login = host.skip_to("addonSignal")?["turn"].take();
    assert_eq!(login["address"], "127.0.0.1:3478");
    let expires = login["username"].as_str().and_then(|name| name.split(':').next()?.parse::<u64>().ok());
    let hours_left =
        (expires.context("no time")? - SystemTime::UNIX_EPOCH.elapsed()?.as_secs()).div_ceil(3600);
    assert_eq!(hours_left, 12);

    server.process.wait_for("pilot joined", TIMEOUT)?;
    let shown =
        [server.status()?.to_string(), server.get("/metrics")?.1, server.process.lines().concat()].concat();
    assert!(!shown.contains(SECRET) && !shown.contains(login["password"].as_str().context("no password")?));
    Ok(())
}

#[test]
fn udp_stays_on_loopback_with_tcp_unless_a_proxy_is_in_front() -> Result<()> {
    isolated(|| {
        let server = Server::start(&["--addr", "127.0.0.1:8080"])?;
        UdpSocket::bind("127.0.0.2:8080")?;
        drop(server);
        let _server = Server::start(&["--addr", "127.0.0.1:8080", "--trusted-proxy", "127.0.0.1"])?;
        eventually(|| ask_stun("127.0.0.2:8080"))
    })
}

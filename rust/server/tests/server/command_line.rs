//! Flags, variables and exit codes, as existing unit files and scripts use them.

use std::net::{TcpListener, TcpStream};
use std::process::Command;

use anyhow::Result;
use deltaplan_testkit::{isolated, stdout_of};
use serde_json::{Value, json};

use crate::harness::{HOME, SERVER, Server, command};

#[test]
fn a_flag_takes_one_dash_or_two_and_wins_over_its_variable() -> Result<()> {
    for (args, variable, pinned) in [
        (&["-game-version", "1.2"][..], "", json!("1.2")),
        (&["-game-version=1.2", "-log-level=DEBUG"], "0.9", json!("1.2")),
        (&["--game-version", "0.8", "--game-version=1.2"], "", json!("1.2")),
        (&[], "0.9", json!("0.9")),
        (&[], "\"0.9\"  # the release", json!("0.9")),
        (&["--game-version=1.2 "], "", json!("1.2")),
        (&["-game-version", ""], "0.9", Value::Null),
    ] {
        let mut command = command(args);
        command.env("DELTAPLAN_GAME_VERSION", variable).env("DELTAPLAN_ADDR", "overridden");
        command.env("DELTAPLAN_LOG_LEVEL", "").env("DELTAPLAN_DRAIN", "");
        assert_eq!(Server::spawn(command)?.status()?["game_version"], pinned, "{args:?}");
    }
    Ok(())
}

#[test]
fn a_switch_can_be_set_by_its_variable_and_cleared_by_its_flag() -> Result<()> {
    for (args, variable, is_public) in
        [(&[][..], "1", true), (&[], "no", false), (&["-public-status=false"], "1", false)]
    {
        let mut command = command(args);
        command.env("DELTAPLAN_PUBLIC_STATUS", variable);
        let server = Server::spawn(command)?;
        let _zone = server.pair()?;
        let (_, page) = server.get_from(HOME, "/v1/status", "Via: 1.1 proxy\r\n")?;
        assert_eq!(page.contains("members"), is_public, "{args:?} {variable}");
    }
    Ok(())
}

#[test]
fn version_and_help_exit_with_0() -> Result<()> {
    let version = format!("deltaplan-server {}\n", env!("CARGO_PKG_VERSION"));
    for flag in ["-version", "--version"] {
        assert_eq!(stdout_of(Command::new(SERVER).arg(flag))?, version);
    }
    for flag in ["-h", "-help", "--help"] {
        assert!(stdout_of(Command::new(SERVER).arg(flag))?.contains("--max-failed-joins"));
    }
    Ok(())
}

#[test]
fn a_bad_flag_exits_with_2_and_is_named() -> Result<()> {
    for (flag, value) in [
        ("-port", "80"),
        ("-log-level", "loud"),
        ("-drain", "soon"),
        ("-drain", "NaN"),
        ("-max-connections", "0"),
        ("-hello-timeout", "0"),
        ("-trusted-proxy", "nginx"),
        ("-udp-port", "0"),
        ("-udp-address", "relay.example.org:8080"),
        ("-udp-address", "0.0.0.0:8080"),
        ("-turn", "turn.example.org"),
        ("-turn", "turn:turn.example.org:3478"),
    ] {
        let output = command(&[flag, value]).output()?;
        assert_eq!(output.status.code(), Some(2), "{flag} {value}");
        assert!(String::from_utf8(output.stderr)?.contains(flag), "{flag} {value}");
    }
    Ok(())
}

#[test]
fn a_failed_listen_exits_with_1_and_logs_to_stdout() -> Result<()> {
    let server = Server::start(&[])?;
    let in_use = TcpListener::bind(server.address).unwrap_err().to_string();
    for (addr, cause) in [(server.address.to_string().as_str(), in_use.as_str()), ("127.0.0.1:99999", "port")]
    {
        let output = command(&["-addr", addr]).output()?;
        let log = String::from_utf8(output.stdout)?;
        assert_eq!(output.status.code(), Some(1));
        assert!(log.contains(&format!("cannot listen on {addr:?}")) && log.contains(cause), "{log}");
    }
    Ok(())
}

#[test]
fn an_address_without_a_host_is_every_address() -> Result<()> {
    isolated(|| {
        for (addr, port, takes_ipv6) in [
            ("", 8080, true),
            (":8080", 8080, true),
            ("9000", 9000, true),
            ("0.0.0.0:9000", 9000, true),
            ("localhost:9000", 9000, false),
        ] {
            let mut command = Command::new(SERVER);
            command.env("DELTAPLAN_ADDR", addr);
            let server = Server { address: ([127, 0, 0, 1], port).into(), ..Server::spawn(command)? };
            assert_eq!(TcpStream::connect(("::1", port)).is_ok(), takes_ipv6, "{addr}");
            // Wine never frees the port of a process that is killed just as a connection arrives. So the last
            // connection is one that has been answered.
            assert_eq!(server.get("/healthz")?.0, 200);
        }
        Ok(())
    })
}

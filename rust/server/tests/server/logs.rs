//! What the server writes to stdout.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::process::Command;

use anyhow::{Context, Result};
use deltaplan_testkit::{Process, run, scratch};
use serde_json::json;
use tungstenite::Message;

use crate::harness::{HOME, OFFENDER, SERVER, Server, TIMEOUT, command};

#[test]
fn a_join_a_leave_and_a_refusal_take_a_line_each_with_names_escaped() -> Result<()> {
    let server = Server::start(&[])?;
    let mut pilot = server.connect(OFFENDER)?.greet(json!({"name": "Ёж\n INFO \"x\"\u{1b}[2J"}))?;
    let code = pilot.create()?;
    pilot.keep_seat("the token")?;
    pilot.send("leaveZone", json!({}))?;
    pilot.send("joinZone", json!({"code": "\r\nERROR"}))?;
    pilot.expect("error")?;
    let log = server.stop()?;
    let lines: Vec<_> = log.iter().map(|line| line.split_once("Z ").expect("a time").1.trim()).collect();
    let who = format!(r#"zone={code} id="1" name="Ёж\n INFO \"x\"\u{{1b}}[2J" from={OFFENDER}"#);
    let text = r#""no zone has the code \"ERROR\"""#;
    for expected in [
        format!("INFO pilot joined {who}"),
        format!("INFO pilot left {who}"),
        format!("WARN refused reason=zone-not-found from={OFFENDER} text={text}"),
    ] {
        assert!(lines.contains(&expected.as_str()), "no {expected} in {lines:#?}");
    }
    assert_eq!(lines.len(), 7, "besides listening, UDP, draining and stopped: {lines:#?}");
    Ok(())
}

#[test]
fn a_flood_is_summarised_and_hides_nothing_else() -> Result<()> {
    let mut server = Server::start(&[])?;
    let mut flooder = server.pilot(OFFENDER)?;
    for _ in 0..500 {
        flooder.socket.write(Message::text("?"))?;
    }
    flooder.send("joinZone", json!({}))?;
    flooder.send("ping", json!({}))?;
    flooder.skip_to("pong")?;
    assert_eq!(server.process.wait_for(r#"kind="bad-message" count="#, TIMEOUT)?, "490");
    let log = server.stop()?;
    let count = |text| log.iter().filter(|line| line.contains(text)).count();
    assert_eq!([count("reason=bad-message"), count("reason=zone-not-found")], [10, 1]);
    Ok(())
}

#[test]
fn the_level_decides_what_is_logged() -> Result<()> {
    let mut server = Server::start(&["-log-level", "debug"])?;
    server.pair()?;
    server.process.wait_for("zone closed", TIMEOUT)?;
    let log = server.stop()?;
    let count = |text| log.iter().filter(|line| line.contains(text)).count();
    let counts =
        ["DEBUG zone opened", "DEBUG freeing a seat", "pilot joined", "seating a newcomer"].map(count);
    assert_eq!(counts, [1, 2, 2, 0], "{log:#?}");
    let quiet = command(&["-log-level", "error", "-addr", "nowhere"]).output()?;
    assert_eq!(String::from_utf8(quiet.stdout)?.lines().count(), 1);
    Ok(())
}

#[test]
fn a_log_that_nobody_reads_holds_up_neither_a_flight_nor_the_exit() -> Result<()> {
    let folder = scratch()?;
    let pipe = folder.path().join("log");
    run(Command::new("mkfifo").arg(&pipe))?;
    let mut command = Command::new("sh");
    command.args(["-c", r#"exec "$0" --addr 127.0.0.1:0 >"$1""#, SERVER]).arg(&pipe);
    let process = Process::spawn("the server", command)?;
    let mut log = BufReader::new(File::open(pipe)?).lines();
    let address = log.next().context("no log")??.rsplit_once("addr=").context("no address")?.1.parse()?;
    let server = Server { process, address };

    let mut pilot = server.pilot(HOME)?;
    // These make more lines than a pipe holds.
    for _ in 0..1000 {
        pilot.create()?;
        pilot.send("leaveZone", json!({}))?;
    }
    server.stop()?;
    assert_eq!(pilot.expect("close")?, 1001);
    Ok(())
}

//! `deltaplan-loadtest` against the server.

use std::process::Command;

use anyhow::Result;
use deltaplan_testkit::{Process, stdout_of};
use serde_json::Value;

use crate::harness::{Server, TIMEOUT};

fn loadtest(server: &Server, args: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_deltaplan-loadtest"));
    command.arg(server.address.to_string()).args(args.split(' '));
    command
}

#[test]
fn its_counts_agree_with_the_servers_in_both_encodings() -> Result<()> {
    let mut bytes = Vec::new();
    for encoding in ["binary", "json"] {
        let server = Server::start(&[])?;
        let args =
            format!("--zones 2 --pilots 4 --bots 6 --rate 5 --duration 2 --encoding {encoding} --json");
        let report: Value = serde_json::from_str(&stdout_of(&mut loadtest(&server, &args))?)?;
        assert_eq!(["sent", "delivered", "lost", "disconnected"].map(|key| &report[key]), [200, 600, 0, 0]);
        assert_eq!(report["encoding"], encoding);
        assert_eq!(server.metric("deltaplan_relay_delay_seconds_count")?, 600.0);
        let delays =
            ["delay_p50_ms", "delay_p99_ms", "delay_max_ms"].map(|key| report[key].as_f64().unwrap());
        assert!(delays[2] > 0.0 && delays.is_sorted());
        bytes.extend(report["bytes_received"].as_u64());
    }
    assert!(bytes[0] * 3 < bytes[1], "{bytes:?}");
    let server = Server::start(&[])?;
    assert!(
        stdout_of(&mut loadtest(&server, "--pilots 2 --duration 1"))?.contains("delivered  60\nlost       0")
    );
    Ok(())
}

#[test]
fn its_pilots_fly_on_either_path() -> Result<()> {
    let server = Server::start(&[])?;
    for path in ["udp", "websocket"] {
        // A starved client may drop a state for its successor, which fails the run but not its report.
        let args = format!("--zones 1 --pilots 3 --bots 1 --rate 2 --duration 2 --path {path} --json");
        let report: Value = serde_json::from_slice(&loadtest(&server, &args).output()?.stdout)?;
        assert_eq!(["sent", "disconnected"].map(|key| &report[key]), [16, 0]);
        assert!(report["delivered"].as_u64().is_some_and(|count| (16..=32).contains(&count)), "{report}");
    }
    Ok(())
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs signals")]
fn it_ends_by_itself_and_reports_the_loss_when_the_server_hangs_or_dies() -> Result<()> {
    for signal in ["STOP", "KILL"] {
        let server = Server::start(&[])?;
        let mut test = Process::spawn("the load test", loadtest(&server, "--duration 4"))?;
        test.wait_for("Flying", TIMEOUT)?;
        server.process.signal(signal)?;
        assert!(test.wait_for("lost", TIMEOUT)?.parse::<u32>()? > 0);
        assert_eq!(test.wait(TIMEOUT)?.code(), Some(1));
    }
    Ok(())
}

#[test]
fn it_names_what_the_server_refused() -> Result<()> {
    for (flags, cause) in [
        (&["--game-version=2.0"][..], "VERSION_MISMATCH"),
        (&["--limit-loopback", "--max-zones-per-address=1"], "max-zones-per-address"),
        (&["--max-connections=5"], "429"),
    ] {
        let error = stdout_of(&mut loadtest(&Server::start(flags)?, "--duration 1")).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
    Ok(())
}

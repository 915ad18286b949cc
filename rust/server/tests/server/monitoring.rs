//! `/v1/status` and `/metrics`.

use std::fs::{self, File};
use std::process::Command;

use anyhow::{Result, ensure};
use deltaplan_testkit::{isolated, run, scratch, skip, stdout_of};
use serde_json::{Value, json};

use crate::harness::{HOME, Server, command, eventually};

#[test]
fn status_has_the_fields_that_existing_scripts_read() -> Result<()> {
    let server = Server::start(&[])?;
    let (code, host, _guest) = server.pair()?;
    let _other_zones = [server.pair()?, server.pair()?];
    let status = server.status()?;
    assert_eq!(status["server_version"], env!("CARGO_PKG_VERSION"));
    assert_eq!([&status["connections"], &status["dropped_states"]], [6, 0]);
    assert!(status["runtime"]["resident_bytes"].as_u64() > Some(1 << 20));
    let zones = status["zones"].as_array().unwrap();
    assert!(zones.len() == 3 && zones.is_sorted_by_key(|zone| zone["code"].as_str()));
    let zone = zones.iter().find(|zone| zone["code"] == code).unwrap();
    assert_eq!([&zone["leader"], &zone["version"]], [&host.id, "1.0"]);
    let joined_at = &zone["members"][0]["joined_at"];
    let member = json!({"id": "1", "name": "Pilot", "version": "1.0", "join_order": 1, "joined_at": joined_at, "away": false});
    assert_eq!(zone["members"][0], member);
    for time in [&status["started_at"], &zone["created_at"], joined_at] {
        assert!(humantime::parse_rfc3339(time.as_str().unwrap())?.elapsed()?.as_secs() < 600);
    }
    Ok(())
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs iproute2")]
fn behind_a_proxy_only_the_admin_secret_shows_codes_and_names_unless_status_is_public() -> Result<()> {
    const STRANGER: &str = "10.77.0.5";
    isolated(|| {
        run(Command::new("ip").args(["address", "add", STRANGER, "dev", "lo"]))?;
        for is_public in [false, true] {
            let mut command =
                command(&["--trusted-proxy=127.0.0.1", &format!("--public-status={is_public}")]);
            command.env("DELTAPLAN_ADMIN_SECRET", "the operator's own secret");
            let server = Server::spawn(command)?;
            let _zone = server.pair()?;
            for (from, headers) in [
                (STRANGER, ""),
                // A tunnel adds no header.
                (HOME, ""),
                ("127.0.0.2", ""),
                (HOME, "Authorization: Bearer a guess at the secret\r\n"),
                (STRANGER, "X-Forwarded-For: 127.0.0.1\r\n"),
                (HOME, "X-Forwarded-For: 127.0.0.1\r\n"),
                (HOME, "X-Real-IP: 203.0.113.1\r\n"),
                (HOME, "Forwarded: for=203.0.113.1\r\n"),
            ] {
                let (_, page) = server.get_from(from, "/v1/status", headers)?;
                let status: Value = serde_json::from_str(&page)?;
                assert_eq!([&status["zone_count"], &status["pilot_count"]], [1, 2]);
                assert_eq!(
                    [status["zones"] != json!([]), page.contains("Pilot")],
                    [is_public; 2],
                    "{headers}"
                );
            }
            let (_, page) = server.get_from(
                STRANGER,
                "/v1/status",
                "Authorization: Bearer the operator's own secret\r\n",
            )?;
            assert_eq!(serde_json::from_str::<Value>(&page)?["zones"][0]["members"][1]["name"], "Pilot");
        }
        Ok(())
    })
}

#[test]
fn metrics_count_what_happened() -> Result<()> {
    let server = Server::start(&[])?;
    let (_, mut host, mut guest) = server.pair()?;
    let mut outsider = server.pilot(HOME)?;
    outsider.send("joinZone", json!({}))?;
    outsider.expect("error")?;
    let traffic = || -> Result<Vec<f64>> {
        let series = ["frames", "bytes"].map(|unit| ["in", "out"].map(|way| (unit, way)));
        let read = |(unit, way): &(&str, &str)| {
            server.metric(&format!("deltaplan_{unit}_total{{direction=\"{way}\"}}"))
        };
        series.as_flattened().iter().map(read).collect()
    };
    let before = traffic()?;
    for _ in 0..10 {
        host.send("pilotState", json!({}))?;
        guest.expect("pilotState")?;
    }
    let growth: Vec<_> = traffic()?.iter().zip(before).map(|(after, before)| after - before).collect();
    assert_eq!(growth, [10.0, 10.0, 170.0, 300.0]);
    for (series, value) in [
        ("deltaplan_connections", 3.0),
        ("deltaplan_zones", 1.0),
        ("deltaplan_pilots", 2.0),
        ("deltaplan_dropped_states_total", 0.0),
        (r#"deltaplan_refusals_total{reason="zone-not-found"}"#, 1.0),
        (r#"deltaplan_refusals_total{reason="max-failed-joins"}"#, 0.0),
        (r#"deltaplan_relay_delay_seconds_bucket{le="2.5"}"#, 10.0),
        ("deltaplan_relay_delay_seconds_count", 10.0),
    ] {
        assert_eq!(server.metric(series)?, value, "{series}");
    }
    Ok(())
}

#[test]
fn metrics_show_the_encoding_and_the_states_thinned_for_a_peer_that_confirms_nothing() -> Result<()> {
    let server = Server::start(&[])?;
    let mut host = server.pilot(HOME)?;
    let code = host.create()?;
    let offering = |feature| json!({"gameVersion": "1.0", "name": "Pilot", "addonFeatures": [feature]});
    let mut guest = server.connect(HOME)?.greet(offering("receipts"))?;
    guest.join(&code)?;
    let mut outsider = server.connect(HOME)?;
    outsider.send("hello", offering("binary"))?;

    eventually(|| {
        host.send("pilotState", json!({"ballast": "x".repeat(5000)}))?;
        ensure!(server.metric("deltaplan_thinned_states_total")? > 0.0, "nothing is thinned");
        Ok(())
    })?;
    assert_eq!(server.metric("deltaplan_connections")?, 3.0);
    assert_eq!(server.metric("deltaplan_binary_connections")?, 1.0);
    Ok(())
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "the page is the same on every system")]
fn metrics_pass_promtool() -> Result<()> {
    let server = Server::start(&[])?;
    let _zone = server.pair()?;
    if Command::new("promtool").arg("--version").output().is_err() {
        return skip("promtool is not installed (Debian's package `prometheus`)");
    }
    let folder = scratch()?;
    let page = folder.path().join("metrics");
    fs::write(&page, server.get("/metrics")?.1)?;
    stdout_of(Command::new("promtool").args(["check", "metrics"]).stdin(File::open(page)?)).map(drop)
}

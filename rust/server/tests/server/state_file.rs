//! `--state-file`: what survives a restart, and what becomes of a file that is of no use.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use deltaplan_testkit::scratch;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::harness::{Client, HOME, SERVER, Server, TIMEOUT, command, eventually};

/// As the first server wrote it. Every later server must open it.
const FORMAT_1: &str = include_str!("state-format-1.json");
/// The same format with properties, lobby settings and the last event of a pilot who has left.
const FORMAT_1_WITH_TABLES: &str = include_str!("state-format-1-with-tables.json");
/// With a long code, a seat's key, and the records of a kick and a lock.
const FORMAT_2: &str = include_str!("state-format-2.json");

fn start(file: &Path) -> Result<Server> {
    Server::start(&["--state-file", file.to_str().unwrap()])
}

/// Returns the client and the body of its `zoneJoined`.
fn resume(server: &Server, zone_key: &Value, token: &str) -> Result<(Client, Value)> {
    let hello =
        json!({"gameVersion": "1.0", "keepalive": true, "resume": {"zoneKey": zone_key, "token": token}});
    let mut client = server.connect(HOME)?.greet(hello)?;
    let joined = client.expect("zoneJoined")?;
    Ok((client, joined))
}

fn wait_until_saved(file: &Path, text: &str) -> Result<()> {
    eventually(|| {
        ensure!(fs::read_to_string(file)?.contains(text), "{text} is not saved");
        Ok(())
    })
}

/// The log of a server that must refuse to start.
fn failure(file: &Path) -> Result<String> {
    let output = command(&["--state-file", file.to_str().unwrap()]).output()?;
    assert_eq!(output.status.code(), Some(1));
    Ok(String::from_utf8(output.stdout)?)
}

#[test]
fn seats_survive_a_kill_and_a_stop_in_a_private_file_without_tokens() -> Result<()> {
    for is_killed in [true, false] {
        let folder = scratch()?;
        let file = folder.path().join("state.json");
        let mut server = start(&file)?;
        let (code, mut host, mut guest) = server.pair()?;
        let key = host.keep_seat("first secret")?;
        guest.keep_seat("second secret")?;
        host.send("zoneState", json!({"clock": 100, "queue": ["2", "bot-7", "1"]}))?;
        guest.skip_to("zoneState")?;
        if is_killed {
            wait_until_saved(&file, "bot-7")?;
            server.process.kill()?;
        } else {
            server.stop()?;
        }
        assert_eq!(fs::metadata(&file)?.permissions().mode() & 0o777, 0o600);
        let saved = fs::read_to_string(&file)?;
        assert!(!saved.contains("first secret") && !saved.contains("second secret"));

        let server = start(&file)?;
        let (mut guest, joined) = resume(&server, &key, "second secret")?;
        let (mut host, _) = resume(&server, &key, "first secret")?;
        assert_eq!([&host.id, &guest.id, &server.pilot(HOME)?.id], ["1", "2", "3"]);
        assert_eq!(
            (&joined["code"], &joined["zone"]),
            (&json!(code), &json!({"siteId": "north", "tide": [1.5]}))
        );
        assert_eq!(joined["lastState"]["queue"], json!(["2", "bot-7", "1"]));
        assert!((100.0..160.0).contains(&joined["lastState"]["clock"].as_f64().unwrap()));
        host.send("pilotState", json!({"t": 101}))?;
        assert_eq!(guest.skip_to("pilotState")?["t"], 101);
    }
    Ok(())
}

#[test]
fn a_file_of_format_1_opens() -> Result<()> {
    let folder = scratch()?;
    let file = folder.path().join("state.json");
    fs::write(&file, FORMAT_1)?;
    let server = start(&file)?;
    let key = &serde_json::from_str::<Value>(FORMAT_1)?["zones"][0]["snapshot"]["zoneKey"];
    let (ann, joined) = resume(&server, key, "Ann's token")?;
    let peers =
        json!([{"id": "1", "name": "Коля", "joinOrder": 1}, {"id": "2", "name": "Ann", "joinOrder": 2}]);
    assert_eq!((ann.id.as_str(), &joined["peers"]), ("2", &peers));
    assert_eq!(joined["zone"], json!({"siteId": "north", "seed": 7, "tide": [1.5]}));
    assert_eq!(joined["lastState"]["queue"], json!(["2", "bot-1", "1"]));
    assert_eq!(server.pilot(HOME)?.id, "3");
    Ok(())
}

#[test]
fn a_file_with_properties_and_a_lock_opens() -> Result<()> {
    let folder = scratch()?;
    let file = folder.path().join("state.json");
    fs::write(&file, FORMAT_1_WITH_TABLES)?;
    let (server, saved) = (start(&file)?, &serde_json::from_str::<Value>(FORMAT_1_WITH_TABLES)?["zones"][0]);
    let join = |name: &str| {
        let mut client = server
            .connect(HOME)?
            .greet(json!({"gameVersion": "1.0", "name": name, "addonFeatures": ["channel", "streams"]}))?;
        let entry = json!({"streamSecret": name, "token": format!("{name}'s token")});
        client
            .send("joinZone", json!({"code": saved["snapshot"]["code"], "addonEntry": entry}))
            .map(|()| client)
    };
    assert_eq!(join("Bob")?.expect("error")?["code"], "ERROR_CODE_ZONE_LOCKED");
    let mut ann = join("Ann")?;
    for table in saved["tables"].as_array().unwrap() {
        assert_eq!(ann.expect("addonChannel")?["tables"], json!([table]));
    }
    assert_eq!(ann.expect("addonChannel")?["positions"][0]["number"], "3");
    assert_eq!(ann.expect("zoneJoined")?["addonYourId"], "2");
    assert_eq!(ann.skip_to("addonChannel")?["events"][0]["events"][0]["name"], "bye");
    Ok(())
}

#[test]
fn the_kicks_of_each_format_hold_and_are_saved_again() -> Result<()> {
    let kicked = hex::encode(Sha256::digest("a kicked token"));
    for sample in [FORMAT_1_WITH_TABLES, FORMAT_2] {
        let folder = scratch()?;
        let file = folder.path().join("state.json");
        fs::write(&file, sample.replace(&"0".repeat(64), &kicked))?;
        start(&file)?.stop()?;
        let (server, sample) = (start(&file)?, serde_json::from_str::<Value>(sample)?);
        let snapshot = &sample["zones"][0]["snapshot"];
        let refusal = resume(&server, &snapshot["zoneKey"], "a kicked token").expect_err("it was kicked");
        assert!(refusal.to_string().contains("ERROR_CODE_KICKED"), "{refusal}");
        let (mut ann, joined) = resume(&server, &snapshot["zoneKey"], "Ann's token")?;
        assert_eq!(
            (&joined["code"], &ann.skip_to("zoneSnapshot")?["seats"]),
            (&snapshot["code"], &snapshot["seats"])
        );
    }
    Ok(())
}

#[test]
fn a_relay_that_panics_stops_with_an_error_and_its_zones_go_on_from_the_file() -> Result<()> {
    let folder = scratch()?;
    let file = folder.path().join("state.json");
    let mut command = command(&["--state-file", file.to_str().unwrap()]);
    command.env("DELTAPLAN_PANIC_IN_RELAY", "panic now");
    let mut server = Server::spawn(command)?;
    let (code, mut host, mut guest) = server.pair()?;
    let key = host.keep_seat("first secret")?;
    wait_until_saved(&file, &code)?;
    guest.send("pilotState", json!({"name": "panic now"}))?;
    assert_eq!(host.skip_to("close")?, 1011);
    server.process.wait_for("the relay has failed", TIMEOUT)?;
    assert_eq!(server.process.wait(TIMEOUT)?.code(), Some(1));
    assert_eq!(resume(&start(&file)?, &key, "first secret")?.1["code"], code);
    Ok(())
}

#[test]
fn a_damaged_or_newer_file_is_set_aside_and_never_overwritten() -> Result<()> {
    let folder = scratch()?;
    let file = folder.path().join("state.json");
    let cases = [
        (&FORMAT_1[..100], "damaged-1"),
        ("", "damaged-2"),
        (&FORMAT_1.replace(r#""code":""#, r#""code":"x"#), "damaged-3"),
        (r#"{"format":3,"zones":"in another shape"}"#, "newer-1"),
    ];
    for (content, suffix) in cases {
        fs::write(&file, content)?;
        let server = start(&file)?;
        assert_eq!(server.status()?["zone_count"], 0);
        let complaint = server.stop()?.remove(0);
        assert!(complaint.contains("ERROR the state file is") && complaint.contains(suffix), "{complaint}");
    }
    for (content, suffix) in cases {
        assert_eq!(fs::read_to_string(file.with_added_extension(suffix))?, content);
    }
    Ok(())
}

#[test]
fn a_second_server_cannot_use_the_file_even_through_a_link() -> Result<()> {
    let folder = scratch()?;
    let (file, link) = (folder.path().join("state.json"), folder.path().join("link.json"));
    let _first = start(&file)?;
    symlink(&file, &link)?;
    for path in [file, link] {
        assert!(failure(&path)?.contains("another server uses the state file"));
    }
    Ok(())
}

#[test]
fn a_path_that_cannot_be_written_stops_the_server_at_its_start() -> Result<()> {
    let folder = scratch()?;
    assert!(failure(&folder.path().join("absent/state.json"))?.contains("No such file or directory"));
    assert!(failure(folder.path())?.contains("is not a regular file"));
    Ok(())
}

#[test]
fn a_failing_disk_is_reported_and_the_flight_goes_on() -> Result<()> {
    let folder = scratch()?;
    let file = folder.path().join("state.json");
    let mut server = start(&file)?;
    let obstacle = file.with_added_extension("tmp");
    fs::create_dir(&obstacle)?;
    let (code, mut host, mut guest) = server.pair()?;
    host.keep_seat("a secret")?;
    server.process.wait_for("cannot write the state file", TIMEOUT)?;
    host.send("pilotState", json!({}))?;
    guest.expect("pilotState")?;
    fs::remove_dir(obstacle)?;
    server.process.wait_for("written again", TIMEOUT)?;
    wait_until_saved(&file, &format!(r#""code":"{code}""#))
}

/// Ten times what one address may create, in the densest JSON, through a save and a restart.
#[test]
fn memory_follows_the_bytes_of_the_zones_parameters() -> Result<()> {
    const ZONES: usize = 320;
    let folder = scratch()?;
    let file = folder.path().join("state.json");
    let start = || {
        let mut command = Command::new("prlimit");
        command.args(["--data=200000000", SERVER, "--addr=127.0.0.1:0", "--state-file"]).arg(&file);
        Server::spawn(command)
    };
    let parameters = json!({"x": vec![json!({"a": 0}); 7700]});
    let server = start()?;
    let empty_kib = server.process.anonymous_kib()?;
    let mut code = Value::Null;
    for zone in 0..ZONES {
        let mut creator = server.pilot(HOME)?;
        creator.send("createZone", json!({"zone": parameters}))?;
        code = creator.expect("zoneCreated")?["code"].take();
        creator.keep_seat(&zone.to_string())?;
    }
    let received_kib = (ZONES * parameters.to_string().len() / 1024) as u64;
    let check = |server: &Server| -> Result<()> {
        let taken_kib = server.process.anonymous_kib()? - empty_kib;
        println!("{received_kib} KiB of parameters take {taken_kib} KiB");
        assert!(taken_kib < 2 * received_kib + 16 * 1024);
        Ok(())
    };
    check(&server)?;
    eventually(|| {
        let saved = fs::read_to_string(&file)?.matches("zoneKey").count();
        if saved == ZONES { Ok(()) } else { Err(anyhow::anyhow!("{saved} zones are saved")) }
    })?;
    drop(server);

    let server = start()?;
    check(&server)?;
    assert_eq!(server.pilot(HOME)?.join(code.as_str().unwrap())?["zone"], parameters);
    Ok(())
}

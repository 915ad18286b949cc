//! Godot against `deltaplan-server`: directly, through its restart, and behind each proxy of `deploy/`.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use deltaplan_testkit::nginx::{self, DOMAIN, GAME_FOLDER};
use deltaplan_testkit::{Host, Network, Process, is_installed, isolated, root, scratch, skip, stdout_of};

use crate::harness::{SLACK, Stage, TIMEOUT, program, run_cases_on_standalone};
use crate::pilot::{Pilot, together};
use crate::tls::{authority, certify};

/// As in the systemd unit.
const RESTART_DELAY: Duration = Duration::from_secs(1);

fn deploy_file(name: &str) -> Result<String> {
    Ok(fs::read_to_string(root().join("rust/server/deploy").join(name))?)
}

/// For a case file with the directive `standalone`.
macro_rules! case_file {
    ($file:ident, $options:expr) => {
        #[test]
        fn $file() -> Result<()> {
            run_cases_on_standalone(stringify!($file), &$options)
        }
    };
}

include!(concat!(env!("OUT_DIR"), "/standalone.rs"));

#[test]
fn a_flight_goes_on_when_the_server_is_killed_or_restarted() -> Result<()> {
    isolated(|| {
        let (stage, folder) = (Stage::new()?, scratch()?);
        let [(vps, cable), (first, _), (second, _)] = Network::new()?.lan()?;
        let start = || {
            let mut command = vps.command(program("deltaplan-server"));
            command.arg("--state-file").arg(folder.path().join("state.json"));
            Process::serve(command)
        };
        let mut server = start()?;
        let address = format!("address={}", cable.address);
        let mut ann = Pilot::start(&stage, &first, &["name=Ann", &address, "bots=2"])?;
        let mut bob = Pilot::start(&stage, &second, &["name=Bob", &address, &format!("code={}", ann.code)])?;
        bob.wait_until("a full queue", |view| view.queue.len() == 4)?;
        // The clocks settle.
        sleep(Duration::from_secs(3));

        for (signal, downtime) in [("KILL", RESTART_DELAY), ("TERM", Duration::ZERO)] {
            ann.order("forget")?;
            bob.order("forget")?;
            let before = together([&mut ann, &mut bob])?;
            server.signal(signal)?;
            server.wait(TIMEOUT)?;
            sleep(downtime);
            server = start()?;
            server.wait_for("pilot returned", TIMEOUT)?;
            server.wait_for("pilot returned", TIMEOUT)?;
            // Until then, a state from before the stop would pass for a fresh one.
            sleep(Duration::from_secs(1));
            bob.wait_until("the bots", |view| view.hears("bot-1") && view.hears("bot-2"))?;
            let after = together([&mut ann, &mut bob])?;
            for (after, before) in after.iter().zip(&before) {
                after.continues(before)?;
                assert_eq!((&after.peers, &after.queue), (&before.peers, &before.queue));
            }
            let gap_s = after[1].shown[&ann.id].gap_s;
            println!("gap, the server back {downtime:?} after SIG{signal}: {gap_s:.2} s");
            ensure!(gap_s < (downtime + SLACK).as_secs_f64() + 2.0, "no states for {gap_s:.2} s");
        }
        ann.quit().and(bob.quit())
    })
}

/// Gets the server's machine and a scratch folder, whose `game` it serves, and names the authority to trust.
type StartProxy = fn(&Host, &Path) -> Result<(Process, PathBuf)>;

fn behind(proxy: &str, start_proxy: StartProxy) -> Result<()> {
    if Command::new(proxy).arg("-h").output().is_err() {
        return skip(&format!("{proxy} is not installed"));
    }
    isolated(|| {
        let (stage, folder) = (Stage::new()?, scratch()?);
        let [(vps, uplink), (home, cable)] = Network::new()?.lan()?;
        home.replace_file("/etc/hosts", &format!("{} {DOMAIN}\n", uplink.address))?;
        let settings = deploy_file("deltaplan-server.default")?;
        let mut command = vps.command(program("deltaplan-server"));
        command.envs(
            settings.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once('=')),
        );
        command.args(["--max-connections-per-address=8", "--database"]).arg(folder.path().join("matches"));
        command.env("DELTAPLAN_WORKER_SECRET", "the secret of the workers");
        let mut server = Process::serve(command)?;
        let (mut proxy, authority) = start_proxy(&vps, folder.path())?;

        let loadtest = |pilots: &str| {
            let mut command = home.command(program("deltaplan-loadtest"));
            command.args([&format!("wss://{DOMAIN}"), "--zones=1", "--duration=1", "--pilots", pilots]);
            stdout_of(command.env("SSL_CERT_FILE", &authority))
        };
        let deadline = Instant::now() + TIMEOUT;
        while let Err(error) = loadtest("2") {
            ensure!(Instant::now() < deadline, proxy.failure(&format!("lets nobody through: {error}")));
            sleep(Duration::from_millis(100));
        }
        let options = [format!("domain={DOMAIN}"), format!("authority={}", authority.display())];
        stage
            .project()
            .launch("proxy")
            .on(&home)
            .args(["cases/proxy.gd"])
            .args(options)
            .start()?
            .finish(TIMEOUT)?;

        // The limits see the pilots' own address, and their refusal gets back through the proxy.
        let refusal = loadtest("9").expect_err("the ninth connection is one too many").to_string();
        ensure!(refusal.contains("429"), "{refusal}");
        server
            .wait_for(&format!("reason=max-connections-per-address from={}", cable.address), TIMEOUT)
            .map(drop)
    })
}

#[test]
fn pilots_fly_through_nginx() -> Result<()> {
    behind("nginx", start_nginx)
}

#[test]
fn pilots_fly_through_caddy() -> Result<()> {
    behind("caddy", start_caddy)
}

#[test]
fn nginx_serves_a_web_export() -> Result<()> {
    serves_a_web_export("nginx", start_nginx)
}

#[test]
fn caddy_serves_a_web_export() -> Result<()> {
    serves_a_web_export("caddy", start_caddy)
}

fn serves_a_web_export(proxy: &str, start_proxy: StartProxy) -> Result<()> {
    if Command::new(proxy).arg("-h").output().is_err() || !is_installed("curl") {
        return skip(&format!("{proxy} or curl is not installed"));
    }
    isolated(|| {
        let (vps, folder) = (Host::alone()?, scratch()?);
        let files = [
            ("index.html", "text/html"),
            ("index.js", "javascript"),
            ("index.pck", "application/octet-stream"),
            ("index.side.wasm", "application/wasm"),
        ];
        // As the server's page says to publish. A release that is rolled back to has older files of the same size.
        let publish = |release: &str, age_s| -> Result<()> {
            fs::create_dir(folder.path().join(release))?;
            for (name, _) in files {
                let mut file = File::create(folder.path().join(release).join(name))?;
                file.write_all(release.repeat(10_000).as_bytes())?;
                file.set_modified(SystemTime::now() - Duration::from_secs(age_s))?;
            }
            stdout_of(Command::new("ln").args(["-sfn", release, "game"]).current_dir(folder.path())).map(drop)
        };
        publish("two", 1000)?;
        let (mut proxy, authority) = start_proxy(&vps, folder.path())?;
        let get = |path: &str, headers: &[String]| -> Result<(String, String)> {
            let mut curl = vps.command("curl");
            curl.args([
                "--silent",
                "--show-error",
                "--include",
                "--compressed",
                "--noproxy",
                "*",
                "--resolve",
            ]);
            curl.arg(format!("{DOMAIN}:443:127.0.0.1")).arg("--cacert").arg(&authority);
            curl.args(headers.iter().flat_map(|header| ["--header", header]));
            let answer = stdout_of(curl.arg(format!("https://{DOMAIN}/{path}")))?;
            let (head, body) = answer.split_once("\r\n\r\n").context("it is no answer")?;
            Ok((head.to_owned(), body.to_owned()))
        };
        let deadline = Instant::now() + TIMEOUT;
        while let Err(error) = get("", &[]) {
            ensure!(Instant::now() < deadline, proxy.failure(&format!("doesn't answer: {error}")));
            sleep(Duration::from_millis(100));
        }

        let mut copies = Vec::new();
        for (name, kind) in files {
            let path = name.trim_end_matches("index.html");
            let (head, body) = get(path, &[])?;
            let header = |name: &str| {
                let mut headers = head.lines().filter_map(|line| line.split_once(": "));
                headers.find(|(key, _)| key.eq_ignore_ascii_case(name)).map_or("", |(_, value)| value)
            };
            assert!(body == "two".repeat(10_000) && header("content-type").contains(kind), "{name}: {head}");
            assert!(["gzip", "zstd"].contains(&header("content-encoding")), "{name}: {head}");
            let policies = ["cache-control", "cross-origin-opener-policy", "cross-origin-embedder-policy"];
            assert_eq!(policies.map(header), ["no-cache", "same-origin", "require-corp"], "{name}");
            let conditions = [
                format!("If-None-Match: {}", header("etag")),
                format!("If-Modified-Since: {}", header("last-modified")),
            ];
            let (head, _) = get(path, &conditions)?;
            assert_eq!(head.split(' ').nth(1), Some("304"), "{name}: {head}");
            copies.push((path, conditions));
        }
        publish("one", 2000)?;
        for (path, conditions) in copies {
            assert!(
                get(path, &conditions)?.1 == "one".repeat(10_000),
                "{path} stays that of the last release"
            );
        }
        for path in ["none.wasm", "v1/status", "metrics"] {
            assert_eq!(get(path, &[])?.0.split(' ').nth(1), Some("404"), "{path}");
        }
        Ok(())
    })
}

fn start_nginx(vps: &Host, folder: &Path) -> Result<(Process, PathBuf)> {
    let club = authority("The club's own")?;
    let (certificate, key) = certify(&club, DOMAIN, 2999)?;
    for (name, content) in [
        ("authority.pem", club.pem()),
        ("fullchain.pem", certificate.pem()),
        ("privkey.pem", key.serialize_pem()),
    ] {
        fs::write(folder.join(name), content)?;
    }
    Ok((nginx::start(vps, folder)?, folder.join("authority.pem")))
}

fn start_caddy(vps: &Host, folder: &Path) -> Result<(Process, PathBuf)> {
    // Caddy is its own authority here, and leaves the system's list of them alone.
    let local = "{\n\tadmin off\n\tlocal_certs\n\tskip_install_trust\n}\n";
    let site = deploy_file("Caddyfile")?.replace(GAME_FOLDER, &format!("{:?}", folder.join("game")));
    fs::write(folder.join("Caddyfile"), local.to_owned() + &site)?;
    let mut command = vps.command("caddy");
    command.args(["run", "--config"]).arg(folder.join("Caddyfile"));
    command.envs([("XDG_DATA_HOME", folder), ("XDG_CONFIG_HOME", folder)]);
    Ok((Process::spawn("caddy", command)?, folder.join("caddy/pki/authorities/local/root.crt")))
}

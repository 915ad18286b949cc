//! coturn judges the server's STUN and its TURN logins, and a game's TURN client.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use deltaplan_link::path::{MAX_PACKET_BYTES, PathCommand, PathEvent, PathId};
use deltaplan_protocol::v1::AddonDescription;
use deltaplan_testkit::nat::{Internet, Nat};
use deltaplan_testkit::{Process, is_installed, isolated, scratch, skip};

use crate::harness::{TIMEOUT, eventually};
use crate::internet::{Player, PublicServer};

const MISSING: &str = "coturn is not on PATH (Debian's package `coturn`)";
const MANUAL: &str = include_str!("../../../../docs/server.md");
const SECRET: &str = "the secret of both servers";

#[test]
fn coturns_client_learns_its_address_once_it_has_a_websocket() -> Result<()> {
    if !is_installed("turnutils_stunclient") {
        return skip(MISSING);
    }
    isolated(|| {
        let internet = Internet::new()?;
        let server = PublicServer::start(&internet, |command| command)?;
        let home = internet.home(Nat::PortRestricted)?;
        let ask = || {
            let mut command = home.host.command("turnutils_stunclient");
            command.args(["-p", "8080", &server.address.ip().to_string()]);
            Process::spawn("coturn's client", command)
        };
        // Its request is shorter than the answer, and it waits for that without end.
        ensure!(ask()?.wait(Duration::from_secs(1)).is_err(), "a stranger has got an answer");
        let _pilot = server.pilot_on(&home.host)?;
        let mapped = ask()?.wait_for("reflexive addr:", TIMEOUT)?;
        ensure!(mapped.starts_with(&format!("{}:", home.public_address)), "{mapped}");
        Ok(())
    })
}

#[test]
fn games_behind_symmetric_routers_meet_through_coturn() -> Result<()> {
    if !is_installed("turnserver") {
        return skip(MISSING);
    }
    isolated(|| {
        let (internet, folder) = (Internet::new()?, scratch()?);
        let (host, cable) = internet.public_host()?;
        let settings = MANUAL.split("```ini").nth(1).and_then(|rest| rest.split("```").next());
        let settings = settings.context("the manual has no settings for coturn")?.replace("SECRET", SECRET);
        std::fs::write(folder.path().join("turnserver.conf"), settings)?;
        let mut command = host.command("stdbuf");
        command.args([
            "-oL",
            "turnserver",
            "--verbose",
            "--log-file=stdout",
            "--no-cli",
            "--no-tls",
            "--no-dtls",
        ]);
        command
            .arg("-c")
            .arg(folder.path().join("turnserver.conf"))
            .arg(format!("--listening-ip={}", cable.address));
        command.arg("--pidfile").arg(folder.path().join("pid")).arg("--db").arg(folder.path().join("db"));
        let (mut coturn, _) = Process::spawn_until("coturn", command, "UDP listener opened")?;

        let turn = format!("{}:3478", cable.address);
        let server = PublicServer::start(&internet, |command| {
            command.args(["--turn", &turn]).env("DELTAPLAN_TURN_SECRET", SECRET)
        })?;
        let homes = [internet.home(Nat::Symmetric)?, internet.home(Nat::Symmetric)?];
        let [first, second] = homes.each_ref().map(|home| Player::new(&server, &home.host, &home.cable));
        let mut players = [first?, second?];
        let code = players[0].pilot.create()?;
        players[1].pilot.join(&code)?;

        // The second round's allocations come from the sockets that have just released the first's.
        let mut path = 0;
        for round in 1..=2 {
            let outcome = connect(&mut players, &mut path).and_then(|()| exchange(&mut players, path));
            outcome.map_err(|error| coturn.failure(&format!("has not joined them: {error:#}")))?;
            players.iter_mut().for_each(|player| player.command(PathCommand::Close { path }));
            eventually(|| {
                players.iter_mut().try_for_each(|player| player.poll(path).map(drop))?;
                let releases = coturn.lines().iter().filter(|line| line.contains("lifetime=0")).count();
                coturn.check(releases >= 2 * round, "still has an allocation")
            })?;
        }
        Ok(())
    })
}

/// On a busy machine gathering may end before coturn answers. The next path then finds the allocation ready.
fn open(
    player: &mut Player,
    path: PathId,
    offer: Option<AddonDescription>,
) -> Result<Option<AddonDescription>> {
    let login = player.next_signal()?.turn.context("the signal has no login")?;
    let description = player.open(path, offer, Some(login))?;
    Ok(Some(description).filter(|it| it.candidates.iter().any(|candidate| candidate.contains("typ relay"))))
}

fn connect([first, second]: &mut [Player; 2], path: &mut PathId) -> Result<()> {
    let earlier = *path;
    let answer = eventually(|| {
        *path += 1;
        second.signal(&first.pilot.id, 1, None)?;
        let offer = open(first, *path, None)?.context("the offer has no relayed candidate")?;
        first.signal(&second.pilot.id, 1, None)?;
        open(second, *path, Some(offer))?.context("the answer has no relayed candidate")
    })?;
    for failed in earlier + 1..*path {
        first.command(PathCommand::Close { path: failed });
        second.command(PathCommand::Close { path: failed });
    }
    first.command(PathCommand::Answer { path: *path, answer });
    Ok(())
}

/// Enough packets go each way that the later ones take TURN's channels.
fn exchange(players: &mut [Player; 2], path: PathId) -> Result<()> {
    let (packet, mut received) = (vec![7; MAX_PACKET_BYTES], [0; 2]);
    while received.iter().any(|count| *count < 20) {
        for (player, count) in players.iter_mut().zip(&mut received) {
            match player.poll(path)? {
                Some(PathEvent::Opened { is_turn }) => ensure!(is_turn, "the path is direct"),
                Some(event) => *count += usize::from(event == PathEvent::Packet(packet.clone())),
                None => {}
            }
            player.command(PathCommand::Send { path, packet: packet.clone() });
        }
    }
    Ok(())
}

//! What a match must survive. Each of these runs on both kinds of database, and is followed by an audit.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use deltaplan_protocol::matches::Phase;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::Scene;
use super::site::Site;
use super::table::{Table, finish, play, play_for, play_on};
use crate::harness::{TIMEOUT, within};

/// A longer run: KILLS=200 cargo xtask test random_moments
const KILLS: usize = 4;

#[derive(Clone, Copy, PartialEq)]
enum Victim {
    Worker,
    Server,
    Both,
}

const VICTIMS: [Victim; 3] = [Victim::Worker, Victim::Server, Victim::Both];

/// `kill -9`, and what systemd does next.
fn kill(site: &mut Site, victim: Victim) -> Result<()> {
    if victim != Victim::Server {
        site.kill_worker(0).and(site.start_worker(&[]))?;
    }
    if victim != Victim::Worker {
        site.end_server("KILL").and(site.start_server())?;
    }
    Ok(())
}

fn wait_for_next_epoch(tables: &mut [Table], epoch: u32) -> Result<()> {
    play(tables, "the next epoch", |it| it[0].is_running() && it[0].both(|shown| shown.status.epoch > epoch))
}

pub fn kills_in_mid_play(Scene { site, tables, .. }: &mut Scene) -> Result<()> {
    for victim in VICTIMS {
        play_on(tables)?;
        let epoch = tables[0].shown().status.epoch;
        kill(site, victim)?;
        wait_for_next_epoch(tables, epoch).and_then(|()| play_on(tables)).and_then(|()| finish(tables))?;
        tables[0].play_again();
    }
    // A stop by signal closes every zone, and that must not look to the rules as if the players had left.
    play_on(tables)?;
    let epoch = tables[0].shown().status.epoch;
    site.end_server("TERM").and(site.start_server())?;
    wait_for_next_epoch(tables, epoch)
}

/// The winning command takes some 10 ms to the worker, to the database and back.
pub fn kills_around_the_finish(Scene { site, tables, .. }: &mut Scene) -> Result<()> {
    for (victim, delay_ms) in VICTIMS.into_iter().cycle().zip([6, 3, 8, 12, 7, 0]) {
        play_on(tables)?;
        ensure!(tables[0].command("end"));
        std::thread::sleep(Duration::from_millis(delay_ms));
        kill(site, victim)?;
        finish(tables)?;
        tables[0].play_again();
    }
    Ok(())
}

pub fn kills_at_random_moments(Scene { site, tables, may_abort, .. }: &mut Scene) -> Result<()> {
    let kills = std::env::var("KILLS").map_or(Ok(KILLS), |count| count.parse())?;
    let mut rng = StdRng::from_seed(deltaplan_transport::random_seed());
    for names in [["cid", "dee"], ["eve", "fay"]] {
        tables.push(Table::gather(site, "1", names)?);
    }
    play_on(tables)?;
    for _ in 0..kills {
        // The next kill may come before the last one's recovery is over.
        let (start, pause) = (Instant::now(), Duration::from_millis(rng.random_range(0..4000)));
        play(tables, "the moment", |tables| {
            for table in tables {
                table.is_done().then(|| table.play_again());
                (rng.random_range(0..400) == 0).then(|| table.command("end"));
            }
            start.elapsed() >= pause
        })?;
        kill(site, VICTIMS[rng.random_range(0..3)])?;
    }
    // A kill from outside is blamed on the match that is running just then, which a long run may do ten times.
    *may_abort = true;
    Ok(())
}

pub fn a_frozen_worker_that_wakes(Scene { site, tables, .. }: &mut Scene) -> Result<()> {
    play_on(tables)?;
    site.start_worker(&[])?;
    site.wait_for_worker()?;
    site.workers[0].signal("STOP")?;
    let (frozen_at, epoch) = (Instant::now(), tables[0].shown().status.epoch);
    wait_for_next_epoch(tables, epoch)?;
    within(5, frozen_at, "moving a frozen worker's match")?;
    play_on(tables)?;
    site.workers[0].signal("CONT")?;
    site.wait_for_worker()?;
    play_on(tables)?;
    assert_eq!(tables[0].shown().status.epoch, epoch + 1);
    assert_eq!(
        [site.metric("lost_workers_total{cause=\"silent\"}")?, site.metric("recovery_seconds_count")?],
        [1.0; 2]
    );
    Ok(())
}

/// Until `mend`, commands are accepted and none is saved, and the match's end isn't announced.
fn endure(scene: &mut Scene, mut sustain: impl FnMut(&mut Scene) -> Result<()>) -> Result<()> {
    let deadline = Instant::now() + TIMEOUT;
    while !scene.tables[0].both(|shown| shown.location.is_storage_down) {
        ensure!(Instant::now() < deadline, "the players are never told");
        sustain(scene)?;
        play_for(&mut scene.tables, Duration::from_millis(50))?;
    }
    let Scene { site, tables, .. } = scene;
    let (accepted, saved) = (tables[0].accepted, tables[0].saved);
    play(tables, "accepted commands", |tables| tables[0].accepted > accepted + 4)?;
    // Large tags use up the sender's budget, and a command is refused while they wait for it.
    play(tables, "the last command", |tables| tables[0].command("end"))?;
    play(tables, "the wait for the result", |tables| {
        tables[0].both(|shown| shown.phase == Phase::Recovering)
    })?;
    ensure!(
        tables[0].saved == saved
            && site.metric("database_lag_seconds")? > 2.0
            && site.metric("match_wait_seconds")? > 0.0
    );
    Ok(())
}

pub fn a_stopped_database(scene: &mut Scene) -> Result<()> {
    play_on(&mut scene.tables)?;
    scene.storage.stop()?;
    endure(scene, |_| Ok(()))?;
    // Now only the players know of their last commands, and the new server can't reach the database either.
    kill(&mut scene.site, Victim::Both)?;
    play_for(&mut scene.tables, Duration::from_secs(1))?;
    scene.storage.start()?;
    play(&mut scene.tables, "the result", |it| {
        it[0].is_done() && it[0].both(|shown| !shown.location.is_storage_down)
    })
}

pub fn a_full_disk(scene: &mut Scene) -> Result<()> {
    play_on(&mut scene.tables)?;
    // PostgreSQL needs room only once its pages are full.
    scene.tables[0].tag_len = 1000;
    endure(scene, |scene| scene.storage.fill())?;
    scene.storage.make_room()?;
    play(&mut scene.tables, "all to be saved", |it| it[0].is_done() && it[0].saved == it[0].accepted)
}

pub fn two_servers(Scene { stage, storage, site, tables, .. }: &mut Scene) -> Result<()> {
    let other = Site::with_workers(stage, 8081, storage.location(), 1)?;
    tables.push(Table::gather(&other, "1", ["bob", "ann"])?);
    for _ in 0..3 {
        play_on(tables).and_then(|()| finish(tables))?;
        tables.iter_mut().for_each(Table::play_again);
    }
    play_on(tables)?;

    // A third is started from a copy of the first's state file, and so takes its match while the players stay.
    let mut usurper = Site::new(stage, 8082, storage.location())?;
    fs::copy(site.state_file(), usurper.state_file())?;
    usurper.start_worker(&[]).and(usurper.start_server())?;
    play(tables, "the fence", |tables| tables[0].both(|shown| shown.phase == Phase::Recovering))?;
    let saved = tables[0].saved;
    play(tables, "the usurper's worker", |_| {
        usurper.metric("save_seconds_count").is_ok_and(|count| count > 0.0)
    })?;
    ensure!(tables[0].saved == saved && site.metric("stale_writes_total")? >= 1.0);
    usurper.end_server("KILL").and(kill(site, Victim::Server))?;
    play_on(tables).and_then(|()| finish(tables))?;
    assert_eq!(other.json("/v1/results")?, site.json("/v1/results")?);
    Ok(())
}

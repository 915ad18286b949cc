//! Three servers on one PostgreSQL, behind one address.

use std::collections::BTreeSet;
use std::io;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::thread::spawn;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::crowd::{Crowd, Rival};
use super::site::{ADMIN_SECRET, Site};
use super::storage::{Kind, Storage};
use super::with_storage;
use crate::harness::Stage;

const FRONT: &str = "127.0.0.1:8080";
const SERVERS: [&str; 3] = ["127.0.0.1:8081", "127.0.0.1:8082", "127.0.0.1:8083"];
const NAMES: [&str; 8] = ["Ann", "Bob", "Cat", "Dan", "Eve", "Fay", "Gus", "Hal"];

/// Gives each connection to the next server that takes it, and knows nothing of what it carries.
fn balance() -> Result<()> {
    let (listener, mut turns) = (TcpListener::bind(FRONT)?, SERVERS.into_iter().cycle());
    let pipe = |mut from: TcpStream, mut to: TcpStream| {
        spawn(move || {
            _ = to.set_nodelay(true).and_then(|()| io::copy(&mut from, &mut to));
            to.shutdown(Shutdown::Both)
        })
    };
    spawn(move || -> io::Result<()> {
        for client in listener.incoming().flatten() {
            if let Some(server) = turns.by_ref().take(3).find_map(|address| TcpStream::connect(address).ok())
            {
                pipe(client.try_clone()?, server.try_clone()?);
                pipe(server, client);
            }
        }
        Ok(())
    });
    Ok(())
}

/// Each has one worker.
fn start<'a>(stage: &'a Stage, storage: &Storage) -> Result<Vec<Site<'a>>> {
    let mut sites = Vec::new();
    for (port, address) in (8081..).zip(SERVERS) {
        let mut site = Site::new(stage, port, storage.location())?;
        site.flags =
            vec!["--cluster-address", address, "--trusted-proxy", "127.0.0.1", "--max-meetings", "9999"];
        site.has_operator = true;
        site.start_server().and(site.start_worker(&[]))?;
        sites.push(site);
    }
    sites.iter_mut().try_for_each(Site::wait_for_worker)?;
    let has_all_workers = |site: &Site| {
        site.json("/v1/admin/overview")
            .is_ok_and(|it| (0..3).all(|index| it["servers"][index]["capacity"] == 16))
    };
    super::table::play(&mut [], "the servers to meet", |_| sites.iter().all(has_all_workers))?;
    balance().map(|()| sites)
}

fn codes(site: &Site) -> Vec<String> {
    let status = site.server.as_ref().and_then(|_| site.json("/v1/status").ok()).unwrap_or_default();
    status["zones"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|zone| zone["code"].as_str().map(str::to_owned))
        .collect()
}

fn check_codes(sites: &[Site]) -> Result<()> {
    let all = Vec::from_iter(sites.iter().flat_map(codes));
    ensure!(BTreeSet::from_iter(&all).len() == all.len(), "a code names two zones: {all:?}");
    Ok(())
}

fn in_cluster(test: impl FnOnce(&Stage, &mut [Site]) -> Result<()>) -> Result<()> {
    with_storage(Kind::Postgres, |stage, storage| {
        let mut sites = start(stage, &storage)?;
        test(stage, &mut sites)
            .inspect_err(|_| sites.iter_mut().for_each(|site| eprintln!("{}", site.logs())))?;
        sites.iter_mut().filter(|site| site.server.is_some()).try_for_each(|site| site.end_server("TERM"))
    })
}

#[test]
fn any_server_leads_to_a_zone_by_its_code_its_invitation_or_the_public_list() -> Result<()> {
    in_cluster(|stage, _| {
        stage.run_cases("cluster", &[&format!("addresses={}", SERVERS.join(",")), &format!("front={FRONT}")])
    })
}

#[test]
fn the_matches_and_the_queue_of_a_server_that_is_lost_for_good_go_on_at_another() -> Result<()> {
    in_cluster(|_, sites| {
        let mut crowd = Crowd::new(&sites[0], FRONT, &NAMES[..7])?;
        let running = |crowd: &Crowd| crowd.rivals.iter().filter(|it| it.is_running()).count();
        crowd.play("three matches", |crowd| running(crowd) == 6)?;
        crowd.play_for(Duration::from_secs(2))?;
        assert_eq!(Vec::from_iter(sites.iter().map(|site| codes(site).len())), [1; 3]);
        let before = Vec::from_iter(crowd.rivals.iter().map(Rival::match_id));

        // The first has the queues, and the second only seems lost.
        let start = Instant::now();
        sites[0].end_server("KILL").and(sites[0].kill_worker(0))?;
        crowd
            .play("the loss", |crowd| running(crowd) < 6)
            .and_then(|()| crowd.play("the match to go on", |crowd| running(crowd) == 6))?;
        println!("the match has gone on after {:.1} s", start.elapsed().as_secs_f64());
        sites[1].server.as_mut().context("it runs")?.signal("STOP")?;
        crowd.play("the last server to have all", |_| codes(&sites[2]).len() == 3)?;
        sites[1].server.as_mut().context("it runs")?.signal("CONT")?;
        crowd.play("the frozen server to give up", |crowd| {
            codes(&sites[1]).is_empty() && running(crowd) == 6
        })?;
        assert_eq!(Vec::from_iter(crowd.rivals.iter().map(Rival::match_id)), before);

        // A ban holds on every server.
        let banned = crowd.rivals.iter().position(Rival::is_running).context("one plays")?;
        assert_eq!(
            sites[1].request("POST", &format!("/v1/admin/ban?player_id=player{banned}"), ADMIN_SECRET)?.0,
            204
        );
        crowd
            .play("the ban", |crowd| crowd.rivals[banned].failures.iter().any(|it| it.contains("banned")))?;
        crowd.rivals.remove(banned);
        crowd.finish()?;
        crowd.rivals.iter_mut().filter(|it| it.is_idle()).for_each(Rival::search);
        crowd.wait_for_matches().and_then(|()| crowd.finish())?;
        assert_eq!(crowd.audit(&sites[2])?.len(), 6);
        assert_eq!(Vec::from_iter(crowd.rivals.iter().flat_map(|it| &it.failures)), [""; 0]);
        Ok(())
    })
}

/// `KILLS` in the environment sets their number.
#[test]
fn random_kills_put_nobody_in_two_matches_and_change_no_rating_twice() -> Result<()> {
    let kills: usize = std::env::var("KILLS").map_or(Ok(8), |text| text.parse())?;
    in_cluster(|_, sites| {
        let (mut crowd, mut rng) =
            (Crowd::new(&sites[0], FRONT, &NAMES)?, StdRng::from_seed(deltaplan_transport::random_seed()));
        (crowd.keeps_searching, crowd.ends_matches) = (true, true);
        let (mut killed, mut restarts) = (0, [None; 3]);
        while killed < kills || restarts.iter().any(Option::is_some) {
            crowd.play_for(Duration::from_millis(100)).and_then(|()| check_codes(sites))?;
            for (site, restart) in sites.iter_mut().zip(&mut restarts) {
                restart.take_if(|at| Instant::now() >= *at).map_or(Ok(()), |_| site.start_server())?;
            }
            let (index, is_whole) = (rng.random_range(0..3), restarts.iter().flatten().count() < 2);
            if killed < kills && is_whole && restarts[index].is_none() && rng.random_ratio(1, 25) {
                killed += 1;
                if rng.random_ratio(1, 4) {
                    sites[index].kill_worker(0).and(sites[index].start_worker(&[]))?;
                } else {
                    sites[index].end_server("KILL")?;
                    restarts[index] = Some(Instant::now() + Duration::from_millis(rng.random_range(0..8000)));
                }
            }
        }
        let played = Vec::from_iter(crowd.rivals.iter().map(|it| it.codes.len()));
        crowd.play("everyone to play again", |crowd| {
            crowd.rivals.iter().zip(&played).all(|(it, before)| it.codes.len() > *before)
        })?;
        crowd.finish()?;
        let results = crowd.audit(&sites[0])?;
        let rated = results
            .iter()
            .filter(|result| result["ladder"].is_object() && result["is_ranked"] == true)
            .count();
        let failures = Vec::from_iter(crowd.rivals.iter().flat_map(|it| &it.failures));
        println!(
            "{kills} kills, {} results, {rated} of them rated, and these failures: {failures:#?}",
            results.len()
        );
        results
            .iter()
            .filter(|result| result["is_ranked"] != true)
            .for_each(|result| println!("{}", result["result"]));
        ensure!(rated >= NAMES.len() / 2);
        Ok(())
    })
}

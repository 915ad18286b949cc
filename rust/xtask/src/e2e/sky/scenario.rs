//! What the pilots do, and what they must see happen.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Result, ensure};
use deltaplan_testkit::{self as testkit, Process, Project};

use super::pilot::{Pilot, TIMEOUT};
use crate::e2e::rig::slow_hosts;

const BOTS: usize = 4;
const LAUNCH_ORDER: [&str; 7] = ["Anna", "Boris", "Vera", "bot-1", "bot-2", "bot-3", "bot-4"];
/// While cruising, memory is read and one pilot catches up this often.
const LEG: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, derive_more::Display, PartialEq)]
#[display(rename_all = "lowercase")]
pub enum Server {
    Embedded,
    Standalone,
}

/// What a run leaves to be judged.
#[derive(Default)]
pub struct Run {
    pub length: Duration,
    /// The killed leader's comes first.
    pub records: Vec<(&'static str, PathBuf)>,
    /// Per process: the time into the run, and its anonymous resident KiB.
    pub memory: BTreeMap<&'static str, Vec<(Duration, u64)>>,
    /// Seconds taken, and metres from the target at the end.
    pub tows: Vec<(f64, f64)>,
}

struct Flight {
    server: Server,
    began: Instant,
    pilots: Vec<Pilot>,
    relay: Option<Process>,
    run: Run,
}

pub fn play(server: Server, project: &Project, records: &Path, length: Duration) -> Result<Run> {
    let records = records.join(server.to_string());
    fs::create_dir_all(&records)?;
    let [(first, _), (second, _), (third, _), (relay_host, relay_jack)] = slow_hosts()?;
    let program = testkit::target_dir().join("debug/deltaplan-server");
    let relay =
        (server == Server::Standalone).then(|| Process::serve(relay_host.command(program))).transpose()?;
    let address = if relay.is_some() { relay_jack.address.as_str() } else { "" };
    let start = |name, host| Pilot::start(name, project, host, &records);

    let pilots = vec![start("Anna", &first)?, start("Boris", &second)?, start("Vera", &third)?];
    let mut flight = Flight { server, began: Instant::now(), pilots, relay, run: Run::default() };
    let code = flight.gather(address)?;
    flight.launch_in_turn()?;
    flight.catch_up(2)?;
    flight.cruise_until(length / 2)?;
    flight.lose_leader()?;
    flight.join_late(start("Gleb", &first)?, &code, address)?;
    flight.cruise_until(length)?;
    flight.leave(&code, address)
}

impl Flight {
    fn announce(&self, step: &str) {
        println!("{:>5} s  {}: {step}", self.began.elapsed().as_secs(), self.server);
    }

    fn gather(&mut self, address: &str) -> Result<String> {
        let code = self.pilots[0].ask(&format!("create {BOTS} {address}"), "entered:")?;
        let join = format!("join {code} {address}");
        // Only a zone on the embedded server is announced.
        self.pilots[1].ask(if self.server == Server::Embedded { "discover" } else { &join }, "entered:")?;
        self.pilots[2].ask(&join, "entered:")?;
        self.pilots[2].hear("sees: Anna")?;
        self.announce(&format!("three pilots are in zone {code}"));
        Ok(code)
    }

    fn launch_in_turn(&mut self) -> Result<()> {
        // The last in the queue is the first to try.
        for pilot in self.pilots.iter_mut().rev() {
            pilot.order("launch")?;
        }
        let expected: Vec<_> =
            LAUNCH_ORDER.iter().flat_map(|name| [format!("{name} RUN"), format!("{name} FLY")]).collect();
        for pilot in &mut self.pilots {
            pilot.hear("phase: bot-4 FLY")?;
            let mut seen = pilot.lines_after("phase: ");
            seen.retain(|change| change.ends_with("RUN") || change.ends_with("FLY"));
            pilot.check(seen == expected, "saw the launches out of turn")?;
        }
        self.announce("all launched in turn, the bots last");
        Ok(())
    }

    fn catch_up(&mut self, index: usize) -> Result<()> {
        self.pilots[index].order("catch_up")?;
        self.await_tow(index)
    }

    fn await_tow(&mut self, index: usize) -> Result<()> {
        let ending = self.pilots[index].hear("tow ended:")?;
        if let Some((Ok(seconds), Ok(gap))) = ending.split_once(' ').map(|(a, b)| (a.parse(), b.parse())) {
            self.run.tows.push((seconds, gap));
        }
        Ok(())
    }

    fn cruise_until(&mut self, end: Duration) -> Result<()> {
        for leg in 0.. {
            self.read_memory()?;
            let leg_end = self.began.elapsed() + LEG;
            if self.began.elapsed() >= end {
                break;
            }
            self.catch_up(leg % self.pilots.len())?;
            thread::sleep(leg_end.min(end).saturating_sub(self.began.elapsed()));
            self.pilots.iter_mut().try_for_each(|pilot| pilot.check_log())?;
        }
        Ok(())
    }

    fn read_memory(&mut self) -> Result<()> {
        let games = self.pilots.iter().map(|pilot| (pilot.name, &*pilot.game));
        for (name, process) in games.chain(self.relay.iter().map(|relay| ("server", relay))) {
            self.run.memory.entry(name).or_default().push((self.began.elapsed(), process.anonymous_kib()?));
        }
        Ok(())
    }

    fn lose_leader(&mut self) -> Result<()> {
        let mut leader = self.pilots.remove(0);
        leader.check_log()?;
        leader.kill()?;
        self.run.records.push((leader.name, leader.record));
        for pilot in &mut self.pilots {
            pilot.hear("seat freed:")?;
            let leads = pilot.lines_after("leader: ").last().is_some_and(|name| name == "Boris");
            pilot.check(leads, "does not follow Boris")?;
            let hosts = pilot.lines_after("host: ") == ["Boris"];
            pilot.check(hosts == (self.server == Server::Embedded), "is wrong about the host")?;
        }
        self.announce("the leader was killed, and the next pilot took over");
        Ok(())
    }

    fn join_late(&mut self, mut pilot: Pilot, code: &str, address: &str) -> Result<()> {
        pilot.ask(&format!("join {code} {address}"), "entered:")?;
        pilot.order("launch")?;
        self.pilots.push(pilot);
        self.await_tow(self.pilots.len() - 1)?;
        self.announce("a late pilot was towed to the leader");
        Ok(())
    }

    fn leave(mut self, code: &str, address: &str) -> Result<Run> {
        for pilot in &mut self.pilots {
            let bots = pilot.ask("count_bots", "bots:")?;
            let kept = bots == BOTS.to_string() && pilot.lines_after("lost sight of: bot").is_empty();
            pilot.check(kept, "lost a bot")?;
            let undisturbed =
                pilot.lines_after("refused: ").is_empty() && pilot.lines_after("left the zone").is_empty();
            pilot.check(undisturbed, "got an error")?;
        }
        self.run.length = self.began.elapsed();
        while let Some(mut pilot) = self.pilots.pop() {
            pilot.ask("leave", "left the zone")?;
            match self.pilots.first_mut() {
                Some(leader) => drop(leader.hear("seat freed:")?),
                None => {
                    let refusal = pilot.ask(&format!("join {code} {address}"), "refused:")?;
                    ensure!(refusal.starts_with("ZONE_NOT_FOUND"), "the closed zone answered {refusal}");
                }
            }
            pilot.order("quit")?;
            pilot.finish(TIMEOUT)?;
            self.run.records.push((pilot.name, pilot.record));
        }
        if let Some(relay) = &mut self.relay {
            relay.signal("INT")?;
            let is_clean = !relay.has_printed(&["ERROR", "panic"]) && relay.wait(TIMEOUT)?.success();
            relay.check(is_clean, "failed")?;
        }
        self.announce("everyone left, and the zone closed");
        Ok(self.run)
    }
}

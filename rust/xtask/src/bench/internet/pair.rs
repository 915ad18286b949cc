//! Two games and a relay, each on a machine of its own. The games play in several ways at once.

use std::collections::HashMap;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use deltaplan_testkit::lossy_lan::{Conditions, Jack, LossyLan};
use deltaplan_testkit::{Game, Host, Process};

use super::samples::Samples;
use crate::bench::measure::{Scene, TIMEOUT};
use crate::bench::servers::built;

/// For estimates of the round trip to settle.
const WARM_UP: Duration = Duration::from_secs(3);

#[derive(Clone, Copy)]
pub struct Geography {
    /// Between each game and the relay.
    pub leg: Conditions,
    /// Between the games, for ENet and a direct path.
    pub between: Conditions,
}

impl Geography {
    /// The relay lies halfway, so ENet crosses the same two legs.
    pub fn in_line(round_trip: Duration, loss_on_each_leg: f64) -> Self {
        let leg = Conditions { loss: loss_on_each_leg, ..Conditions::clean(round_trip / 2) };
        Self { leg, between: leg.then(leg) }
    }

    /// The games have a round trip of 10 ms to each other, and of 100 ms to the relay.
    pub fn neighbours() -> Self {
        let [leg, between] = [100, 10].map(Duration::from_millis).map(Conditions::clean);
        Self { leg, between }
    }
}

pub struct Pair {
    /// The relay's, peer 1's and the guest's.
    pub machines: [(Host, Arc<Jack>); 3],
    games: [Game; 2],
    _relay: Process,
}

impl Pair {
    /// `ways` are those of `contender.gd`, with commas between them.
    pub fn start(scene: &Scene, geography: Geography, ways: &str, has_poses: bool) -> Result<Self> {
        let lan = LossyLan::new(0, geography.leg)?;
        let machines = lan.add_hosts()?;
        let [(site, relay_jack), (first, first_jack), (second, second_jack)] = &machines;
        lan.set_between(first_jack, second_jack, geography.between);
        let relay = Process::serve(site.command(built("deltaplan-server")))?;
        let start = |machine: &Host, codes: &str| {
            let arguments =
                ["play", ways, &relay_jack.address, &first_jack.address, codes, &has_poses.to_string()];
            scene.launch(&arguments).on(machine).start()
        };
        let mut host = start(first, "-")?;
        let guest = start(second, &host.wait_for("codes:", TIMEOUT)?)?;
        let mut pair = Self { machines, games: [host, guest], _relay: relay };
        pair.settle()?;
        thread::sleep(WARM_UP);
        Ok(pair)
    }

    /// Waits until each way has the path that it is about.
    pub fn settle(&mut self) -> Result<()> {
        self.ask("settle", "settled").map(drop)
    }

    pub fn begin(&mut self) -> Result<()> {
        self.games.iter_mut().try_for_each(|game| game.order("begin"))
    }

    pub fn end(&mut self) -> Result<()> {
        self.ask("end", "ended").map(drop)
    }

    /// What both games have seen between `begin` and `end`.
    pub fn samples(&mut self) -> Result<Samples> {
        let reports = self.ask("report", "report:")?;
        self.games.iter_mut().try_for_each(Game::check_log)?;
        let parse = |report: &String| serde_json::from_str::<HashMap<_, _>>(report);
        Ok(Samples::new(reports.iter().map(parse).collect::<Result<_, _>>()?))
    }

    fn ask(&mut self, order: &str, answer: &str) -> Result<Vec<String>> {
        self.games.iter_mut().try_for_each(|game| game.order(order))?;
        self.games.iter_mut().map(|game| game.wait_for(answer, TIMEOUT)).collect()
    }
}

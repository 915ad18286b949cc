//! A zone whose games each have a machine on a test LAN, and what its tests wait for.

use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, ensure};
use deltaplan_testkit::{Cable, Host, Network};

use crate::harness::{SLACK, Stage};
use crate::pilot::{Pilot, View, together};

pub const BOTS: [&str; 2] = ["bot-1", "bot-2"];

/// A zone on a LAN. The first pilot hosts it, and the others found it by its code.
pub struct Flight<const N: usize> {
    pub pilots: [Pilot; N],
    pub machines: [(Host, Cable); N],
    pub before: [View; N],
    pub _stage: Stage,
}

impl<const N: usize> Flight<N> {
    /// The host flies. The others wait at launch, and the bots behind them.
    pub fn begin(options: &[&str]) -> Result<Self> {
        let stage = Stage::new()?;
        let machines = Network::new()?.lan::<N>()?;
        let mut pilots: Vec<Pilot> = Vec::new();
        for (machine, _) in &machines {
            let zone = pilots.first().map_or("bots=2".to_owned(), |host| format!("code={}", host.code));
            pilots.push(Pilot::start(&stage, machine, &[&["name=Pilot", &zone], options].concat())?);
        }
        let mut pilots: [Pilot; N] = pilots.try_into().ok().expect("each machine has a pilot");
        // Only now, so that the first in the queue isn't idle for a minute before the test is over.
        pilots[0].order("take off")?;
        let waiting = pilots[1..].iter().map(|pilot| pilot.id.clone());
        let queue: Vec<String> = waiting.chain(BOTS.map(str::to_owned)).collect();
        for pilot in &mut pilots {
            pilot.wait_until("the queue", |view| view.queue == queue)?;
        }
        together(pilots.each_mut())?;
        // The clocks settle.
        sleep(Duration::from_secs(3));
        pilots.iter_mut().try_for_each(|pilot| pilot.order("forget"))?;
        let before = together(pilots.each_mut())?;
        Ok(Self { pilots, machines, before, _stage: stage })
    }
}

/// Prints and checks the longest that `view` went without a state of pilot `id`.
pub fn gap(scenario: &str, view: &View, id: &str, promised_s: f64) -> Result<()> {
    let gap_s = view.shown[id].gap_s;
    println!("gap, {scenario}: {gap_s:.2} s");
    ensure!(gap_s <= promised_s + SLACK.as_secs_f64(), "{scenario}: no states for {gap_s:.2} s");
    Ok(())
}

/// Waits until `pilot` has learnt that `host` took the zone over.
pub fn follows(pilot: &mut Pilot, host: &str) -> Result<View> {
    let signal = format!("host_changed({host}, {})", pilot.id == host);
    pilot.wait_until(&signal, |view| view.trace.contains(&signal))
}

/// Waits until `pilot` hears the bots again, and the LAN lists the zone at `host` alone.
pub fn bots_and_announcement_move(pilot: &mut Pilot, host: &Cable) -> Result<View> {
    let entry = format!("{} {}", pilot.code, host.address);
    pilot.wait_until("the bots", |view| BOTS.iter().all(|bot| view.hears(bot)))?;
    pilot.wait_until("the announcement", |view| view.nearby == [entry.as_str()])
}

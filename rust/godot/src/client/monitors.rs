//! The client's figures, for scripts and for the debugger's Monitors tab.

use std::rc::Rc;

use deltaplan_link::roster::ZoneView;
use deltaplan_protocol::Encoding;
use deltaplan_rpc::Dropped;
use deltaplan_zone::client::{Client, PilotPath, Stats, Way};
use godot::prelude::*;

use super::Core;
use crate::convert::text;
use crate::driver::{Driver, clock};
use crate::engine::singleton;

type Read = fn(&Stats, Dropped) -> Variant;

struct Figure {
    name: &'static str,
    /// A running total, which a monitor shows per second.
    is_total: bool,
    read: Read,
}

const FIGURES: [Figure; 15] = [
    gauge("round_trip_ms", |stats, _| milliseconds(stats.round_trip_s.unwrap_or_default())),
    gauge("jitter_ms", |stats, _| milliseconds(stats.jitter_s)),
    gauge("clock_error_ms", |stats, _| milliseconds(stats.clock_error_s)),
    gauge("interpolation_delay_ms", |stats, _| milliseconds(stats.interpolation_delay_s)),
    gauge("loss", |stats, _| stats.loss.to_variant()),
    gauge("udp", |stats, _| i64::from(stats.is_udp).to_variant()),
    gauge("direct_paths", |stats, _| (stats.direct_paths as i64).to_variant()),
    gauge("backlog", |stats, _| (stats.backlog as i64).to_variant()),
    total("bytes_in", |stats, _| (stats.traffic.bytes_in as i64).to_variant()),
    total("bytes_out", |stats, _| (stats.traffic.bytes_out as i64).to_variant()),
    total("dropped_states", |stats, _| (stats.traffic.dropped_states as i64).to_variant()),
    total("thinned_states_in", |stats, _| (stats.traffic.thinned_in as i64).to_variant()),
    total("thinned_states_out", |stats, _| (stats.traffic.thinned_out as i64).to_variant()),
    total("dropped_packets_in", |_, dropped| (dropped.incoming as i64).to_variant()),
    total("dropped_packets_out", |_, dropped| (dropped.outgoing as i64).to_variant()),
];

type ReadPilot = fn(&PilotPath) -> Variant;

/// A monitor shows only numbers, so it has `direct` in place of the path's name.
const PILOT_FIGURES: [(&str, ReadPilot); 3] = [
    ("round_trip_ms", |pilot| milliseconds(pilot.figures.unwrap_or_default().round_trip_s)),
    ("loss", |pilot| pilot.figures.unwrap_or_default().loss.to_variant()),
    ("direct", |pilot| i64::from(pilot.way != Way::Relay).to_variant()),
];

const fn gauge(name: &'static str, read: Read) -> Figure {
    Figure { name, is_total: false, read }
}

const fn total(name: &'static str, read: Read) -> Figure {
    Figure { name, is_total: true, read }
}

fn milliseconds(seconds: f64) -> Variant {
    (seconds * 1000.0).to_variant()
}

pub fn describe(core: &Core) -> VarDictionary {
    let (stats, pilots, uses_plug_in) =
        &core.driver.with(|client, now| (client.stats(now), client.pilot_paths(now), client.uses_plug_in()));
    let mut dictionary = VarDictionary::new();
    FIGURES
        .iter()
        .for_each(|figure| dictionary.set(figure.name, &(figure.read)(stats, core.dropped_packets.get())));
    dictionary.set("encoding", &stats.encoding.map_or("", Encoding::name).to_variant());
    let path = match stats.encoding {
        None => "",
        Some(_) if *uses_plug_in => "plug_in",
        Some(_) if stats.is_udp => "udp",
        Some(_) => "websocket",
    };
    dictionary.set("path", &path.to_variant());
    let mut by_id = VarDictionary::new();
    pilots.iter().for_each(|pilot| by_id.set(&text(&pilot.id), &describe_pilot(pilot).to_variant()));
    dictionary.set("pilots", &by_id.to_variant());
    dictionary
}

fn describe_pilot(pilot: &PilotPath) -> VarDictionary {
    let path = match pilot.way {
        Way::Relay => "relay",
        Way::Direct => "direct",
        Way::Turn => "turn",
    };
    let mut dictionary = VarDictionary::new();
    dictionary.set("path", &path.to_variant());
    PILOT_FIGURES[..2].iter().for_each(|(name, read)| dictionary.set(*name, &read(pilot)));
    dictionary
}

fn pilot_monitor_id(pilot_id: &str, name: &str) -> Variant {
    StringName::from(&format!("deltaplan_net_pilots/{pilot_id}_{name}")).to_variant()
}

fn pilot_monitor(core: &Rc<Core>, pilot_id: &str, name: &'static str, read: ReadPilot) -> Callable {
    let (core, pilot_id) = (Rc::downgrade(core), pilot_id.to_owned());
    Callable::from_fn(name, move |_| {
        let pilots = core.upgrade().map(|core| core.driver.with(Client::pilot_paths)).unwrap_or_default();
        pilots.iter().find(|pilot| pilot.id == pilot_id).map_or(0.to_variant(), read)
    })
}

impl Figure {
    fn monitor_id(&self) -> Variant {
        let id = format!("deltaplan_net/{}{}", self.name, if self.is_total { "_per_s" } else { "" });
        StringName::from(&id).to_variant()
    }

    fn monitor(&'static self, core: &Rc<Core>) -> Callable {
        let core = Rc::downgrade(core);
        let (mut last_total, mut last_read_at, mut rate) = (0, clock::now(), 0.0);
        Callable::from_fn(self.name, move |_| {
            let Some(core) = core.upgrade() else { return 0.to_variant() };
            let (stats, now) = core.driver.read(|client, now| (client.stats(now), now));
            let value = (self.read)(&stats, core.dropped_packets.get());
            if !self.is_total {
                return value;
            }
            // The debugger asks once a second. A script that asks more often must not shorten the measured span.
            if now - last_read_at > 0.5 {
                rate = (value.to::<i64>() - last_total) as f64 / (now - last_read_at);
                last_total = value.to();
                last_read_at = now;
            }
            rate.to_variant()
        })
    }
}

/// The monitors of the first client in the tree. Dropping it removes them.
pub struct Monitors {
    /// The other pilots who have monitors.
    pilot_ids: Vec<String>,
}

impl Monitors {
    pub fn add(core: &Rc<Core>) -> Option<Self> {
        let mut performance = singleton("Performance");
        if performance.call("has_custom_monitor", &[FIGURES[0].monitor_id()]).booleanize() {
            return None;
        }
        for figure in &FIGURES {
            performance.call("add_custom_monitor", &[figure.monitor_id(), figure.monitor(core).to_variant()]);
        }
        Some(Self { pilot_ids: Vec::new() })
    }

    /// Keeps monitors for each other pilot in the zone.
    pub fn set_pilots(&mut self, core: &Rc<Core>, view: &ZoneView) {
        let others = || view.members.iter().map(|member| &member.peer.id).filter(|id| **id != view.my_id);
        self.remove_pilots(|id| others().all(|other| other != id));
        for id in others() {
            if !self.pilot_ids.contains(id) {
                for (name, read) in PILOT_FIGURES {
                    let monitor =
                        [pilot_monitor_id(id, name), pilot_monitor(core, id, name, read).to_variant()];
                    singleton("Performance").call("add_custom_monitor", &monitor);
                }
                self.pilot_ids.push(id.clone());
            }
        }
    }

    fn remove_pilots(&mut self, is_gone: impl Fn(&String) -> bool) {
        for id in self.pilot_ids.extract_if(.., |id| is_gone(id)) {
            for (name, _) in PILOT_FIGURES {
                singleton("Performance").call("remove_custom_monitor", &[pilot_monitor_id(&id, name)]);
            }
        }
    }
}

impl Drop for Monitors {
    fn drop(&mut self) {
        self.remove_pilots(|_| true);
        let mut performance = singleton("Performance");
        for figure in &FIGURES {
            performance.call("remove_custom_monitor", &[figure.monitor_id()]);
        }
    }
}

//! `/metrics`, and the memory figures of `/v1/status`.

use std::collections::BTreeMap;

use deltaplan_relay::{DELAY_BOUNDS_S, Limit, PilotLink, RECONNECT_OUTCOMES, Stats, Totals};
use deltaplan_transport::server::{Monitoring, ORIGIN_REFUSAL};
use serde_json::{Value, json};

pub const MONITORING: Monitoring = Monitoring { metrics, runtime };

fn runtime() -> Value {
    match memory_stats::memory_stats() {
        Some(memory) => json!({"resident_bytes": memory.physical_mem, "virtual_bytes": memory.virtual_mem}),
        None => json!({}),
    }
}

/// The relay keeps these counts itself, so they are only printed, in Prometheus's text format.
fn metrics(stats: &Stats, totals: Totals, pilots: &[PilotLink]) -> String {
    let mut page = String::new();
    // Each series is the text that follows the family's name, and a value.
    let mut family = |name: &str, kind: &str, help: &str, series: &[(String, f64)]| {
        page += &format!("# HELP {name} {help}\n# TYPE {name} {kind}\n");
        page.extend(series.iter().map(|(suffix, value)| format!("{name}{suffix} {value}\n")));
    };
    let resident = memory_stats::memory_stats().map_or(0, |memory| memory.physical_mem);
    for (name, help, value) in [
        ("deltaplan_connections", "Open WebSocket connections.", totals.connections),
        ("deltaplan_binary_connections", "Connections that use binary frames.", totals.binary_connections),
        (
            "deltaplan_udp_connections",
            "Pilots whose UDP lane is in use.",
            pilots.iter().filter(|it| it.link.is_udp).count(),
        ),
        ("deltaplan_thin_connections", "Connections too slow for all states.", totals.thin_connections),
        ("deltaplan_zones", "Open zones.", totals.zones),
        ("deltaplan_pilots", "Pilots in zones, those who are away included.", totals.pilots),
        ("process_resident_memory_bytes", "Resident memory.", resident),
    ] {
        family(name, "gauge", help, &[(String::new(), value as f64)]);
    }
    for (name, help, value) in [
        ("deltaplan_dropped_states_total", "States that a slow reader never got.", stats.dropped_states),
        ("deltaplan_thinned_states_total", "Those whose reader sends receipts.", stats.thinned_states),
    ] {
        family(name, "counter", help, &[(String::new(), value as f64)]);
    }
    for (name, help, read, written) in [
        ("deltaplan_frames_total", "Messages read and written.", stats.frames_in, stats.frames_out),
        ("deltaplan_bytes_total", "Bytes of messages read and written.", stats.bytes_in, stats.bytes_out),
    ] {
        family(name, "counter", help, &labelled("direction", [("in", read), ("out", written)]));
    }
    let by_pilot = |value: fn(&PilotLink) -> f64| {
        // The server gives the ids, which are numbers. A name or a zone's code has no place here.
        let path = |pilot: &PilotLink| if pilot.link.is_udp { "udp" } else { "websocket" };
        let labels = |pilot: &PilotLink| {
            format!("{{pilot=\"{}\",path=\"{}\"}}", pilot.link.id.escape_debug(), path(pilot))
        };
        pilots.iter().map(|pilot| (labels(pilot), value(pilot))).collect::<Vec<_>>()
    };
    for (name, help, series) in [
        (
            "deltaplan_pilot_round_trip_seconds",
            "The round trip to each pilot.",
            by_pilot(|it| f64::from(it.link.round_trip_us) / 1e6),
        ),
        (
            "deltaplan_pilot_loss_ratio",
            "Recent packets lost on each pilot's lane.",
            by_pilot(|it| f64::from(it.link.loss_ppm) / 1e6),
        ),
        (
            "deltaplan_pilot_direct_paths",
            "Pilots whom each pilot reaches directly.",
            by_pilot(|it| it.direct_paths as f64),
        ),
    ] {
        family(name, "gauge", help, &series);
    }
    // A series that starts at 0 lets an alert see the first refusal as an increase.
    let mut refusals: BTreeMap<_, _> = Limit::ALL.iter().map(|(_, name)| (*name, 0)).collect();
    refusals.insert(ORIGIN_REFUSAL, 0);
    refusals.extend(&stats.refusals);
    let help = "Requests and connections turned down.";
    family("deltaplan_refusals_total", "counter", help, &labelled("reason", refusals));
    let reconnects =
        RECONNECT_OUTCOMES.map(|outcome| (outcome, stats.reconnects.get(outcome).copied().unwrap_or(0)));
    let help =
        "Pilots who have got a kept seat back, have asked for one that was gone, or have never come back.";
    family("deltaplan_reconnects_total", "counter", help, &labelled("outcome", reconnects));
    let help = "Time from reading a state to writing it to a receiver's socket.";
    family("deltaplan_relay_delay_seconds", "histogram", help, &delays(stats));
    page
}

/// The label's values are fixed words, which need no escaping.
fn labelled(label: &str, counts: impl IntoIterator<Item = (&'static str, u64)>) -> Vec<(String, f64)> {
    counts.into_iter().map(|(value, count)| (format!("{{{label}=\"{value}\"}}"), count as f64)).collect()
}

fn delays(stats: &Stats) -> Vec<(String, f64)> {
    let bounds = DELAY_BOUNDS_S.iter().map(f64::to_string).chain(["+Inf".to_owned()]);
    let (mut series, mut total) = (Vec::new(), 0.0);
    for (bound, count) in bounds.zip(stats.delay_buckets) {
        total += count as f64;
        series.push((format!("_bucket{{le=\"{bound}\"}}"), total));
    }
    series.extend([("_sum".to_owned(), stats.delay_sum_s), ("_count".to_owned(), total)]);
    series
}

//! `cargo xtask bench links`: a full zone of real games, across one link that is thin or long.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use deltaplan_testkit::lossy_lan::{Conditions, Jack, LossyLan};
use deltaplan_testkit::nginx::{self, DOMAIN};
use deltaplan_testkit::{self as testkit, Cable, Game, Host, Network, Process, scratch};
use serde::Deserialize;

use super::measure::{Scene, TIMEOUT, begin_table, compare, verdict};
use super::servers::{self, built};
use crate::tools::cmd;

const LONG_ROUND_TRIP: Duration = Duration::from_millis(300);
/// The games send 10 a second. A count over a few seconds can be off by one.
const FULL_RATE: f64 = 9.9;

/// What lies on the near side of the link. The viewer is on the far side.
#[derive(Clone, Copy, PartialEq)]
enum Near {
    /// `deltaplan-server` and all other pilots.
    Relay,
    /// The same behind the shipped nginx file, with TLS.
    Nginx,
    /// Only the hosting game, so that the link is its uplink.
    Host,
}

#[derive(Clone, Copy)]
enum Link {
    Clean,
    Kbit(u32),
    Long,
}

/// The viewer's end of the link.
enum FarEnd {
    Cable(Cable),
    DelayLine(Arc<Jack>),
}

impl FarEnd {
    fn bytes_delivered(&self) -> Result<u64> {
        match self {
            Self::Cable(cable) => cable.bytes_delivered(),
            Self::DelayLine(jack) => Ok(jack.bytes_delivered()),
        }
    }
}

/// What the viewer saw of the 35 others.
#[derive(Clone, Deserialize)]
struct View {
    age_p50_s: f64,
    age_p99_s: f64,
    /// States a second of the pilot who was heard least.
    lowest_rate: f64,
    /// Of the frames' contents.
    bytes_per_s: f64,
    /// These two count from when the link was shaped.
    thinned: u64,
    lost_or_away: u32,
    /// At the end. A link that proves thin goes back to the WebSocket.
    path: String,
    /// All that crossed the link towards the viewer, with every header.
    #[serde(skip)]
    wire_bytes_per_s: f64,
}

pub fn run() -> Result<()> {
    servers::build()?;
    let scene = Scene::build("links")?;
    println!("\n16 pilots and 20 bots, as one of them sees the others\n");
    begin_table(
        "Link | Way | Ends on | Age p50 | Age p99 | Lowest rate | Payload | On the wire | Thinned | Lost or away",
    );
    let mut lanes = Vec::new();
    // It gives the default, which is binary with the lane, and JSON.
    let mut both = |name, near, link| -> Result<[View; 2]> {
        let view = |way| row(&scene, name, near, link, way);
        let (usual, without_lane) = (view("udp")?, view("binary")?);
        lanes.push((name, [usual.clone(), without_lane]));
        Ok([usual, view("json")?])
    };
    let clean = both("Clean", Near::Relay, Link::Clean)?;
    let long = both("Clean, 300 ms round trip", Near::Relay, Link::Long)?;
    let [_, json_512] = both("512 kbit/s", Near::Relay, Link::Kbit(512))?;
    let [binary_256, _] = both("256 kbit/s", Near::Relay, Link::Kbit(256))?;
    let [binary_64, _] = both("64 kbit/s", Near::Relay, Link::Kbit(64))?;
    let [nginx_64, _] = both("64 kbit/s behind nginx", Near::Nginx, Link::Kbit(64))?;
    let uplink = both("A host's clean uplink", Near::Host, Link::Clean)?;
    let [thin_uplink, _] = both("A host's 2 Mbit/s uplink", Near::Host, Link::Kbit(2000))?;

    println!();
    compare("Bytes down for one pilot", clean.map(|view| view.bytes_per_s / 1e3), "KB/s", "JSON", 0.2);
    let uplink_kb = uplink.map(|view| view.wire_bytes_per_s / 1e3);
    compare("A hosting game's uplink, on the wire", uplink_kb, "KB/s", "JSON", 0.3);
    let View { lowest_rate, thinned, .. } = binary_256;
    let result = format!("{lowest_rate:.1} a second, {thinned} thinned");
    verdict("The rate on 256 kbit/s", &result, "all 10", lowest_rate >= FULL_RATE && thinned == 0);
    for (what, view, target_s) in [
        ("256 kbit/s", binary_256, 0.15),
        ("64 kbit/s", binary_64, 0.6),
        ("64 kbit/s behind nginx", nginx_64, 0.6),
        ("JSON on 512 kbit/s", json_512, 0.6),
        ("A host on 2 Mbit/s", thin_uplink, 0.5),
    ] {
        let result = format!("median age {:.2} s, {} lost or away", view.age_p50_s, view.lost_or_away);
        let is_met = view.age_p50_s < target_s && view.lost_or_away == 0;
        verdict(what, &result, &format!("under {target_s} s, and nobody"), is_met);
    }
    let thinned: u64 = long.iter().map(|view| view.thinned).sum();
    verdict("A 300 ms round trip", &format!("{thinned} states thinned"), "none", thinned == 0);
    for (name, views) in lanes {
        judge_lane(name, &views);
    }
    Ok(())
}

/// Two flights on one way differ too, by about the margins here.
fn judge_lane(name: &str, [with, without]: &[View; 2]) {
    let describe =
        |it: &View| format!("{:.2} s, {:.2} s and {:.1} Hz", it.age_p50_s, it.age_p99_s, it.lowest_rate);
    let is_fresh = |ours: f64, theirs: f64| ours <= 1.1 * theirs + 0.02;
    let is_met = is_fresh(with.age_p50_s, without.age_p50_s)
        && is_fresh(with.age_p99_s, without.age_p99_s)
        && with.lowest_rate >= 0.9 * without.lowest_rate
        && with.lost_or_away <= without.lost_or_away;
    let result = format!("{} against {} without it", describe(with), describe(without));
    verdict(&format!("{name}, with the lane"), &result, "no worse, to 10% and 0.02 s", is_met);
}

fn row(scene: &Scene, name: &str, near: Near, link: Link, way: &str) -> Result<View> {
    let view = fly(scene, near, link, way)?;
    let View { age_p50_s, age_p99_s, lowest_rate, thinned, lost_or_away, path, .. } = &view;
    let [payload, wire] = [view.bytes_per_s, view.wire_bytes_per_s].map(|bytes| bytes / 1e3);
    println!(
        "| {name} | {way} | {path} | {age_p50_s:.2} s | {age_p99_s:.2} s | {lowest_rate:.1} Hz \
         | {payload:.1} KB/s | {wire:.1} KB/s | {thinned} | {lost_or_away} |"
    );
    Ok(view)
}

fn fly(scene: &Scene, near: Near, link: Link, way: &str) -> Result<View> {
    let (near_host, near_address, far_host, far_end) = connect(link)?;
    let folder = scratch()?;
    let certificate = folder.path().join("fullchain.pem");
    let start = |role: &str, host: &Host, address: &str, code: &str| -> Result<Game> {
        let trusted = if near == Near::Nginx { certificate.as_path() } else { Path::new("") };
        scene.launch(&[role, way, address, code]).on(host).args([trusted]).start()
    };

    let _relay = (near != Near::Host)
        .then(|| Process::serve(near_host.command(built("deltaplan-server"))))
        .transpose()?;
    let _nginx = (near == Near::Nginx).then(|| start_nginx(&near_host, folder.path())).transpose()?;
    far_host.replace_file("/etc/hosts", &format!("{near_address} {DOMAIN}\n"))?;
    let address = if near == Near::Nginx { format!("wss://{DOMAIN}") } else { near_address.clone() };

    let mut leader = start("lead", &near_host, if near == Near::Host { "-" } else { "127.0.0.1" }, "-")?;
    let code = leader.wait_for("zone:", TIMEOUT)?;
    let guests_host = if near == Near::Host { &far_host } else { &near_host };
    let _guests = start("fill", guests_host, &near_address, &code)?;
    let mut viewer = start("view", &far_host, &address, &code)?;
    viewer.wait_for("ready", TIMEOUT)?;
    if let (Link::Kbit(rate), FarEnd::Cable(cable)) = (link, &far_end) {
        cable.limit_downlink(rate)?;
    }
    viewer.wait_for("measuring", TIMEOUT)?;
    let (began, before) = (Instant::now(), far_end.bytes_delivered()?);
    let view: View = serde_json::from_str(&viewer.wait_for("view:", TIMEOUT)?)?;
    let wire_bytes_per_s = (far_end.bytes_delivered()? - before) as f64 / began.elapsed().as_secs_f64();
    viewer.check_log()?;
    Ok(View { wire_bytes_per_s, ..view })
}

/// Gives the near machine, its address, the far machine and its end of the link.
fn connect(link: Link) -> Result<(Host, String, Host, FarEnd)> {
    if let Link::Long = link {
        let [(near, near_jack), (far, jack)] =
            LossyLan::new(0, Conditions::clean(LONG_ROUND_TRIP))?.add_hosts()?;
        return Ok((near, near_jack.address.clone(), far, FarEnd::DelayLine(jack)));
    }
    let [(near, near_cable), (far, cable)] = Network::new()?.lan()?;
    near_cable.send_single_packets(&near)?;
    Ok((near, near_cable.address, far, FarEnd::Cable(cable)))
}

fn start_nginx(host: &Host, folder: &Path) -> Result<Process> {
    let mut request =
        cmd!("openssl req -x509 -newkey rsa:2048 -noenc -keyout privkey.pem -out fullchain.pem");
    request.args(["-subj", &format!("/CN={DOMAIN}"), "-addext", &format!("subjectAltName=DNS:{DOMAIN}")]);
    testkit::stdout_of(request.current_dir(folder))?;
    nginx::start(host, folder)
}

//! `LanDiscoveryNode`.

use std::sync::{Arc, Mutex};

use deltaplan_link::Time;
use deltaplan_protocol::v1::LanAnnounce;
use deltaplan_protocol::{Contract, LAN_PORT, json};
use deltaplan_zone::lan::{ANNOUNCE_INTERVAL_S, MAX_ZONES, NearbyZone};
use godot::classes::Os;
use godot::classes::notify::NodeNotification;
use godot::prelude::*;

use crate::convert::{as_list, message_of, string_of, text, type_name};
use crate::driver::{Announcer, Audience, Listener, clock};
use crate::engine;
use crate::ticker::Ticker;

/// The list is read no more often than this, so that a flood of changes costs no frame time.
const LIST_INTERVAL_S: f64 = 0.05;

/// Announces zones on the local networks, and lists those that others announce. The autoload
/// `LanDiscovery` extends it.
#[derive(GodotClass)]
#[class(init, base=Node)]
pub struct LanDiscoveryNode {
    base: Base<Node>,
    #[init(val = engine::prepare(&base, engine::CLIENT_PRIORITY, Self::tick))]
    ticker: Ticker,
    /// The zones nearby, in order of appearance. Each is a Dictionary of `code`, `host_name`,
    /// `address`, `port`, `game_version`, `pilots_count`, `same_version` and `last_seen_s`. Only a zone with a
    /// password also has `needs_password`.
    #[var]
    zones: VarArray,
    /// The UDP port. Write it before starting.
    #[export(range = (0.0, 65535.0, 1.0))]
    #[init(val = LAN_PORT.into())]
    port: i64,
    /// Where announcements go. The default, 255.255.255.255, means every local network and this machine.
    #[export]
    #[init(val = "255.255.255.255".into())]
    broadcast_address: GString,
    /// This game's version, from the project settings. `same_version` compares with it.
    #[export]
    #[init(val = text(&engine::game_version()))]
    game_version: GString,
    announcing: Option<Announcing>,
    listener: Option<Listener>,
    listed: Vec<NearbyZone>,
    next_listing: Time,
}

struct Announcing {
    provider: Callable,
    /// The provider's last answer, which the thread repeats while the game is blocked.
    zones: Arc<Mutex<Vec<LanAnnounce>>>,
    /// Started once the provider has answered. The error is kept until the game has heard it.
    announcer: Option<Result<Announcer, Option<String>>>,
    next_round: Time,
    /// The last fault in the provider's answer, so that it is reported once.
    complaint: Option<String>,
}

#[godot_api]
impl INode for LanDiscoveryNode {
    fn on_notification(&mut self, what: NodeNotification) {
        self.ticker.notify(what, || self.base_mut());
        // Outside the tree the provider isn't asked, and its last answer must not go on for ever.
        if let (NodeNotification::EXIT_TREE, Some(announcing)) = (what, &self.announcing) {
            announcing.replace_zones(Vec::new());
        }
    }
}

#[godot_api]
impl LanDiscoveryNode {
    /// The default `port`.
    #[constant]
    const PORT: i64 = LAN_PORT as i64;
    /// The most entries in `zones`.
    #[constant]
    const MAX_ZONES: i64 = MAX_ZONES as i64;

    /// A zone has appeared, changed or gone. A change of `last_seen_s` alone doesn't count.
    #[signal]
    fn zones_changed();
    /// No announcement can be sent. It comes once each time that announcing stops working.
    #[signal]
    fn announce_failed(text: GString);

    /// Announces each entry of what `provider` returns, at once and then every second. Entries are
    /// shaped as in `LocalServer.zones_info`, and only `code` and `port` are needed.
    #[func(gd_self)]
    fn start_announcing(mut this: Gd<Self>, provider: Callable) {
        this.bind_mut().announcing = Some(Announcing {
            provider,
            zones: Arc::default(),
            announcer: None,
            next_round: 0.0,
            complaint: None,
        });
        this.bind().ticker.set_running(true);
        Self::announce_now(this);
    }

    /// Asks the provider and announces, without waiting for the next second.
    #[func(gd_self)]
    fn announce_now(mut this: Gd<Self>) {
        let Some(provider) = this.bind().announcing.as_ref().map(|current| current.provider.clone()) else {
            return;
        };
        let answer =
            if provider.is_valid() { provider.callv(&VarArray::new()) } else { VarArray::new().to_variant() };
        if !this.is_instance_valid() {
            return;
        }
        let node = &mut *this.bind_mut();
        let (zones, complaint) = read_answer(&answer, &string_of(&node.game_version));
        let Some(announcing) = &mut node.announcing else { return };
        if let Some(cause) = complaint.as_ref().filter(|_| complaint != announcing.complaint) {
            godot_warn!("LanDiscovery: {cause}");
        }
        announcing.complaint = complaint;
        announcing.next_round = clock::now() + ANNOUNCE_INTERVAL_S;
        announcing.replace_zones(zones);
        match &announcing.announcer {
            Some(Ok(announcer)) => announcer.announce_now(),
            Some(Err(_)) => {}
            None => {
                let zones = announcing.zones.clone();
                let started = audience(&node.broadcast_address, node.port).and_then(|audience| {
                    let repeat = move || zones.lock().map(|zones| zones.clone()).unwrap_or_default();
                    Announcer::start(audience, repeat).map_err(|error| error.to_string())
                });
                announcing.announcer = Some(started.map_err(Some));
            }
        }
    }

    /// Others drop the zones from their lists within 3 s.
    #[func]
    fn stop_announcing(&mut self) {
        self.announcing = None;
    }

    /// Whether `start_announcing` is in force.
    #[func]
    fn is_announcing(&self) -> bool {
        self.announcing.is_some()
    }

    /// Starts to fill `zones`. Returns false if the port can't be used. Games may share it.
    #[func]
    fn start_listening(&mut self) -> bool {
        if self.listener.is_none() {
            let warn = |cause: &String| godot_warn!("LanDiscovery.start_listening: {cause}");
            self.listener = listen(self.port).inspect_err(warn).ok();
            self.ticker.set_running(true);
        }
        self.listener.is_some()
    }

    /// Frees the port and empties `zones`.
    #[func(gd_self)]
    fn stop_listening(mut this: Gd<Self>) {
        this.bind_mut().listener = None;
        Self::list(this);
    }

    /// Whether `start_listening` is in force.
    #[func]
    fn is_listening(&self) -> bool {
        self.listener.is_some()
    }
}

impl LanDiscoveryNode {
    fn tick(mut this: Gd<Self>) {
        let now = clock::now();
        if this.bind().announcing.as_ref().is_some_and(|announcing| announcing.next_round <= now) {
            Self::announce_now(this.clone());
            if !this.is_instance_valid() {
                return;
            }
        }
        let mut node = this.bind_mut();
        let failure = match node.announcing.as_mut().and_then(|announcing| announcing.announcer.as_mut()) {
            Some(Ok(announcer)) => announcer.poll_failure(),
            Some(Err(unheard)) => unheard.take(),
            None => None,
        };
        let (is_due, has_work) =
            (node.next_listing <= now, node.announcing.is_some() || node.listener.is_some());
        if !has_work {
            node.ticker.set_running(false);
        }
        drop(node);
        if let Some(cause) = failure {
            godot_warn!("LanDiscovery: {cause}");
            this.signals().announce_failed().emit(&text(&cause));
        }
        if is_due && this.is_instance_valid() {
            Self::list(this);
        }
    }

    fn list(mut this: Gd<Self>) {
        let mut node = this.bind_mut();
        node.next_listing = clock::now() + LIST_INTERVAL_S;
        let read = |listener: &Listener| listener.read(|directory| directory.zones().to_vec());
        let zones = node.listener.as_ref().map(read).unwrap_or_default();
        if zones == node.listed {
            return;
        }
        let looks_the_same = zones.len() == node.listed.len()
            && zones.iter().zip(&node.listed).all(|(new, old)| new.looks_like(old));
        if !looks_the_same || node.zones.len() != zones.len() {
            let version = string_of(&node.game_version);
            node.zones = zones.iter().map(|zone| describe_nearby(zone, &version).to_variant()).collect();
        }
        let lead_s = engine::clock_lead_s();
        for (entry, zone) in node.zones.iter_shared().zip(&zones) {
            if let Ok(mut entry) = entry.try_to::<VarDictionary>() {
                entry.set("last_seen_s", ((zone.heard_at - lead_s) * 1000.0).floor() / 1000.0);
            }
        }
        node.listed = zones;
        drop(node);
        if !looks_the_same {
            this.signals().zones_changed().emit();
        }
    }
}

impl Announcing {
    fn replace_zones(&self, zones: Vec<LanAnnounce>) {
        *self.zones.lock().expect("nothing panics under this lock") = zones;
    }
}

pub fn audience(broadcast_address: &GString, port: i64) -> Result<Audience, String> {
    let address =
        engine::parse_ip(broadcast_address).map_err(|cause| format!("broadcast_address: {cause}"))?;
    Ok(Audience { address, port: engine::parse_port(port)? })
}

pub fn listen(port: i64) -> Result<Listener, String> {
    Listener::start(engine::parse_port(port)?)
        .map_err(|error| format!("cannot listen on UDP port {port}: {error}"))
}

/// An entry of `zones_info`. Deltaplan relies on the exact keys of a zone without a password.
pub fn describe(zone: &LanAnnounce) -> VarDictionary {
    let mut entry = vdict! {
        "code" => &text(&zone.code),
        "host_name" => &text(&zone.host_name),
        "address" => &text(&zone.address),
        "port" => zone.port,
        "game_version" => &text(&zone.game_version),
        "pilots_count" => zone.pilots_count,
    };
    if zone.addon_needs_password {
        entry.set("needs_password", true);
    }
    entry
}

fn describe_nearby(zone: &NearbyZone, own_version: &str) -> VarDictionary {
    let mut entry = describe(&zone.announcement);
    entry.set("address", &text(&zone.address.to_string()));
    entry.set("same_version", zone.announcement.game_version == own_version);
    entry
}

/// The usable entries of a provider's answer, and the first fault among the others.
fn read_answer(answer: &Variant, game_version: &str) -> (Vec<LanAnnounce>, Option<String>) {
    let Some(entries) = as_list(answer) else {
        return (Vec::new(), Some(format!("the provider must return an Array, not {}", type_name(answer))));
    };
    let read: Vec<_> = entries.iter().take(MAX_ZONES).map(|entry| read_entry(entry, game_version)).collect();
    let complaint = read.iter().find_map(|entry| entry.as_ref().err());
    let complaint = complaint.map(|cause| format!("an entry of the provider's is not announced: {cause}"));
    (read.into_iter().flatten().collect(), complaint)
}

fn read_entry(entry: &Variant, game_version: &str) -> Result<LanAnnounce, String> {
    let contract = Contract::built_in();
    let entry: AnyDictionary =
        entry.try_to().map_err(|_| format!("it is {}, not a Dictionary", type_name(entry)))?;
    let message = contract.index_of("LanAnnounce");
    let body = message_of(contract, message, &entry).map_err(|error| error.to_string())?;
    let mut zone = json::announcement(contract, body).map_err(|error| error.to_string())?;
    zone.addon_needs_password = entry.get("needs_password").is_some_and(|value| value.booleanize());
    if zone.host_name.is_empty() {
        let names =
            ["USER", "USERNAME"].map(|variable| string_of(&Os::singleton().get_environment(variable)));
        zone.host_name = names.into_iter().find(|name| !name.is_empty()).unwrap_or_default();
    }
    if zone.game_version.is_empty() {
        game_version.clone_into(&mut zone.game_version);
    }
    Ok(zone)
}

//! `NetPilotsNode`.

mod followers;
mod values;

use std::rc::Rc;

use deltaplan_core::flight::{PilotEvent, Track};
use godot::classes::notify::NodeNotification;
use godot::prelude::*;

use crate::client::Core;
use crate::convert::{string_of, text, texts};
use crate::engine::{self, OrNull, or_report};
use crate::ticker::Ticker;
use crate::zone::NetZoneNode;
use followers::Followers;

/// Sends this pilot's state and the leader's bots, and shows everyone else smoothly. The autoload
/// `NetPilots` extends it.
#[derive(GodotClass)]
#[class(base=Node)]
pub struct NetPilotsNode {
    base: Base<Node>,
    /// The zone to use instead of the autoload `NetZone`.
    #[export]
    #[var(get, set)]
    zone_node: PhantomVar<Option<Gd<NetZoneNode>>>,
    zone: Option<Gd<NetZoneNode>>,
    /// The client whose pilots scripts have been told of, until the last of them is lost.
    shown: Option<Rc<Core>>,
    /// The zone's `terms_as_leader` at the last `bots_inherited`.
    term: u32,
    followers: Followers,
    ticker: Ticker,
}

#[godot_api]
impl INode for NetPilotsNode {
    fn init(base: Base<Node>) -> Self {
        let ticker = engine::prepare(&base, engine::PILOTS_PRIORITY, Self::show);
        ticker.set_running(true);
        Self {
            base,
            zone_node: PhantomVar::default(),
            zone: None,
            shown: None,
            term: 0,
            followers: Followers::default(),
            ticker,
        }
    }

    fn on_notification(&mut self, what: NodeNotification) {
        self.ticker.notify(what, || self.base_mut());
    }
}

#[godot_api]
impl NetPilotsNode {
    /// A pilot or a bot can be sampled from now on. The leader's own bots appear too.
    #[signal]
    fn pilot_appeared(id: GString, is_bot: bool);
    /// A pilot's phase, name, wing or colours have changed, or they are away or back.
    #[signal]
    fn pilot_changed(id: GString);
    /// A pilot has left or been silent for 5 s, or a bot has been removed.
    #[signal]
    fn pilot_lost(id: GString);
    /// This game has become the leader, and must fly these bots on. Each is as `sample` gives it.
    /// For a zone's creator the list is empty.
    #[signal]
    fn bots_inherited(bots: VarArray);

    /// Uses `zone` instead of the autoload `NetZone`.
    #[func]
    fn setup(&mut self, zone: Option<Gd<NetZoneNode>>) {
        self.watch(zone);
        self.ticker.set_running(true);
    }

    /// Call it every frame. The newest state goes out 10 times a second. `phase` is a name such as
    /// `FLY`, and `colors` is null, a Color, or a Dictionary of `hueDeg`, `sat` and `value`.
    #[func]
    fn set_local_state(
        &mut self,
        pos: Vector3,
        rot: Quaternion,
        vel: Vector3,
        phase: Variant,
        wing: GString,
        #[opt(default = OrNull::default())] colors: OrNull,
    ) -> bool {
        let Some(core) = self.core() else { return false };
        let state = values::pose_of(pos, rot, vel).and_then(|pose| {
            values::state_of(&core.dictionaries, pose, &phase, (&GString::new(), &wing), &colors.0)
        });
        let set = |state| core.driver.with(|client, now| client.set_local_state(now, Some(state)));
        or_report("NetPilots.set_local_state", state.map(set).map(|()| true))
    }

    /// Stops sending this pilot's state. Others lose the pilot after 5 s.
    #[func]
    fn clear_local_state(&mut self) {
        self.core().iter().for_each(|core| core.driver.with(|client, now| client.set_local_state(now, None)));
    }

    /// Fields of the game's own that ride along with this pilot's state, up to 1000 bytes as JSON.
    /// Others read them in a sample's `extra`.
    #[func]
    fn set_local_extra(&mut self, extra: Variant) -> bool {
        let Some(core) = self.core() else { return false };
        let set = |extra| core.driver.read(|client, _| client.set_local_extra(extra));
        or_report(
            "NetPilots.set_local_extra",
            values::extra_of(&core.dictionaries, &extra).map(set).map(|()| true),
        )
    }

    /// The same as `set_local_state`, for a bot. Returns false unless this game is the leader.
    #[func]
    #[allow(clippy::too_many_arguments, reason = "a script's call, made for each bot in each frame")]
    fn send_bot_state(
        &mut self,
        bot_id: GString,
        pos: Vector3,
        rot: Quaternion,
        vel: Vector3,
        phase: Variant,
        name: GString,
        wing: GString,
        #[opt(default = OrNull::default())] colors: OrNull,
    ) -> bool {
        let Some(core) = self.core() else { return false };
        let sent = values::pose_of(pos, rot, vel)
            .and_then(|pose| values::state_of(&core.dictionaries, pose, &phase, (&name, &wing), &colors.0))
            .and_then(|state| {
                core.driver.with(|client, now| client.set_bot_state(now, &string_of(&bot_id), state))
            });
        or_report("NetPilots.send_bot_state", sent)
    }

    /// The same as `set_local_extra`, for a bot that `send_bot_state` has been called for.
    #[func]
    fn set_bot_extra(&mut self, bot_id: GString, extra: Variant) -> bool {
        let Some(core) = self.core() else { return false };
        let set = |extra| core.driver.read(|client, _| client.set_bot_extra(&string_of(&bot_id), extra));
        or_report("NetPilots.set_bot_extra", values::extra_of(&core.dictionaries, &extra).map(set))
    }

    /// Removes a bot for everyone, if this game is the leader. Silence never does.
    #[func]
    fn remove_bot(&mut self, bot_id: GString) {
        let id = string_of(&bot_id);
        self.core().iter().for_each(|core| core.driver.with(|client, now| client.remove_bot(now, &id)));
    }

    /// The other pilots and the bots, in order of appearance.
    #[func]
    fn get_pilot_ids(&self) -> VarArray {
        let ids = |core: &Rc<Core>| {
            core.driver.read(|client, _| texts(client.tracks().shown().iter().map(|track| &track.id)))
        };
        self.shown.as_ref().map(ids).unwrap_or_default()
    }

    /// True from `pilot_appeared` to `pilot_lost`.
    #[func]
    fn has_pilot(&self, id: GString) -> bool {
        self.read_track(&id, |_, _, _| true)
    }

    /// Whether that id is a bot's.
    #[func]
    fn is_bot(&self, id: GString) -> bool {
        self.read_track(&id, |_, track, _| track.is_bot)
    }

    /// The pilot as shown now: `id`, `pos`, `rot`, `vel`, `phase`, `name`, `wing`, `colors`, `is_bot`,
    /// `away`, `extra`, the zone time `t` of the pose, and `mode` (`interp`, `extrap` or `hold`).
    /// Empty for an unknown id.
    #[func]
    fn sample(&self, id: GString) -> VarDictionary {
        self.read_track(&id, |core, track, time| values::describe(&core.dictionaries, track, time))
    }

    /// Sets the node's global position and rotation to the pilot's in every frame, until the node is
    /// freed. It keeps the scale that it has now. This is far cheaper than `sample`.
    #[func]
    fn follow(&mut self, id: GString, node: Option<Gd<Node3D>>) {
        match node {
            Some(node) => self.followers.add(string_of(&id), node),
            None => godot_error!("NetPilots.follow: the node is null"),
        }
    }

    /// Leaves that pilot's nodes where they are.
    #[func]
    fn unfollow(&mut self, id: GString) {
        self.followers.remove(&string_of(&id));
    }

    #[func]
    fn get_zone_node(&self) -> Option<Gd<NetZoneNode>> {
        engine::alive(&self.zone)
    }

    #[func]
    fn set_zone_node(&mut self, zone: Option<Gd<NetZoneNode>>) {
        self.setup(zone);
    }
}

impl NetPilotsNode {
    fn watch(&mut self, zone: Option<Gd<NetZoneNode>>) {
        if let Some(mut zone) = zone.clone() {
            let watchers = &mut zone.bind_mut().watchers;
            watchers.retain(|ticker| *ticker != self.ticker && ticker.exists());
            watchers.push(self.ticker);
        }
        (self.zone, self.term) = (zone, 0);
    }

    /// The zone of `setup`, or else the autoload.
    fn live_zone(&mut self) -> Option<Gd<NetZoneNode>> {
        if self.zone.is_none() {
            self.watch(engine::autoload("NetZone"));
        }
        engine::alive(&self.zone)
    }

    /// The client to write to, also outside a zone: a state or extras may be set before entering.
    fn core(&mut self) -> Option<Rc<Core>> {
        let zone = self.live_zone()?;
        let zone = zone.bind();
        zone.active_core().or_else(|| Some(zone.live_client()?.bind().core.clone()))
    }

    fn read_track<T: Default>(&self, id: &GString, read: impl FnOnce(&Core, &Track, f64) -> T) -> T {
        let Some(core) = &self.shown else { return T::default() };
        core.driver.read(|client, now| {
            let track = client.tracks().get(&string_of(id));
            track.map(|track| read(core, track, client.zone_time(now))).unwrap_or_default()
        })
    }

    /// One frame's work.
    fn show(mut this: Gd<Self>) {
        let mut node = this.bind_mut();
        let zone = node.live_zone();
        let zone = zone.as_ref().map(Gd::bind).filter(|zone| zone.view.is_inside());
        let (current, term) = zone.map_or((None, None), |zone| {
            (zone.active_core(), zone.view.is_leader().then_some(zone.terms_as_leader))
        });
        let Some(core) = node.shown.clone().or(current.clone()) else {
            return node.ticker.set_running(false);
        };
        let is_current = current.is_some_and(|current| Rc::ptr_eq(&current, &core));
        let (events, poses) = core.driver.read(|client, now| {
            let events = client.poll_pilot_events(now);
            if events.as_ref().is_some_and(|events| !events.is_empty()) {
                node.followers.rebind();
            }
            (events, node.followers.poses(client.tracks(), client.zone_time(now)))
        });
        let inherits = is_current && events.is_some() && term.is_some_and(|term| term != node.term);
        node.term = term.filter(|_| inherits).unwrap_or(node.term);
        node.shown = (is_current || events.is_none()).then(|| core.clone());
        drop(node);

        poses.into_iter().for_each(|(follower, pose)| follower.move_to(pose));
        let events = events.unwrap_or_default();
        let has_newcomers = events.iter().any(|event| matches!(event, PilotEvent::Appeared { .. }));
        for event in events {
            if !this.is_instance_valid() {
                return;
            }
            match event {
                PilotEvent::Appeared { id, is_bot } => {
                    this.signals().pilot_appeared().emit(&text(&id), is_bot)
                }
                PilotEvent::Changed(id) => this.signals().pilot_changed().emit(&text(&id)),
                PilotEvent::Lost(id) => this.signals().pilot_lost().emit(&text(&id)),
            }
        }
        if has_newcomers && this.is_instance_valid() {
            // Their nodes were made just now, and must not be drawn at the origin for a frame.
            let poses = core
                .driver
                .read(|client, now| this.bind_mut().followers.poses(client.tracks(), client.zone_time(now)));
            poses.into_iter().for_each(|(follower, pose)| follower.move_to(pose));
        }
        if inherits && this.is_instance_valid() {
            let bots = core.driver.read(|client, now| {
                let bots = client.tracks().shown().iter().filter(|track| track.is_bot);
                let describe =
                    |bot| values::describe(&core.dictionaries, bot, client.zone_time(now)).to_variant();
                bots.map(describe).collect::<VarArray>()
            });
            this.signals().bots_inherited().emit(&bots);
        }
    }
}

//! `NetPilotsNode`.

mod details;
mod flat;
mod followers;
mod frame;
mod placement;
mod reader;
mod values;

use std::rc::{Rc, Weak};

use deltaplan_link::Time;
use deltaplan_protocol::v1::PilotPhase;
use deltaplan_protocol::{PilotState, Pose};
use deltaplan_zone::client::poses::{FlightSettings, MAX_EXTRA_BUDGET, MAX_INTERPOLATED_KEYS, Sample, Track};
use godot::classes::node::PhysicsInterpolationMode;
use godot::classes::notify::NodeNotification;
use godot::prelude::*;

use crate::client::Core;
use crate::convert::{string_of, text, texts};
use crate::driver::Driver;
use crate::engine::{self, or_report};
use crate::ffi::OrNull;
use crate::ticker::Ticker;
use crate::zone::NetZoneNode;
use details::{Arguments, LastDetails};
use followers::Followers;
use reader::Reader;

/// Sends this pilot's state and the leader's bots, and shows everyone else smoothly. The autoload
/// `NetPilots` extends it.
#[derive(GodotClass)]
#[class(init, base=Node)]
pub struct NetPilotsNode {
    base: Base<Node>,
    #[init(val = engine::prepare(&base, engine::PILOTS_PRIORITY, frame::show))]
    ticker: Ticker,
    /// The zone to use instead of the autoload `NetZone`.
    #[export]
    #[var(get, set)]
    zone_node: PhantomVar<Option<Gd<NetZoneNode>>>,
    /// Where the scene's origin lies in the zone. Every position that this node takes or gives is relative to it.
    /// Followers move to match before the frame is drawn.
    #[export]
    #[var(get, set)]
    origin: PhantomVar<Vector3>,
    /// Up to 16 keys of extras that are shown in step with the pose, as `pilotRel` always is. Their values are
    /// numbers, Vector3s or Quaternions.
    #[export]
    #[var(get, set)]
    interpolated_extras: PhantomVar<PackedStringArray>,
    /// Bytes of JSON a second for this pilot's extras. Default 2000. Past it, changes wait and the pose doesn't.
    #[export(range = (0.0, 20000.0, 1.0, suffix = "B/s"))]
    #[var(get, set)]
    extra_budget: PhantomVar<i64>,
    /// Whether the bots that this game flies are among the pilots that it is shown. Default true.
    #[export]
    #[var(get, set)]
    list_own_bots: PhantomVar<bool>,
    /// Seconds after which a bot that nobody flies is lost. Default 0, which keeps it.
    #[export(range = (0.0, 60.0, or_greater, suffix = "s"))]
    #[var(get, set)]
    bot_timeout_s: PhantomVar<f64>,

    settings: FlightSettings,
    /// The client that has those settings.
    configured: Weak<Core>,
    zone: Option<Gd<NetZoneNode>>,
    /// The client whose pilots have appeared to scripts. It is kept until the last of them is lost.
    shown: Option<Rc<Core>>,
    /// The zone's `terms_as_leader` at the last `bots_inherited`.
    term: u32,
    followers: Followers,
    last_details: LastDetails,
    reader: Reader,
    #[init(val = "pilot_extra_changed".into())]
    extra_signal: StringName,
    budget_reported_at: Option<Time>,
}

#[godot_api]
impl INode for NetPilotsNode {
    fn on_notification(&mut self, what: NodeNotification) {
        self.ticker.notify(what, || self.base_mut());
        if what == NodeNotification::ENTER_TREE {
            self.ticker.set_running(true);
        }
    }
}

#[godot_api]
impl NetPilotsNode {
    /// A pilot or a bot can be sampled from now on. The leader's own bots appear too, with `list_own_bots`.
    #[signal]
    fn pilot_appeared(id: GString, is_bot: bool);
    /// A pilot's phase, name, wing or colours have changed, or they are away or back.
    #[signal]
    fn pilot_changed(id: GString);
    /// One of a pilot's extras has a new value, or is removed if that is null. It is the newest value, also of an
    /// interpolated key.
    #[signal]
    fn pilot_extra_changed(id: GString, key: GString, value: Variant);
    /// These keys of this pilot's extras change too much for `extra_budget`. It comes at most every 5 s.
    #[signal]
    fn extra_budget_exceeded(keys: VarArray);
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
        let arguments = Arguments { bot_id: None, phase, name: GString::new(), wing, colors: colors.0 };
        let set = values::pose_of(pos, rot, vel).and_then(|pose| self.set_state(arguments, pose));
        or_report("NetPilots.set_local_state", set)
    }

    /// The same for a 2D game: it sends the node's global position and rotation, and `velocity` in pixels a second. In a
    /// sample, 25 pixels are one unit along x and y.
    #[func]
    fn set_local_state_2d(
        &mut self,
        node: Option<Gd<Node2D>>,
        velocity: Vector2,
        #[opt(default = OrNull::default())] colors: OrNull,
    ) -> bool {
        let (phase, wing) = ((PilotPhase::Fly as i32).to_variant(), GString::new());
        let arguments = Arguments { bot_id: None, phase, name: GString::new(), wing, colors: colors.0 };
        let pose =
            node.ok_or_else(|| "the node is null".to_owned()).and_then(|node| flat::pose_of(&node, velocity));
        or_report("NetPilots.set_local_state_2d", pose.and_then(|pose| self.set_state(arguments, pose)))
    }

    /// Stops sending this pilot's state. Others lose the pilot after 5 s.
    #[func]
    fn clear_local_state(&mut self) {
        let Some(core) = self.core() else { return };
        core.driver.with(|client, now| client.set_local_state(now, None));
    }

    /// Fields of the game's own that ride along with this pilot's state, up to 1000 bytes as JSON.
    /// Others read them in a sample's `extra`. Call it as often as you like: only changed keys cost more.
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
        let arguments = Arguments { bot_id: Some(bot_id), phase, name, wing, colors: colors.0 };
        let sent = values::pose_of(pos, rot, vel).and_then(|pose| self.set_state(arguments, pose));
        or_report("NetPilots.send_bot_state", sent)
    }

    /// The same as `set_local_extra`, for a bot that `send_bot_state` has been called for.
    #[func]
    fn set_bot_extra(&mut self, bot_id: GString, extra: Variant) -> bool {
        let Some(core) = self.core() else { return false };
        let set = |extra| core.driver.read(|client, _| client.set_bot_extra(&string_of(&bot_id), extra));
        or_report("NetPilots.set_bot_extra", values::extra_of(&core.dictionaries, &extra).map(set))
    }

    /// Removes a bot for everyone, if this game is the leader. Silence does that only with `bot_timeout_s`.
    #[func]
    fn remove_bot(&mut self, bot_id: GString) {
        let Some(core) = self.core() else { return };
        core.driver.with(|client, now| client.remove_bot(now, &string_of(&bot_id)));
    }

    /// The same for every bot of the zone, listed or not.
    #[func]
    fn remove_all_bots(&mut self) {
        let Some(core) = self.core() else { return };
        core.driver.with(|client, now| {
            let ids: Vec<String> = client.tracks().bots().map(|bot| bot.id.clone()).collect();
            ids.iter().for_each(|id| client.remove_bot(now, id));
        });
    }

    /// The other pilots and the bots, in order of appearance.
    #[func]
    fn get_pilot_ids(&self) -> VarArray {
        let ids = |core: &Rc<Core>| {
            core.driver.read(|client, _| texts(client.tracks().shown().map(|track| &track.id)))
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
        self.read_track(&id, |core, track, time| {
            values::describe(&core.dictionaries, track, track.sample(time))
        })
    }

    /// The same for any zone time of the last 4.8 s, with no delay and no smoothing. The present has the `mode`
    /// `extrap`: it is a guess, until the pilot's next states have come.
    #[func]
    fn sample_at(&self, id: GString, zone_time: f64) -> VarDictionary {
        if !zone_time.is_finite() {
            return or_report("NetPilots.sample_at", Err("zone_time must be finite"));
        }
        self.read_track(&id, |core, track, _| {
            values::describe(&core.dictionaries, track, track.sample_at(zone_time))
        })
    }

    /// The pilot's position and rotation in this frame, as `follow` sets them. The identity for an unknown id.
    #[func]
    fn get_pose(&mut self, id: GString) -> Transform3D {
        values::transform_of(self.read_frame(id).map(|sample| sample.pose).unwrap_or_default())
    }

    /// The pilot's velocity in this frame. Zero for an unknown id.
    #[func]
    fn get_velocity(&mut self, id: GString) -> Vector3 {
        self.read_frame(id).map_or(Vector3::ZERO, |sample| values::vector_of(sample.pose.vel))
    }

    /// The pilot's phase in this frame, such as `FLY`. Empty for an unknown id.
    #[func]
    fn get_phase(&mut self, id: GString) -> GString {
        let found = self.read_frame(id).zip(self.shown.as_ref());
        found.map(|(sample, core)| self.reader.phase_name(core, sample.phase)).unwrap_or_default()
    }

    /// One of the pilot's extras in this frame, as `sample` gives it, or else `default`.
    #[func]
    fn get_extra(
        &self,
        id: GString,
        key: GString,
        #[opt(default = OrNull::default())] default: OrNull,
    ) -> Variant {
        let key = string_of(&key);
        let value = self.read_track(&id, |core, track, _| {
            let value = track.extras.at(&key, track.sample(self.reader.time()).t)?;
            Some(values::extra_value(&core.dictionaries, &key, &value))
        });
        value.unwrap_or(default.0)
    }

    /// The same for a vector such as `pilotRel`, with no Dictionary. Zero if the pilot has no such vector.
    #[func]
    fn get_extra_vector(&self, id: GString, key: GString) -> Vector3 {
        let read =
            |track: &Track| track.extras.vector_at(&string_of(&key), track.sample(self.reader.time()).t);
        self.read_track(&id, |_, track, _| read(track)).map_or(Vector3::ZERO, values::vector_of)
    }

    /// Sets a Node2D's or a Node3D's global position and rotation to the pilot's in every frame, until the node is freed.
    /// Its scale stays the game's, and its physics interpolation is off meanwhile.
    #[func(gd_self)]
    fn follow(mut this: Gd<Self>, id: GString, node: Option<Gd<Node>>) {
        let Some(mut node) = node else { return godot_error!("NetPilots.follow: the node is null") };
        if !node.is_class("Node2D") && !node.is_class("Node3D") {
            return godot_error!(
                "NetPilots.follow: the node must be a Node2D or a Node3D, not a {}",
                node.get_class()
            );
        }
        this.bind_mut().followers.add(string_of(&id), &node);
        // The pose is that of the frame. The engine would draw the node between two physics ticks instead.
        node.set_physics_interpolation_mode(PhysicsInterpolationMode::OFF);
    }

    /// Leaves that pilot's nodes where they are.
    #[func(gd_self)]
    fn unfollow(mut this: Gd<Self>, id: GString) {
        let followers = this.bind_mut().followers.remove(&string_of(&id));
        followers.iter().for_each(|follower| follower.release());
    }

    #[func]
    fn get_origin(&self) -> Vector3 {
        values::vector_of(self.settings.origin)
    }

    #[func]
    fn set_origin(&mut self, origin: Vector3) {
        if !origin.is_finite() {
            return godot_error!("NetPilots.origin must be finite");
        }
        self.change_settings(|settings| settings.origin = origin.to_array().into());
        // It is deferred, because a move may run scripts and a setter keeps the node borrowed.
        if self.shown.is_some() {
            self.base_mut().call_deferred("_move_followers", &[]);
        }
    }

    #[func(gd_self)]
    fn _move_followers(mut this: Gd<Self>) {
        frame::move_again(&mut this);
    }

    #[func]
    fn get_interpolated_extras(&self) -> PackedStringArray {
        self.settings.interpolated_keys.iter().map(|key| text(key)).collect()
    }

    #[func]
    fn set_interpolated_extras(&mut self, keys: PackedStringArray) {
        if keys.len() > MAX_INTERPOLATED_KEYS {
            return godot_error!("NetPilots.interpolated_extras takes at most {MAX_INTERPOLATED_KEYS} keys");
        }
        self.change_settings(|it| it.interpolated_keys = keys.as_slice().iter().map(string_of).collect());
    }

    #[func]
    fn get_extra_budget(&self) -> i64 {
        self.settings.extra_budget as i64
    }

    #[func]
    fn set_extra_budget(&mut self, bytes_per_s: i64) {
        self.change_settings(|it| it.extra_budget = (bytes_per_s as f64).clamp(0.0, MAX_EXTRA_BUDGET));
    }

    #[func]
    fn get_list_own_bots(&self) -> bool {
        self.settings.lists_own_bots
    }

    #[func]
    fn set_list_own_bots(&mut self, enabled: bool) {
        self.change_settings(|settings| settings.lists_own_bots = enabled);
    }

    #[func]
    fn get_bot_timeout_s(&self) -> f64 {
        self.settings.bot_timeout_s.unwrap_or_default()
    }

    #[func]
    fn set_bot_timeout_s(&mut self, seconds: f64) {
        self.change_settings(|settings| settings.bot_timeout_s = (seconds > 0.0).then_some(seconds));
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
        self.zone = zone;
        self.term = 0;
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
        let core = zone.active_core().or_else(|| Some(zone.live_client()?.bind().core.clone()))?;
        self.configure(&core);
        Some(core)
    }

    fn configure(&mut self, core: &Rc<Core>) {
        if self.configured.as_ptr() != Rc::as_ptr(core) {
            core.driver.read(|client, _| client.configure_flight(&self.settings));
            self.configured = Rc::downgrade(core);
        }
    }

    fn change_settings(&mut self, change: impl FnOnce(&mut FlightSettings)) {
        change(&mut self.settings);
        self.reader.forget();
        if let Some(core) = self.configured.upgrade() {
            core.driver.read(|client, _| client.configure_flight(&self.settings));
        }
    }

    /// `Ok(false)` means that there is no client, or that the state is a bot's and this game doesn't lead.
    fn set_state(&mut self, arguments: Arguments, pose: Pose) -> Result<bool, String> {
        // Asking the zone for its client would cost more than all of `set_pose`.
        let Some(core) = self.shown.clone().or_else(|| self.core()) else { return Ok(false) };
        let details = self.last_details.convert(&core.dictionaries, arguments)?;
        self.reader.forget();
        if core
            .driver
            .read(|client, now| client.set_pose(now, details.bot_id.as_deref(), &details.state, pose))
        {
            return Ok(true);
        }
        let (mut state, bot_id) = (PilotState::clone(&details.state), details.bot_id.clone());
        let Some(core) = self.core() else { return Ok(false) };
        state.set_pose(pose);
        core.driver.with(|client, now| match bot_id {
            Some(id) => client.set_bot_state(now, &id, state),
            None => {
                client.set_local_state(now, Some(state));
                Ok(true)
            }
        })
    }

    fn read_frame(&mut self, id: GString) -> Option<Sample> {
        self.reader.sample(self.shown.as_ref()?, &id)
    }

    fn read_track<T: Default>(&self, id: &GString, read: impl FnOnce(&Core, &Track, f64) -> T) -> T {
        let Some(core) = &self.shown else { return T::default() };
        core.driver.read(|client, now| {
            let track = client.tracks().get(&string_of(id));
            track.map(|track| read(core, track, client.zone_time(now))).unwrap_or_default()
        })
    }
}

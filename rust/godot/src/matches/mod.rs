//! `NetMatchNode`: what scripts see of it.

mod calls;
mod display;
mod driver;
mod effects;
mod guest;
mod history;
mod replay;
mod rulebook;
mod rules;
mod services;
mod testing;
mod values;
mod watch;
mod worker;

use deltaplan_link::Refusal;
use deltaplan_matches::Reason;
use deltaplan_protocol::MAX_MEMBERS;
use deltaplan_protocol::matches::{HistoryQuery, LadderQuery, Phase, Search, call};
use godot::classes::Script;
use godot::classes::notify::NodeNotification;
use godot::prelude::*;

use crate::convert::{as_list, string_of, text, tree_of};
use crate::driver::Driver as _;
use crate::engine;
use crate::ffi::OrNull;
use crate::outcome;
use crate::ticker::Ticker;
use crate::zone::NetZoneNode;
use calls::Calls;
use display::Display;
use driver::Driver;
use replay::NetReplay;

const RULES_SETTING: &str = "deltaplan_net/rules";

/// Plays matches whose rules are a `NetMatchRules` script, in a zone or offline. The autoload `NetMatch` extends it.
///
/// One process runs the rules: a player's game, or a server's worker. All send commands and show views, and the match
/// goes on if that process is lost.
#[derive(GodotClass)]
#[class(init, base=Node)]
pub struct NetMatchNode {
    base: Base<Node>,
    #[init(val = engine::prepare(&base, engine::MATCH_PRIORITY, driver::tick))]
    ticker: Ticker,
    /// `none`, `lobby`, `loading`, `running`, `recovering`, `finished` or `aborted`.
    #[var(get, no_set)]
    phase: PhantomVar<GString>,
    /// The name of the match's rules, or empty.
    #[var(get, no_set)]
    rules_name: PhantomVar<GString>,
    /// 32 hex digits that name the match in a server's routes, or empty.
    #[var(get, no_set)]
    match_id: PhantomVar<GString>,
    /// Whether a worker runs the match, and not a player's game.
    #[var(get, no_set)]
    is_on_worker: PhantomVar<bool>,
    /// Whether only those whom the server knows get a slot: by `set_player` or by `set_ticket`.
    #[var(get, no_set)]
    needs_ticket: PhantomVar<bool>,
    /// Whether the match has come from a rated queue, and so changes its players' ratings.
    #[var(get, no_set)]
    is_rated: PhantomVar<bool>,
    /// Whether a `find_match` is under way.
    #[var(get, no_set)]
    is_searching: PhantomVar<bool>,
    /// Whether the server's database is down or full. The match goes on, but nothing is saved and no result comes.
    #[var(get, no_set)]
    is_storage_down: PhantomVar<bool>,
    /// Whether this process was started with `--match-worker`, and so has no player.
    #[var(get, no_set)]
    is_worker: PhantomVar<bool>,
    /// What the match was opened with. It is read-only.
    #[var(get, no_set)]
    options: PhantomVar<VarDictionary>,
    /// The players by slot, or in the lobby all who could play. Each has `id`, `name`, `presence`, `is_ready`,
    /// `is_computer`, `choice`, `last_slot`, and the `player_id` from a ticket.
    #[var(get, no_set)]
    players: PhantomVar<Array<VarDictionary>>,
    /// This game's slot. It is -1 in the lobby and for a spectator. Offline, write it to play another slot.
    #[var(get, set, usage_flags = [NONE])]
    slot: PhantomVar<i64>,
    /// What this game may see of the state. It is read-only, and empty before the start.
    #[var(get, no_set)]
    view: PhantomVar<VarDictionary>,
    /// The match time that `view` shows, in seconds.
    #[var(get, no_set)]
    view_time: PhantomVar<f64>,
    /// The rules' ticks in a second, or 0 without a match.
    #[var(get, no_set)]
    tick_rate: PhantomVar<i64>,
    /// How many commands had been accepted when `view` was made.
    #[var(get, no_set)]
    revision: PhantomVar<i64>,
    /// Counts the match's authorities from 1.
    #[var(get, no_set)]
    epoch: PhantomVar<i64>,
    /// What `finished` gave, or empty before that.
    #[var(get, no_set)]
    result: PhantomVar<VarDictionary>,
    /// The zone to use instead of the autoload `NetZone`.
    #[export]
    #[var(get, set)]
    zone_node: PhantomVar<Option<Gd<NetZoneNode>>>,
    /// Whether a match stays in `loading` until this game calls `finish_loading`, or the rules' time for it is up.
    #[export]
    hold_loading: bool,
    /// Whether the matches that this game opens are played twice, to find rules that aren't deterministic. It is slow.
    #[export]
    check_mode: bool,
    /// How many computer players take the slots that people leave free, in a lobby that this game leads, offline and in
    /// tests of rules.
    #[export(range = (0.0, 15.0))]
    computer_count: i64,

    driver: Driver,
    display: Display,
    calls: Calls,
    has_read_setting: bool,
}

#[godot_api]
impl INode for NetMatchNode {
    fn on_notification(&mut self, what: NodeNotification) {
        self.ticker.notify(what, || self.base_mut());
        if what == NodeNotification::ENTER_TREE {
            driver::subscribe(self);
            if !std::mem::replace(&mut self.has_read_setting, true) {
                if self.driver.start_worker() {
                    self.ticker.set_running(true);
                }
                let this = self.to_gd();
                let _reentrant = self.base_mut();
                Self::add_listed_rules(&this);
            }
        }
    }
}

#[godot_api]
impl NetMatchNode {
    /// `phase` has changed, or another match has begun.
    #[signal]
    fn phase_changed(phase: GString);
    /// `players` or `slot` has changed.
    #[signal]
    fn players_changed();
    /// The rules have made another `view`.
    #[signal]
    fn view_changed();
    /// The rules' `notify`. A game that is away misses it.
    #[signal]
    fn notified(name: GString, data: Variant);
    /// An accepted command of this game's will outlive the authority.
    #[signal]
    fn command_saved(id: i64);
    /// An accepted command was not yet saved when its authority was lost, and this is the next one's rejection.
    #[signal]
    fn command_undone(answer: VarDictionary);
    /// `is_storage_down` has changed.
    #[signal]
    fn storage_changed(is_storage_down: bool);
    /// The match's one result: `outcome`, `reason`, `places`, `scores`, `tick`, `hash`, and what the rules have added.
    #[signal]
    fn finished(result: VarDictionary);
    /// How a `find_match` stands, about once a second: `waiting_for`, `waited_s`, the `players` in the queue, and
    /// `usual_wait_s`, which is -1 if unknown. It waits for `players`, `friends`, a `worker`, a `penalty` or the `start`.
    #[signal]
    fn search_changed(status: VarDictionary);
    /// A call was turned down, or the rules have a fault. The text is for logs.
    #[signal]
    fn match_error(code: GString, text: GString);

    /// Uses `zone` instead of the autoload `NetZone`.
    #[func]
    fn setup(&mut self, zone: Option<Gd<NetZoneNode>>) {
        self.driver.set_zone(zone);
        driver::subscribe(self);
    }

    /// Makes a script that extends `NetMatchRules` known by the name in its `_info()`. Every game needs it.
    #[func(gd_self)]
    fn add_rules(mut this: Gd<Self>, script: Option<Gd<Script>>) -> bool {
        let book = rulebook::rulebook_of(script);
        if book.is_ok() {
            let mut node = this.bind_mut();
            node.driver.note_rules();
            driver::subscribe(&mut node);
        }
        driver::call(&this, "add_rules", |layer, _| layer.add_rules(book?))
    }

    /// Opens a lobby for those rules, for the zone's leader. `options` is a Dictionary. With `is_on_worker` the
    /// server runs the match, and `match_error` follows if it can't. Such a match may be ranked if it `needs_ticket`.
    #[func(gd_self)]
    fn open(
        this: Gd<Self>,
        rules_name: GString,
        #[opt(default = OrNull::default())] options: OrNull,
        #[opt(default = false)] is_on_worker: bool,
        #[opt(default = false)] needs_ticket: bool,
    ) -> bool {
        let node = this.bind();
        let is_inside = node.driver.zone().is_some_and(|zone| zone.bind().view.is_inside());
        let is_old = is_inside
            && node.driver.client().is_some_and(|core| !core.driver.read(|client, _| client.has_channel()));
        drop(node);
        driver::call(&this, "open", |layer, now| match () {
            () if is_on_worker => layer.open_on_worker(
                now,
                &string_of(&rules_name),
                &values::options_of(&options.0)?,
                needs_ticket,
            ),
            () if needs_ticket => {
                Err(Refusal::new(Refusal::BAD_VALUE, "only a match on a worker can need tickets"))
            }
            () if is_old => {
                Err(Refusal::new(Refusal::UNSUPPORTED, "the zone's server is too old for matches"))
            }
            () => layer.open(now, &string_of(&rules_name), &values::options_of(&options.0)?),
        })
    }

    /// Starts a match in this game alone, with this many `slots` or else the fewest that the rules allow. It stands
    /// still while the tree is paused.
    #[func(gd_self)]
    fn play_offline(
        this: Gd<Self>,
        rules_name: GString,
        #[opt(default = OrNull::default())] options: OrNull,
        #[opt(default = 0)] slots: i64,
    ) -> bool {
        driver::call(&this, "play_offline", |layer, now| {
            let slots = (slots != 0).then_some(slots.max(0) as usize);
            layer.play_offline(now, &string_of(&rules_name), &values::options_of(&options.0)?, slots)
        })
    }

    /// Shows the zone's server a ticket from the game's backend, once for each stay in a zone. `match_error` follows if
    /// it is refused.
    #[func(gd_self)]
    fn set_ticket(this: Gd<Self>, ticket: GString) -> bool {
        driver::call(&this, "set_ticket", |layer, now| layer.set_ticket(now, string_of(&ticket).trim()))
    }

    /// Says who plays at the server with this address: the player of a ticket from the game's backend, or with none this
    /// device's guest. Each connection to that server shows it, and no other. Call it again with each fresh ticket.
    #[func(gd_self)]
    fn set_player(
        mut this: Gd<Self>,
        address: GString,
        player_name: GString,
        #[opt(default = "")] ticket: GString,
    ) -> bool {
        let outcome =
            calls::set_player(&mut this, &string_of(&address), &string_of(&player_name), &string_of(&ticket));
        outcome.inspect_err(|refusal| driver::refuse(&this, "set_player", refusal)).is_ok()
    }

    /// Await it for a match of that `mode` from the queue of the player's server. It gives a Dictionary of `ok`, `error` and
    /// `text`, once the match has started in a zone of its own. `with_zone` waits until all in this zone have called it too.
    #[func(gd_self)]
    fn find_match(
        mut this: Gd<Self>,
        rules_name: GString,
        #[opt(default = "")] mode: GString,
        #[opt(default = false)] is_rated: bool,
        #[opt(default = false)] with_zone: bool,
    ) -> Variant {
        let request =
            Search { rules: string_of(&rules_name), mode: string_of(&mode), is_rated, ..Search::default() };
        calls::find_match(&mut this, request, with_zone).unwrap_or_else(|refusal| {
            driver::refuse(&this, "find_match", &refusal);
            outcome::failure(refusal.code, &refusal.text).to_variant()
        })
    }

    /// Ends a `find_match` with `CANCELLED`.
    #[func(gd_self)]
    fn cancel_search(mut this: Gd<Self>) {
        calls::cancel_search(&mut this);
    }

    /// Await it for up to 100 rows of that mode's ladder: a Dictionary of `ok`, `error`, `text`, `standings`, `player_count` and
    /// this player's `own` row. A row has `rank`, `player_id`, `name`, `rating`, `played` and `wins`.
    #[func(gd_self)]
    fn get_ladder(
        this: Gd<Self>,
        rules_name: GString,
        #[opt(default = "")] mode: GString,
        #[opt(default = 0)] offset: i64,
        #[opt(default = 20)] limit: i64,
    ) -> Variant {
        let (rules, mode, [offset, limit]) =
            (string_of(&rules_name), string_of(&mode), [offset, limit].map(count_of));
        let ladder = this.bind().driver.library().find(&rules).map(|book| book.info.ladder.clone());
        let body =
            ladder.map(|ladder| call::Body::Ladder(LadderQuery { rules, ladder, mode, offset, limit }));
        let blank =
            vdict! { "standings" => &VarArray::new(), "player_count" => 0, "own" => &VarDictionary::new() };
        query(this, "get_ladder", body, blank)
    }

    /// Await it for this player's matches, the newest first: a Dictionary of `ok`, `error`, `text` and `results`. For the
    /// next page, give the last one's `cursor` as `before`.
    #[func(gd_self)]
    fn get_history(
        this: Gd<Self>,
        #[opt(default = 0)] before: i64,
        #[opt(default = 20)] limit: i64,
    ) -> Variant {
        let body = call::Body::History(HistoryQuery { before, limit: count_of(limit) });
        query(this, "get_history", Ok(body), vdict! { "results" => &VarArray::new() })
    }

    /// Ends the lobby or the match with no winner, for the zone's leader or offline. On a worker it ends only a lobby.
    #[func(gd_self)]
    fn abort(this: Gd<Self>) -> bool {
        driver::call(&this, "abort", |layer, now| layer.abort(now).map(|()| layer.update(now)))
    }

    /// Says whether this game is ready. It holds for the open lobby, or else for the next.
    #[func(gd_self)]
    fn set_ready(this: Gd<Self>, is_ready: bool) {
        driver::call(&this, "set_ready", |layer, _| {
            layer.set_ready(is_ready);
            Ok(())
        });
    }

    /// Says whether this game only wants to watch, so that nobody waits for it. It holds like `set_ready`, and each of the
    /// two replaces the other.
    #[func(gd_self)]
    fn set_watching(this: Gd<Self>, is_watching: bool) {
        driver::call(&this, "set_watching", |layer, _| {
            layer.set_watching(is_watching);
            Ok(())
        });
    }

    /// The seconds until the lobby's match starts without those who aren't ready. It is INF while too few are, and outside
    /// a lobby.
    #[func]
    fn lobby_time_left(&self) -> f64 {
        self.driver.read(|layer, now| layer.lobby_time_left(now)).unwrap_or(f64::INFINITY)
    }

    /// The seconds until that slot's player times out, at the latest. It is INF unless they are away.
    #[func]
    fn away_time_left(&self, slot: i64) -> f64 {
        self.driver
            .read(|layer, now| layer.away_time_left(now, slot.try_into().ok()?))
            .unwrap_or(f64::INFINITY)
    }

    /// Picks one of the rules' `choices`, such as a team or a seat, or with an empty text none. It holds until it is
    /// changed, and counts when this game gets a slot.
    #[func(gd_self)]
    fn set_choice(this: Gd<Self>, choice: GString) -> bool {
        driver::call(&this, "set_choice", |layer, _| layer.set_choice(&string_of(&choice)))
    }

    /// For the zone's leader: the open lobby waits for nobody who isn't ready. This game is ready too, unless it watches.
    #[func(gd_self)]
    fn start_now(this: Gd<Self>) -> bool {
        driver::call(&this, "start_now", |layer, _| layer.start_now())
    }

    /// Says what this game's player holds from now on, in the form of the rules' `input`. Call it in every frame, or
    /// whenever it changes.
    #[func(gd_self)]
    fn set_input(this: Gd<Self>, value: Variant) -> bool {
        let outcome = driver::with(&this, |layer, now| {
            let value =
                tree_of(&value, "value").map_err(|cause| Refusal::new(Reason::BAD_ARGUMENTS, cause))?;
            layer.set_input(now, &value)
        });
        outcome.inspect_err(|refusal| driver::refuse(&this, "set_input", refusal)).is_ok()
    }

    /// `view` with this game's own input and commands since, as the rules' `_predict` and commands make it. It is
    /// read-only, and moves smoothly from frame to frame.
    #[func(gd_self)]
    fn predict(mut this: Gd<Self>) -> VarDictionary {
        match driver::predict(&this).filter(|_| this.is_instance_valid()) {
            Some(predicted) => this.bind_mut().display.show_prediction(&predicted),
            None => VarDictionary::new(),
        }
    }

    /// Says that this game's scene is up, if `hold_loading` is on.
    #[func(gd_self)]
    fn finish_loading(this: Gd<Self>) {
        driver::call(&this, "finish_loading", |layer, _| {
            layer.finish_loading();
            Ok(())
        });
    }

    /// Asks the rules to run `do_NAME` for this game's slot, with the Array `args`. Await it for a Dictionary of `id`,
    /// `accepted`, `reason`, `text`, `data`, `tick` and `revision`, which always comes. With an `expected_revision` it
    /// is rejected if another command got in first.
    #[func(gd_self)]
    fn command(
        mut this: Gd<Self>,
        name: GString,
        #[opt(default = OrNull::default())] args: OrNull,
        #[opt(default = -1)] expected_revision: i64,
    ) -> Variant {
        let id = driver::with(&this, |layer, now| {
            let arguments = values::arguments_of(&args.0).map_err(|cause| {
                godot_error!("NetMatch.command: {cause}");
                Refusal::new(Reason::BAD_ARGUMENTS, cause)
            })?;
            layer.command(now, &string_of(&name), &arguments, expected_revision.try_into().ok())
        });
        let is_running = this.is_inside_tree();
        this.bind_mut().display.await_answer(id, is_running)
    }

    /// The authority's clock as it reaches this game, in seconds. It runs smoothly between views.
    #[func]
    fn match_time(&self) -> f64 {
        self.driver.read(|layer, now| Some(layer.match_time(now))).unwrap_or(self.display.shown.time_s)
    }

    /// The two views around the moment `delay_s` before `match_time`, for drawing smoothly: a Dictionary of `from`, `to`
    /// and a `weight` for `lerp`. The default delay follows the rate of views and the link. Views are kept for a second.
    #[func]
    fn sample(&self, #[opt(default = -1.0)] delay_s: f64) -> VarDictionary {
        let times = self.driver.read(|layer, now| {
            let ahead_s = layer.info()?.view_interval_s().unwrap_or(0.0);
            Some((layer.sample_time(now, Some(delay_s).filter(|it| *it >= 0.0)), ahead_s))
        });
        let is_running = self.display.shown.phase == Phase::Running;
        let (time_s, ahead_s) = times.filter(|_| is_running).unwrap_or((f64::INFINITY, 0.0));
        self.display.history.sample(time_s, ahead_s)
    }

    /// Await it, once the match has ended, for a Dictionary of `ok`, `error`, `text` and `replay`, which is the file's
    /// bytes. A failure follows `match_error`.
    #[func(gd_self)]
    fn get_replay(mut this: Gd<Self>) -> Variant {
        match driver::with(&this, |layer, now| layer.replay(now)) {
            Ok(Some(file)) => values::replay_result(Ok(file)),
            Ok(None) => this.bind_mut().display.await_replay(),
            Err(refusal) => {
                driver::refuse(&this, "get_replay", &refusal);
                values::replay_result(Err(refusal))
            }
        }
    }

    /// Plays a replay file with this game's rules, and checks its hashes. Gives a Dictionary of `ok`, `error`, `text`,
    /// `tick`, `path`, `hash`, `state` and `result`. If the rules go another way, `tick` and `path` say where.
    #[func(gd_self)]
    fn check_replay(this: Gd<Self>, replay: PackedByteArray) -> VarDictionary {
        let library = this.bind().driver.library();
        testing::check_replay(&library, replay.as_slice())
    }

    /// Opens a replay file for watching, with this game's rules. It leaves the node's own match alone. If the file can't
    /// be shown, the replay's `ok` is false.
    #[func(gd_self)]
    fn open_replay(this: Gd<Self>, replay: PackedByteArray) -> Gd<NetReplay> {
        let library = this.bind().driver.library();
        NetReplay::open(&library, replay.as_slice())
    }

    /// Plays `steps` at once in check mode, for a test of those rules. A step is `[slot, command, args]`, a number
    /// of ticks, or a Dictionary of `slot` and `presence` or `input`. Gives a Dictionary of `ok`, `error`, `text`, `answers`,
    /// `notices`, `tick`, `state`, `views`, `result` and `replay`.
    #[func(gd_self)]
    fn simulate(
        this: Gd<Self>,
        rules_name: GString,
        slots: i64,
        steps: AnyArray,
        #[opt(default = OrNull::default())] options: OrNull,
        #[opt(default = 0)] seed: i64,
    ) -> VarDictionary {
        let request = this.bind().test_request(rules_name, slots, options);
        testing::simulate(&request, &steps.to_variant(), seed)
    }

    /// Plays about `step_count` random steps in check mode, and looks for a fault of those rules. Gives a Dictionary of
    /// `ok`, `error`, `text`, and the `seed` and the fewest `steps` with which `simulate` shows the fault.
    #[func(gd_self)]
    fn find_fault(
        this: Gd<Self>,
        rules_name: GString,
        slots: i64,
        #[opt(default = 1000)] step_count: i64,
        #[opt(default = OrNull::default())] options: OrNull,
        #[opt(default = 0)] seed: i64,
    ) -> VarDictionary {
        let request = this.bind().test_request(rules_name, slots, options);
        testing::find_fault(&request, step_count, seed)
    }

    #[func]
    fn get_phase(&self) -> GString {
        values::phase_name(self.display.shown.phase).into()
    }

    #[func]
    fn get_rules_name(&self) -> GString {
        text(&self.display.shown.status.rules)
    }

    #[func]
    fn get_match_id(&self) -> GString {
        text(&hex::encode(&self.display.shown.status.match_id))
    }

    #[func]
    fn get_is_on_worker(&self) -> bool {
        self.display.shown.location.is_on_worker
    }

    #[func]
    fn get_needs_ticket(&self) -> bool {
        self.display.shown.status.needs_ticket
    }

    #[func]
    fn get_is_rated(&self) -> bool {
        self.display.shown.status.reservation.as_ref().is_some_and(|it| it.is_rated)
    }

    #[func]
    fn get_is_searching(&self) -> bool {
        self.calls.is_searching()
    }

    #[func]
    fn get_is_storage_down(&self) -> bool {
        self.display.shown.location.is_storage_down
    }

    #[func]
    fn get_is_worker(&self) -> bool {
        worker::is_asked_for()
    }

    #[func]
    fn get_options(&self) -> VarDictionary {
        self.display.options()
    }

    #[func]
    fn get_players(&self) -> Array<VarDictionary> {
        values::players_of(&self.display.shown.status.players)
    }

    #[func]
    fn get_slot(&self) -> i64 {
        self.display.shown.status.slot.map_or(-1, i64::from)
    }

    #[func]
    fn set_slot(&mut self, slot: i64) {
        let this = self.to_gd();
        if slot != self.get_slot() {
            let _reentrant = self.base_mut();
            driver::call(&this, "slot", |layer, now| layer.set_slot(now, slot));
        }
    }

    #[func]
    fn get_view(&self) -> VarDictionary {
        self.display.view()
    }

    #[func]
    fn get_view_time(&self) -> f64 {
        self.display.shown.time_s
    }

    #[func]
    fn get_tick_rate(&self) -> i64 {
        self.driver.read(|layer, _| Some(layer.info()?.tick_rate.into())).unwrap_or(0)
    }

    #[func]
    fn get_revision(&self) -> i64 {
        self.display.shown.revision as i64
    }

    #[func]
    fn get_epoch(&self) -> i64 {
        self.display.shown.status.epoch.into()
    }

    #[func]
    fn get_result(&self) -> VarDictionary {
        self.display.result()
    }

    #[func]
    fn get_zone_node(&self) -> Option<Gd<NetZoneNode>> {
        self.driver.zone()
    }

    #[func]
    fn set_zone_node(&mut self, zone: Option<Gd<NetZoneNode>>) {
        self.setup(zone);
    }
}

impl NetMatchNode {
    fn computers(&self) -> u32 {
        self.computer_count.clamp(0, MAX_MEMBERS as i64) as u32
    }

    fn test_request(&self, rules_name: GString, slots: i64, OrNull(options): OrNull) -> testing::Request {
        testing::Request {
            library: self.driver.library(),
            rules_name,
            slots,
            computers: self.computers(),
            options,
        }
    }

    fn add_listed_rules(this: &Gd<Self>) {
        let setting = engine::setting_value(RULES_SETTING);
        for path in as_list(&setting).unwrap_or_else(|| vec![setting]) {
            match string_of(&path.stringify()).trim() {
                "" => {}
                path => match try_load::<Script>(path) {
                    Ok(script) => _ = Self::add_rules(this.clone(), Some(script)),
                    Err(_) => godot_error!("{RULES_SETTING}: {path} is no script that can be loaded"),
                },
            }
        }
    }
}

fn query(
    mut this: Gd<NetMatchNode>,
    method: &str,
    body: Result<call::Body, Refusal>,
    blank: VarDictionary,
) -> Variant {
    body.and_then(|body| calls::query(&mut this, body, &blank)).unwrap_or_else(|refusal| {
        driver::refuse(&this, method, &refusal);
        calls::failure(&refusal, &blank).to_variant()
    })
}

fn count_of(number: i64) -> u32 {
    number.clamp(0, u32::MAX.into()) as u32
}

//! A server's queues. A search is enrolled in the database and waits in its [`Line`]. Its match then gets a zone, and
//! last a row that binds its players, so that no server puts one into a second rated match.

mod line;
mod meetings;
mod newcomers;
pub mod pairing;
mod sites;

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::net::IpAddr;

use deltaplan_link::player::{Call, Player, is_guest};
use deltaplan_link::{Refusal, Time};
use deltaplan_matches::Reason;
use deltaplan_protocol::matches::{Found, Mode, Reservation, ReservedSeat, Search, Status, reply};
use rand::RngExt;
use rand::rngs::StdRng;

use crate::job::{Enrollment, Job, zone_name};
use crate::output::{CallerId, Change, Event, Output, ZoneOrder};
use crate::overview::QueueRow;
use crate::rating::Ladder;
use crate::site::Site;
use line::{Line, Lineup, Seeker};
use meetings::Meetings;
use newcomers::Newcomers;
use sites::Sites;

/// Rated matches between two players in an hour, unless the operator sets another number.
pub const DEFAULT_MAX_MEETINGS: u32 = 5;
const PAIRING_INTERVAL_S: f64 = 0.2;
/// A queue that nobody has entered for this long is forgotten, with its usual wait.
const IDLE_S: f64 = 600.0;
/// In a lineup, it stands for a caller who has gone.
const GONE: CallerId = CallerId::MAX;
const PARTY_KEY_BYTES: usize = 16;

#[derive(Clone, Eq, Ord, PartialEq, PartialOrd)]
struct LineKey {
    rules: String,
    version: String,
    mode: String,
    is_rated: bool,
}

/// A match that waits for its zone, or for its row.
struct Draft {
    line: LineKey,
    lineup: Lineup,
    zone: String,
}

pub(crate) struct Settings {
    pub season: String,
    pub max_meetings: u32,
    pub worker_share_percent: u32,
}

pub(crate) struct Queues {
    settings: Settings,
    lines: BTreeMap<LineKey, Line>,
    by_caller: HashMap<CallerId, LineKey>,
    by_player: HashMap<String, CallerId>,
    /// The searches of each address.
    by_address: HashMap<IpAddr, usize>,
    /// By the match's key.
    drafts: BTreeMap<i64, Draft>,
    /// By their serials: the enrollments under way.
    enrolling: HashMap<u64, CallerId>,
    last_serial: u64,
    meetings: Meetings,
    newcomers: Newcomers,
    sites: Sites,
    next_pairing_at: Time,
    rng: StdRng,
    changes: VecDeque<Change>,
}

impl Queues {
    pub fn new(now: Time, settings: Settings, rng: StdRng) -> Self {
        let (lines, by_caller, by_player, by_address, drafts, meetings, sites, changes) = Default::default();
        Self {
            settings,
            lines,
            by_caller,
            by_player,
            by_address,
            drafts,
            enrolling: HashMap::new(),
            last_serial: 0,
            meetings,
            newcomers: Newcomers::default(),
            sites,
            next_pairing_at: now,
            rng,
            changes,
        }
    }

    pub fn has(&self, caller: CallerId) -> bool {
        self.by_caller.contains_key(&caller)
    }

    pub fn set_other_sites(&mut self, others: Vec<(String, Site)>) {
        self.sites.set_others(others);
    }

    /// `is_counted` says whether the site's room counts the match with that key.
    pub fn set_own_site(&mut self, now: Time, site: Site, is_counted: impl Fn(i64) -> bool) {
        self.sites.set_own(now, site, is_counted);
    }

    /// A caller's first search is the one that counts. `held` is the number of matches that its address has here.
    pub fn handle_search(
        &mut self,
        now: Time,
        caller: CallerId,
        call: &Call,
        player: &Player,
        search: Search,
        held: usize,
    ) -> Result<(), Refusal> {
        if !self.has(caller) {
            self.add(now, caller, call, player, &search, held)?;
        }
        let line = self.lines.get_mut(&self.by_caller[&caller]).expect("a caller's queue stays");
        check_party(line, &search)?;
        let seeker = line.seekers.get_mut(&caller).expect("a caller is in their queue");
        if seeker.player_id != player.id {
            return Err(Refusal::new(Reason::CANCELLED, "this game has become another player"));
        }
        seeker.heard_at = now;
        if !seeker.is_placed {
            seeker.party = search.party.filter(|party| party.size > 1);
        }
        let must_enroll = seeker.serial.is_none() && seeker.enrollment.is_none();
        let waiting = line.describe(now, &line.seekers[&caller]);
        self.reply(caller, reply::Body::Waiting(waiting));
        if must_enroll {
            self.enroll(caller);
        }
        Ok(())
    }

    pub fn remove(&mut self, caller: CallerId) -> Option<Time> {
        let seeker = self.lines.get_mut(&self.by_caller.remove(&caller)?)?.seekers.remove(&caller)?;
        // The caller's next search must not take this one's slot.
        for slot in self.drafts.values_mut().filter(|_| seeker.is_placed).flat_map(|draft| &mut draft.lineup)
        {
            *slot = slot.map(|own| if own == caller { GONE } else { own });
        }
        self.by_player.remove(&seeker.player_id);
        seeker.serial.map(|serial| self.enrolling.remove(&serial));
        if let Some(address) = seeker.address
            && self
                .by_address
                .get_mut(&address)
                .is_some_and(|count| std::mem::replace(count, *count - 1) == 1)
        {
            self.by_address.remove(&address);
        }
        Some(seeker.since)
    }

    pub fn refuse(&mut self, caller: CallerId, refusal: Refusal) -> Option<Time> {
        self.changes.extend(Output::refusal(caller, refusal).map(Change::Output));
        self.remove(caller)
    }

    pub fn caller_of(&self, player_id: &str) -> Option<CallerId> {
        self.by_player.get(player_id).copied()
    }

    /// `can_enter` is asked about a zone's code and name.
    pub fn handle_enrollment(
        &mut self,
        now: Time,
        serial: u64,
        enrollment: Result<Enrollment, Refusal>,
        can_enter: impl Fn(&str, &str) -> bool,
    ) {
        let Some(caller) = self.enrolling.remove(&serial) else { return };
        if let Err(refusal) = enrollment.and_then(|it| self.admit(now, caller, it, can_enter)) {
            self.refuse(caller, refusal);
        }
    }

    pub fn note_no_shows(&mut self, now: Time, player_ids: &[String]) {
        player_ids.iter().for_each(|player_id| self.newcomers.note_no_show(now, player_id));
    }

    pub fn is_pairing_due(&self, now: Time) -> bool {
        now >= self.next_pairing_at && !self.lines.is_empty()
    }

    pub fn pair(&mut self, now: Time) {
        self.next_pairing_at = now + PAIRING_INTERVAL_S;
        self.meetings.forget_old(now);
        self.newcomers.forget_old(now);
        self.lines.retain(|_, line| !line.seekers.is_empty() || now < line.last_arrival() + IDLE_S);
        // When workers are scarce, the queue with the longest wait gets the next.
        let first_wait = |(key, line): (&LineKey, &Line)| {
            Some((line.seekers.values().map(|it| it.since).reduce(f64::min)?, key.clone()))
        };
        let mut keys = Vec::from_iter(self.lines.iter().filter_map(first_wait));
        keys.sort_by(|one, other| one.0.total_cmp(&other.0));
        for (_, key) in keys {
            let line = self.lines.get_mut(&key).expect("it was listed");
            let mut rooms = self.sites.rooms(&line.mode);
            for lineup in line.pair(now, rooms.values().sum(), &self.meetings, self.settings.max_meetings) {
                let (server, room) = rooms.iter_mut().max_by_key(|(_, room)| **room).expect("one has room");
                *room -= 1;
                self.order_zone(now, &key, lineup, server.clone());
            }
        }
    }

    /// There is no code if the zone could not be opened.
    pub fn handle_zone(&mut self, now: Time, key: i64, code: Option<String>) {
        let Some(draft) = self.drafts.get(&key) else { return };
        match code.and_then(|code| self.reservation_job(now, key, draft, code)) {
            Some(job) => self.changes.push_back(Change::Job(job)),
            None => self.dissolve(key),
        }
    }

    /// The database has bound the players of this reservation.
    pub fn handle_reserved(&mut self, now: Time, key: i64, reservation: &Reservation) {
        let Some(Draft { line, lineup, .. }) = self.drafts.remove(&key) else { return };
        for (caller, seat) in
            lineup.iter().zip(&reservation.seats).filter_map(|(caller, seat)| Some(((*caller)?, seat)))
        {
            let Some(party) = self.seeker_mut(caller).map(|seeker| seeker.party.clone()) else { continue };
            self.reply(
                caller,
                reply::Body::Found(Found { code: reservation.code.clone(), name: seat.name.clone(), party }),
            );
            let seconds = now - self.remove(caller).unwrap_or(now);
            self.lines.entry(line.clone()).and_modify(|line| line.note_wait(seconds));
            self.changes.push_back(Change::Output(Output::Event(Event::Matched { seconds })));
        }
        let teams = Vec::from_iter(
            reservation.seats.chunks(reservation.team_size as usize).filter(|_| reservation.is_rated),
        );
        for (index, team) in teams.iter().enumerate() {
            for other in teams[..index].iter().copied().flatten() {
                team.iter().for_each(|own| self.meetings.add(now, &own.player_id, &other.player_id));
            }
        }
    }

    /// The match can't be made. Its players wait on, and the database is asked again, because one may be bound elsewhere.
    pub fn dissolve(&mut self, key: i64) {
        for caller in self.drafts.remove(&key).into_iter().flat_map(|draft| draft.lineup).flatten() {
            if let Some(seeker) = self.seeker_mut(caller).filter(|seeker| seeker.is_placed) {
                (seeker.is_placed, seeker.enrollment) = (false, None);
                self.enroll(caller);
            }
        }
    }

    pub fn rows(&self, now: Time) -> Vec<QueueRow> {
        let row = |(key, line): (&LineKey, &Line)| {
            let LineKey { rules, version, mode, is_rated } = key.clone();
            let longest_wait_s = line.seekers.values().map(|seeker| now - seeker.since).fold(0.0, f64::max);
            QueueRow { rules, version, mode, is_rated, players: line.seekers.len(), longest_wait_s }
        };
        self.lines.iter().map(row).collect()
    }

    pub fn poll_change(&mut self) -> Option<Change> {
        self.changes.pop_front()
    }

    fn add(
        &mut self,
        now: Time,
        caller: CallerId,
        call: &Call,
        player: &Player,
        search: &Search,
        held: usize,
    ) -> Result<(), Refusal> {
        let Search { rules, rules_version: version, mode, is_rated, .. } = search.clone();
        let found = self.sites.find_mode(&rules, &version, &mode)?.clone();
        if is_rated && found.teams < 2 {
            return Err(Refusal::new(
                Refusal::BAD_VALUE,
                "a mode with one team has nobody to be rated against",
            ));
        }
        // The earlier connection may be dead, and then its place is this one's.
        let replaced = Refusal::new(Reason::CANCELLED, "another game of this player has begun to search");
        let since =
            self.caller_of(&player.id).and_then(|earlier| self.refuse(earlier, replaced)).unwrap_or(now);
        self.check_share(call.address, &found, held)?;
        let key = LineKey { rules, version, mode, is_rated };
        let seeker = Seeker {
            player_id: player.id.clone(),
            name: player.name.clone().unwrap_or_else(|| call.name.clone()),
            address: call.address,
            party: None,
            since,
            heard_at: now,
            serial: None,
            enrollment: None,
            penalty_until: now,
            is_placed: false,
        };
        let line = self.lines.entry(key.clone()).or_insert_with(|| Line::new(now, found.clone(), is_rated));
        // While a game is being made, its modes change and its version doesn't.
        if line.seekers.is_empty() {
            line.mode = found;
        }
        line.add(now, caller, seeker);
        self.by_caller.insert(caller, key);
        self.by_player.insert(player.id.clone(), caller);
        call.address.into_iter().for_each(|address| *self.by_address.entry(address).or_default() += 1);
        Ok(())
    }

    fn admit(
        &mut self,
        now: Time,
        caller: CallerId,
        mut enrollment: Enrollment,
        can_enter: impl Fn(&str, &str) -> bool,
    ) -> Result<(), Refusal> {
        let line = self.lines.get_mut(&self.by_caller[&caller]).expect("a caller's queue stays");
        let seeker = line.seekers.get_mut(&caller).expect("a caller is in their queue");
        seeker.serial = None;
        let Some((Status { rules, reservation: Some(bound), .. }, zone)) = enrollment.bound_to.take() else {
            if let Some(address) =
                seeker.address.filter(|_| is_guest(&seeker.player_id) && !enrollment.has_played)
            {
                self.newcomers.admit(now, &seeker.player_id, address)?;
            }
            seeker.since = seeker.since.min(now - enrollment.waited_s);
            (seeker.penalty_until, seeker.enrollment) = (now + enrollment.penalty_s, Some(enrollment));
            return Ok(());
        };
        let is_same_mode = rules == line.mode.rules && bound.mode == line.mode.name;
        if bound.is_rated == line.is_rated && (line.is_rated || is_same_mode) && can_enter(&bound.code, &zone)
        {
            let own = bound.seats.into_iter().find(|seat| seat.player_id == seeker.player_id);
            let (name, party) = (own.map_or(enrollment.name, |seat| seat.name), seeker.party.clone());
            self.reply(caller, reply::Body::Found(Found { code: bound.code, name, party }));
            self.remove(caller);
        } else {
            // Each call asks the database again, until that match has started or is over.
            seeker.penalty_until = f64::INFINITY;
        }
        Ok(())
    }

    /// An address's searches count as the matches that they would fill.
    fn check_share(&self, address: Option<IpAddr>, mode: &Mode, held: usize) -> Result<(), Refusal> {
        let Some(address) = address else { return Ok(()) };
        let share = (self.sites.capacity(mode) * self.settings.worker_share_percent as usize / 100).max(1);
        let searches = self.by_address.get(&address).copied().unwrap_or(0) + 1;
        if held + searches.div_ceil((mode.teams * mode.team_size) as usize) <= share {
            return Ok(());
        }
        let text =
            format!("max-worker-share: the server allows {share} lobbies and matches from one address");
        Err(Refusal::new(Reason::NO_WORKER, text))
    }

    fn enroll(&mut self, caller: CallerId) {
        let line = &self.lines[&self.by_caller[&caller]];
        let (Seeker { player_id, name, .. }, Mode { rules, ladder, name: mode, .. }) =
            (&line.seekers[&caller], line.mode.clone());
        let ladder = Ladder { rules, ladder, mode, season: self.settings.season.clone() };
        let (player_id, name, is_rated) = (player_id.clone(), name.clone(), line.is_rated);
        self.last_serial += 1;
        let serial = self.last_serial;
        self.enrolling.insert(serial, caller);
        self.seeker_mut(caller).expect("it was found").serial = Some(serial);
        self.changes.push_back(Change::Job(Job::Enroll { serial, player_id, name, ladder, is_rated }));
    }

    fn order_zone(&mut self, now: Time, line: &LineKey, lineup: Lineup, server: String) {
        let (key, zone_key) =
            (self.rng.random_range(1..=i64::MAX), hex::encode(self.rng.random::<[u8; 16]>()));
        let seekers = lineup.iter().flatten().map(|caller| &self.lines[line].seekers[caller]);
        let names = seekers
            .filter_map(|it| Some((it.player_id.clone(), it.enrollment.as_ref()?.name.clone())))
            .collect();
        self.sites.note_sent(now, key, server.clone());
        self.drafts.insert(key, Draft { line: line.clone(), lineup, zone: zone_name(&zone_key) });
        let order = ZoneOrder { key, server, zone_key, names };
        self.changes.push_back(Change::Output(Output::OpenZone(order)));
    }

    /// `None` if one of its players has gone meanwhile.
    fn reservation_job(&self, now: Time, key: i64, draft: &Draft, code: String) -> Option<Job> {
        let line = self.lines.get(&draft.line)?;
        let (mut seats, mut waits_s) = (Vec::new(), Vec::new());
        for caller in &draft.lineup {
            let Some(caller) = caller else {
                seats.push(ReservedSeat::default());
                continue;
            };
            let seeker = line.seekers.get(caller)?;
            let Enrollment { name, skill, .. } = seeker.enrollment.clone()?;
            let player_id = seeker.player_id.clone();
            waits_s.push((player_id.clone(), now - seeker.since));
            seats.push(ReservedSeat {
                player_id,
                name,
                mean: skill.mean,
                deviation: skill.deviation,
                rating: skill.rating,
            });
        }
        let Mode { rules, rules_version, name: mode, ladder, team_size, options, .. } = line.mode.clone();
        let (is_rated, season) = (line.is_rated, self.settings.season.clone());
        let reservation = Some(Reservation { mode, is_rated, ladder, team_size, seats, season, code });
        let status = Status {
            number: 1,
            rules,
            rules_version,
            options,
            needs_ticket: true,
            reservation,
            ..Status::default()
        };
        Some(Job::Reserve { key, zone: draft.zone.clone(), status: Box::new(status), waits_s })
    }

    fn seeker_mut(&mut self, caller: CallerId) -> Option<&mut Seeker> {
        self.lines.get_mut(self.by_caller.get(&caller)?)?.seekers.get_mut(&caller)
    }

    fn reply(&mut self, caller: CallerId, body: reply::Body) {
        self.changes.push_back(Change::Output(Output::reply(caller, body)));
    }
}

/// In a rated match friends must share a team, or one could let the other win.
fn check_party(line: &Line, search: &Search) -> Result<(), Refusal> {
    let (most, what) =
        if line.is_rated { (line.mode.team_size as usize, "a team") } else { (line.slots(), "a match") };
    match &search.party {
        Some(party) if party.key.len() != PARTY_KEY_BYTES => {
            Err(Refusal::new(Refusal::BAD_VALUE, "the party's key is malformed"))
        }
        Some(party) if party.size as usize > most => {
            let text = format!("the zone has {} players, and {what} of this mode takes {most}", party.size);
            Err(Refusal::new(Refusal::BAD_VALUE, text))
        }
        _ => Ok(()),
    }
}

//! One queue: those who wait for one mode of one version of some rules, rated or not.

use std::collections::BTreeMap;
use std::net::IpAddr;

use deltaplan_link::Time;
use deltaplan_protocol::matches::{Mode, Party, WaitReason, Waiting};

use super::meetings::Meetings;
use super::pairing::{Entrant, Format, pair};
use crate::job::Enrollment;
use crate::output::CallerId;

/// A game calls each second. One that has missed two calls keeps its place, and is paired with nobody.
const SILENCE_S: f64 = 2.5;
/// The rate of arrivals, and the usual wait, follow about this much of the past.
const ARRIVALS_S: f64 = 10.0;
const WAIT_WEIGHT: f64 = 0.1;

pub(super) struct Seeker {
    pub player_id: String,
    /// What the player wants to be called.
    pub name: String,
    pub address: Option<IpAddr>,
    pub party: Option<Party>,
    pub since: Time,
    pub heard_at: Time,
    /// That of the enrollment which is under way, if one is.
    pub serial: Option<u64>,
    /// `None` until the database has answered, and while the player is bound to another match.
    pub enrollment: Option<Enrollment>,
    pub penalty_until: Time,
    /// Their match is being made.
    pub is_placed: bool,
}

/// A caller for each slot, or `None` for a computer player.
pub(super) type Lineup = Vec<Option<CallerId>>;

pub(super) struct Line {
    pub mode: Mode,
    pub is_rated: bool,
    pub seekers: BTreeMap<CallerId, Seeker>,
    /// The rate, and when it was last brought up to date.
    arrivals: (f64, Time),
    usual_wait_s: Option<f64>,
    has_room: bool,
    /// By key: how many of a party's players are here. It is as old as the last pairing.
    party_sizes: BTreeMap<Vec<u8>, usize>,
}

impl Line {
    pub fn new(now: Time, mode: Mode, is_rated: bool) -> Self {
        let (seekers, usual_wait_s, party_sizes) = Default::default();
        Self { mode, is_rated, seekers, arrivals: (0.0, now), usual_wait_s, has_room: true, party_sizes }
    }

    pub fn slots(&self) -> usize {
        (self.mode.teams * self.mode.team_size) as usize
    }

    pub fn add(&mut self, now: Time, caller: CallerId, seeker: Seeker) {
        self.arrivals = (self.arrivals_per_s(now) + 1.0 / ARRIVALS_S, now);
        self.seekers.insert(caller, seeker);
    }

    /// When somebody last came.
    pub fn last_arrival(&self) -> Time {
        self.arrivals.1
    }

    pub fn note_wait(&mut self, seconds: f64) {
        self.usual_wait_s =
            Some(self.usual_wait_s.map_or(seconds, |usual| usual + WAIT_WEIGHT * (seconds - usual)));
    }

    pub fn describe(&self, now: Time, seeker: &Seeker) -> Waiting {
        let lacks_friends =
            |party: &Party| self.party_sizes.get(&party.key).copied().unwrap_or(1) != party.size as usize;
        let reason = match () {
            () if now < seeker.penalty_until => WaitReason::Penalty,
            () if seeker.party.as_ref().is_some_and(lacks_friends) => WaitReason::Friends,
            () if !self.has_room => WaitReason::Worker,
            () => WaitReason::Unspecified,
        };
        let usual_wait_s = self.usual_wait_s.map(|seconds| seconds as f32);
        Waiting { reason: reason.into(), players: self.seekers.len() as u32, usual_wait_s }
    }

    /// Makes up to `room` matches, and marks their players as placed. Rated opponents may meet `max_meetings` times.
    pub fn pair(&mut self, now: Time, room: usize, meetings: &Meetings, max_meetings: u32) -> Vec<Lineup> {
        let parties = self.complete_parties(now);
        self.has_room = room > 0;
        let members = |index: usize| parties[index].iter().map(|caller| &self.seekers[caller]);
        let entrant = |index: usize| {
            let skills =
                members(index).filter_map(|seeker| seeker.enrollment.as_ref()).map(|it| it.skill.mean);
            let (size, since) =
                (parties[index].len(), members(index).map(|it| it.since).fold(f64::MIN, f64::max));
            Entrant { size, skill: skills.sum::<f64>() / size as f64, waited_s: now - since }
        };
        // One person with two accounts is most likely at one address.
        let are_strangers = |one: &Seeker, other: &Seeker| {
            (one.address.is_none() || one.address != other.address)
                && meetings.count(&one.player_id, &other.player_id) < max_meetings
        };
        let may_meet =
            |a, b| !self.is_rated || members(a).all(|one| members(b).all(|other| are_strangers(one, other)));
        let format = Format {
            teams: self.mode.teams as usize,
            team_size: self.mode.team_size as usize,
            fills_after_s: self.mode.computers_after_s.filter(|_| !self.is_rated),
            arrivals_per_s: self.arrivals_per_s(now),
        };
        let matches = pair(&Vec::from_iter((0..parties.len()).map(entrant)), &format, room, may_meet);
        let mut unseated = Vec::from_iter(parties.into_iter().map(Vec::into_iter));
        let slots_of = |team: Vec<usize>| (0..format.team_size).map(move |slot| team.get(slot).copied());
        let lineups = Vec::from_iter(matches.into_iter().map(|teams| {
            Lineup::from_iter(teams.into_iter().flat_map(slots_of).map(|index| unseated[index?].next()))
        }));
        for caller in lineups.iter().flatten().flatten() {
            self.seekers.entry(*caller).and_modify(|seeker| seeker.is_placed = true);
        }
        lineups
    }

    /// The callers who could play now, with friends together.
    fn complete_parties(&mut self, now: Time) -> Vec<Vec<CallerId>> {
        let is_ready = |it: &Seeker| {
            it.enrollment.is_some()
                && !it.is_placed
                && now < it.heard_at + SILENCE_S
                && now >= it.penalty_until
        };
        let (mut singles, mut parties) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for (caller, seeker) in self.seekers.iter().filter(|(_, seeker)| is_ready(seeker)) {
            match &seeker.party {
                Some(party) => parties.entry(party.key.clone()).or_default().push(*caller),
                None => singles.push(vec![*caller]),
            }
        }
        self.party_sizes = parties.iter().map(|(key, callers)| (key.clone(), callers.len())).collect();
        let size_of =
            |caller: &CallerId| self.seekers[caller].party.as_ref().map_or(1, |party| party.size as usize);
        singles.extend(
            parties.into_values().filter(|party| party.iter().all(|caller| size_of(caller) == party.len())),
        );
        singles
    }

    fn arrivals_per_s(&self, now: Time) -> f64 {
        self.arrivals.0 * ((self.arrivals.1 - now) / ARRIVALS_S).exp()
    }
}

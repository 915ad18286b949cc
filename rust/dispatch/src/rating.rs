//! Ratings by the method of Weng and Lin, which serves duels, teams and free-for-all alike.

use serde::{Deserialize, Serialize};
use skillratings::MultiTeamOutcome;
use skillratings::weng_lin::{WengLinConfig, WengLinRating, weng_lin_multi_team};

/// A lead of this much in skill wins about two duels in three.
const BETA: f64 = 125.0;
/// People get better and worse, so no estimate becomes surer than this.
const MIN_DEVIATION: f64 = 50.0;

/// One list of ratings.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Ladder {
    pub rules: String,
    pub ladder: String,
    pub mode: String,
    pub season: String,
}

/// What is known of one player on one ladder, or a change to that.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Skill {
    pub mean: f64,
    pub deviation: f64,
    /// What the ladder shows: the skill that the player almost surely has. So a newcomer's luck tops no ladder.
    pub rating: i64,
}

impl Skill {
    pub const NEWCOMER: Self = Self { mean: 1500.0, deviation: 250.0, rating: 1000 };

    fn new(mean: f64, deviation: f64) -> Self {
        Self { mean, deviation, rating: (mean - 2.0 * deviation).round() as i64 }
    }

    fn minus(self, other: Self) -> Self {
        Self {
            mean: self.mean - other.mean,
            deviation: self.deviation - other.deviation,
            rating: self.rating - other.rating,
        }
    }

    pub fn plus(self, change: Self) -> Self {
        Self {
            mean: self.mean + change.mean,
            deviation: self.deviation + change.deviation,
            rating: self.rating + change.rating,
        }
    }
}

pub struct Contestant {
    pub skill: Skill,
    pub place: i64,
    pub has_quit: bool,
}

/// How a match changes each slot's skill. Each run of `team_size` slots is a team, which has its best member's place.
/// Whoever has quit is rated as if their team had come last.
pub fn rate(slots: &[Contestant], team_size: usize) -> Vec<Skill> {
    let teams = Vec::from_iter(slots.chunks(team_size.max(1)));
    let known = |it: &Contestant| WengLinRating { rating: it.skill.mean, uncertainty: it.skill.deviation };
    let before = Vec::from_iter(teams.iter().map(|team| Vec::from_iter(team.iter().map(known))));
    // The method takes one match of many for a duel with each, and would be far too sure after it.
    let config =
        WengLinConfig { beta: BETA * (teams.len().max(2) as f64 - 1.0).sqrt(), ..WengLinConfig::new() };
    let after_with_last = |last: Option<usize>| {
        let rank = |index: usize| {
            let stayers = teams[index].iter().filter(|it| !it.has_quit && Some(index) != last);
            MultiTeamOutcome::new(stayers.map(|it| it.place as usize).min().unwrap_or(usize::MAX))
        };
        let ranked = before.iter().enumerate().map(|(index, team)| (&team[..], rank(index)));
        weng_lin_multi_team(&Vec::from_iter(ranked), &config).concat()
    };
    let after = after_with_last(None);
    let change = |(slot, it): (usize, &Contestant)| {
        let new =
            if it.has_quit { after_with_last(Some(slot / team_size.max(1)))[slot] } else { after[slot] };
        Skill::new(new.rating, new.uncertainty.max(MIN_DEVIATION)).minus(it.skill)
    };
    slots.iter().enumerate().map(change).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A place of 0 stands for a quitter.
    fn changes(places: &[i64], team_size: usize) -> Vec<i64> {
        let newcomer =
            |place: &i64| Contestant { skill: Skill::NEWCOMER, place: *place, has_quit: *place == 0 };
        rate(&Vec::from_iter(places.iter().map(newcomer)), team_size).iter().map(|it| it.rating).collect()
    }

    #[test]
    fn a_duel_moves_both_and_an_upset_moves_them_further() {
        let [won, lost] = changes(&[1, 2], 1)[..] else { panic!() };
        assert!(won > 0 && lost < 0);
        let at = |mean, place| Contestant { skill: Skill::new(mean, 250.0), place, has_quit: false };
        assert!(rate(&[at(1200.0, 1), at(1800.0, 2)], 1)[0].rating > won);
        assert!(rate(&[at(900.0, 2), at(2100.0, 1)], 1)[0].rating <= 0);
    }

    #[test]
    fn shared_places_get_one_change_and_the_rest_follow_their_order() {
        let changes = changes(&[1, 2, 2, 4], 1);
        assert!(
            changes[0] > changes[1] && changes[1] == changes[2] && changes[2] > changes[3],
            "{changes:?}"
        );
    }

    #[test]
    fn a_team_wins_as_one_but_whoever_has_quit_it_loses() {
        let [won, ally, lost, _] = changes(&[1, 3, 2, 2], 2)[..] else { panic!() };
        assert!(won == ally && won > 0 && lost < 0);
        assert_eq!(changes(&[1, 0, 2, 2], 2), [won, lost, lost, lost]);
    }
}

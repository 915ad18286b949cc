//! Players of known skill queue and play, with the server's own pairing and rating. It prints how well the ladder finds
//! their true order, beside a board of the wins in the same matches.

use deltaplan_dispatch::pairing::{Entrant, Format, pair};
use deltaplan_dispatch::rating::{Contestant, Skill, rate};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

const PLAYERS: usize = 1000;
const SKILL_SPREAD: f64 = 250.0;
/// How much a player's form varies from match to match.
const LUCK: f64 = 175.0;
/// Teams whose forms are nearer than this share a place.
const DRAW_MARGIN: f64 = 20.0;
/// This share of the players is in the queue at a time.
const ONLINE: f64 = 0.1;
const MATCHES_EACH: [usize; 4] = [5, 10, 30, 100];

struct Player {
    truth: f64,
    skill: Skill,
    wins: f64,
}

/// Each line has a format's name, and for each of `MATCHES_EACH` the two correlations.
fn main() {
    for (name, teams, team_size) in
        [("Duels", 2, 1), ("Two teams of two", 2, 2), ("Four, each for themselves", 4, 1)]
    {
        let (mut rng, mut seats) = (StdRng::seed_from_u64(1), 0);
        let newcomer =
            |_| Player { truth: SKILL_SPREAD * normal(&mut rng), skill: Skill::NEWCOMER, wins: 0.0 };
        let mut players = Vec::from_iter((0..PLAYERS).map(newcomer));
        let format = Format { teams, team_size, fills_after_s: None, arrivals_per_s: 0.0 };
        let cells = MATCHES_EACH.map(|count| {
            while seats < count * PLAYERS {
                seats += play_round(&mut players, &format, &mut rng);
            }
            let fit = |figure: fn(&Player) -> f64| {
                correlation(&ranks(&players, |it| it.truth), &ranks(&players, figure))
            };
            format!("{:.2} ({:.2})", fit(|it| it.skill.rating as f64), fit(|it| it.wins))
        });
        println!("| {name} | {} |", cells.join(" | "));
    }
}

/// Gives the number of players who have played.
fn play_round(players: &mut [Player], format: &Format, rng: &mut StdRng) -> usize {
    let online = Vec::from_iter((0..PLAYERS).filter(|_| rng.random_bool(ONLINE)));
    let entrant = |index: &usize| Entrant {
        size: 1,
        skill: players[*index].skill.mean,
        waited_s: rng.random_range(0.0..10.0),
    };
    let matches = pair(&Vec::from_iter(online.iter().map(entrant)), format, usize::MAX, |_, _| true);
    for teams in &matches {
        let slots = Vec::from_iter(teams.iter().flatten().map(|entrant| online[*entrant]));
        let form =
            |team: &[usize]| team.iter().map(|index| players[*index].truth + LUCK * normal(rng)).sum::<f64>();
        let forms = Vec::from_iter(slots.chunks(format.team_size).map(form));
        let place = |slot: usize| {
            1 + forms.iter().filter(|other| **other > forms[slot / format.team_size] + DRAW_MARGIN).count()
                as i64
        };
        let contestant = |slot: usize| Contestant {
            skill: players[slots[slot]].skill,
            place: place(slot),
            has_quit: false,
        };
        let changes = rate(&Vec::from_iter((0..slots.len()).map(contestant)), format.team_size);
        for (slot, change) in changes.into_iter().enumerate() {
            let player = &mut players[slots[slot]];
            (player.skill, player.wins) =
                (player.skill.plus(change), player.wins + f64::from(place(slot) == 1));
        }
    }
    matches.len() * format.teams * format.team_size
}

fn normal(rng: &mut StdRng) -> f64 {
    (0..12).map(|_| rng.random::<f64>()).sum::<f64>() - 6.0
}

/// From the middle rank. Equals share the mean of theirs.
fn ranks(players: &[Player], figure: fn(&Player) -> f64) -> Vec<f64> {
    let rank = |own: &Player| {
        players.iter().map(|other| figure(own).total_cmp(&figure(other)) as i64).sum::<i64>() as f64
    };
    players.iter().map(rank).collect()
}

fn correlation(one: &[f64], other: &[f64]) -> f64 {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    dot(one, other) / (dot(one, one) * dot(other, other)).sqrt()
}

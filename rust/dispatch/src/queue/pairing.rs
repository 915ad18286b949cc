//! Which of a queue's waiting players go into one match, and into which teams.

use std::collections::BTreeSet;

/// The difference in skill that a newcomer accepts, and how much each second of waiting adds.
const FIRST_WINDOW: f64 = 100.0;
const WINDOW_PER_S: f64 = 25.0;
/// In a busy queue a near opponent would soon have come, so each arrival a second adds this much more.
const WINDOW_PER_ARRIVAL: f64 = 8.0;
/// One party's match is sought among this many of its nearest, so the work grows only with the queue's length.
const MAX_CANDIDATES: usize = 64;

/// One player, or friends who must stay together.
#[derive(Clone, Copy)]
pub struct Entrant {
    pub size: usize,
    /// The mean of its players.
    pub skill: f64,
    pub waited_s: f64,
}

pub struct Format {
    pub teams: usize,
    pub team_size: usize,
    /// After this wait, a match may start with free slots.
    pub fills_after_s: Option<f64>,
    pub arrivals_per_s: f64,
}

/// By team: an entrant's index for each of its players there. A team with free slots is shorter.
pub type Teams = Vec<Vec<usize>>;

/// Makes up to `room` matches. Whoever has waited longest chooses first. `may_meet` is asked about two entrants.
pub fn pair(
    entrants: &[Entrant],
    format: &Format,
    room: usize,
    may_meet: impl Fn(usize, usize) -> bool,
) -> Vec<Teams> {
    let mut by_skill = Vec::from_iter(0..entrants.len());
    by_skill.sort_by(|a, b| entrants[*a].skill.total_cmp(&entrants[*b].skill));
    let mut free = BTreeSet::from_iter(0..by_skill.len());
    let mut by_wait = Vec::from_iter(0..by_skill.len());
    by_wait.sort_by(|a, b| entrants[by_skill[*b]].waited_s.total_cmp(&entrants[by_skill[*a]].waited_s));

    let (slots, mut matches) = (format.teams * format.team_size, Vec::new());
    for rank in by_wait {
        if matches.len() == room || !free.contains(&rank) {
            continue;
        }
        let first = entrants[by_skill[rank]];
        let window =
            FIRST_WINDOW + first.waited_s * (WINDOW_PER_S + WINDOW_PER_ARRIVAL * format.arrivals_per_s);
        let distance = |rank: &usize| (entrants[by_skill[*rank]].skill - first.skill).abs();
        let may_fill = format.fills_after_s.is_some_and(|after_s| first.waited_s >= after_s);
        let (mut below, mut above) = (free.range(..rank).rev().peekable(), free.range(rank + 1..).peekable());
        let nearest = std::iter::from_fn(|| match (below.peek(), above.peek()) {
            (Some(lower), Some(upper)) if distance(lower) <= distance(upper) => below.next(),
            (_, Some(_)) => above.next(),
            _ => below.next(),
        });
        let (mut ranks, mut chosen, mut taken) = (vec![rank], vec![by_skill[rank]], first.size);
        // Any person is better company than a computer.
        for other in nearest.take(MAX_CANDIDATES).take_while(|other| may_fill || distance(other) <= window) {
            let index = by_skill[*other];
            if taken == slots {
                break;
            } else if chosen.iter().all(|own| may_meet(*own, index)) {
                chosen.push(index);
                if pack(entrants, &chosen, format).is_some() {
                    ranks.push(*other);
                    taken += entrants[index].size;
                } else {
                    chosen.pop();
                }
            }
        }
        if let Some(teams) = (taken == slots || may_fill).then(|| pack(entrants, &chosen, format)).flatten() {
            ranks.iter().for_each(|rank| _ = free.remove(rank));
            matches.push(teams);
        }
    }
    matches
}

/// The largest and then the best entrant goes to the weakest team that has room. Friends who are too many for one
/// team fill several.
fn pack(entrants: &[Entrant], chosen: &[usize], format: &Format) -> Option<Teams> {
    let mut parts = Vec::new();
    for index in chosen {
        parts.extend(vec![*index; entrants[*index].size].chunks(format.team_size).map(<[_]>::to_vec));
    }
    parts.sort_by(|a, b| b.len().cmp(&a.len()).then(entrants[b[0]].skill.total_cmp(&entrants[a[0]].skill)));
    let mut teams = vec![Vec::new(); format.teams];
    let strength = |team: &Vec<usize>| team.iter().map(|index| entrants[*index].skill).sum::<f64>();
    for part in parts {
        let roomy = teams.iter_mut().filter(|team| team.len() + part.len() <= format.team_size);
        roomy.min_by(|a, b| a.len().cmp(&b.len()).then(strength(a).total_cmp(&strength(b))))?.extend(part);
    }
    Some(teams)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each entrant has a size, a skill and a wait.
    fn matches(teams: usize, team_size: usize, entrants: &[(usize, f64, f64)]) -> Vec<Teams> {
        let entrants =
            Vec::from_iter(entrants.iter().map(|&(size, skill, waited_s)| Entrant { size, skill, waited_s }));
        let format = Format { teams, team_size, fills_after_s: Some(100.0), arrivals_per_s: 0.0 };
        pair(&entrants, &format, usize::MAX, |_, _| true)
    }

    #[test]
    fn the_nearest_are_paired_and_a_wait_widens_the_choice() {
        let duels = |waited_s| {
            matches(2, 1, &[(1, 1000.0, waited_s), (1, 1500.0, 0.0), (1, 2000.0, 0.0), (1, 2050.0, 0.0)])
        };
        assert_eq!(duels(15.0), [[[3], [2]]]);
        assert_eq!(duels(17.0), [[[1], [0]], [[3], [2]]]);
    }

    #[test]
    fn friends_share_a_team_and_single_players_are_spread_evenly() {
        let with_friends =
            matches(2, 2, &[(1, 1500.0, 1.0), (2, 1500.0, 0.0), (2, 1500.0, 0.0), (1, 1510.0, 0.0)]);
        assert_eq!(with_friends, [[[1, 1], [3, 0]]]);
        assert_eq!(
            matches(2, 2, &[1500.0, 1510.0, 1520.0, 1530.0].map(|skill| (1, skill, 0.0))),
            [[[3, 0], [2, 1]]]
        );
        assert_eq!(matches(3, 1, &[(2, 1500.0, 0.0), (1, 1400.0, 0.0)]), [[[0], [0], [1]]]);
    }

    #[test]
    fn slots_stay_free_only_after_the_wait_for_computers() {
        assert!(matches(3, 1, &[(1, 1500.0, 99.0)]).is_empty());
        assert_eq!(matches(3, 1, &[(1, 1500.0, 100.0), (1, 9000.0, 0.0)]), [[vec![1], vec![0], vec![]]]);
    }
}

//! Limits the guests from one address who have never played. A new key costs nothing, and has no penalty to wait out.

use std::collections::HashMap;
use std::net::IpAddr;

use deltaplan_link::{Refusal, Time};

const PERIOD_S: f64 = 600.0;
const MAX_WEIGHT: u32 = 20;
/// So three who don't come to their matches are as many as an address may have.
const NO_SHOW_WEIGHT: u32 = 7;

struct Newcomer {
    address: IpAddr,
    weight: u32,
    until: Time,
}

/// It is as large as the searches of one period, which the limit on each address's connections bounds.
#[derive(Default)]
pub(super) struct Newcomers {
    by_player: HashMap<String, Newcomer>,
    weights: HashMap<IpAddr, u32>,
}

impl Newcomers {
    pub fn admit(&mut self, now: Time, player_id: &str, address: IpAddr) -> Result<(), Refusal> {
        let own = self.by_player.get(player_id).filter(|it| it.address == address).map_or(0, |it| it.weight);
        if self.weights.get(&address).is_some_and(|weight| weight - own >= MAX_WEIGHT) {
            let text = "too many new players have come from this address: try again in 10 minutes";
            return Err(Refusal::new(Refusal::LIMIT_REACHED, text));
        } else if !self.by_player.contains_key(player_id) {
            self.by_player
                .insert(player_id.to_owned(), Newcomer { address, weight: 1, until: now + PERIOD_S });
            *self.weights.entry(address).or_default() += 1;
        }
        Ok(())
    }

    pub fn note_no_show(&mut self, now: Time, player_id: &str) {
        if let Some(newcomer) = self.by_player.get_mut(player_id) {
            *self.weights.entry(newcomer.address).or_default() += NO_SHOW_WEIGHT - newcomer.weight;
            (newcomer.weight, newcomer.until) = (NO_SHOW_WEIGHT, now + PERIOD_S);
        }
    }

    pub fn forget_old(&mut self, now: Time) {
        for (_, old) in self.by_player.extract_if(|_, newcomer| now >= newcomer.until) {
            self.weights.entry(old.address).and_modify(|weight| *weight -= old.weight);
        }
        self.weights.retain(|_, weight| *weight > 0);
    }
}

//! Finds the highest load that a server holds.

use anyhow::{Context, Result};

/// The search ends when the lowest load that fails is within this ratio of the highest that holds.
const RESOLUTION: f64 = 1.07;

/// A server that fails with less of its core in use hasn't given out, so the machine has most likely paused.
const BUSY_SHARE: f64 = 0.75;
/// After this many such steps in a row, the load counts as failed.
const MAX_PAUSES: usize = 5;

/// What is measured at one load.
pub trait Step {
    fn is_held(&self) -> bool;
    /// The share of its core that the server has used.
    fn share(&self) -> f64;

    fn has_given_out(&self) -> bool {
        !self.is_held() && self.share() >= BUSY_SHARE
    }
}

/// Each load comes with its step.
pub struct Limit<T> {
    pub held: (u32, T),
    pub failed: (u32, T),
}

/// The load grows by half until it fails, and then the gap is halved.
pub fn find_limit<T: Step>(first: u32, mut measure: impl FnMut(u32) -> Result<T>) -> Result<Limit<T>> {
    let (mut held, mut failed, mut load) = (None, None, first);
    loop {
        let step = judge(|| measure(load))?;
        let limit = if step.is_held() { &mut held } else { &mut failed };
        *limit = Some((load, step));
        let low = held.as_ref().map_or(0, |(load, _)| *load);
        load = match failed.take_if(|(high, _)| *high <= (low + 1).max((f64::from(low) * RESOLUTION) as u32))
        {
            Some(failed) => return Ok(Limit { held: held.context("it holds no load at all")?, failed }),
            None => failed.as_ref().map_or(low + low.div_ceil(2), |(high, _)| low.midpoint(*high)),
        };
    }
}

/// A pause of the machine can spoil a busy step too. So a load is held if its first step is, or else the next two.
pub fn judge<T: Step>(mut measure: impl FnMut() -> Result<T>) -> Result<T> {
    let mut undisturbed = || {
        for _ in 1..MAX_PAUSES {
            let step = measure()?;
            if step.is_held() || step.has_given_out() {
                return Ok(step);
            }
        }
        measure()
    };
    match undisturbed()? {
        first if first.is_held() => Ok(first),
        _ => undisturbed().and_then(|second| if second.is_held() { undisturbed() } else { Ok(second) }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Step for (bool, f64) {
        fn is_held(&self) -> bool {
            self.0
        }

        fn share(&self) -> f64 {
            self.1
        }
    }

    #[test]
    fn it_ends_beside_the_limit_from_any_start() {
        for (first, limit) in [(4, 1), (4, 17), (16, 16), (8, 900), (500, 40)] {
            let Limit { held: (low, _), failed: (high, _) } =
                find_limit(first, |load| Ok((load <= limit, 1.0))).unwrap();
            assert!(
                low <= limit && limit < high && high - low <= 1 + limit / 14,
                "{low} to {high} for {limit}"
            );
        }
        assert!(find_limit(4, |_| Ok((false, 0.0))).is_err());
    }

    #[test]
    fn pauses_of_the_machine_end_no_sweep() {
        let mut steps = 0;
        let measure = |load| {
            steps += 1;
            Ok((load <= 16 && ![2, 3, 4, 7].contains(&steps), if steps < 7 { 0.3 } else { 1.0 }))
        };
        assert_eq!(find_limit(4, measure).unwrap().held.0, 16);
    }
}

//! The games' samples, and figures of their tails that don't hinge on chance.

use std::collections::HashMap;
use std::ops::Range;

/// A gap is a whole number of frames. With 5% loss on two legs, 0.95% of the gaps have three frames or more, so the
/// 99th percentile itself would be two frames in one run and three in the next. The mean of these ranks is steady.
const AROUND_P99: Range<f64> = 0.985..0.995;
const AROUND_MEDIAN: Range<f64> = 0.25..0.75;
/// A run is cut into this many parts in time, whose scatter gives a figure's standard error.
const BATCHES: usize = 8;

/// One game's, by way and by kind, in the order in which they came.
type Report = HashMap<String, HashMap<String, Vec<f64>>>;

pub struct Samples(Vec<Report>);

/// One kind of sample of one way, from each game.
pub struct Series<'a>(Vec<&'a [f64]>);

impl Samples {
    pub fn new(reports: Vec<Report>) -> Self {
        Self(reports)
    }

    pub fn of(&self, way: &str, kind: &str) -> Series<'_> {
        Series(self.0.iter().filter_map(|report| Some(report.get(way)?.get(kind)?.as_slice())).collect())
    }
}

impl Series<'_> {
    pub fn values(&self) -> impl Iterator<Item = f64> {
        self.0.iter().flat_map(|values| values.iter().copied())
    }

    pub fn mean(&self) -> f64 {
        mean_of_ranks(self.values(), 0.0..1.0)
    }

    /// The mean of the middle half.
    pub fn typical(&self) -> f64 {
        mean_of_ranks(self.values(), AROUND_MEDIAN)
    }

    pub fn p99(&self) -> f64 {
        mean_of_ranks(self.values(), AROUND_P99)
    }

    pub fn max(&self) -> f64 {
        self.values().fold(f64::NAN, f64::max)
    }

    /// The standard error of `self.p99() / other.p99()`, by the jackknife: each batch is left out in turn.
    pub fn error_of_ratio(&self, other: &Self) -> f64 {
        let ratios =
            Vec::from_iter((0..BATCHES).map(|batch| self.p99_without(batch) / other.p99_without(batch)));
        let (count, mean) = (BATCHES as f64, ratios.iter().sum::<f64>() / BATCHES as f64);
        (ratios.iter().map(|ratio| (ratio - mean).powi(2)).sum::<f64>() * (count - 1.0) / count).sqrt()
    }

    fn p99_without(&self, batch: usize) -> f64 {
        let rest = self.0.iter().flat_map(|values| {
            let [start, end] = [batch, batch + 1].map(|edge| values.len() * edge / BATCHES);
            values[..start].iter().chain(&values[end..]).copied()
        });
        mean_of_ranks(rest, AROUND_P99)
    }
}

/// Of no values it is NaN, which meets no target.
fn mean_of_ranks(values: impl Iterator<Item = f64>, ranks: Range<f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    let count = values.len() as f64;
    let chosen = &values[(count * ranks.start) as usize..(count * ranks.end).ceil() as usize];
    chosen.iter().sum::<f64>() / chosen.len() as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 10,000 gaps of one frame, of which every `period`th has two.
    fn gaps(period: usize) -> Vec<f64> {
        (1..=10_000).map(|index| if index % period == 0 { 32.0 } else { 16.0 }).collect()
    }

    #[test]
    fn the_p99_moves_little_when_the_long_gaps_pass_one_in_a_hundred() {
        let [rarer, commoner] = [gaps(105), gaps(95)].map(|gaps| Series(vec![&gaps]).p99());
        assert!(rarer < commoner && commoner < 1.1 * rarer, "{rarer} and {commoner}");
        assert_eq!([gaps(500), gaps(20)].map(|gaps| Series(vec![&gaps]).p99()), [16.0, 32.0]);
    }

    #[test]
    fn a_tail_that_one_moment_has_caused_has_a_large_error() {
        let (even, mut uneven) = (gaps(100), vec![16.0; 10_000]);
        uneven[..100].fill(32.0);
        let baseline = gaps(20);
        let [even, uneven] =
            [even, uneven].map(|it| Series(vec![&it]).error_of_ratio(&Series(vec![&baseline])));
        assert!(even < 0.03 && uneven > 0.2, "{even} and {uneven}");
        assert!(Series(Vec::new()).p99().is_nan());
    }
}

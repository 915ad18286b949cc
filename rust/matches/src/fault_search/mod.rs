//! Plays random steps until the rules show a fault, and then finds as few as will show it.

mod random_steps;

use deltaplan_link::Refusal;

use crate::journal::replay::verify_replay;
use crate::rules::{Library, Seed};
use crate::simulation::{Lineup, Simulator, Step};
use random_steps::RandomSteps;

/// A match that goes on for this many steps makes way for one with another seed.
const MAX_STEPS_IN_MATCH: usize = 500;
/// How many matches the search for a shorter list may play.
const MAX_ATTEMPTS: usize = 2000;

pub struct FoundFault {
    pub fault: Refusal,
    /// With these two, a simulation shows it.
    pub seed: i64,
    pub steps: Vec<Step>,
}

struct Search<'a> {
    lineup: Lineup<'a>,
    attempts: usize,
}

/// Plays about `step_count` steps, in matches with the seeds from `seed` on. The error is that of a bad argument.
pub fn find_fault(lineup: Lineup, seed: i64, step_count: usize) -> Result<Option<FoundFault>, Refusal> {
    let (mut search, mut played) = (Search { lineup, attempts: 0 }, 0);
    for seed in (0..).map(|index| seed.wrapping_add(index)) {
        let (mut random, mut steps) = (RandomSteps::new(seed), Vec::new());
        let fault = search.play(seed, |simulator| {
            let has_room = steps.len() < MAX_STEPS_IN_MATCH.min(step_count - played);
            has_room.then(|| steps.push_mut(random.next(&mut simulator.game)).clone())
        })?;
        if let Some(fault) = fault {
            return Ok(Some(search.shrink(FoundFault { fault, seed, steps })));
        }
        played += steps.len().max(1);
        if played >= step_count {
            break;
        }
    }
    Ok(None)
}

impl Search<'_> {
    /// Plays steps until the first fault, the end of the match or the last step. A step that can't be played ends it too.
    fn play(
        &self,
        seed: i64,
        mut next: impl FnMut(&mut Simulator) -> Option<Step>,
    ) -> Result<Option<Refusal>, Refusal> {
        let mut simulator = Simulator::new(self.lineup, Seed::from_number(seed))?;
        while simulator.so_far.faults.is_empty()
            && simulator.game.ending().is_none()
            && let Some(step) = next(&mut simulator)
        {
            if simulator.play(&step).is_err() {
                return Ok(None);
            }
        }
        let (run, mut library) = (simulator.finish(), Library::default());
        library.add(self.lineup.book.clone())?;
        let on_replay = || verify_replay(&library, &run.replay).err().map(|it| Refusal::new(it.code(), it));
        Ok(run.faults.first().cloned().or_else(on_replay))
    }

    fn shrink(&mut self, mut found: FoundFault) -> FoundFault {
        loop {
            let before = found.steps.clone();
            self.remove_steps(&mut found);
            self.simplify_steps(&mut found);
            if found.steps == before {
                return found;
            }
        }
    }

    /// Tries to leave out each half, each quarter and so on.
    fn remove_steps(&mut self, found: &mut FoundFault) {
        for size in
            std::iter::successors(Some(found.steps.len()), |size| (*size > 1).then(|| size.div_ceil(2)))
        {
            let mut start = 0;
            while start < found.steps.len() {
                let mut steps = found.steps.clone();
                steps.drain(start..steps.len().min(start + size));
                start += if self.adopt(found, steps) { 0 } else { size };
            }
        }
    }

    /// Tries to join waits, and to shorten each.
    fn simplify_steps(&mut self, found: &mut FoundFault) {
        let mut joined: Vec<Step> = Vec::new();
        for step in &found.steps {
            match (joined.last_mut(), step) {
                (Some(Step::Ticks(sum)), Step::Ticks(count)) => *sum += count,
                _ => joined.push(step.clone()),
            }
        }
        if joined != found.steps {
            self.adopt(found, joined);
        }
        for index in 0..found.steps.len() {
            let Step::Ticks(mut enough) = found.steps[index] else { continue };
            let mut too_few = 0;
            while too_few + 1 < enough {
                let (middle, mut steps) = (too_few.midpoint(enough), found.steps.clone());
                steps[index] = Step::Ticks(middle);
                *if self.adopt(found, steps) { &mut enough } else { &mut too_few } = middle;
            }
        }
    }

    /// Takes these steps if they show a fault of the same kind.
    fn adopt(&mut self, found: &mut FoundFault, steps: Vec<Step>) -> bool {
        self.attempts += 1;
        let mut rest = steps.iter().cloned();
        let fault =
            (self.attempts <= MAX_ATTEMPTS).then(|| self.play(found.seed, |_| rest.next()).ok()?).flatten();
        let Some(fault) = fault.filter(|fault| fault.code == found.fault.code) else { return false };
        *found = FoundFault { fault, seed: found.seed, steps };
        true
    }
}

//! A job as the statements of one round trip.

use deltaplan_dispatch::Outcome;

use super::error::Result;
use super::statement::{Rows, Statement};

/// A job's statements, and the function that turns their rows into its outcome.
pub struct Plan {
    pub statements: Vec<Statement>,
    pub finish: Box<dyn FnOnce(Vec<Rows>) -> Result<Outcome> + Send>,
}

impl Plan {
    /// The rows of statements that are added later are dropped.
    pub fn new<const COUNT: usize>(
        statements: [Statement; COUNT],
        finish: impl FnOnce([Rows; COUNT]) -> Result<Outcome> + Send + 'static,
    ) -> Self {
        let finish = |mut answers: Vec<Rows>| {
            answers.truncate(COUNT);
            finish(answers.try_into().expect("each statement has an answer"))
        };
        Self { statements: statements.into(), finish: Box::new(finish) }
    }

    pub fn done<const COUNT: usize>(statements: [Statement; COUNT]) -> Self {
        Self::new(statements, |_| Ok(Outcome::Done))
    }

    /// The job is done if the statement gives a row.
    pub fn verdict(statement: Statement) -> Self {
        Self::new([statement], |[rows]| Ok(if rows.is_empty() { Outcome::Refused } else { Outcome::Done }))
    }
}

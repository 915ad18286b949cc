//! Gives the results of formats 1 and 2 their placings, and their players their names.

use super::connection::{Connection, FULL_TIMEOUT};
use super::error::Result;
use super::placings::{self, Document};
use super::statement::{Access, Condition, Statement};

const RESULTS_PER_TRANSACTION: usize = 200;

/// It goes on where it was interrupted, and two servers may run it at once.
pub async fn backfill(db: &mut Connection) -> Result<()> {
    let next = format!(
        "SELECT position, document FROM results
         WHERE position > (SELECT backfilled FROM feed) AND position <= (SELECT backfill_until FROM feed)
         ORDER BY position LIMIT {RESULTS_PER_TRANSACTION}"
    );
    loop {
        let (mut statements, mut last) = (Vec::new(), None);
        for mut row in db.read(Statement::new(next.clone())).await? {
            let position = *last.insert(row.take::<i64>(0)?);
            // A document that can't be read here is still served as it is, and must not keep the server from starting.
            if let Ok(document) = Document::parse(&row.take::<String>(1)?) {
                statements.extend(placings::add(&Condition::always(), &position.to_string(), &document, &[]));
            }
        }
        let Some(last) = last else { return Ok(()) };
        statements
            .insert(0, Statement::new("UPDATE feed SET backfilled = $1 WHERE backfilled < $1").bind(last));
        db.run(Access::Write, statements, FULL_TIMEOUT).await?;
    }
}

//! Statements and their rows, which are the same for both kinds of database.

use std::borrow::Cow;

use super::error::{Error, Kind, Result};

/// Ends a subquery that should pass over the rows that somebody has locked. SQLite, which locks no rows, drops it.
pub const SKIP_LOCKED: &str = "FOR UPDATE SKIP LOCKED";

/// What a transaction is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Write,
    /// Writing, while the tables may not be there yet.
    Migrate,
}

#[derive(Clone, Debug, PartialEq, derive_more::From, derive_more::TryInto)]
pub enum Value {
    Null,
    #[from]
    Int(i64),
    #[from]
    Float(f64),
    #[from(String, &str)]
    Text(String),
    #[from]
    Bytes(Vec<u8>),
}

#[derive(Clone)]
pub struct Statement {
    pub sql: Cow<'static, str>,
    /// For `$1`, `$2` and so on. It need not use them all.
    pub values: Vec<Value>,
}

impl Statement {
    pub fn new(sql: impl Into<Cow<'static, str>>) -> Self {
        Self { sql: sql.into(), values: Vec::new() }
    }

    pub fn bind(mut self, value: impl Into<Value>) -> Self {
        self.values.push(value.into());
        self
    }
}

/// What keeps several statements from doing anything, or anything twice. It has the parameters up to `$4`.
pub struct Condition {
    pub sql: String,
    pub values: [Value; 4],
}

impl Condition {
    pub fn always() -> Self {
        Self { sql: "1 = 1".to_owned(), values: [const { Value::Null }; 4] }
    }

    /// What is bound to it begins at `$5`.
    pub fn statement(&self, sql: String) -> Statement {
        Statement { sql: sql.into(), values: self.values.to_vec() }
    }
}

/// What one statement gives.
pub type Rows = Vec<Row>;

#[derive(Debug)]
pub struct Row(pub Vec<Value>);

impl Row {
    /// Moves a column's value out.
    pub fn take<T: TryFrom<Value>>(&mut self, column: usize) -> Result<T> {
        let value = self.0.get_mut(column).map(|value| std::mem::replace(value, Value::Null));
        let error = || Error::new(Kind::Refused, format!("column {column} of an answer has another type"));
        value.and_then(|value| value.try_into().ok()).ok_or_else(error)
    }
}

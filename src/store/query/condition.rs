//! A SQL condition that is put together from parts, with its values bound and never quoted.

use rusqlite::{Connection, Row, ToSql, params_from_iter};

use crate::model::error::Result;
use crate::store::db::queries::Queries;

#[derive(Default)]
pub(in crate::store) struct Condition {
    clauses: Vec<String>,
    values: Vec<Box<dyn ToSql>>,
}

impl Condition {
    /// Takes a value, and returns the placeholder that stands for it, such as `?3`.
    pub(in crate::store) fn bind(&mut self, value: impl ToSql + 'static) -> String {
        self.values.push(Box::new(value));
        format!("?{}", self.values.len())
    }

    /// Adds a clause that must hold beside all the others.
    pub(in crate::store) fn and(&mut self, clause: impl AsRef<str>) {
        self.clauses.push(format!("({})", clause.as_ref()));
    }

    /// Runs `select WHERE <this condition> rest`, and maps each row.
    pub(in crate::store) fn select<T>(
        &self,
        connection: &Connection,
        select: &str,
        rest: &str,
        map: impl FnMut(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let condition = if self.clauses.is_empty() { "TRUE".to_owned() } else { self.clauses.join(" AND ") };
        connection.all(&format!("{select} WHERE {condition} {rest}"), params_from_iter(&self.values), map)
    }
}

//! Short ways to run a statement.

use rusqlite::{Connection, Params, Row};

use crate::model::error::Result;

/// Runs statements through the connection's cache, so that each is prepared only once.
pub(in crate::store) trait Queries {
    /// Returns the number of rows changed.
    fn run(&self, sql: &str, params: impl Params) -> Result<usize>;

    fn first<T>(
        &self,
        sql: &str,
        params: impl Params,
        map: impl FnOnce(&Row) -> Result<T>,
    ) -> Result<Option<T>>;

    fn all<T>(&self, sql: &str, params: impl Params, map: impl FnMut(&Row) -> Result<T>) -> Result<Vec<T>>;

    /// The only value of a query that always has a row.
    fn value<T: rusqlite::types::FromSql>(&self, sql: &str, params: impl Params) -> Result<T>;

    /// The first column of every row.
    fn column<T: rusqlite::types::FromSql>(&self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        self.all(sql, params, |row| Ok(row.get(0)?))
    }
}

impl Queries for Connection {
    fn run(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.prepare_cached(sql)?.execute(params)?)
    }

    fn first<T>(
        &self,
        sql: &str,
        params: impl Params,
        map: impl FnOnce(&Row) -> Result<T>,
    ) -> Result<Option<T>> {
        self.prepare_cached(sql)?.query(params)?.next()?.map(map).transpose()
    }

    fn all<T>(&self, sql: &str, params: impl Params, map: impl FnMut(&Row) -> Result<T>) -> Result<Vec<T>> {
        self.prepare_cached(sql)?.query_and_then(params, map)?.collect()
    }

    fn value<T: rusqlite::types::FromSql>(&self, sql: &str, params: impl Params) -> Result<T> {
        Ok(self.prepare_cached(sql)?.query_row(params, |row| row.get(0))?)
    }
}

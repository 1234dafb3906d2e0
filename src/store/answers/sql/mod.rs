//! Any `SELECT` over views that stay the same from release to release. It can read nothing else, and write nothing.

mod functions;
mod search_table;

use std::fmt;
use std::sync::Arc;

use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::types::{Value as SqlValue, ValueRef};
use rusqlite::{Connection, ErrorCode, params_from_iter};
use serde_json::Value;

use self::search_table::{Searches, Stop};
use super::commits::COMMITS;
use crate::model::error::{Error, Result};
use crate::model::prices::{Prices, Rates};
use crate::store::Store;
use crate::store::db::format;
use crate::store::db::queries::Queries;
use crate::store::view::View;

const VIEWS: [&str; 7] =
    ["sessions", "messages", "tool_calls", "commands", "file_changes", "commits", "usage"];
/// How many steps SQLite takes between two checks for cancellation.
const STEPS_BETWEEN_CHECKS: i32 = 1000;
const ONLY_SELECT: &str = "only a SELECT over sessions, messages, tool_calls, commands, file_changes, commits, usage and search() can be run";

/// One SQL statement.
#[derive(Clone)]
#[non_exhaustive]
pub struct SqlQuery {
    /// A `SELECT` over the views `sessions`, `messages`, `tool_calls`, `commands`, `file_changes`, `commits` and `usage`,
    /// and the results of `search('words')`.
    pub sql: String,
    /// The values of its `?` placeholders. An array or an object is bound as JSON text.
    pub params: Vec<Value>,
    /// The prices that `usage.cost_usd` is computed from.
    pub prices: Prices,
    is_cancelled: Option<Arc<dyn Fn() -> bool + Send + Sync>>,
}

/// Removes from a connection everything that a query has set up on it, however the query ends.
struct QueryGuard<'a>(&'a mut Connection);

impl SqlQuery {
    /// A query for `sql`, at list prices.
    pub fn new(sql: impl Into<String>) -> Self {
        Self { sql: sql.into(), params: Vec::new(), prices: Prices::default(), is_cancelled: None }
    }

    /// Ends the query with an error once `is_cancelled` returns true. It is asked often while the query runs.
    pub fn cancel_when(self, is_cancelled: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self { is_cancelled: Some(Arc::new(is_cancelled)), ..self }
    }
}

impl fmt::Debug for SqlQuery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SqlQuery").field("sql", &self.sql).finish_non_exhaustive()
    }
}

impl Store {
    /// Runs a query, calls `take` with the column names and the values of each row, and returns the column names. A
    /// blob is given in hex.
    ///
    /// All rows come from one snapshot. `take` must not wait on anything, as the WAL cannot be emptied meanwhile.
    pub fn query(
        &self,
        query: &SqlQuery,
        take: impl FnMut(&[String], &[Value]) -> std::io::Result<()>,
    ) -> Result<Vec<String>> {
        self.update_masks();
        let searches = Searches::default();
        let columns = if self.shared.database.has_one_connection() {
            self.collect_rows(query, &searches, take)
        } else {
            searches.use_store(self);
            self.stream_rows(query, &searches, take)
        };
        let stop = searches.take_stop();
        searches.end();
        match stop {
            Some(Stop::Failed(error)) => Err(error),
            _ => columns,
        }
    }

    /// Like [`Self::stream_rows`], for a store with one connection. That must be free when `take` is called, in case
    /// it reads the store, and also for each search. So the query starts again once a search has its results.
    fn collect_rows(
        &self,
        query: &SqlQuery,
        searches: &Searches,
        mut take: impl FnMut(&[String], &[Value]) -> std::io::Result<()>,
    ) -> Result<Vec<String>> {
        let mut rows = Vec::new();
        let columns = loop {
            let columns = self.stream_rows(query, searches, |_, values| {
                rows.push(values.to_vec());
                Ok(())
            });
            let Some(Stop::Needs(words)) = searches.take_stop() else { break columns? };
            searches.run(self, &words)?;
            rows.clear();
        };
        for row in rows {
            take(&columns, &row).map_err(|source| Error::Output { source })?;
        }
        Ok(columns)
    }

    fn stream_rows(
        &self,
        query: &SqlQuery,
        searches: &Searches,
        mut take: impl FnMut(&[String], &[Value]) -> std::io::Result<()>,
    ) -> Result<Vec<String>> {
        self.shared.database.connect(|connection| {
            let QueryGuard(connection) = &mut QueryGuard(connection);
            connection.execute_batch("BEGIN")?;
            format::of(connection)?;
            let view = self.view_of(connection)?;
            functions::add(connection, self, Rates::new(view.price_list()?, query.prices.clone()))?;
            searches.offer_to(connection)?;
            view.create_views()?;
            let sql = &query.sql;
            check_statement(sql, connection)?;
            connection.authorizer(Some(only_reading))?;
            let is_cancelled = query.is_cancelled.clone().map(|is_cancelled| move || is_cancelled());
            connection.progress_handler(STEPS_BETWEEN_CHECKS, is_cancelled)?;

            let mut statement = connection.prepare(sql).map_err(refusal)?;
            let columns = Vec::from_iter(statement.column_names().map(String::from));
            let mut rows =
                statement.query(params_from_iter(query.params.iter().map(bound))).map_err(refusal)?;
            let mut values = Vec::new();
            while let Some(row) = rows.next().map_err(refusal)? {
                values.clear();
                values.extend((0..columns.len()).map(|column| value(row.get_ref_unwrap(column))));
                take(&columns, &values).map_err(|source| Error::Output { source })?;
            }
            Ok(columns)
        })
    }
}

impl View<'_> {
    /// Creates the views, and the table `visible` of the sessions and runs that they show. All go with the rollback.
    fn create_views(&self) -> Result<()> {
        self.execute_batch(
            "CREATE TEMP TABLE visible (key INTEGER PRIMARY KEY, session TEXT, delegated_run TEXT, source TEXT, workspace TEXT);
             CREATE INDEX temp.visible_by_session ON visible (session)",
        )?;
        let sessions = "INSERT INTO visible SELECT key, id, NULL, coalesce(source, 'raw'), CAST(workspace AS TEXT) FROM sessions";
        self.listed_sessions()?.select(self, sessions, "", |_| Ok(()))?;
        let runs = "INSERT INTO visible
                    SELECT run.key, session, run.id, coalesce(run.source, 'raw'), CAST(run.workspace AS TEXT)
                    FROM sessions AS run JOIN visible ON visible.key = run.root WHERE parent NOTNULL AND stage = 'child'";
        self.run(runs, [])?;
        for key in self.withheld()? {
            self.run("DELETE FROM visible WHERE key = ?", [key])?;
        }
        self.execute_batch("CREATE TEMP TABLE withheld_accounts (key INTEGER PRIMARY KEY)")?;
        for key in self.withheld_accounts()? {
            self.run("INSERT INTO withheld_accounts VALUES (?)", [key])?;
        }
        self.execute_batch(&format!("CREATE TEMP VIEW recorded_commits AS {COMMITS}"))?;
        // These come last, as they hide the tables that have their names.
        Ok(self.execute_batch(include_str!("views.sql"))?)
    }
}

impl Drop for QueryGuard<'_> {
    fn drop(&mut self) {
        let _ = self.0.authorizer(None::<fn(AuthContext) -> Authorization>);
        let _ = self.0.progress_handler(0, None::<fn() -> bool>);
        let _ = self.0.execute_batch("ROLLBACK");
        functions::remove(self.0);
    }
}

/// Tries the statement on a database that has the views' names and columns and nothing else.
fn check_statement(sql: &str, real: &Connection) -> Result<()> {
    let mut decoy = Connection::open_in_memory()?;
    for view in VIEWS {
        let columns =
            Vec::from_iter(real.prepare(&format!("SELECT * FROM {view}"))?.column_names()).join(", ");
        decoy.execute_batch(&format!("CREATE TEMP TABLE {view} ({columns})"))?;
    }
    functions::add_regexp(&decoy)?;
    Searches::default().offer_to(&decoy)?;
    decoy.authorizer(Some(only_reading))?;
    let is_select = match decoy.prepare(sql) {
        Ok(statement) => statement.readonly() && statement.column_count() > 0 && statement.is_explain() == 0,
        // The text is empty, or only a comment.
        Err(error) if error.sqlite_error_code() == Some(ErrorCode::ApiMisuse) => false,
        Err(error) => return Err(refusal(error)),
    };
    if is_select { Ok(()) } else { Err(Error::Query { reason: ONLY_SELECT.to_owned() }) }
}

fn only_reading(asked: AuthContext) -> Authorization {
    let is_sqlites_own =
        |name: String| ["sqlite_", "pragma_", "dbstat"].iter().any(|start| name.starts_with(start));
    match asked.action {
        AuthAction::Read { table_name, .. } if is_sqlites_own(table_name.to_ascii_lowercase()) => {
            Authorization::Deny
        }
        AuthAction::Select
        | AuthAction::Recursive
        | AuthAction::Function { .. }
        | AuthAction::Read { .. } => Authorization::Allow,
        _ => Authorization::Deny,
    }
}

/// Turns an error in the statement into [`Error::Query`]. Any other error is reported as a fault of the store.
fn refusal(error: rusqlite::Error) -> Error {
    use ErrorCode::{AuthorizationForStatementDenied, OperationInterrupted, TooBig, TypeMismatch, Unknown};

    let reason = match (&error, error.sqlite_error_code()) {
        (rusqlite::Error::MultipleStatement, _) => "give one statement at a time".to_owned(),
        (rusqlite::Error::SqlInputError { msg, .. }, _) => msg.clone(),
        (_, Some(AuthorizationForStatementDenied)) => ONLY_SELECT.to_owned(),
        (_, None | Some(Unknown | TooBig | TypeMismatch | OperationInterrupted)) => error.to_string(),
        _ => return error.into(),
    };
    Error::Query { reason }
}

fn bound(param: &Value) -> SqlValue {
    match param {
        Value::Null => SqlValue::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => number.as_i64().map_or_else(|| number.as_f64().into(), SqlValue::from),
        Value::String(text) => text.clone().into(),
        Value::Array(_) | Value::Object(_) => param.to_string().into(),
    }
}

fn value(value: ValueRef) -> Value {
    match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => number.into(),
        ValueRef::Real(number) => number.into(),
        ValueRef::Text(text) => String::from_utf8_lossy(text).into(),
        ValueRef::Blob(bytes) => hex::encode(bytes).into(),
    }
}

//! `search('words')`, a function that SQL can use as a table.

#![expect(
    unsafe_code,
    reason = "rusqlite's traits need a `repr(C)` struct that starts with SQLite's own, as these do"
)]

use std::borrow::Cow;
use std::collections::HashMap;
use std::ffi::{CStr, c_int};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rusqlite::types::Value;
use rusqlite::vtab::{
    Context, Filters, IndexConstraintOp, IndexInfo, Module, VTab, VTabConnection, VTabCursor,
};
use rusqlite::{Connection, ffi};

use crate::model::error::{Error, Result};
use crate::store::Store;
use crate::store::search::{BestItem, Matched};

const SCHEMA: &CStr = c"CREATE TABLE search (session, delegated_run, anchor, score, \"match\", words HIDDEN)";
const WORDS_COLUMN: c_int = 5;

/// The searches of one SQL query. A join may ask for the same one again and again, so their results are kept.
#[derive(Clone, Default)]
pub(super) struct Searches(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// The store to search while the query runs. It is absent if the query holds the store's only connection.
    store: Option<Store>,
    results: HashMap<String, Arc<[BestItem]>>,
    /// Why a search has stopped the query.
    stop: Option<Stop>,
}

pub(super) enum Stop {
    /// These words must be searched for before the query is run again.
    Needs(String),
    Failed(Error),
}

impl Searches {
    /// Makes `search()` known to `connection`.
    pub(super) fn offer_to(&self, connection: &Connection) -> rusqlite::Result<()> {
        const MODULE: Module<SearchTable> = Module::eponymous_only_module();
        connection.create_module(c"search", &MODULE, Some(self.clone()))
    }

    pub(super) fn use_store(&self, store: &Store) {
        self.state().store = Some(store.clone());
    }

    /// Lets go of the store and the results. A connection keeps its module, so the store would otherwise never close.
    pub(super) fn end(&self) {
        *self.state() = State::default();
    }

    pub(super) fn take_stop(&self) -> Option<Stop> {
        self.state().stop.take()
    }

    pub(super) fn run(&self, store: &Store, words: &str) -> Result<Arc<[BestItem]>> {
        let results: Arc<[BestItem]> = store.best_items(words)?.into();
        self.state().results.insert(words.to_owned(), results.clone());
        Ok(results)
    }

    fn results_of(&self, words: &str) -> Result<Arc<[BestItem]>, Stop> {
        if let Some(results) = self.state().results.get(words) {
            return Ok(results.clone());
        }
        let store = self.state().store.clone().ok_or_else(|| Stop::Needs(words.to_owned()))?;
        self.run(&store, words).map_err(Stop::Failed)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[repr(C)]
struct SearchTable {
    base: ffi::sqlite3_vtab,
    searches: Searches,
}

#[repr(C)]
#[derive(Default)]
struct SearchCursor {
    base: ffi::sqlite3_vtab_cursor,
    searches: Searches,
    words: Option<String>,
    results: Arc<[BestItem]>,
    position: usize,
}

unsafe impl VTab<'_> for SearchTable {
    type Aux = Searches;
    type Cursor = SearchCursor;

    fn connect(
        _: &mut VTabConnection,
        searches: Option<&Searches>,
        _module: &[u8],
        _database: &[u8],
        _table: &[u8],
        _arguments: &[&[u8]],
    ) -> rusqlite::Result<(Cow<'static, CStr>, Self)> {
        let searches = searches.cloned().unwrap_or_default();
        Ok((SCHEMA.into(), Self { base: ffi::sqlite3_vtab::default(), searches }))
    }

    /// Accepts only a plan in which the words are known before the table is read.
    fn best_index(&self, plan: &mut IndexInfo) -> rusqlite::Result<bool> {
        let words = plan.constraints_and_usages().find(|(constraint, _)| {
            constraint.column() == WORDS_COLUMN
                && constraint.operator() == IndexConstraintOp::SQLITE_INDEX_CONSTRAINT_EQ
        });
        let Some((constraint, mut usage)) = words else {
            return Err(rusqlite::Error::ModuleError(
                "search needs its words, as in search('retry loop')".into(),
            ));
        };
        let is_usable = constraint.is_usable();
        usage.set_argv_index(1);
        usage.set_omit(true);
        Ok(is_usable)
    }

    fn open(&mut self) -> rusqlite::Result<SearchCursor> {
        Ok(SearchCursor { searches: self.searches.clone(), ..SearchCursor::default() })
    }
}

unsafe impl VTabCursor for SearchCursor {
    fn filter(&mut self, _: c_int, _: Option<&str>, arguments: &Filters<'_>) -> rusqlite::Result<()> {
        self.words = match arguments.get(0)? {
            Value::Integer(number) => Some(number.to_string()),
            _ => arguments.get(0)?,
        };
        self.position = 0;
        self.results = match self.words.as_deref().map(|words| self.searches.results_of(words)) {
            None => Arc::default(),
            Some(Ok(results)) => results,
            Some(Err(stop)) => {
                self.searches.state().stop = Some(stop);
                return Err(rusqlite::Error::ModuleError("the search has stopped the query".into()));
            }
        };
        Ok(())
    }

    fn next(&mut self) -> rusqlite::Result<()> {
        self.position += 1;
        Ok(())
    }

    fn eof(&self) -> bool {
        self.position >= self.results.len()
    }

    fn column(&self, result: &mut Context, column: c_int) -> rusqlite::Result<()> {
        let item = &self.results[self.position];
        match column {
            0 => result.set_result(item.session),
            1 => result.set_result(item.delegated_run),
            2 => result.set_result(item.anchor.to_string()),
            3 => result.set_result(item.score),
            4 => result.set_result(if item.matched == Matched::All { "all" } else { "some" }),
            _ => result.set_result(&self.words),
        }
    }

    fn rowid(&self) -> rusqlite::Result<i64> {
        Ok(self.position as i64)
    }
}

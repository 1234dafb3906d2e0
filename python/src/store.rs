//! A store, and all that reads it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use pyo3::prelude::*;
use raw_sessions::import::{self, ImportOptions};
use raw_sessions::{
    ListQuery, SearchQuery, SessionId, SqlQuery, Unfinished, UsageQuery, WaitPolicy, Workspace, export,
};

use crate::calls::{Closable, Open, blocking, is_interrupted};
use crate::error::{Failure, Result};
use crate::message::{ItemOut, MessageOut};
use crate::query::{self, FilterIn, json, named};

/// Calls share the store, so that none waits for another. It closes when the last of them returns.
#[pyclass(frozen, module = "raw_sessions._native")]
pub(crate) struct Store(Closable<Arc<Open<raw_sessions::Store>>>);

#[pyclass(frozen, module = "raw_sessions._native")]
pub(crate) struct Items(Closable<(raw_sessions::Store, raw_sessions::Items)>);

/// The id of the session that `source` calls `name`.
#[pyfunction]
pub(crate) fn session_id(source: &str, name: &str) -> String {
    SessionId::of_source(source, name).to_string()
}

/// The folder of the store that the `raw` command uses.
#[pyfunction]
pub(crate) fn default_folder(py: Python<'_>) -> PyResult<PathBuf> {
    blocking(py, || Ok(raw_sessions::Store::default_folder()?))
}

impl Store {
    pub(crate) fn run<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&raw_sessions::Store) -> Result<T> + Send,
    ) -> PyResult<T> {
        blocking(py, || {
            let store = self.0.with(|store| Ok(store.clone()))?;
            work(&store)
        })
    }

    /// Like [`Self::run`], for the session that has this id or name. The start of an id is not enough, as a program
    /// could then mean one session and get another.
    pub(crate) fn run_on<T: Send>(
        &self,
        py: Python<'_>,
        session: &str,
        work: impl FnOnce(&raw_sessions::Store, SessionId) -> Result<T> + Send,
    ) -> PyResult<T> {
        self.run(py, |store| match session.parse() {
            Ok(id) => work(store, id),
            Err(_) => work(
                store,
                store.session_named(session)?.ok_or_else(|| Failure::Unnamed(session.to_owned()))?,
            ),
        })
    }
}

#[pymethods]
impl Store {
    #[new]
    #[pyo3(signature = (folder, timeout, mask_secrets))]
    fn new(py: Python<'_>, folder: PathBuf, timeout: Option<f64>, mask_secrets: bool) -> PyResult<Self> {
        let open = || {
            let mut policy = WaitPolicy::default().cancel_when(is_interrupted);
            if let Some(seconds) = timeout {
                let invalid = |_| Failure::Invalid(format!("a timeout cannot be {seconds} seconds"));
                policy = policy.limit(Duration::try_from_secs_f64(seconds).map_err(invalid)?);
            }
            let store = raw_sessions::Store::options().wait_policy(policy).open(folder)?;
            Ok(if mask_secrets { store.with_secrets_masked() } else { store })
        };
        blocking(py, || Closable::new("store", || Open::new(open).map(Arc::new)).map(Self))
    }

    fn close(&self, py: Python<'_>) {
        self.0.close(py);
    }

    fn folder(&self, py: Python<'_>) -> PyResult<PathBuf> {
        self.run(py, |store| Ok(store.folder().map(PathBuf::from).unwrap_or_default()))
    }

    fn session(&self, py: Python<'_>, session: &str) -> PyResult<String> {
        self.run_on(py, session, |store, id| json(&store.session(id)?))
    }

    fn children(&self, py: Python<'_>, session: &str) -> PyResult<String> {
        self.run_on(py, session, |store, id| json(&store.children(id)?))
    }

    fn tree(&self, py: Python<'_>, session: &str) -> PyResult<String> {
        self.run_on(py, session, |store, id| json(&store.tree(id)?))
    }

    fn items(&self, py: Python<'_>, session: &str, node: Option<&str>) -> PyResult<Items> {
        self.run_on(py, session, |store, id| {
            Closable::new("iterator", || Ok((store.clone(), store.items(id, query::node(node)?)?))).map(Items)
        })
    }

    fn context(&self, py: Python<'_>, session: &str, node: Option<&str>) -> PyResult<Vec<MessageOut>> {
        self.run_on(py, session, |store, id| {
            MessageOut::of_all(store, store.context(id, query::node(node)?)?)
        })
    }

    fn list(
        &self,
        py: Python<'_>,
        workspace: Option<PathBuf>,
        scope: &str,
        only: FilterIn,
        before: Option<&str>,
        limit: usize,
    ) -> PyResult<String> {
        self.run(py, |store| {
            let mut query = ListQuery::default().scope(named(scope)?).only(only.into_filter()?).limit(limit);
            query.workspace = workspace.map(Workspace::at).transpose()?;
            query.before = before.map(str::parse).transpose()?;
            json(&store.list(&query)?)
        })
    }

    fn search(
        &self,
        py: Python<'_>,
        words: &str,
        workspace: PathBuf,
        scope: &str,
        only: FilterIn,
        limit: usize,
    ) -> PyResult<String> {
        self.run(py, |store| {
            let query = SearchQuery::new(words, Workspace::at(workspace)?).scope(named(scope)?);
            json(&store.search(&query.only(only.into_filter()?).limit(limit))?.sessions)
        })
    }

    fn usage(&self, py: Python<'_>, by: &str, only: FilterIn) -> PyResult<String> {
        self.run(py, |store| {
            json(&store.usage_report(&UsageQuery::new(query::usage_by(by)?).only(only.into_filter()?))?)
        })
    }

    fn session_usage(&self, py: Python<'_>, session: &str) -> PyResult<String> {
        self.run_on(py, session, |store, id| json(&store.session_usage(id)?))
    }

    /// `params` is a JSON array. The result is one too, of the column names and the rows.
    fn sql(&self, py: Python<'_>, sql: &str, params: &str) -> PyResult<String> {
        self.run(py, |store| {
            let mut query = SqlQuery::new(sql).cancel_when(is_interrupted);
            query.params = serde_json::from_str(params)?;
            let mut rows = Vec::new();
            let columns = store.query(&query, |_, values| {
                rows.push(values.to_vec());
                Ok(())
            })?;
            json(&(columns, rows))
        })
    }

    fn import_history(
        &self,
        py: Python<'_>,
        paths: Vec<PathBuf>,
        source: Option<String>,
    ) -> PyResult<String> {
        self.run(py, |store| {
            let mut options = ImportOptions::default();
            options.paths = paths;
            options.source = source;
            json(&import::import(store, &options, |_| {})?)
        })
    }

    fn refresh(&self, py: Python<'_>) -> PyResult<String> {
        self.run(py, |store| json(&import::refresh(store)?))
    }

    fn export(&self, py: Python<'_>, session: &str, format: &str, mask_secrets: bool) -> PyResult<Vec<u8>> {
        self.run_on(py, session, |store, id| {
            let store = if mask_secrets { store.with_secrets_masked() } else { store.clone() };
            let mut bytes = Vec::new();
            export::export(&store, id, query::format(format)?, &mut bytes)?;
            Ok(bytes)
        })
    }

    fn fork(&self, py: Python<'_>, session: &str, node: Option<&str>) -> PyResult<String> {
        self.run_on(py, session, |store, id| json(&store.session(store.fork(id, query::node(node)?)?)?))
    }

    fn rename(&self, py: Python<'_>, session: &str, title: &str) -> PyResult<()> {
        self.run_on(py, session, |store, id| Ok(store.rename(id, title)?))
    }

    fn set_pinned(&self, py: Python<'_>, session: &str, pinned: bool) -> PyResult<()> {
        self.run_on(py, session, |store, id| Ok(store.set_pinned(id, pinned)?))
    }

    fn delete(&self, py: Python<'_>, session: &str) -> PyResult<()> {
        self.run_on(py, session, |store, id| Ok(store.delete(id, Unfinished::Refuse)?))
    }

    fn journals(&self, py: Python<'_>, source: &str, prefix: &str) -> PyResult<String> {
        self.run(py, |store| json(&store.journals(source, prefix)?))
    }
}

#[pymethods]
impl Items {
    /// The next items, up to `limit`. There are none at the end.
    fn take(&self, py: Python<'_>, limit: usize) -> PyResult<Vec<ItemOut>> {
        blocking(py, || {
            self.0.with(|(store, items)| items.take(limit).map(|item| ItemOut::of(store, item?)).collect())
        })
    }

    fn close(&self, py: Python<'_>) {
        self.0.close(py);
    }
}

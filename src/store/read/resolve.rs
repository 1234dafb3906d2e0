//! Turning what a person typed into one session.

use std::path::{Path, PathBuf};

use super::list::ListQuery;
use super::session::SHORT_ID_CHARS;
use crate::model::error::{Error, Result};
use crate::model::id::{Anchor, IdPrefix, SessionId, item_number};
use crate::model::message::Role;
use crate::model::workspace::Workspace;
use crate::store::db::columns;
use crate::store::db::queries::Queries;
use crate::store::{Scope, Store};

/// The most matches that an [`Error::Ambiguous`] lists.
const MATCHES_SHOWN: usize = 10;

impl Store {
    /// The one session that `prefix` names, looking in `workspace` first and then everywhere.
    ///
    /// `last` names the user's own latest session of `workspace`, passing over any in which nothing was said. If that
    /// has none, it looks in the rest of its Git worktree, or outside Git in the folders above, short of the home folder.
    pub fn resolve(&self, prefix: &IdPrefix, workspace: &Workspace) -> Result<SessionId> {
        if prefix.is_last() {
            return self
                .nearest_latest(workspace)?
                .ok_or(Error::NoSessionHere { workspace: workspace.path.clone() });
        }

        let mut matches = Vec::new();
        self.view(|view| {
            let sql = "SELECT id, workspace FROM sessions WHERE id >= ?1 AND id < ?1 || 'z' ORDER BY id";
            let candidates =
                view.all(sql, [&prefix.0], |row| Ok((row.get(0)?, columns::path_from(row.get(1)?))))?;
            for (id, path) in candidates {
                if view.find(id)?.is_some() {
                    matches.push((id, path));
                }
            }
            Ok(())
        })?;
        if matches.iter().any(|(_, path)| *path == workspace.path) {
            matches.retain(|(_, path)| *path == workspace.path);
        }
        only_match(prefix, matches)
    }

    /// The one session that `prefix` names among those that have expired, whether or not a sweep has removed them.
    pub fn resolve_expired(&self, prefix: &IdPrefix) -> Result<SessionId> {
        let sql = "SELECT id FROM tombstones WHERE has_expired AND id >= ?1 AND id < ?1 || 'z'
                   UNION SELECT id FROM sessions WHERE stage = 'listed' AND id >= ?1 AND id < ?1 || 'z'";
        let mut matches = Vec::new();
        // A session that this handle only hides must not be taken for one that has expired.
        self.exact().view(|view| {
            for id in view.column(sql, [&prefix.0])? {
                if view.find(id)?.is_none() {
                    matches.push((id, PathBuf::new()));
                }
            }
            Ok(())
        })?;
        only_match(prefix, matches)
    }

    /// Like [`Store::resolve`], but `name` may also be what another program calls the session.
    pub fn resolve_name(&self, name: &str, workspace: &Workspace) -> Result<SessionId> {
        // A name such as `42` is also the start of many ids.
        if name.len() < SHORT_ID_CHARS
            && let Ok(prefix) = name.parse::<IdPrefix>()
            && !prefix.is_last()
            && let Some(id) = self.session_named(name)?
        {
            return Ok(id);
        }
        match name.parse().and_then(|prefix| self.resolve(&prefix, workspace)) {
            Err(unknown @ (Error::Malformed { .. } | Error::NotFound { .. })) => {
                self.session_named(name)?.ok_or(unknown)
            }
            resolved => resolved,
        }
    }

    /// The session that its source calls `name`, if there is one.
    pub fn session_named(&self, name: &str) -> Result<Option<SessionId>> {
        self.view(|view| {
            let sql = "SELECT sessions.id FROM origins JOIN sessions ON key = session
                       WHERE name = ? AND sessions.id NOTNULL";
            let handed: Vec<SessionId> = view.column(sql, [name.trim()])?;
            let sources: Vec<String> =
                view.column("SELECT DISTINCT source FROM sessions WHERE source NOTNULL", [])?;
            let mut matches = Vec::new();
            for id in sources.iter().map(|source| SessionId::of_source(source, name.trim())).chain(handed) {
                if let Some(key) = view.find(id)?.filter(|_| matches.iter().all(|(other, _)| *other != id)) {
                    matches.push((id, view.session(key)?.workspace.path));
                }
            }
            // Some agents number their sessions afresh on each machine.
            match matches[..] {
                [] => Ok(None),
                [(id, _)] => Ok(Some(id)),
                _ => Err(Error::Ambiguous { prefix: IdPrefix(name.trim().to_owned()), matches }),
            }
        })
    }

    /// The anchor of the item that `name` stands for in session `id`. It is an anchor, or only an item's number.
    pub fn resolve_item(&self, id: SessionId, name: &str) -> Result<Anchor> {
        let Some(number) = item_number(name.trim()) else { return name.trim().parse() };
        let anchor = self.view(|view| view.rows(id)?.anchor_of(Some(number)))?;
        anchor.ok_or(Error::UnknownItem { id, name: number.to_string() })
    }

    fn nearest_latest(&self, workspace: &Workspace) -> Result<Option<SessionId>> {
        if let Some(id) = self.latest(workspace, Scope::Directory)? {
            return Ok(Some(id));
        }
        if workspace.worktree().is_some() {
            return self.latest(workspace, Scope::Worktree);
        }
        // The home folder and those above it hold many projects, so their sessions are not about this one.
        let home = Workspace::dotfiles_worktree().unwrap_or(Path::new("/"));
        for above in workspace.path().ancestors().skip(1).take_while(|above| !home.starts_with(above)) {
            if let Some(id) = self.latest(&Workspace::recorded(above), Scope::Directory)? {
                return Ok(Some(id));
            }
        }
        Ok(None)
    }

    /// The user's latest session in `scope` around `workspace`.
    ///
    /// Other agents leave a session behind for a mere `/clear`, so a session in which nothing was said is the last
    /// choice.
    fn latest(&self, workspace: &Workspace, scope: Scope) -> Result<Option<SessionId>> {
        let mut query =
            ListQuery { workspace: Some(workspace.clone()), scope, limit: 1, ..ListQuery::default() };
        let mut silent = None;
        loop {
            // No title is shown here, so the list need not wait for a search for secrets.
            let page = Self { masker: None, ..self.clone() }.list(&query)?;
            if let Some(session) = page.sessions.first().filter(|session| session.owner.is_none()) {
                if session.source.is_none() || self.has_speech(session.id)? {
                    return Ok(Some(session.id));
                }
                silent = silent.or(Some(session.id));
            }
            query.before = page.next_cursor;
            if query.before.is_none() {
                return Ok(silent);
            }
        }
    }

    fn has_speech(&self, id: SessionId) -> Result<bool> {
        self.view(|view| {
            let (first, last) = view.key(id)?.rows().into_inner();
            let sql = "SELECT EXISTS (SELECT 1 FROM items WHERE id BETWEEN ? AND ? AND role != ?)";
            view.value(sql, (first, last, Role::Notice as u8))
        })
    }
}

fn only_match(prefix: &IdPrefix, mut matches: Vec<(SessionId, PathBuf)>) -> Result<SessionId> {
    matches.truncate(MATCHES_SHOWN);
    match matches[..] {
        [] => Err(Error::NotFound { prefix: prefix.clone() }),
        [(id, _)] => Ok(id),
        _ => Err(Error::Ambiguous { prefix: prefix.clone(), matches }),
    }
}

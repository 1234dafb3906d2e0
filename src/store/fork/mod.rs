//! Copying one path of a session into a new one.
//!
//! Rows are copied as they are, and then indexed. The copy is made in short transactions, and is hidden until the last.

mod leftovers;
mod rows;

use std::collections::VecDeque;

use rusqlite::Connection;
use rustc_hash::FxHashSet;

use self::rows::RowCopier;
use super::Store;
use super::db::database::CommitMode;
use super::db::queries::Queries;
use super::read::nodes::{NodeRow, Rows};
use super::write::catalog::{Edit, NewSession};
use super::write::change::Change;
use crate::model::error::Result;
use crate::model::id::{NodeId, SessionId};
use crate::model::turn::Stamps;
use crate::sys::ranges::{self, Range};

const NODES_PER_STEP: usize = 20_000;

struct Fork<'a> {
    store: &'a Store,
    original: SessionId,
    id: SessionId,
    copier: RowCopier,
    path: Vec<NodeRow>,
}

impl Store {
    /// Copies the path to `node`, or to the active leaf, into a new and independent session.
    ///
    /// The copy keeps the node ids, anchors and attachments. Payloads are shared. Usage and kept transcripts
    /// are not copied. A damaged row stays damaged in the copy. The copy of a pinned session, or of one of its runs, is pinned.
    pub fn fork(&self, id: SessionId, node: Option<NodeId>) -> Result<SessionId> {
        self.exact().copy_path(id, node)
    }

    fn copy_path(&self, id: SessionId, node: Option<NodeId>) -> Result<SessionId> {
        let (key, workspace, mut path) = self.view(|view| {
            let rows = view.rows(id)?;
            Ok((rows.key, view.session(rows.key)?.workspace, rows.path_to(rows.node_or_leaf(node)?)?))
        })?;
        // Without the branches that split them, these nodes would be joined and lose their ids.
        path.iter_mut().for_each(|node| node.head.is_split = false);

        let copy_id = SessionId::random();
        let _claim = self.shared.claims.take(copy_id)?;
        let mut start = Change::new(self, copy_id, workspace.path());
        // The copy is dated now, or the copy of an old session could expire at once.
        start.create =
            Some(NewSession { created_at: Some(self.now().into()), ..NewSession::in_workspace(workspace) });
        let copier = RowCopier { original: key, copy: start.commit(self)? };

        let fork = Fork { store: self, original: id, id: copy_id, copier, path };
        let rows = ranges::joined(fork.path.iter().flat_map(|node| node.items.rows(key)));
        let is_whole = fork.copy_rows(&rows)?;
        if !is_whole {
            fork.drop_leftovers()?;
        }
        fork.index()?;
        fork.publish()?;
        Ok(copy_id)
    }
}

impl Fork<'_> {
    /// Copies these `rows` of the original, and returns whether they are all that it has.
    fn copy_rows(&self, rows: &[Range]) -> Result<bool> {
        let copier = self.copier;
        let mut left = VecDeque::from(rows.to_vec());
        self.step(|transaction| {
            copier.copy_attachments(transaction).and_then(|()| copier.share_payloads(transaction))
        })?;
        while self.step(|transaction| copier.copy_some_items(transaction, &mut left))? {}
        for nodes in self.path.chunks(NODES_PER_STEP) {
            self.step(|transaction| nodes.iter().try_for_each(|node| node.write(transaction, copier.copy)))?;
        }
        self.step(|transaction| {
            // A redaction may have given some item another payload meanwhile.
            copier.share_payloads(transaction)?;
            let (_, last_item) = self.original_in(transaction).tip()?;
            let sql = "SELECT EXISTS (SELECT 1 FROM originals WHERE id BETWEEN ? AND ?)";
            let has_originals: bool = transaction.value(sql, copier.original.rows().into_inner())?;
            Ok(rows == [copier.original.row(1)..=copier.original.row(last_item)] && !has_originals)
        })
    }

    fn index(&self) -> Result<()> {
        let mut left = VecDeque::from([self.copier.copy.rows()]);
        while !left.is_empty() {
            self.step(|transaction| self.store.index_some(transaction, &mut left))?;
        }
        Ok(())
    }

    fn publish(&self) -> Result<()> {
        let key = self.copier.copy;
        let id = self.id;
        let now = self.store.now();
        let sql = "SELECT id - ?1 FROM facts WHERE id BETWEEN ?1 AND ?2 AND is_typed_by_user";
        let typed =
            self.store.with_rows(key, id, |rows| rows.connection.column(sql, key.rows().into_inner()))?;
        let typed = FxHashSet::<u32>::from_iter(typed);
        let numbers = || self.path.iter().flat_map(|node| node.items.iter());
        let reshape = Edit::Reshape {
            is_pulled: false,
            leaf: self.path.last().map(|node| node.head.id),
            last_item: numbers().max().unwrap_or_default(),
            activity: now,
        };
        let candidates = numbers().filter(|number| typed.contains(number)).collect();
        self.store.write(|connection| {
            // The catalog's text is read only now, as a redaction may just have passed over it.
            self.original_in(connection).tip()?;
            let (title, fallback_title) =
                self.store.view_of(connection)?.session(self.copier.original)?.titles();
            let title_stamp = title.as_ref().map_or(0, |_| now.0 * Stamps::TITLE_SCALE);
            let stamps = Stamps { leaf: now.0, title: title_stamp, ..Stamps::default() };
            let edits = [
                reshape,
                Edit::Previews { candidates, fallback_title, keeps_first: false },
                Edit::LeafStamp(stamps),
                Edit::Retitle { title, stamps, expected: Stamps::default() },
                Edit::Publish,
            ];
            self.copier.complete_row(connection)?;
            edits.iter().try_for_each(|edit| edit.apply(self.store, Rows { connection, id, key }))
        })
    }

    /// Runs `work` in one transaction. It fails if the original has been deleted meanwhile.
    fn step<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.store.write_at(CommitMode::Draft, |transaction| {
            self.original_in(transaction).tip().and_then(|_| work(transaction))
        })
    }

    fn original_in<'a>(&self, connection: &'a Connection) -> Rows<'a> {
        Rows { connection, id: self.original, key: self.copier.original }
    }
}

//! Reading: the catalog, trees, histories, contexts and content.

pub(super) mod attachments;
pub(super) mod calls;
pub(super) mod chunks;
pub(super) mod contents;
pub(super) mod context;
pub(super) mod delta;
pub(super) mod feed;
pub(super) mod history;
pub(super) mod items;
pub(super) mod list;
mod masked;
mod neighbours;
pub(super) mod nodes;
pub(super) mod numbers;
pub(super) mod passage;
pub(super) mod records;
pub(super) mod resolve;
pub(super) mod session;
pub(super) mod stats;
pub(super) mod tree;

//! The terminal: printing sessions and turns, the chat, and the full screens.

mod approval;
pub(crate) mod blame;
pub(crate) mod browse;
mod cards;
pub(crate) mod chat;
pub(crate) mod exports;
pub(crate) mod folder;
pub(crate) mod hits;
pub(crate) mod labels;
pub(crate) mod leaving;
pub(crate) mod live;
mod markdown;
pub(crate) mod progress;
mod restore;
pub(crate) mod screen;
pub(crate) mod summary;
pub(crate) mod transcript;
pub(crate) mod tree;

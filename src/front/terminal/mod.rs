//! The terminal: printing sessions and turns, the chat, and the full screens.

mod approval;
pub(crate) mod blame;
pub(crate) mod browse;
mod cards;
pub(crate) mod chat;
pub(crate) mod commands;
pub(crate) mod exports;
pub(crate) mod folder;
pub(crate) mod hits;
pub(crate) mod labels;
pub(crate) mod live;
pub(crate) mod log;
mod markdown;
pub(crate) mod progress;
pub(crate) mod screen;
pub(crate) mod sharing;
pub(crate) mod summary;
mod table;
mod terminal_mode;
pub(crate) mod transcript;
pub(crate) mod tree;
mod wrap;

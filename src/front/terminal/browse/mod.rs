//! The screens that take the whole terminal and give it back: the picker, search, the manager and the tree.

mod found;
mod full_screen;
mod manager;
mod picker;
mod reader;
mod rows;
mod search;
mod tree;

pub(crate) use self::manager::manage;
pub(crate) use self::picker::{PickerMode, pick};
pub(crate) use self::rows::{Resumed, Resumption};
pub(crate) use self::search::search;
pub(crate) use self::tree::choose_node;

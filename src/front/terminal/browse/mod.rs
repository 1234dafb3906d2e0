//! The screens that take the whole terminal and give it back: the picker, the manager and the tree.

mod full_screen;
mod manager;
mod picker;
mod reader;
mod rows;
mod tree;

pub(crate) use self::manager::manage;
pub(crate) use self::picker::pick;
pub(crate) use self::tree::choose_node;

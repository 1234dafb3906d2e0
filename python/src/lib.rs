//! `raw_sessions._native`: the library's public API as Python can call it.
//!
//! This passes plain values, and JSON for whole results. The classes that users see are in `../raw_sessions`.

mod calls;
mod error;
mod journal;
mod message;
mod query;
mod store;
mod writer;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::calls::check_process;
    #[pymodule_export]
    use crate::journal::{ClaudeTranscript, Journal};
    #[pymodule_export]
    use crate::store::{Items, Store, default_folder, session_id};
    #[pymodule_export]
    use crate::writer::Writer;
}

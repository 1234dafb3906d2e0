//! One module for each program's history.

pub(super) mod archive;
pub(super) mod backup;
pub(super) mod claude;
pub(super) mod codex;
pub(super) mod opencode;
pub(super) mod pi;
pub(super) mod rho;

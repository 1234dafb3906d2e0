//! The real binary, in a private home, against model servers on loopback.
//!
//! Tests that need more than Rust are ignored here, and run by `.ci/run`.
#![cfg_attr(windows, allow(dead_code, unused_imports, reason = "only some tests of `support` run there"))]

mod blame;
mod import_growing;
mod import_quirks;
mod import_usage;
mod lost_records;
mod merging;
mod open_formats;
mod originals;
mod prices;
mod search;
mod support;
mod systems;
mod versions;

// These are skipped on Windows. They drive raw through bash, signals, links, modes, a Unix terminal or PostgreSQL.
#[cfg(unix)]
mod acp;
#[cfg(unix)]
mod answers;
#[cfg(unix)]
mod backups;
#[cfg(unix)]
mod campaign;
#[cfg(unix)]
mod catching_up;
#[cfg(unix)]
mod chat;
#[cfg(unix)]
mod clock;
#[cfg(unix)]
mod commands;
#[cfg(unix)]
mod compaction;
#[cfg(unix)]
mod config;
#[cfg(unix)]
mod crashes;
#[cfg(unix)]
mod dashboard;
#[cfg(unix)]
mod doctor;
#[cfg(unix)]
mod drawing;
#[cfg(unix)]
mod exclude;
#[cfg(unix)]
mod expiry;
#[cfg(unix)]
mod export;
#[cfg(unix)]
mod extensions;
#[cfg(unix)]
mod filters;
#[cfg(unix)]
mod handoff;
#[cfg(unix)]
mod hosted;
#[cfg(unix)]
mod import;
#[cfg(unix)]
mod import_agents;
#[cfg(unix)]
mod import_formats;
#[cfg(unix)]
mod import_kinds;
#[cfg(unix)]
mod import_places;
#[cfg(unix)]
mod interface;
#[cfg(unix)]
mod log;
#[cfg(unix)]
mod masking;
#[cfg(unix)]
mod mcp;
#[cfg(unix)]
mod mcp_servers;
#[cfg(unix)]
mod meaning;
#[cfg(unix)]
mod property;
#[cfg(unix)]
mod providers;
#[cfg(unix)]
mod real_model;
#[cfg(unix)]
mod recall;
#[cfg(unix)]
mod redaction;
#[cfg(unix)]
mod registering;
#[cfg(unix)]
mod repair;
#[cfg(unix)]
mod restoring;
#[cfg(unix)]
mod samples;
#[cfg(unix)]
mod scopes;
#[cfg(unix)]
mod secrets;
#[cfg(unix)]
mod services;
#[cfg(unix)]
mod sessions;
#[cfg(unix)]
mod setup;
#[cfg(unix)]
mod slips;
#[cfg(unix)]
mod sql;
#[cfg(unix)]
mod sync;
#[cfg(unix)]
mod tasks;
#[cfg(unix)]
mod tools;
#[cfg(unix)]
mod upgrade;
#[cfg(unix)]
mod verify_backup_vacuum;
#[cfg(unix)]
mod waiting;
#[cfg(unix)]
mod web_exports;
#[cfg(unix)]
mod widths;

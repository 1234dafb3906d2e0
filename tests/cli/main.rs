//! The real binary, in a private home, against model servers on loopback.
//!
//! Tests that need more than Rust are ignored here, and run by `.ci/run`. One that cannot run on Windows says why.
#![cfg_attr(windows, allow(dead_code, unused_imports, reason = "the tests that are left out there use them"))]

mod acp;
mod answers;
mod backups;
mod blame;
mod campaign;
mod catching_up;
#[cfg(unix)] // It needs a Unix terminal.
mod chat;
mod clock;
mod commands;
mod compaction;
mod config;
mod crashes;
mod dashboard;
mod doctor;
#[cfg(unix)] // It needs a Unix terminal.
mod drawing;
mod exclude;
mod expiry;
mod export;
mod extensions;
mod filters;
mod first_minute;
mod handoff;
mod hosted;
mod import;
mod import_agents;
mod import_formats;
mod import_growing;
mod import_kinds;
mod import_places;
mod import_quirks;
mod import_usage;
mod interface;
mod log;
mod lost_records;
mod masking;
mod mcp;
#[cfg(unix)] // Its servers are bash scripts.
mod mcp_servers;
mod meaning;
mod merging;
mod open_formats;
mod originals;
mod prices;
mod property;
mod providers;
#[cfg(unix)] // Its server is started by a bash script.
mod real_model;
mod recall;
mod redaction;
mod registering;
mod repair;
mod restoring;
mod samples;
mod scopes;
mod search;
mod secrets;
mod services;
mod sessions;
mod setup;
mod slips;
mod sql;
mod support;
#[cfg(unix)] // It starts PostgreSQL as on Unix.
mod sync;
mod systems;
mod tasks;
#[cfg(unix)] // Its commands are for bash.
mod tools;
#[cfg(unix)] // The earlier releases do not build for Windows.
mod upgrade;
mod verify_backup_vacuum;
mod versions;
#[cfg(unix)] // It sends signals.
mod waiting;
mod web_exports;
#[cfg(unix)] // It needs a Unix terminal.
mod widths;
#[cfg(unix)] // It runs the Windows binary beside this one.
mod wine;

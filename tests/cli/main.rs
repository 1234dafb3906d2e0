//! The real binary, in a private home, against model servers on loopback.
//!
//! Tests that need more than Rust are ignored here, and run by `.ci/run`.

mod acp;
mod answers;
mod campaign;
mod care;
mod catching_up;
mod chat;
mod clock;
mod compaction;
mod config;
mod crashes;
mod dashboard;
mod drawing;
mod export;
mod extensions;
mod filters;
mod growing;
mod handoff;
mod hosted;
mod import;
mod import_formats;
mod import_kinds;
mod interface;
mod mcp;
mod mcp_servers;
mod merging;
mod more_agents;
mod property;
mod providers;
mod real_model;
mod recall;
mod redaction;
mod registering;
mod repair;
mod samples;
mod search;
mod services;
mod sessions;
mod sql;
mod support;
mod tasks;
mod tools;
mod upgrade;
mod waiting;
mod web_exports;

//! The front ends. Each shows events and passes on a person's choices, and holds no rule of its own.

#[cfg(feature = "acp")]
mod acp;
#[cfg(feature = "cli")]
pub mod cli;
#[cfg(feature = "dashboard")]
mod dashboard;
#[cfg(any(feature = "terminal", feature = "dashboard"))]
mod handoff;
#[cfg(feature = "mcp")]
mod mcp;
mod problem;
#[cfg(any(feature = "terminal", feature = "dashboard"))]
mod resume;
#[cfg(any(feature = "terminal", feature = "dashboard"))]
mod secrets;
#[cfg(feature = "terminal")]
mod terminal;
#[cfg(any(feature = "terminal", feature = "dashboard"))]
mod typed;
mod upkeep;

//! The front ends. Each shows events and passes on the user's choices; the rules live in the store and the
//! agent.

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

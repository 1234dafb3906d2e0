//! The front ends. Each shows events and passes on a person's choices, and holds no rule of its own.

#[cfg(feature = "acp")]
mod acp;
#[cfg(feature = "cli")]
pub mod cli;
#[cfg(feature = "dashboard")]
mod dashboard;
#[cfg(feature = "mcp")]
mod mcp;
mod problem;
#[cfg(any(feature = "terminal", feature = "dashboard"))]
mod resume;
#[cfg(feature = "terminal")]
mod terminal;
mod upkeep;

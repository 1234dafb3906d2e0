//! Step 3 of an import: decoding each agent's own format. There is one module for each agent.
//! `editors`, `tasks` and `writing` hold what several of them share.
//!
//! An importer claims a file that `source` has probed, and adds its messages to a `draft`. To support another
//! agent, implement [`Importer`] and add it to [`importers`].

mod aider;
mod antigravity;
mod atif;
mod backup;
mod chatgpt;
pub(super) mod claude;
mod claude_ai;
mod cline;
mod codex;
mod copilot_cli;
mod cowork;
mod crush;
mod cursor;
pub(super) mod custom;
mod editors;
mod gemini;
mod goose;
mod hermes;
pub(super) mod importer;
mod json_export;
mod kilo;
mod kimi;
mod kiro;
mod llm;
mod openai_jsonl;
mod openclaw;
mod opencode;
mod openhands;
mod pi;
mod qwen;
mod raw_ts;
mod rho;
mod roo;
mod tasks;
mod vibe;
mod vscode;
pub(crate) mod writing;
mod zed;

use self::importer::Importer;

/// All built-in importers. The first to claim a file gets it, so an agent comes before the agent whose format
/// it imitates.
pub(super) fn importers() -> Vec<Box<dyn Importer>> {
    vec![
        // This must be first. Opening and closing a store's database other than through SQLite would drop the
        // locks that this process holds on it.
        Box::new(backup::Backup),
        Box::<rho::Rho>::default(),
        Box::new(qwen::Qwen),
        Box::<cowork::Cowork>::default(),
        Box::<claude::ClaudeCode>::default(),
        Box::<codex::Codex>::default(),
        Box::new(gemini::Gemini),
        Box::new(openclaw::OpenClaw),
        Box::new(pi::Pi),
        Box::new(kilo::Kilo),
        Box::new(opencode::OpenCode),
        Box::new(json_export::JsonExport),
        Box::new(copilot_cli::CopilotCli),
        Box::new(vscode::VsCode),
        Box::new(cursor::Cursor),
        Box::new(roo::Roo),
        Box::new(cline::Cline),
        Box::new(aider::Aider),
        Box::new(goose::Goose),
        Box::new(crush::Crush),
        Box::new(zed::Zed),
        Box::new(llm::Llm),
        Box::new(antigravity::Antigravity),
        Box::new(hermes::Hermes),
        Box::new(kimi::Kimi),
        Box::new(kiro::Kiro),
        Box::new(openhands::OpenHands),
        Box::new(vibe::Vibe),
        Box::new(chatgpt::ChatGpt),
        Box::new(claude_ai::ClaudeAi),
        Box::new(raw_ts::RawTs),
        Box::new(atif::Atif),
        Box::new(openai_jsonl::OpenAiJsonl),
    ]
}

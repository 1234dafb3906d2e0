//! `raw sessions secrets`

use std::collections::HashSet;

use serde_json::json;

use super::redact;
use crate::front::cli::context::Context;
use crate::front::cli::scope::ScopeArgs;
use crate::front::problem::Problem;
use crate::store::Finding;
use crate::sys::human;

const EXAMPLES: &str = "\
A finding is stored text that looks like a key or a password. FINDING is its id in the list. With no
FINDING, --redact and --dismiss ask about each finding in turn. With no scope, the whole store is
searched.

Examples:
  raw sessions secrets           List the findings
  raw sessions secrets --redact  Choose which of them to redact";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// Look only in this session: its id, the start of its id, or `last`
    #[arg(long, value_name = "ID", conflicts_with = "reach")]
    session: Option<String>,
    #[command(flatten)]
    scope: ScopeArgs,
    /// Permanently replace these findings, everywhere in the store
    #[arg(long, value_name = "FINDING", num_args = 0..)]
    redact: Option<Vec<String>>,
    /// Mark findings as false positives, so that they are no longer masked
    #[arg(long, value_name = "FINDING", num_args = 0.., conflicts_with = "redact")]
    dismiss: Option<Vec<String>>,
    /// Do not ask; with no FINDING, redact or dismiss every finding
    #[arg(long, short)]
    yes: bool,
}

pub(super) fn run(args: Args, context: &Context, json: bool) -> Result<(), Problem> {
    context.catch_up();
    let Context { store, screen, .. } = context;
    let session = args.session.map(|typed| context.resolve(&typed)).transpose()?;
    let mut findings = store.findings(session, screen.progress("searching").reporter())?;
    if let Some(scope) = args.scope.given() {
        let is_in_scope = |id| store.is_in_scope(store.root_of(id)?, scope, &context.workspace);
        // A finding whose session cannot be looked up is better shown than hidden.
        findings.retain(|finding| is_in_scope(finding.session).unwrap_or(true));
    }
    let requested = args.redact.as_ref().or(args.dismiss.as_ref());
    // With no ids and no findings there is nothing to ask about, so the empty list is printed.
    let Some(ids) = requested.filter(|ids| !ids.is_empty() || !findings.is_empty()) else {
        return if json { screen.json(&json!({ "findings": findings })) } else { list(&findings, context) };
    };

    let chosen = match (&ids[..], args.redact.is_some()) {
        ([], _) if args.yes => one_for_each_secret(&findings),
        ([], true) => ask_which_to_redact(&findings, context)?,
        ([], false) => ask_which_to_dismiss(&findings, context)?,
        (ids, _) => named(&findings, ids)?,
    };
    if args.dismiss.is_some() {
        store.dismiss(&chosen)?;
        screen.status(format!("Dismissed {}.", human::count(chosen.len(), "false alarm")));
        let dismissed = Vec::from_iter(chosen.iter().map(|finding| &finding.id));
        return if json {
            screen.json(&json!({ "findings": findings, "dismissed": dismissed }))
        } else {
            Ok(())
        };
    }
    let redacted = store.redact_findings(&chosen, screen.progress("redacting").reporter())?;
    if json {
        screen.json(&json!({ "findings": findings, "redacted": redacted }))?;
    } else {
        redact::summarise(&redacted, false, context)?;
    }
    redact::obstacles(&redacted)
}

fn one_for_each_secret(findings: &[Finding]) -> Vec<Finding> {
    let mut seen = HashSet::new();
    findings.iter().filter(|finding| seen.insert(&finding.id)).cloned().collect()
}

fn named(findings: &[Finding], ids: &[String]) -> Result<Vec<Finding>, Problem> {
    if let Some(unknown) = ids.iter().find(|id| findings.iter().all(|finding| finding.id != **id)) {
        return Err(Problem::usage(format!("no finding has the id {unknown}"))
            .hint("`raw sessions secrets` lists them"));
    }
    let mut named = one_for_each_secret(findings);
    named.retain(|finding| ids.contains(&finding.id));
    Ok(named)
}

fn ask_which_to_redact(
    findings: &[Finding],
    Context { store, screen, .. }: &Context,
) -> Result<Vec<Finding>, Problem> {
    let secrets = one_for_each_secret(findings);
    let counts = store.count_occurrences(&secrets, screen.progress("counting").reporter())?;
    let mut chosen = Vec::new();
    for (secret, count) in secrets.into_iter().zip(counts) {
        let question = match count {
            0 => format!("Redact {}? It is only in kept originals.", described(&secret)),
            _ => {
                format!("Redact {}? That replaces {}.", described(&secret), human::count(count, "occurrence"))
            }
        };
        if screen.confirm(&question, false)? {
            chosen.push(secret);
        }
    }
    Ok(chosen)
}

fn ask_which_to_dismiss(
    findings: &[Finding],
    Context { screen, .. }: &Context,
) -> Result<Vec<Finding>, Problem> {
    let mut chosen = Vec::new();
    for secret in one_for_each_secret(findings) {
        let places = human::count(findings.iter().filter(|finding| finding.id == secret.id).count(), "place");
        if screen.confirm(&format!("Dismiss {}, found in {places}?", described(&secret)), false)? {
            chosen.push(secret);
        }
    }
    Ok(chosen)
}

fn described(Finding { id, kind, preview, .. }: &Finding) -> String {
    format!("{id}, {kind} {preview}")
}

fn list(findings: &[Finding], Context { store, screen, .. }: &Context) -> Result<(), Problem> {
    if findings.is_empty() {
        screen.status("No secret was found.");
        return Ok(());
    }
    let row = |Finding { id, session, anchor, in_original, kind, preview, .. }: &Finding| {
        let session = store.session(*session).map_or(session.to_string(), |session| session.short_id);
        let place = match anchor {
            Some(anchor) => anchor.to_string(),
            None if *in_original => "original".to_owned(),
            None => "title or attachment".to_owned(),
        };
        [id.clone(), session, place, kind.clone(), preview.clone()]
    };
    screen.table(["FINDING", "ID", "ANCHOR", "KIND", "PREVIEW"], findings.iter().map(row))?;
    screen.status(
        "see one in its place with: raw sessions read ID ANCHOR --show-secrets\n\
         redact them with: raw sessions secrets --redact\n\
         or, for a false alarm: raw sessions secrets --dismiss FINDING",
    );
    Ok(())
}

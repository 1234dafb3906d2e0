//! `raw sessions secrets`

use std::collections::HashMap;

use serde_json::json;

use super::redact;
use crate::front::cli::context::Context;
use crate::front::problem::Problem;
use crate::store::Finding;
use crate::sys::human;

#[derive(clap::Args)]
#[command(after_help = "FINDING is an id from the list. With none, each secret is asked about in turn.")]
pub(super) struct Args {
    /// Look in this session alone
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Replace these secrets throughout the store
    #[arg(long, value_name = "FINDING", num_args = 0..)]
    redact: Option<Vec<String>>,
    /// Say for good that these are no secrets
    #[arg(long, value_name = "FINDING", num_args = 0.., conflicts_with = "redact")]
    dismiss: Option<Vec<String>>,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
}

pub(super) fn run(args: Args, context: &Context, json: bool) -> Result<(), Problem> {
    let Context { store, screen, .. } = context;
    let session = args.session.map(|typed| context.resolve(&typed)).transpose()?;
    let findings = store.findings(session, screen.progress("searching").reporter())?;
    let Some(ids) =
        args.redact.as_ref().or(args.dismiss.as_ref()).filter(|ids| !ids.is_empty() || !findings.is_empty())
    else {
        return if json { screen.json(&json!({ "findings": findings })) } else { list(&findings, context) };
    };

    let verb = if args.redact.is_some() { "Erase" } else { "Dismiss" };
    let chosen = choose(&findings, ids, |question| screen.confirm(&format!("{verb} {question}?"), args.yes))?;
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
    let redacted = store.redact_findings(&chosen, screen.progress("erasing").reporter())?;
    if json {
        screen.json(&json!({ "findings": findings, "redacted": redacted }))?;
    } else {
        redact::summarise(&redacted, false, context)?;
    }
    redact::obstacles(&redacted)
}

/// One finding for each secret that is named in `ids`, or else that `agrees` to.
fn choose(
    findings: &[Finding],
    ids: &[String],
    agrees: impl Fn(&str) -> Result<bool, Problem>,
) -> Result<Vec<Finding>, Problem> {
    if let Some(unknown) = ids.iter().find(|id| findings.iter().all(|finding| finding.id != **id)) {
        return Err(Problem::usage(format!("no finding has the id {unknown}"))
            .hint("`raw sessions secrets` lists them"));
    }
    let (mut places, mut chosen) = (HashMap::<&str, u64>::new(), Vec::new());
    findings.iter().for_each(|finding| *places.entry(&finding.id).or_default() += 1);
    for finding @ Finding { id, kind, preview, .. } in findings {
        let Some(places) = places.remove(id.as_str()).map(|count| human::count(count, "place")) else {
            continue;
        };
        if ids.contains(id)
            || ids.is_empty() && agrees(&format!("{id}, {kind} {preview}, found in {places}"))?
        {
            chosen.push(finding.clone());
        }
    }
    Ok(chosen)
}

fn list(findings: &[Finding], Context { store, screen, .. }: &Context) -> Result<(), Problem> {
    if findings.is_empty() {
        screen.status("No secret was found.");
        return Ok(());
    }
    let row = |Finding { id, session, anchor, kind, preview, .. }: &Finding| {
        let session = store.session(*session).map_or(session.to_string(), |session| session.short_id);
        let place = anchor.map_or("title or attachment".into(), |anchor| anchor.to_string());
        [id.clone(), session, place, kind.clone(), preview.clone()]
    };
    screen.table(["FINDING", "ID", "ANCHOR", "KIND", "PREVIEW"], findings.iter().map(row))?;
    screen.status(
        "see one in its place with: raw sessions read ID ANCHOR\n\
         erase them with: raw sessions secrets --redact\n\
         or, for a false alarm: raw sessions secrets --dismiss FINDING",
    );
    Ok(())
}

//! Printing who is behind lines and commits.

use std::io::{self, Write};

use super::screen::{BOLD, DIM, Screen, TOOL};
use super::wrap;
use crate::blame::{Annotation, CommitBlame, SessionShare};
use crate::model::evidence::Evidence;
use crate::store::{FileChange, PullRequest, SessionCommit};
use crate::sys::printable::printable_line;
use crate::sys::{human, ranges, text};

const TEXT_CHARS: usize = 150;
const HASH_CHARS: usize = 7;

/// Each change with its prompt and its reason. With `names_lines`, also the lines that it wrote.
pub(crate) fn changes(
    out: &mut impl Write,
    screen: &Screen,
    changes: &[FileChange],
    names_lines: bool,
) -> io::Result<()> {
    for change in changes {
        let FileChange { source, tool, anchor, .. } = change;
        let delegated = if change.delegated_run.is_some() { " sub-agent" } else { "" };
        let outcome = if change.failed {
            " (failed)"
        } else if change.has_result {
            ""
        } else {
            " (no result)"
        };
        let mut about = format!(
            "{}  {source}{delegated}  {tool}{outcome}  {anchor}",
            human::local_time(change.created_at)
        );
        if let Some(commit) = &change.commit {
            about += &format!("  commit {}", short(commit));
        }
        match change.evidence {
            Some(Evidence::Guess) => about += "  a guess",
            Some(Evidence::Note) => about += "  by its note",
            _ => {}
        }
        writeln!(
            out,
            "{}  {}",
            screen.out.with(TOOL, &change.short_id),
            screen.out.with(DIM, printable_line(about))
        )?;
        if names_lines {
            let label = if change.lines.len() == 1 { "line" } else { "lines" };
            remark(
                out,
                screen,
                label,
                Some(&ranges::spelled(change.lines.iter().map(|&line| line.into()), ", ")),
            )?;
        }
        why(out, screen, &change.prompt, change.go_ahead.as_deref(), change.reason.as_deref())?;
    }
    Ok(())
}

/// The file with a session beside each line, and then the prompts of each session.
pub(crate) fn annotation(
    out: &mut impl Write,
    screen: &Screen,
    Annotation { lines, changes }: &Annotation,
) -> io::Result<()> {
    let label = |change: &FileChange| {
        change.short_id.clone() + if change.evidence == Some(Evidence::Guess) { "?" } else { "" }
    };
    let label_width = changes.iter().map(|change| label(change).len()).max().unwrap_or(0);
    let number_width = lines.last().map_or(0, |line| line.number.to_string().len());
    for line in lines {
        let label = line.change.map(|index| label(&changes[index])).unwrap_or_default();
        let label = screen.out.with(TOOL, format!("{label:label_width$}"));
        let number = screen.out.with(DIM, format!("{:>number_width$}", line.number));
        writeln!(out, "{label} {number}  {}", printable_line(line.text.replace('\t', "    ")))?;
    }
    let mut prompts = Vec::<&FileChange>::new();
    for change in changes.iter().rev() {
        if !prompts.iter().any(|known| known.session == change.session && known.prompt == change.prompt) {
            prompts.push(change);
        }
    }
    if !prompts.is_empty() {
        writeln!(out)?;
    }
    for FileChange { short_id, created_at, source, prompt, .. } in prompts {
        let about = printable_line(format!("{}  {source}", human::local_date(*created_at)));
        let room = screen.width().saturating_sub(short_id.len() + about.len() + 4).max(20);
        let prompt = printable_line(text::one_line(prompt, room));
        writeln!(out, "{}  {}  {prompt}", screen.out.with(TOOL, short_id), screen.out.with(DIM, about))?;
    }
    Ok(())
}

pub(crate) fn commits(out: &mut impl Write, screen: &Screen, blame: &CommitBlame) -> io::Result<()> {
    let heading = match &blame.commits[..] {
        [only] => format!(
            "{} {}",
            short(&only.hash),
            text::one_line(&only.subject, screen.width().saturating_sub(HASH_CHARS + 1).max(20))
        ),
        all => human::count(all.len(), "commit"),
    };
    writeln!(out, "{}\n", screen.out.with(BOLD, printable_line(heading)))?;
    for share in &blame.sessions {
        let evidence = match share.evidence {
            Evidence::Hash => "made the commit",
            Evidence::Message => "its message matches",
            Evidence::Note => "named in a note",
            Evidence::Edits => "its edits match",
            Evidence::PullRequest => "opened the pull request",
            Evidence::Guess => "a guess",
        };
        let cost = share.cost_usd.map(|_| format!("  {}", share.usage.cost_label())).unwrap_or_default();
        let (date, lines) = (human::local_date(share.created_at), human::count(share.lines, "line"));
        let about = printable_line(format!("{date}  {}  {lines}{cost}  {evidence}", share.source));
        writeln!(out, "{}  {}", screen.out.with(TOOL, &share.short_id), screen.out.with(DIM, about))?;
        why(out, screen, &share.prompt, share.go_ahead.as_deref(), share.reason.as_deref())?;
    }
    if !blame.sessions.is_empty() {
        writeln!(out)?;
    }
    let added = human::count(blame.added_lines, "added line");
    match (blame.agent_lines, blame.guessed_lines) {
        _ if blame.added_lines == 0 => writeln!(out, "No line was added.")?,
        (0, _) => writeln!(out, "No agent is known to have written any of {added}.")?,
        (lines, 0) => writeln!(out, "Agents wrote {} of {added}.", human::grouped(lines))?,
        (lines, guessed) => writeln!(
            out,
            "Agents wrote {} of {added}, {} of them by a guess.",
            human::grouped(lines),
            human::grouped(guessed)
        )?,
    }
    match blame.agent_lines - blame.sessions.iter().map(|share| share.lines).sum::<u64>() {
        0 => {}
        lines => writeln!(
            out,
            "Notes give {} to sessions that are not in the store.",
            human::count(lines, "line")
        )?,
    }
    if !blame.related.is_empty() {
        writeln!(out, "\nIt changes lines that these other sessions had just written:")?;
    }
    for SessionShare { short_id, created_at, source, lines, prompt, .. } in &blame.related {
        let about = format!("{}  {source}  {}", human::local_date(*created_at), human::count(*lines, "line"));
        writeln!(
            out,
            "{}  {}",
            screen.out.with(TOOL, short_id),
            screen.out.with(DIM, printable_line(about))
        )?;
        why(out, screen, prompt, None, None)?;
    }
    Ok(())
}

/// A line for each commit and each pull request of a session.
pub(crate) fn made_by_session(commits: &[SessionCommit], pull_requests: &[PullRequest]) -> Vec<String> {
    let commits = commits.iter().map(|SessionCommit { hash, subject, .. }| match hash {
        Some(hash) => format!("commit {hash}: {subject}"),
        None => format!("commit: {subject}"),
    });
    commits.chain(pull_requests.iter().map(|it| format!("pull request {}: {}", it.number, it.url))).collect()
}

fn why(
    out: &mut impl Write,
    screen: &Screen,
    prompt: &str,
    go_ahead: Option<&str>,
    reason: Option<&str>,
) -> io::Result<()> {
    writeln!(out, "{}", wrapped(screen, prompt))?;
    remark(out, screen, "then:", go_ahead)?;
    remark(out, screen, "agent:", reason)
}

fn remark(out: &mut impl Write, screen: &Screen, label: &str, text: Option<&str>) -> io::Result<()> {
    let Some(text) = text else { return Ok(()) };
    writeln!(out, "{}", screen.out.with(DIM, wrapped(screen, &format!("{label} {text}"))))
}

fn wrapped(screen: &Screen, text: &str) -> String {
    let text = printable_line(text::one_line(text, TEXT_CHARS));
    wrap::filled(&format!("  {text}"), screen.width())
}

fn short(hash: &str) -> &str {
    hash.get(..HASH_CHARS).unwrap_or(hash)
}

//! The log as Markdown, in as much detail as a budget of tokens allows.

use super::brief::code;
use super::markdown::literal;
use crate::store::{LogEntry, UsageTotal};
use crate::sys::human;
use crate::sys::text::{self, FEWEST_BYTES_PER_TOKEN};

/// How much of an entry is written.
struct Detail {
    request_chars: usize,
    outcome_chars: usize,
    files: usize,
    commits: usize,
}

/// From the most to the least.
const DETAILS: [Detail; 5] = [
    Detail { request_chars: 400, outcome_chars: 400, files: 10, commits: 10 },
    Detail { request_chars: 160, outcome_chars: 200, files: 3, commits: 3 },
    Detail { request_chars: 0, outcome_chars: 120, files: 0, commits: 2 },
    Detail { request_chars: 0, outcome_chars: 0, files: 0, commits: 2 },
    Detail { request_chars: 0, outcome_chars: 0, files: 0, commits: 0 },
];
const SUBJECT_CHARS: usize = 80;
const BRANCHES: usize = 2;

/// The entries in at most about `tokens`. They first lose detail, and then the last of them are left out.
pub(crate) fn markdown(entries: &[LogEntry], tokens: usize) -> String {
    let room = tokens.saturating_mul(FEWEST_BYTES_PER_TOKEN);
    let mut pieces = Vec::new();
    for detail in &DETAILS {
        pieces = written(entries, detail);
        if pieces.iter().map(String::len).sum::<usize>() <= room {
            return pieces.concat();
        }
    }
    let oldest = entries.last().map(|entry| entry.date.to_string()).unwrap_or_default();
    let ending =
        |count: usize| format!("\n{} more left out, back to {oldest}.\n", human::grouped(count as u64));
    let mut left = room.saturating_sub(ending(entries.len()).len());
    let fits = |piece: &&String| left.checked_sub(piece.len()).map(|rest| left = rest).is_some();
    let kept = pieces.iter().take_while(fits).count();
    pieces[..kept].concat() + &ending(entries.len() - kept)
}

/// `Wednesday 2026-12-30`, and what the day's entries cost. There is at least one.
pub(crate) fn day_heading(entries: &[LogEntry]) -> String {
    let mut total = UsageTotal::default();
    entries.iter().for_each(|entry| total += &entry.usage);
    let cost = total.cost_usd().map(|_| format!(" · {}", total.cost_label()));
    format!("{}{}", entries[0].date.strftime("%A %F"), cost.unwrap_or_default())
}

/// The agent, the branches and the cost.
pub(crate) fn facts(entry: &LogEntry) -> Vec<String> {
    let whose = entry.owner.as_ref().map(|owner| format!("{owner}'s ")).unwrap_or_default();
    let branches = (!entry.branches.is_empty()).then(|| human::some_of(&entry.branches, BRANCHES));
    let cost = entry.usage.cost_usd().map(|_| entry.usage.cost_label());
    [Some(whose + &entry.source), branches, cost].into_iter().flatten().collect()
}

/// What stands for the entry, and its request unless that is the same. A title is often only the start of the request.
pub(crate) fn headline(entry: &LogEntry, chars: usize) -> (String, Option<String>) {
    if entry.request.starts_with(entry.title.trim_end_matches('…')) {
        return (text::one_line(&entry.request, chars.max(entry.title.chars().count())), None);
    }
    (
        entry.title.clone(),
        Some(text::one_line(&entry.request, chars)).filter(|request| chars > 0 && !request.is_empty()),
    )
}

/// The text of each entry, with the headings that come just before it.
fn written(entries: &[LogEntry], detail: &Detail) -> Vec<String> {
    let mut pieces = Vec::new();
    for day in entries.chunk_by(|one, next| one.date == next.date) {
        let gap = if pieces.is_empty() { "" } else { "\n" };
        let mut headings = format!("{gap}## {}\n", day_heading(day));
        for repository in day.chunk_by(|one, next| one.repository == next.repository) {
            headings += &format!("\n### {}\n\n", literal(human::folder(&repository[0].repository)));
            pieces
                .extend(repository.iter().map(|entry| std::mem::take(&mut headings) + &item(entry, detail)));
        }
    }
    pieces
}

fn item(entry: &LogEntry, detail: &Detail) -> String {
    let (headline, request) = headline(entry, detail.request_chars);
    let mut lines = vec![format!(
        "- **{}** ({}, {})",
        literal(headline.trim()),
        entry.short_id,
        literal(facts(entry).join(", "))
    )];
    lines.extend(request.map(|request| format!("Asked: {}", literal(request))));
    if let Some(outcome) = entry.outcome.as_ref().filter(|_| detail.outcome_chars > 0) {
        lines.push(format!("Outcome: {}", literal(text::one_line(outcome, detail.outcome_chars))));
    }
    if detail.files > 0 && !entry.files.is_empty() {
        let files = Vec::from_iter(entry.files.iter().map(|path| code(path)));
        lines.push(format!("Files: {}", human::some_of(&files, detail.files)));
    }
    if detail.commits > 0 {
        let earlier = entry.commits.len().saturating_sub(detail.commits);
        lines.extend((earlier > 0).then(|| human::count(earlier, "earlier commit")));
        for commit in &entry.commits[earlier..] {
            let hash = commit.hash.as_ref().map(|hash| format!(" {hash}")).unwrap_or_default();
            lines.push(format!("Commit{hash}: {}", literal(text::one_line(&commit.subject, SUBJECT_CHARS))));
        }
        lines.extend(entry.pull_requests.iter().map(|it| format!("Pull request: {}", literal(&it.url))));
    }
    lines.join("\n  - ") + "\n"
}

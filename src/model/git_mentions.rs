//! What a message says of commits and pull requests being made.
//!
//! An output may only be quoting a commit or a pull request. It counts if its call ran a command that makes one, so
//! both are noted, and the store puts them together.

use super::message::{Message, Role};
use super::shell;
use super::shell::syntax::{self, Command, Word};

/// How an importer words the notice that an agent has tied its session to a pull request. The address follows.
pub(crate) const PULL_REQUEST_NOTICE: &str = "This session's pull request: ";
/// The commands of Git that print a line such as `[main 1a2b3c4] Subject`.
const COMMITTING: [&str; 5] = ["commit", "cherry-pick", "revert", "rebase", "merge"];
/// What comes before a pull request's number in its address, on GitHub, GitLab, Gitea and Bitbucket.
const PULL_REQUEST_FOLDERS: [&str; 4] = ["pull", "merge_requests", "pulls", "pull-requests"];
/// A longer line is no subject or address. It is left out whole, as a part of a secret would escape its mask.
const MAX_LINE_BYTES: usize = 1000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum GitMention {
    /// One of a call's commands commits. The subject is empty if the command does not have it.
    CommitCommand { index: usize, subject: String },
    /// An output tells of a new commit.
    Commit { hash: String, branch: String, subject: String },
    /// A call opens a pull request. The branch to merge it into is empty if the call does not name it.
    PullRequestCommand { base: String },
    /// An output has a pull request's address.
    PullRequest { url: String },
    /// An agent has tied its session to a pull request.
    PullRequestLink { url: String },
}

/// The mentions in `message`. `content` is called only if it can have any.
pub(crate) fn of<A: AsRef<[u8]>>(message: &Message, content: impl FnOnce() -> Option<A>) -> Vec<GitMention> {
    let tool = message.tool().unwrap_or_default();
    let is_relevant = shell::is_shell(tool) || opens_pull_requests(tool);
    match message.role {
        Role::ToolCall if opens_pull_requests(tool) => {
            vec![GitMention::PullRequestCommand { base: String::new() }]
        }
        Role::ToolCall if is_relevant => content().map(|bytes| in_call(bytes.as_ref())).unwrap_or_default(),
        Role::ToolResult | Role::ToolError if is_relevant => {
            content().map(|bytes| in_output(bytes.as_ref())).unwrap_or_default()
        }
        Role::Notice => {
            let url =
                message.content.inline().and_then(|text| text.strip_prefix(PULL_REQUEST_NOTICE.as_bytes()));
            let url = url.and_then(|url| pull_request_in(str::from_utf8(url).ok()?));
            Vec::from_iter(url.map(|url| GitMention::PullRequestLink { url }))
        }
        _ => Vec::new(),
    }
}

/// The name of the repository in a pull request's address, and the pull request's number.
pub(crate) fn pull_request_parts(url: &str) -> Option<(&str, u32)> {
    let mut parts = url.rsplit('/').filter(|part| *part != "-");
    let number = parts.next()?.parse().ok()?;
    parts.next().filter(|folder| PULL_REQUEST_FOLDERS.contains(folder))?;
    Some((parts.next()?, number))
}

/// Whether a tool is that of an MCP server for GitHub or GitLab.
fn opens_pull_requests(tool: &str) -> bool {
    tool.ends_with("create_pull_request") || tool.ends_with("create_merge_request")
}

fn in_call(arguments: &[u8]) -> Vec<GitMention> {
    let commands =
        Vec::from_iter(shell::scripts(arguments).iter().flat_map(|script| syntax::commands(&script.text)));
    let mut subjects = Vec::from_iter(commands.iter().filter_map(subject_of));
    subjects.sort_by_key(String::is_empty);
    let commits =
        subjects.into_iter().enumerate().map(|(index, subject)| GitMention::CommitCommand { index, subject });
    commits.chain(commands.iter().find_map(pull_request_command)).collect()
}

fn pull_request_command(command: &Command) -> Option<GitMention> {
    let Some(("gh" | "glab", [noun, verb, options @ ..])) = command.program() else { return None };
    let is_base = |word: &&Word| matches!(&*word.text, "--base" | "-B" | "--target-branch");
    let base = (options.iter().skip_while(|word| !is_base(word)).nth(1).map(|word| &*word.text))
        .or_else(|| options.iter().find_map(|word| word.text.strip_prefix("--base=")));
    (matches!(&*noun.text, "pr" | "mr") && verb.text == "create")
        .then(|| GitMention::PullRequestCommand { base: base.unwrap_or_default().to_owned() })
}

/// `None` unless the command commits. The subject is empty if the command does not give it.
fn subject_of(command: &Command) -> Option<String> {
    let Some(("git", mut words)) = command.program() else { return None };
    // Git's own options come first, and two of them take a word.
    while let [option, rest @ ..] = words
        && option.text.starts_with('-')
    {
        words = rest.get(usize::from(matches!(&*option.text, "-C" | "-c"))..)?;
    }
    let (name, options) = words.split_first().filter(|(name, _)| COMMITTING.contains(&&*name.text))?;
    if name.text != "commit" || options.iter().any(|word| word.text == "--dry-run") {
        return Some(String::new());
    }
    let is_message_option = |word: &Word| {
        word.text == "--message"
            || word.text.starts_with('-') && !word.text.starts_with("--") && word.text.ends_with('m')
    };
    let message = (options.iter().skip_while(|word| !is_message_option(word)).nth(1).map(|word| &*word.text))
        .or_else(|| options.iter().find_map(|word| word.text.strip_prefix("--message=")))
        .or(command.input.as_deref());
    let subject = message.and_then(|message| message.trim().lines().next());
    Some(subject.filter(|subject| subject.len() <= MAX_LINE_BYTES).unwrap_or_default().trim().to_owned())
}

fn in_output(result: &[u8]) -> Vec<GitMention> {
    // Few outputs have either, and those are told apart before anything is copied.
    if !["] ", "/pull", "/merge_requests/"]
        .iter()
        .any(|sign| memchr::memmem::find(result, sign.as_bytes()).is_some())
    {
        return Vec::new();
    }
    let mention = |line: &str| {
        // Some agents put a label before the first line of an output.
        let line = line.strip_prefix("Output: ").unwrap_or(line).trim_end();
        commit_in(line).or_else(|| Some(GitMention::PullRequest { url: pull_request_in(line)? }))
    };
    shell::output_in(result).lines().filter(|line| line.len() <= MAX_LINE_BYTES).filter_map(mention).collect()
}

/// Parses `[main 1a2b3c4] Subject`, `[main (root-commit) 1a2b3c4] Subject` or `[detached HEAD 1a2b3c4] Subject`.
fn commit_in(line: &str) -> Option<GitMention> {
    let (place, subject) = line.strip_prefix('[')?.split_once("] ")?;
    let (branch, hash) = place.rsplit_once(' ').filter(|(_, hash)| is_hash(hash))?;
    let branch = branch.split(" (").next().filter(|branch| !branch.contains(' ')).unwrap_or_default();
    Some(GitMention::Commit { hash: hash.to_owned(), branch: branch.to_owned(), subject: subject.to_owned() })
}

/// Whether `text` can be the hash of a commit, or its start as Git abbreviates it.
pub(crate) fn is_hash(text: &str) -> bool {
    (7..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The address, if `line` is that of a pull request and nothing else.
fn pull_request_in(line: &str) -> Option<String> {
    let url = line.trim();
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "/:.-_~".contains(letter);
    // GitHub's API gives a pull request a second address, which is no page.
    let is_page = url.starts_with("http") && url.chars().all(is_plain) && !url.contains("://api.");
    pull_request_parts(url).filter(|_| is_page).map(|_| url.to_owned())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_command_that_commits_gives_its_subject() {
        for (command, subject) in [
            ("git add . && git commit -qam 'Fix it\n\nWhy'", Some("Fix it")),
            ("git -C x -c a=b commit -m \"$(cat <<'E'\nIt's done\n\nMore\nE\n)\"", Some("It's done")),
            ("git commit -F - <<E\nFrom input\nE", Some("From input")),
            ("git commit --amend --no-edit", Some("")),
            ("GIT_EDITOR=true git rebase --continue", Some("")),
            ("git log --grep commit; echo 'git commit -m x'", None),
        ] {
            let expected = Vec::from_iter(
                subject.map(|subject| GitMention::CommitCommand { index: 0, subject: subject.into() }),
            );
            assert_eq!(in_call(json!({ "command": command }).to_string().as_bytes()), expected, "{command}");
        }
    }

    #[test]
    fn an_output_gives_its_commits_and_addresses_even_from_within_json() {
        let commit = |branch: &str| GitMention::Commit {
            hash: "1a2b3c4".into(),
            branch: branch.into(),
            subject: "[x] y".into(),
        };
        let url = "https://example.com/a/b/-/merge_requests/7";
        for (output, expected) in [
            ("ok\n[main (root-commit) 1a2b3c4] [x] y\r\n 1 file".to_owned(), vec![commit("main")]),
            ("[detached HEAD 1a2b3c4] [x] y".to_owned(), vec![commit("")]),
            (format!("Done\n{}", json!({ "output": "[a/b 1a2b3c4] [x] y\n" })), vec![commit("a/b")]),
            (format!("Creating\n{url}\n"), vec![GitMention::PullRequest { url: url.into() }]),
            (format!("[INFO 12:00:00] x\nsee {url}\nhttps://example.com/a/b/pull/new/7"), vec![]),
        ] {
            assert_eq!(in_output(output.as_bytes()), expected, "{output}");
        }
        assert_eq!(pull_request_parts(url), Some(("b", 7)));
    }
}

//! Recognising a secret by its form, with the rules of gitleaks and a few more.
//!
//! One pass over a text finds the rules' keywords. Only a rule whose keyword is there is compiled, and run.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use regex::bytes::{Captures, Regex, RegexBuilder};
use serde::Deserialize;

use super::escapes::{self, Escapes};
use super::scrubber::{MARKS, MAX_BYTES, MIN_CHARS};

/// How many bytes before and after its keyword a secret is looked for. A private key is the longest secret.
const BEHIND: usize = 256;
pub(in crate::store) const AHEAD: usize = 16 << 10;

/// The rule for any value that is assigned to something called a key or a token. Every other rule takes precedence.
const GENERIC: &str = "generic-api-key";
/// Many rules start with this pattern. It is removed, as it changes no match and multiplies the states of their
/// automata.
const ANY_NAME: &str = r"[\w.-]{0,50}?";
/// Many rules end with this pattern, which suits source code. It is replaced by the next one, because in prose any
/// punctuation ends a token, except for the `(` of a call.
const END_IN_CODE: &str = r#"(?:[\x60'"\s;]|\\[nr]|$)"#;
const END_ANYWHERE: &str = r"(?:[^\w+/=(-]|$)";
/// The generic rule also ends at the next field of a URL or a list.
const END_OF_VALUE: &str = r#"(?:[\x60'"\s;&,]|$)"#;

static RULES: LazyLock<Rules> = LazyLock::new(Rules::new);

/// A password such as `shop-backend`, which may well be the name of something too.
static NAME: LazyLock<Regex> = LazyLock::new(|| compile(r"^[a-z]+(?:[-_.][a-z]+)*[-_]?\d{0,4}$"));

/// A secret in a text.
pub(in crate::store) struct Match {
    pub(in crate::store) kind: &'static str,
    pub(in crate::store) secret: Span,
    /// The secret together with the text before it that revealed it, such as `password=`.
    pub(in crate::store) with_context: Span,
}

pub(in crate::store) struct Span {
    /// The text with its escapes undone.
    pub(in crate::store) text: String,
    /// Where the span is in the text as that was written, with its escapes.
    pub(in crate::store) place: Range<usize>,
}

struct Rules {
    rules: Vec<Rule>,
    allowed_everywhere: Vec<Allowlist>,
    keywords: AhoCorasick,
    /// For each keyword, the index of its rule.
    rule_of: Vec<usize>,
}

#[derive(Deserialize)]
struct RuleFile {
    /// The ids of rules in another file that this one has its own version of.
    #[serde(default)]
    replaces: Vec<String>,
    rules: Vec<Rule>,
    allowlist: Option<Allowlist>,
    #[serde(default)]
    generic_allowlists: Vec<Allowlist>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Rule {
    id: String,
    regex: String,
    secret_group: Option<usize>,
    entropy: f64,
    keywords: Vec<String>,
    /// The rule's keyword comes after the secret.
    ends_with_keyword: bool,
    /// Present if the rule is only for some file names. Such a rule is skipped, as a message has no file name.
    path: Option<String>,
    allowlists: Vec<Allowlist>,
    #[serde(skip)]
    compiled: OnceLock<Regex>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Allowlist {
    regexes: Vec<String>,
    regex_target: Target,
    stopwords: Vec<String>,
    /// This is `AND` if the list applies only to some file names, and then the list is skipped.
    condition: String,
    #[serde(skip)]
    compiled: OnceLock<Vec<Regex>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Target {
    #[default]
    Secret,
    Match,
    Line,
}

/// The secrets in `written`, in order. If the text `is_cut`, a match that reaches its end is left for the next piece
/// to find.
pub(in crate::store) fn find(written: &[u8], is_cut: bool) -> Vec<Match> {
    let text = escapes::undo(written);
    let mut found: Vec<(&'static Rule, usize, Range<usize>)> = Vec::new();
    for (rule, stretches) in stretches_around_keywords(&text) {
        let rule = &RULES.rules[rule];
        for stretch in stretches {
            let is_cut = is_cut || stretch.end < text.len();
            let text = &text[..stretch.end];
            let mut from = stretch.start;
            while let Some(groups) = rule.regex().captures_at(text, from) {
                let whole = groups.get_match().range();
                let secret = rule.secret_in(&groups);
                from = secret.end.max(whole.start + 1);
                let allows = |list: &Allowlist| list.allows(text, whole.clone(), &text[secret.clone()]);
                if !(is_cut && whole.end == text.len())
                    && rule.is_likely(&text[secret.clone()])
                    && !rule.allowlists.iter().chain(&RULES.allowed_everywhere).any(allows)
                {
                    // A secret is replaced wherever it occurs, so one that could be a name is taken with its context.
                    let start = if NAME.is_match(&text[secret.clone()]) { whole.start } else { secret.start };
                    found.push((rule, whole.start, start..secret.end));
                }
            }
        }
    }
    if found.is_empty() {
        return Vec::new();
    }
    // Where matches overlap, the first and longest stays. The sort is stable, so the generic rule loses a tie.
    found.sort_by_key(|(.., secret)| (secret.start, usize::MAX - secret.end));
    found.dedup_by(|(.., later), (.., kept)| later.start < kept.end);

    let escapes = Escapes::of(written);
    let span = |part: Range<usize>| {
        let place = escapes.as_written(part.clone());
        Some(Span { text: str::from_utf8(&text[part]).ok()?.to_owned(), place })
    };
    let as_match = |(rule, context, secret): (&'static Rule, usize, Range<usize>)| {
        let with_context = span(context..secret.end).or_else(|| span(secret.clone()))?;
        Some(Match { kind: &rule.id, secret: span(secret)?, with_context })
    };
    found.into_iter().filter_map(as_match).collect()
}

/// The parts of `text` that each rule is worth trying on, by the rule's number.
fn stretches_around_keywords(text: &[u8]) -> BTreeMap<usize, Vec<Range<usize>>> {
    let mut by_rule = BTreeMap::<usize, Vec<Range<usize>>>::new();
    for keyword in RULES.keywords.find_overlapping_iter(text) {
        let rule = RULES.rule_of[keyword.pattern()];
        let start =
            keyword.start().saturating_sub(if RULES.rules[rule].ends_with_keyword { AHEAD } else { BEHIND });
        let end = text.len().min(keyword.end() + AHEAD);
        let stretches = by_rule.entry(rule).or_default();
        match stretches.last_mut().filter(|last| last.end >= start) {
            Some(last) => last.end = end,
            None => stretches.push(start..end),
        }
    }
    by_rule
}

impl Rules {
    fn new() -> Self {
        let [gitleaks, more] = [rustleaks_core::config::DEFAULT_CONFIG, include_str!("more_rules.toml")]
            .map(|file| toml::from_str::<RuleFile>(file).expect("the built-in rules are valid"));
        let usable = |rule: &Rule| rule.path.is_none() && !more.replaces.contains(&rule.id);
        let mut rules = Vec::from_iter(gitleaks.rules.into_iter().filter(usable).chain(more.rules));
        rules.sort_by_key(|rule| rule.id == GENERIC);
        rules.last_mut().expect("there is a generic rule").allowlists.extend(more.generic_allowlists);
        let (rule_of, keywords): (Vec<usize>, Vec<&String>) =
            (0..).zip(&rules).flat_map(|(at, rule)| rule.keywords.iter().map(move |word| (at, word))).unzip();
        // A DFA would search faster, but takes longer to build than most commands take to search their new text.
        let keywords = AhoCorasick::builder()
            .ascii_case_insensitive(true)
            .kind(Some(AhoCorasickKind::ContiguousNFA))
            .build(keywords)
            .expect("the keywords are few and short");
        Self { rules, allowed_everywhere: gitleaks.allowlist.into_iter().collect(), keywords, rule_of }
    }
}

impl Rule {
    fn regex(&self) -> &Regex {
        self.compiled.get_or_init(|| {
            let end = if self.id == GENERIC { END_OF_VALUE } else { END_ANYWHERE };
            compile(&self.regex.replace(ANY_NAME, "").replace(END_IN_CODE, end))
        })
    }

    fn secret_in(&self, groups: &Captures) -> Range<usize> {
        let first = || groups.iter().skip(1).flatten().find(|group| !group.is_empty());
        self.secret_group.map_or_else(first, |group| groups.get(group)).unwrap_or(groups.get_match()).range()
    }

    /// Whether `secret` has the entropy that the rule asks for, and could be redacted.
    fn is_likely(&self, secret: &[u8]) -> bool {
        let mut counts = [0u32; 256];
        for &byte in secret {
            counts[usize::from(byte)] += 1;
        }
        let shares =
            counts.iter().filter(|&&count| count > 0).map(|&count| f64::from(count) / secret.len() as f64);
        let entropy = -shares.map(|share| share * share.log2()).sum::<f64>();
        (MIN_CHARS..=MAX_BYTES).contains(&secret.len())
            && entropy > self.entropy
            && !MARKS.iter().any(|mark| String::from_utf8_lossy(secret).contains(mark))
    }
}

impl Allowlist {
    fn regexes(&self) -> &[Regex] {
        self.compiled.get_or_init(|| self.regexes.iter().map(|regex| compile(regex)).collect())
    }

    fn allows(&self, text: &[u8], whole: Range<usize>, secret: &[u8]) -> bool {
        let behind = |is_part: fn(&u8) -> bool| {
            whole.start
                - text[..whole.start].iter().rev().take(BEHIND).take_while(|byte| is_part(byte)).count()
        };
        let target = match self.regex_target {
            Target::Secret => secret,
            // Include the name that `ANY_NAME` would have matched.
            Target::Match => {
                &text[behind(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(byte))..whole.end]
            }
            Target::Line => {
                let rest =
                    text[whole.end - 1..].iter().take(BEHIND).take_while(|&&byte| byte != b'\n').count();
                &text[behind(|&byte| byte != b'\n')..whole.end - 1 + rest]
            }
        };
        let has_stopword = || {
            let secret = String::from_utf8_lossy(secret).to_lowercase();
            self.stopwords.iter().any(|word| secret.contains(word))
        };
        self.condition != "AND"
            && (self.regexes().iter().any(|regex| regex.is_match(target)) || has_stopword())
    }
}

/// Compiles a pattern that was written for Go. There, classes are ASCII, and a `{` that starts no repetition is a
/// literal.
fn compile(pattern: &str) -> Regex {
    let is_literal = |at: usize| {
        !pattern[..at].ends_with('\\') && !pattern[at + 1..].starts_with(|next: char| next.is_ascii_digit())
    };
    let mut escaped = String::new();
    for (at, c) in pattern.char_indices() {
        if c == '{' && is_literal(at) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    RegexBuilder::new(&escaped).unicode(false).build().expect("the built-in rules are valid")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A rule is compiled when its keyword is first met, which is too late to learn that it cannot be.
    #[test]
    fn every_rule_compiles() {
        let lists = RULES.rules.iter().flat_map(|rule| &rule.allowlists).chain(&RULES.allowed_everywhere);
        assert!(lists.flat_map(Allowlist::regexes).count() > 20);
        assert!(RULES.rules.iter().all(|rule| !rule.regex().is_match(b"") && !rule.keywords.is_empty()));
    }
}

//! Splitting a command line into simple commands, with their words, here-documents and redirections.
//!
//! Agents write for bash, zsh and sh, and not always correctly. So this takes any text, where a shell's own grammar
//! would refuse it whole, and it passes over the keywords of loops and conditions.

/// A deeper `$(` is taken as plain text.
const MAX_NESTING: usize = 16;
const KEYWORDS: [&str; 12] =
    ["if", "then", "elif", "else", "while", "until", "do", "{", "!", "time", "sudo", "command"];

#[derive(Debug, Default)]
pub(in crate::model) struct Command {
    pub(in crate::model) words: Vec<Word>,
    /// Its here-document or here-string.
    pub(in crate::model) input: Option<String>,
    /// The file that its standard output goes to.
    pub(super) output: Option<Output>,
    /// Whether its output goes to the next command.
    pub(super) is_piped: bool,
    /// How many parentheses are around it. A `cd` holds only within its own.
    pub(super) depth: usize,
    /// The least depth since the command before it. Between `(a)` and `(b)` that is 0.
    pub(super) least_depth: usize,
}

#[derive(Clone, Debug, Default)]
pub(in crate::model) struct Word {
    /// The word without its quotes. A variable stays as it is written, and `$(cat <<EOF … )` becomes its document.
    pub(in crate::model) text: String,
    /// Whether the shell would put something else in its place, as for a variable or a pattern.
    pub(super) is_expanded: bool,
}

#[derive(Debug)]
pub(super) struct Output {
    pub(super) path: Word,
    pub(super) appends: bool,
}

/// A here-document whose text starts on the next line.
struct PendingDocument {
    command: usize,
    end: String,
    strips_tabs: bool,
    is_quoted: bool,
}

struct Parser<'a> {
    rest: &'a str,
    nesting: usize,
}

impl Command {
    /// The program's name without its folder, and its arguments. Variables that are set before it are left out.
    pub(in crate::model) fn program(&self) -> Option<(&str, &[Word])> {
        let start = self.words.iter().position(|word| word.assignment().is_none())?;
        Some((self.words[start].text.rsplit('/').next()?, &self.words[start + 1..]))
    }
}

impl Word {
    /// The two sides of `NAME=VALUE`.
    pub(super) fn assignment(&self) -> Option<(&str, &str)> {
        let is_name = |name: &str| name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
        self.text.split_once('=').filter(|(name, _)| is_name(name))
    }
}

pub(in crate::model) fn commands(script: &str) -> Vec<Command> {
    Parser { rest: script, nesting: 0 }.commands()
}

impl Parser<'_> {
    /// Reads to the end of the text, or past the `)` that ends a substitution.
    fn commands(&mut self) -> Vec<Command> {
        let mut commands = Vec::new();
        let mut command = Command::default();
        let mut documents = Vec::new();
        let mut depth = 0;
        let mut least_depth = 0;
        while let Some(next) = self.rest.chars().next() {
            if self.skip_any(&[" ", "\t", "\r", "\\\n"]) {
                continue;
            } else if next == '#' {
                self.rest = &self.rest[self.rest.find('\n').unwrap_or(self.rest.len())..];
            } else if self.redirection(&mut command, commands.len(), &mut documents) {
                continue;
            } else if "\n;&|()".contains(next) {
                command.is_piped = !self.skip_any(&["||", "&&"]) && self.next() == Some('|');
                command.depth = depth;
                least_depth = least_depth.min(depth);
                command.least_depth = least_depth;
                if !command.words.is_empty() {
                    least_depth = depth;
                }
                commands.push(std::mem::take(&mut command));
                match next {
                    '\n' => documents.drain(..).for_each(|document| self.document(document, &mut commands)),
                    '(' => depth += 1,
                    ')' if depth == 0 && self.nesting > 0 => break,
                    ')' => depth = depth.saturating_sub(1),
                    _ => {}
                }
            } else {
                let word = self.word();
                if !command.words.is_empty() || !KEYWORDS.contains(&word.text.as_str()) {
                    command.words.push(word);
                }
            }
        }
        commands.push(command);
        commands.retain(|command| !command.words.is_empty());
        commands
    }

    /// Reads a redirection, if one comes next. `index` is the place that `command` will have.
    fn redirection(
        &mut self,
        command: &mut Command,
        index: usize,
        documents: &mut Vec<PendingDocument>,
    ) -> bool {
        let descriptor = self.rest.chars().next().filter(|&first| first.is_ascii_digit() || first == '&');
        let operator = &self.rest[usize::from(descriptor.is_some())..];
        let operators = ["<<<", "<<-", "<<", ">>", ">&", "<&", ">|", ">", "<"];
        let Some(found) = operators.into_iter().find(|known| operator.starts_with(known)) else {
            return false;
        };
        self.rest = operator[found.len()..].trim_start_matches([' ', '\t']);
        let is_quoted = self.rest.starts_with(['\'', '"', '\\']);
        let word = self.word();
        match found {
            "<<<" => command.input = Some(word.text + "\n"),
            "<<" | "<<-" => documents.push(PendingDocument {
                command: index,
                end: word.text,
                strips_tabs: found == "<<-",
                is_quoted,
            }),
            ">" | ">>" | ">|" if matches!(descriptor, None | Some('1' | '&')) => {
                command.output = Some(Output { path: word, appends: found == ">>" })
            }
            _ => {}
        }
        true
    }

    fn document(&mut self, document: PendingDocument, commands: &mut [Command]) {
        let mut text = String::new();
        while let Some(line) = self.rest.split_inclusive('\n').next() {
            self.rest = &self.rest[line.len()..];
            let line = if document.strips_tabs { line.trim_start_matches('\t') } else { line };
            if line.trim_end_matches(['\r', '\n']) == document.end {
                break;
            }
            text.push_str(line);
        }
        if !document.is_quoted {
            let unescaped = text.split("\\\\").map(|part| part.replace("\\$", "$").replace("\\`", "`"));
            text = Vec::from_iter(unescaped).join("\\");
        }
        if let Some(command) = commands.get_mut(document.command) {
            command.input = Some(text);
        }
    }

    fn word(&mut self) -> Word {
        let mut word = Word::default();
        let mut is_in_quotes = false;
        while is_in_quotes
            || !self.rest.starts_with([' ', '\t', '\r', '\n', ';', '&', '|', '(', ')', '<', '>'])
        {
            let Some(letter) = self.next() else { break };
            match letter {
                '"' => is_in_quotes = !is_in_quotes,
                '\'' if !is_in_quotes => word.text.push_str(self.until('\'')),
                '$' if !is_in_quotes && self.skip_any(&["'"]) => {
                    word.text.push_str(&super::printing::unescaped(self.until('\'')))
                }
                '\\' => match self.next() {
                    Some('\n') | None => {}
                    Some(next) if is_in_quotes && !"$`\"\\".contains(next) => word.text.extend(['\\', next]),
                    Some(next) => word.text.push(next),
                },
                '$' if self.nesting < MAX_NESTING && self.skip_any(&["("]) => {
                    self.nesting += 1;
                    word.text.extend(self.commands().into_iter().filter_map(|command| command.input));
                    self.nesting -= 1;
                    word.is_expanded = true;
                }
                _ => {
                    let is_pattern = "*?{".contains(letter) || letter == '~' && word.text.is_empty();
                    word.is_expanded |= "$`".contains(letter) || is_pattern && !is_in_quotes;
                    word.text.push(letter);
                }
            }
        }
        word
    }

    fn next(&mut self) -> Option<char> {
        let mut letters = self.rest.chars();
        let next = letters.next();
        self.rest = letters.as_str();
        next
    }

    /// Reads the text before `end`, and then `end` itself.
    fn until(&mut self, end: char) -> &str {
        let (text, rest) = self.rest.split_once(end).unwrap_or((self.rest, ""));
        self.rest = rest;
        text
    }

    fn skip_any(&mut self, starts: &[&str]) -> bool {
        let rest = starts.iter().find_map(|start| self.rest.strip_prefix(start));
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(script: &str) -> Vec<String> {
        let joined =
            |command: Command| Vec::from_iter(command.words.into_iter().map(|word| word.text)).join(",");
        commands(script).into_iter().map(joined).collect()
    }

    #[test]
    fn quotes_comments_and_redirections_are_no_part_of_the_words() {
        assert_eq!(
            words("a 'b c'\\ d \"e\\\"\\n\" 2>&1 # it's\nif f; then g|h; fi"),
            ["a,b c d,e\"\\n", "f", "g", "h", "fi"]
        );
    }

    #[test]
    fn a_document_within_a_substitution_may_hold_any_text() {
        assert_eq!(
            words("git commit -m \"$(cat <<'E'\nIt's \"a)\"\nE\n)\" && b"),
            ["git,commit,-m,It's \"a)\"\n", "b"]
        );
    }

    #[test]
    fn any_text_is_taken() {
        let pieces =
            ["'", "\"", "$(", ")", "(", "<<", "E", "\n", "\\", ">", "&", "é", " ", "#", "$'", "2", "|"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let script: String =
                (0..random.usize(..30)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            assert!(commands(&script).len() <= script.len());
        }
        assert_eq!(commands(&"$(".repeat(100_000)).len(), 1);
    }
}

//! Writing a command for the shell that will read it.

use super::folders;

/// Whether every program on this system gives its command lines to a POSIX shell.
pub(crate) const IS_ALWAYS_POSIX: bool = cfg!(unix);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Dialect {
    Posix,
    Cmd,
    PowerShell,
}

impl Dialect {
    /// That of the shell which raw was started from, as far as the environment tells.
    pub(crate) fn of_user() -> Self {
        let is_set = |variable| folders::path_from_env(variable).is_some();
        if IS_ALWAYS_POSIX || is_set("MSYSTEM") {
            Self::Posix
        } else if is_set("PROMPT") {
            Self::Cmd
        } else {
            Self::PowerShell
        }
    }

    pub(crate) fn quoted(self, word: &str) -> String {
        let is_plain = |letter: char| letter.is_alphanumeric() || r"-_./\:".contains(letter);
        match self {
            Self::Posix => shlex::try_quote(word).unwrap_or_default().into_owned(),
            _ if !word.is_empty() && word.chars().all(is_plain) => word.to_owned(),
            Self::PowerShell => in_single_quotes(word),
            // Within quotes cmd still expands `%NAME%`, and a program reads a backslash before a quote as an escape.
            Self::Cmd => {
                let in_quotes = |part: &str| {
                    let backslashes = &part[part.trim_end_matches('\\').len()..];
                    format!("{part}{backslashes}")
                };
                let escaped = |part: &str| {
                    format!("\"{}\"", Vec::from_iter(part.split('"').map(in_quotes)).join("\"\""))
                };
                Vec::from_iter(word.split('%').map(escaped)).join("^%")
            }
        }
    }

    /// A program and its arguments as one line.
    pub(crate) fn line(self, words: &[String]) -> String {
        let line = Vec::from_iter(words.iter().map(|word| self.quoted(word))).join(" ");
        // PowerShell would take a quoted program for a text.
        if self == Self::PowerShell && line.starts_with('\'') { format!("& {line}") } else { line }
    }

    /// On Windows the variable stays set afterwards, as neither shell can set one for a single command.
    pub(crate) fn with_variable(self, name: &str, value: &str, line: &str) -> String {
        match self {
            Self::Posix => format!("{name}={} {line}", self.quoted(value)),
            Self::Cmd => format!("set \"{name}={value}\" && {line}"),
            Self::PowerShell => format!("$env:{name} = {}; {line}", in_single_quotes(value)),
        }
    }

    pub(crate) fn in_folder(self, folder: &str, line: &str) -> String {
        let folder = self.quoted(folder);
        match self {
            Self::Posix => format!("cd {folder} && {line}"),
            Self::Cmd => format!("cd /d {folder} && {line}"),
            // The PowerShell that comes with Windows has no `&&`.
            Self::PowerShell => format!("cd -LiteralPath {folder}; if ($?) {{ {line} }}"),
        }
    }
}

/// PowerShell takes curly quotes for straight ones.
fn in_single_quotes(text: &str) -> String {
    let doubled = |letter| std::iter::repeat_n(letter, 1 + usize::from("'‘’‚‛".contains(letter)));
    format!("'{}'", String::from_iter(text.chars().flat_map(doubled)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_stays_one_word_of_text() {
        for (word, cmd, powershell) in [
            (r"C:\shop", r"C:\shop", r"C:\shop"),
            (r"C:\a & b\", r#""C:\a & b\\""#, r"'C:\a & b\'"),
            ("%PATH% $x", r#"""^%"PATH"^%" $x""#, "'%PATH% $x'"),
            (r#"it's "so"’"#, r#""it's ""so""’""#, r#"'it''s "so"’’'"#),
        ] {
            assert_eq!([Dialect::Cmd.quoted(word), Dialect::PowerShell.quoted(word)], [cmd, powershell]);
        }
        assert_eq!(Dialect::PowerShell.line(&["a b".into(), "c".into()]), "& 'a b' c");
    }
}

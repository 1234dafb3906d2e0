//! What a command line spells out of files: a text that it prints into one, an edit in place, a patch, a deletion, a read.

use std::path::PathBuf;

use rustc_hash::FxHashMap;

use super::syntax::{self, Command, Word};
use super::{Script, printing, sed};
use crate::model::edit::{Action, FileEdit, Hunk};
use crate::model::patch;
use crate::sys::paths;

/// A short command can print much, or print into many files. No more text than this is taken from one.
pub(super) const MAX_TEXT_BYTES: usize = 16 << 20;

/// What a call to a shell does to the files that it names.
#[derive(Default)]
pub(crate) struct Effects {
    pub(crate) edits: Vec<FileEdit>,
    /// The files that it prints.
    pub(crate) reads: Vec<String>,
}

/// What the commands so far have set up.
#[derive(Default)]
struct Shell {
    /// The working folder within each pair of parentheses, outermost first. `None` is unknown.
    folders: Vec<Option<PathBuf>>,
    /// The values that each variable takes. A loop's has several.
    variables: FxHashMap<String, Vec<String>>,
    /// What the previous command has printed into a pipe.
    piped: Option<String>,
    effects: Effects,
    text_bytes: usize,
}

/// The edits of a call to `tool`, if that is a shell.
pub(crate) fn edits(tool: &str, arguments: &[u8]) -> Vec<FileEdit> {
    effects(tool, arguments).edits
}

pub(crate) fn effects(tool: &str, arguments: &[u8]) -> Effects {
    let mut shell = Shell::default();
    for Script { text, folder } in if super::is_shell(tool) { super::scripts(arguments) } else { Vec::new() }
    {
        shell.folders = vec![Some(PathBuf::from(folder))];
        syntax::commands(&text).iter().for_each(|command| shell.follow(command, 0));
    }
    shell.effects
}

impl Shell {
    /// `outer_depth` is the depth of the shell that runs the command, which is 0 unless that was started by `bash -c`.
    fn follow(&mut self, command: &Command, outer_depth: usize) {
        let depth = outer_depth + command.depth;
        self.folders.truncate(outer_depth + command.least_depth + 1);
        self.folders.resize(depth + 1, self.folders.last().cloned().flatten());
        let piped = self.piped.take();
        let input = command.input.clone().or(piped);
        let Some((program, arguments)) = command.program() else {
            for word in &command.words {
                let Some((name, value)) = word.assignment() else { continue };
                self.variables
                    .insert(name.to_owned(), Vec::from_iter((!word.is_expanded).then(|| value.to_owned())));
            }
            return;
        };
        let operands = Vec::from_iter(arguments.iter().filter(|word| !word.text.starts_with('-')));
        let has_option = |option: &str| arguments.iter().any(|word| word.text == option);
        let mut printed = None;
        match (program, &operands[..]) {
            ("cd" | "pushd" | "popd", _) => {
                self.folders[depth] = operands.first().and_then(|folder| self.paths(folder).pop())
            }
            ("for", [name, _, values @ ..]) => {
                let values = values.iter().filter(|word| !word.is_expanded).map(|word| word.text.clone());
                self.variables.insert(name.text.clone(), values.collect());
            }
            ("echo", _) => printed = Some(printing::echo(arguments)),
            ("printf", _) => printed = Some(printing::printf(arguments)),
            ("cat", []) => printed = input,
            ("cat" | "head" | "tail" | "nl", files) if command.output.is_none() => self.read(files),
            ("sed", [_, files @ ..]) if has_option("-n") && sed::in_place(arguments).is_none() => {
                self.read(files)
            }
            ("bash" | "sh" | "zsh", [script, ..])
                if outer_depth == 0 && (has_option("-c") || has_option("-lc")) =>
            {
                syntax::commands(&script.text).iter().for_each(|inner| self.follow(inner, depth + 1))
            }
            ("patch", _) | ("git", [_, ..]) if program == "patch" || operands[0].text == "apply" => {
                let is_applied = !["--check", "--dry-run", "-R", "--reverse"].into_iter().any(has_option);
                for FileEdit { path, action, hunks } in
                    input.iter().filter(|_| is_applied).flat_map(|diff| patch::of_unified_diff(diff))
                {
                    self.add(&Word { text: path, is_expanded: false }, &action, &hunks);
                }
            }
            ("tee", files) => {
                let Some(text) = input else { return };
                files
                    .iter()
                    .for_each(|file| self.print(file, &text, has_option("-a") || has_option("--append")));
                printed = Some(text);
            }
            ("rm", files) | ("git", [_, files @ ..]) if program == "rm" || operands[0].text == "rm" => {
                let keeps_or_is_folder = ["--cached", "-r", "-R", "-rf", "-fr"].into_iter().any(has_option);
                files
                    .iter()
                    .filter(|_| !keeps_or_is_folder)
                    .for_each(|file| self.add(file, &Action::Delete, &[]));
            }
            ("sed" | "gsed" | "perl", _) => {
                let Some((hunks, files)) = sed::in_place(arguments) else { return };
                files.iter().for_each(|file| self.add(file, &Action::Edit, &hunks));
            }
            _ => {}
        }
        match (printed, &command.output) {
            (Some(text), Some(output)) => self.print(&output.path, &text, output.appends),
            (text, _) => self.piped = text.filter(|_| command.is_piped),
        }
    }

    fn read(&mut self, files: &[&Word]) {
        // A number is the value of an option, as in `head -n 5`.
        for path in Vec::from_iter(
            files.iter().filter(|file| file.text.parse::<i64>().is_err()).flat_map(|file| self.paths(file)),
        ) {
            self.text_bytes += size_of::<String>() + path.as_os_str().len();
            self.effects
                .reads
                .extend((self.text_bytes <= MAX_TEXT_BYTES).then(|| path.to_string_lossy().into()));
        }
    }

    fn print(&mut self, file: &Word, text: &str, appends: bool) {
        let action = if appends { Action::Edit } else { Action::Write };
        self.add(file, &action, &[Hunk { new: text.to_owned(), ..Hunk::default() }]);
    }

    fn add(&mut self, file: &Word, action: &Action, hunks: &[Hunk]) {
        for path in self.paths(file).iter().filter(|path| !path.starts_with("/dev")) {
            self.text_bytes += path.as_os_str().len();
            self.text_bytes +=
                hunks.iter().map(|hunk| size_of::<Hunk>() + hunk.old.len() + hunk.new.len()).sum::<usize>();
            if self.text_bytes > MAX_TEXT_BYTES {
                return;
            }
            let path = path.to_string_lossy().into();
            self.effects.edits.push(FileEdit { path, action: action.clone(), hunks: hunks.to_vec() });
        }
    }

    /// The values of a word that is a variable, or a variable and then a slash and plain text.
    fn expansions(&self, word: &str) -> Vec<String> {
        let (variable, rest) = word.split_at(word.find('/').unwrap_or(word.len()));
        let values = match variable.strip_prefix('$').map(|name| name.trim_matches(['{', '}'])) {
            _ if rest.contains(['$', '*', '?', '{', '`']) => &[][..],
            Some("PWD") => &[".".to_owned()],
            name => name.and_then(|name| self.variables.get(name)).map_or(&[][..], Vec::as_slice),
        };
        values.iter().map(|value| format!("{value}{rest}")).collect()
    }

    /// The paths that a word stands for, as far as they are known.
    fn paths(&self, word: &Word) -> Vec<PathBuf> {
        let names = if word.is_expanded { self.expansions(&word.text) } else { vec![word.text.clone()] };
        let resolved = |name: &String| match self.folders.last()? {
            Some(folder) => Some(paths::joined(folder, name.as_ref())),
            None => paths::is_absolute_anywhere(name.as_ref()).then(|| name.into()),
        };
        let is_usable = |path: &PathBuf| path.as_os_str().len() <= crate::model::touched::MAX_PATH_BYTES;
        names.iter().filter(|name| !name.is_empty()).filter_map(resolved).filter(is_usable).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Each edit as its action, its path and its new texts.
    fn describe(tool: &str, arguments: &str) -> String {
        let line = |edit: FileEdit| {
            let texts = Vec::from_iter(edit.hunks.into_iter().map(|hunk| hunk.new)).join("|");
            format!("{:?} {} {texts}", edit.action, edit.path)
        };
        Vec::from_iter(edits(tool, arguments.as_bytes()).into_iter().map(line)).join("; ")
    }

    #[test]
    fn the_usual_ways_to_write_a_file_from_a_shell_are_understood() {
        for (command, expected) in [
            ("cat > a <<'E'\n$x \\$\nE\nls", "Write a $x \\$\n"),
            ("cat <<-E >> 'a b' && ls\n\t\\$x\n\tE", "Edit a b $x\n"),
            ("cat <<E | sudo tee -a a >/dev/null\nx\nE", "Edit a x\n"),
            ("tee a <<< x", "Write a x\n"),
            ("(cd w && echo x > a) && (cd v && echo y > b)", "Write w/a x\n; Write v/b y\n"),
            ("echo -e 'x\\ty' z>a", "Write a x\ty z\n"),
            ("printf '%s=%d%%\\n' x 1 y 2 >> a", "Edit a x=1%\ny=2%\n"),
            ("sed -i '' 's/x\\/y/z\\&/g; s|\\(a\\)|<\\1>|' a b", "Edit a z&|<|>; Edit b z&|<|>"),
            ("sed -E -i.bak -e '/a/a\\\n  x' -e '3i y' a", "Edit a   x\n|y\n"),
            ("perl -pi -e 's/(x)/$1 y/' a", "Edit a  y"),
            (
                "D=x; echo y > \"$D/a\"; bash -c 'cd b; echo z > $PWD/c'; echo w > d",
                "Write x/a y\n; Write b/./c z\n; Write d w\n",
            ),
            (
                "git apply <<E\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n-y\n+z\ndiff --git\n--- /dev/null\n+++ b/w\n@@ -0,0 +1 @@\n+v\nE",
                "Edit x z\n; Edit w v\n",
            ),
            ("rm -f a && git rm b; rm -rf c; git rm --cached d; git add e", "Delete a ; Delete b "),
            ("cd src && (cd b; echo x > c); echo y > d", "Write src/b/c x\n; Write src/d y\n"),
            (
                "for f in a b; do echo x >> \"$f\"; done; g=c; echo y > ${g}",
                "Edit a x\n; Edit b x\n; Write c y\n",
            ),
        ] {
            assert_eq!(describe("Bash", &json!({ "command": command }).to_string()), expected, "{command}");
        }
    }

    #[test]
    fn a_command_whose_file_or_text_is_unknown_has_no_edits() {
        for command in [
            "echo x 2> a",
            "echo 'x > a' # > b",
            "echo x > /dev/null >&2",
            "make > a",
            "cat b > a",
            "echo x | sort > a",
            "sed s/x/y/ a",
            "sed -i s/x/y/ *.rs $FILE",
            "cd \"$DIR\" && echo x > a",
            "python3 - <<E\necho x > a\nE",
        ] {
            assert_eq!(describe("Bash", &json!({ "command": command }).to_string()), "", "{command}");
        }
    }

    #[test]
    fn the_files_that_a_command_prints_are_read() {
        let arguments =
            json!({ "cmd": "sed -n 1,9p a; cd x && head -n 5 b | cat -; cat c > d; grep y e" }).to_string();
        assert_eq!(effects("exec_command", arguments.as_bytes()).reads, ["a", "x/b"]);
    }

    #[test]
    fn a_command_starts_in_the_folder_that_its_call_names() {
        assert_eq!(
            describe("shell", r#"{"command":["bash","-lc","echo x > a"],"workdir":"/w"}"#),
            "Write /w/a x\n"
        );
        let program = r#"await tools.exec_command({cmd: "echo x > a", "workdir":"w"})"#;
        assert_eq!(describe("exec", program), "Write w/a x\n");
    }
}

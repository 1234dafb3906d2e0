//! The real binary in a pseudo-terminal, with an emulator to read its screen. The benchmarks use this too.

use std::io::{Read, Write};
use std::process::Command;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize};

/// Only keeps a broken test from hanging.
const PATIENCE: Duration = Duration::from_secs(30);
const CURSOR_QUERY: &[u8] = b"\x1b[6n";

pub(crate) struct Terminal {
    pub(crate) child: Box<dyn Child + Send + Sync>,
    pub(crate) master: Box<dyn MasterPty + Send>,
    pub(crate) emulator: vt100::Parser,
    keys: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
}

impl Terminal {
    /// Runs `command`, with its own environment alone, on 80 columns and 24 rows.
    pub(crate) fn start(command: &Command) -> Self {
        let pair = portable_pty::native_pty_system().openpty(PtySize::default()).unwrap();
        let mut builder = CommandBuilder::new(command.get_program());
        builder.env_clear();
        command.get_envs().for_each(|(name, value)| builder.env(name, value.unwrap()));
        builder.env("TERM", "xterm-256color");
        builder.args(command.get_args());
        builder.cwd(command.get_current_dir().unwrap());

        let (mut reader, (sender, output)) = (pair.master.try_clone_reader().unwrap(), mpsc::channel());
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = reader.read(&mut buffer) {
                let _ = sender.send(buffer[..count].to_vec());
            }
        });
        let (child, keys) = (pair.slave.spawn_command(builder).unwrap(), pair.master.take_writer().unwrap());
        Self { child, master: pair.master, emulator: vt100::Parser::default(), keys, output }
    }

    pub(crate) fn press(&mut self, keys: &str) -> &mut Self {
        self.keys.write_all(keys.as_bytes()).unwrap();
        self
    }

    pub(crate) fn text(&self) -> String {
        self.emulator.screen().contents()
    }

    /// Waits until the screen shows `text`.
    #[track_caller]
    pub(crate) fn sees(&mut self, text: &str) -> &mut Self {
        self.until(|screen| screen.contents().contains(text))
    }

    /// Waits until the line editor is waiting on an empty line.
    #[track_caller]
    pub(crate) fn prompts(&mut self) -> &mut Self {
        self.until(|screen| screen.bracketed_paste() && screen.contents().trim_end().ends_with('›'))
    }

    #[track_caller]
    pub(crate) fn until(&mut self, is_shown: impl Fn(&vt100::Screen) -> bool) -> &mut Self {
        while !is_shown(self.emulator.screen()) {
            assert!(self.take_output(), "it never showed:\n{}", self.text());
        }
        self
    }

    /// Takes in more output. False if there will be none.
    pub(crate) fn take_output(&mut self) -> bool {
        let Ok(bytes) = self.output.recv_timeout(PATIENCE) else { return false };
        self.emulator.process(&bytes);
        if bytes.windows(CURSOR_QUERY.len()).any(|window| window == CURSOR_QUERY) {
            let (row, column) = self.emulator.screen().cursor_position();
            self.press(&format!("\x1b[{};{}R", row + 1, column + 1));
        }
        true
    }

    /// Waits for the end, checks that the terminal is as it was, and returns the exit status.
    #[track_caller]
    pub(crate) fn ends(&mut self) -> u32 {
        while self.take_output() {}
        let screen = self.emulator.screen();
        assert!(!screen.alternate_screen() && !screen.hide_cursor() && !screen.bracketed_paste());
        #[cfg(unix)]
        assert!(format!("{:?}", self.master.get_termios().unwrap().local_flags).contains("ICANON"));
        self.child.wait().unwrap().exit_code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

//! Timing, a scratch home, and text to fill it with.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::Instant;

use raw_sessions::{Message, Outcome, SessionWriter, Store, Workspace};

/// The binary that is measured. `RAW_BINARY` names another when this is built, such as that of a release file.
pub(crate) const RAW: &str = match option_env!("RAW_BINARY") {
    Some(other) => other,
    None => env!("CARGO_BIN_EXE_raw"),
};

pub(crate) fn millis(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1e3
}

pub(crate) fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub(crate) fn median_millis(runs: usize, mut work: impl FnMut()) -> f64 {
    median((0..runs).map(|_| millis(&mut work)).collect())
}

pub(crate) fn report(name: &str, value: f64, unit: &str) {
    println!("  {name:<58}{value:>10.3} {unit}");
}

/// About `bytes` of this project's own source, from a place that `random` picks.
pub(crate) fn text(random: &mut fastrand::Rng, bytes: usize) -> &'static str {
    fn read_all(path: &Path) -> String {
        if path.extension().is_some_and(|extension| extension == "rs") {
            return std::fs::read_to_string(path).unwrap();
        }
        let Ok(entries) = std::fs::read_dir(path) else { return String::new() };
        let mut paths: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        paths.iter().map(|path| read_all(path)).collect()
    }
    static SOURCE: LazyLock<String> = LazyLock::new(|| {
        read_all(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src")).replace(|c: char| !c.is_ascii(), "")
    });
    &SOURCE[random.usize(..SOURCE.len() - bytes)..][..bytes]
}

/// Adds one turn of `items` items, each of `bytes`.
pub(crate) fn add_turn(session: &mut SessionWriter, random: &mut fastrand::Rng, items: usize, bytes: usize) {
    let mut turn = session.begin_turn(Message::user(text(random, 100))).unwrap();
    turn.push_all((1..items).map(|_| Message::assistant(text(random, bytes)))).unwrap();
    turn.finish(Outcome::Completed).unwrap();
}

/// A scratch home under `target/`, which unlike `/tmp` is sure to be on a real disk.
pub(crate) struct Home {
    pub(crate) path: PathBuf,
    pub(crate) directory: PathBuf,
    _root: tempfile::TempDir,
}

impl Home {
    pub(crate) fn new() -> Self {
        let root = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        Self { path: root.path().into(), directory: root.path().into(), _root: root }
    }

    pub(crate) fn state(&self) -> PathBuf {
        self.path.join(".local/state/raw")
    }

    pub(crate) fn store(&self) -> Store {
        Store::open(self.state()).unwrap()
    }

    pub(crate) fn workspace(&self) -> Workspace {
        Workspace::at(&self.directory).unwrap()
    }

    pub(crate) fn command(&self, program: impl AsRef<OsStr>, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command
            .args(args)
            .env_clear()
            .env("HOME", &self.path)
            .env("PATH", "/usr/bin:/bin")
            .current_dir(&self.directory);
        command.stdin(Stdio::null());
        command
    }

    pub(crate) fn raw(&self, args: &[&str]) -> Vec<u8> {
        let output = self.command(RAW, args).output().unwrap();
        assert!(output.status.success(), "{args:?}: {}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    }

    /// Reports how much longer a command takes than `raw --version`, running the two in turn.
    pub(crate) fn report_added(&self, name: &str, args: &[&str]) {
        let time = |args| millis(|| drop(self.raw(args)));
        let (bare, full): (Vec<f64>, Vec<f64>) = (0..101).map(|_| (time(&["--version"]), time(args))).unzip();
        let bare = median(bare);
        report(name, median(full) - bare, &format!("ms over --version ({bare:.2} ms)"));
    }

    /// Runs a command once under GNU time, and returns its seconds and peak megabytes.
    pub(crate) fn seconds_and_megabytes(&self, args: &[&str]) -> (f64, f64) {
        self.cost_of(RAW, args)
    }

    pub(crate) fn cost_of(&self, program: &str, args: &[&str]) -> (f64, f64) {
        let mut command = self.command("time", &[&["-f", "%M", program], args].concat());
        let start = Instant::now();
        let output = command.stdout(Stdio::null()).output().expect("GNU time measures the memory");
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{args:?}: {errors}");
        (start.elapsed().as_secs_f64(), errors.lines().last().unwrap().parse::<f64>().unwrap() * 1024.0 / 1e6)
    }
}

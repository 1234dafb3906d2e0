use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, Instant};

use raw_sessions::{Call, Message, Outcome, SessionId, Store, Timestamp, Workspace};
use serde_json::{Value, json};

use super::{Model, shell_line};

/// A scratch home with a workspace in it. Commands run there with a cleared environment.
pub(crate) struct Sandbox {
    pub(crate) home: PathBuf,
    pub(crate) work: PathBuf,
    /// The value of `XDG_STATE_HOME`, if the store is not in its usual place.
    state_home: Option<PathBuf>,
    config: Mutex<Value>,
    binary: Mutex<PathBuf>,
    /// How many days ahead the clock of its commands is.
    day: AtomicI64,
    _root: tempfile::TempDir,
}

#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) status: i32,
    pub(crate) bytes: Vec<u8>,
    pub(crate) out: String,
    pub(crate) err: String,
}

impl Sandbox {
    pub(crate) fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let home = Workspace::at(&root).unwrap().path().to_owned();
        fs::create_dir(home.join("work")).unwrap();
        Self {
            work: home.join("work"),
            home,
            state_home: None,
            config: json!({}).into(),
            binary: Mutex::new(
                std::env::var_os("RAW_BINARY").unwrap_or(env!("CARGO_BIN_EXE_raw").into()).into(),
            ),
            day: AtomicI64::new(0),
            _root: root,
        }
    }

    /// A sandbox whose store is the folder `raw` in `state_home`, as that of a backup is.
    pub(crate) fn on_store_in(state_home: PathBuf) -> Self {
        Self { state_home: Some(state_home), ..Self::new() }
    }

    /// A sandbox whose default agent, `a`, talks to a new strict model, `m`.
    pub(crate) fn with_model(method: &str) -> (Self, Model) {
        let (sandbox, model) = (Self::new(), Model::start());
        sandbox.use_server(method, &model.url);
        (sandbox, model)
    }

    /// Runs `work` with the real binary of an earlier release in place of this build. `RAW_0_1` names that of "0.1".
    pub(crate) fn as_release<T>(&self, release: &str, work: impl FnOnce() -> T) -> T {
        let variable = format!("RAW_{}", release.replace('.', "_"));
        let old = std::env::var_os(&variable)
            .unwrap_or_else(|| panic!("{variable} must name the binary that tests/tools/old-release builds"));
        let own = std::mem::replace(&mut *self.binary.lock().unwrap(), old.into());
        let value = work();
        *self.binary.lock().unwrap() = own;
        value
    }

    /// This build's, unless `RAW_BINARY` names another, such as that of a release file.
    pub(crate) fn binary(&self) -> PathBuf {
        self.binary.lock().unwrap().clone()
    }

    pub(crate) fn use_server(&self, method: &str, url: &str) {
        self.set("models.m", json!({ "method": method, "base_url": url, "model_id": "local" }));
        self.set("agents.a.model", "m");
        self.set("default_agent", "a");
    }

    /// Sets a dotted key of the global config.
    pub(crate) fn set(&self, key: &str, value: impl Into<Value>) {
        let config = &mut *self.config.lock().unwrap();
        *key.split('.').fold(&mut *config, |object, name| &mut object[name]) = value.into();
        self.write(".config/raw/config.json", format!("{config:#}"));
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = PathBuf::from_iter(self.home.join(name).components());
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub(crate) fn state(&self) -> PathBuf {
        let usual = self.home.join(if cfg!(windows) { r"AppData\Local" } else { ".local/state" });
        self.state_home.as_ref().unwrap_or(&usual).join("raw")
    }

    pub(crate) fn store(&self) -> Store {
        Store::open(self.state()).unwrap()
    }

    /// Saves a session of one turn through the library.
    pub(crate) fn save(&self, messages: impl IntoIterator<Item = Message>) -> SessionId {
        self.save_at(&self.work, 0, messages)
    }

    pub(crate) fn save_at(
        &self,
        place: &Path,
        days_ago: u64,
        messages: impl IntoIterator<Item = Message>,
    ) -> SessionId {
        let then = move || Timestamp::now() - Duration::from_secs(days_ago * 86_400);
        let store = Store::options().clock(then).open(self.state()).unwrap();
        let (mut session, mut messages) =
            (store.create(Workspace::at(place).unwrap()).unwrap(), messages.into_iter());
        let mut turn = session.begin_turn(messages.next().unwrap()).unwrap();
        turn.push_all(messages).unwrap();
        turn.finish(Outcome::Completed).unwrap();
        session.id()
    }

    pub(crate) fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("HOME", &self.home).env("PATH", "/usr/bin:/bin").env("TZ", "UTC");
        if cfg!(windows) {
            let system = PathBuf::from(std::env::var_os("SystemRoot").unwrap());
            command
                .env(
                    "PATH",
                    std::env::join_paths([system.join("System32")].into_iter().chain(folder_of_git()))
                        .unwrap(),
                )
                .env("SystemRoot", system)
                .env("USERPROFILE", &self.home);
            command
                .env("APPDATA", self.home.join(r"AppData\Roaming"))
                .env("LOCALAPPDATA", self.home.join(r"AppData\Local"));
        }
        command.envs(self.state_home.iter().map(|folder| ("XDG_STATE_HOME", folder)));
        command.env("RAW", self.binary()).current_dir(&self.work);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub(crate) fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(self.binary());
        if self.day() != 0 {
            command = self.program("faketime");
            command.env("NO_FAKE_STAT", "1").args(["-f", &format!("{:+}d", self.day())]).arg(self.binary());
        }
        command.args(args);
        command
    }

    /// Has its commands run so many days from now, which needs faketime.
    pub(crate) fn go_to_day(&self, day: i64) {
        self.day.store(day, Ordering::Relaxed);
    }

    pub(crate) fn day(&self) -> i64 {
        self.day.load(Ordering::Relaxed)
    }

    /// Sets that period in the config, and has a command give it to the store.
    pub(crate) fn expire_after_a_week(&self) {
        self.set("sessions.retention_days", 7);
        self.raw(&["sessions", "stats"]).ok();
    }

    /// Runs a command in another folder under the home, which is made if need be.
    pub(crate) fn raw_in(&self, folder: &str, args: &[&str]) -> Ran {
        self.command(args).current_dir(self.folder(folder)).spawn().unwrap().into()
    }

    pub(crate) fn folder(&self, name: &str) -> PathBuf {
        fs::create_dir_all(self.home.join(name)).unwrap();
        self.home.join(name)
    }

    /// Saves a turn whose output is `word`, after these options, and returns its session.
    pub(crate) fn echo(&self, options: &[&str], word: &str) -> String {
        let ran = self.raw(&[options, &["--json", "--shell", &format!("echo {word}")]].concat()).ok();
        ran.json()["session"].as_str().unwrap().to_owned()
    }

    /// A connection to the store's database, with which a test can damage it, lock it or look inside.
    pub(crate) fn database(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.state().join("sessions.sqlite")).unwrap()
    }

    /// The first column of a query's rows.
    pub(crate) fn column(&self, sql: &str) -> Vec<Value> {
        self.json(&["sql", sql])["rows"].as_array().unwrap().iter().map(|row| row[0].clone()).collect()
    }

    pub(crate) fn ids(&self) -> Vec<String> {
        self.listed().iter().map(|session| session["id"].as_str().unwrap().to_owned()).collect()
    }

    /// Whether any file of the store has these bytes, uncompressed.
    pub(crate) fn has_on_disk(&self, text: &str) -> bool {
        if cfg!(windows) {
            let files = walkdir::WalkDir::new(self.state()).into_iter().flatten();
            return files
                .flat_map(|file| fs::read(file.path()))
                .any(|bytes| memchr::memmem::find(&bytes, text.as_bytes()).is_some());
        }
        // On Unix, reading the database in this process would drop its locks.
        let mut grep = self.program("grep");
        grep.args(["-rqF", "--", text]).arg(self.state()).status().unwrap().success()
    }

    pub(crate) fn spawn(&self, args: &[&str]) -> Child {
        self.command(args).spawn().unwrap()
    }

    pub(crate) fn raw(&self, args: &[&str]) -> Ran {
        self.spawn(args).into()
    }

    pub(crate) fn piped(&self, args: &[&str], input: impl AsRef<[u8]>) -> Ran {
        let mut child = self.command(args).stdin(Stdio::piped()).spawn().unwrap();
        let _ = child.stdin.take().unwrap().write_all(input.as_ref());
        child.into()
    }

    /// Runs `script` with a file system of `kilobytes` as the state folder, seen by nothing else.
    pub(crate) fn on_small_disk(&self, kilobytes: u32, script: &str) -> Ran {
        let setup = format!(
            "mkdir -p ~/.local/state && mount -t tmpfs -o size={kilobytes}k tmpfs ~/.local/state || exit 99\n"
        );
        self.program("unshare").args(["-Urm", "bash", "-c", &(setup + script)]).spawn().unwrap().into()
    }

    /// Writes `text` to a file in the workspace, and returns a command line that prints it on any system.
    pub(crate) fn command_printing(&self, name: &str, text: &str) -> String {
        self.write(&format!("work/{name}"), text);
        format!("{} {name}", shell_line("cat", "type"))
    }

    /// Saves a session in which an agent writes `content` to `file`. The file itself is left alone.
    pub(crate) fn save_write(&self, prompt: &str, file: &Path, content: &str) -> SessionId {
        let (call, arguments) = (Call::new("1", "write_file"), json!({ "path": file, "content": content }));
        self.save([
            Message::user(prompt),
            Message::tool_call(call.clone(), arguments.to_string()),
            Message::tool_result(call, "ok"),
        ])
    }

    /// Runs Git in the workspace, and returns its output.
    #[track_caller]
    pub(crate) fn git(&self, args: &[&str]) -> String {
        let mut git = self.program("git");
        git.args(["-c", "user.name=n", "-c", "user.email=n@example.com"]).args(args);
        Ran::from(git.spawn().unwrap()).ok().out
    }

    /// Runs a bash script in which `$RAW` is the binary.
    pub(crate) fn script(&self, script: &str) -> Ran {
        self.program("bash").args(["-c", script]).spawn().unwrap().into()
    }

    /// The document that a `raw sessions` command prints under `--json`.
    pub(crate) fn json(&self, args: &[&str]) -> Value {
        self.raw(&[&["sessions", "--json"], args].concat()).ok().json()
    }

    pub(crate) fn listed(&self) -> Vec<Value> {
        self.json(&["--all", "--limit", "1000"])["sessions"].as_array().unwrap().clone()
    }

    pub(crate) fn items(&self, id: &str) -> Vec<Value> {
        self.json(&["show", id, "--full", "--limit", "100000"])["items"].as_array().unwrap().clone()
    }

    /// `role: text` for each item of a session.
    pub(crate) fn history(&self, id: &str) -> Vec<String> {
        let line =
            |item: &Value| format!("{}: {}", item["role"].as_str().unwrap(), item["text"].as_str().unwrap());
        self.items(id).iter().map(line).collect()
    }

    /// Waits for a tool to write its process id to a file in the workspace.
    #[cfg(unix)]
    pub(crate) fn pid_in(&self, name: &str) -> rustix::process::Pid {
        let pid = eventually(|| fs::read_to_string(self.work.join(name)).ok()?.trim().parse().ok());
        rustix::process::Pid::from_raw(pid).unwrap()
    }
}

impl From<Child> for Ran {
    fn from(child: Child) -> Self {
        child.wait_with_output().unwrap().into()
    }
}

impl From<Output> for Ran {
    fn from(Output { status, stdout, stderr }: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { status: status.code().unwrap_or(-1), out: text(&stdout), err: text(&stderr), bytes: stdout }
    }
}

impl Ran {
    #[track_caller]
    pub(crate) fn ok(self) -> Self {
        assert_eq!(self.status, 0, "{}", self.err);
        self
    }

    /// Checks for one error, with this exit status, that says each of `parts`.
    #[track_caller]
    pub(crate) fn fails(self, status: i32, parts: &[&str]) -> Self {
        assert_eq!(
            (self.status, self.err.lines().filter(|line| line.starts_with("error:")).count()),
            (status, 1),
            "{}",
            self.err
        );
        assert!(parts.iter().all(|part| self.err.contains(part)), "{parts:?} is not in: {}", self.err);
        self
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap()
    }
}

/// On Windows, Git is on the PATH only if `RAW_WINDOWS_GIT` names its folder.
fn folder_of_git() -> Option<PathBuf> {
    std::env::var_os("RAW_WINDOWS_GIT").map(PathBuf::from)
}

/// Polls until `check` has a value. The deadline only keeps a broken test from hanging.
#[track_caller]
pub(crate) fn eventually<T>(mut check: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = check() {
            return value;
        }
        assert!(start.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Whether a process exists and is no zombie.
#[cfg(unix)]
pub(crate) fn is_running(pid: rustix::process::Pid) -> bool {
    let listed =
        Command::new("ps").args(["-o", "stat=", "-p", &pid.as_raw_pid().to_string()]).output().unwrap();
    listed.stdout.trim_ascii().first().is_some_and(|&state| state != b'Z')
}

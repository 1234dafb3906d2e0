//! Commits and lines of real Git repositories, traced to the sessions behind them.

use std::cell::Cell;
use std::fs;

use raw_sessions::{Call, Message, Outcome, SessionId, Store, Timestamp, Usage, Workspace};
use serde_json::{Value, json};

use crate::support::{Agent, ID, OPENAI, Sandbox, Transcript, ask_over_mcp};

const PRICE: &str = "def price(total, rate):\n    taxed = total * (1 + rate)\n    return round(taxed, 2)\n";

/// A repository in which a person and agents take turns, a minute apart.
struct Project {
    sandbox: Sandbox,
    now: Cell<i64>,
}

impl Project {
    fn new() -> Self {
        Self::within(Sandbox::new())
    }

    fn within(sandbox: Sandbox) -> Self {
        sandbox
            .write(".gitconfig", "[user]\nname = n\nemail = n@example.com\n[init]\ndefaultBranch = main\n");
        let project = Self { sandbox, now: Cell::new(Timestamp::now().as_second() - 20 * 86_400) };
        project.person("git init -q && git commit -q --allow-empty -m start");
        project
    }

    /// Runs a script a minute after whatever came last, and returns its output.
    fn person(&self, script: &str) -> String {
        self.now.set(self.now.get() + 60);
        let dates =
            format!("export GIT_AUTHOR_DATE='{0} +0000' GIT_COMMITTER_DATE='{0} +0000'", self.now.get());
        self.sandbox.script(&format!("{dates}; set -e\n{script}")).ok().out
    }

    fn commit(&self) -> String {
        self.person("git add -A && git commit -qm 'Save work' && git rev-parse HEAD").trim().to_owned()
    }

    /// Saves a session with a turn for each prompt, at the time of what was done last.
    fn session(&self, prompts: &[&str], messages: Vec<Message>) -> SessionId {
        let now = Timestamp::from_second(self.now.get()).unwrap();
        let store = Store::options().clock(move || now).open(self.sandbox.state()).unwrap();
        let mut session = store.create(Workspace::at(&self.sandbox.work).unwrap()).unwrap();
        let (last, earlier) = prompts.split_last().unwrap();
        for prompt in earlier {
            session.begin_turn(Message::user(*prompt)).unwrap().finish(Outcome::Completed).unwrap();
        }
        let mut turn = session.begin_turn(Message::user(*last)).unwrap();
        turn.push_all(messages).unwrap();
        turn.finish(Outcome::Completed).unwrap();
        session.record_usage("claude-sonnet-4-5", Usage::new(Some(1_000_000), Some(0), None)).unwrap();
        session.id()
    }

    fn shell(&self, prompt: &str, command: &str) -> SessionId {
        let output = self.person(command);
        self.session(&[prompt], call("bash", json!({ "command": command }), &output))
    }

    fn write(&self, prompt: &str, path: &str, content: &str) -> SessionId {
        self.person("true");
        self.sandbox.write(&format!("work/{path}"), content);
        self.session(&[prompt], call("write_file", json!({ "path": path, "content": content }), "ok"))
    }

    fn edit(&self, prompt: &str, path: &str, old: &str, new: &str) -> SessionId {
        self.person("true");
        self.sandbox.write(
            &format!("work/{path}"),
            fs::read_to_string(self.sandbox.work.join(path)).unwrap().replacen(old, new, 1),
        );
        self.session(
            &[prompt],
            call("edit", json!({ "path": path, "old_string": old, "new_string": new }), "ok"),
        )
    }

    /// The prompt of each line, or `-`. Asking for one line must give the same.
    fn prompts(&self, path: &str) -> String {
        let all = self.sandbox.json(&["blame", path, "--annotate"]);
        let prompt = |line: &Value| {
            let change =
                line["change"].as_u64().map_or(&Value::Null, |index| &all["changes"][index as usize]);
            let alone = self.sandbox.json(&["blame", &format!("{path}:{}", line["number"])]);
            assert_eq!(alone["changes"][0]["prompt"], change["prompt"], "{line}");
            change["prompt"].as_str().unwrap_or("-").to_owned()
        };
        Vec::from_iter(all["lines"].as_array().unwrap().iter().map(prompt)).join(" ")
    }

    /// Each session's prompt, lines and evidence, and then the agents' share of the lines.
    fn behind(&self, args: &[&str]) -> String {
        let blame = self.sandbox.json(&[&["blame"], args].concat());
        let share =
            |it: &Value| format!("{} {} {}, ", it["prompt"], it["lines"], it["evidence"]).replace('"', "");
        let shares: String = blame["sessions"].as_array().unwrap().iter().map(share).collect();
        format!("{shares}{}/{}", blame["agent_lines"], blame["added_lines"])
    }
}

fn call(tool: &str, arguments: Value, output: &str) -> Vec<Message> {
    let call = Call::new("1", tool);
    vec![Message::tool_call(call.clone(), arguments.to_string()), Message::tool_result(call, output)]
}

#[test]
#[ignore = "needs Git and bash"]
fn a_persons_commit_names_the_sessions_that_wrote_it_with_most_lines_first() {
    let project = Project::new();
    let price = project.write("price", "price.py", PRICE);
    project.shell("log", "printf '%s\\n' 'LEVEL = 3' >> log.py");
    project.person("echo 'import mine' >> price.py");
    let hash = project.commit();
    project.edit("later", "price.py", "import mine", "import mine\nimport theirs");
    assert_eq!(project.behind(&["HEAD"]), "price 3 edits, log 1 edits, 4/5");
    let first = project.sandbox.json(&["blame", &hash[..9]])["sessions"][0].take();
    assert_eq!(json!([first["session"], first["source"], first["cost_usd"]]), json!([price, "raw", 3.0]));
    let printed = project.sandbox.raw(&["blame", &hash]).ok().out;
    assert!(
        printed.contains("3 lines  $3.00+  its edits match\n  price\n")
            && printed.ends_with("Agents wrote 4 of 5 added lines.\n")
    );
    project.commit();
    assert_eq!(project.behind(&["HEAD~2.."]), "price 3 edits, later 1 edits, log 1 edits, 5/6");
    assert_eq!(project.behind(&["HEAD..HEAD"]), "0/0");
}

#[test]
#[ignore = "needs Git and bash"]
fn the_same_file_at_the_same_time_claims_no_commit() {
    let project = Project::new();
    project.write("pin", "go.mod", "module shop.example\nrequire example.com/cart v1.2.0\n");
    project.commit();
    project.edit("unsaved", "go.mod", "module shop", "module store");
    project.person("git checkout go.mod && sed -i s/1.2.0/1.3.0/ go.mod");
    project.commit();
    assert_eq!(project.behind(&["HEAD"]), "0/1");
    assert_eq!(project.prompts("go.mod"), "pin -");
    assert!(project.sandbox.raw(&["blame", "HEAD"]).ok().out.contains("had just written:\n"));
    assert_eq!(project.sandbox.json(&["blame", "HEAD"])["related"][0]["prompt"], "pin");
    project.now.set(project.now.get() + 86_400);
    project.person("sed -i s/shop/mall/ go.mod");
    project.commit();
    assert_eq!(project.sandbox.json(&["blame", "HEAD"])["related"], json!([]));
}

#[test]
#[ignore = "needs Git and bash"]
fn a_commit_is_known_by_its_hash_and_after_an_amend_a_rebase_and_a_squash() {
    let project = Project::new();
    project.person("git checkout -qb topic && echo 'by hand' > a.txt");
    project.shell("save", "git add . && git commit -m 'Add a note'");
    assert_eq!(project.behind(&["HEAD"]), "save 0 hash, 0/1");
    project.write("price", "price.py", PRICE);
    project.person("git add . && git commit -q --amend --no-edit");
    assert_eq!(project.behind(&["HEAD"]), "price 3 edits, save 0 message, 3/4");
    project.shell("quiet", "echo 'RATE = 0.2' > rate.py && git add . && git commit -qm 'Add the rate'");
    project
        .person("git checkout -q main && git commit -q --allow-empty -m other && git rebase -q main topic");
    assert_eq!(project.behind(&["main..topic"]), "price 3 edits, quiet 1 message, save 0 message, 4/5");
    project.person("git checkout -q main && git merge -q --squash topic && git commit -qm All");
    assert_eq!(project.behind(&["main"]), "price 3 edits, quiet 1 edits, 4/5");
}

#[test]
#[ignore = "needs Git and bash"]
fn a_commit_that_only_removes_has_the_session_that_removed_it() {
    let project = Project::new();
    project.sandbox.write("work/price.py", PRICE);
    project.sandbox.write("work/old.py", "unused = 1\n");
    project.commit();
    project.edit("untax", "price.py", "    taxed = total * (1 + rate)\n", "");
    project.commit();
    project.shell("drop", "rm old.py");
    project.commit();
    assert_eq!(
        [project.behind(&["HEAD~1"]), project.behind(&["HEAD"])],
        ["untax 0 edits, 0/0", "drop 0 edits, 0/0"]
    );
}

#[test]
#[ignore = "needs Git and bash"]
fn lines_outlive_a_formatter_and_a_rename_whose_commits_are_nobodys() {
    let project = Project::new();
    project.write("send", "a.py", "def send(host,port):\n  return open_socket(host,port,'tcp')\n");
    project.person("echo 'MINE = [1,2]' >> a.py");
    project.commit();
    let formatted = "def send(host, port):\r\n    return open_socket(\r\n        host, port, \"tcp\"\r\n    )\r\nMINE = [1, 2]\r\n";
    project.sandbox.write("work/a.py", format!("\u{feff}{formatted}"));
    assert_eq!(project.prompts("a.py"), "send send send send -");
    project.commit();
    assert_eq!(project.behind(&["HEAD"]), "0/5");
    assert_eq!(project.sandbox.json(&["blame", "HEAD"])["related"], json!([]));
    project.person("mkdir 'né t' && git mv a.py 'né t/b \"x\".py'");
    assert_eq!(project.prompts("né t/b \"x\".py"), "send send send send -");
    project.commit();
    assert_eq!(project.prompts("né t/b \"x\".py"), "send send send send -");
    assert_eq!(project.sandbox.json(&["blame", "né t/b \"x\".py"])["changes"][0]["prompt"], "send");
    let range = project.sandbox.json(&["blame", "né t/b \"x\".py:2-9"])["changes"][0].take();
    assert_eq!(json!([range["lines"], range["evidence"]]), json!([[2, 3, 4], "edits"]));
}

#[test]
#[ignore = "needs Git and bash"]
fn git_chooses_among_edits_with_the_same_text() {
    let project = Project::new();
    for prompt in ["first", "second"] {
        project.shell(prompt, "echo 'retry()' >> a.py");
        project.commit();
    }
    project.person("echo 'retry()' >> a.py");
    project.commit();
    project.shell("undone", "echo 'retry()' >> a.py");
    project.person("git checkout -q a.py");
    assert_eq!(project.prompts("a.py"), "first second -");
}

#[test]
#[ignore = "needs Git and bash"]
fn a_write_of_a_whole_file_does_not_take_what_was_there() {
    let project = Project::new();
    project.person("echo 'committed = 1' > a.py");
    project.commit();
    project.shell("earlier", "echo 'earlier = 2' >> a.py");
    project.person("echo 'unsaved = 3' >> a.py");
    let before = fs::read_to_string(project.sandbox.work.join("a.py")).unwrap();
    let content = format!("{before}fresh = 4\n");
    project.sandbox.write("work/a.py", &content);
    let read = call("read_file", json!({ "path": "a.py" }), &before);
    project.session(
        &["rewrite"],
        [read, call("write_file", json!({ "path": "a.py", "content": content }), "ok")].concat(),
    );
    assert_eq!(project.prompts("a.py"), "- earlier - rewrite");
    project.commit();
    project.write("blind", "a.py", &format!("{content}last = 5\n"));
    assert_eq!(project.prompts("a.py"), "- earlier - rewrite blind");
}

#[test]
#[ignore = "needs Git and bash"]
fn a_word_that_was_replaced_everywhere_does_not_take_later_lines_with_that_word() {
    let project = Project::new();
    project.person("printf 'a = old_name(1)\\nb = 2\\nprint(old_name)\\n' > a.py");
    project.commit();
    project.shell("rename", "sed -i 's/old_name/new_name/g' a.py");
    project.person("echo 'mine = new_name(3) + 4' >> a.py");
    assert_eq!(project.prompts("a.py"), "rename - rename -");
}

#[test]
#[ignore = "needs Git and bash"]
fn an_edit_that_was_committed_or_long_thrown_away_claims_no_later_commit() {
    let project = Project::new();
    project.person("printf 'debug = False\\nwait = 10\\ntries = 3\\n' > a.py");
    project.commit();
    project.edit("flag", "a.py", "debug = False", "debug = True");
    project.shell("wait", "sed -i s/10/30/ a.py");
    project.commit();
    for change in ["s/True/False/", "s/False/True/", "s/=.3$/= 30/", "s/s = 30/s = 10/", "s/s = 10/s = 30/"] {
        project.person(&format!("sed -i '{change}' a.py"));
        project.commit();
        assert_eq!(project.behind(&["HEAD"]), "0/1", "{change}");
    }
    project.shell("discarded", "echo 'import collections' >> a.py");
    project.person("git checkout -q a.py");
    project.now.set(project.now.get() + 10 * 86_400);
    project.person("echo 'import collections' >> a.py");
    project.commit();
    assert_eq!(project.behind(&["HEAD"]), "0/1");
}

#[test]
#[ignore = "needs Git and bash"]
fn small_edits_are_evidence_too() {
    let project = Project::new();
    project.person("printf 'run(a, verbose=True)\\nport = 8080\\nx = 1\\ny = 2\\n' > a.py");
    project.commit();
    for (old, new) in [(", verbose=True", ""), ("80", "90"), ("x = 1\ny = 2", "y = 2\nx = 1")] {
        project.edit("small", "a.py", old, new);
        project.commit();
        assert_eq!(project.behind(&["HEAD"]), "small 1 edits, 1/1", "{old}");
    }
}

#[test]
#[ignore = "needs Git and bash"]
fn a_rebase_does_not_give_a_persons_commit_to_the_edit_that_later_moved_its_lines() {
    let project = Project::new();
    project
        .person("echo 'import first' > a.py && git add . && git commit -qm Base && git checkout -qb topic");
    project.sandbox.write("work/a.py", format!("import first\n{PRICE}"));
    project.commit();
    project.edit("cut", "a.py", PRICE, "");
    project.edit("paste", "a.py", "import first\n", &format!("{PRICE}import first\n"));
    project.commit();
    project
        .person("git checkout -q main && git commit -q --allow-empty -m Other && git rebase -q main topic");
    assert_eq!(project.behind(&["HEAD~1"]), "0/3");
}

#[test]
#[ignore = "needs Git and bash"]
fn of_two_sessions_that_wrote_the_same_the_one_that_committed_wins() {
    let project = Project::new();
    let command = "echo 'LIMIT = 30' >> a.py";
    project.person(command);
    let write = call("bash", json!({ "command": command }), "");
    let first = project.session(&["ours"], write.clone());
    project.person("true");
    project.session(&["theirs"], write);
    let commit = "git add . && git commit -m Limit";
    let output = project.person(commit);
    let now = Timestamp::from_second(project.now.get()).unwrap();
    let mut session =
        Store::options().clock(move || now).open(project.sandbox.state()).unwrap().resume(first).unwrap();
    let mut turn = session.begin_turn(Message::user("save")).unwrap();
    turn.push_all(call("bash", json!({ "command": commit }), &output)).unwrap();
    turn.finish(Outcome::Completed).unwrap();
    assert_eq!(project.behind(&["HEAD"]), "ours 1 hash, 1/1");
}

#[test]
#[ignore = "needs Git and bash"]
fn a_merge_has_the_session_that_settled_its_conflict_and_a_shallow_commit_is_refused() {
    let project = Project::new();
    project.person("echo 'limit = 1' > a.py && git add . && git commit -qm One && git checkout -qb topic");
    project.person("echo 'limit = 2' > a.py && git commit -qam Two && git checkout -q main");
    project.person("echo 'limit = 3' > a.py && git commit -qam Three && ! git merge -q topic");
    project.shell("settle", "echo 'limit = max(2, 3)' > a.py && git commit -a --no-edit");
    assert_eq!(project.behind(&["HEAD"]), "settle 1 hash, 1/2");
    project.person("git clone -q --depth 1 file://$PWD ../shallow");
    project.sandbox.raw_in("shallow", &["blame", "HEAD"]).fails(1, &["lacks the parent", "--deepen"]);
}

#[test]
fn a_write_from_a_shell_does_not_take_what_the_session_had_printed() {
    let project = Project { sandbox: Sandbox::new(), now: Cell::new(Timestamp::now().as_second()) };
    project.sandbox.write("work/a.py", "mine = 1\nfresh = 2\n");
    let read = call("bash", json!({ "command": "nl -ba a.py" }), "     1\tmine = 1\n");
    let write = call("bash", json!({ "command": "cat > a.py <<E\nmine = 1\nfresh = 2\nE" }), "");
    project.session(&["rewrite"], [read, write].concat());
    assert_eq!(project.prompts("a.py"), "- rewrite");
}

#[test]
fn a_command_that_failed_after_it_wrote_keeps_its_lines() {
    let sandbox = Sandbox::new();
    sandbox.write("work/a.py", "limit = 30\n");
    let bash = Call::new("1", "bash");
    let arguments = json!({ "command": "echo 'limit = 30' > a.py && pytest" }).to_string();
    sandbox.save([
        Message::user("limit"),
        Message::tool_call(bash.clone(), arguments),
        Message::tool_error(bash, "1 failed"),
    ]);
    for place in ["a.py", "a.py:1", "a.py:1:7"] {
        assert!(sandbox.raw(&["blame", place]).ok().out.contains("bash (failed)"), "{place}");
    }
}

#[test]
#[ignore = "needs Git and bash"]
fn code_from_an_answer_is_a_guess_unless_the_agent_had_only_quoted_it() {
    let project = Project::new();
    let code = |name: &str| {
        format!(
            "def {name}(request):\n    {name}_token = request.headers.get('Authorization')\n    return verify_{name}({name}_token, audience='shop')\n"
        )
    };
    let answer = |name: &str| vec![Message::assistant(format!("Like this:\n```python\n{}```", code(name)))];
    project.session(&["how"], answer("login"));
    project.session(
        &["review"],
        [call("read_file", json!({ "path": "b.py" }), &code("logout")), answer("logout")].concat(),
    );
    project.sandbox.write("work/a.py", code("login"));
    project.sandbox.write("work/b.py", code("logout"));
    project.commit();
    assert_eq!(project.behind(&["HEAD"]), "how 3 guess, 3/6");
    assert_eq!([project.prompts("a.py"), project.prompts("b.py")], ["how how how", "- - -"]);
    assert!(project.sandbox.raw(&["blame", "a.py:1"]).ok().out.contains("a guess"));
    assert!(project.sandbox.raw(&["blame", "a.py", "--annotate"]).ok().out.contains("? 1  def login"));
    assert_eq!(project.sandbox.json(&["notes", "HEAD"])["written"], json!([]));
}

#[test]
fn a_change_has_the_request_before_a_go_ahead_and_the_agents_reason() {
    let project = Project { sandbox: Sandbox::new(), now: Cell::new(Timestamp::now().as_second()) };
    project.sandbox.write("work/a.py", PRICE);
    let write = call("write_file", json!({ "path": "a.py", "content": PRICE }), "ok");
    project.session(
        &["Why is the total short?", "ok", "Yes, do that."],
        [vec![Message::assistant("Round last.")], write].concat(),
    );
    let printed = project.sandbox.raw(&["blame", "a.py:2-3"]).ok().out;
    assert!(
        printed.ends_with(
            "  lines 2-3\n  Why is the total short?\n  then: Yes, do that.\n  agent: Round last.\n"
        ),
        "{printed}"
    );
    project.sandbox.raw(&["blame", "a.py:3-2"]).fails(2, &["range of lines"]);
    project.sandbox.raw(&["blame", "HEAD"]).fails(2, &["not in a Git repository"]);
}

#[test]
#[ignore = "needs Git and bash"]
fn a_path_wins_over_a_revision_and_a_wrong_name_is_explained() {
    let project = Project::new();
    project.write("file", "main", "text of the file\n");
    project.commit();
    let has = |args: &[&str], field: &str| {
        project.sandbox.raw(&[&["blame", "--json"], args].concat()).json()[field].is_array()
    };
    assert!(has(&["main"], "changes") && has(&["--", "main"], "changes") && has(&["main", "--"], "sessions"));
    assert!(has(&["--", "HEAD"], "changes") && has(&["../gone.txt"], "changes"));
    for name in ["1234567", "main..absent", "HEAD~9"] {
        project.sandbox.raw(&["blame", name]).fails(1, &["no commit named"]);
    }
    project.sandbox.raw(&["sessions", "notes", "--", "--output=x"]).fails(1, &["no commit named"]);
    project.sandbox.raw(&["blame", "--pr", "7"]).fails(1, &["pull request 7", "main..BRANCH"]);
}

#[test]
#[ignore = "needs Git and bash"]
fn a_pull_request_is_its_branch_then_its_merge_and_never_another_repositorys() {
    let project = Project::new();
    project.person("git remote add origin git@example.com:acme/shop.git && git checkout -qb topic");
    project.write("price", "price.py", PRICE);
    project.commit();
    let create = |url: &str| call("bash", json!({ "command": "gh pr create --fill" }), url);
    project.session(&["open"], create("https://example.com/acme/shop/pull/7\n"));
    project.session(&["elsewhere"], create("https://example.com/acme/docs/pull/7\n"));
    project.session(
        &["look"],
        call("bash", json!({ "command": "gh pr view" }), "https://example.com/acme/shop/pull/7"),
    );
    let expected = "price 3 edits, open 0 pull_request, 3/3";
    assert_eq!(project.behind(&["--pr", "7"]), expected);
    project.person("git checkout -qb stacked");
    project.shell("more", "echo 'MORE = 1' > more.py && git add . && git commit -qm More && git commit -q --allow-empty -m Last");
    let stacked = call(
        "bash",
        json!({ "command": "gh pr create --base topic" }),
        "https://example.com/acme/shop/pull/8",
    );
    project.session(&["stack"], stacked);
    assert_eq!(project.behind(&["--pr", "8"]), "more 1 message, stack 0 pull_request, 1/1");
    assert_eq!(project.behind(&["HEAD"]), "more 0 message, 0/0");
    project.person("git checkout -q main && git merge -q --no-ff topic -m 'Merge pull request #7 from acme/topic' && git branch -qD topic");
    assert_eq!([project.behind(&["--pr", "7"]), project.behind(&["HEAD"])], [expected, "price 3 edits, 3/3"]);
    project.shell("rate", "echo 'RATE = 0.2' > rate.py");
    project.person("git add . && git commit -qm 'Add the rate (#70)'");
    assert_eq!(
        [project.behind(&["--pr", "7"]), project.behind(&["--pr", "70"])],
        [expected, "rate 1 edits, 1/1"]
    );
}

#[test]
fn claude_codes_link_to_a_pull_request_is_kept_once() {
    let sandbox = Sandbox::new();
    let mut transcript = Transcript::new(Agent::Claude, ID, &sandbox.work);
    for _ in 0..2 {
        transcript.turn("open it", "done", "opened");
        transcript.aside(json!({ "type": "pr-link", "sessionId": ID, "prNumber": 7, "prUrl": "https://example.com/a/b/pull/7" }));
        transcript.save(&sandbox.home);
        sandbox.json(&["import"]);
    }
    assert!(sandbox.raw(&["show", ID]).ok().out.contains("pull request 7: https://example.com/a/b/pull/7"));
    assert_eq!(sandbox.column("SELECT count(*) FROM messages WHERE text LIKE '%pull/7'"), [1]);
}

#[test]
#[ignore = "needs Git and bash"]
fn a_session_lists_its_commits_and_any_form_of_a_hash_finds_it() {
    let project = Project::new();
    let sandbox = &project.sandbox;
    let wrote = project.write("price", "price.py", PRICE).to_string();
    let by_person = project.commit();
    project.shell("quote", "echo '[main 1234567] Not made here'");
    let made = project.shell("save", "git commit --allow-empty -m 'Mark the release'").to_string();
    let hash = project.person("git rev-parse HEAD").trim().to_owned();
    project.shell("look", "git log --format='%H %h'");
    sandbox.json(&["fork", &made]);

    let line = format!("commit {}: Mark the release", &hash[..7]);
    assert!(
        ["show", "files"].iter().all(|command| sandbox
            .raw(&["sessions", command, &made])
            .ok()
            .out
            .contains(&line))
    );
    let rows = sandbox.json(&["sql", "SELECT session, hash, branch, subject FROM commits"])["rows"].take();
    assert_eq!(rows, json!([[made, &hash[..7], "main", "Mark the release"]]));
    let found = |hash: &str| sandbox.json(&["search", hash])["sessions"][0]["session"].take();
    assert_eq!(
        [found(&hash), found(&hash[..7]), found(&hash[..12]), found(&by_person)],
        [&*made, &made, &made, &wrote]
    );
    project.person(
        "git reset -q --hard HEAD~1 && git reflog expire --expire=all --all && git gc -q --prune=now",
    );
    assert_eq!(found(&hash), made);
}

#[test]
#[ignore = "needs Git and bash"]
fn notes_are_written_only_when_asked_have_no_prompt_and_count_as_evidence() {
    let project = Project::new();
    let sandbox = &project.sandbox;
    let id = project.write("a private prompt", "my price.py", PRICE);
    let hash = project.commit();
    project.person("echo 'mine = 1' > b.py");
    project.commit();
    project.behind(&["HEAD~2.."]);
    assert_eq!(sandbox.json(&["notes", "HEAD~2..", "--dry-run"])["written"], json!([hash]));
    assert_eq!(project.person("git for-each-ref refs/notes"), "");

    assert!(sandbox.raw(&["sessions", "notes", "HEAD~2.."]).ok().out.starts_with("Wrote 1 note"));
    let note = project.person("git notes --ref ai show HEAD~1");
    let (entries, metadata) = note.split_once("\n---\n").unwrap();
    let key = format!("s_{}", &project.person(&format!("printf raw:{id} | sha256sum"))[..14]);
    assert!(
        entries.starts_with(&format!("\"my price.py\"\n  {key}::t_")) && entries.ends_with(" 1-3"),
        "{entries}"
    );
    let sessions = json!({ key: { "agent_id": { "tool": "raw", "id": id, "model": "unknown" } } });
    assert_eq!(
        serde_json::from_str::<Value>(metadata).unwrap(),
        json!({ "schema_version": "authorship/3.0.0", "base_commit_sha": hash, "prompts": {}, "sessions": sessions })
    );
    assert_eq!(sandbox.json(&["notes", &hash])["kept"], json!([hash]));
    assert_eq!(project.behind(&[&hash]), "a private prompt 3 note, 3/3");

    let unseen = project.session(&["unseen"], Vec::new());
    let agents =
        json!({ "s_1": { "agent_id": { "id": unseen } }, "s_2": { "agent_id": { "id": "not here" } } });
    let note = |entries: &str| {
        format!("{entries}\n---\n{}", json!({ "schema_version": "authorship/3.0.0", "sessions": agents }))
    };
    sandbox.write("first", note("\"my price.py\"\n  h_1 1\n  s_1::t_1 2,900-4000000000"));
    sandbox.write("second", note("b.py\n  s_2::t_1 1"));
    project.person("git notes --ref ai add -fF ../first HEAD~1 && git notes --ref ai add -F ../second HEAD");
    assert_eq!(project.prompts("my price.py"), "- unseen a private prompt");
    assert_eq!(project.behind(&["HEAD"]), "1/1");
}

#[test]
#[ignore = "needs Git and bash"]
fn the_repositorys_config_runs_no_program() {
    let project = Project::new();
    project.write("price", "a.py", PRICE);
    project.person("echo '* filter=x diff=x' > .gitattributes");
    project.commit();
    project.person(
        r#"git mv a.py b.py && git commit -qm Rename && echo more >> b.py
        git cat-file commit HEAD | sed 's/^committer .*/&\ngpgsig -----BEGIN PGP SIGNATURE-----\n -----END PGP SIGNATURE-----/' |
            git hash-object -t commit -w --stdin | xargs git update-ref HEAD
        printf '#!/bin/sh\necho "$@" >> ~/ran\n' > ~/trap && chmod +x ~/trap && cp ~/trap .git/hooks/reference-transaction
        for key in core.fsmonitor core.pager core.editor core.sshCommand diff.external diff.x.command diff.x.textconv \
            filter.x.clean filter.x.smudge filter.x.process gpg.program; do git config $key ~/trap; done
        git config log.showSignature true && git config blame.ignoreRevsFile absent && git config color.ui always
        git config extensions.partialClone origin && git config remote.origin.promisor true
        git config remote.origin.url "ext::$HOME/trap" && git config protocol.ext.allow always"#,
    );
    assert_eq!(project.prompts("b.py"), "price price price -");
    assert_eq!(project.behind(&["HEAD~2.."]), "price 3 edits, 3/4");
    for args in [&["blame", "b.py"][..], &["notes", "HEAD~2.."], &["search", &"1".repeat(40)]] {
        project.sandbox.json(args);
    }
    assert!(!project.sandbox.home.join("ran").exists());
}

#[test]
#[ignore = "needs Git and bash"]
fn models_get_the_same_through_mcp_and_the_sessions_tool() {
    let (sandbox, model) = Sandbox::with_model(OPENAI);
    let project = Project::within(sandbox);
    project.write("price", "price.py", PRICE);
    project.person("git add . && git commit -qm 'Add prices (#7)'");
    for arguments in [json!({ "commit": "HEAD" }), json!({ "pull_request": 7, "path": "" })] {
        let reply = ask_over_mcp(&project.sandbox, "blame", arguments);
        assert_eq!(json!([reply["sessions"][0]["prompt"], reply["agent_lines"]]), json!(["price", 3]));
    }
    let reply =
        ask_over_mcp(&project.sandbox, "blame", json!({ "path": "price.py", "line": 2, "last_line": 3 }));
    assert_eq!(reply["changes"][0]["lines"], json!([2, 3]));
    project.sandbox.raw(&[r#"CALL sessions {"action":"blame","commit":"HEAD"}"#]).ok();
    assert!(model.last_result().contains(r#""prompt":"price""#));
}

#[test]
#[ignore = "needs Git and bash"]
fn no_secret_shows_in_a_subject_or_in_a_files_lines() {
    let project = Project::new();
    let token = crate::secrets::token(1);
    let key_line = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj";
    project.write(
        "key",
        "key.pem",
        &format!("-----BEGIN PRIVATE KEY-----\n{key_line}\n{key_line}\n-----END PRIVATE KEY-----\nafter\n"),
    );
    let id = project.shell("save", &format!("git add . && git commit -m 'Use {token}'")).to_string();
    for command in
        ["blame HEAD", "blame key.pem:3", "blame key.pem --annotate", "files ID", "sql SELECT*FROM(commits)"]
    {
        let command = format!("sessions {}", command.replace("ID", &id));
        let printed = project.sandbox.raw(&Vec::from_iter(command.split(' '))).ok().out;
        assert!(!printed.contains(&token) && !printed.contains(key_line), "{command}: {printed}");
    }
    assert_eq!(project.sandbox.json(&["blame", "key.pem", "--annotate"])["lines"][4]["text"], "after");
    project.sandbox.piped(&["sessions", "redact"], &token).ok();
    assert!(!project.sandbox.has_on_disk(&token));
}

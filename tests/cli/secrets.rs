//! Finding secrets by their looks. Every one here is generated, and opens nothing.

use std::collections::BTreeSet;

use raw_sessions::{Call, Message, Reasoning};
use serde_json::{Value, json};

use crate::support::*;

/// In a shape, `{a40}` stands for 40 random characters of the class `a`.
const KINDS: [(&str, &str); 40] = [
    ("AWS access key", "AKIA{B16}"),
    ("AWS secret key", "AWS_SECRET_ACCESS_KEY={a40}"),
    ("Anthropic", "sk-ant-api03-{u93}AA"),
    ("OpenAI", "sk-{a20}T3BlbkFJ{a20}"),
    ("OpenAI project", "sk-proj-{u74}T3BlbkFJ{u74}"),
    ("OpenRouter", "sk-or-v1-{h64}"),
    ("Groq", "gsk_{a52}"),
    ("Hugging Face", "hf_{l34}"),
    ("Perplexity", "pplx-{a48}"),
    ("GitHub", "ghp_{a36}"),
    ("GitHub OAuth", "gho_{a36}"),
    ("GitHub fine-grained", "github_pat_{a22}_{a59}"),
    ("GitLab", "glpat-{u20}"),
    ("Slack bot", "xoxb-{d12}-{d13}-{a24}"),
    ("Slack webhook", "https://hooks.slack.com/services/T{B8}/B{B10}/{a24}"),
    ("Stripe", "sk_live_{a24}"),
    ("Google API key", "AIza{u35}"),
    ("Google OAuth", "GOCSPX-{u28}"),
    ("npm", "npm_{a36}"),
    ("PyPI", "pypi-AgEIcHlwaS5vcmc{u80}"),
    ("RubyGems", "rubygems_{h48}"),
    ("SendGrid", "SG.{u22}.{u43}"),
    ("Twilio", "SK{h32}"),
    ("DigitalOcean", "dop_v1_{h64}"),
    ("Shopify", "shpat_{h32}"),
    ("Databricks", "dapi{h32}"),
    ("Linear", "lin_api_{a40}"),
    ("Doppler", "dp.pt.{a43}"),
    ("Vault", "hvs.{u95}"),
    ("Grafana", "glsa_{a32}_{h8}"),
    ("Postman", "PMAK-{h24}-{h34}"),
    ("JSON Web Token", "eyJ{a33}.eyJ{a60}.{u43}"),
    ("private key", "-----BEGIN RSA PRIVATE KEY-----\n{a64}\n{a64}\n{a40}\n-----END RSA PRIVATE KEY-----"),
    ("password in a URL", "postgres://app:{a16}@db.internal:5432/app"),
    ("bearer token", "Authorization: Bearer {a40}"),
    ("password with symbols", "DB_PASSWORD={s16}"),
    ("Django key", "SECRET_KEY = '{s50}'"),
    ("key in a URL", "https://api.acme.test/v1?api_key={a24}&page=1"),
    ("Basic auth", "Authorization: Basic {a30}=="),
    ("any named key", "api_key = \"{a32}\""),
];

pub(crate) fn generated(shape: &str, random: &mut fastrand::Rng) -> String {
    let (digits, upper) = ("0123456789", "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    let letters = format!("{upper}{}", upper.to_lowercase());
    let piece = |(at, piece): (usize, &str)| {
        if at % 2 == 0 {
            return piece.to_owned();
        }
        let class = match &piece[..1] {
            "a" => format!("{letters}{digits}"),
            "u" => format!("{letters}{digits}_-"),
            "h" => format!("{digits}abcdef"),
            "B" => format!("{upper}234567"),
            "l" => letters.clone(),
            "s" => format!("{letters}{digits}!@#$%^&*()-_=+"),
            _ => digits.into(),
        };
        (0..piece[1..].parse().unwrap()).map(|_| char::from(random.choice(class.bytes()).unwrap())).collect()
    };
    shape.split(['{', '}']).enumerate().map(piece).collect()
}

pub(crate) fn token(seed: u64) -> String {
    generated("ghp_{a36}", &mut fastrand::Rng::with_seed(seed))
}

fn findings(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.json(&["secrets"])["findings"].as_array().unwrap().clone()
}

#[test]
fn generated_tokens_are_found_in_prose_output_and_arguments() {
    let (sandbox, mut random, call) = (Sandbox::new(), fastrand::Rng::with_seed(1), Call::new("c", "bash"));
    let settings: [&dyn Fn(&str) -> Message; 5] = [
        &|secret| Message::user(format!("Try it with {secret} please")),
        &|secret| Message::user(format!("It is `{secret}`, I think.")),
        &|secret| Message::tool_result(call.clone(), format!("# settings\r\n{secret}\r\nDEBUG=1\r\n")),
        &|secret| {
            Message::tool_call(
                call.clone(),
                json!({ "command": format!("cat <<EOF\n{secret}\nEOF") }).to_string(),
            )
        },
        &|secret| {
            Message::tool_result(call.clone(), json!({ "out": json!([secret]).to_string() }).to_string())
        },
    ];
    let cases = Vec::from_iter(KINDS.iter().flat_map(|kind| (0..20).map(move |n| (kind, n))));
    let id =
        sandbox.save(cases.iter().map(|((_, shape), n)| settings[n % 5](&generated(shape, &mut random))));
    let store = sandbox.store();
    let anchors = Vec::from_iter(
        store.findings(None, |_, _| {}).unwrap().into_iter().flat_map(|finding| finding.anchor),
    );
    let items = store.items(id, None).unwrap().map(Result::unwrap).zip(&cases);
    let missed = Vec::from_iter(
        items.filter(|(item, _)| !anchors.contains(&item.anchor)).map(|(_, ((name, _), _))| *name),
    );
    println!("missed {} of {}: {missed:?}", missed.len(), cases.len());
    assert!(missed.len() * 100 <= cases.len() * 2, "{missed:?}");
}

#[test]
fn code_hashes_and_placeholders_are_no_findings() {
    let sandbox = Sandbox::new();
    let texts = [
        "api_key = os.environ[\"OPENAI_API_KEY\"]; token = self.next_token_or_none",
        "commit 7dd74ae0c1b2f3a4958677e8d9c0b1a2f3e4d5c6, key: 550e8400",
        "postgres://user:password@localhost/db redis://:${REDIS_PASSWORD}@cache https://ann:<token>@host/ http://a:8080/@me",
        "Authorization: Bearer $TOKEN_OF_THE_DEPLOYMENT ghp_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx AKIAIOSFODNN7EXAMPLE",
        "postgres://app:[redacted]@db/app http://evil:thing@www.example.com",
        "RegOpenKeyEx = win32api.RegOpenKeyEx\n'DES_key_schedule', 'RIPEMD160_CTX',",
    ];
    sandbox.save(texts.map(Message::user));
    assert_eq!(findings(&sandbox), [""; 0]);
    assert_eq!(sandbox.raw(&["sessions", "secrets"]).ok().err, "No secret was found.\n");
}

#[test]
#[cfg_attr(windows, ignore = "needs a Unix terminal")]
fn a_secret_is_found_wherever_it_is_is_never_shown_and_is_erased_once_confirmed() {
    let (sandbox, secrets) = (Sandbox::new(), [1, 2, 3, 4, 5].map(token));
    let mut thought = Message::assistant("fine");
    thought.reasoning.push(Reasoning::new(secrets[1].as_str()));
    // It lies across the end of a payload's first frame.
    let large = format!("{} {} {}", "-".repeat((1 << 20) - 20), secrets[2], "-".repeat(100));
    let id =
        sandbox.save([Message::user(format!("{0} and {0}", secrets[0])), thought, Message::assistant(large)]);
    sandbox.store().resume(id).unwrap().attach("page", secrets[3].as_str()).unwrap();
    sandbox.store().rename(id, &secrets[4]).unwrap();
    sandbox.save([Message::user("ftp://app:letmein@host has a word in it, and letmein stays")]);

    let (found, listed) = (findings(&sandbox), sandbox.raw(&["sessions", "secrets"]).ok());
    let places =
        Vec::from_iter(found.iter().map(|finding| finding["anchor"].as_str().map(|anchor| &anchor[..1])));
    assert_eq!(places, [None, None, Some("1"), Some("2"), Some("3"), Some("1")]);
    assert_eq!((&found[2]["session"], &found[2]["kind"]), (&json!(id), &json!("github-pat")));
    assert_eq!(found[2]["preview"], format!("{}… (40 characters)", &secrets[0][..6]));
    assert!(secrets.iter().all(|secret| !format!("{found:?}{listed:?}").contains(&secret[..8])));
    for command in
        [["export", "--output", "-"], ["export", "--output", "a.md"], ["handoff", "--to", "markdown"]]
    {
        let warned = sandbox.raw(&[&["sessions"], &command[..], &[&id.to_string()]].concat()).ok().err;
        assert!(warned.contains("warning: this session seems to hold 5 secrets (github-pat)"), "{warned}");
    }

    sandbox.raw(&["sessions", "secrets", "--redact"]).fails(1, &["--yes"]);
    sandbox.raw(&["sessions", "secrets", "--redact", "0a1b"]).fails(2, &["no finding has the id 0a1b"]);
    let mut terminal = Terminal::start(&sandbox.command(&["sessions", "secrets", "--redact"]));
    for (finding, answer) in found.iter().zip(["y", "y", "n", "y", "y", "y"]) {
        terminal.sees(&format!("Redact {}", finding["id"].as_str().unwrap())).press(answer).press("\r");
    }
    assert_eq!((terminal.ends(), findings(&sandbox)), (0, vec![found[2].clone()]));
    assert_eq!(
        sandbox.context(sandbox.listed()[0]["id"].as_str().unwrap()),
        ["ftp[redacted]host has a word in it, and letmein stays"]
    );
    assert_eq!(sandbox.script(&format!("grep -rl {} ~/.local/state", &secrets[4][4..])).out, "");
}

#[test]
fn a_false_alarm_stays_dismissed_and_what_was_searched_is_not_read_again() {
    let (sandbox, large) = (Sandbox::new(), "-".repeat(40_000));
    let id = sandbox.save([Message::user(token(1)), Message::assistant(format!("{} {large}", token(2)))]);
    let found = findings(&sandbox);
    sandbox.raw(&["sessions", "secrets", "--dismiss", found[0]["id"].as_str().unwrap()]).ok();

    std::fs::remove_dir_all(sandbox.state().join("payloads")).unwrap();
    sandbox
        .raw(&["-R", &id.to_string(), "--shell", &format!("echo {} {} >/dev/null", token(1), token(3))])
        .ok();
    let after = findings(&sandbox);
    assert_eq!((after.len(), &after[0], &after[1]["anchor"].as_str().unwrap()[..2]), (2, &found[1], "3-"));
    sandbox.raw(&["sessions", "delete", &id.to_string()]).ok();
    assert_eq!(findings(&sandbox), [""; 0]);
}

#[test]
#[ignore = "needs the samples"]
fn the_samples_raise_few_false_alarms() {
    let Ok(samples) = std::env::var("RAW_SAMPLES") else { return println!("RAW_SAMPLES is not set") };
    let sandbox = Sandbox::new();
    sandbox.import(&[&samples]);
    let found = findings(&sandbox);
    println!("{:?}", BTreeSet::from_iter(found.iter().map(Value::to_string)));
    assert!(sandbox.listed().len() > 30 && found.len() <= 5);
}

#[test]
fn a_secret_is_found_and_erased_however_it_is_escaped_coloured_or_cut() {
    let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(2));
    let mut new = |shape: &str| generated(shape, &mut random);
    let key = "-----BEGIN PRIVATE KEY-----\nErasedA{a30}/{a26}\nErasedB{a57}\n-----END PRIVATE KEY-----";
    let quoted = |text: String| json!(text).to_string();
    let texts = [
        quoted(quoted(quoted(new(key)))),
        quoted(quoted(new(key)).replace('/', "\\/")),
        new(key).replacen('\n', "\\n", 1),
        new(key.split("\n-----END").next().unwrap()),
        new("\x1b[32mgsk_Erased{a46}\x1b[0m"),
        quoted(new("\x1b[01;31m\x1b[Kghp\x1b[m\x1b[K_Erased{a30}")),
        new("postgres://app:p@Erased{a8}@db/app"),
    ];
    let id = sandbox.save(texts.iter().map(|text| Message::user(format!("before\\n {text} after"))));
    assert_eq!(findings(&sandbox).len(), texts.len());
    sandbox.raw(&["sessions", "secrets", "--redact", "--yes"]).ok();
    let left = sandbox.context(&id.to_string());
    let is_erased = |text: &String| {
        text.starts_with("before\\n ") && text.ends_with(" after") && !text.contains("Erased")
    };
    assert!(left.iter().all(is_erased) && findings(&sandbox).is_empty(), "{left:?}");
}

/// The kinds of finding in a session whose only answer is `text`.
fn kinds_in(text: &str) -> Vec<String> {
    let sandbox = Sandbox::new();
    LiveTranscript::new(&sandbox, "work").turn(&sandbox, "show it", text);
    sandbox.import(&[]);
    findings(&sandbox).iter().map(|finding| finding["kind"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn passwords_with_symbols_keys_in_urls_and_basic_auth_are_found() {
    let mut random = fastrand::Rng::with_seed(3);
    for shape in [
        "DB_PASSWORD={a3}#{d2}${a4}!{a4}",
        "SECRET_KEY=\"8x!{a6}$m9@q({a6}&w4*r6^t0)y3_p5-n8+b2=c7%d1\"",
        "  password: P@ss{d4}!x",
        "https://api.acme.test/v1?api_key={a24}&page=1",
        "https://maps.acme.test/tiles?z=3&key={a24}",
        "api_key={a24}, region=eu",
        "Authorization: Basic YWRtaW46{a22}==",
    ] {
        let text = generated(shape, &mut random);
        assert_eq!(kinds_in(&text).len(), 1, "{text}");
    }
}

#[test]
fn commit_hashes_object_keys_and_source_code_are_left_alone() {
    let mut random = fastrand::Rng::with_seed(4);
    for shape in [
        "sourcegraph changed it in [this commit](https://example.com/commit/{h40})",
        "\"Key\": \"{h8}-{h4}-{h4}-{h4}-{h12}\",",
        "import Layout, \u{7b} apiKey = k8sV1beta2Xq9 \u{7d} from 'layout'",
        "GLC_CreateLightmapTextureArray(1)",
        "password := os.Getenv(\"DB_PASSWORD2\") secret=$(cat /run/s3) api_key=${API_KEY_2} pwd=~/work/app2",
        "Authorization: Basic base64Credentials ?token=YOUR_ACCESS_TOKEN_HERE",
    ] {
        let text = if shape.contains("{h") { generated(shape, &mut random) } else { shape.to_owned() };
        assert_eq!(kinds_in(&text), [""; 0], "{text}");
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs bash")]
fn a_private_key_is_found_and_erased_whatever_comes_before_each_line() {
    let mut random = fastrand::Rng::with_seed(5);
    let body = Vec::from_iter((0..6).map(|_| generated("{a30}/{a33}", &mut random)));
    let pem = format!("-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----\n", body.join("\n"));
    for command in ["cat -n key.pem | head -7", "sed s/^/+/ key.pem", "grep -Hn . key.pem | tail -5"] {
        for by_finding in [true, false] {
            let sandbox = Sandbox::new();
            sandbox.write("work/key.pem", &pem);
            sandbox.raw(&["--shell", command]).ok();
            match by_finding {
                true => sandbox.raw(&["sessions", "secrets", "--redact", "--yes"]).ok(),
                false => sandbox.piped(&["sessions", "redact"], &pem).ok(),
            };
            let stored = sandbox.raw(&["sessions", "export", "last", "--tree", "-o", "-"]).ok().out;
            assert!(body.iter().all(|line| !stored.contains(line)), "{command}: {stored}");
        }
    }
}

#[test]
fn erasing_a_password_that_is_the_projects_name_leaves_the_name() {
    for (project, line) in [
        ("shop-backend", "postgres://shop-backend:shop-backend@localhost/shop"),
        ("Zq7Xv-Kp3Wm9tY", "DB_PASSWORD=Zq7Xv-Kp3Wm9tY"),
    ] {
        let sandbox = Sandbox::new();
        let prompt = format!("fix {project}/main.py");
        LiveTranscript::new(&sandbox, project).turn(&sandbox, &prompt, line);
        sandbox.import(&[]);
        assert_eq!(sandbox.listed()[0]["title"], prompt);
        let redacted = sandbox.json(&["secrets", "--redact", "--yes"])["redacted"].take();
        assert_eq!((&redacted["occurrences"], &redacted["catalog_fields"]), (&json!(1), &json!(0)));
        assert!(sandbox.raw_in(project, &["sessions"]).ok().out.contains(&prompt));
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs a Unix terminal")]
fn a_redaction_says_how_many_occurrences_it_will_replace_before_it_asks() {
    let (sandbox, password) = (Sandbox::new(), "Xk9mP2vL7qR4zT8w");
    let transcript = LiveTranscript::new(&sandbox, "work");
    transcript.turn(&sandbox, "show it", &format!("DB_PASSWORD={password}"));
    transcript.turn(&sandbox, "again", &format!("{password} and {password}"));
    sandbox.import(&[]);
    let mut terminal = Terminal::start(&sandbox.command(&["sessions", "secrets", "--redact"]));
    terminal.sees("That replaces 3 occurrences.").press("n\r").ends();
    let mut terminal = Terminal::start(&sandbox.command(&["sessions", "redact"]));
    terminal.sees("Secret").press(&format!("{password}\r"));
    terminal
        .sees("Replace 3 occurrences (and 3 in kept originals) in 1 session")
        .press("y\r")
        .sees("Replaced 3 occurrences")
        .ends();
}

#[test]
fn a_thousand_secrets_are_erased_at_once_and_stay_out_when_their_source_is_read_again() {
    let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(6));
    let tokens =
        String::from_iter((0..1000).map(|_| generated("eyJhbGciOiJIUzI1NiJ9.eyJ{a30}.{u43}\n", &mut random)));
    LiveTranscript::new(&sandbox, "work").turn(&sandbox, "list them", &tokens);
    sandbox.import(&[]);
    assert_eq!(sandbox.json(&["secrets", "--redact", "--yes"])["redacted"]["occurrences"], 1000);
    sandbox.import(&["--force"]);
    assert_eq!(sandbox.history("last")[1..], [format!("assistant: {}", "[redacted]\n".repeat(1000))]);
    // Each salt costs a hash at every place that may hold a secret, so many salts would make that quadratic.
    let database = sandbox.database();
    assert_eq!(
        database.query_row("SELECT count(DISTINCT salt) FROM fingerprints", [], |row| row.get(0)),
        Ok(1)
    );
}

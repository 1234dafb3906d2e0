"""Other people's agents, each set up in the sandbox to talk to a model on 127.0.0.1."""

import json
import os

COMMAND, OUTPUT = "expr 70000 + 4321", "74321"
CODEX_CONFIG = """
model_provider = "loopback"
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"
features = {{ apps = false, plugins = false, daemon_auto_start = false, unbounded_connection_retries = false }}
model_providers.loopback = {{ name = "loopback", base_url = "{url}/v1", env_key = "MODEL_KEY" }}
"""


def claude(sandbox, url):
    """The commands that start and resume a session, and a call of the shell tool."""
    sandbox.env.update(ANTHROPIC_BASE_URL=url, ANTHROPIC_API_KEY="dummy", CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1")
    start = [os.environ["CLAUDE_BINARY"], "--allowed-tools", "Bash(expr *)", "-p"]
    return start, [*start, "--continue"], {"name": "Bash", "arguments": json.dumps({"command": COMMAND})}


def codex(sandbox, url):
    sandbox.env.update(MODEL_KEY="dummy")
    (sandbox.home / ".codex").mkdir()
    (sandbox.home / ".codex/config.toml").write_text(CODEX_CONFIG.format(url=url))
    start = [os.environ["CODEX_BINARY"], "exec", "--strict-config", "--skip-git-repo-check"]
    script = f"text(await tools.exec_command({json.dumps({'cmd': COMMAND})}))"  # the model is offered no direct call
    return start, [*start, "resume", "--last"], {"name": "exec", "input": script}


def opencode(sandbox):
    provider = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": sandbox.url}, "models": {"m": {}}}
    config = {"provider": {"loopback": provider}, "model": "loopback/m", "autoupdate": False, "share": "disabled"}
    (sandbox.home / ".config/opencode").mkdir()
    (sandbox.home / ".config/opencode/opencode.json").write_text(json.dumps(config))
    sandbox.env.update(OPENCODE_DISABLE_MODELS_FETCH="1", OPENCODE_DISABLE_DEFAULT_PLUGINS="1", npm_config_offline="1")
    return [os.environ["OPENCODE_BINARY"], "--pure"]


def run_opencode(sandbox, start, prompt, *flags):
    """A prompt among its arguments would be quoted."""
    (sandbox.home / "prompt").write_text(prompt)
    return ask(sandbox, "sh", "-c", '"$@" < ~/prompt', "sh", *start, "run", *flags)


def pi(sandbox):
    provider = {"baseUrl": sandbox.url, "api": "openai-completions", "apiKey": "none", "models": [{"id": "m"}]}
    (sandbox.home / ".pi/agent").mkdir(parents=True)
    (sandbox.home / ".pi/agent/models.json").write_text(json.dumps({"providers": {"loopback": provider}}))
    settings = {"defaultProvider": "loopback", "defaultModel": "m"}
    (sandbox.home / ".pi/agent/settings.json").write_text(json.dumps(settings))
    return [os.environ["PI_BINARY"], "--offline"]


def ask(sandbox, *command):
    done = sandbox.run(*command)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout

"""The agents that talk to a `ChatModel`. Each gives the commands that start and resume a session, less the prompt."""

import json
import os
from pathlib import Path

from agents import ask

VIBE_CONFIG = """
active_model = "m"
enable_telemetry = false
enable_update_checks = false
enable_auto_update = false
providers = [{{ name = "loopback", api_base = "{url}/v1", api_key_env_var = "MODEL_KEY" }}]
models = [{{ name = "m", alias = "m", provider = "loopback" }}]
"""


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))


def keep_on_loopback(sandbox, url):
    """Whatever else an agent would fetch or report goes to the model, which refuses it."""
    sandbox.env.update(HTTPS_PROXY=url, HTTP_PROXY=url, NO_PROXY="127.0.0.1")


def gemini(sandbox, url):
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}},
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False},
        "model": {"name": "gemini-2.5-pro"},
    }
    write_json(sandbox.home / ".gemini/settings.json", settings)
    sandbox.env.update(GEMINI_API_KEY="dummy", GOOGLE_GEMINI_BASE_URL=url, GEMINI_CLI_NO_RELAUNCH="1")
    start = [os.environ["GEMINI_BINARY"], "--yolo"]
    return [*start, "-p"], [*start, "--resume", "latest", "-p"]


def compress_gemini_always(sandbox):
    """Its command for that works only in its terminal interface."""
    path = sandbox.home / ".gemini/settings.json"
    settings = json.loads(path.read_text())
    settings["model"]["compressionThreshold"] = 0.0001
    write_json(path, settings)


def qwen(sandbox, url):
    settings = {
        "security": {"auth": {"selectedType": "openai"}},
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False},
        "memory": {"enableManagedAutoMemory": False},
    }
    write_json(sandbox.home / ".qwen/settings.json", settings)
    sandbox.env.update(OPENAI_API_KEY="dummy", OPENAI_BASE_URL=f"{url}/v1", OPENAI_MODEL="m")
    start = [os.environ["QWEN_BINARY"], "--yolo"]
    return [*start, "-p"], [*start, "--continue", "-p"]


def copilot(sandbox, url):
    sandbox.env.update(COPILOT_OFFLINE="true", COPILOT_PROVIDER_BASE_URL=f"{url}/v1", COPILOT_MODEL="m")
    start = [os.environ["COPILOT_BINARY"], "--allow-all-tools"]
    return [*start, "-p"], [*start, "--continue", "-p"]


def cline(sandbox, url):
    """It resumes only in its terminal interface."""
    write_json(sandbox.home / ".cline/data/settings/global-settings.json", {"telemetryOptOut": True})
    sandbox.env.update(CLINE_NO_AUTO_UPDATE="1", CLINE_SESSION_BACKEND_MODE="local")
    binary = os.environ["CLINE_BINARY"]
    ask(sandbox, binary, "auth", "-p", "openai-compatible", "-k", "dummy", "-m", "m", "-b", f"{url}/v1")
    return [binary, "--act", "--auto-approve", "true"], None


def aider(sandbox, url):
    """Each run is a session."""
    sandbox.env.update(OPENAI_API_KEY="dummy", OPENAI_API_BASE=f"{url}/v1", LITELLM_LOCAL_MODEL_COST_MAP="True")
    flags = "--no-analytics --no-check-update --no-show-model-warnings --no-show-release-notes --no-git --yes-always"
    return [os.environ["AIDER_BINARY"], "--model", "openai/m", "--edit-format", "diff", *flags.split(), "-m"], None


def goose(sandbox, url):
    sandbox.env.update(GOOSE_PROVIDER="openai", GOOSE_MODEL="m", OPENAI_HOST=url, OPENAI_API_KEY="dummy")
    sandbox.env.update(GOOSE_DISABLE_KEYRING="1", GOOSE_TELEMETRY_OFF="1", GOOSE_MODE="auto")
    start = [os.environ["GOOSE_BINARY"], "run"]
    return [*start, "-t"], [*start, "--resume", "-t"]


def crush(sandbox, url):
    """It resumes only in its terminal interface."""
    model = {"id": "m", "name": "m", "context_window": 200000, "default_max_tokens": 1000}
    provider = {"type": "openai-compat", "base_url": f"{url}/v1", "api_key": "dummy", "models": [model]}
    chosen = {"provider": "loopback", "model": "m"}
    config = {
        "providers": {"loopback": provider},
        "models": {"large": chosen, "small": chosen},
        "options": {"disable_provider_auto_update": True, "disable_metrics": True},
    }
    write_json(sandbox.home / ".config/crush/crush.json", config)
    return [os.environ["CRUSH_BINARY"], "run", "--quiet"], None


def llm(sandbox, url):
    models = [{"model_id": "m", "model_name": "m", "api_base": f"{url}/v1", "supports_tools": True}]
    write_json(sandbox.home / ".config/io.datasette.llm/extra-openai-models.yaml", models)
    tools = """
def shell(command: str):
    return __import__("subprocess").check_output(command, shell=True, text=True)
def write_file(path: str, content: str):
    return open(path, "w").write(content)
"""
    start = [os.environ["LLM_BINARY"], "--functions", tools]
    return [*start, "-m", "m"], [*start, "--continue"]


def kilo(sandbox, url):
    provider = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": f"{url}/v1"}, "models": {"m": {}}}
    config = {"provider": {"loopback": provider}, "model": "loopback/m", "autoupdate": False, "share": "disabled"}
    write_json(sandbox.home / ".config/kilo/kilo.json", config)
    sandbox.env.update(KILO_DISABLE_MODELS_FETCH="1", KILO_DISABLE_DEFAULT_PLUGINS="1", npm_config_offline="1")
    sandbox.env.update(KILO_TELEMETRY_LEVEL="off", KILO_NO_DAEMON="1")
    # A prompt among its arguments would be quoted.
    start = ["sh", "-c", 'printf %s "$2" | "$0" --pure run --auto $1', os.environ["KILO_BINARY"]]
    return [*start, ""], [*start, "--continue"]


def antigravity(sandbox, url):
    """Its SDK has the engine of the editor and the CLI, and needs no account. Each run is a session."""
    return [os.environ["ANTIGRAVITY_PYTHON"], str(Path(__file__).with_name("run_antigravity.py")), url], None


def hermes(sandbox, url):
    model = {"provider": "custom", "default": "m", "base_url": f"{url}/v1", "api_key": "dummy"}
    config = {
        "model": {**model, "context_length": 200000},
        "security": {"tirith_enabled": False, "allow_lazy_installs": False},
        "agent": {"verify_on_stop": False},
    }
    write_json(sandbox.home / ".hermes/config.yaml", config)
    start = [os.environ["HERMES_BINARY"], "chat", "--yolo", "--quiet"]
    return [*start, "-q"], [*start, "--continue", "-q"]


def use_node_24(sandbox):
    sandbox.env["PATH"] = os.environ["NODE_24"] + os.pathsep + sandbox.env["PATH"]


def kimi(sandbox, url):
    use_node_24(sandbox)
    sandbox.env.update(KIMI_MODEL_NAME="m", KIMI_MODEL_PROVIDER_TYPE="openai", KIMI_MODEL_BASE_URL=f"{url}/v1")
    sandbox.env.update(KIMI_MODEL_API_KEY="dummy", KIMI_DISABLE_TELEMETRY="1", KIMI_CODE_NO_AUTO_UPDATE="1")
    start = [os.environ["KIMI_BINARY"]]
    return [*start, "-p"], [*start, "--continue", "-p"]


def openclaw(sandbox, url):
    """Each run continues the agent's main session."""
    use_node_24(sandbox)
    models = [{"id": "m", "name": "m", "contextWindow": 200000, "compat": {"supportsUsageInStreaming": True}}]
    provider = {"baseUrl": f"{url}/v1", "apiKey": "dummy", "api": "openai-completions", "models": models}
    defaults = {"model": {"primary": "loopback/m"}, "workspace": str(sandbox.work), "skipBootstrap": True}
    config = {
        "models": {"providers": {"loopback": provider}},
        "agents": {"defaults": defaults},
        "update": {"checkOnStart": False},
        "tools": {"toolSearch": False},
        "plugins": {"enabled": False},
    }
    write_json(sandbox.home / ".openclaw/openclaw.json", config)
    sandbox.env.update(DO_NOT_TRACK="1", OPENCLAW_NO_AUTO_UPDATE="1", TMPDIR=str(sandbox.home))
    start = [os.environ["OPENCLAW_BINARY"], "agent", "--local", "--agent", "main", "-m"]
    return start, start


def openhands(sandbox, url):
    sandbox.env.update(LLM_API_KEY="dummy", LLM_BASE_URL=f"{url}/v1", LLM_MODEL="openai/m")
    sandbox.env.update(LITELLM_LOCAL_MODEL_COST_MAP="True", OPENHANDS_SUPPRESS_BANNER="1")
    sandbox.env.update(TMUX_TMPDIR=str(sandbox.home))
    start = [os.environ["OPENHANDS_BINARY"], "--headless", "--override-with-envs"]
    return [*start, "-t"], [*start, "--resume", "--last", "-t"]


def vibe(sandbox, url):
    (sandbox.home / ".vibe").mkdir()
    (sandbox.home / ".vibe/config.toml").write_text(VIBE_CONFIG.format(url=url))
    sandbox.env.update(MODEL_KEY="dummy")
    start = [os.environ["VIBE_BINARY"], "--auto-approve", "--trust"]
    return [*start, "-p"], [*start, "--continue", "-p"]

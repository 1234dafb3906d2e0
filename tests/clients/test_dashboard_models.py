"""A turn from the page on each provider method, and on a real model."""

import socket
import subprocess
import time
import urllib.request

import pytest
from browsing import button, items, send
from conftest import ROOT
from playwright.sync_api import expect


@pytest.fixture
def local_model():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [ROOT / "tests/tools/local-model", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            # The first start installs the server and the model.
            while not is_healthy(port):
                assert server.poll() is None, "run tests/tools/local-model to see why it stopped"
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def is_healthy(port):
    try:
        return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://127.0.0.1:{port}/health")
    except OSError:
        return False


@pytest.mark.parametrize("method", ["openai-chat-completions", "openai-responses", "anthropic-messages"])
def test_a_real_model_answers_and_remembers_by_each_method(sandbox, dashboard, local_model, method):
    model = {"method": method, "base_url": local_model, "max_output_tokens": 40, "extra_body": {"temperature": 0}}
    sandbox.config["models"]["m"].update(model)
    sandbox.configure(tools=[])
    page, answers = dashboard.open("/new"), ".item.assistant, .item.assistant_aborted"
    send(page, "The project is called Zephyr.")
    expect(page.locator(answers)).to_have_count(1, timeout=120_000)
    expect(button(page, "Stop")).to_have_count(0)
    send(page, "What is the project called?")
    expect(page.locator(answers).nth(1)).to_contain_text("Zephyr", timeout=120_000)
    expect(items(page, "user")).to_have_count(2)

#!/usr/bin/env python3
"""Refresh src/model/prices.tsv from the list of prices in LiteLLM's package.

    refresh_prices.py [VERSION]      needs pip; the default is the newest version

A model that the list no longer has keeps its row, as old sessions still name it.
"""

import argparse
import datetime
import json
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

TABLE = Path(__file__).resolve().parents[2] / "src/model/prices.tsv"
LIST = "litellm/model_prices_and_context_window_backup.json"
# The makers of models rather than those who resell them. The first that has a name prices it.
MAKERS = ["anthropic", "openai", "gemini", "xai", "deepseek", "moonshot", "zai", "minimax", "mistral", "dashscope"]
COLUMNS = {
    "input": "input_cost_per_token",
    "output": "output_cost_per_token",
    "cache_read": "cache_read_input_token_cost",
    "cache_write": "cache_creation_input_token_cost",
    "cache_write_1h": "cache_creation_input_token_cost_above_1hr",
}
# The same as LONG_PROMPTS in prices.rs, in thousands.
LONG_PROMPTS = [100, 128, 200, 256, 272, 512]


def download(version: str | None) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        package = f"litellm=={version}" if version else "litellm"
        command = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--only-binary=:all:", package]
        subprocess.run([*command, "-d", folder], check=True)
        with zipfile.ZipFile(next(Path(folder).iterdir())) as wheel:
            listed: dict[str, Any] = json.loads(wheel.read(LIST))
            return listed


def rows_of(name: str, entry: dict[str, Any]) -> list[str]:
    """The usual price, and one for each size of prompt past which it is higher."""
    rows, prices = [], [entry.get(field) for field in COLUMNS.values()]
    for past in [0, *LONG_PROMPTS]:
        higher = [entry.get(f"{field}_above_{past}k_tokens") for field in COLUMNS.values()]
        if past == 0 or higher[0] is not None:
            prices = [old if new is None else new for old, new in zip(prices, higher, strict=True)]
            cells = ["-" if price is None else f"{round(price * 1e6, 6):g}" for price in prices]
            rows.append("\t".join([name, str(past * 1000), *cells]))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("version", nargs="?")
    listed, models = download(parser.parse_args().version), dict[str, list[str]]()
    for maker in MAKERS:
        for key, entry in listed.items():
            name = key.removeprefix(f"{maker}/").lower().replace(".", "-")
            is_chat = entry.get("litellm_provider") == maker and entry.get("mode") in ("chat", "responses")
            # A price of nothing marks a preview, or one that is not known.
            is_priced = entry.get(COLUMNS["input"]) and entry.get(COLUMNS["output"])
            if is_chat and is_priced and re.fullmatch("[a-z0-9-]+", name):
                models.setdefault(name, rows_of(name, entry))

    old = TABLE.read_text().splitlines()[2:] if TABLE.exists() else []
    rows = [row for row in old if row.split("\t")[0] not in models] + [row for own in models.values() for row in own]
    rows.sort(key=lambda row: (row.split("\t")[0], int(row.split("\t")[1])))
    title = f"# US dollars for a million tokens, from LiteLLM's list as of {datetime.date.today()}"
    TABLE.write_text("\n".join([title, "\t".join(["# model", "prompt_past", *COLUMNS]), *rows, ""]))


if __name__ == "__main__":
    main()

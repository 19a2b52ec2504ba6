"""Loads the JSON tables that ship beside the model's code."""

import json
import os
from typing import Any


def load_table(name: str) -> dict[str, dict[str, Any]]:
    # importlib.resources would add a tenth to the time of a small render.
    with open(os.path.join(os.path.dirname(__file__), name), "rb") as file:
        table: dict[str, dict[str, Any]] = json.load(file)
    return table

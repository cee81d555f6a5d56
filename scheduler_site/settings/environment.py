"""Finds the home folder, and adds its `dueline.env` to the environment."""

import os
from pathlib import Path

import environ
import platformdirs

HOME = (
    Path(os.environ.get("DUELINE_HOME") or platformdirs.user_data_path("dueline"))
    .expanduser()
    .absolute()
)
# Child processes must find the same home from any directory.
os.environ["DUELINE_HOME"] = str(HOME)

env = environ.Env()
if (HOME / "dueline.env").is_file():
    env.read_env(HOME / "dueline.env", encoding="utf-8-sig")

import json
from pathlib import Path

import pytest
import typer

from luieo_edge.cli.main import app
from support import ROOT

COMMANDS = {"training": "train", "export": "export", "calibration": "export", "runtime": "run"}
FILES = [path for folder in COMMANDS for path in sorted((ROOT / folder).glob("*.toml"))]


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_ready_made_settings_load(path):
    command = typer.main.get_command(app).commands[COMMANDS[path.parent.name]]
    required = [] if command.name == "run" else ["--out", "x"]
    context = command.make_context(command.name, ["--config", str(path), *required])
    assert context.default_map and all(context.params[name] is not None for name in context.default_map)


def test_a_flag_beats_the_file(luieo):
    Path("c.toml").write_text('\ufeffsize = "320x320"\r\njson = true\r\n', "utf-8")
    assert json.loads(luieo("info", "--config", "c.toml").out)["input"] == [320, 320]
    assert json.loads(luieo("info", "--config", "c.toml", "--size", "64x64").out)["input"] == [64, 64]


@pytest.mark.parametrize(
    ("text", "cause"), [("cnof = 0.3", "Did you mean `conf`"), ("conf = 0,3", "line 1"), ("conf = [1, 2]", "one value")]
)
def test_a_mistake_is_named(luieo, text, cause):
    Path("c.toml").write_text(text)
    assert cause in luieo.refuses("run", "x.mp4", "--config", "c.toml")

"""Flags that several commands share, and `--config`."""

import difflib
import json
import re
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from luieo_edge.errors import LuieoError, first_line

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


def _read_config(context: typer.Context, path: Path | None) -> None:
    """Make a TOML file's values the defaults of the command's flags."""
    if path is None:
        return
    try:
        values = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise LuieoError(f"Cannot read {path} as UTF-8 TOML: {first_line(error)}. Correct it.") from error
    flags = {p.opts[0].lstrip("-").lower(): p for p in context.command.params if p.name != "config"}
    defaults = {}
    for key, value in values.items():
        flag = flags.get(key.replace("_", "-").lower())
        if flag is None:
            close = difflib.get_close_matches(key, flags, 1)
            remedy = f"Did you mean `{close[0]}`?" if close else f"See `luieo {context.info_name} --help`."
            raise LuieoError(f"{path} sets `{key}`, which `luieo {context.info_name}` does not have. {remedy}")
        items = value if isinstance(value, list) else [value]
        if any(isinstance(item, list | dict) for item in items) or (len(items) != 1 and not flag.multiple):
            raise LuieoError(f"{path}: `{key}` takes {'plain values' if flag.multiple else 'one value'}. Correct it.")
        # As text, values pass the same checks as those typed on the command line.
        defaults[flag.name] = [str(item) for item in items] if flag.multiple else str(items[0])
    context.default_map = defaults


def option(description: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=description, **settings)


Config = Annotated[
    Path | None, option("A TOML file of defaults for these flags.", callback=_read_config, is_eager=True)
]
Model = Annotated[
    Path | None, option("An ONNX file, checkpoint, engine or training folder. Left out: the shipped model.")
]
BackendName = Annotated[str, option("auto, tensorrt, onnxruntime or torch.")]
DeviceName = Annotated[str, option("auto, cpu, cuda or cuda:N.")]
Size = Annotated[int | None, option("The long side of the network's input. Left out: the model's own.")]
Threads = Annotated[
    int | None, option("CPU threads. Left out: up to 8, or half of a few cores when writing video.", min=1)
]
Force = Annotated[bool, option("Replace files that exist.", "--force")]
Json = Annotated[bool, option("Print JSON.", "--json")]


def width_by_height(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*([1-9]\d{0,4})\s*(?:[x×X,]\s*([1-9]\d{0,4}))?\s*", text)
    if not match:
        raise LuieoError(f"`{text}` is not a size. Write it as 1920x1080.")
    return int(match[1]), int(match[2] or match[1])


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def print_table(rows: list[list[str]]) -> None:
    """The first row is the heading, and the first column is aligned left."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (cell.rjust(width) for cell, width in zip(row[1:], widths[1:], strict=True))
        print("  ".join([row[0].ljust(widths[0]), *cells]).rstrip())
    print()

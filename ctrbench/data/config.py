"""Settles `prepare`'s options: merges the TOML file under the flags, and refuses values that make no sense."""

import re
import tomllib
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from ctrbench.data import times
from ctrbench.data.delimited import check_columns
from ctrbench.data.options import PrepareOptions
from ctrbench.specs.errors import InputError, check_name
from ctrbench.specs.stored import validated


def settle(options: PrepareOptions) -> PrepareOptions:
    if options.config:
        options = replace(_read(options.config), **given(options))
    if options.split:
        check_name("split", options.split, ("random", "time", "group"))
    if options.decimal not in (None, ".", ","):
        raise InputError(f"--decimal takes . or , and not {options.decimal!r}.")
    if options.time_format:
        times.check_format(options.time_format)
    if options.max_values is not None and options.max_values < 1:
        raise InputError(f"--max-values must be 1 or more, not {options.max_values}.")
    if bool(options.valid) != bool(options.test):
        raise InputError("--valid and --test go together. Pass both or neither.")
    if options.test and options.split:
        raise InputError("--valid and --test already split the rows. Leave out --split.")
    check_columns(options.columns, "--columns")
    return options


def given(options: PrepareOptions) -> dict[str, Any]:
    """The options that differ from their defaults."""
    return {each.name: value for each in fields(options) if (value := getattr(options, each.name)) != each.default}


def sample_size(rows: str | None, default: int | None) -> int | None:
    """The number of rows that `--rows` asks for, or None for all."""
    if rows is None:
        return default
    written = str(rows).strip().lower()
    if written == "all":
        return None
    if not re.fullmatch(r"[1-9]\d{0,11}([,_]\d{3}){0,3}", written):
        raise InputError(f"--rows takes a positive whole number or all, not {rows!r}.")
    return int(re.sub("[,_]", "", written))


def _read(path: Path) -> PrepareOptions:
    from pydantic import ValidationError

    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {error}") from error
    names = [each.name for each in fields(PrepareOptions) if each.name != "config"]
    settings = {check_name(f"key in {path}:", key.replace("-", "_"), names): value for key, value in document.items()}
    if "rows" in settings:
        settings["rows"] = str(settings["rows"])
    try:
        options = validated(PrepareOptions, settings)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{path}: {problem['loc'][0]}: {problem['msg']}.") from error
    paths: dict[str, Any] = {
        key: path.parent / value for key, value in vars(options).items() if isinstance(value, Path)
    }
    return replace(options, **paths)

"""Reads `--set`: the models' options, and the parts of a protocol that have no flag of their own."""

from collections.abc import Sequence
from typing import Any

from pydantic import ValidationError

from ctrbench.models.registry import model_class
from ctrbench.specs.errors import InputError, check_name

TRAINING_KEYS = ("lr_decay", "lr_cut", "init_std", "clip")


def split_assignments(
    assignments: Sequence[str], models: Sequence[str]
) -> tuple[dict[str, float], dict[str, dict[str, Any]]]:
    """The training values, and each model's options where they differ from its defaults.

    `key=value` and `model.key=value` go to every model that has the key; `MODEL.key=value` to that one, and it wins.
    """
    training: dict[str, float] = {}
    shared: dict[str, dict[str, str]] = {model: {} for model in models}
    specific: dict[str, dict[str, str]] = {model: {} for model in models}
    for assignment in assignments:
        target, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise InputError(f"--set {assignment}: write it as key=value or MODEL.key=value.")
        prefix, _, key = target.replace("-", "_").rpartition(".")
        named = prefix not in ("", "model")
        candidates = [check_name("model in --set", prefix, models)] if named else models
        keys = {model: model_class(model).Config.model_fields for model in candidates}
        known = sorted({name for names in keys.values() for name in names})
        check_name("--set key", key, known if prefix else [*known, *TRAINING_KEYS])
        if key not in known:
            training[key] = _number(assignment, text)
        for model in candidates:
            if key in keys[model]:
                (specific if named else shared)[model][key] = text
    return training, {model: _validated(model, shared[model] | specific[model]) for model in models}


def _number(assignment: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"--set {assignment}: {text!r} is not a number.") from None


def _validated(model: str, texts: dict[str, str]) -> dict[str, Any]:
    if not texts:
        return {}  # without loading the model, and torch with it
    try:
        return model_class(model).Config(**texts).model_dump(mode="json", exclude_defaults=True)
    except ValidationError as error:
        problem = error.errors()[0]
        keys = problem["loc"][:1] or texts
        given = " ".join(f"{model}.{key}={texts[str(key)]}" for key in keys)
        raise InputError(f"--set {given}: {problem['msg'].removeprefix('Value error, ')}.") from None

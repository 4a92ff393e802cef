"""Pinned loss curves. Stored runs are reused by their spec, so a change to the numbers must change the spec.

If this fails and the change is meant, raise `specs.run.NUMERICS` and run the test twice: the first time pins them.
"""

import json
from pathlib import Path

import pytest
from helpers import run_for

from ctrbench.models.registry import model_names
from ctrbench.specs.run import NUMERICS

PINS = Path(__file__).with_name("pinned_curves.json")


@pytest.mark.parametrize("model", model_names())
def test_curves_are_those_of_this_numerics_version(tiny, tmp_path, model):
    epochs = run_for(tmp_path, tiny, model, epochs=2, batch=500, lr=0.002).record.epochs
    curve = [round(loss, 6) for epoch in epochs for loss in (epoch.train_logloss, epoch.valid_logloss)]
    pins = json.loads(PINS.read_text())
    if pins.get(model, [0])[0] != NUMERICS:
        lines = [
            f"  {json.dumps(name)}: {json.dumps(pin)}" for name, pin in (pins | {model: [NUMERICS, curve]}).items()
        ]
        PINS.write_text("{\n" + ",\n".join(sorted(lines)) + "\n}\n")
        pytest.fail(f"Pinned a new curve for {model}. Commit {PINS.name}.")
    assert curve == pytest.approx(pins[model][1], abs=1e-4)

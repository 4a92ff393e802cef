import json
import shutil
from dataclasses import dataclass

import pytest

from ctrbench import cli


@dataclass
class Done:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def ctrbench(tiny, tmp_path, monkeypatch, capsys):
    """Runs a command line in this process, in an empty folder whose ./data holds `tiny`."""
    shutil.copytree(tiny.folder, tmp_path / "data" / "tiny")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    for name in ("CTRBENCH_DATA", "CTRBENCH_RESULTS", "FORCE_COLOR"):
        monkeypatch.delenv(name, raising=False)

    def run(line):
        with pytest.raises(SystemExit) as stopped:
            cli.run(line.split())
        return Done(stopped.value.code, *capsys.readouterr())

    return run

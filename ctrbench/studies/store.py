"""Finished studies, each one JSON file under `<results>/studies/`."""

from pathlib import Path

from ctrbench.specs.errors import InputError, check_name
from ctrbench.specs.stored import read_json, write_json
from ctrbench.studies.result import STUDY_FORMAT, StudyResult


class StudyStore:
    def __init__(self, results: Path) -> None:
        self.folder = results / "studies"

    def save(self, result: StudyResult) -> Path:
        """Store a result under its name, replacing an earlier one."""
        path = self._path(result.name)
        write_json(path, result, STUDY_FORMAT)
        return path

    def names(self) -> list[str]:
        """The stored studies, newest first."""
        paths = sorted(self.folder.glob("[!.]*.json"), key=lambda path: path.stat().st_mtime_ns, reverse=True)
        return [path.stem for path in paths]

    def open(self, name: str) -> StudyResult:
        names = self.names()
        if not names:
            raise InputError(f"No study is stored in {self.folder}. Run one first, such as `ctrbench compare`.")
        return read_json(self._path(check_name("study", name, names)), StudyResult, STUDY_FORMAT)

    def _path(self, name: str) -> Path:
        return self.folder / f"{name}.json"

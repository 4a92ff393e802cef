"""The import directions of docs/architecture.md."""

import ast
from pathlib import Path

import pytest

import ctrbench

MAY_IMPORT = {
    "specs": set(),
    "kernels": set(),
    "evaluation": set(),
    "data": {"specs"},
    "models": {"specs", "kernels"},
    "training": {"specs", "kernels", "models", "evaluation"},
    "runs": {"specs", "models", "training"},
    "serving": {"specs", "data", "models", "evaluation", "training", "runs"},
    "studies": {"specs", "data", "models", "evaluation", "training", "runs"},
    "reporting": {"specs", "studies.result"},
}


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_a_package_imports_only_those_below_it(package):
    allowed = tuple(f"ctrbench.{name}" for name in {package, *MAY_IMPORT[package]})
    for path in (Path(ctrbench.__file__).parent / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                for name in node.names:
                    module = f"{node.module}.{name.name}" if isinstance(node, ast.ImportFrom) else name.name
                    assert not module.startswith("ctrbench") or module.startswith(allowed), f"{path} imports {module}"

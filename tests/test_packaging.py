import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.build import build_wheel

import pytest_ratchet

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_every_file_of_the_package_and_its_entry_points(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    with zipfile.ZipFile(tmp_path / build_wheel(str(tmp_path))) as wheel:
        names = set(wheel.namelist())
        entry_points = wheel.read(next(n for n in names if n.endswith("entry_points.txt"))).decode()
    files = (path for path in ROOT.glob("pytest_ratchet/**/*.*") if path.suffix != ".pyc")
    assert {path.relative_to(ROOT).as_posix() for path in files} <= names
    assert "pytest_ratchet/py.typed" in names
    assert "ratchet = pytest_ratchet.cli:main" in entry_points
    assert "ratchet = pytest_ratchet.plugin" in entry_points


def test_every_public_name_is_there_and_in_the_reference():
    reference = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    for name in pytest_ratchet.__all__:
        assert getattr(pytest_ratchet, name).__name__ == name
        assert f"`{name}`" in reference


def test_the_runtime_imports_no_test_library():
    code = (
        "import sys; from pytest_ratchet import Harness;"
        "print(sorted({'pytest', 'syrupy', 'hypothesis'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"

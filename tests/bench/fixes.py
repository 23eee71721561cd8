"""What `dlmend fix` and its store cost. The libraries here are stand-ins."""

import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

import measure as m
from measure import DLMEND, SHIM

ENTRIES = 200
TRANSACTION_FILES = 100_000
FILES_PER_PACKAGE = 500
# In a namespace where it is not root, whose rules would be the machine's.
FIX = ["unshare", "--map-user=1", "--map-group=1", DLMEND, "fix", "--yes"]


def fix(home: m.Variables, *arguments: str) -> None:
    m.run([*FIX, *arguments], home)


def create_environment(prefix: Path, package_count: int) -> list[str]:
    """Creates a venv that lacks a wheel's library, which a stand-in pip restores. Returns a job that loads it."""
    site = prefix / "lib/python{}.{}/site-packages".format(*sys.version_info)
    (site / "pip").mkdir(parents=True)
    (site / "pip/__init__.py").touch()
    (prefix / "bin").mkdir()
    (prefix / "bin/python").symlink_to(os.path.realpath(sys.executable))
    (prefix / "pyvenv.cfg").write_text(f"home = {os.path.dirname(os.path.realpath(sys.executable))}\n")
    for number in range(package_count):
        paths = [f"package{number}/part{index // 10}/module{index}.py" for index in range(FILES_PER_PACKAGE - 1)]
        paths.append(f"package{number}-1.0.dist-info/RECORD")
        for path in paths:
            (site / path).parent.mkdir(parents=True, exist_ok=True)
            (site / path).write_text("pass\n")
        (site / paths[-1]).write_text("".join(f"{path},,\n" for path in paths))
    library = site / "acme/libacme.so.1"
    original = m.library("wheel/libacme.so.1", "int acme;", "-Wl,-soname,libacme.so.1")
    plugin = m.library(f"{library.parent}/plugin.so", "", original, "-Wl,-rpath,$ORIGIN")
    (site / "acme-1.0.dist-info").mkdir()
    (site / "acme-1.0.dist-info/RECORD").write_text("acme/libacme.so.1,,\n")
    (site / "pip/__main__.py").write_text(
        f"import shutil, sys\n'--dry-run' in sys.argv or shutil.copy('{original}', '{library}')\n"
    )
    return [f"{prefix}/bin/python", "-c", f"import ctypes; ctypes.CDLL('{plugin}')"]


def transaction(home: m.Variables) -> None:
    def time_step(job: list[str]) -> Callable[[], float]:
        def run_once() -> float:
            took = m.wall([*FIX, "--", *job], home)()
            fix(home, "--undo")
            return took

        return run_once

    large = create_environment(Path("large").resolve(), TRANSACTION_FILES // FILES_PER_PACKAGE)
    empty = create_environment(Path("empty").resolve(), 0)
    os.sync()
    title = f"`fix` with pip's step among {TRANSACTION_FILES:,} files, beside an empty environment"
    m.subtract(title, 2e9, 5, time_step(large), time_step(empty))


def store() -> None:
    m.comparison_table()
    far = m.library("conda/pkgs/far-1.0-0/lib/libfar.so.1", "int far;", "-Wl,-soname,libfar.so.1")
    plugin = m.library("plugin/libplugin.so", "extern int far; int* p = &far;", far)
    home = {"HOME": os.path.abspath("home"), "MAMBA_ROOT_PREFIX": os.path.abspath("conda")}
    Path("home").mkdir()
    Path("others").mkdir()
    for number in range(1, ENTRIES):
        fix(home, shutil.copy(plugin, f"others/{number}.so"))

    def one_round() -> float:
        took = m.wall([*FIX, "--", *once], home)()
        fix(home, "--undo")
        return took

    once = ["./loads", "once", plugin]
    named = {"DLMEND_PATH": os.path.dirname(far)}
    m.subtract("`fix` with one step, beside one run of its job", 1e9, 9, one_round, m.wall(once, SHIM | named))
    fix(home, "--", *once)
    assert len(list(Path("home/.local/share/dlmend/store").glob("*/root"))) == ENTRIES
    sides = m.wall(once, SHIM | home), m.wall(once, SHIM | named)
    m.compare(f"a repair from a store of {ENTRIES} entries, beside `DLMEND_PATH`", 1.1, 601, *sides)
    script = ["bash", "-c", "for i in {1..200}; do ./loads once libm.so.6; done; :"]
    m.compare(
        "a script of 200 healthy starts, beside no rule", 1.1, 15, m.wall(script, SHIM | home), m.wall(script, SHIM)
    )
    transaction(home)
    noisy = ["sh", "-c", f"exec {' '.join(FIX)} -- head -c 2G /dev/zero >/dev/null"]
    peak = m.time_and_memory(noisy, home, 0, rounds=1)[1] / 1000
    m.row(
        "its peak memory, for a job that prints 2 GB", f"{peak:.0f} MB", "", "", m.budget(peak, 100, "{:.0f} MB".format)
    )

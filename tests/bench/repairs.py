"""What a repair of NVIDIA's own libraries costs. An old nvJitLink is first on the path."""

import os
import re
import shutil
import statistics
from pathlib import Path

import measure as m
from measure import DLMEND, SHIM, Side, Variables

INSTRUCTION_BUDGET = 5_490_000


def old_path() -> Variables:
    return {"LD_LIBRARY_PATH": os.environ["OLD_NVJITLINK"]}


def hand_fix(site: str) -> Variables:
    return {"LD_LIBRARY_PATH": f"{site}/nvidia/nvjitlink/lib:{os.environ['OLD_NVJITLINK']}"}


def python_of(site: str) -> list[str]:
    return [str(Path(site).parents[2] / "bin/python"), "-c"]


def resolver_instructions(command: list[str], variables: Variables) -> int:
    """A copy of the shim starts a script in place of its resolver, which runs the real one under callgrind."""
    tree = Path("counted").resolve()
    (tree / "bin").mkdir(parents=True)
    (tree / "lib").mkdir()
    shim = shutil.copy(SHIM["LD_PRELOAD"], tree / "lib")
    callgrind = f"{shutil.which('valgrind')} -q --tool=callgrind --callgrind-out-file='{tree}/callgrind.%p'"
    (tree / "bin/dlmend").write_text(f"#!/bin/sh\nunset LD_PRELOAD\nexec {callgrind} '{DLMEND}' \"$@\"\n")
    (tree / "bin/dlmend").chmod(0o755)
    m.run(command, variables | {"LD_PRELOAD": str(shim)})
    totals = (re.findall(r"^(?:summary|totals): (\d+)", each.read_text(), re.M) for each in tree.glob("callgrind.*"))
    return sum(int(each[0]) for each in totals)


def cusparse() -> None:
    m.comparison_table()
    site = os.environ["CUSPARSE"]
    file = f"{site}/nvidia/cusparse/lib/libcusparse.so.12"
    load = [*python_of(site), f"import ctypes; ctypes.CDLL('{file}')"]
    idle = [*python_of(site), "import ctypes; libc = ctypes.CDLL(None)"]
    failing = [*idle[:2], f"{idle[2]}; libc.dlopen(b'{file}', 2)"]
    ours, fixed, failed, nothing = m.interleave(
        61,
        m.wall(load, SHIM | old_path()),
        m.wall(load, hand_fix(site)),
        m.wall(failing, old_path()),
        m.wall(idle, old_path()),
    )
    m.ratio_row("Python loading cuSPARSE, beside the hand fix", 1.3, ours, fixed)
    least = [x + y - z for x, y, z in zip(fixed, failed, nothing, strict=True)]
    m.ratio_row("the least possible: the hand fix, and glibc's own failed load", None, least, fixed)

    count = resolver_instructions(load, SHIM | old_path())
    m.row("the resolver's instructions", f"{count:,}", "", "", m.budget(count, INSTRUCTION_BUDGET, "{:,.0f}".format))


def beside_pathfinder(site: str) -> None:
    def timed(statement: str, variables: Variables, before: str = "pass") -> Side:
        code = f"import ctypes, time; {before}; t = time.perf_counter_ns(); {statement}"
        return m.printed([*python_of(site), code + "; print(time.perf_counter_ns() - t)"], variables)

    finder, find = "from cuda.pathfinder import load_nvidia_dynamic_lib as find", "find('nvJitLink')"
    direct, ours, theirs, imported = map(
        statistics.median,
        m.interleave(
            21,
            timed(f"ctypes.CDLL('{site}/nvidia/nvjitlink/lib/libnvJitLink.so.12')", {}),
            timed("ctypes.CDLL('libnvJitLink.so.12')", SHIM),
            timed(f"{finder}; {find}", {}),
            timed(find, {}, before=finder),
        ),
    )
    for work, other, limit in (
        ("time added by finding a wheel's library, beside `cuda.pathfinder`", theirs, 0.2),
        ("the same, not counting the import of `cuda.pathfinder`", imported, None),
    ):
        added = ours - direct, other - direct
        ratio = added[0] / added[1]
        m.row(work, *map(m.duration, added), f"{ratio:.2f}×", m.budget(ratio, limit, "{:g}×".format))


def libtorch() -> None:
    m.comparison_table()
    site = os.environ["TORCH"]
    closure = f"{site}/torch/lib/libtorch_cuda.so"
    once = ["./loads", "once", closure]
    sides = m.printed(once, SHIM | old_path()), m.printed(once, hand_fix(site))
    m.subtract("repairing `libtorch_cuda.so`, beside the hand fix", 100e6, 11, *sides)
    # A child of the shim is charged its parent's peak, so the command makes the same plan instead.
    peak = m.time_and_memory([DLMEND, "check", closure], old_path(), 1, rounds=1)[1] / 1e3
    m.row("the resolver's peak memory for it", f"{peak:.0f} MB", "", "", m.budget(peak, 100, "{:g} MB".format))
    job = [*python_of(site), "import torch"]
    fixed = m.file_system_calls(job, SHIM | hand_fix(site))
    work = "file-system calls of `import torch` with one repair, beside the hand fix"
    m.count_row(work, fixed * 0.05, m.file_system_calls(job, SHIM | old_path()), fixed)
    commands = m.wall([DLMEND, "check", closure], {}), m.wall(["ldd", "-r", closure], {})
    m.compare("`dlmend check` on that closure, beside `ldd -r`", 0.2, 21, *commands)
    beside_pathfinder(site)

"""What dlmend costs a job that needs no repair."""

import os
import shutil
import statistics
from itertools import takewhile
from pathlib import Path

import measure as m
from measure import DLMEND, SHIM, Side, Variables

STARTS = 200
# A copy, since the system's own is never planned.
SCRIPT = ["bash", "-c", f"for i in {{1..{STARTS}}}; do $PWD/true; done; :"]

PROGRAMS = "cat chmod cp cut date df du env find grep head id ls mkdir mv sed sort tar tr wc"
VARIED_SCRIPT = ["bash", "-c", "; ".join(f"{each} --version" for each in PROGRAMS.split()) + "; :"]


def loads() -> None:
    m.comparison_table()
    tiny = m.library("own/libtiny.so", "int tiny;")
    for work, limit, arguments in (
        ("`dlopen` of a loaded name", 2, ["loaded", "100000", "libm.so.6"]),
        ("`dlopen` and `dlclose` of a loaded name", 2, ["reopen", "100000", "libm.so.6"]),
        ("fresh load by path", 1.1, ["fresh", "500", tiny]),
        ("fresh load through the caller's RUNPATH", 1.15, ["fresh", "500", "libtiny.so"]),
        ("repeated miss", 1.15, ["miss", "2000", "libcudart.so.99"]),
        ("a new process tries 300 paths that do not exist", 1.5, ["absent", "300", "/nowhere"]),
    ):
        m.compare(work, limit, 31, m.printed(["./loads", *arguments], SHIM), m.printed(["./loads", *arguments], {}))


def on_a_long_path() -> tuple[Variables, Variables]:
    """The shim, and an empty preload, each with ten entries on LD_LIBRARY_PATH."""
    path = {"LD_LIBRARY_PATH": m.empty_directories(Path("entries"), 10)}
    return SHIM | path, {"LD_PRELOAD": m.library("empty.so", "")} | path


def forget_verdicts() -> None:
    shutil.rmtree("state")
    os.mkdir("state", 0o700)


def calls_of_a_start(variables: Variables) -> tuple[float, float]:
    """The system calls of one of the script's children: before its execve, and in all."""
    by_process: dict[str, list[str]] = {}
    for pid, call in m.system_calls(SCRIPT, variables):
        by_process.setdefault(pid, []).append(call)
    children = [
        calls for calls in by_process.values() if any(call.startswith("execve(") and '/true"' in call for call in calls)
    ]
    before = [len(list(takewhile(lambda call: not call.startswith("execve("), calls))) for calls in children]
    return statistics.median(before), statistics.median(map(len, children))


def starts() -> None:
    m.comparison_table()
    ours, empty = on_a_long_path()
    shutil.copy("/bin/true", "true")
    stateless = ours | {"DLMEND_STATE": "off"}
    spawns = (m.printed(["./loads", "spawn", "100", each["LD_PRELOAD"]], {}) for each in (ours, empty))
    m.compare("process start, with no `LD_LIBRARY_PATH`", 1.05, 101, *spawns)
    Path("probe.c").write_text('#include <dlfcn.h>\nint main(void) { return !!dlopen("libnothing.so.1", RTLD_NOW); }')
    for work, limit, flags in (
        ("a process that makes one probe for an unclaimed name, with no `LD_LIBRARY_PATH`", 1.15, []),
        ("the same from a program with a RUNPATH, which takes two proxies", None, ["-Wl,-rpath,$ORIGIN"]),
    ):
        m.run(["cc", "-O2", "-o", "probe", "probe.c", "-ldl", *flags], {})
        probes = (m.printed(["./loads", "probe", "100", each["LD_PRELOAD"]], {}) for each in (ours, empty))
        m.compare(work, limit, 41, *probes)

    def on_a_new_node() -> float:
        forget_verdicts()
        return m.wall(VARIED_SCRIPT, ours)()

    work = f"a script that starts {len(PROGRAMS.split())} different system programs, with no kept verdict"
    m.compare(work, 2, 41, on_a_new_node, m.wall(VARIED_SCRIPT, empty))
    m.compare(f"a script of {STARTS} healthy starts", 1.1, 61, m.wall(SCRIPT, ours), m.wall(SCRIPT, empty))
    m.compare("the same with `DLMEND_STATE=off`", None, 5, m.wall(SCRIPT, stateless), m.wall(SCRIPT, empty))

    def per_start(side: Side) -> Side:
        return lambda: side() / STARTS

    sides = per_start(m.cpu(SCRIPT, stateless)), per_start(m.cpu(SCRIPT, empty))
    m.subtract("CPU time of a healthy start that is planned", 2e6, 5, *sides)
    path = {"LD_LIBRARY_PATH": ours["LD_LIBRARY_PATH"]}
    commands = m.cpu([DLMEND, "run", "--", "/bin/true"], path), m.cpu(["/bin/true"], empty)
    m.subtract("CPU time of `dlmend run -- /bin/true`", None, 61, *commands)
    (hook, whole), (plain, plain_whole) = calls_of_a_start(ours), calls_of_a_start(empty)
    m.count_row("system calls between `fork` and `execve`, with a kept verdict", 4, hook, plain)
    m.count_row("system calls in that child's whole life", None, whole, plain_whole)


def build() -> None:
    """This project's shim, from a configured tree, with make and one job."""
    m.comparison_table()
    m.run(["cmake", "-S", os.environ["REPOSITORY"], "-B", "configured", "-DBUILD_TESTING=OFF"], {})
    shutil.copytree("configured", "clean", symlinks=True)

    def side(variables: Variables) -> Side:
        def measure() -> float:
            shutil.rmtree("configured")
            shutil.copytree("clean", "configured", symlinks=True)
            forget_verdicts()
            return m.wall(["cmake", "--build", "configured", "--target", "dlmend_shim"], variables)()

        return measure

    m.compare("building this project's shim", 1.02, 3, *map(side, on_a_long_path()))


def torch() -> None:
    m.comparison_table()
    python = [str(Path(os.environ["TORCH"]).parents[2] / "bin/python"), "-c"]
    job = [*python, "import torch"]
    m.compare("healthy `import torch`", 1.01, 11, m.wall(job, SHIM), m.wall(job, {}))
    resident = [*python, "import torch; print(open('/proc/self/statm').read())"]
    ours, theirs = (m.printed(resident, each, 1)() * os.sysconf("SC_PAGE_SIZE") / 1e6 for each in (SHIM, {}))
    limit = m.budget(ours - theirs, 1, "{:g} MB more".format)
    m.row("its resident memory", f"{ours:.1f} MB", f"{theirs:.1f} MB", f"{ours - theirs:.2f} MB more", limit)
    whole = m.file_system_calls(job, {})
    m.count_row("its file-system calls", whole * 0.05, m.file_system_calls(job, SHIM), whole)

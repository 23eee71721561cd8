"""For random environments, steps, kills and later changes by the user, `dlmend fix` and then `--undo` leave the
environment byte for byte as it would have been without them, or `--undo` refuses and changes nothing.

    undo_property.py DLMEND LIBCUDART FIRST_SEED SEED_COUNT

The manager is a stand-in. It must run as root of a namespace whose /etc and /var/lib are private.
"""

import collections
import fcntl
import json
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

from stand_in_pip import run_operation

DLMEND, LIBCUDART = sys.argv[1:3]
STEP_WHEEL = "nvidia_cuda_runtime_cu12"
LIBRARY = "nvidia/cuda_runtime/lib/libcudart.so.12"
SITE_PATH = "lib/python{}.{}/site-packages".format(*sys.version_info)
RULES, DATA = Path("/etc/dlmend/rules"), Path("/var/lib/dlmend")
FILE_NAMES = ["__init__.py", "core.py", "sub/deep/x.py", "a b,c.txt", "é\n.dat", "__pycache__/core.cpython-311.pyc"]
# The system calls at which strace kills dlmend, with about how often a run makes each.
KILL_POINTS = {"rename": 6, "unlink": 14, "mkdir": 14, "fsync": 4, "rmdir": 4, "linkat": 4, "wait4": 5}


def read_tree(root):
    return {
        path.relative_to(root): (
            path.lstat().st_mode,
            os.readlink(path) if path.is_symlink() else path.read_bytes() if path.is_file() else None,
        )
        for path in root.rglob("*")
    }


class Environment:
    def __init__(self, root):
        self.root, self.site = root, root / SITE_PATH
        (self.site / "pip").mkdir(parents=True)
        shutil.copy(Path(__file__).with_name("stand_in_pip.py"), self.site / "pip/__main__.py")
        (self.site / "pip/__init__.py").touch()
        (root / "bin").mkdir()
        (root / "bin/python").symlink_to(sys.executable)
        (root / "pyvenv.cfg").write_text("home = /usr/bin\n")

    def resolve_paths(self, operations):
        return [
            [verb, *([os.path.normpath(self.site / rest[0]), *rest[1:]] if rest else [])] for verb, *rest in operations
        ]

    def apply_operations(self, operations):
        for operation in self.resolve_paths(operations):
            run_operation(*operation)


def plan_installation(generator, name, version, files=(), requires=(), is_egg=False):
    """Returns the operations that install a package with some random files besides `files`."""
    names = [each for each in generator.sample(FILE_NAMES, generator.randint(1, 5)) if "\n" not in each]
    contents = {f"{name}/{each}": f"{name} {version} {generator.random()}" for each in ["core.py", *names]} | dict(
        files
    )
    if generator.random() < 0.4:
        contents[generator.choice([f"../../../bin/{name}", f"../../../{name}-data/file"])] = version
    if is_egg:
        listing = "".join(f"../{path}\n" for path in contents)
        contents[f"{name}-{version}.egg-info/PKG-INFO"] = f"Name: {name}\n"
        contents[f"{name}-{version}.egg-info/installed-files.txt"] = listing
    else:
        info = f"{name}-{version}.dist-info"
        contents[f"{info}/METADATA"] = f"Name: {name}\n" + "".join(f"Requires-Dist: {each}\n" for each in requires)
        contents[f"{info}/RECORD"] = "".join(f'"{path}",,\n' for path in [*contents, f"{info}/RECORD"])
    return [["write", path, text, generator.choice([0o644, 0o755, 0o600])] for path, text in contents.items()]


def plan_removal(installation):
    return [["remove", path] for _, path, *_ in installation]


class Scenario:
    """`actual` gets the step and its undo. `expected` gets only what the user does."""

    def __init__(self, seed, directory):
        self.generator = random.Random(seed)
        self.actual, self.expected = Environment(directory / "actual"), Environment(directory / "expected")
        self.operations_file = directory / "operations.json"
        self.packages = {}
        self.must_refuse = False
        self.old_wheel = None

    def apply_to_both(self, operations):
        self.actual.apply_operations(operations)
        self.expected.apply_operations(operations)

    def populate_environments(self):
        generator = self.generator
        for name in ["alpha", "beta", "gamma"][: generator.randint(1, 3)]:
            self.packages[name] = plan_installation(generator, name, "1.0", is_egg=generator.random() < 0.3)
            self.apply_to_both(self.packages[name])
        self.apply_to_both([["write", f"unlisted/{each}", "data"] for each in generator.sample(FILE_NAMES, 2)])
        if generator.random() < 0.5:  # its library was deleted, and a module patched
            self.old_wheel = plan_installation(generator, STEP_WHEEL, "12.4", {LIBRARY: ""})
            self.apply_to_both([*self.old_wheel, ["remove", LIBRARY], ["overwrite", f"{STEP_WHEEL}/core.py", "patch"]])
        elif generator.random() < 0.5:  # a local build, which the wheel overwrites
            self.apply_to_both([["write", f"{STEP_WHEEL}/core.py", "local build"]])

    def plan_step(self):
        """Returns the manager's operations, and whether it does only what it was asked to."""
        generator = self.generator
        requires = ["dependency"] if generator.random() < 0.5 else []
        operations = plan_installation(generator, "dependency", "1.0") if requires else []
        if self.old_wheel and generator.random() < 0.5:
            operations.append(["overwrite", f"{STEP_WHEEL}/core.py", "in place"])
        operations += plan_removal(self.old_wheel or [])
        library = {LIBRARY: Path(LIBCUDART).read_bytes().decode("latin-1")}
        operations += plan_installation(generator, STEP_WHEEL, "12.4", library, requires)
        other = generator.choice(list(self.packages))
        excesses = [
            plan_removal(self.packages[other]),
            plan_removal(self.packages[other]) + plan_installation(generator, other, "2.0"),
            plan_installation(generator, "stranger", "1.0"),
            [["write", f"{other}/core.py", "another package's"]],
        ]
        excess = generator.choice(excesses) if generator.random() < 0.25 else []
        return operations + excess, not excess

    def run_dlmend(self, *arguments, is_killed=False):
        prefix = []
        if is_killed:
            call = self.generator.choice(list(KILL_POINTS))
            injection = f"inject=/^{call}:signal=KILL:when={self.generator.randint(1, KILL_POINTS[call])}"
            # LeakSanitizer cannot run under ptrace.
            prefix = ["strace", "-o", "/dev/null", "-e", injection, "-E", "ASAN_OPTIONS=detect_leaks=0"]
        variables = os.environ | {"OPERATIONS": str(self.operations_file), "PATH": f"{self.actual.root}/bin:/usr/bin"}
        result = subprocess.run([*prefix, DLMEND, "fix", *arguments], env=variables, capture_output=True, text=True)
        print(*prefix, *arguments, result.returncode, result.stderr, file=sys.stderr)
        if (DATA / "store/.lock").exists():  # a manager may outlive dlmend
            with open(DATA / "store/.lock") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
        return result.returncode

    def make_later_changes(self, has_step):
        generator = self.generator
        other = generator.choice(list(self.packages))
        changes = generator.sample(["install", "upgrade", "edit", "data", "import"], 2)
        changes.append(generator.choice(["depend", "patch", "recreate", *[None] * 5]))
        print("later changes:", changes, file=sys.stderr)
        if "install" in changes:
            self.apply_to_both(plan_installation(generator, "later", "1.0"))
        if "edit" in changes:
            self.apply_to_both([["overwrite", f"{other}/core.py", "edited"]] if self.is_intact(other) else [])
        if "upgrade" in changes and self.is_intact(other):
            self.apply_to_both(plan_removal(self.packages[other]) + plan_installation(generator, other, "3.0"))
        if "data" in changes:
            self.apply_to_both([["write", "results/table.csv", "1,2"]])
        if not has_step:
            return
        if "import" in changes:
            self.actual.apply_operations([["write", f"{STEP_WHEEL}/__pycache__/core.cpython-399.pyc", "compiled"]])
        if "depend" in changes:
            self.apply_to_both(plan_installation(generator, "dependent", "1.0", requires=[STEP_WHEEL]))
            self.must_refuse |= self.old_wheel is None
        if "patch" in changes:
            self.actual.apply_operations([["overwrite", f"{STEP_WHEEL}/core.py", "a later patch"]])
        if "recreate" in changes:
            root = self.actual.root
            shutil.copytree(root, root.with_name("new"), symlinks=True, copy_function=shutil.copy)
            shutil.rmtree(root)
            root.with_name("new").rename(root)
        self.must_refuse |= "patch" in changes or "recreate" in changes

    def is_intact(self, name):
        """Whether a manager that was killed has left this package as it was."""
        paths = [each.site / name / "core.py" for each in (self.actual, self.expected)]
        return paths[0].exists() and paths[0].read_bytes() == paths[1].read_bytes()

    def assert_restored(self):
        actual, expected = read_tree(self.actual.root), read_tree(self.expected.root)
        assert actual == expected, sorted({path for path, _ in actual.items() ^ expected.items()})

    def run(self):
        """Returns the name of the outcome."""
        generator = self.generator
        self.populate_environments()
        operations, is_exact = self.plan_step()
        fault = generator.choice([None] * 4 + ["fail", "kill_parent", "kill_all", "kill_anywhere", "kill_anywhere"])
        if fault in ("fail", "kill_parent", "kill_all"):
            operations.insert(generator.randint(0, len(operations)), [fault])
        self.operations_file.write_text(json.dumps(self.actual.resolve_paths(operations)))
        job = ["--yes", "--", "python", "-c", "import ctypes; ctypes.CDLL('libcudart.so.12')"]
        status = self.run_dlmend(*job, is_killed=fault == "kill_anywhere")
        if status >= 0:
            assert status == (0 if is_exact and fault != "fail" else 1), status
        if not any(RULES.glob("*.toml")):
            assert status != 0
            self.assert_restored()
            return "rolled back" if status > 0 else "killed outside the step"

        if fault is None or generator.random() < 0.5:
            self.make_later_changes(has_step=status == 0)
        before_undo = read_tree(self.actual.root)
        undo_status = self.run_dlmend("--undo", is_killed=generator.random() < 0.4)
        if undo_status < 0:
            undo_status = self.run_dlmend("--undo") if any(RULES.glob("*.toml")) else 0
        if undo_status != 0:
            assert undo_status == 1 and read_tree(self.actual.root) == before_undo
            assert self.must_refuse or fault == "kill_all" or not is_exact, "it refused for no reason"
            return "refused"
        assert not self.must_refuse
        self.assert_restored()
        return "undone" if status == 0 else "undone after a kill"


outcomes = collections.Counter()
for seed in range(int(sys.argv[3]), int(sys.argv[3]) + int(sys.argv[4])):
    directory = Path("scenario").resolve()
    if DATA.is_symlink():
        DATA.unlink()
    for each in (directory, RULES, DATA):
        shutil.rmtree(each, ignore_errors=True)
    if seed % 2 == 0:  # the store is in the environment's file system
        (directory / "data").mkdir(parents=True)
        DATA.symlink_to(directory / "data")
    print("seed", seed, file=sys.stderr)
    outcomes[Scenario(seed, directory).run()] += 1
print(json.dumps(outcomes))

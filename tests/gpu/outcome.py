"""What a job prints, for tests/gpu/run to compare."""

import hashlib
import os
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path


def result(name: str, on_gpu: Sequence[complex], on_cpu: Sequence[complex]) -> None:
    """Holds the values against the CPU's, and prints a digest that tells if any bit of them changes."""
    tolerance = 1e-4 * max(map(abs, on_cpu))
    if len(on_gpu) != len(on_cpu) or not all(abs(value - on_cpu[i]) <= tolerance for i, value in enumerate(on_gpu)):
        raise ArithmeticError(f"{name}: the GPU has {on_gpu[:8]}..., and the CPU {on_cpu[:8]}...")
    print("result", name, hashlib.sha256(repr(on_gpu).encode()).hexdigest()[:16])


def mapped() -> None:
    """Lists the shared objects, but for those that were compiled in this run."""
    temporary = os.path.realpath(tempfile.gettempdir()) + "/"
    paths = re.findall(r" (/.*\.so(?:\.[^/\s]*)?)$", Path("/proc/self/maps").read_text(), re.MULTILINE)
    for path in sorted(set(paths)):
        if not path.startswith((temporary, "/memfd:")):
            print("shim" if path.endswith("/libdlmend.so") else "mapped", path)

"""Prints a table for each group that is named in the arguments. `run` starts it."""

import os
import sys
import tempfile
import time
from pathlib import Path

import fixes
import healthy
import measure
import repairs
import scale

GROUPS = {
    "loads": healthy.loads,
    "starts": healthy.starts,
    "build": healthy.build,
    "torch": healthy.torch,
    "cusparse": repairs.cusparse,
    "libtorch": repairs.libtorch,
    "index": scale.index,
    "diagnosis": scale.diagnosis,
    "store": fixes.store,
    "growth": scale.growth,
}


def main() -> int:
    source = str(Path(__file__).resolve().with_name("loads.c"))
    status = 0
    with tempfile.TemporaryDirectory(prefix="dlmend-bench-") as work:
        os.chdir(work)
        os.mkdir("state", 0o700)
        measure.run(["cc", "-O2", "-o", "loads", source, "-ldl", "-Wl,--enable-new-dtags,-rpath,$ORIGIN/own"], {})
        for name in sys.argv[1:]:
            print(f"\n`{name}`\n", flush=True)
            start = time.monotonic()
            try:
                GROUPS[name]()
            except measure.CommandFailed as failure:
                print(f"{name} is incomplete: {failure}", file=sys.stderr)
                status = 1
            print(f"({name} took {time.monotonic() - start:.0f} s)", file=sys.stderr)
    return status


sys.exit(main())

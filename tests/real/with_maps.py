"""Runs the code in its argument, then lists the mapped libraries, dlmend's own aside."""

import sys
from pathlib import Path

exec(sys.argv[1])

paths = {line[line.index("/") :] for line in Path("/proc/self/maps").read_text().splitlines() if ".so" in line}
for path in sorted(paths):
    if not path.endswith("/libdlmend.so"):
        print("mapped", path)

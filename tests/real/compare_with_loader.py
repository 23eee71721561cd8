"""Holds `dlmend check` against the real loader, for every shared object below a directory.

`ld.so --list` is the oracle for the chosen files, and `ldd -r` for the undefined symbols.
"""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

DLMEND, DIRECTORY = sys.argv[1:]
ENVIRONMENT = {"PATH": "/usr/bin:/bin"}


def run(*command, **variables):
    return subprocess.run(
        command, env=ENVIRONMENT | variables, capture_output=True, text=True, errors="replace", check=False
    )


LOADER = re.search(r"^\s*(/\S+/ld-linux\S+)", run("ldd", "/bin/true").stdout, re.MULTILINE)[1]
LIBC = re.search(r"libc\.so\.6 => (\S+)", run("ldd", "/bin/true").stdout)[1]


def is_shared_object(path):
    if path.is_symlink() or not path.is_file() or not re.search(r"\.so(\.|$)", path.name):
        return False
    with path.open("rb") as file, open(LIBC, "rb") as libc:
        header = file.read(20)
        return header[:6] == b"\x7fELF\x02\x01" and header[16:] == libc.read(20)[16:]


def real(paths):
    """Whatever calls dlopen has these two already, so they are not part of the question."""
    return {os.path.realpath(path) for path in paths} - {os.path.realpath(LOADER), os.path.realpath(LIBC)}


def compare(path):
    """Returns whether it loads, how many files were compared, and any disagreement."""
    (predicted,) = json.loads(run(DLMEND, "check", "--json", str(path)).stdout)["results"]
    objects = predicted["objects"][1:]
    listed = run(LOADER, "--list", str(path))
    traced = run("ldd", "-r", str(path), LD_PRELOAD=LIBC)
    text = traced.stdout + traced.stderr

    files = real(re.findall(r"^\t(?:\S+ => )?(/.*) \(0x", listed.stdout or text, re.MULTILINE))
    ours = real(each["path"] for each in objects if each["path"])
    missing = set(re.findall(r"^\t(\S+) => not found", text, re.MULTILINE))
    if missing:  # ldd goes on looking for a name that has failed once; the loader does not
        agree = missing == {each["name"] for each in objects if not each["path"]} and ours <= files
        return False, len(ours), None if agree else f"{path}: missing {missing}, files {files ^ ours}"
    if files != ours or any(each["problem"] for each in objects):
        return False, len(ours), f"{path}: files {files ^ ours}"

    versions = set(re.findall(r"version `(.*?)' not found", text))
    symbols = versions or set(re.findall(r"^undefined symbol: ([^\s,]+)", text, re.MULTILINE))
    unresolved = {each["symbol"] or each["version"] for each in predicted["unresolved"]}
    return not symbols, len(ours), None if symbols == unresolved else f"{path}: symbols {symbols ^ unresolved}"


def main():
    paths = sorted(filter(is_shared_object, Path(DIRECTORY).rglob("*")))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(compare, paths))
    disagreements = [complaint for _, _, complaint in results if complaint]
    loading = sum(loads for loads, _, _ in results)
    print(
        f"{len(paths)} shared objects ({loading} load alone, {len(paths) - loading} do not), "
        f"{sum(count for _, count, _ in results)} chosen files, {len(disagreements)} disagreements"
    )
    sys.exit("\n".join(disagreements) or (None if paths else "no shared object"))


main()

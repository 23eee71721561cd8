"""A stand-in for pip's __main__. An installation runs the operations in $OPERATIONS, a JSON file."""

import json
import os
import signal
import sys
from pathlib import Path


def list_children(pid):
    return [int(each) for each in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def run_operation(verb, path="", text="", mode=0o644):
    path = Path(path)
    if verb == "write":  # as pip does: a new file in place of the old one
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.write_bytes(text.encode("latin-1"))
        path.chmod(mode)
    elif verb == "overwrite":  # as uv's copy mode does
        path.write_text(text)
    elif verb == "remove":
        path.unlink(missing_ok=True)
        while path.parent.name != "site-packages" and path.parent.is_dir() and not any(path.parent.iterdir()):
            path = path.parent
            path.rmdir()
    elif verb == "fail":
        sys.exit(1)
    elif verb == "kill_parent":
        os.kill(os.getppid(), signal.SIGKILL)
    elif verb == "kill_all":  # as the end of a Slurm job does
        parent = os.getppid()
        for pid in [*(each for each in list_children(parent) if each != os.getpid()), parent, os.getpid()]:
            os.kill(pid, signal.SIGKILL)


if __name__ == "__main__" and "--dry-run" not in sys.argv:
    if "--target" in sys.argv:  # a download for the store
        sys.exit(1)
    for operation in json.loads(Path(os.environ["OPERATIONS"]).read_text()):
        run_operation(*operation)

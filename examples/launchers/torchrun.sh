#!/bin/sh
# Two workers on this node, with a log for each: torchrun.sh train.py
logs=$(mktemp -d "$PWD/dlmend-logs.XXXXXX")
export DLMEND_JSON="$logs/rank%r.jsonl"

# Outside torchrun, which imports torch itself and may need the same repair.
dlmend run -- torchrun --standalone --nproc-per-node 2 "$@"
status=$?

dlmend report "$logs"
exit $status

# shellcheck shell=bash
# One fault, put to the job's log, `check FILE`, `check DIR`, `explain` and `doctor`.
# shellcheck source=tests/e2e/machines.sh
source "$KIT/machines.sh"

# Each fault lies under the library with which PyTorch begins, since doctor looks only at frameworks.
framework() {
  system_is debian 12
  in_venv "$T/env"
  FILE=$SITE/torch/lib/libtorch_global_deps.so
  package torch 'import ctypes' "ctypes.CDLL('$FILE')"
}

# all_agree SEVERITY PATTERN: on the severity, and on a first command that matches.
all_agree() {
  capture bare python -c 'import torch'
  capture job LD_PRELOAD="$SHIM" DLMEND_MODE=report DLMEND_JSON="$T/log.json" python -c 'import torch'
  capture file "$DLMEND" check --json "$FILE"
  capture tree "$DLMEND" check --json "$SITE"
  capture explain "$DLMEND" explain --json bare.err
  capture doctor "$DLMEND" doctor --json --python env
  holds /usr/bin/python3 - "$@" <<'END'
import json, re, sys
def output(name):
    return json.loads(open(name + ".out").read().rsplit("exit", 1)[0])
def of_record(record):
    return record["severity"], (record["cure"] + record["fix"] + [""])[0]
def of_causes(causes):
    exports = [help for each in causes for help in each["help"] if help.startswith("export ")]
    return causes[0]["severity"], ([each["cure"] for each in causes if each["cure"]] + exports + [""])[0]
verdicts = {
    "log": of_record(json.loads(open("log.json").readlines()[-1])),
    "check FILE": of_record(output("file")["results"][0]),
    "check DIR": of_record(output("tree")["results"][0]["problems"][0]),
    "explain": of_causes(output("explain")["causes"]),
    "doctor": of_causes(output("doctor")["hazards"]),
}
assert len(set(verdicts.values())) == 1, verdicts
assert verdicts["log"][0] == sys.argv[1] and re.search(sys.argv[2], verdicts["log"][1]), verdicts
END
}

case_libraries_of_the_system() {
  framework
  uninstall libGL libgomp
  wants "$FILE" libGL.so.1 libgomp.so.1
  all_agree error 'apt-get install -y libgl1 libgomp1$'
}

case_requirement_that_is_unmet() {
  framework
  wants "$FILE" libcudnn.so.9
  wheel torch 2.6.0 torch 'Requires-Dist: nvidia-cudnn-cu12==9.1.0.70'
  all_agree error 'pip install nvidia-cudnn-cu12==9.1.0.70$'
}

case_file_that_is_damaged() {
  framework
  gives "$SITE/torch/lib/libpart.so" part 1
  uses "$FILE" entry part "$SITE/torch/lib/libpart.so" "$(rpath '$ORIGIN')"
  wheel torch 2.6.0 torch
  : >"$SITE/torch/lib/libpart.so"
  all_agree error 'force-reinstall --no-deps torch==2.6.0$'
}

case_symbol_that_is_undefined() {
  framework
  gives "$SITE/engine/libengine.so.1" engine_new 1
  uses "$FILE" entry engine_new "$SITE/engine/libengine.so.1" "$(rpath '$ORIGIN/../../engine')"
  gives "$SITE/engine/libengine.so.1" engine_old 1
  wheel engine 1.0 engine
  wheel torch 2.6.0 torch 'Requires-Dist: engine==2.0'
  all_agree error 'pip install engine==2.0$'
}

case_version_that_is_missing() {
  framework
  gives .link/libm.so.6 future 0 "$(version GLIBC_2.99)" -nostdlib
  uses "$FILE" entry future .link/libm.so.6
  all_agree error '^$'
}

case_library_off_the_path() {
  framework
  gives /usr/local/cuda/lib64/libcudart.so.12 cudart 12
  uses "$FILE" entry cudart /usr/local/cuda/lib64/libcudart.so.12
  all_agree error '^export LD_LIBRARY_PATH=/usr/local/cuda/lib64'
}

case_wrong_copy_comes_first() {
  framework
  gives /usr/local/cuda/lib64/libnvJitLink.so.12 jit_new 1
  gives old/libnvJitLink.so.12 jit_old 1
  uses "$FILE" entry jit_new /usr/local/cuda/lib64/libnvJitLink.so.12
  with LD_LIBRARY_PATH="$T/old"
  all_agree error '^export LD_LIBRARY_PATH=/usr/local/cuda/lib64'
}

case_back_end_that_programs_do_without() {
  framework
  wants "$SITE/torio/libtorio_ffmpeg6.so" libavutil.so.99
  untouched 1 "$LOAD" open "$SITE/torio/libtorio_ffmpeg6.so"
  cli 0 check --strict "$SITE"
  cli 0 explain bare.out
  says 'note\[harmless\]'
  explains 0 'probing: libsvml.so: cannot open shared object file: No such file or directory'
  cli 0 doctor --python env
}

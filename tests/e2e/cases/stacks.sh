# shellcheck shell=bash disable=SC2016
# dlmend run: who gets a stack's variables and search paths, and that they hide nothing.
# shellcheck source=tests/e2e/machines.sh
source "$KIT/machines.sh"
VIA=run
TOOLKIT=/usr/local/Ascend/ascend-toolkit

# An Ascend node as under docker exec, where nothing has sourced set_env.sh.
ascend_node() {
  local before=("${SETTINGS[@]}")
  cann 8.1.RC1
  SETTINGS=("${before[@]}")
  gives "$CANN/libgraph.so" ge_graph 0
  script $TOOLKIT/latest/python/site-packages/te.py 'who = "the toolkit"'
  script $TOOLKIT/latest/bin/atc '#!/bin/sh' 'echo "atc with $PYTHONPATH"'
}
with_torch_npu() {
  in_venv "$T/env"
  torch_with 2.5.1 c10
  torch_npu_at 2.5.1
}
# A program that uses CANN, and prints these variables.
shows() {
  program "$1" "#include <stdlib.h>
    int main(int argc, char **argv) { while (*++argv) printf(\"%s=%s\\n\", *argv, getenv(*argv)); }" "$2"
}

case_other_programs_get_only_the_stacks_own_variables() {
  native
  ascend_node
  with DLMEND_JSON="$T/log.jsonl"
  untouched 0 /bin/true
  untouched 0 sh -c 'echo "$PATH $LD_LIBRARY_PATH $PYTHONPATH $TOOLCHAIN_HOME"; /usr/bin/python3 -c "import os; print(os.getenv(\"PYTHONPATH\"))"'
  holds test ! -e log.jsonl
  cli 0 run -- "$LOAD" env ASCEND_OPP_PATH
  says "^ASCEND_OPP_PATH=$TOOLKIT/latest/opp$"
}

case_torch_npu_from_a_script_gets_it_all_and_so_do_its_children() {
  ascend_node
  with_torch_npu
  script job.py 'import os, subprocess, te, torch_npu' 'print(te.who, os.environ["TOOLCHAIN_HOME"], flush=True)' 'subprocess.run("atc")'
  script job.sh '#!/bin/sh' 'set -e' 'python job.py' 'echo "then ${PYTHONPATH-nothing}"'
  cli 0 run -- ./job.sh
  says "^the toolkit $TOOLKIT/latest/toolkit$"
  says "^atc with $TOOLKIT/latest/python/site-packages$"
  says '^then nothing$'
  says '^dlmend.*Ascend CANN'
}

case_what_a_script_captures_stays_clean() {
  ascend_node
  with_torch_npu
  untouched 0 sh -c 'echo "[$(python --version 2>&1)]"'
}

case_environments_own_module_is_not_hidden() {
  ascend_node
  with_torch_npu
  package te 'who = "the environment"'
  cli 0 run -- python -c 'import te, torch_npu; print(te.who)'
  says '^the environment$'
  says "would hide $SITE/te"
}

case_child_keeps_its_own_library() {
  ascend_node
  with_torch_npu
  gives app/lib/libgraph.so shortest_path 12
  runs app/bin/route shortest_path app/lib/libgraph.so "$(runpath '$ORIGIN/../lib')"
  cli 0 run -- python -c 'import subprocess; subprocess.run("app/bin/route", check=True)'
  says '^12$'
}

case_program_keeps_the_release_that_it_was_linked_to() {
  ascend_node
  gives $TOOLKIT/7.0/lib64/libascendcl.so aclInit 70
  runs infer aclInit $TOOLKIT/7.0/lib64/libascendcl.so "$(runpath $TOOLKIT/7.0/lib64)"
  cli 0 run -- ./infer
  says '^70$'
}

case_stacks_own_tool_is_found() {
  native
  ascend_node
  cli 0 run -- atc
  says "^atc with $TOOLKIT/latest/python/site-packages$"
}

case_paths_go_after_the_users_and_before_stubs() {
  local cann=/usr/local/Ascend/cann-8.5.0
  gives $cann/lib64/libascendcl.so acl 1
  gives $cann/devlib/libascendcl.so acl 0
  mkdir -p $cann/python/site-packages
  shows user $cann/lib64/libascendcl.so
  with LD_LIBRARY_PATH=/users/own:$cann/devlib
  cli 0 run -- ./user LD_LIBRARY_PATH PYTHONPATH
  says "^LD_LIBRARY_PATH=/users/own:$cann/lib64:$cann/devlib$"
  says "^PYTHONPATH=$cann/python/site-packages$"
}

case_release_on_the_path_is_the_one_exported() {
  gives $TOOLKIT/8.0.0/lib64/libascendcl.so acl 80
  gives $TOOLKIT/latest/lib64/libascendcl.so acl 82
  shows user $TOOLKIT/latest/lib64/libascendcl.so
  with LD_LIBRARY_PATH=$TOOLKIT/8.0.0/lib64
  cli 0 run -- ./user LD_LIBRARY_PATH ASCEND_HOME_PATH
  says "^LD_LIBRARY_PATH=$TOOLKIT/8.0.0/lib64$"
  says "^ASCEND_HOME_PATH=$TOOLKIT/8.0.0$"
}

case_variables_follow_the_one_that_is_set() {
  gives $TOOLKIT/8.0.0/lib64/libascendcl.so acl 80
  gives $TOOLKIT/latest/lib64/libascendcl.so acl 82
  mkdir $TOOLKIT/8.0.0/bin
  shows user $TOOLKIT/latest/lib64/libascendcl.so
  with ASCEND_HOME_PATH=$TOOLKIT/8.0.0 LD_LIBRARY_PATH=$TOOLKIT/latest/lib64
  cli 0 run -- ./user ASCEND_OPP_PATH
  says "^ASCEND_OPP_PATH=$TOOLKIT/8.0.0/opp$"
  says 'export PATH="\$\{PATH:\+\$PATH:\}"/usr/local/Ascend'
}

# Triton looks for the driver in LD_LIBRARY_PATH, without dlopen.
case_triton_sees_the_drivers_directory_and_ld_so_does_not() {
  gpu_node
  gives /usr/local/nvidia/lib64/libz.so.1 other_zlib 1
  in_venv "$T/env"
  local show='import os; print(os.getenv("LD_LIBRARY_PATH"), flush=True)'
  untouched 0 python -c "$show"
  package triton "$show"
  SONAME=libcuda.so.1 gives app/compat/libcuda.so.570.86.10 cuInit 570 -lm
  ln -s libcuda.so.570.86.10 app/compat/libcuda.so.1
  uses app/ext.so entry cuInit app/compat/libcuda.so.1 "$(runpath '$ORIGIN/compat')"
  cli 0 run -- python -c 'import triton, ctypes, subprocess, sys
print("python", ctypes.CDLL("app/ext.so").entry(), flush=True)
subprocess.run([sys.argv[1], "open", "app/ext.so", "call", "entry", "env", "LD_LIBRARY_PATH"])' "$LOAD"
  says '^/usr/local/nvidia/lib64$'
  says '^python 570$'
  says '^entry = 570$'
  says '^LD_LIBRARY_PATH=/usr/local/nvidia/lib64$'
}

case_child_in_another_environment_keeps_its_module() {
  ascend_node
  in_venv "$T/other"
  package te 'who = "the other environment"'
  with_torch_npu
  cli 0 run -- python -c 'import subprocess; subprocess.run(["other/bin/python", "-c", "import te; print(te.who)"])'
  says '^the other environment$'
}

case_wheel_keeps_its_own_library() {
  ascend_node
  with_torch_npu
  gives "$SITE/routes/libs/libgraph.so" shortest_path 12
  extension "$SITE/routes/_core.$TAG" shortest_path "$SITE/routes/libs/libgraph.so" "$(runpath '$ORIGIN/libs')"
  wheel routes 1.0 routes
  cli 0 run -- python -c 'import routes._core, torch_npu'
  says '^_core: 12$'
}

case_childs_plugin_keeps_its_own_library() {
  ascend_node
  with_torch_npu
  gives app/libgraph.so shortest_path 12
  uses app/ext.so entry shortest_path app/libgraph.so "$(runpath '$ORIGIN')"
  log_json
  cli 0 run -- python -c 'import subprocess, sys; subprocess.run(sys.argv[1:])' "$LOAD" open app/ext.so call entry
  says '^entry = 12$'
  assert_log '{f["fault"] for record in records for f in record["findings"]} == {"no-environment"}'
}

case_child_without_the_shim_keeps_its_own_driver() {
  gpu_node
  in_venv "$T/env"
  package triton ''
  gives app/compat/libcuda.so.1 cuInit 570 -lm
  uses app/ext.so entry cuInit app/compat/libcuda.so.1 "$(runpath '$ORIGIN/compat')"
  cli 0 run -- python -c 'import os, subprocess, sys; del os.environ["LD_PRELOAD"]; subprocess.run(sys.argv[1:])' \
    "$LOAD" open app/ext.so call entry
  says '^entry = 570$'
}

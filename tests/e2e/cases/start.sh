# shellcheck shell=bash
# dlmend run: the failures that no preloaded code can see or undo.
VIA=run

broken_program() {
  DRIVER=/usr/local/Ascend/driver/lib64/driver
  SONAME='' gives $DRIVER/libdrvdsmi_host.so dsmi 8
  program bin/npu-smi 'int dsmi(void); int main(int argc, char **argv) {
    printf("%d", dsmi()); while (*argv) printf(" [%s]", *argv++); puts(""); }' $DRIVER/libdrvdsmi_host.so
  with PATH="$T/bin:$PATH"
}

case_dlopen_under_run() {
  broken_torch_npu
  repaired $DRIVER "$LOAD" open "$EXT" call entry
}

case_program_lacks_a_library() {
  broken_program
  repaired $DRIVER npu-smi info 'two words' '' --help
  glibc 'error while loading shared libraries'
}

case_program_started_by_a_script() {
  broken_program
  repaired $DRIVER bash -c 'npu-smi one && echo two | xargs npu-smi'
}

case_interpreter_lacks_a_library() {
  broken_program
  printf '#!%s\n' "$T/bin/npu-smi" >script && chmod +x script
  repaired $DRIVER ./script
}

case_children_see_the_users_library_path() {
  conda "$T/env"
  gives env/lib/libpython3.99.so.1.0 python 3
  program env/bin/python '#include <stdlib.h>
    int python(void); int main(void) { python(); return system("echo $LD_LIBRARY_PATH"); }' \
    env/lib/libpython3.99.so.1.0
  with LD_LIBRARY_PATH=/users/own
  capture bare env/bin/python
  glibc 'error while loading shared libraries'
  cli 0 run -- env/bin/python
  says '^/users/own$'
}

case_cuda_toolkit_is_not_put_on_the_path() {
  gives /usr/local/cuda/lib64/libcudart.so.12 cudart 12
  untouched 0 "$LOAD" env LD_LIBRARY_PATH
}

case_run_becomes_the_program() {
  untouched 42 sh -c 'echo out; echo err >&2; exit 42'
  untouched 143 sh -c 'kill -TERM $$'
  same_pid() { sh -c 'echo $$; exec "$0" run -- sh -c "echo \$\$"' "$DLMEND" | uniq | wc -l | grep -qx 1; }
  holds same_pid
  cli 127 run -- no-such-command
}

case_cann_variables_are_set_where_unset() {
  local cann=/usr/local/Ascend/ascend-toolkit/latest
  gives $cann/lib64/libascendcl.so acl 1
  mkdir -p $cann/opp
  with ASCEND_AICPU_PATH=/users/own
  cli 0 run -- "$LOAD" env ASCEND_OPP_PATH env ASCEND_AICPU_PATH
  says "^ASCEND_OPP_PATH=$cann/opp$"
  says '^ASCEND_AICPU_PATH=/users/own$'
}

case_script_through_env_gets_the_fix_and_its_children_do_not() {
  conda "$T/env"
  gives env/lib/libpython3.99.so.1.0 python 3
  program env/bin/python '#include <stdlib.h>
    int python(void); int main(void) { python(); return system("env | grep -E \"^(LD_LIB|DLMEND_(RESTORE|EDITED|SEARCH))\"; echo ran"); }' \
    env/lib/libpython3.99.so.1.0
  printf '#!/usr/bin/env python\n' >script && chmod +x script
  with PATH="$T/env/bin:$PATH"
  cli 0 run ./script
  holds test "$(cat mended.out)" = $'ran\nexit 0'
}

case_other_preloads_are_kept() {
  gives libother.so other 1
  with LD_PRELOAD="$T/libother.so"
  cli 0 run -- "$DLMEND" run -- "$LOAD" env LD_PRELOAD
  says "^LD_PRELOAD=$SHIM:$T/libother.so$"
}

case_not_executable() {
  touch plain
  cli 126 run -- ./plain
  cli 2 run
}

case_report_mode_changes_nothing() {
  broken_program
  with DLMEND_MODE=report
  refused npu-smi
  says 'would repair'
}

case_stack_that_anyone_can_write_is_not_exported() {
  broken_program
  chmod 777 /usr/local/Ascend
  refused npu-smi
  says world-writable
}

case_tree_with_a_space_in_its_path() {
  gives /usr/local/cuda/lib64/libcudart.so.12 cudart 12
  cp -r "$TREE" "my tools"
  DLMEND="$T/my tools/bin/dlmend"
  repaired /usr/local/cuda/lib64 "$LOAD" open libcudart.so.12 call cudart
}

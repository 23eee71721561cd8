# shellcheck shell=bash
# The commands for people. Exit status: 0 healthy, 1 a problem was found, 2 a wrong call.

case_check_healthy() { cli 0 check /bin/ls; }

case_check_shows_the_repair_and_runs_nothing() {
  broken_torch_npu
  lib $DRIVER/libascend_hal.so "$(announce hal) int hal(void) { return 7; }"
  cli 1 check "$EXT"
  says $DRIVER/libascend_hal.so
  never_says 'init hal'
}

case_check_sees_what_lazy_binding_hides() {
  gives old/libnvJitLink.so.12 jit_12_0 120
  gives new/libnvJitLink.so.12 jit_12_1 121
  uses libext.so entry jit_12_1 new/libnvJitLink.so.12
  with LD_LIBRARY_PATH="$T/old"
  cli 1 check libext.so
  says jit_12_1
}

case_check_wrong_input() {
  echo text >notes.txt
  cli 2 check notes.txt
  says notes.txt
  cli 2 check ./absent.so
  says absent.so
}

case_explain_a_traceback() {
  broken_torch_npu
  printf 'Traceback (most recent call last):\r\n[rank3]:     import torch_npu._C\r\n[rank3]: \e[31mImportError\e[0m: libascend_hal.so: cannot open shared object file: No such file or directory\r\n' >job.log
  cli 1 explain job.log
  says $DRIVER
}

case_explain_mpi_initialised_twice() {
  printf '  getting local rank failed\n  --> Returned value No permission (-17) instead of ORTE_SUCCESS\n' >job.log
  cli 1 explain job.log
  says __main__
}

case_env_makes_dlmend_unnecessary() {
  broken_torch_npu
  apply() { env -i /bin/sh -c 'eval "$("$0" env "$1")" && "$2" open "$1"' "$DLMEND" "$EXT" "$LOAD" >applied.out; }
  holds apply
}

case_doctor_lists_installs() {
  gives /usr/local/cuda-12.4/lib64/libcudart.so.12 cudart 12
  cli 0 doctor
  says /usr/local/cuda-12.4
}

case_report_groups_ranks() {
  local rank
  broken_torch_npu
  with DLMEND_JSON="$T/rank%r.jsonl"
  for rank in 0 1 2 3 4 5 6 7; do
    with RANK=$rank
    repaired $DRIVER "$LOAD" open "$EXT"
  done
  printf '{"event": "repai' >>rank7.jsonl # the job was killed
  cli 0 report "$T"/rank{0..7}.jsonl
  says '0-7'
  says libascend_hal.so
}

# Root reads everything, unless it gives up its capabilities.
unprivileged() { ON_TARGET=(setpriv --bounding-set=-all --inh-caps=-all); }

case_help_version_and_wrong_calls() {
  local command
  for command in run check explain doctor env report path; do
    cli 0 $command --help
    says '^Example:'
  done
  cli 0 --version
  says '^dlmend [0-9]+\.[0-9]+'
  cli 0 path
  says "^$SHIM$"
  cli 2
  cli 2 chekc
  cli 2 check
  cli 2 doctor --frobnicate
  cli 2 explain absent.log
  cli 2 report absent.jsonl
}

case_colour_only_on_a_terminal() {
  need script
  coloured() { env -i TERM=xterm "$@" script -qc "$DLMEND doctor" /dev/null | grep $'\e\\[' >/dev/null; }
  holds coloured
  holds test "$(coloured NO_COLOR=1 || echo plain)" = plain
  cli 0 doctor
  never_says $'\e'
}

case_check_tree_and_verdicts_word_for_word() {
  gives old/libnvJitLink.so.12 jit_12_0 120 -nostdlib
  gives /usr/local/cuda-12.1/lib64/libnvJitLink.so.12 jit_12_1 121 -nostdlib
  mkdir -p /usr/local/cuda-12.9/lib64
  cp old/libnvJitLink.so.12 /usr/local/cuda-12.9/lib64/
  uses libext.so entry jit_12_1 old/libnvJitLink.so.12 -nostdlib
  with LD_LIBRARY_PATH="$T/old"
  cli 1 check libext.so
  cat >expected <<EOF
./libext.so
└─ libnvJitLink.so.12  $T/old (LD_LIBRARY_PATH)

error[wrong-copy]: $T/old/libnvJitLink.so.12 comes first (LD_LIBRARY_PATH) and lacks jit_12_1, which libext.so needs
  note: dlmend would load /usr/local/cuda-12.1/lib64/libnvJitLink.so.12
  note: /usr/local/cuda-12.9/lib64/libnvJitLink.so.12 (default place) lacks jit_12_1, which libext.so needs
  help: export LD_LIBRARY_PATH=/usr/local/cuda-12.1/lib64"\${LD_LIBRARY_PATH:+:\$LD_LIBRARY_PATH}"
exit 1
EOF
  holds same expected mended.out
  cli 1 check --json libext.so
  assert_json 'j["results"][0]["status"] == "repairable" and j["results"][0]["unresolved"][0]["lazy"]'
}

case_check_knows_an_extensions_host() {
  venv "$T/env"
  gives "$SITE/torch/lib/libc10.so" c10 1
  uses "$SITE/torch/lib/libtorch_python.so" python PyList_New "$SITE/torch/lib/libc10.so" "$(rpath '$ORIGIN')"
  lib "$SITE/vision/_C.so" 'extern int PyExc_TypeError; int c10(void); int f(void) { return c10() + PyExc_TypeError; }' "$SITE/torch/lib/libc10.so"
  cli 0 check "$SITE/vision/_C.so"
  says 'Python, PyTorch'
  uses "$SITE/vision/_D.so" f not_pythons
  cli 1 check "$SITE/vision/_D.so"
  says not_pythons
}

case_check_does_not_count_on_a_broken_host() {
  venv "$T/env"
  gives old/libnvJitLink.so.12 jit_12_0 120
  gives "$SITE/nvidia/nvjitlink/lib/libnvJitLink.so.12" jit_12_1 121
  uses "$SITE/torch/lib/libtorch_python.so" python jit_12_1 old/libnvJitLink.so.12
  uses "$SITE/torch/_C.so" entry python "$SITE/torch/lib/libtorch_python.so" "$(rpath '$ORIGIN/lib')"
  with LD_LIBRARY_PATH="$T/old"
  cli 1 check "$SITE/torch/_C.so"
  says "would load $SITE/nvidia/nvjitlink"
}

case_check_a_directory() {
  venv "$T/env"
  gives "$SITE/pkg.libs/libleaf.so" leaf 1
  uses "$SITE/pkg.libs/libmid.so" mid leaf "$SITE/pkg.libs/libleaf.so" # found only through _ext's RPATH
  uses "$SITE/pkg/_ext.so" entry mid "$SITE/pkg.libs/libmid.so" "$(rpath '$ORIGIN/../pkg.libs')"
  gives build/libcuda.so.1 cuda 1
  uses "$SITE/pkg/_gpu.so" entry cuda build/libcuda.so.1
  echo 'INPUT(libleaf.so)' >"$SITE/pkg.libs/libscript.so"
  cli 0 check "$SITE/"
  says '4 files checked'
  gives build/libcudnn.so.9 cudnn 1
  uses "$SITE/pkg/_a.so" entry cudnn build/libcudnn.so.9
  uses "$SITE/pkg/_b.so" entry cudnn build/libcudnn.so.9
  cli 1 check "$SITE"
  says 'it affects pkg/_a.so, pkg/_b.so'
  says 'pip install nvidia-cudnn'
  never_says '_ext.so|_gpu.so'
}

case_check_a_name() {
  gives /usr/local/cuda/lib64/libcublas.so.12 blas 1
  cli 1 check libcublas.so.12
  says 'would load /usr/local/cuda/lib64/libcublas.so.12'
  cli 1 check libcublas.so.11
  says nvidia-cublas-cu11
  cli 0 check libm.so.6 ls
}

case_explain_gives_each_cause_once() {
  broken_torch_npu
  local rank
  for rank in $(seq 0 99); do
    echo "$rank: NCCL INFO NET/Plugin: libnccl-net.so: cannot open shared object file: No such file or directory"
    echo "$rank: ImportError: libascend_hal.so: cannot open shared object file: No such file or directory"
    echo "$rank: RuntimeError: Failed to load the backend extension: torch_npu."
  done >job.log
  cli 1 explain --json job.log
  assert_json '[(c["severity"], c["code"]) for c in j["causes"]] == [("note", "harmless"), ("error", "missing")]'
  says 'seen in line 2 of the log, and 99 more times'
  grep NCCL job.log >quiet.log
  cli 0 explain quiet.log
}

case_explain_finds_the_wheel_from_the_traceback() {
  venv "$T/env"
  gives "$SITE/nvidia/cudnn/lib/libcudnn.so.8" cudnn 8
  printf '  File "%s/pkg/__init__.py", line 1\nOSError: libcudnn.so.8: cannot open shared object file: No such file or directory' "$SITE" |
    iconv -t UTF-16 >job.log
  cli 1 explain job.log
  says "export LD_LIBRARY_PATH=$SITE/nvidia/cudnn/lib"
}

case_explain_what_glibc_really_prints() {
  conda "$T/env"
  gives old/libhelper.so.6 helper 1 "$(version HELPER_1)"
  gives env/lib/libhelper.so.6 helper 2 "$(version HELPER_2)"
  uses "$SITE/pkg/_ext.so" entry helper env/lib/libhelper.so.6 "$(runpath "$T/env/lib")"
  lib own/libgomp.so.1 '__thread char big[8192] __attribute__((tls_model("initial-exec"))); int f(void) { return ++big[1]; }'
  capture bare LD_LIBRARY_PATH="$T/old" "$LOAD" open "$SITE/pkg/_ext.so" open "$T/own/libgomp.so.1"
  cli 1 explain bare.out # in a shell that lacks the job's LD_LIBRARY_PATH
  says "$T/old/libhelper.so.6 .*lacks version HELPER_2"
  says "export LD_PRELOAD=$T/env/lib/libhelper.so.6"
  says "export LD_PRELOAD=$T/own/libgomp.so.1"
}

case_env_is_narrow_and_safe_to_eval() {
  local dir="$T/it's \$(touch oops) 库"
  gives "$dir/libown.so" own 1
  gives /usr/local/cuda/lib64/libcudart.so.12 cudart 12
  uses libext.so entry own "$dir/libown.so"
  with DLMEND_PATH="$dir" LD_LIBRARY_PATH='/users own'
  cli 0 env
  holds test "$(cat mended.out)" = 'exit 0'
  capture mended sh -c 'eval "$("$0" env libext.so)" && echo "$LD_LIBRARY_PATH" && "$1" open ./libext.so' "$DLMEND" "$LOAD"
  holds succeeded mended
  holds grep -qxF "$dir:/users own" mended.out
  holds test ! -e oops
  rm -r "$dir"
  cli 1 env libext.so
}

case_doctor_finds_hazards() {
  venv "$T/env"
  mkdir env/bin && ln -s "$LOAD" env/bin/python3
  gives "$SITE/nvidia/nvjitlink/lib/libnvJitLink.so.12" jit 1
  uses "$SITE/nvidia/cusparse/lib/libcusparse.so.12" sparse jit "$SITE/nvidia/nvjitlink/lib/libnvJitLink.so.12" \
    "$(runpath '$ORIGIN/../../nvjitlink/lib')"
  gives /usr/local/cuda/lib64/libnvJitLink.so.12 jit 1
  echo '{"cuda": {"version": "12.4.1"}}' >/usr/local/cuda/version.json
  gives /usr/local/cuda/lib64/stubs/libcuda.so.1 cuda 34
  mkdir -p /usr/local/nvidia/lib64 && : >/usr/local/nvidia/lib64/libcuda.so.1
  gives /usr/local/Ascend/driver/lib64/driver/libascend_hal.so hal 1
  chmod 000 /usr/local/Ascend/driver
  mkdir "$SITE/nvidia_cuda_runtime_cu12-12.6.77.dist-info"
  echo 'rots = 1' >bad.toml
  with PATH="$T/env/bin:$PATH" LD_LIBRARY_PATH=/usr/local/cuda/lib64:/usr/local/cuda/lib64/stubs DLMEND_CONFIG="$T/bad.toml"
  unprivileged
  cli 1 doctor
  says 'CUDA toolkit +12\.4\.1 +/usr/local/cuda'
  says 'CUDA toolkit +12\.6\.77 .*wheels'
  says "hides the wheels' libnvJitLink.so.12"
  says 'stubs is on LD_LIBRARY_PATH'
  says 'libcuda.so.1 is empty'
  says '/usr/local/Ascend/driver cannot be read'
  says 'bad.toml:1'
}

case_doctor_holds_the_driver_against_the_kernel() {
  cli 0 doctor --json
  assert_json 'j["installs"] == j["hazards"] == []'
  SONAME=libcuda.so.1 gives /usr/local/nvidia/lib64/libcuda.so.550.54.15 cuInit 1
  ln -s libcuda.so.550.54.15 /usr/local/nvidia/lib64/libcuda.so.1
  with LD_LIBRARY_PATH=/usr/local/nvidia/lib64
  kernel_driver 550.54.15
  cli 0 doctor
  kernel_driver 580.65.06
  cli 1 doctor
  says 'is driver 550.54.15, but the kernel module is 580.65.06'
}

case_report_fails_only_for_a_failure() {
  broken_torch_npu
  with DLMEND_JSON="$T/log.jsonl" DLMEND_VERBOSE=1
  mended "$LOAD" probe libnone.so open "$EXT"
  cli 0 report log.jsonl
  says '1 routine failure'
  rm -r /usr/local/Ascend
  mended "$LOAD" open "$EXT"
  cli 1 report log.jsonl
  says 'failed torch_npu/_C.so: libascend_hal.so'
  echo 'some text' >notes.txt
  cli 2 report notes.txt
  says 'notes.txt:1'
}

case_explain_keeps_the_cause_that_the_log_gives() {
  echo 'ImportError: libtorch_cpu.so: cannot enable executable stack as shared object requires: Invalid argument' >job.log
  echo "ImportError: /lib/libc.so.6: version \`GLIBC_2.99' not found (required by /gone/_ext.so)" >>job.log
  cli 1 explain job.log
  says 'error\[executable-stack\]'
  says 'use a container'
  never_says 'export LD_'
  cli 1 explain --json job.log
  assert_json '[c["code"] for c in j["causes"]] == ["executable-stack", "wrong-copy"]'
}

case_check_warns_of_a_stub() {
  gives stubs/libcuda.so.1 cuda 34
  uses libext.so entry cuda stubs/libcuda.so.1 "$(runpath "$T/stubs")"
  cli 0 check libext.so
  says 'warning\[stubs\]'
}

# shellcheck shell=bash
# Promises 3 and 4: where no repair is safe, nothing is loaded and the program gets glibc's error.

needs_cuda_11() {
  gives build/libcudart.so.11.0 cudart 11
  uses libext.so entry cudart build/libcudart.so.11.0
  rm -r build
}

case_another_major_version() {
  needs_cuda_11
  gives /usr/local/cuda/lib64/libcudart.so.12 cudart 12
  refused "$LOAD" open "$T/libext.so"
  says libcudart.so.11.0
  says nvidia-cuda-runtime-cu11
}

case_link_across_major_versions() {
  needs_cuda_11
  gives /usr/local/cuda/lib64/libcudart.so.12 cudart 12
  ln -s libcudart.so.12 /usr/local/cuda/lib64/libcudart.so.11.0
  refused "$LOAD" open "$T/libext.so"
  says /usr/local/cuda/lib64/libcudart.so.11.0
}

case_only_a_cuda_stub() {
  SONAME=libcuda.so.1 gives /usr/local/cuda/lib64/stubs/libcuda.so cuda 34
  ln -s libcuda.so /usr/local/cuda/lib64/stubs/libcuda.so.1
  with LIBRARY_PATH=/usr/local/cuda/lib64/stubs
  refused "$LOAD" open libcuda.so.1 open libcuda.so
}

case_only_an_ascend_stub() {
  local cann=/usr/local/Ascend/ascend-toolkit/latest
  broken_torch_npu
  mkdir -p $cann/lib64/stub $cann/x86_64-linux/devlib
  cp $DRIVER/libascend_hal.so $cann/lib64/stub/
  mv $DRIVER/libascend_hal.so $cann/x86_64-linux/devlib/
  rm -r /usr/local/Ascend/driver
  refused "$LOAD" open "$EXT"
  says /usr/local/Ascend/driver # the container lacks this mount
}

case_another_architecture() {
  broken_torch_npu
  printf '\xf3\x00' | dd of=$DRIVER/libascend_hal.so bs=1 seek=18 conv=notrunc status=none
  refused "$LOAD" open "$EXT"
  says $DRIVER/libascend_hal.so
}

case_no_copy_has_the_symbol() {
  broken_torch_npu
  lib $DRIVER/libascend_hal.so "$(announce 'old driver')"
  refused "$LOAD" open "$EXT"
  says '\bhal\b'
}

case_half_a_plan_runs_nothing() {
  lib /usr/local/cuda/lib64/libcudart.so.12 "$(announce cudart)"
  lib build/libcudnn.so.9 ''
  lib libext.so '' /usr/local/cuda/lib64/libcudart.so.12 build/libcudnn.so.9
  rm -r build
  refused "$LOAD" open "$T/libext.so"
  says libcudnn.so.9
}

case_wrong_copy_is_loaded_already() {
  venv "$T/env"
  gives old/libnvJitLink.so.12 jit_12_0 120
  gives "$SITE/nvidia/nvjitlink/lib/libnvJitLink.so.12" jit_12_1 121
  uses "$SITE/pkg/_ext.so" entry jit_12_1 "$SITE/nvidia/nvjitlink/lib/libnvJitLink.so.12"
  refused "$LOAD" open "$T/old/libnvJitLink.so.12" open "$SITE/pkg/_ext.so"
  says "$T/old/libnvJitLink.so.12"
  says "$SITE/nvidia/nvjitlink/lib"
}

case_unversioned_name_with_two_majors() {
  venv "$T/env"
  gives "$SITE/nvidia/cuda_nvrtc/lib/libnvrtc.so.11.2" nvrtc 11
  gives "$SITE/nvidia/cuda_nvrtc/lib/libnvrtc.so.12" nvrtc 12
  opens "$SITE/pkg/_ext.so" entry libnvrtc.so nvrtc
  refused "$LOAD" open "$SITE/pkg/_ext.so" call entry
}

case_path_that_does_not_exist() {
  gives /usr/local/cuda-12.4/lib64/libcudart.so.12 cudart 12
  refused "$LOAD" open /usr/local/cuda/lib64/libcudart.so.12
}

case_directory_that_anyone_can_write() {
  broken_torch_npu
  chmod 777 /usr/local/Ascend/driver
  refused "$LOAD" open "$EXT"
  says writable
}

case_working_directory_is_never_searched() {
  gives lib64/libcudart.so.12 cudart 12
  cp lib64/libcudart.so.12 .
  with CUDA_HOME=. CUDA_PATH='' DLMEND_PATH=:
  refused "$LOAD" open libcudart.so.12
}

case_report_mode() {
  broken_torch_npu
  with DLMEND_MODE=report
  refused "$LOAD" open "$EXT"
  says $DRIVER/libascend_hal.so
}

case_off() {
  broken_torch_npu
  with DLMEND_MODE=off
  untouched 1 "$LOAD" open "$EXT"
  glibc 'cannot open'
}

case_old_runtime_loaded_first() {
  conda "$T/env"
  gives system/libruntime.so.6 old 1 "$(version RUNTIME_1)"
  echo 'RUNTIME_1 { global: old; }; RUNTIME_2 { global: new; };' >new.map
  lib env/lib/libruntime.so.6 'int old(void) { return 1; } int new(void) { return 2; }' -Wl,--version-script=new.map
  uses "$SITE/first/_first.so" entry old system/libruntime.so.6
  uses "$SITE/second/_second.so" entry new env/lib/libruntime.so.6 "$(rpath "$T/env/lib")"
  with LD_LIBRARY_PATH="$T/system"
  refused "$LOAD" open "$SITE/first/_first.so" open "$SITE/second/_second.so"
  advice_works "$LOAD" open "$SITE/first/_first.so" open "$SITE/second/_second.so"
}

case_static_tls_is_used_up() {
  lib own/libgomp.so.1 '__thread char big[8192] __attribute__((tls_model("initial-exec")));
    int gomp(void) { return ++big[1]; }'
  uses own/libext.so entry gomp own/libgomp.so.1 "$(runpath '$ORIGIN')"
  refused "$LOAD" open "$T/own/libext.so"
  glibc 'static TLS'
  advice_works "$LOAD" open "$T/own/libext.so"
}

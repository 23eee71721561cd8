# shellcheck shell=bash
# dlmend run: drivers that load without an error and then do not work (here, a negative result).
VIA=run

nvidia_driver() { # DIR VERSION RESULT
  SONAME=libcuda.so.1 gives "$1/libcuda.so.$2" cuInit "$3"
  ln -sf "libcuda.so.$2" "$1/libcuda.so.1"
}
cuda_stub_on_the_path() {
  SONAME=libcuda.so.1 gives /usr/local/cuda/lib64/stubs/libcuda.so cuInit -34
  ln -s libcuda.so /usr/local/cuda/lib64/stubs/libcuda.so.1
  with LD_LIBRARY_PATH=/usr/local/cuda/lib64/stubs
}

case_cuda_stub_comes_first() {
  cuda_stub_on_the_path
  kernel_driver 580.65.06
  nvidia_driver /usr/local/nvidia/lib64 580.65.06 1
  repaired /usr/local/nvidia/lib64 "$LOAD" open libcuda.so.1 call cuInit
  says /usr/local/nvidia/lib64
}

case_cuda_stub_comes_first_as_a_dependency() {
  cuda_stub_on_the_path
  kernel_driver 580.65.06
  nvidia_driver /usr/local/nvidia/lib64 580.65.06 1
  lib libext.so "$(announce ext) int cuInit(void); int entry(void) { return cuInit(); }" \
    /usr/local/nvidia/lib64/libcuda.so.1
  repaired /usr/local/nvidia/lib64 "$LOAD" open "$T/libext.so" call entry
}

case_stub_stays_on_a_build_machine() {
  cuda_stub_on_the_path
  untouched 0 "$LOAD" open libcuda.so.1
  glibc 'mapped.*stubs'
}

case_ascend_stub_comes_first() {
  local devlib=/usr/local/Ascend/ascend-toolkit/latest/x86_64-linux/devlib
  broken_torch_npu
  gives $devlib/libascend_hal.so hal -1
  with LD_LIBRARY_PATH=$devlib
  repaired $DRIVER "$LOAD" open "$EXT" call entry
}

case_compat_driver_older_than_the_kernels() {
  kernel_driver 580.65.06
  nvidia_driver /usr/local/cuda/compat 550.54.15 -803
  nvidia_driver /usr/local/nvidia/lib64 580.65.06 1
  with LD_LIBRARY_PATH=/usr/local/cuda/compat
  repaired /usr/local/nvidia/lib64 "$LOAD" open libcuda.so.1 call cuInit
}

case_compat_driver_newer_than_the_kernels_stays() {
  kernel_driver 535.104.05
  nvidia_driver /usr/local/cuda/compat 550.54.15 2
  nvidia_driver /usr/local/nvidia/lib64 535.104.05 1
  with LD_LIBRARY_PATH=/usr/local/cuda/compat
  untouched 0 "$LOAD" open libcuda.so.1 call cuInit
  glibc 'cuInit = 2'
}

case_real_driver_in_a_system_directory() {
  local system=/usr/lib/$ARCH-linux-gnu
  cuda_stub_on_the_path
  kernel_driver 580.65.06
  nvidia_driver upper 580.65.06 1
  mount -t overlay -o "lowerdir=$T/upper:$system" none $system || skip "needs an overlay mount"
  cli 0 run -- "$LOAD" open libcuda.so.1 call cuInit env LD_LIBRARY_PATH
  says 'cuInit = 1'
  says '^LD_LIBRARY_PATH=$' # the system directory would hide every wheel
}

case_stub_under_its_unversioned_name() {
  SONAME=libcuda.so.1 gives /usr/local/cuda/lib64/stubs/libcuda.so cuInit -34
  nvidia_driver /usr/local/nvidia/lib64 580.65.06 1
  mkdir links && ln -s /usr/local/nvidia/lib64/libcuda.so.1 links/libcuda.so
  with LD_LIBRARY_PATH=/usr/local/cuda/lib64/stubs
  repaired "$T/links" "$LOAD" open libcuda.so call cuInit
}

case_stub_in_the_programs_runpath() {
  gives stubs/libcuda.so.1 cuInit -34
  nvidia_driver /usr/local/nvidia/lib64 580.65.06 1
  program main 'int cuInit(void); int main(void) { return cuInit() < 0; }' stubs/libcuda.so.1 "$(runpath "$T/stubs")"
  repaired /usr/local/nvidia/lib64 ./main
}

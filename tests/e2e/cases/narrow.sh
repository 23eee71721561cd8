# shellcheck shell=bash
# A repair, and the fix that is printed with it, change the libraries at fault and nothing else.
# shellcheck source=tests/e2e/machines.sh
source "$KIT/machines.sh"

# The module's MPI works. Only the old compiler's runtime is at fault, and the system has both.
case_start_takes_one_library_from_the_system() {
  native
  writable "$SYSTEM"
  echo 'RUNTIME_1 { global: old; }; RUNTIME_2 { global: new; };' >new.map
  lib "$SYSTEM/libruntime.so.6" 'int old(void) { return 1; } int new(void) { return 2; }' -Wl,--version-script=new.map
  gives gcc/lib/libruntime.so.6 old 1 "$(version RUNTIME_1)"
  rm -f "$SYSTEM/libmpi.so.40"
  gives "$SYSTEM/libmpi.so.40" mpi 4
  gives openmpi/lib/libmpi.so.40 mpi 5
  program app 'int mpi(void), new(void); int main(void) { printf("Open MPI %d\n", mpi()); return mpi() + new() != 7; }' \
    openmpi/lib/libmpi.so.40 "$SYSTEM/libruntime.so.6"
  with LD_LIBRARY_PATH="$T/openmpi/lib:$T/gcc/lib"
  VIA=run repaired LD_PRELOAD="$SYSTEM/libruntime.so.6" ./app
  says "export LD_LIBRARY_PATH=$T/openmpi/lib$"
  advice_works ./app
}

case_start_keeps_the_order_of_symbols() {
  native
  gives own/libfirst.so shared 1
  gives /usr/local/cuda/lib64/libcudart.so.12 shared 2
  runs app shared own/libfirst.so /usr/local/cuda/lib64/libcudart.so.12 "$(runpath "$T/own")"
  VIA=run repaired /usr/local/cuda/lib64 ./app
}

case_nothing_comes_along_from_an_environments_lib() {
  conda "$T/env"
  gives env/lib/libavutil.so.59 av 59
  gives env/lib/libother.so.1 other 2
  gives module/libother.so.1 other 1
  uses "$SITE/pkg/_ext.so" entry other env/lib/libavutil.so.59 module/libother.so.1
  with LD_LIBRARY_PATH="$T/module"
  repaired "$T/module:$T/env/lib" "$LOAD" open "$SITE/pkg/_ext.so" call entry
  advice_works "$LOAD" open "$SITE/pkg/_ext.so" call entry
  holds cmp fixed.out advised.out
}

case_unclaimed_part_of_a_vendors_install_comes_along() {
  local cann=/usr/local/Ascend/cann/lib64
  gives old/libgraph.so graph 1
  gives old/libascendcl.so acl_old 1
  gives $cann/libgraph.so graph 2
  uses $cann/libascendcl.so acl graph $cann/libgraph.so
  uses libext.so entry acl $cann/libascendcl.so
  with LD_LIBRARY_PATH="$T/old"
  repaired $cann "$LOAD" open "$T/libext.so" call entry
}

# The folder with the missing library also holds another build of the interpreter's own.
case_fix_displaces_nothing_that_is_loaded() {
  gives own/lib/libpython3.11.so.1.0 micro 7
  gives conda/lib/libpython3.11.so.1.0 micro 17
  gives conda/lib/libswresample.so.5 resample 5
  uses conda/lib/libavutil.so.59 av resample conda/lib/libswresample.so.5
  uses codec.so entry av conda/lib/libavutil.so.59
  program own/bin/python 'int micro(void); int main(void) { return !dlopen("./codec.so", RTLD_NOW) || micro() != 7; }' \
    own/lib/libpython3.11.so.1.0 "$(runpath "$T/own/lib")"
  with DLMEND_PATH="$T/conda/lib"
  repaired LD_PRELOAD="$T/conda/lib/libavutil.so.59:$T/conda/lib/libswresample.so.5" own/bin/python
  never_says LD_LIBRARY_PATH
  advice_works own/bin/python
}

# Whatever the user runs next inherits the variable.
case_fix_hides_no_library_of_the_system() {
  gives bundle/libown.so.1 own 1
  gives bundle/libm.so.6 other 0
  uses libext.so entry own bundle/libown.so.1
  with DLMEND_PATH="$T/bundle"
  repaired LD_PRELOAD="$T/bundle/libown.so.1" "$LOAD" open "$T/libext.so" call entry
  never_says LD_LIBRARY_PATH
}

case_fix_that_would_reach_other_programs_says_so() {
  native
  conda "$T/env"
  gives env/lib/libz.so.1 inflate 1
  uses env/lib/libown.so.1 own inflate env/lib/libz.so.1 "$(rpath '$ORIGIN')"
  uses "$SITE/pkg/_ext.so" entry own env/lib/libown.so.1
  gives env/lib/libm.so.6 other 0
  repaired LD_PRELOAD="$T/env/lib/libown.so.1" "$LOAD" open "$SITE/pkg/_ext.so" call entry
  says 'for this program alone'
}

case_fix_preloads_all_that_the_providers_need() {
  lib mkl/libcore.so 'int thread(void); int (*core)(void) = thread;'
  gives mkl/libsequential.so thread 3
  lib mkl/libkernel.so 'extern int (*core)(void); int kernel(void) { return core(); }'
  opens mkl/librt.so.2 entry "$T/mkl/libkernel.so" kernel mkl/libcore.so mkl/libsequential.so "$(rpath "$T/mkl")"
  repaired LD_PRELOAD="$T/mkl/libcore.so:$T/mkl/libsequential.so" "$LOAD" open "$T/mkl/librt.so.2" call entry
  advice_works "$LOAD" open "$T/mkl/librt.so.2" call entry
}

case_healthy_program_where_the_loader_lies_apart_from_libc() {
  native
  loader_apart_from_libc
  gives "$SYSTEM/libnccl.so.2" which 1 # in a default directory, and newer than the cache
  gives /usr/local/cuda/lib64/libnccl.so.2 which 2
  runs app which "$SYSTEM/libnccl.so.2"
  VIA=run untouched 0 "$T/app"
  cli 0 check "$T/app"
}

case_provider_without_a_version_table() {
  gives build/libnccl.so.2 nccl 1 "$(version NCCL_2)"
  gives own/libnccl.so.2 nccl 1 -nostdlib
  gives /usr/local/cuda/lib64/libnccl.so.2 nccl 2 "$(version NCCL_2)"
  uses libext.so entry nccl build/libnccl.so.2 "$(runpath "$T/own")"
  glibc_at_least 41 || skip "before glibc 2.41, such a load trips an assertion"
  cli 0 check libext.so
}

case_executable_stack_is_predicted_and_not_blamed_for_a_symbol() {
  glibc_at_least 41 || skip "glibc refuses executable stacks from 2.41 on"
  gives old/libnvJitLink.so.12 other 0
  gives /usr/local/cuda/lib64/libnvJitLink.so.12 jit 1
  uses libext.so entry jit old/libnvJitLink.so.12 -Wl,-z,execstack
  with LD_LIBRARY_PATH=/usr/local/cuda/lib64
  cli 1 check libext.so
  says executable-stack
  with LD_LIBRARY_PATH="$T/old" GLIBC_TUNABLES=glibc.rtld.execstack=2
  repaired /usr/local/cuda/lib64 "$LOAD" open "$T/libext.so" call entry
}

case_path_with_tls_in_it() {
  gives old/libnvJitLink.so.12 other 0
  gives /usr/local/cuda/lib64/libnvJitLink.so.12 jit 1
  lib "my TLS app/libext.so" '__thread int t; int jit(void); int entry(void) { return jit() + t; }' old/libnvJitLink.so.12
  with LD_LIBRARY_PATH="$T/old"
  repaired /usr/local/cuda/lib64 "$LOAD" open "$T/my TLS app/libext.so" call entry
}

case_nothing_comes_along_from_a_prefix_beside_the_program() {
  local prefix
  gives own/libcublas.so.12 blas 7
  for prefix in "$T/home/.local" "$T/software"; do
    gives "$prefix/lib/libcudart.so.12" cudart 3
    gives "$prefix/lib/libcublas.so.12" blas 3
    uses "$prefix/bin/libext.so" entry blas own/libcublas.so.12 "$prefix/lib/libcudart.so.12" "$(runpath "$T/own")"
  done
  gives software/lib/libm.so.6 other 1
  repaired "$T/software/lib" "$LOAD" open "$T/software/bin/libext.so" call entry # a bundle stays whole
  mkdir software/lib/pkgconfig
  for prefix in "$T/home/.local" "$T/software"; do
    repaired LD_PRELOAD="$prefix/lib/libcudart.so.12" "$LOAD" open "$prefix/bin/libext.so" call entry
  done
}

case_no_preload_is_advised_that_would_take_over_a_symbol() {
  native
  lib /usr/local/lib/libdep.so.1 'int release(void) { return 2; } int dep(void) { return 9; }'
  gives /usr/local/lib/libz.so.1 zlibVersion 1
  gives own/libcore.so.1 release 1
  runs x/y/app release own/libcore.so.1 /usr/local/lib/libdep.so.1 "$(runpath "$T/own")"
  VIA=run repaired /usr/local/lib x/y/app
  advice_works x/y/app
  same fixed.out advised.out
}

case_fix_drops_an_entry_before_a_semicolon() {
  gives old/libsolver.so.1 other 1
  gives new/libsolver.so.1 solve 2
  gives new/libz.so.1 zlibVersion 1
  uses x/y/libext.so entry solve new/libsolver.so.1
  with LD_LIBRARY_PATH="$T/old;$T/new"
  repaired "$T/new" "$LOAD" open "$T/x/y/libext.so" call entry
  advice_works "$LOAD" open "$T/x/y/libext.so" call entry
}

case_env_keeps_each_file_its_libraries() {
  native
  local major
  for major in 11 12; do
    gives /usr/local/cuda-$major.0/lib64/libcudart.so.$major cudart 1
    gives /usr/local/cuda-$major.0/lib64/libcurand.so.10 curand $major
    runs tree/app$major curand /usr/local/cuda-$major.0/lib64/lib*
  done
  cli 1 env tree
  says 'it would give tree/app11 another libcurand.so.10'
  gives own/libcurand.so.10 curand 1
  runs x/healthy curand own/libcurand.so.10 "$(runpath "$T/own")"
  cli 1 env x/healthy tree/app12
  never_says '^export'
}

case_preload_of_libpython_comes_with_a_warning() {
  conda "$T/env"
  gives env/lib/libpython3.8.so.1.0 python 8
  gives env/lib/libm.so.6 other 1
  uses "$SITE/pkg/ext.so" entry python env/lib/libpython3.8.so.1.0
  mended "$LOAD" open "$SITE/pkg/ext.so" call entry
  holds grep -q 'entry = 8' mended.out
  says 'LD_PRELOAD=.*libpython'
  says 'for this program alone'
}

case_no_preload_is_advised_that_would_take_over_a_librarys_own_call() {
  native
  gives /usr/local/lib/libdep.so.1 helper 2
  gives /usr/local/lib/libz.so.1 zlibVersion 1
  lib own/libcore.so.1 'int helper(void) { return 1; } int core(void) { return helper(); }'
  runs x/y/app core own/libcore.so.1 /usr/local/lib/libdep.so.1 "$(runpath "$T/own")"
  VIA=run repaired /usr/local/lib x/y/app
  advice_works x/y/app
  same fixed.out advised.out
}

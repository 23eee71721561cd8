# shellcheck shell=bash
# Promise 1: a healthy program cannot tell that the shim is there.

case_absolute_path() {
  lib a/liba.so "$(announce a) int a(void) { return 1; }"
  untouched 0 "$LOAD" open "$T/a/liba.so" call a close
  glibc 'fini a'
}

case_callers_runpath() {
  gives torch/lib/liblinalg.so linalg 1
  gives decoy/liblinalg.so linalg 2
  opens torch/lib/libtorch.so entry liblinalg.so linalg "$(runpath '$ORIGIN')"
  with DLMEND_PATH="$T/decoy"
  untouched 0 "$LOAD" open "$T/torch/lib/libtorch.so" call entry
  glibc 'entry = 1'
}

case_callers_rpath_beats_library_path() {
  gives own/libb.so b 1
  gives path/libb.so b 2
  opens liba.so entry libb.so b "$(rpath "$T/own")"
  with LD_LIBRARY_PATH="$T/path"
  untouched 0 "$LOAD" open "$T/liba.so" call entry
  glibc 'entry = 1'
}

case_library_path_beats_callers_runpath() {
  gives own/libb.so b 1
  gives path/libb.so b 2
  opens liba.so entry libb.so b "$(runpath "$T/own")"
  with LD_LIBRARY_PATH="$T/path"
  untouched 0 "$LOAD" open "$T/liba.so" call entry
  glibc 'entry = 2'
}

case_rpath_inherited_from_the_callers_loader() {
  gives own/libc3.so c 1
  gives path/libc3.so c 2
  opens own/libb.so b libc3.so c
  uses liba.so entry b own/libb.so "$(rpath '$ORIGIN/own')"
  with LD_LIBRARY_PATH="$T/path"
  untouched 0 "$LOAD" open "$T/liba.so" call entry
  glibc 'entry = 1'
}

case_callers_runpath_hides_the_programs_rpath() {
  gives programs/libb.so b 1
  gives path/libb.so b 2
  opens programs/liba.so entry libb.so b "$(runpath /nowhere)"
  program main 'int entry(void); int main(void) { printf("%d\n", entry()); }' \
    programs/liba.so "$(rpath "$T/programs")"
  with LD_LIBRARY_PATH="$T/path"
  untouched 0 ./main
  glibc '^2$'
}

case_callers_rpath_does_not_reach_dependencies() {
  gives own/libdep.so dep 1
  gives path/libdep.so dep 2
  uses own/libb.so b dep own/libdep.so
  opens liba.so entry libb.so b "$(rpath "$T/own")"
  with LD_LIBRARY_PATH="$T/path"
  untouched 0 "$LOAD" open "$T/liba.so" call entry
  glibc 'entry = 2'
}

case_origin_in_the_name() {
  gives a/plugins/libp.so p 1
  opens a/liba.so entry '$ORIGIN/plugins/libp.so' p
  untouched 0 "$LOAD" open "$T/a/liba.so" call entry
  glibc 'entry = 1'
}

case_origin_of_a_relative_caller_after_chdir() {
  gives a/libb.so b 1
  opens a/liba.so entry libb.so b "$(runpath '$ORIGIN')"
  untouched 0 "$LOAD" open ./a/liba.so cd / call entry
  glibc 'entry = 1'
}

case_hwcaps_folder_in_the_callers_runpath() {
  gives own/libb.so b 1
  gives own/glibc-hwcaps/x86-64-v2/libb.so b 2
  opens liba.so entry libb.so b "$(runpath "$T/own")"
  untouched 0 "$LOAD" open "$T/liba.so" call entry
  [ $ARCH != x86_64 ] || ! glibc_at_least 33 || glibc 'entry = 2'
}

case_null_empty_and_invalid_arguments() {
  program main 'int main(void) {
    printf("%d\n", dlopen(0, RTLD_NOW) == dlopen("", RTLD_NOW));
    printf("%p ", dlopen("libm.so.6", 0)); puts(dlerror()); }'
  untouched 0 ./main
  glibc 'invalid mode'
}

case_dlerror_and_errno_of_a_miss() {
  program main '#include <errno.h>
    int main(void) { for (int i = 0; i < 2; i++) {
      errno = 77; void *h = dlopen("libcudart.so.12", RTLD_NOW); int e = errno;
      printf("%p %d %s\n", h, e, dlerror()); printf("%p\n", dlerror());
      errno = 77; h = dlopen("libm.so.6", RTLD_NOW); e = errno;
      printf("%d %d %p\n", !!h, e, dlerror()); } }'
  untouched 0 ./main
  glibc 'libcudart.so.12: cannot open'
}

case_a_later_call_replaces_the_error() {
  program main 'int main(void) {
    dlopen("libcudart.so.12", RTLD_NOW); dlsym(RTLD_DEFAULT, "nothing"); puts(dlerror());
    dlopen("libcublas.so.12", RTLD_NOW); dlsym(RTLD_DEFAULT, "puts"); printf("%p\n", dlerror()); }'
  untouched 0 ./main
  glibc 'undefined symbol: nothing'
}

case_noload_loads_nothing() {
  gives /usr/local/cuda/lib64/libcudart.so.12 cudart 12
  untouched 0 "$LOAD" probe,noload libcudart.so.12
  glibc null
}

case_optional_nccl_plugin_stays_missing() {
  gives /usr/local/cuda/lib64/libnccl-net.so plugin 1
  untouched 0 "$LOAD" probe libnccl-net.so
  glibc null
}

case_name_that_no_family_claims_stays_missing() {
  conda "$T/env"
  gives env/lib/libavutil.so.58 av 58
  with CONDA_PREFIX="$T/env"
  untouched 0 "$LOAD" probe libavutil.so.58
  glibc null
}

case_cudnn_walks_down_its_versions() {
  venv "$T/env"
  SONAME=libcudnn_graph.so.9 gives /usr/local/cuda/lib64/libcudnn_graph.so.9.19.0 graph 2
  gives "$SITE/nvidia/cudnn/lib/libcudnn_graph.so.9" graph 1
  lib "$SITE/nvidia/cudnn/lib/libcudnn.so.9" 'int entry(void) {
    void *h = dlopen("libcudnn_graph.so.9.19.0", RTLD_LAZY);
    if (!h) h = dlopen("libcudnn_graph.so.9", RTLD_LAZY);
    return ((int (*)(void))dlsym(h, "graph"))(); }' "$(runpath '$ORIGIN')"
  untouched 0 "$LOAD" open "$SITE/nvidia/cudnn/lib/libcudnn.so.9" call entry
  glibc 'entry = 1'
}

case_program_walks_down_cuda_majors() {
  gives /usr/local/cuda-13.0/lib64/libcudart.so.13 cudart 13
  gives /usr/local/cuda-12.4/lib64/libcudart.so.12 cudart 12
  with LD_LIBRARY_PATH=/usr/local/cuda-12.4/lib64
  untouched 0 "$LOAD" probe libcudart.so.13 open libcudart.so.12 call cudart
  glibc 'cudart = 12'
}

case_program_insists_on_one_cuda_runtime() {
  venv "$T/env"
  gives "$SITE/nvidia/cuda_runtime/lib/libcudart.so.12" cudart 12
  gives "$SITE/nvidia/cu13/lib/libcudart.so.13" cudart 13
  lib "$SITE/pkg/_ext.so" 'int found(void) {
    return !!dlopen("libcudart.so.12", RTLD_NOW) + !!dlopen("libcudart.so.13", RTLD_NOW); }' \
    "$(rpath '$ORIGIN/../nvidia/cu13/lib')"
  untouched 0 "$LOAD" open "$SITE/pkg/_ext.so" call found
  glibc 'found = 1'
}

case_torch_finds_its_wheels_by_itself() {
  venv "$T/env"
  gives /usr/local/cuda/lib64/libcublas.so.12 blas 120
  gives elsewhere/nvidia/cublas/lib/libcublas.so.12 blas 128
  uses "$SITE/torch/lib/libtorch_global_deps.so" entry blas /usr/local/cuda/lib64/libcublas.so.12 \
    "$(rpath '$ORIGIN/../../nvidia/cublas/lib')"
  untouched 0 "$LOAD" probe,global "$SITE/torch/lib/libtorch_global_deps.so" \
    open "$T/elsewhere/nvidia/cublas/lib/libcublas.so.12" \
    open,global "$SITE/torch/lib/libtorch_global_deps.so" call entry
  glibc 'entry = 128'
}

case_dlopen_in_an_early_constructor() {
  gives own/libb.so b 1
  lib own/liba.so '__attribute__((constructor)) static void in(void) {
    printf("%d\n", !!dlopen("libb.so", RTLD_NOW)); }' "$(runpath '$ORIGIN')"
  program main 'int main(void) {}' own/liba.so "$(runpath "$T/own")"
  untouched 0 ./main
  glibc '^1$'
}

case_nested_dlopen_from_two_callers() {
  gives outer/libinner.so inner 1
  gives outer/plugin/libinner.so inner 2
  lib outer/libplugin.so 'static int seen; int plugin(void) { return seen; }
    __attribute__((constructor)) static void in(void) {
      seen = ((int (*)(void))dlsym(dlopen("libinner.so", RTLD_NOW), "inner"))(); }' "$(runpath '$ORIGIN/plugin')"
  opens outer/libhost.so entry libplugin.so plugin "$(runpath '$ORIGIN')"
  untouched 0 "$LOAD" open "$T/outer/libhost.so" call entry
  glibc 'entry = 2'
}

case_backtrace_from_a_constructor() {
  [ -z "${TARGET_ROOT:-}" ] || [ -e "$TARGET_ROOT/bin/sh" ] || skip "the target has no libgcc_s"
  lib own/libb.so '#include <execinfo.h>
    __attribute__((constructor)) static void in(void) { void *frames[64]; Dl_info where; int found = 0;
      for (int n = backtrace(frames, 64); n--;) found |= dladdr(frames[n], &where) && where.dli_sname && !__builtin_strcmp(where.dli_sname, "main");
      printf("reaches main: %d\n", found); }'
  program main 'int main(void) { return !dlopen("libb.so", RTLD_NOW); }' -rdynamic "$(runpath "$T/own")"
  untouched 0 ./main
  glibc 'reaches main: 1'
}

case_fork_while_threads_call_dlopen() {
  program main '#include <pthread.h>
    #include <sys/wait.h>
    #include <unistd.h>
    static void *spin(void *unused) { for (;;) dlopen("libm.so.6", RTLD_NOW); }
    int main(void) { pthread_t t; int status, bad = 0;
      dlopen("libm.so.6", RTLD_NOW);
      for (int i = 0; i < 2; i++) pthread_create(&t, 0, spin, 0);
      for (int i = 0; i < 100 && !bad; i++) {
        if (!fork()) { alarm(5); _exit(!dlopen("libm.so.6", RTLD_NOW)); }
        wait(&status); bad |= status; }
      printf("bad %d\n", bad); fflush(stdout); _exit(0); }' -lpthread "$(runpath "$T")"
  untouched 0 ./main
  glibc 'bad 0'
}

case_another_namespace() {
  gives own/libb.so b 1
  opens own/liba.so entry libb.so b "$(runpath '$ORIGIN')"
  program main 'int main(void) { void *h = dlmopen(LM_ID_NEWLM, "./own/liba.so", RTLD_NOW);
    printf("%d ", ((int (*)(void))dlsym(h, "entry"))());
    printf("%p\n", dlopen("libb.so", RTLD_NOW | RTLD_NOLOAD)); }'
  untouched 0 ./main
  glibc '^1 \(nil\)'
}

case_address_sanitizer() {
  native
  program main 'int main(void) { printf("%d\n", !!dlopen("libm.so.6", RTLD_NOW)); }' -fsanitize=address
  with ASAN_OPTIONS=detect_leaks=0
  untouched 0 setarch -R ./main
  glibc '^1$'
}

case_large_initial_exec_tls() {
  lib liba.so '__thread char big[8192] __attribute__((tls_model("initial-exec")));
    int a(void) { return ++big[1]; }'
  program main 'int a(void); int main(void) { printf("%d\n", a()); }' ./liba.so "$(runpath "$T")"
  untouched 0 ./main
  glibc '^1$'
}

case_resolver_never_runs() {
  gives own/libb.so b 1
  opens own/liba.so entry libb.so b "$(runpath '$ORIGIN')"
  resolver_is "touch $T/ran"
  untouched 0 "$LOAD" open "$T/own/liba.so" call entry open libm.so.6 probe,noload libcuda.so.1
  holds test ! -e "$T/ran"
}

case_shim_needs_only_old_libc() {
  only_libc() { ! readelf -d "$SHIM" | grep NEEDED | grep -Ev '\[(libc|libdl|libpthread|ld-linux.*)\.so'; }
  only_old() { ! readelf -W --dyn-syms "$SHIM" | grep ' UND ' | grep -E 'GLIBC_(2\.(1[89]|[2-9][0-9])|PRIVATE)'; }
  no_cxx_exports() { ! nm -D --defined-only "$SHIM" | grep ' _Z'; }
  no_static_tls() { ! readelf -d "$SHIM" | grep STATIC_TLS; }
  holds only_libc
  holds only_old
  holds no_cxx_exports
  holds no_static_tls
}

# RUSAGE_CHILDREN would show a resolver, with the memory of the process that started it.
case_probe_from_the_systems_python_starts_no_process() {
  native
  printf '%s\n' 'import ctypes, resource' 'try: ctypes.CDLL("libnothing-optional.so.1")' 'except OSError: pass' \
    'print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)' >probe.py
  untouched 0 /usr/bin/python3 probe.py
  with CUDA_HOME=/usr
  touch /etc/ascend_install.info
  untouched 0 /usr/bin/python3 probe.py
}

# shellcheck shell=bash disable=SC2016
# After a repair the process goes on as under the hand fix: it unloads, and finds the same files.
# shellcheck source=tests/e2e/machines.sh
source "$KIT/machines.sh"
CUDA=/usr/local/cuda/lib64

# ---- Unloading ----

noisy_plugin() {
  lib $CUDA/libcudart.so.12 "$(announce cudart) int cudart(void) { return 12; }"
  lib ext.so "$(announce ext) int cudart(void); int entry(void) { return cudart(); }" $CUDA/libcudart.so.12
}

case_last_close_unloads() {
  noisy_plugin
  repaired $CUDA "$LOAD" open ./ext.so open,noload ./ext.so close maps close maps open ./ext.so call entry close
}

case_dependency_that_is_open_itself_stays() {
  noisy_plugin
  program main 'int main(void) { void *ext = dlopen("./ext.so", RTLD_NOW); if (!ext) return 1;
    void *runtime = dlopen("libcudart.so.12", RTLD_NOW); dlclose(ext); puts("between"); dlclose(runtime); puts("after"); }'
  repaired $CUDA ./main
}

case_library_that_another_needs_keeps_its_scope_until_that_goes() {
  lib $CUDA/libcudart.so.12 "$(announce cudart) int shared(void) { return 2; } int first(void) { return shared(); }"
  gives libbase.so shared 1 $CUDA/libcudart.so.12
  uses user.so entry first libbase.so "$(runpath '$ORIGIN')"
  program main 'int main(void) { void *base = dlopen("./libbase.so", RTLD_LAZY), *user = dlopen("./user.so", RTLD_LAZY);
    if (!base || !user) return 1;
    dlclose(base); printf("%d\n", ((int (*)(void))dlsym(user, "entry"))()); dlclose(user); puts("after"); }'
  repaired $CUDA ./main
}

case_rebuilt_plugin_is_loaded_anew_whichever_dlclose_closed_it() {
  local n
  gives /usr/local/lib/libsolver.so.1 solve 100
  for n in 1 2 3; do lib $n.so "int solve(void); int entry(void) { return solve() + $n; }" /usr/local/lib/libsolver.so.1; done
  program main '#include <unistd.h>
    int main(int argc, char **argv) { void *libdl = dlopen("libdl.so.2", RTLD_NOW);
      for (int i = 1; i < argc; i++) { unlink("model.so"); link(argv[i], "model.so");
        void *h = dlopen("./model.so", RTLD_NOW); if (!h) return 1;
        printf("%d\n", ((int (*)(void))dlsym(h, "entry"))());
        (i % 2 ? dlclose : (int (*)(void *))dlsym(libdl, "dlclose"))(h); } }'
  repaired /usr/local/lib ./main 1.so 2.so 3.so
}

case_alias_is_repaired_again_after_its_unload() {
  lib $CUDA/libnvrtc.so.12 "$(announce nvrtc)"
  mkdir links && ln -s $CUDA/libnvrtc.so.12 links/libnvrtc.so
  repaired "$T/links" "$LOAD" open libnvrtc.so open libnvrtc.so close close open libnvrtc.so close
}

case_threads_that_open_and_close_one_name_never_fail() {
  ! emulated || skip "the emulator can deadlock as it forks"
  gives $CUDA/libcudart.so.12 cudart 1
  uses $CUDA/libcublas.so.12 blas cudart $CUDA/libcudart.so.12
  program main '#include <pthread.h>
    #include <unistd.h>
    static void *work(void *odd) { long good = 0;
      for (int i = 0; i < 40; i++) { void *h = dlopen(odd ? "libcublas.so.12" : "libcudart.so.12", RTLD_NOW);
        if (h) good += ((int (*)(void))dlsym(h, "cudart"))(), usleep(i * 100), dlclose(h); }
      return (void *)good; }
    int main(void) { pthread_t t[6]; long good = 0; void *r;
      for (long i = 0; i < 6; i++) pthread_create(t + i, 0, work, (void *)(i % 2));
      for (int i = 0; i < 6; i++) pthread_join(t[i], &r), good += (long)r;
      printf("%ld\n", good); return good != 240; }' -pthread
  repaired $CUDA ./main
}

# ---- Later loads ----

case_back_end_beside_it_beats_another_releases() {
  gives old/libcudnn_ops.so.9 ops 90
  gives old/libcudnn_graph.so.9 graph 90
  gives $CUDA/libcudnn_graph.so.9 graph 95
  opens $CUDA/libcudnn_ops.so.9 ops libcudnn_graph.so.9 graph
  opens $CUDA/libcudnn.so.9 cudnn libcudnn_ops.so.9 ops
  runs app cudnn $CUDA/libcudnn.so.9
  with LD_LIBRARY_PATH="$T/old"
  repaired $CUDA "$LOAD" open libcudnn.so.9 call cudnn
  VIA=run repaired $CUDA ./app
}

case_back_end_that_a_constructor_opens() {
  gives app/lib/libfast.so fast 1
  lib app/lib/libcore.so.1 'static int fast; int core(void) { return fast; }
    __attribute__((constructor)) static void in(void) { fast = !!dlopen("libfast.so", RTLD_NOW); }'
  runs app/bin/tool core app/lib/libcore.so.1
  uses app/bin/ext.so entry core app/lib/libcore.so.1
  repaired "$T/app/lib" "$LOAD" open "$T/app/bin/ext.so" call entry
  VIA=run repaired "$T/app/lib" app/bin/tool
}

case_stub_beside_it_is_not_a_back_end() {
  gpu_node
  SONAME=libcuda.so.1 gives $CUDA/stubs/libcuda.so cuInit 34 -nostdlib
  ln -s stubs/libcuda.so $CUDA/libcuda.so.1
  opens $CUDA/libcudart.so.12 cudaInit libcuda.so.1 cuInit
  uses ext.so entry cudaInit $CUDA/libcudart.so.12
  with LD_LIBRARY_PATH=/usr/local/nvidia/lib64
  repaired LD_PRELOAD=$CUDA/libcudart.so.12 "$LOAD" open ./ext.so call entry
  advice_works "$LOAD" open ./ext.so call entry
  same fixed.out advised.out
}

case_siblings_rpath_serves_nobody_else() {
  gives $CUDA/libcudart.so.12 cudart 0
  gives private/libblas.so.3 blas 1
  gives private/libpart.so part 0
  uses pkg/libsibling.so sibling part private/libpart.so "$(rpath "$T/private")"
  lib pkg/libuser.so 'int user(void) { return !!dlopen("libblas.so.3", RTLD_NOW); }'
  uses pkg/ext.so entry user pkg/libuser.so pkg/libsibling.so $CUDA/libcudart.so.12 "$(runpath '$ORIGIN')"
  repaired $CUDA "$LOAD" open "$T/pkg/ext.so" call entry call entry
}

case_symbols_become_global_after_the_constructors_as_glibcs_do() {
  lib $CUDA/libcudart.so.12 'int host(void) { return 1; }
    __attribute__((constructor)) static void in(void) { printf("%d\n", !!dlsym(dlopen(0, RTLD_NOW), "host")); dlerror(); }'
  repaired $CUDA "$LOAD" open,global libcudart.so.12 global host
}

case_constructors_change_to_the_edited_variable_stays() {
  gives app/lib/libcore.so.1 core 1
  lib tracer/libtracer.so '#include <stdlib.h>
    __attribute__((constructor)) static void in(void) { char value[4096];
      snprintf(value, sizeof value, "%s:hook.so", getenv("LD_PRELOAD")); setenv("LD_PRELOAD", value, 1); }'
  program app/bin/tool '#include <stdlib.h>
    int main(void) { puts(getenv("LD_PRELOAD")); }' app/lib/libcore.so.1 tracer/libtracer.so "$(runpath "$T/tracer")"
  cli 0 run -- app/bin/tool
  says "^$SHIM:hook.so$"
}

case_general_directory_serves_only_what_glibc_lacks() {
  gives /usr/local/lib/libcore_fast.so fast 1
  gives mine/libcore_fast.so fast 2
  opens /usr/local/lib/libcore.so.1 core libcore_fast.so fast
  uses ext.so entry core /usr/local/lib/libcore.so.1
  with LD_LIBRARY_PATH="$T/mine"
  repaired LD_PRELOAD=/usr/local/lib/libcore.so.1 "$LOAD" open ./ext.so call entry
}

case_healthy_library_in_the_repairs_directory_searches_as_before() {
  gives app/lib/libfast.so fast 1
  gives mine/libfast.so fast 2
  opens app/lib/libcore.so.1 core libother.so other
  opens app/lib/libhealthy.so healthy libfast.so fast
  uses app/bin/ext.so entry core app/lib/libcore.so.1
  with LD_LIBRARY_PATH="$T/mine"
  repaired "LD_PRELOAD=$T/app/lib/libcore.so.1" "$LOAD" open "$T/app/bin/ext.so" open "$T/app/lib/libhealthy.so" call healthy
}

case_member_that_was_unloaded_is_no_member() {
  gives app/lib/libfast.so fast 1
  gives mine/libfast.so fast 2
  opens app/lib/libcore.so.1 core libfast.so fast
  uses app/bin/ext.so entry core app/lib/libcore.so.1
  with LD_LIBRARY_PATH="$T/mine"
  repaired "LD_PRELOAD=$T/app/lib/libcore.so.1" "$LOAD" open "$T/app/bin/ext.so" close open "$T/app/lib/libcore.so.1" call core
}

case_back_end_gets_its_own_dependencies() {
  gives app/lib/libkernels.so.1 kernel 1
  gives old/libkernels.so.1 kernel 2
  uses app/lib/libfast.so fast kernel app/lib/libkernels.so.1
  opens app/lib/libcore.so.1 core libfast.so fast
  uses app/bin/ext.so entry core app/lib/libcore.so.1
  with LD_LIBRARY_PATH="$T/old"
  repaired "$T/app/lib" "$LOAD" open "$T/app/bin/ext.so" call entry
}

case_back_end_that_lacks_a_function_is_done_without() {
  uses app/lib/libfast.so fast nowhere
  lib app/lib/libcore.so.1 'int core(void) { void *h = dlopen("libfast.so", RTLD_LAZY);
    return h ? ((int (*)(void))dlsym(h, "fast"))() : 0; }'
  uses app/bin/ext.so entry core app/lib/libcore.so.1
  repaired "LD_PRELOAD=$T/app/lib/libcore.so.1" "$LOAD" open "$T/app/bin/ext.so" call entry
}

case_childs_log_stays_out_of_a_file_that_took_descriptor_2() {
  broken_torch_npu
  program main '#include <fcntl.h>
    #include <unistd.h>
    int main(int argc, char **argv) { close(2); open("results", O_WRONLY | O_CREAT, 0600); return execv(argv[1], argv + 1); }'
  native
  mended ./main "$LOAD" open "$EXT" call entry
  holds succeeded mended
  holds test ! -s results
}

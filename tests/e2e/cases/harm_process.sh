# shellcheck shell=bash disable=SC2016
# Ways in which the shim itself could make a process worse.
# shellcheck source=tests/e2e/machines.sh
source "$KIT/machines.sh"

# counted_resolver: the real one, which also adds a line to ./runs each time.
counted_resolver() { : >runs; resolver_is "echo run >>$T/runs; exec $DLMEND \"\$@\""; }
ran() { [ "$(wc -l <runs)" -ge "$1" ] && [ "$(wc -l <runs)" -le "${2:-$1}" ] || ! echo "$(wc -l <runs) runs"; }

case_crash_in_a_repaired_library_points_to_dlmend() {
  broken_torch_npu
  lib $DRIVER/libascend_hal.so '__attribute__((constructor)) int hal(void) { return *(volatile int *)0; }'
  mended "$LOAD" open "$EXT"
  holds grep -q "^dlmend.*$DRIVER/libascend_hal.so" mended.err
}

case_expected_probe_where_clone_is_refused() { sandboxed_probe SYS_clone 'SECCOMP_RET_ERRNO | EPERM'; }

# The first child after unshare(CLONE_NEWPID) is the namespace's init, and it ends with that child.
case_expected_probe_between_unshare_and_fork() {
  [ -z "${TARGET_QEMU:-}" ] || skip "the emulator has threads of its own"
  program main '#include <sched.h>
    #include <sys/wait.h>
    #include <unistd.h>
    int main(void) { if (unshare(CLONE_NEWPID)) return 3;
      dlopen("libnothing-optional.so.1", RTLD_NOW);
      pid_t child = fork(); if (child < 0) { perror("fork"); return 1; }
      if (!child) { printf("child is %d\n", getpid()); return 0; }
      wait(0); }'
  untouched 0 ./main
  glibc 'child is 1'
}

case_report_mode_survives_clearenv() { with DLMEND_MODE=report; cleared_environment; }

# /proc/PID/fd is the first thread's table, not the caller's.
case_healthy_load_in_a_thread_with_its_own_descriptors() {
  gives deps/libplugin.so entry 1
  program main '#include <pthread.h>
    #include <sched.h>
    #include <unistd.h>
    static pthread_barrier_t step;
    static void *load(void *unused) { unshare(CLONE_FILES); pthread_barrier_wait(&step); pthread_barrier_wait(&step);
      puts(dlopen("libplugin.so", RTLD_NOW) ? "loaded" : dlerror()); return 0; }
    int main(void) { pthread_t t; int ends[2]; alarm(5); pthread_barrier_init(&step, 0, 2); pthread_create(&t, 0, load, 0);
      pthread_barrier_wait(&step); pipe(ends); pthread_barrier_wait(&step); pthread_join(t, 0); }' -pthread "$(runpath "$T/deps")"
  untouched 0 ./main
  glibc loaded
}

# A notebook: the import fails, the user installs the missing piece, and runs the cell again.
case_repair_is_tried_again_after_an_install() {
  venv "$T/env"
  gives staged/libcudnn.so.9 cudnn 9
  uses "$SITE/ext/_C.so" entry cudnn staged/libcudnn.so.9
  local wheel=$SITE/nvidia/cudnn/lib
  mkdir -p "$wheel"; touch "$wheel/__init__.py"
  program main '#include <unistd.h>
    int main(int argc, char **argv) { unlink(argv[3]); dlopen(argv[1], RTLD_NOW); link(argv[2], argv[3]);
      void *h = dlopen(argv[1], RTLD_NOW); puts(h ? "loaded" : dlerror()); return !h; }'
  repaired "$wheel" ./main "$SITE/ext/_C.so" staged/libcudnn.so.9 "$wheel/libcudnn.so.9"
}

# A compile-load-unload loop, each build in a new folder with RUNPATH=$ORIGIN.
case_unloaded_callers_leave_no_mappings() {
  lib k.so 'int entry(void) { return dlclose(dlopen("libc.so.6", RTLD_NOW)); }' "$(runpath '$ORIGIN')"
  program main '#include <sys/stat.h>
    #include <unistd.h>
    int main(void) { char dir[32], path[64]; int lines = 0, c;
      for (int i = 0; i < 500; i++) { sprintf(dir, "j%d", i); sprintf(path, "./%s/k.so", dir); mkdir(dir, 0755); link("k.so", path);
        void *h = dlopen(path, RTLD_NOW); ((int (*)(void))dlsym(h, "entry"))(); dlclose(h); unlink(path); rmdir(dir); }
      for (FILE *f = fopen("/proc/self/maps", "r"); (c = fgetc(f)) > 0;) lines += c == 10;
      puts(lines < 300 ? "bounded" : "grows"); }'
  untouched 0 ./main
}

case_one_crash_of_the_resolver_is_not_final() {
  broken_torch_npu
  resolver_is "[ -e $T/once ] && exec $DLMEND \"\$@\"; : >$T/once; kill -SEGV \$\$"
  mended "$LOAD" probe "$EXT" open "$EXT" call entry
  holds succeeded mended
}

# Two builds of one plug-in take turns at one path and one address, each with its own RUNPATH.
case_plugin_replaced_behind_the_shims_back() {
  local v
  for v in 1 2; do
    gives v$v/libkernel.so kernel $v
    lib v$v/plugin.so 'int entry(void) { void *h = dlopen("libkernel.so", RTLD_NOW); if (!h) return -1;
      int n = ((int (*)(void))dlsym(h, "kernel"))(); dlclose(h); return n; }' "$(runpath "$T/v$v")"
  done
  program main '#include <unistd.h>
    int main(void) { int (*own_dlclose)(void *) = dlsym(dlopen("libdl.so.2", RTLD_NOW), "dlclose");
      for (int i = 0; i < 10; i++) { unlink("plugin.so"); link(i % 2 ? "v2/plugin.so" : "v1/plugin.so", "plugin.so");
        void *h = dlopen("./plugin.so", RTLD_NOW); printf("%d", ((int (*)(void))dlsym(h, "entry"))()); own_dlclose(h); }
      return puts("") < 0; }'
  untouched 0 ./main
  glibc '^1212121212$'
}

# glibc's dlopen never reads the environment, so this program has no race of its own.
case_probes_while_another_thread_sets_variables() {
  native
  program main "$(filter SYS_process_vm_readv SECCOMP_RET_KILL_PROCESS)"'
    #include <pthread.h>
    #include <stdlib.h>
    #include <string.h>
    #include <unistd.h>
    static void *set(void *unused) { char name[32];
      for (int i = 0;; i++) { sprintf(name, "V%d", i % 300); setenv(name, "1", 1);
        free(memset(malloc(i % 300 * 8 + 16), 1, i % 300 * 8 + 16)); if (i % 300 == 299) clearenv(); } }
    int main(void) { pthread_t t; char name[32]; if (deny()) return 3; pthread_create(&t, 0, set, 0);
      for (int i = 0; i < 3000; i++) { sprintf(name, "libnothing%d.so", i); dlopen(name, RTLD_NOW); }
      puts("survived"); fflush(stdout); _exit(0); }' -lpthread
  untouched 0 ./main
  glibc survived
}

case_repair_while_another_thread_sets_variables() {
  broken_torch_npu
  program main '#include <pthread.h>
    #include <stdlib.h>
    #include <unistd.h>
    static volatile int count;
    static void *set(void *unused) { char name[32];
      for (;; count++) { sprintf(name, "V%d", count); setenv(name, "1", 1); malloc(count * 8); usleep(200); } }
    int main(int argc, char **argv) { pthread_t t; pthread_create(&t, 0, set, 0); while (count < 500) usleep(1000);
      _exit(!dlopen(argv[1], RTLD_NOW)); }' -lpthread
  [ -z "${TARGET_QEMU:-}" ] || skip "the emulator's fork can deadlock beside a busy thread"
  repaired $DRIVER ./main "$EXT"
}

case_variables_that_point_nowhere() {
  program main '#include <unistd.h>
    int main(void) { static char *bad[] = {"A=1", (char *)4096, 0}; dlopen("libm.so.6", RTLD_NOW); environ = bad;
      dlopen("libcudart.so.12", RTLD_NOW); const char *error = dlerror(); environ = 0; return puts(error) < 0; }'
  capture bare ./main
  succeeded bare || skip "this glibc's own dlerror reads the variables"
  untouched 0 ./main
}

case_setting_made_while_running_counts() {
  gives own/libown.so own 1
  program main '#include <stdlib.h>
    int main(int argc, char **argv) { dlopen("libother.so", RTLD_NOW);
      for (int i = 1; i < argc; i++) putenv(argv[i]);
      return !dlopen("libown.so", RTLD_NOW); }'
  repaired "$T/own" ./main DLMEND_PATH="$T/own"
  untouched 1 ./main DLMEND_PATH="$T/own" DLMEND_MODE=off
}

case_exclusion_survives_clearenv() {
  printf '[rules]\nexclude = ["/usr/local/Ascend/*"]\n' >site.toml
  with DLMEND_CONFIG="$T/site.toml"
  cleared_environment
}

case_users_map_survives_clearenv() {
  mkdir -p home/.config/dlmend
  printf '[rules]\nexclude = ["/usr/local/Ascend/*"]\n' >home/.config/dlmend/site.toml
  cleared_environment
}

# setproctitle, as in Ray's and vLLM's workers, writes over the strings that the kernel gave.
case_report_mode_survives_a_new_title() {
  broken_torch_npu
  with DLMEND_MODE=report
  program main '#include <string.h>
    #include <unistd.h>
    int main(int argc, char **argv) { for (char **e = environ; *e; e++) memset(*e, 0, strlen(*e));
      return !dlopen(argv[1], RTLD_NOW); }'
  refused ./main "$EXT"
}

case_words_for_off_and_on() {
  local word
  broken_torch_npu
  for word in OFF 0 False ' no '; do with DLMEND_MODE="$word"; untouched 1 "$LOAD" open "$EXT"; done
  for word in On 1 TRUE yes; do with DLMEND_MODE=$word; repaired $DRIVER "$LOAD" open "$EXT"; done
}

case_repair_in_a_thread_with_its_own_descriptors() {
  broken_torch_npu
  program main '#include <pthread.h>
    #include <sched.h>
    static void *load(void *path) { unshare(CLONE_FILES); return dlopen(path, RTLD_NOW); }
    int main(int argc, char **argv) { pthread_t t; void *h; pthread_create(&t, 0, load, argv[1]); pthread_join(t, &h); return !h; }' -lpthread
  repaired $DRIVER ./main "$EXT"
}

case_start_between_unshare_and_fork() {
  native
  untouched 0 unshare --pid sh -c 'exec /usr/bin/timeout 10 /bin/echo forked'
  glibc forked
}

case_new_user_namespace() {
  native
  broken_torch_npu
  unshare --user true || skip "this user may not make a user namespace"
  repaired $DRIVER unshare --user "$LOAD" open "$EXT" call entry
}

case_loads_and_probes_after_chroot() {
  mkdir deps
  gives "jail/$T/deps/libplugin.so" entry 1
  program main '#include <unistd.h>
    int main(void) { if (chroot("jail") || chdir("/")) return 3;
      puts(dlopen("libplugin.so", RTLD_NOW) ? "loaded" : dlerror());
      return !!dlopen("libcudart.so.12", RTLD_NOW); }' "$(runpath "$T/deps")"
  untouched 0 ./main
  [ -n "${TARGET_QEMU:-}" ] || glibc '^loaded$'
}

case_expected_probe_where_exec_is_fatal() { native; sandboxed_probe SYS_execve SECCOMP_RET_KILL; }

case_paths_that_do_not_exist_never_run_the_resolver() {
  counted_resolver
  untouched 0 "$LOAD" probe /nowhere/libplugin.so probe /etc/passwd/libplugin.so probe ./libcudart.so.12
  holds ran 0
}

case_miss_expires() {
  gives staged/libcudart.so.12 cudart 12
  mkdir -p /usr/local/cuda/lib64
  program main '#include <unistd.h>
    int main(int argc, char **argv) { unlink(argv[2]); dlopen("libcudart.so.12", RTLD_NOW); symlink(argv[1], argv[2]);
      usleep(1100000); return !dlopen("libcudart.so.12", RTLD_NOW); }'
  mended ./main "$T/staged/libcudart.so.12" /usr/local/cuda/lib64/libcudart.so.12
  holds succeeded mended
}

case_a_load_that_keeps_failing_backs_off() {
  broken_torch_npu
  rm -r /usr/local/Ascend
  counted_resolver
  program main 'int main(int argc, char **argv) { for (int i = 0; i < 200; i++) dlopen(argv[1], RTLD_NOW); return 0; }'
  with DLMEND_JSON="$T/log.jsonl"
  untouched 0 ./main "$EXT"
  holds ran 3 10
  holds test "$(grep -vc '"exited":true' log.jsonl)" = 1
}

case_musl_program() {
  native
  need musl-gcc
  musl-gcc -w -o main -x c - <<<'#include <dlfcn.h>
    #include <spawn.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <sys/wait.h>
    #include <unistd.h>
    extern char **environ;
    int main(int argc, char **argv) { pid_t child; char *echo[] = {"echo", "spawned", 0}; setbuf(stdout, 0);
      dlopen("libcudart.so.12", RTLD_NOW); puts(dlerror());
      system("echo system"); pclose(popen("echo popen", "w"));
      posix_spawnp(&child, "echo", 0, 0, echo, environ); wait(0);
      if (!fork()) execlp("echo", "echo", "forked", (char *)0);
      wait(0); return 5; }'
  untouched 5 ./main
  glibc forked
  VIA=run untouched 5 sh -c './main; exit $?'
}

# shellcheck shell=bash disable=SC2016
# Every program of a job gets its start repaired, however it is started.
# shellcheck source=tests/e2e/machines.sh
source "$KIT/machines.sh"

# ./sim needs a toolkit that is not on the path. Sets $FIX.
broken_simulator() {
  FIX=/usr/local/cuda/lib64
  gives $FIX/libcudart.so.12 cudart 12
  program sim '#include <stdlib.h>
    int cudart(void); int main(int argc, char **argv) { if (argc > 2) return system(argv[2]);
      printf("%d", cudart()); while (*argv) printf(" [%s]", *argv++); puts(""); }' $FIX/libcudart.so.12
}

# starter: ./starter WAY PROGRAM starts PROGRAM, and ends with its status.
starter() {
  program starter '#include <errno.h>
    #include <fcntl.h>
    #include <spawn.h>
    #include <stdlib.h>
    #include <string.h>
    #include <sys/wait.h>
    #include <unistd.h>
    #define WAY(name) if (!strcmp(argv[1], name))
    int main(int argc, char **argv) { char *file = argv[2], *words[] = {"zero", "two words", 0}, link[32];
      pid_t child; int status = 0;
      WAY("execve") execve(file, words, environ);
      WAY("execv") execv(file, words);
      WAY("execvp") execvp(file, words);
      WAY("execvpe") execvpe(file, words, environ);
      WAY("execl") execl(file, "zero", "two words", (char *)0);
      WAY("execlp") execlp(file, "zero", "two words", (char *)0);
      WAY("execle") execle(file, "zero", "two words", (char *)0, environ);
      WAY("fexecve") fexecve(open(file, O_RDONLY), words, environ);
      WAY("descriptor") { sprintf(link, "/proc/self/fd/%d", open(file, O_RDONLY)); execv(link, words); }
      WAY("fork") if (!fork()) { execv(file, words); _exit(126); }
      WAY("vfork") if (!vfork()) { execv(file, words); _exit(126); }
      WAY("posix_spawn") status = posix_spawn(&child, file, 0, 0, words, environ);
      WAY("posix_spawnp") status = posix_spawnp(&child, file, 0, 0, words, environ);
      int error = status ? status : errno;
      if (status || wait(&status) < 0) { printf("%s: %s\n", argv[1], strerror(error)); return 125; }
      return WEXITSTATUS(status); }'
}
# can_exec: the target's programs can start each other.
can_exec() { [ -z "${TARGET_QEMU:-}" ] || skip "an emulated program cannot start another"; }

case_each_function() {
  local way
  can_exec
  broken_simulator
  starter
  for way in execve execv execl execle fexecve descriptor fork vfork posix_spawn; do
    repaired $FIX ./starter $way ./sim
  done
  mkdir -p directory/sim plain bin
  touch plain/sim
  mv sim bin/
  with PATH="/nowhere:$T/directory:$T/plain::$T/bin"
  for way in execvp execvpe execlp posix_spawnp; do repaired $FIX ./starter $way sim; done
}

case_each_function_fails_as_glibcs_does() {
  local way file expected
  can_exec
  broken_simulator
  starter
  cp sim locked && chmod 644 locked
  script plain 'echo no first line'
  script orphan '#!/nowhere'
  with PATH="$T"
  for way in execv execvp posix_spawn posix_spawnp; do
    for file in ./absent locked plain orphan . ''; do
      expected=125
      # Before glibc 2.24, only the child's exit status shows that posix_spawn failed.
      [[ $way != posix_spawn* ]] || glibc_at_least 24 || expected=127
      [ "$way $file" != 'execvp plain' ] || [ ! -e "${TARGET_ROOT:-}/bin/sh" ] || expected=0
      untouched $expected ./starter $way "$file"
    done
  done
}

case_execveat() {
  native
  glibc_at_least 34 || skip "needs glibc 2.34"
  broken_simulator
  program main '#include <fcntl.h>
    #include <unistd.h>
    int main(int argc, char **argv) { int here = open(".", O_PATH); chdir("/"); return execveat(here, "sim", argv, environ, 0); }'
  repaired $FIX ./main
}

# The older version hands a file without "#!" to the shell, and the newer one refuses it.
case_both_versions_of_posix_spawn() {
  [ "$ARCH" = x86_64 ] || skip "only x86_64 has two"
  broken_simulator
  script plain 'echo no first line'
  program main '#include <spawn.h>
    #include <sys/wait.h>
    #include <unistd.h>
    __typeof__(posix_spawn) older; __asm__(".symver older, posix_spawn@GLIBC_2.2.5");
    int main(int argc, char **argv) { int status = 0, failed = 0; pid_t child;
      for (int i = 0; i < 2; i++) { int error = (i ? older : posix_spawn)(&child, argv[1], 0, 0, argv + 1, environ);
        if (!error) wait(&status);
        printf("%d %d\n", error, status); fflush(stdout); failed |= status; }
      return !!failed; }'
  repaired $FIX ./main ./sim
  # The older version runs a script with no #! line through the target's shell.
  [ ! -e "${TARGET_ROOT:-}/bin/sh" ] || untouched 0 ./main ./plain
}

case_posix_spawn_into_another_directory() {
  can_exec
  glibc_at_least 29 || skip "needs glibc 2.29"
  broken_simulator
  program there/sim 'int main(void) { return puts("the healthy one") < 0; }'
  program main '#include <spawn.h>
    #include <sys/wait.h>
    #include <unistd.h>
    int main(int argc, char **argv) { posix_spawn_file_actions_t actions; pid_t child; int status;
      posix_spawn_file_actions_init(&actions); posix_spawn_file_actions_addclose(&actions, 0);
      ((int (*)(void *, char *))dlsym(RTLD_DEFAULT, "posix_spawn_file_actions_addchdir_np"))(&actions, "there");
      return posix_spawn(&child, argv[1], &actions, 0, argv + 1, environ) || wait(&status) < 0 || status; }'
  untouched 0 ./main ./sim
  repaired $FIX ./main "$T/sim"
}

case_program_that_starts_itself_again() {
  ! emulated || skip "under the emulator, /proc/self/exe is two files"
  broken_simulator
  program again '#include <unistd.h>
    int cudart(void); int main(int argc, char **argv) { if (argc == 1) execl("/proc/self/exe", "again", "x", (char *)0);
      return cudart() != 12 || argc == 1; }' $FIX/libcudart.so.12
  VIA=run repaired $FIX ./again
}

case_pid_descriptors_and_signals_are_unchanged() {
  ! emulated || skip "the emulator has no child without SIGCHLD"
  broken_simulator
  program show '#include <fcntl.h>
    #include <signal.h>
    #include <stdlib.h>
    #include <sys/wait.h>
    int cudart(void); int main(int argc, char **argv) { sigset_t mask, pending; sigprocmask(0, 0, &mask); sigpending(&pending);
      printf("%d, same pid %d, children %d\n", cudart(), atoi(argv[1]) == getpid(), waitpid(-1, 0, WNOHANG | __WALL));
      for (int i = 0; i < 32; i++) printf("%d: %d %d %d %d\n", i, fcntl(i, F_GETFD), sigismember(&mask, i),
        sigismember(&pending, i), signal(i, SIG_DFL) == SIG_IGN);
      return 0; }' $FIX/libcudart.so.12
  program main '#include <signal.h>
    #include <unistd.h>
    int main(void) { char pid[16]; sigset_t mask; sigemptyset(&mask); sigaddset(&mask, SIGUSR1); sigaddset(&mask, SIGCHLD);
      sigprocmask(SIG_BLOCK, &mask, 0); signal(SIGHUP, SIG_IGN); dup2(1, 9); close(0);
      sprintf(pid, "%d", getpid()); return execl("./show", "show", pid, (char *)0); }'
  repaired $FIX ./main
}

case_the_child_sees_the_users_variables() {
  can_exec
  broken_simulator
  starter
  program show '#include <string.h>
    #include <unistd.h>
    int cudart(void); int main(int argc, char **argv, char **given) { for (; *given; given++) puts(*given);
      return cudart() != 12; }' $FIX/libcudart.so.12
  with LD_LIBRARY_PATH=/users/own:
  capture fixed "LD_PRELOAD=$SHIM" ./starter execv ./show
  holds succeeded fixed
  holds diff fixed.out <(printf '%s\n' "${SETTINGS[@]}" "LD_PRELOAD=$SHIM" 'exit 0')
}

# F and G are as if a constructor had changed them since the edit.
case_each_kind_of_edit_is_undone() {
  capture mended "LD_PRELOAD=$SHIM" A=edited DLMEND_EDITED_A=edited DLMEND_RESTORE_A=users=own B=added DLMEND_EDITED_B=added \
    DLMEND_EDITED_C= DLMEND_RESTORE_C=removed F=first:added DLMEND_EDITED_F=added G=other DLMEND_EDITED_G=edited DLMEND_RESTORE_G=own \
    "$LOAD" env A env B env C env F env G env DLMEND_RESTORE_A env DLMEND_EDITED_B
  holds diff - mended.out <<EOF
A=users=own
B=(unset)
C=removed
F=first
G=other
DLMEND_RESTORE_A=(unset)
DLMEND_EDITED_B=(unset)
exit 0
EOF
}

# As where the shim is linked in, and sudo has removed LD_PRELOAD.
case_edits_are_not_believed_without_the_preload() {
  program main '#include <stdlib.h>
    int main(void) { return !!getenv("LD_AUDIT"); }' "$SHIM" "$(runpath "$TREE/lib")"
  capture mended DLMEND_EDITED_LD_AUDIT= DLMEND_RESTORE_LD_AUDIT=x ./main
  holds test "$(cat mended.out)" = 'exit 0'
}

case_vfork_leaves_the_parent_as_it_was() {
  ! emulated || skip "the emulator turns vfork into fork"
  broken_simulator
  program main '#include <stdlib.h>
    #include <sys/wait.h>
    #include <unistd.h>
    static long pages(void) { long n; FILE *f = fopen("/proc/self/statm", "r"); fscanf(f, "%ld", &n); fclose(f); return n; }
    int main(int argc, char **argv) { long first = 0; int status; char **before = environ;
      for (int i = 0; i < 10; i++) { if (!vfork()) { execl("./sim", "sim", (char *)0); _exit(126); }
        if (wait(&status) < 0 || status) return 1;
        if (i == 1) first = pages(); }
      return printf("grew by %ld, %d\n", pages() - first, before == environ) < 0; }'
  repaired $FIX ./main
}

# The hook must not call malloc, whose lock a thread that did not survive the fork may hold.
case_no_malloc_after_fork() {
  native
  broken_simulator
  with DLMEND_JSON="$T/logs/%u/%h.jsonl" DLMEND_LOG=/dev/full SLURM_JOB_ID=1
  program main '#include <stdlib.h>
    #include <unistd.h>
    static int forked;
    #define GUARD(name, parameters, arguments) void *__libc_##name parameters; \
      void *name parameters { if (forked) abort(); return __libc_##name arguments; }
    GUARD(malloc, (size_t a), (a)) GUARD(calloc, (size_t a, size_t b), (a, b)) GUARD(realloc, (void *a, size_t b), (a, b))
    int main(void) { forked = 1; return execlp("./sim", "sim", (char *)0); }' -rdynamic
  repaired $FIX ./main
  says 'No space left'
}

case_64_threads_with_small_stacks() {
  local threads=64
  can_exec
  ! emulated || threads=1 # its fork can deadlock beside other threads
  broken_simulator
  program quiet 'int cudart(void); int main(void) { return cudart() != 12; }' $FIX/libcudart.so.12
  program main '#include <limits.h>
    #include <pthread.h>
    #include <spawn.h>
    #include <sys/wait.h>
    #include <unistd.h>
    static void *spawn(void *unused) { char *words[] = {"quiet", 0}; pid_t child; int status;
      return (void *)(long)(posix_spawn(&child, "./quiet", 0, 0, words, environ) || waitpid(child, &status, 0) < 0 || status); }
    int main(void) { pthread_t t[64]; pthread_attr_t small; void *failed; int failures = 0;
      pthread_attr_init(&small); pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN);
      for (int i = 0; i < THREADS; i++) pthread_create(t + i, &small, spawn, 0);
      for (int i = 0; i < THREADS; i++) { pthread_join(t[i], &failed); failures += !!failed; }
      return failures; }' -lpthread -DTHREADS=$threads
  repaired $FIX ./main
}

case_system_and_popen_where_the_shell_itself_cannot_start() {
  native
  broken_simulator
  program shell '#include <signal.h>
    #include <stdlib.h>
    int cudart(void); int main(int argc, char **argv) {
      printf("%s %s: %d, SIGINT ignored: %d\n", argv[0], argv[argc - 1], cudart(), signal(SIGINT, SIG_DFL) == SIG_IGN); return 7; }' \
    $FIX/libcudart.so.12
  program main '#include <signal.h>
    #include <stdlib.h>
    #include <unistd.h>
    int main(void) { char **before = environ; signal(SIGINT, SIG_DFL); int first = system("one"), second = pclose(popen("two", "w"));
      printf("%d %d\n", signal(SIGINT, SIG_DFL) == SIG_DFL, before == environ); return first != 7 << 8 || second != first; }'
  mount --bind shell /bin/sh
  repaired $FIX ./main
}

case_child_of_a_script() {
  native
  broken_simulator
  script job.sh '#!/bin/bash' 'set -e' './sim one' 'echo two | xargs ./sim' 'exec -a other ./sim three'
  repaired $FIX ./job.sh
}

case_behind_wrappers() {
  native
  broken_simulator
  VIA=run repaired $FIX env A=1 timeout 20 nice ./sim 'two words'
}

case_python_subprocess_and_spawn() {
  native
  broken_simulator
  repaired $FIX /usr/bin/python3 -c 'import os, subprocess
subprocess.run(["./sim"], check=True)
assert os.waitpid(os.posix_spawn("./sim", ["sim"], os.environ), 0)[1] == 0
assert os.system("./sim") == 0'
}

case_grandchildren_see_the_users_variables() {
  native
  broken_simulator
  with LD_LIBRARY_PATH=/users/own
  cli 0 run -- sh -c './sim x "echo path=\$LD_LIBRARY_PATH"; exit $?'
  says '^path=/users/own$'
}

case_report_mode_only_logs_a_child() {
  native
  broken_simulator
  with DLMEND_MODE=report DLMEND_JSON="$T/log.jsonl"
  refused sh -c './sim; exit $?'
  holds grep -q would-repair log.jsonl
}

case_child_that_cannot_be_repaired_is_logged() {
  native
  broken_simulator
  rm -r /usr/local/cuda
  with DLMEND_JSON="$T/log.jsonl"
  refused sh -c './sim; exit $?'
  says libcudart.so.12
  holds grep -q unrepaired log.jsonl
}

case_steps_aside() {
  local setting
  native
  broken_simulator
  for setting in DLMEND_STARTS=off DLMEND_MODE=off LD_PRELOAD=; do untouched 127 env $setting ./sim; done
  untouched 0 sh -c 'LD_TRACE_LOADED_OBJECTS=1 ./sim | grep cudart'
  glibc 'not found'
  with DLMEND_MODE=report
  refused env -u DLMEND_MODE ./sim
}

case_starts_off_still_repairs_loads() {
  native
  broken_torch_npu
  with DLMEND_STARTS=off
  repaired $DRIVER env "$LOAD" open "$EXT"
}

case_resolver_missing_or_crashing() {
  local resolver
  native
  for resolver in '' 'kill -SEGV $$' 'echo nonsense'; do
    SHIM=$TREE/lib/libdlmend.so resolver_is "$resolver"
    SHIM=$T/copy/lib/libdlmend.so untouched 3 bash -c '/bin/echo one; env echo two; exit 3'
  done
}

# With no state, the shell's own memory must do.
case_a_script_waits_for_a_hung_resolver_once() {
  native
  resolver_is "echo run >>$T/runs; exec sleep 100"
  with DLMEND_TIMEOUT=0.5
  cp /bin/echo .
  mended bash -c 'for i in 1 2 3 4; do ./echo $i; env sh -c /bin/true; done'
  holds test "$(xargs <mended.out)" = '1 2 3 4 exit 0' -a "$(wc -l <runs)" = 1 -a "$(wc -l <mended.err)" = 1
  says DLMEND_TIMEOUT
  with DLMEND_STATE=off
  mended bash -c 'for i in 1 2 3 4; do ./echo $i; done'
  holds test "$(xargs <mended.out)" = '1 2 3 4 exit 0' -a "$(wc -l <runs)" = 2
}

case_system_program_that_needs_only_libc_is_not_planned() {
  writable /usr/bin
  broken_simulator
  cp sim /usr/bin/sim
  resolver_is "echo run >>$T/runs; unset LD_PRELOAD; exec $DLMEND \"\$@\""
  untouched 0 bash -c 'cat /dev/null; /bin/true; :'
  holds test ! -e runs
  repaired $FIX bash -c 'sim; exit $?'
}

# A tracer that never lets go stands in for a dead file system: either way the resolver cannot be reaped.
case_a_resolver_that_cannot_be_killed() {
  native
  resolver_is ''
  program copy/bin/dlmend '#include <sys/prctl.h>
    #include <sys/ptrace.h>
    #include <unistd.h>
    int main(void) { pid_t resolver = getpid(); prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
      if (!fork() && setsid() > 0 && !ptrace(PTRACE_SEIZE, resolver, 0, 0)) {
        FILE *note = fopen("tracer", "w"); fprintf(note, "%d", getpid()); fclose(note); sleep(50); _exit(0); }
      sleep(50); }'
  with DLMEND_TIMEOUT=2
  cp /bin/echo .
  mended env ./echo started
  [ -s tracer ] || skip "this user may not trace a process"
  holds kill "$(cat tracer)"
  holds test "$(xargs <mended.out)" = 'started exit 0'
}

case_another_preload_that_wraps_exec() {
  local order
  can_exec
  broken_simulator
  starter
  lib libspy.so '#include <unistd.h>
    int execve(const char *path, char *const *words, char *const *variables) { dprintf(1, "spy %s\n", path);
      return ((__typeof__(execve) *)dlsym(RTLD_NEXT, "execve"))(path, words, variables); }
    int execv(const char *path, char *const *words) { return execve(path, words, environ); }' -ldl
  for order in "$SHIM:$T/libspy.so" "$T/libspy.so:$SHIM"; do
    capture mended LD_PRELOAD="$order" ./starter execv ./sim
    holds test "$(xargs <mended.out)" = 'spy ./sim 12 [zero] [two words] exit 0'
    holds test "$(grep -c ': repairing' mended.err)" = 1
  done
}

under_tool() {
  native
  need "$1"
  broken_simulator
  starter
  mended "$@" ./starter vfork ./sim
  holds grep -q '^12 .zero' mended.out
  holds succeeded mended
}
case_under_gdb() { under_tool gdb -q -batch -ex run --args; }
case_under_strace() { under_tool strace -f -o trace; }
case_under_valgrind() { under_tool valgrind -q --error-exitcode=9 --suppressions="$KIT/glibc.supp"; }

case_gdb_starts_a_broken_program() {
  native
  need gdb
  broken_simulator
  mended gdb -q -batch -ex 'break main' -ex run -ex continue ./sim
  holds grep -q '^Breakpoint 1, ' mended.out
  holds grep -q '^12 ' mended.out
}

case_ldd_does_not_list_the_shim() {
  native
  untouched 0 sh -c 'ldd /bin/true | cut -d"(" -f1'
}

case_child_of_a_constructor_gets_the_users_variables() {
  native
  lib /usr/local/lib/libprobe.so.1 '#include <stdlib.h>
    __attribute__((constructor)) static void in(void) {
      if (getenv("NESTED")) exit(9);
      setenv("NESTED", "1", 1);
      printf("status %d\n", system("env | grep -c -e libprobe -e DLMEND_RESTORE -e DLMEND_EDITED"));
    }
    int probe(void) { return 7; }'
  runs bin/app probe /usr/local/lib/libprobe.so.1
  VIA=run repaired /usr/local/lib bin/app
  repaired /usr/local/lib sh -c 'bin/app; exit $?'
}

case_users_preload_lacks_a_library() {
  native
  gives /usr/local/cuda/lib64/libcudart.so.12 cudart 12
  uses libhook.so hook cudart /usr/local/cuda/lib64/libcudart.so.12
  program app 'int main(void) { return printf("%d\n", ((int (*)(void))dlsym(RTLD_DEFAULT, "hook"))()) < 0; }'
  repaired /usr/local/cuda/lib64 sh -c 'LD_PRELOAD="$LD_PRELOAD $PWD/libhook.so" ./app; exit $?'
}

case_library_path_is_read_as_ld_so_reads_it() {
  native
  gives own/lib/libq.so.1 q 5
  gives /usr/local/lib/libq.so.1 q 6
  gives /usr/local/cuda/lib64/libcudart.so.12 cudart 12
  runs own/x/y/app q own/lib/libq.so.1 /usr/local/cuda/lib64/libcudart.so.12
  runs own/x/y/healthy q own/lib/libq.so.1
  with 'LD_LIBRARY_PATH=/nowhere;$ORIGIN/../../lib'
  VIA=run repaired /usr/local/cuda/lib64 own/x/y/app
  cli 0 check own/x/y/healthy
}

case_constructor_starts_its_program_again() {
  native
  lib /usr/local/lib/libagain.so.1 '#include <stdlib.h>
    #include <unistd.h>
    __attribute__((constructor)) static void in(int count, char **arguments) {
      if (getenv("AGAIN")) return;
      setenv("AGAIN", "1", 1);
      execv("/proc/self/exe", arguments);
    }
    int again(void) { return 7; }'
  runs bin/app again /usr/local/lib/libagain.so.1
  VIA=run repaired /usr/local/lib bin/app
}

case_repaired_library_finds_its_own_parts_later() {
  native
  local toolkit=/usr/local/cuda-12.4/lib64
  gives $toolkit/libcudnn_ops.so.9 ops 95
  opens $toolkit/libcudnn.so.9 cudnn libcudnn_ops.so.9 ops
  gives old/libcudnn_ops.so.9 ops 90
  refresh_cache "$T/old"
  runs x/y/app cudnn $toolkit/libcudnn.so.9
  VIA=run repaired $toolkit x/y/app
}

case_healthy_library_keeps_the_rpath_that_it_inherits() {
  native
  gives package/libbackend.so.1 backend 2
  opens package/libcore.so.1 core libbackend.so.1 backend
  gives /usr/local/lib/libextra.so.1 extra 1
  uses package/libtop.so.1 top core package/libcore.so.1 /usr/local/lib/libextra.so.1 "$(rpath '$ORIGIN')"
  runs x/y/app top package/libtop.so.1 "$(runpath "$T/package")"
  VIA=run repaired /usr/local/lib x/y/app
}

case_other_preloads_keep_their_rank() {
  native
  lib /usr/local/lib/libdeep.so.1 'int rand(void) { return 4; } int limit(void) { return 80; }'
  uses own/libmiddle.so.1 middle limit /usr/local/lib/libdeep.so.1
  program x/y/app 'int middle(void), rand(void); int main(void) { printf("%d %d\n", middle(), rand()); return 0; }' own/libmiddle.so.1 "$(runpath "$T/own")"
  lib libquota.so '#include <unistd.h>
    int limit(void) { return getpid() > 0 ? 10 : 0; }'
  echo "$T/libquota.so # of this namespace only" >/etc/ld.so.preload
  VIA=run repaired /usr/local/lib x/y/app
  rm /etc/ld.so.preload
  with LD_PRELOAD="$T/libquota.so"
  VIA=run repaired /usr/local/lib x/y/app
}

case_toolkit_stays_off_the_path_of_a_repaired_start() {
  native
  local toolkit=/usr/local/cuda-12.4/lib64
  lib $toolkit/libcudart.so.12 'void *later(const char *name) { return dlopen(name, RTLD_NOW); }'
  gives $toolkit/libcublas.so.12 blas 1204
  gives wheel/libcublas.so.12 blas 1208
  uses libext.so entry blas wheel/libcublas.so.12 "$(runpath "$T/wheel")"
  program x/y/app 'void *later(const char *);
    int main(int argc, char **argv) { return printf("%d\n", ((int (*)(void))dlsym(later(argv[1]), "entry"))()) < 0; }' \
    $toolkit/libcudart.so.12
  VIA=run repaired LD_PRELOAD=$toolkit/libcudart.so.12 x/y/app "$T/libext.so"
}

case_pidfd_spawn_is_there_only_where_glibc_has_it() {
  program looks 'int pidfd_spawnp(void) __attribute__((weak));
    int main(void) { return printf("%d %d\n", !pidfd_spawnp, !dlsym(RTLD_DEFAULT, "pidfd_spawn")) < 0; }'
  untouched 0 ./looks
}

case_pidfd_spawn() {
  glibc_at_least 39 || skip "glibc has it from 2.39 on"
  gives /usr/local/cuda/lib64/libcudart.so.12 cudart 12
  runs sim cudart /usr/local/cuda/lib64/libcudart.so.12
  program starter '#include <spawn.h>
    #include <sys/wait.h>
    #include <unistd.h>
    int main(int argc, char **argv) { int child; siginfo_t end;
      int (*spawn)(int *, char *, void *, void *, char **, char **) = dlvsym(RTLD_DEFAULT, "pidfd_spawn", "GLIBC_2.39");
      return spawn(&child, argv[1], 0, 0, argv + 1, environ) || waitid(3 /* P_PIDFD */, child, &end, WEXITED) || end.si_status; }'
  repaired /usr/local/cuda/lib64 ./starter ./sim
}

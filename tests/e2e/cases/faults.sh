# shellcheck shell=bash
# Whatever goes wrong in or around dlmend, the program is no worse off than without it.

resolver_fails() {
  broken_torch_npu
  resolver_is "$1"
  with DLMEND_TIMEOUT=1
  refused "$LOAD" open "$EXT" open libm.so.6
  says '^dlmend'
}
case_resolver_missing() { resolver_fails ''; }
case_resolver_crashes() { resolver_fails 'kill -SEGV $$'; }
case_resolver_hangs() { resolver_fails 'exec sleep 100'; }

case_shim_reached_through_a_link() {
  broken_torch_npu
  ln -s "$SHIM" "$T/libdlmend.so"
  SHIM=$T/libdlmend.so
  repaired $DRIVER "$LOAD" cd / open "$EXT"
}

case_repeated_miss_runs_the_resolver_once() {
  resolver_is "echo run >>$T/runs; exec $DLMEND \"\$@\""
  untouched 0 "$LOAD" probe libcudart.so.12 probe libcudart.so.12 probe libcudart.so.12
  at_most_once() { [ ! -e runs ] || [ "$(wc -l <runs)" = 1 ]; }
  holds at_most_once
}

case_no_signal_child_or_fork_handler() {
  broken_torch_npu
  program main '#include <pthread.h>
    #include <signal.h>
    #include <sys/wait.h>
    static void on_child(int s) { puts("SIGCHLD"); }
    static void on_fork(void) { puts("fork"); }
    int main(int argc, char **argv) { signal(SIGCHLD, on_child); pthread_atfork(on_fork, 0, 0);
      void *h = dlopen(argv[1], RTLD_NOW);
      printf("wait %d\n", waitpid(-1, 0, WNOHANG | __WALL)); return !h; }'
  repaired $DRIVER ./main "$EXT"
}

case_thread_keeps_its_identity() {
  broken_torch_npu
  program main '#include <pthread.h>
    int main(int argc, char **argv) { pthread_mutex_t lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
      pthread_mutex_lock(&lock);
      return !dlopen(argv[1], RTLD_NOW) || pthread_mutex_unlock(&lock); }' -lpthread
  repaired $DRIVER ./main "$EXT"
}

case_sigchld_ignored_and_a_fast_timer() {
  broken_torch_npu
  program main '#include <signal.h>
    #include <unistd.h>
    static void tick(int s) {}
    int main(int argc, char **argv) { struct sigaction no_restart = {.sa_handler = tick};
      signal(SIGCHLD, SIG_IGN); sigaction(SIGALRM, &no_restart, 0); ualarm(200, 200);
      return !dlopen(argv[1], RTLD_NOW); }'
  repaired $DRIVER ./main "$EXT"
}

case_standard_descriptors_closed() {
  broken_torch_npu
  with DLMEND_LOG=stderr
  program main '#include <fcntl.h>
    #include <unistd.h>
    int main(int argc, char **argv) { close(0); close(1); close(2);
      return !dlopen(argv[1], RTLD_NOW) || open("/dev/null", O_RDONLY) != 0; }'
  repaired $DRIVER ./main "$EXT"
}

case_stderr_is_a_broken_pipe() {
  broken_torch_npu
  with DLMEND_LOG=stderr
  program main '#include <unistd.h>
    int main(int argc, char **argv) { int p[2]; pipe(p); close(p[0]); dup2(p[1], 2);
      return !dlopen(argv[1], RTLD_NOW); }'
  repaired $DRIVER ./main "$EXT"
}

case_nothing_leaks() {
  broken_torch_npu
  program main '#include <dirent.h>
    #include <link.h>
    static int count(struct dl_phdr_info *i, size_t s, void *n) { ++*(int *)n; return 0; }
    static int held(void) { int n = 0; DIR *d = opendir("/proc/self/fd");
      while (readdir(d)) n++;
      closedir(d); dl_iterate_phdr(count, &n); return n; }
    int main(int argc, char **argv) { int first = 0;
      for (int i = 0; i < 50; i++) { void *h = dlopen(argv[1], RTLD_NOW);
        if (!h) return 1;
        dlclose(h); if (!i) first = held(); }
      printf("grew by %d\n", held() - first); }'
  repaired $DRIVER ./main "$EXT"
}

case_nowhere_to_write() {
  broken_torch_npu
  with TMPDIR=/nowhere HOME=/nowhere DLMEND_JSON=/dev/full DLMEND_LOG=/nowhere/log
  repaired $DRIVER "$LOAD" open "$EXT" call entry
}

case_bad_map_is_named_and_skipped() {
  broken_torch_npu
  printf '[family.acme]\nlibraries = ["libacme.so"\nroots = 3\n' >bad.toml
  printf '[family.acme]\nlibraries = ["libacme.so"]\nrots = ["/opt"]\n' >typo.toml
  with DLMEND_CONFIG="$T/bad.toml:$T/typo.toml:$T/absent.toml"
  repaired $DRIVER "$LOAD" open "$EXT" call entry
  says 'bad.toml:[23]'
  says 'typo.toml:3.*rots'
  says absent.toml
}

case_map_saved_on_windows() {
  gives acme/lib/libacme.so.1 acme 1
  printf '\xef\xbb\xbf[family.acme]\r\nlibraries = ["libacme*"]\r\nroots = ["%s/"]\r\ndirs = ["lib"]\r\n' \
    "$T/acme" >site.toml
  with DLMEND_CONFIG="$T/site.toml"
  repaired "$T/acme/lib" "$LOAD" open libacme.so.1 call acme
}

case_damaged_candidates_are_passed_over() {
  local good=/usr/local/cuda-12.0/lib64 minor
  gives $good/libcudart.so.12 cudart 12
  for minor in 1 2 3 4 5; do mkdir -p /usr/local/cuda-12.$minor/lib64; done
  mkfifo /usr/local/cuda-12.1/lib64/libcudart.so.12
  ln -s libcudart.so.12 /usr/local/cuda-12.2/lib64/libcudart.so.12
  mkdir /usr/local/cuda-12.3/lib64/libcudart.so.12
  head -c 5000 $good/libcudart.so.12 >/usr/local/cuda-12.4/lib64/libcudart.so.12 # loading it is a SIGBUS
  echo 'version https://git-lfs.github.com/spec/v1' >/usr/local/cuda-12.5/lib64/libcudart.so.12
  repaired $good "$LOAD" open libcudart.so.12 call cudart
}

case_resolver_leaves_no_core() {
  broken_torch_npu
  resolver_is "ulimit -c >$T/limit; kill -SEGV \$\$"
  ulimit -c unlimited 2>/dev/null || skip "needs to allow cores"
  refused "$LOAD" open "$EXT"
  holds test "$(cat limit) $(find . -name 'core*')" = '0 '
}

case_small_stack() {
  native
  broken_torch_npu
  repaired $DRIVER sh -c 'ulimit -s 64; exec "$@"' sh "$LOAD" open "$EXT" call entry
}

# shellcheck shell=bash disable=SC2016
# A failed load is explained only if it turns out to matter.
# shellcheck source=tests/e2e/machines.sh
source "$KIT/machines.sh"

# Sets $EXT, which lacks a library that is nowhere.
unrepairable() {
  gives .link/libgone.so.1 gone 1
  EXT=$T/libext.so
  uses "$EXT" entry gone .link/libgone.so.1
}

case_only_a_failing_exit_speaks() {
  unrepairable
  with DLMEND_JSON="$T/log.jsonl"
  untouched 0 "$LOAD" probe "$EXT"
  holds test "$(grep -c '"routine":true' log.jsonl)" = "$(wc -l <log.jsonl)"
  refused "$LOAD" open "$EXT"
  says libgone.so.1
}

case_a_load_that_has_since_worked_is_not_blamed() {
  unrepairable
  untouched 1 "$LOAD" open "$EXT" open "$T/.link/libgone.so.1" open "$EXT"
  glibc 'exit 1'
}

case_a_forked_child_does_not_speak_for_its_parent() {
  unrepairable
  program main '#include <stdlib.h>
    #include <sys/wait.h>
    #include <unistd.h>
    int main(int argc, char **argv) { dlopen(argv[1], RTLD_NOW); if (!fork()) exit(1); wait(0); return 0; }'
  untouched 0 ./main "$EXT"
}

# Unlike $LOAD, it prints no error. Each argument is opened in turn.
silent_host() {
  program silent 'int main(int argc, char **argv) { while (*++argv) dlopen(*argv, RTLD_NOW); return 1; }'
}

case_a_missing_name_is_blamed_only_if_it_failed_last() {
  silent_host
  refused ./silent libcublas.so.12 libcudnn.so.9
  says libcudnn.so.9
  never_says libcublas
  refused ./silent libcublas.so.12 libcudnn.so.9 libcublas.so.12
  says libcublas.so.12
  never_says libcudnn
  untouched 1 ./silent libcublas.so.12 libnccl-net.so
}

case_a_path_that_does_not_exist() {
  silent_host
  gives libother.so other 1
  refused ./silent /nowhere/libplugin.so
  says '/nowhere/libplugin.so does not exist, if that is why'
  untouched 1 ./silent /nowhere/libplugin.so ./libother.so
}

case_no_promise_unless_the_output_shows_the_failure() {
  silent_host
  system_is debian 12
  uninstall libzbar
  wants libapp.so libzbar.so.0
  refused ./silent ./libapp.so
  holds test "$(wc -l <mended.err)" = 2
  says 'if that is why the job failed, try: .*libzbar0'
  refused "$LOAD" open ./libapp.so
  says 'to cure it: .*libzbar0'
}

case_the_caller_may_be_gone_by_then() {
  opens libplugin.so entry libcudnn.so.9 gone
  refused "$LOAD" open "$T/libplugin.so" call entry close
  says libcudnn.so.9
}

case_later_handlers_still_read_the_error() {
  unrepairable
  program main '#include <stdlib.h>
    static void show(void) { puts(dlerror()); }
    int main(int argc, char **argv) { atexit(show); return !dlopen(argv[1], RTLD_NOW); }'
  refused ./main "$EXT"
  says libgone.so.1
}

case_strict_mode_ends_the_process_and_keeps_its_output() {
  gpu_node
  venv "$T/env"
  gives .link/libcudnn.so.9 cudnn 9
  uses "$SITE/onnxruntime/capi/libonnxruntime_providers_cuda.so" entry cudnn .link/libcudnn.so.9
  program main 'int main(int argc, char **argv) { puts("before"); dlopen(argv[1], RTLD_NOW); return puts("after") < 0; }'
  with DLMEND_STRICT=1
  mended ./main "$SITE/onnxruntime/capi/libonnxruntime_providers_cuda.so"
  says libcudnn.so.9
  holds test "$(xargs <mended.out)" = 'before exit 1'
}

case_probe_that_the_program_got_over() {
  gives libother.so other 1
  silent_host
  untouched 1 ./silent libcudnn.so.9 ./libother.so
  glibc 'exit 1'
}

case_pythons_own_modules_do_not_hide_the_last_miss() {
  gives libzipper.so.1 zipper 1
  uses lib-dynload/_zipper.so entry zipper libzipper.so.1 "$(runpath "$T")"
  log_json
  refused "$LOAD" probe libcudnn.so.9 open lib-dynload/_zipper.so call absent
  says libcudnn.so.9
  assert_log 'records[-1]["request"] == "libcudnn.so.9" and records[-1]["certain"] and not records[-1]["routine"]'
}

case_failure_that_the_program_went_on_from_is_called_doubtful() {
  unrepairable
  gives libother.so other 1
  refused "$LOAD" probe "$EXT" open ./libother.so call absent
  says libgone.so.1
  says 'if that is why the job failed'
}

case_names_of_other_systems_do_not_hide_the_last_miss() {
  refused "$LOAD" open libcudnn.so.9 open cudnn64_9.dll
  says libcudnn.so.9
  refused "$LOAD" probe cudnn64_9.dll probe libcudnn.so.9 open cudnn64_9.dll
  says libcudnn.so.9
}

case_back_end_that_the_map_calls_quiet() {
  gives .link/libavutil.so.1 av 1
  uses libtorio_ffmpeg6.so entry av .link/libavutil.so.1
  untouched 1 "$LOAD" open ./libtorio_ffmpeg6.so
}

# One build for each FFmpeg, of which the map knows a package for the middle one only.
builds_for_each_release() {
  local major
  for major in 7 6 5; do
    gives .link/libavacme.so.$major av $major
    uses "$T/libcodec$major.so" entry av .link/libavacme.so.$major
  done
  printf '[system.Debian.packages]\n"libavacme.so.6" = "acme-runtime"\n' >site.toml
  system_is debian 12
  with DLMEND_CONFIG="$T/site.toml"
}

case_builds_that_were_tried_in_turn_are_one_failure() {
  builds_for_each_release
  refused "$LOAD" probe "$T/libcodec7.so" probe "$T/libcodec6.so" open "$T/libcodec5.so"
  holds test "$(grep -c 'cannot repair' mended.err)" = 1
  says 'to cure it: .* acme-runtime'
  says 'also tried libcodec7.so, libcodec5.so'
  # A build that the program did not try is no cure.
  refused "$LOAD" probe "$T/libcodec7.so" open "$T/libcodec5.so"
  holds test "$(grep -c 'cannot repair' mended.err)" = 1
  says 'cannot repair .*libcodec7.so'
}

case_a_build_is_not_blamed_once_another_has_loaded() {
  builds_for_each_release
  untouched 1 "$LOAD" probe "$T/libcodec7.so" open "$T/.link/libavacme.so.6" open "$T/libcodec6.so" call absent
  glibc 'exit 1'
}

case_numbered_plugins_are_not_builds_of_one_library() {
  gives .link/libleft.so.1 left 1
  gives .link/libright.so.1 right 1
  uses libplugin1.so entry left .link/libleft.so.1
  uses libplugin2.so entry right .link/libright.so.1
  refused "$LOAD" probe "$T/libplugin1.so" open "$T/libplugin2.so"
  says libleft.so.1
  says libright.so.1
}

# The handler of a signal that came inside malloc calls exit. This malloc says so, and does not hang.
case_exit_calls_no_malloc() {
  unrepairable
  program main '#include <stdlib.h>
    #include <unistd.h>
    void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t); void __libc_free(void *);
    static int locked;
    static void check(void) { if (locked) write(1, "would hang\n", 11), _exit(9); }
    void *malloc(size_t n) { check(); return __libc_malloc(n); }
    void *calloc(size_t n, size_t m) { check(); return __libc_calloc(n, m); }
    void *realloc(void *p, size_t n) { check(); return __libc_realloc(p, n); }
    void free(void *p) { check(); __libc_free(p); }
    static void end(void) { _exit(1); }
    int main(int argc, char **argv) { atexit(end); setenv("A", "1", 1);
      dlopen(argv[1], RTLD_NOW); dlopen("libcudnn.so.9", RTLD_NOW); locked = 1; exit(1); }' -fno-builtin
  refused ./main "$EXT"
  says libgone.so.1
}

case_exit_does_not_wait_for_a_full_pipe() {
  unrepairable
  program main '#include <fcntl.h>
    #include <unistd.h>
    int main(int argc, char **argv) { int ends[2]; pipe(ends); dup2(ends[1], 2);
      fcntl(2, F_SETFL, O_NONBLOCK); while (write(2, "........", 8) > 0); fcntl(2, F_SETFL, 0);
      alarm(20); return !dlopen(argv[1], RTLD_NOW); }'
  untouched 1 ./main "$EXT"
}

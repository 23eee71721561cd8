# shellcheck shell=bash
# The shim beside other preloads and tools.

# A healthy load through a RUNPATH, and then a repair.
both_kinds() {
  broken_torch_npu
  gives own/libb.so b 1
  opens own/liba.so entry libb.so b "$(runpath '$ORIGIN')"
  STEPS=(open "$T/own/liba.so" call entry open "$EXT" call entry)
}
both_worked() { grep -q 'entry = 1' mended.out && grep -q 'entry = 7' mended.out && succeeded mended; }

case_jemalloc() {
  native
  local jemalloc=/usr/lib/$ARCH-linux-gnu/libjemalloc.so.2
  need $jemalloc
  both_kinds
  with LD_PRELOAD=$jemalloc
  repaired $DRIVER "$LOAD" "${STEPS[@]}"
  capture mended LD_PRELOAD="$jemalloc:$SHIM" "$LOAD" "${STEPS[@]}"
  holds both_worked
}

sanitized() {
  native
  broken_torch_npu
  program main 'int main(int argc, char **argv) { return !dlopen(argv[1], RTLD_NOW) + !!dlopen("libnone.so", RTLD_NOW); }' -fsanitize=$1
  repaired $DRIVER setarch -R ./main "$EXT"
  never_says Sanitizer
}
case_address_sanitizer() { sanitized address; }
case_thread_sanitizer() { sanitized thread; }

case_second_interposer_in_either_order() {
  broken_torch_npu
  lib libspy.so 'void *dlopen(const char *name, int mode) { printf("spy %s\n", name);
    return ((void *(*)(const char *, int))dlsym(RTLD_NEXT, "dlopen"))(name, mode); }' -ldl -Wl,--hash-style=sysv
  local order
  for order in "$SHIM:$T/libspy.so" "$T/libspy.so:$SHIM"; do
    capture bare LD_PRELOAD="$T/libspy.so" "$LOAD" open libm.so.6 probe libnone.so
    capture mended LD_PRELOAD="$order" "$LOAD" open libm.so.6 probe libnone.so
    holds same bare.out mended.out
    capture mended LD_PRELOAD="$order" "$LOAD" open "$EXT" call entry
    holds grep -qx 'entry = 7' mended.out
    holds test "$(grep '^spy' mended.out | sort -u)" = "spy $EXT" # none of dlmend's own loads
  done
}

case_two_copies_of_the_shim() {
  both_kinds
  capture single DLMEND_STATE="$T/other-state" LD_PRELOAD="$SHIM" "$LOAD" "${STEPS[@]}"
  cp -r "$TREE" second
  with LD_PRELOAD="$T/second/lib/libdlmend.so"
  mended "$LOAD" "${STEPS[@]}"
  holds both_worked
  holds test "$(grep -c ': repairing' mended.err)" = 1
  same single.err mended.err
}

case_heaptrack() {
  native
  need heaptrack
  both_kinds
  mended heaptrack -o "$T/heap" "$LOAD" "${STEPS[@]:4}"
  holds grep -q 'entry = 7' mended.out
  says 'allocations:[[:space:]]+[1-9]'
}

case_valgrind() {
  native
  need valgrind
  both_kinds
  mended valgrind -q --error-exitcode=9 --suppressions="$KIT/glibc.supp" "$LOAD" "${STEPS[@]}"
  holds both_worked
}

case_gdb() {
  native
  need gdb
  both_kinds
  capture mended gdb -q -batch -ex "set environment LD_PRELOAD=$SHIM" -ex 'set breakpoint pending on' \
    -ex 'break hal' -ex run -ex backtrace -ex 'info sharedlibrary' -ex continue --args "$LOAD" "${STEPS[@]}"
  holds both_worked
  holds grep -q '^#1 .* entry ' mended.out
  never_says 'Could not load'
}

case_set_uid_program_is_left_alone() {
  native
  [ "$UNSHARE_FLAGS" = -m ] || skip "needs root, to make a set-uid program"
  broken_torch_npu
  cp "$LOAD" /usr/local/load && chown nobody /usr/local/load && chmod u+s /usr/local/load
  # ld.so drops LD_PRELOAD for it, but not the list in this namespace's own /etc.
  echo "$SHIM" >/etc/ld.so.preload
  capture mended "$LOAD" open "$EXT"
  holds succeeded mended
  capture mended /usr/local/load open "$EXT"
  holds grep -q 'libascend_hal.so: cannot open' mended.out
  holds test ! -s mended.err
}

case_error_from_before_the_shims_constructor() {
  lib own/liba.so '__attribute__((constructor)) static void in(void) { dlsym(RTLD_DEFAULT, "nothing"); puts(dlerror()); }' -ldl
  program main 'int main(void) { return 0; }' own/liba.so "$(runpath "$T/own")"
  untouched 0 ./main
  glibc 'undefined symbol: nothing'
}

case_dlerror_sets_errno_as_glibcs_does() {
  program main '#include <errno.h>
    int main(void) { dlopen("libcudart.so.12", RTLD_NOW); errno = 77; dlerror(); printf("%d\n", errno); return 0; }'
  untouched 0 ./main
}

case_address_reused_by_another_caller() {
  local name
  for name in one two; do
    gives $name/libb$name.so b ${#name}
    opens $name/liba.so entry libb$name.so b "$(runpath '$ORIGIN')"
  done
  untouched 0 "$LOAD" open "$T/one/liba.so" call entry close open "$T/two/liba.so" call entry
  glibc 'exit 0'
}

case_control_flow_markings() {
  holds bash -c 'readelf -n "$0" | grep -Eq "IBT, SHSTK|BTI, PAC"' "$SHIM"
  holds test "$(nm -D --defined-only "$SHIM" | awk '$2 != "A" { sub(/@.*/, ""); print $3 }' | LC_ALL=C sort -u | xargs)" = \
    "__asan_default_options __gmon_start__ dlclose dlerror dlmend_loader_lock dlopen dup2 dup3 execl execle execlp execv execve execveat execvp execvpe \
fexecve fork freopen freopen64 pidfd_spawn pidfd_spawnp popen posix_spawn posix_spawnp system"
  [ $ARCH != aarch64 ] || holds bash -c 'readelf -n "$0" | grep -Eq "BTI, PAC, (GCS|<unknown: 4>)"' "$SHIM"
  [ $ARCH != aarch64 ] || holds test "$(readelf -lW "$SHIM" | awk '/LOAD/ { print $NF }' | sort -u)" = 0x10000
}

# ld.so ignores $ORIGIN in a program that gains a group, as after `chmod -R g+s` on an environment.
case_a_program_made_set_gid_by_mistake() {
  native
  grep -q 4294967295 /proc/self/uid_map || skip "needs a second group"
  gives /usr/local/tool/lib/libtool.so tool 0
  # shellcheck disable=SC2016
  program /usr/local/tool/bin/tool 'int tool(void); int main(void) { return tool(); }' /usr/local/tool/lib/libtool.so "$(runpath '$ORIGIN/../lib')"
  chgrp 65534 /usr/local/tool/bin/tool && chmod g+s /usr/local/tool/bin/tool
  ! /usr/local/tool/bin/tool 2>/dev/null || skip "set-gid has no effect here"
  cli 127 run /usr/local/tool/bin/tool
  says 'chmod g-s'
  chmod g-s /usr/local/tool/bin/tool
  cli 0 run /usr/local/tool/bin/tool
}

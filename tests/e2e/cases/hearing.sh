# shellcheck shell=bash disable=SC2016
# Failures that the process which had them cannot speak of: a worker's, a lookup's, a fatal one.
# shellcheck source=tests/e2e/machines.sh
source "$KIT/machines.sh"

lacking_zbar() {
  system_is debian 12
  uninstall libzbar
  wants "$T/libapp.so" libzbar.so.0
}

# pool METHOD END: a worker fails to load libapp.so, and its parent does END with the exception.
pool() {
  native
  need "$PYTHON"
  lacking_zbar
  cat >pool.py <<EOF
import ctypes, multiprocessing
def work(): ctypes.CDLL("$T/libapp.so")
if __name__ == "__main__":
    with multiprocessing.get_context("$1").Pool(1) as pool:
        try: pool.apply(work)
        except OSError: $2
EOF
}

case_forked_worker() {
  pool fork raise
  refused "$PYTHON" pool.py
  says 'to cure it: .*libzbar0'
}

case_spawned_worker() {
  pool spawn raise
  refused "$PYTHON" pool.py
  says libzbar0
  sed -i "s|$T/libapp.so|libzbar.so.0|" pool.py
  refused "$PYTHON" pool.py
  says libzbar0
}

case_worker_of_a_fork_server() {
  pool forkserver raise
  refused "$PYTHON" pool.py
  says libzbar0
}

case_a_job_that_gets_over_its_workers_failure_hears_nothing() {
  pool fork pass
  untouched 0 "$PYTHON" pool.py
}

case_a_shell_does_not_speak_for_its_commands() {
  lacking_zbar
  untouched 1 sh -c '"$0" probe ./libapp.so; exit 1' "$LOAD"
}

case_a_state_directory_that_cannot_be_used_costs_only_the_message() {
  pool fork raise
  mkdir state
  with DLMEND_STATE="$T/state"
  mount -t tmpfs -o ro,mode=700 tmpfs state
  refused "$PYTHON" pool.py
  never_says '^dlmend'
  mount -t tmpfs -o size=4k,mode=700 tmpfs state
  head -c 4096 /dev/zero >state/filler
  refused "$PYTHON" pool.py
  never_says '^dlmend'
}

case_the_journal_is_bounded_and_private() {
  mkdir -m 700 state
  with DLMEND_STATE="$T/state"
  program main '#include <stdlib.h>
    #include <sys/wait.h>
    #include <unistd.h>
    int main(void) { for (int i = 0; i < 40; i++) { if (!fork()) { char name[900];
      for (int j = 0; j < 250; j++) snprintf(name, sizeof name, "/nowhere/%0200d/%0200d.so", i, j), dlopen(name, RTLD_NOW);
      _exit(0); } wait(0); } return 0; }'
  untouched 0 ./main
  holds test -n "$(find state -name 'journal*')"
  holds test -z "$(find state -name 'journal*' \( -size +1100k -o -perm /077 \))"
}

lookup() { echo "import ctypes, ctypes.util; name = ctypes.util.find_library('$1'); $2" >lookup.py; }

case_a_lookup_that_finds_nothing() {
  native
  need "$PYTHON"
  lacking_zbar
  lookup zbar "assert name, 'Unable to find zbar'"
  refused "$PYTHON" lookup.py
  says libzbar0
  lookup zbar 'print(name)'
  untouched 0 "$PYTHON" lookup.py
}

case_a_lookup_finds_a_named_place() {
  native
  need "$PYTHON"
  gives named/libacme.so.3 acme 7
  with DLMEND_PATH="$T/named"
  lookup acme 'print(ctypes.CDLL(name).acme())'
  mended "$PYTHON" lookup.py
  holds test "$(xargs <mended.out)" = '7 exit 0'
  lookup m 'print(name)'
  untouched 0 "$PYTHON" lookup.py
  untouched 0 sh -c '/sbin/ldconfig -p'
}

case_the_address_space_limit() {
  native
  lib libhuge.so 'char huge[1900000000];'
  refused sh -c 'ulimit -v 1000000; exec "$0" open ./libhuge.so' "$LOAD"
  says 'ulimit -v'
}

case_a_parent_speaks_after_a_signal_or_an_underscore_exit() {
  lacking_zbar
  local end
  for end in 'abort()' '_exit(1)'; do
    program main '#include <stdlib.h>
      #include <unistd.h>
      int main(void) { puts("a retry would repeat this line"); fflush(stdout); if (!dlopen("./libapp.so", RTLD_NOW)) '"$end"'; }'
    VIA='run --retry' refused ./main
    says libzbar0
  done
}

case_a_parent_speaks_of_a_function_that_is_missed_at_its_call() {
  gives libdep.so.1 wanted 1
  uses libapp.so entry wanted libdep.so.1 "$(runpath "$T")" -Wl,-z,lazy
  gives libdep.so.1 other 1
  VIA='run --retry' refused "$LOAD" open,lazy ./libapp.so call entry
  says '^dlmend.*wanted'
}

case_a_parent_speaks_for_the_child_of_a_static_program() {
  native
  lacking_zbar
  gives .link/libzbar.so.0 zbar 1
  program child 'int zbar(void); int main(void) { return zbar(); }' .link/libzbar.so.0
  program launcher '#include <sys/wait.h>
    #include <unistd.h>
    int main(int argc, char **argv) { if (!fork()) execv(argv[1], argv + 1); wait(0); return 1; }' -static
  VIA='run --retry' refused ./launcher ./child
  says libzbar0
}

case_report_gives_no_all_clear_after_an_abort() {
  lacking_zbar
  program main '#include <stdlib.h>
    int main(int argc, char **argv) { if (!dlopen("./libapp.so", RTLD_NOW) && argc > 1) abort(); }'
  with DLMEND_JSON="$T/log.jsonl"
  mended ./main
  cli 0 report log.jsonl
  never_says libzbar
  mended ./main abort
  capture mended "$DLMEND" report log.jsonl
  holds grep -q libzbar mended.out
}

case_the_site_says_who_to_ask() {
  lacking_zbar
  printf '[settings]\ncontact = "the help desk"\n' >site.toml
  with DLMEND_CONFIG="$T/site.toml"
  refused "$LOAD" open ./libapp.so
  says 'for help here: the help desk'
}

case_no_sudo_where_the_site_says_that_nobody_has_root() {
  grep -q 4294967295 /proc/self/uid_map || skip "needs a second user"
  lacking_zbar
  has_program sudo
  local as_sudoer=(setpriv --reuid=65534 --regid=65534 --groups="$(getent group sudo | cut -d: -f3)")
  with DLMEND_STATE=off
  refused "${as_sudoer[@]}" "$LOAD" open ./libapp.so
  says 'sudo apt-get'
  printf '[settings]\nusers_have_root = false\n' >site.toml
  with DLMEND_CONFIG="$T/site.toml"
  refused "${as_sudoer[@]}" "$LOAD" open ./libapp.so
  says libzbar
  never_says sudo
}

case_copies_that_are_named_and_not_taken() {
  wants libapp.so libacme.so.3
  gives conda/envs/other/lib/libacme.so.3 acme 1
  mkdir conda/envs/other/conda-meta
  gives conda/pkgs/acme-3.1-h0_0/lib/libacme.so.3 acme 1
  gives apps/acme/3.2/lib/libacme.so.3 acme 1
  mkdir -p modules/acme
  printf '#%%Module\nprepend-path LD_LIBRARY_PATH %s\n' "$T/apps/acme/3.2/lib" >modules/acme/3.2
  with MAMBA_ROOT_PREFIX="$T/conda" MODULEPATH="$T/modules"
  refused "$LOAD" open ./libapp.so
  says conda/envs/other/lib
  says conda/pkgs/acme-3.1
  says 'module load acme/3.2'
}

case_a_name_that_ends_a_traceback_was_no_probe() {
  native
  need "$PYTHON"
  gives other/libacme.so.1 acme 1
  with LD_LIBRARY_PATH="$T/other"
  refused "$PYTHON" -c 'import ctypes; ctypes.CDLL("libacme.so")'
  says '^dlmend.*libacme.so'
}

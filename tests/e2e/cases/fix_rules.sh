# shellcheck shell=bash disable=SC2016
# A rule of `dlmend fix` is narrow, and ends with its cause.
# shellcheck source=tests/e2e/cases/fix.sh
source "$KIT/cases/fix.sh"

# assert_output TEXT COMMAND...: under "dlmend run" it succeeds, and prints these words.
assert_output() { RIGHT=$1 works "${@:2}"; }
# A statement for `python -c` that prints entry() of the library.
get_call() { echo "import ctypes; print(ctypes.CDLL('$1').entry())"; }

# ---- Owners and names ----

# Only the repository has libacme.so.3, whose entry() returns 7. optional.py does without a library.
publish_acme() {
  fixable
  gives libacme3/usr/lib/libacme.so.3 entry 7
  deb libacme3
  script optional.py 'import ctypes, sys' 'try: print(ctypes.CDLL(sys.argv[1]).entry())' 'except OSError: print("fallback")'
}

case_rule_is_for_the_nearest_environment() {
  publish_acme
  in_conda "$T/base"
  cli 0 fix --yes -- python -c "$(get_call libacme.so.3)"
  assert_output 7 python optional.py libacme.so.3
  in_conda "$T/base/envs/other"
  assert_output fallback python optional.py libacme.so.3
}

case_rule_for_an_interpreter_is_not_for_a_venv_that_links_to_it() {
  publish_acme
  in_venv "$T/env"
  cli 0 fix --yes -- /usr/bin/python3 -c "$(get_call libacme.so.3)"
  assert_output 7 /usr/bin/python3 optional.py libacme.so.3
  assert_output fallback python optional.py libacme.so.3
}

case_store_entry_serves_other_libraries_only_as_dependencies() {
  gives libbase1/usr/lib/libbase.so.1 base 7
  deb libbase1
  fixable
  uses libacme3/usr/lib/libacme.so.3 entry base libbase1/usr/lib/libbase.so.1
  deb libacme3 libbase1
  in_venv "$T/env"
  uses "$SITE/speedup.so" entry base libbase1/usr/lib/libbase.so.1
  script optional.py 'import ctypes, sys' 'try: print(ctypes.CDLL(sys.argv[1]).entry())' 'except OSError: print("fallback")'
  cli 0 fix --yes -- python -c "$(get_call libacme.so.3)"
  assert_output 7 python optional.py libacme.so.3
  assert_output fallback python optional.py "$SITE/speedup.so"
  assert_output fallback python optional.py libbase.so.1
}

case_probe_that_no_rule_serves_starts_no_process() {
  publish_acme
  in_venv "$T/env"
  cli 0 fix --yes -- python -c "$(get_call libacme.so.3)"
  echo 'import resource; print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)' >>optional.py
  untouched 0 python optional.py libnothing-optional.so.1
}

case_rule_is_inactive_while_its_file_is_replaced() {
  publish_acme
  in_venv "$T/env"
  uses "$SITE/ext.so" first entry libacme3/usr/lib/libacme.so.3
  cli 0 fix --yes -- python -c "$(get_call "$SITE/ext.so")"
  cp "$SITE/ext.so" original.so
  uses "$SITE/ext.so" second entry libacme3/usr/lib/libacme.so.3
  assert_output fallback python optional.py "$SITE/ext.so"
  cli 0 fix --list --json
  assert_json "[step['replaced_file'] for step in j['steps']] == ['$SITE/ext.so']"
  cp original.so "$SITE/ext.so"
  assert_output 7 python optional.py "$SITE/ext.so"
}

case_skipped_rule_has_its_true_cause() {
  grep -q 4294967295 /proc/self/uid_map || skip "needs a second user"
  app_and_its_packages
  cli 0 fix --yes app
  chown 65534 "$RULES"/*.toml
  fails 127 ./app
  says 'belongs to UID 65534'
  chown 0 "$RULES"/*.toml
  chmod o+w "$RULES"/*.toml
  fails 127 ./app
  says "can write to $RULES/.*toml"
}

# ---- Preloads ----

# build_static_tls_library PATH VALUE: it loads only as a preload, and gomp() returns VALUE.
build_static_tls_library() {
  lib "$1" "__thread char big[8192] __attribute__((tls_model(\"initial-exec\"))); int gomp(void) { return big[1] + $2; }"
}

# train.py needs a preload, and prints 1. other.py has its own library of that name, and prints 2.
build_two_scripts() {
  fixable
  in_venv "$T/env"
  build_static_tls_library "$T/site/libgomp.so.1" 1
  uses "$SITE/first/ext.so" entry gomp site/libgomp.so.1 "$(runpath "\$ORIGIN:$T/site")"
  gives "$SITE/second/libgomp.so.1" gomp 2
  uses "$SITE/second/ext.so" entry gomp "$SITE/second/libgomp.so.1" "$(runpath '$ORIGIN')"
  get_call "$SITE/first/ext.so" >train.py
  get_call "$SITE/second/ext.so" >other.py
}

case_preload_is_for_the_script_that_python_runs() {
  build_two_scripts
  cli 0 fix --yes -- python -W ignore -m cProfile -o profile.out train.py
  assert_output 1 python train.py --epochs 100
  assert_output 1 python -X utf8 -uWignore -- train.py
  assert_output 1 python -m train
  assert_output 2 python -W ignore -m cProfile -o profile.out other.py
  assert_output 2 python other.py train.py
}

case_preload_is_for_a_script_in_another_directory() {
  build_two_scripts
  mkdir job
  mv train.py job/
  cp other.py train.py
  cli 0 fix --yes -- sh -c 'cd job && python train.py'
  assert_output 1 python job/train.py
  assert_output 2 python train.py
}

case_preload_under_a_console_script_is_for_its_argument() {
  build_two_scripts
  script env/bin/runner "#!$T/env/bin/python -s" 'import runpy, sys' 'runpy.run_path(sys.argv[-1])'
  cli 0 fix --yes -- runner train.py
  assert_output 1 runner --verbose train.py
  assert_output 2 runner other.py
}

case_preload_reaches_the_workers_of_its_script_alone() {
  build_two_scripts
  local name
  for name in train other; do
    script $name.py 'import multiprocessing, sys' "def work(): $(<$name.py)" 'if __name__ == "__main__":' \
      '  worker = multiprocessing.get_context("spawn").Process(target=work)' \
      '  work(); sys.stdout.flush(); worker.start(); worker.join(); sys.exit(worker.exitcode)'
  done
  cli 0 fix --yes -- python train.py
  assert_output '1 1' python train.py
  assert_output '2 2' python other.py
}

case_load_that_fails_only_in_a_worker_gets_the_preload_of_its_script() {
  build_two_scripts
  local name
  for name in train other; do
    script $name.py 'import multiprocessing, sys' "def work(): $(<$name.py)" 'if __name__ == "__main__":' \
      '  worker = multiprocessing.get_context("spawn").Process(target=work)' \
      '  worker.start(); worker.join(); sys.exit(worker.exitcode)'
  done
  cli 0 fix --yes -- python train.py
  assert_output 1 python train.py
  assert_output 2 python other.py
}

case_preload_without_a_script_is_for_that_command() {
  build_two_scripts
  cli 1 fix --yes -- sh -c 'python - <train.py'
  nothing_is_left
  cli 0 fix --yes -- python -c "$(<train.py)"
  says 'this command alone'
  assert_output 1 python -c "$(<train.py)"
  assert_output 2 python -c "$(<other.py)"
}

case_preload_of_an_unknown_interpreter_is_for_all_its_arguments() {
  build_two_scripts
  program host 'int main(int count, char **arguments) { void *library = dlopen(arguments[count - 1], RTLD_NOW);
    if (!library) return puts(dlerror()), 1;
    printf("%d\n", ((int (*)(void))dlsym(library, "entry"))()); }'
  cli 0 fix --yes -- ./host --threads 4 "$SITE/first/ext.so"
  assert_output 2 ./host --threads 4 "$SITE/second/ext.so"
}

case_preload_ends_when_the_load_has_another_copy() {
  build_two_scripts
  cli 0 fix --yes -- python train.py
  gives "$SITE/first/libgomp.so.1" gomp 3
  assert_output 3 python train.py
  rm "$SITE/first/libgomp.so.1"
  assert_output 1 python train.py
}

# ---- A newer C++ runtime ----

NEW_SYMBOL=_ZSt21ios_base_library_initv

# numpy loads the system's runtime. engine needs the one in $1, and prints 32.
build_extensions() {
  cxx_runtime "$1/libstdc++.so.6" GLIBCXX_3.4.99 $NEW_SYMBOL
  cxx_wheel numpy "$(runpath '$ORIGIN')"
  uses "$SITE/engine.so" entry $NEW_SYMBOL "$1/libstdc++.so.6" "${@:2}"
  script job.py 'import numpy' "$(get_call "$SITE/engine.so")"
  script runtime.py 'import sys' 'exec(sys.argv[1])' \
    "print(*{'new' if '$T' in line or 'dlmend/store' in line else 'old' for line in open('/proc/self/maps') if 'libstdc++' in line} or ['none'])"
}
create_environment_with_a_newer_runtime() {
  fixable
  in_venv "$T/env"
  build_extensions "$T/compat" "$(runpath "$T/compat")"
}
# The facet id of std::num_put<char>, as -static-libstdc++ exports it. entry() returns 5.
build_static_runtime() {
  local id=_ZNSt7num_putIcSt19ostreambuf_iteratorIcSt11char_traitsIcEEE2idE
  lib "$1" "long $id = 5; __asm__(\".type $id, %gnu_unique_object\"); int entry(void) { return $id; }"
}

case_newer_runtime_serves_the_environment_in_the_old_ones_position() {
  create_environment_with_a_newer_runtime
  cli 0 fix --yes -- python -c "import numpy; $(get_call "$SITE/engine.so")"
  assert_output 32 python job.py
  assert_output none python runtime.py 'import ctypes, ssl'
  assert_output new python runtime.py 'import numpy'
  assert_output new python runtime.py 'import ctypes; ctypes.CDLL("libstdc++.so.6")'
  assert_output old /usr/bin/python3 runtime.py 'import ctypes; ctypes.CDLL("libstdc++.so.6")'
  assert_output None python -c 'import os; print(os.getenv("DLMEND_RUNTIME_RULES"))'
  program env/bin/tool '#include <link.h>
    int main(void) { struct link_map *map = dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_NOLOAD); puts(map->l_name); }' \
    "$(get_system_cxx_runtime)"
  assert_output "$T/compat/libstdc++.so.6" tool
  cli 0 fix --undo
  assert_output old python runtime.py 'import numpy'
}

case_fix_of_a_directory_covers_any_import_order() {
  create_environment_with_a_newer_runtime
  cli 0 fix --yes env
  assert_output 32 python job.py
  cli 0 fix --yes --json env
  assert_json 'j["steps"] == []'
}

case_downloaded_runtime_serves_the_environment() {
  fixable
  in_venv "$T/env"
  build_extensions "$T/compat"
  script tools/micromamba '#!/bin/sh' 'while [ $# -gt 0 ]; do' \
    '  case $1 in --dry-run) echo "{\"success\": true, \"actions\": {\"LINK\": [{\"name\": \"libstdcxx\", \"version\": \"99\"}]}}"; exit ;; -p | --prefix) prefix=$2 ;; esac; shift' \
    'done' "mkdir -p \$prefix/lib && cp $T/compat/* \$prefix/lib/"
  has_program apt-get
  with PATH="$T/env/bin:$T/tools:/usr/bin"
  cli 0 fix --yes env
  assert_output 32 python job.py
}

case_newer_runtime_ends_when_the_system_has_the_version() {
  create_environment_with_a_newer_runtime
  cli 0 fix --yes -- python job.py
  build_static_runtime "$SITE/static.so"
  mount --bind compat/libstdc++.so.6 "$(readlink -f "$(get_system_cxx_runtime)")"
  VIA=run untouched 0 python job.py
  VIA=run untouched 0 python -c "$(get_call "$SITE/static.so")"
}

case_static_runtime_limits_the_rule_to_one_script() {
  create_environment_with_a_newer_runtime
  build_static_runtime "$SITE/static.so"
  cli 0 fix --yes -- python job.py
  says "$SITE/static.so"
  assert_output 32 python job.py
  assert_output '5 old' python runtime.py "import numpy; $(get_call "$SITE/static.so")"
}

case_static_runtime_that_appears_later_is_refused() {
  create_environment_with_a_newer_runtime
  cli 0 fix --yes -- python job.py
  build_static_runtime "$SITE/static.so"
  uses "$SITE/wrapper.so" wrapper entry "$SITE/static.so" "$(runpath '$ORIGIN')"
  local code
  for code in "import numpy; $(get_call "$SITE/static.so")" "$(get_call "$SITE/wrapper.so"); import numpy"; do
    VIA=run mended python -c "$code"
    assert_status mended 1
    says "^OSError: .*$SITE/static.so.*dlmend fix --undo 1"
  done
  assert_output 32 python job.py
}

# ---- Format 1 ----

# The files that the rules in tests/released/rules name.
build_released_job() {
  fixable
  in_venv /opt/released/env
  build_static_tls_library "$SITE/libgomp.so.1" 1
  uses "$SITE/ext.so" entry gomp "$SITE/libgomp.so.1" "$(runpath '$ORIGIN')"
  get_call "$SITE/ext.so" >/opt/released/train.py
  uninstall libmagic
}

case_released_rules_apply_list_and_undo() {
  build_released_job
  [ "$ARCH $PYTHON" = 'x86_64 /usr/bin/python3.11' ] || skip "the released rules are for Python 3.11 on x86_64"
  mkdir -p "$RULES"
  cp "$WORK"/released/rules/*.toml "$RULES/"
  gives "$STORE/1/root/usr/lib/libmagic.so.1" entry 7
  gives "$STORE/1/root/usr/lib/libextra.so.1" entry 8
  assert_output 7 python -c "$(get_call libmagic.so.1)"
  assert_output 8 python -c "$(get_call libextra.so.1)"
  assert_output 1 python /opt/released/train.py
  assert_output 1 python -c "$(</opt/released/train.py)"
  cli 0 fix --list --json
  assert_json '[(step["id"], step["replaced_file"]) for step in j["steps"]] == [(1, None), (2, None), (3, None)]'
  cli 0 fix --undo 2
  fails 1 python /opt/released/train.py
  cli 0 fix --undo
  cli 0 fix --undo
  fails 1 python -c "$(get_call libmagic.so.1)"
  nothing_is_left
}

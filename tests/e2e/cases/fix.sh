# shellcheck shell=bash disable=SC2016
# `dlmend fix`, with the real apt on a repository that the case makes. tests/real has real packages.
# shellcheck source=tests/e2e/machines.sh
source "$KIT/machines.sh"

RULES=/etc/dlmend/rules STORE=/var/lib/dlmend/store

# As root of the case's own namespace. The real apt may install a stand-in, so all that it writes is private.
fixable() {
  local folder
  for folder in /var/{lib,cache,log} /usr/lib; do writable $folder; done
  system_is debian 12
}

# deb NAME [DEPENDS]: packs what lies in $T/NAME, and lists it in the only repository.
deb() {
  need apt-get dpkg-deb
  mkdir -p "$1/DEBIAN" repository
  printf '%s\n' "Package: $1" 'Version: 1.0' "Architecture: $(dpkg --print-architecture)" 'Maintainer: nobody' \
    'Description: a stand-in' ${2:+"Depends: $2"} >"$1/DEBIAN/control"
  dpkg-deb --root-owner-group -Zgzip -b "$1" "repository/$1.deb" >/dev/null
  { cat "$1/DEBIAN/control"; printf '%s\n' "Filename: ./$1.deb" "Size: $(stat -c %s "repository/$1.deb")" \
    "SHA256: $(sha256sum <"repository/$1.deb" | cut -d' ' -f1)" ''; } >>repository/Packages
  mkdir -p apt/none
  echo "deb [trusted=yes] ${SCHEME:-copy}:$T/repository ./" >apt/sources.list
  printf '%s\n' "Dir::Etc::SourceList \"$T/apt/sources.list\";" "Dir::Etc::SourceParts \"$T/apt/none\";" \
    'APT::Sandbox::User "root";' >apt/apt.conf
  with APT_CONFIG="$T/apt/apt.conf"
}

# ./app prints 7 once it has libacme.so.3, which needs libbase.so.1. Only the repository has them.
app_and_its_packages() {
  fixable
  gives libbase1/usr/lib/libbase.so.1 base 7
  uses libacme3/usr/lib/libacme.so.3 acme base libbase1/usr/lib/libbase.so.1
  program app 'int acme(void); int main(void) { printf("%d\n", acme()); }' libacme3/usr/lib/libacme.so.3 \
    -Wl,-rpath-link,libbase1/usr/lib
  deb libbase1
  deb libacme3 libbase1
  RIGHT=$(LD_LIBRARY_PATH=libacme3/usr/lib:libbase1/usr/lib ./app)
  rm -r libacme3 libbase1
}
works() { VIA=run mended "$@"; holds test "$(xargs <mended.out)" = "$RIGHT exit 0"; }
# fails STATUS COMMAND...: under "dlmend run" it exits with STATUS after an error of the loader.
fails() {
  VERDICTS=1
  VIA=run mended "${@:2}"
  assert_status mended "$1"
  grep -hv '^dlmend' mended.out mended.err >job.log
  match_pattern 'cannot (open shared object file|allocate memory in static TLS)' job.log || fail "no error of the loader in: $(cat job.log)"
}
nothing_is_left() { holds test -z "$(find $RULES $STORE -mindepth 1 ! -name .lock 2>/dev/null)"; }

case_the_store_serves_its_owner_alone_until_it_is_undone() {
  app_and_its_packages
  cp app other
  cli 0 fix --yes -- ./app
  says '2 packages'
  works ./app
  fails 127 ./other
  cli 0 fix --list
  says "1: fetch libacme3 .* for $T/app"
  holds grep -q 'libbase1 1.0 SHA256:' $RULES/*.toml
  holds test -z "$(find $STORE -perm /022 ! -type l)"
  cli 0 doctor
  says '0 days old'
  cli 0 fix --undo --dry-run
  works ./app
  cli 0 fix --undo
  fails 127 ./app
  nothing_is_left
  cli 2 fix --undo 1
}

case_a_local_mirror() {
  SCHEME='file' app_and_its_packages
  cli 0 fix --yes app
  works ./app
}

case_a_rule_is_for_one_release_of_the_system() {
  app_and_its_packages
  cli 0 fix --yes app
  system_is debian 13
  fails 127 ./app
}

# Sets `user` to dlmend as someone with no root.
second_user() {
  grep -q 4294967295 /proc/self/uid_map || skip "needs a second user"
  mkdir -p home tmp
  chown 65534 home tmp
  with DLMEND_STATE=off
  user=(setpriv --reuid=65534 --regid=65534 --clear-groups "$DLMEND")
}

case_without_root_by_the_line_that_the_job_prints() {
  app_and_its_packages
  second_user
  capture mended "${user[@]}" run -- ./app
  says "try: dlmend fix $T/app$"
  capture mended "${user[@]}" fix --yes "$T/app"
  holds succeeded mended
  capture mended "${user[@]}" run -- ./app
  holds succeeded mended
  holds test -d home/.local/share/dlmend/store/1
}

case_nothing_changes_without_consent() {
  app_and_its_packages
  cli 1 fix --dry-run --yes -- ./app
  says 'apt-get .* libacme3'
  cli 1 fix -- ./app
  cli 1 fix --dry-run --json -- ./app
  assert_json "not j['passes'] and [s['state'] for s in j['steps']] == ['planned']"
  holds test ! -e $STORE
}

case_a_job_that_fails_for_another_reason() {
  app_and_its_packages
  wants libplugin.so libacme.so.3
  program main 'int main(void) { dlopen("./libplugin.so", RTLD_LAZY); puts("no labels.csv"); return 1; }'
  cli 1 fix --yes -- ./main
  says 'nothing shows that a library is the reason'
  nothing_is_left
}

case_a_package_that_does_not_help_is_taken_back() {
  fixable
  wants libplugin.so libacme.so.3
  gives libacme3/usr/lib/libacme.so.3 something_else 1
  deb libacme3
  cli 1 fix --yes -- "$LOAD" open ./libplugin.so
  nothing_is_left
}

case_no_repository_and_no_room() {
  app_and_its_packages
  mv repository away
  cli 1 fix --yes -- ./app
  nothing_is_left
  mv away repository
  mount -t tmpfs -o size=16k,mode=755 none $STORE
  cli 1 fix --yes -- ./app
  nothing_is_left
  umount $STORE
  cli 0 fix --yes -- ./app
}

case_killed_while_it_unpacks() {
  app_and_its_packages
  script killing/dpkg-deb '#!/bin/sh' '/usr/bin/dpkg-deb "$@"; kill -9 $PPID'
  capture mended PATH="$T/killing:$PATH" "$DLMEND" fix --yes -- ./app
  holds test -d $STORE/1
  fails 127 ./app
  cli 0 fix --yes -- ./app
  holds test "$(ls $STORE)" = 2
}

case_twice_at_once() {
  app_and_its_packages
  capture first "$DLMEND" fix --yes -- ./app &
  cli 0 fix --yes -- ./app
  wait
  holds succeeded first
  works ./app
}

case_a_package_cannot_write_outside_its_entry() {
  fixable
  wants libplugin.so libacme.so.3
  mkdir -p outside liba1/usr
  ln -s "$T/outside" liba1/usr/lib
  deb liba1
  gives libacme3/usr/lib/libacme.so.3 wanted 1
  deb libacme3 liba1
  cli 0 fix --yes libplugin.so
  holds test -z "$(ls outside)"
}

case_a_name_never_becomes_an_option() {
  fixable
  script tools/apt-get '#!/bin/sh' "echo \"\$@\" >>$T/asked"
  with PATH="$T/tools:$PATH"
  SONAME='-oDir=x.so.1' gives libodd.so wanted 1
  uses libplugin.so entry wanted ./libodd.so
  cli 1 fix --yes libplugin.so
  holds test ! -e asked
}

case_no_driver_and_no_mpi_is_fetched() {
  fixable
  local name
  for name in libcuda.so.1 libmpi.so.41; do
    wants libplugin.so $name
    cli 1 fix --dry-run --json -- "$LOAD" open ./libplugin.so
    assert_json "j['steps'] == [] and [f['name'] for f in j['failures'][0]['findings']] == ['$name']"
  done
}

case_a_start_rule_is_for_one_script_and_applies_at_once() {
  fixable
  need "$PYTHON"
  lib own/libgomp.so.1 '__thread char big[8192] __attribute__((tls_model("initial-exec"))); int gomp(void) { return ++big[1]; }'
  uses own/libext.so entry gomp own/libgomp.so.1 "$(runpath '$ORIGIN')"
  echo "import ctypes; print(ctypes.CDLL('$T/own/libext.so').entry())" | tee train.py >other.py
  RIGHT=$(LD_PRELOAD=$T/own/libgomp.so.1 "$PYTHON" train.py)
  fails 1 sh -c "$PYTHON train.py"
  cli 0 fix --yes -- sh -c "$PYTHON train.py"
  fails 1 sh -c "$PYTHON other.py"
  mended sh -c "$PYTHON -V >/dev/null; $PYTHON train.py"
  holds test "$(xargs <mended.out)" = "$RIGHT exit 0"
}

other_environment() { gives "conda/envs/$1/lib/libacme.so.3" acme "$2"; mkdir "conda/envs/$1/conda-meta"; }

case_a_copy_in_another_environment_but_never_one_of_two() {
  fixable
  has_program apt-get
  other_environment one 1
  other_environment two 2
  program app 'int acme(void); int main(void) { printf("%d\n", acme()); }' conda/envs/one/lib/libacme.so.3
  with MAMBA_ROOT_PREFIX="$T/conda" PATH="$T/tools"
  cli 1 fix --yes -- ./app
  says 'a choice that only you can make'
  nothing_is_left
  rm -r conda/envs/two
  cli 0 fix --yes -- ./app
  RIGHT=1 works ./app
}

case_the_store_serves_find_library_and_sets_no_variable() {
  fixable
  in_venv "$T/env"
  uninstall libmagic
  gives libmagic1/usr/lib/libmagic.so.1 magic 7
  mkdir -p libmagic1/usr/lib/file
  touch libmagic1/usr/lib/file/magic.mgc
  mount -t tmpfs none /var/lib/dpkg
  touch /var/lib/dpkg/status
  deb libmagic1
  printf '%s\n' 'import ctypes, ctypes.util, os, sys' 'name = ctypes.util.find_library("magic") or sys.exit(1)' \
    'print(ctypes.CDLL(name).magic(), "MAGIC" in os.environ)' >job.py
  cli 0 fix --yes -- python job.py
  RIGHT='7 False' works python job.py
}

case_a_damaged_rule_is_named_and_keeps_its_entry() {
  app_and_its_packages
  cli 0 fix --yes app
  local rule=("$RULES"/*.toml)
  sed -i '1s/^/\xef\xbb\xbf/; s/$/\r/' "${rule[0]}"
  works ./app
  echo 'colour = 3' >>"${rule[0]}"
  fails 127 ./app
  says "${rule[0]}:[0-9]+: 'colour'"
  cli 0 fix --yes app
  holds test -d $STORE/1/root
}

case_any_amount_of_output_is_passed_on() {
  fixable
  VERDICTS=1
  [ "$(ulimit -v 400000; "$DLMEND" fix --yes -- head -c 1000000000 /dev/zero 2>/dev/null | wc -c)" = 1000000000 ] ||
    fail "output was lost"
}

# A stand-in pip, which installs release 1 of the wheel with libcudart, and then runs $THEN.
environment_with_a_pip() {
  fixable
  in_venv "$T/env"
  gives wheel/libcudart.so.12 cudart 1
  RECORD=$SITE/nvidia_cuda_runtime_cu12-1.dist-info
  package pip
  cat >"$SITE/pip/__main__.py" <<END
import os, sys
if not {"--dry-run", "--target"} & set(sys.argv): os.system("mkdir -p $RECORD $SITE/nvidia/cuda_runtime; cp -r $T/wheel $SITE/nvidia/cuda_runtime/lib; ${1:-}")
END
  JOB=(python -c 'import ctypes; ctypes.CDLL("libcudart.so.12")')
  gives "$SITE/nvidia/cublas/lib/libcublas.so.12" cublas 1
}

case_undo_leaves_a_package_that_has_changed_since() {
  environment_with_a_pip
  cli 0 fix --yes -- "${JOB[@]}"
  mv "$RECORD" "${RECORD/-1.dist/-2.dist}"
  cli 1 fix --undo
  holds test -d "$SITE/nvidia/cuda_runtime"
  mv "${RECORD/-1.dist/-2.dist}" "$RECORD"
  cli 0 fix --undo
  holds test ! -d "$SITE/nvidia/cuda_runtime"
}

case_an_interrupted_manager_is_taken_back() {
  environment_with_a_pip 'kill $(ps -o ppid= -p $PPID); sleep 1'
  need ps
  cli 1 fix --yes -- "${JOB[@]}"
  says interrupted
  holds test ! -d "$RECORD"
  nothing_is_left
}

case_a_manager_that_hangs() {
  environment_with_a_pip 'trap : TERM; while kill -0 $PPID; do sleep 0.1; done 2>/dev/null'
  has_program apt-get
  cli 1 fix --yes --timeout 1 -- "${JOB[@]}"
  says 'did not end within 1 second'
  holds test ! -d "$RECORD"
}

case_killed_while_a_manager_installs() {
  environment_with_a_pip 'kill -9 $(ps -o ppid= -p $PPID)'
  need ps
  capture mended "$DLMEND" fix --yes -- "${JOB[@]}"
  holds test -d "$RECORD"
  cli 0 fix --list
  says 'not finished'
  cli 0 fix --undo --json
  says '"state": "undone"'
  holds test ! -d "$RECORD"
  nothing_is_left
}

# As Ubuntu 22.04's.
case_a_pip_without_dry_runs() {
  environment_with_a_pip
  mkdir "$SITE/pip-22.0.2.dist-info"
  sed -i '1a assert "--dry-run" not in sys.argv' "$SITE/pip/__main__.py"
  cli 0 fix --yes -- "${JOB[@]}"
  holds test -d "$RECORD"
}

case_a_copy_in_condas_cache_outlives_the_cache() {
  fixable
  gives conda/pkgs/acme-3.1-h0/lib/libacme.so.3 acme 7
  program app 'int acme(void); int main(void) { printf("%d\n", acme()); }' conda/pkgs/acme-3.1-h0/lib/libacme.so.3
  RIGHT=$(LD_LIBRARY_PATH=conda/pkgs/acme-3.1-h0/lib ./app)
  with MAMBA_ROOT_PREFIX="$T/conda"
  cli 0 fix --yes -- ./app
  rm -r conda
  works ./app
}

case_roots_rule_ends_another_users_verdict_at_once() {
  grep -q 4294967295 /proc/self/uid_map || skip "needs a second user"
  fixable
  lib libbig.so '__thread char big[8192] __attribute__((tls_model("initial-exec"))); int big_one(void) { return ++big[1]; }'
  program app 'int main(int count, char** words) { if (!dlopen(words[1], RTLD_NOW)) return puts(dlerror()), 1; }'
  mkdir state
  chown 65534 state
  local as_user=(setpriv --reuid=65534 --regid=65534 --clear-groups env DLMEND_STATE="$T/state"
    LD_PRELOAD="$SHIM" sh -c "$T/app $T/libbig.so; exit")
  capture before "${as_user[@]}"
  holds grep -q 'static TLS' before.out
  cli 0 fix --yes -- "$T/app" "$T/libbig.so"
  capture after "${as_user[@]}"
  holds succeeded after
}

case_a_runtime_that_was_never_linked() {
  fixable
  lib libext.so 'void* _Znwm(unsigned long); int entry(void) { return _Znwm(1) != 0; }'
  program app 'int main(int count, char** words) { if (!dlopen(words[1], RTLD_NOW)) return puts(dlerror()), 1; puts("loaded"); }'
  RIGHT=$(LD_PRELOAD=libstdc++.so.6 ./app ./libext.so)
  cli 0 fix --yes -- ./app ./libext.so
  works ./app ./libext.so
}

case_a_start_rule_for_a_program_with_no_script() {
  fixable
  lib libbig.so '__thread char big[8192] __attribute__((tls_model("initial-exec"))); int big_one(void) { return ++big[1]; }'
  program app "int main(void) { if (!dlopen(\"$T/libbig.so\", RTLD_NOW)) return puts(dlerror()), 1; puts(\"loaded\"); }"
  RIGHT=$(LD_PRELOAD=$T/libbig.so ./app)
  cli 0 fix --yes -- ./app
  works ./app
  fails 1 ./app other-script
}

# No table has it, and its name follows no rule.
case_the_repository_says_which_package_has_a_library() {
  fixable
  need zgrep
  in_venv "$T/env"
  gives toolbox-runtime/usr/lib/libAcme.so.3 acme 7
  deb toolbox-runtime
  printf '%s\n' 'usr/lib/libAcme.so libdevel/toolbox-dev' 'usr/lib/libAcme.so.3 libs/toolbox-runtime' \
    'usr/lib/libAcme.so.4 libs/-oOption' 'usr/lib/game/libAcme.so.5 games/game' | gzip >"repository/Contents-$(dpkg --print-architecture).gz"
  printf '%s\n' 'import ctypes, ctypes.util, sys' 'print(ctypes.CDLL(ctypes.util.find_library(sys.argv[1]) or 1 / 0).acme(), "Acme")' >job.py
  cli 1 fix --yes -- python job.py job
  says "no list of the repositories' files has libjob.so"
  nothing_is_left
  cli 0 fix --yes -- python job.py Acme
  RIGHT='7 Acme' works python job.py Acme
}

# Its error does not name the library, so only a try shows that it matters.
case_root_gets_the_real_package_if_the_private_copy_misses_its_data() {
  fixable
  in_venv "$T/env"
  uninstall libmagic
  gives libmagic1/usr/lib/libmagic.so.1 magic 7
  mkdir -p libmagic1/usr/lib/its-data
  script libmagic1/DEBIAN/postinst '#!/bin/sh' 'ldconfig -X'
  mount -t tmpfs none /var/lib/dpkg
  mkdir /var/lib/dpkg/{info,updates}
  touch /var/lib/dpkg/status
  deb libmagic1
  with PATH="$T/env/bin:/usr/sbin:/usr/bin:/sbin"
  printf '%s\n' 'import ctypes, ctypes.util, os' 'name = ctypes.util.find_library("magic")' 'assert name' \
    'os.listdir("/usr/lib/its-data")' 'print(ctypes.CDLL(name).magic())' >job.py
  cli 0 fix --yes -- python job.py
  says 'step 2: install libmagic1 with apt'
  holds test -d /usr/lib/its-data -a ! -e $STORE/1
}

case_a_dev_packages_link_leads_to_the_systems_library() {
  fixable
  uninstall libsndfile
  gives "$SYSTEM/libsndfile.so.1" sound 7
  mkdir -p "libsndfile1-dev$SYSTEM"
  ln -s libsndfile.so.1 "libsndfile1-dev$SYSTEM/libsndfile.so"
  mount -t tmpfs none /var/lib/dpkg
  touch /var/lib/dpkg/status
  deb libsndfile1-dev
  program app 'int main(void) { void* library = dlopen("libsndfile.so", RTLD_NOW); if (!library) return puts(dlerror()), 1;
    printf("%d\n", ((int (*)(void))dlsym(library, "sound"))()); }'
  second_user
  capture mended "${user[@]}" fix --yes -- ./app
  holds succeeded mended
  holds grep -qx 7 mended.out
}

case_explain_and_check_name_it_where_no_other_command_is_sure() {
  app_and_its_packages
  cli 1 check app
  says "help: or let dlmend get it: dlmend fix $T/app$"
  ./app 2>log || true
  cli 1 explain log
  says "dlmend fix $T/app$"
}

case_a_directory_that_loads_is_no_promise_about_python_code() {
  fixable
  in_venv "$T/env"
  gives "$SITE/ext/_C.$TAG" PyInit__C 1
  wheel ext 1.0 ext
  cli 0 fix --yes env
  says 'opens by name.*dlmend fix -- COMMAND'
}

# As pylibcudf, whose Python code loads libcudf's wheel and all that came with it.
case_the_line_names_the_job_where_python_code_may_load_the_rest() {
  fixable
  in_venv "$T/env"
  package pip
  gives built/libcore.so core 1
  gives built/liblogger.so logger 1
  uses "$SITE/bindings/ext.so" entry core built/libcore.so -Wl,--no-as-needed built/liblogger.so
  wheel bindings 1.0 bindings 'Requires-Dist: libcore==1.0'
  rm -r built
  echo "import ctypes; ctypes.CDLL('$SITE/bindings/ext.so')" >job.py
  cli 1 run -- python job.py
  says 'try: dlmend fix -- python job.py$'
}

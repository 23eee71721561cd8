# shellcheck shell=bash
# Module trees: `dlmend index`, and repairs from what it wrote. tests/real has real packages in them,
# and Environment Modules.
# shellcheck source=tests/e2e/machines.sh
source "$KIT/machines.sh"

LMOD=/usr/share/lmod/lmod
INDEX=$T/site/libraries.index

# gsl PREFIX NUMBER, hdf5 PREFIX NUMBER: a build below apps/.
gsl() { gives "$T/apps/$1/lib/libgsl.so.28" gsl "$2"; }
hdf5() { gives "$T/apps/$1/lib/libhdf5.so.310" hdf5 "$2"; }
# extension_of PREFIX...: ext.so needs the libraries of these prefixes.
extension_of() {
  local prefix files=()
  for prefix; do files+=("$T/apps/$prefix"/lib/*); done
  gives ext.so entry 0 "${files[@]}"
}
indexed() { cli 0 index --output site "$@"; with DLMEND_CONFIG="$T/site"; }
one_gsl() { gsl GSL/2.8 28; extension_of GSL/2.8; indexed 'apps/*/*'; }
served_from() { repaired "$(printf "$T/apps/%s/lib:" "$@" | sed 's/:$//')" "$LOAD" open "$T/ext.so"; }
warns_once() { holds test "$(grep -c warning "$T/mended.err")" = 1; says "$1"; }

lmod() {
  native
  need $LMOD/libexec/spider
  with MODULEPATH="$T/modules" LMOD_CMD=$LMOD/libexec/lmod
}
# modulefile PATH PREFIX [LINE...]
modulefile() { script "$1.lua" "prepend_path('LD_LIBRARY_PATH', '$T/apps/$2/lib')" "${@:3}"; }
# module_advice_works COMMAND...: after the `module` commands that dlmend printed, it does as the hand fix.
module_advice_works() {
  local advice
  advice=$(grep -Eo 'module (use|load) .*' "$T/mended.err")
  capture advised bash -c "source $LMOD/init/bash; $advice"$'\n"$@"' bash "$@"
  same fixed.out advised.out
}

# ---- What an index serves ----

case_serves_a_start_from_a_large_tree() {
  native
  mkdir -p apps/other{1..50}/1.{1..90}
  gsl GSL/2.8 28
  runs sim gsl apps/GSL/2.8/lib/libgsl.so.28
  indexed "$T/apps/*/*"
  VIA=run repaired "$T/apps/GSL/2.8/lib" ./sim
}

case_serves_claimed_names_only() {
  gsl GSL/2.8 28
  gives apps/CUDA/12.4/extras/CUPTI/lib64/libcupti.so.12 vendor 7
  indexed 'apps/*/*'
  repaired "$T/apps/CUDA/12.4/extras/CUPTI/lib64" "$LOAD" open libcupti.so.12 call vendor
  log_json
  refused "$LOAD" open libgsl.so.28
  says 'GSL/2.8/lib/libgsl.so.28 .*held back'
  # The copy's objection gives the reason, so the text does not repeat it.
  assert_log 'open("mended.err").read().count(records[-1]["reason"] or records[-1]["findings"][0]["copies"][0]["objection"]) <= 1'
}

case_serves_a_file_whose_link_was_never_made() {
  SONAME=libgsl.so.28 gives apps/GSL/2.8/lib/libgsl.so.28.0.0 gsl 28
  extension_of GSL/2.8
  mkdir links && ln -s "$T/apps/GSL/2.8/lib/libgsl.so.28.0.0" links/libgsl.so.28
  indexed 'apps/*/*'
  repaired "$T/links" "$LOAD" open "$T/ext.so"
}

case_nothing_else_is_taken_from_a_prefix() {
  gsl GSL/2.8 28
  gives apps/GSL/2.8/lib/libhelper.so.1 helper 1
  gives own/libhelper.so.1 helper 2
  uses ext.so entry helper own/libhelper.so.1 apps/GSL/2.8/lib/libgsl.so.28
  indexed 'apps/*/*'
  with LD_LIBRARY_PATH="$T/own"
  repaired "LD_LIBRARY_PATH=$T/own:$T/apps/GSL/2.8/lib" "$LOAD" open "$T/ext.so" call entry
}

case_ranks_after_default_roots_and_before_usr_local() {
  gives /usr/local/lib/libcublas.so.12 blas 1
  gives apps/CUDA/12.8/lib64/libcublas.so.12 blas 2
  uses ext.so entry blas /usr/local/lib/libcublas.so.12
  indexed 'apps/*/*'
  repaired "$T/apps/CUDA/12.8/lib64" "$LOAD" open "$T/ext.so" call entry
  gives /usr/local/cuda/lib64/libcublas.so.12 blas 3
  repaired /usr/local/cuda/lib64 "$LOAD" open "$T/ext.so" call entry
}

case_is_not_a_place_that_the_user_named() {
  one_gsl
  chmod o+w apps/GSL/2.8/lib
  refused "$LOAD" open "$T/ext.so"
}

case_each_file_is_still_verified() {
  gsl GSL/2.8 28
  gives apps/GSL/2.9/lib/libgsl.so.28 other 29
  gsl GSL/2.10 210
  uses ext.so entry gsl apps/GSL/2.8/lib/libgsl.so.28
  indexed 'apps/*/*'
  truncate -s 100 apps/GSL/2.10/lib/libgsl.so.28
  served_from GSL/2.8
}

# ---- Choices ----

case_newest_of_the_librarys_own_package_and_says_so() {
  gsl GSL/2.9 29
  gsl GSL/2.10 210
  gsl Octave/9.1 9
  extension_of GSL/2.9
  indexed 'apps/*/*'
  served_from GSL/2.10
  says 'GSL/2\.9.*Octave/9\.1'
}

case_toolchain_of_the_loaded_modules() {
  gsl GSL/2.7-GCC-12.3.0 12
  gsl GSL/2.8-GCC-13.2.0 13
  extension_of GSL/2.8-GCC-13.2.0
  indexed 'apps/*/*'
  with LOADEDMODULES=GCCcore/12.3.0:zlib/1.2.13-GCCcore-12.3.0
  served_from GSL/2.7-GCC-12.3.0
}

case_toolchain_of_a_loaded_library() {
  gsl gcc-12.3.0/gsl-2.7-x7abc 12
  gsl gcc-13.2.0/gsl-2.8-q2def 13
  hdf5 gcc-12.3.0/hdf5-1.14.3-k4ghi 12
  extension_of gcc-13.2.0/gsl-2.8-q2def
  indexed 'apps/*/*'
  repaired "$T/apps/gcc-12.3.0/gsl-2.7-x7abc/lib" \
    "$LOAD" open "$T/apps/gcc-12.3.0/hdf5-1.14.3-k4ghi/lib/libhdf5.so.310" open "$T/ext.so"
}

case_one_toolchain_for_the_whole_load() {
  gsl GSL/2.8-GCC-14.1.0 14
  gsl GSL/2.7-GCC-12.3.0 12
  gsl GSL/2.6-GCC-13.2.0 13
  hdf5 HDF5/1.14.3-GCC-13.2.0 13
  hdf5 HDF5/1.14.0-GCC-12.3.0 12
  extension_of GSL/2.8-GCC-14.1.0 HDF5/1.14.0-GCC-12.3.0
  indexed 'apps/*/*'
  served_from GSL/2.7-GCC-12.3.0 HDF5/1.14.0-GCC-12.3.0
}

# ---- A bad index ----

case_damaged() {
  one_gsl
  cp "$INDEX" sound
  local damage
  for damage in 'truncate -s 0' 'truncate -s -9' 'sed -i s/libgsl/libgsm/' 'sed -i 1d' "cp $LOAD"; do
    cp sound "$INDEX"
    $damage "$INDEX"
    refused "$LOAD" open "$T/ext.so"
    warns_once "$INDEX is damaged.*dlmend index --output $T/site"
  done
}

case_of_another_version() {
  one_gsl
  sed -i '1s/ 1 / 2 /' "$INDEX"
  refused "$LOAD" open "$T/ext.so"
  warns_once 'another version'
}

case_that_anyone_could_change() {
  one_gsl
  chmod o+w "$INDEX"
  refused "$LOAD" open "$T/ext.so"
  warns_once "chmod o-w $INDEX"
}

case_stale_and_the_advice_renews_it() {
  gsl GSL/2.9 29
  gsl GSL/2.10 210
  one_gsl
  rm -r apps/GSL/2.{9,10}
  served_from GSL/2.8
  warns_once 'out of date'
  says "$INDEX"
  local again
  again=$(sed -n "s/.*\`dlmend \(index .*\)\` again.*/\1/p" mended.err)
  (cd / && eval "cli 0 $again")
  served_from GSL/2.8
  never_says "$INDEX|dlmend index"
}

case_older_than_the_software() {
  native
  one_gsl
  hdf5 HDF5/1.14 1
  touch -d tomorrow apps
  runs sim hdf5 apps/HDF5/1.14/lib/libhdf5.so.310
  cli 1 check ./sim
  says "dlmend index --output $T/site '$T/apps/\*/\*'"
}

# ---- The command ----

case_goes_to_the_users_folder() {
  gsl 'my GSL [é]/2.8' 28
  extension_of 'my GSL [é]/2.8'
  cli 0 index 'apps/my GSL [é]/2.8/' 'nowhere/*'
  says "nowhere/\* matches no directory"
  says "$T/home/.config/dlmend/libraries.index"
  served_from 'my GSL [é]/2.8'
}

case_is_replaced_whole_or_not_at_all() {
  one_gsl
  says "export DLMEND_CONFIG=$T/site"
  ln "$INDEX" open-in-a-job
  cp "$INDEX" before
  cli 1 index --output site 'nowhere/*'
  cli 2 index --output site
  says 'MODULEPATH is not set'
  holds cmp before "$INDEX"
  hdf5 HDF5/1.14 1
  (umask 077 && cli 0 index --output site 'apps/*/*')
  holds cmp before open-in-a-job
  holds grep -q libhdf5 "$INDEX"
  holds test "$(ls -A site) $(stat -c %a "$INDEX")" = 'libraries.index 644'
}

case_full_disk_keeps_the_old_index() {
  mkdir site && mount -t tmpfs -o size=64k,mode=755 none site
  one_gsl
  head -c 1M /dev/zero >site/filler 2>/dev/null || true
  cli 2 index --output site 'apps/*/*'
  says 'cannot write .*No space left'
  served_from GSL/2.8
  cli 2 index --output ext.so/below 'apps/*/*'
}

case_shows_progress_only_on_a_terminal() {
  native
  need script
  one_gsl
  capture piped "$DLMEND" index 'apps/*/*'
  holds succeeded piped
  holds test ! -s piped.err
  capture mended script -qec "$DLMEND index 'apps/*/*'" /dev/null
  holds grep -q 'reading directory 1 of 1' mended.out
}

case_a_map_pattern_past_its_limit_says_so() {
  mkdir -p apps/other{1..50}/1.{1..90}
  printf '[family.site]\nroots = ["%s"]\n' "$T/apps/*/*" >site.toml
  with DLMEND_CONFIG="$T/site.toml"
  gives own/libgone.so.1 gone 1
  gives ext.so entry 0 own/libgone.so.1
  refused "$LOAD" open "$T/ext.so"
  warns_once "$T/apps/\*/\* matches more than .*dlmend index"
}

case_modulepath_and_no_index() {
  gsl GSL/2.8 28
  extension_of GSL/2.8
  cli 1 check ./ext.so
  never_says 'dlmend index'
  with MODULEPATH="$T/modules"
  cli 1 check ./ext.so
  says 'dlmend index'
}

# ---- Lmod ----

case_lmod_hierarchy() {
  lmod
  gsl gsl-2.7 12
  gsl gsl-2.8 13
  hdf5 hdf5 12
  local compiler
  for compiler in 12 13; do
    script modules/GCC/$compiler.lua "prepend_path('MODULEPATH', '$T/gcc$compiler')"
  done
  modulefile gcc12/GSL/2.7 gsl-2.7
  modulefile gcc13/GSL/2.8 gsl-2.8
  modulefile gcc12/HDF5/1.14 hdf5 'io.stdout:write("[a banner]\n")'
  script modules/broken/1.lua 'this is not Lua'
  extension_of gsl-2.7 hdf5
  indexed
  served_from gsl-2.7 hdf5
  says 'module load GCC/12 GSL/2.7 HDF5/1.14'
  modulefile gcc12/HDF5/1.14 hdf5
  module_advice_works "$LOAD" open "$T/ext.so"
}

case_lmod_names_the_librarys_own_module() {
  lmod
  gsl GSL/2.8 28
  modulefile modules/GSL/2.8 GSL/2.8
  modulefile modules/GSL/.2.8 GSL/2.8
  modulefile modules/Bundle/2024 GSL/2.8
  extension_of GSL/2.8
  indexed
  served_from GSL/2.8
  says 'module load GSL/2.8$'
  never_says 'module use'
}

# A site has one tree for each kind of processor, and each node's MODULEPATH has its own.
case_lmod_module_that_no_route_reaches() {
  lmod
  gsl GSL/2.8 28
  script modules/GCC/12.lua "prepend_path('MODULEPATH', '$T/gcc12')"
  script second/GCC-debug/12.lua "prepend_path('MODULEPATH', '$T/gcc12')"
  modulefile gcc12/GSL/2.8 GSL/2.8
  extension_of GSL/2.8
  with MODULEPATH="$T/modules:$T/second"
  indexed
  ln -s modules link
  local route
  for route in modules second gcc12 link; do
    with MODULEPATH="$T/$route"
    served_from GSL/2.8
  done
  with MODULEPATH="$T/other"
  refused "$LOAD" open "$T/ext.so"
  says 'MODULEPATH does not reach'
  module_advice_works "$LOAD" open "$T/ext.so"
}

case_lmod_default_beats_the_newest() {
  lmod
  gsl GSL/2.7 27
  gsl GSL/2.8 28
  modulefile modules/GSL/2.7 GSL/2.7
  modulefile modules/GSL/2.8 GSL/2.8
  ln -s 2.7.lua modules/GSL/default
  extension_of GSL/2.8
  indexed
  served_from GSL/2.7
}

case_variables_of_a_module_are_named() {
  lmod
  gsl GSL/2.8 28
  modulefile modules/GSL/2.8 GSL/2.8 'setenv("GSL_RNG_TYPE", "taus")' 'setenv("EBROOTGSL", "/apps")'
  extension_of GSL/2.8
  indexed
  served_from GSL/2.8
  says 'its module would also set GSL_RNG_TYPE, which'
}

case_lmod_rivals_are_named_and_a_loaded_module_decides() {
  lmod
  gsl GSL/2.8 28
  gsl GSL/2.8-int64 64
  modulefile modules/GSL/2.8 GSL/2.8
  modulefile modules/GSL/2.8-int64 GSL/2.8-int64
  extension_of GSL/2.8
  indexed
  log_json
  refused "$LOAD" open "$T/ext.so"
  says 'module load GSL/2.8$'
  says 'module load GSL/2.8-int64$'
  assert_log 'records[-1]["cure"] == []'
  with LOADEDMODULES=GSL/2.8
  served_from GSL/2.8
  with LOADEDMODULES=METIS/5.1-int64 # of which the load has nothing
  refused "$LOAD" open "$T/ext.so"
}

case_lmod_prefers_a_loaded_module() {
  lmod
  gsl GSL/2.7 27
  gsl GSL/2.8 28
  modulefile modules/GSL/2.7 GSL/2.7
  modulefile modules/GSL/2.8 GSL/2.8
  extension_of GSL/2.8
  indexed
  # As after sudo or a launcher, which drop LD_LIBRARY_PATH alone.
  with LOADEDMODULES=GSL/2.7
  served_from GSL/2.7
  never_says 'module load'
}

case_lmod_module_that_sets_no_library_path() {
  lmod
  gsl gsl-2.8-x7abc 28
  script modules/gsl/2.8.lua "prepend_path('PATH', '$T/apps/gsl-2.8-x7abc/bin')"
  extension_of gsl-2.8-x7abc
  indexed
  served_from gsl-2.8-x7abc
  never_says 'module load'
  advice_works "$LOAD" open "$T/ext.so"
}

case_module_system_that_fails() {
  native
  script lmod/spider '#!/bin/sh' 'echo "lua: out of luck" >&2; exit 1'
  with MODULEPATH="$T/modules" LMOD_CMD="$T/lmod/lmod"
  cli 2 index
  says 'out of luck'
  says 'spider .* failed'
  script lmod/spider '#!/bin/sh' 'echo "{\"GSL\": {\"file\": 3}}"'
  cli 2 index
  says "cannot read the module system's list"
}

# shellcheck shell=bash disable=SC2016
# A copy that fits is taken only on evidence that it is the build that was meant.
# shellcheck source=tests/e2e/machines.sh
source "$KIT/machines.sh"

# metis DIRECTORY NUMBER: builds that differ only in what they return. ext.so needs one.
metis() { gives "$1/libmetis.so.5" width "$2"; }
extension_needs_metis() { metis .link 0; uses "${EXT:=$T/work/ext.so}" entry width .link/libmetis.so.5 "$@"; }
indexed() { cli 0 index --output site "$@"; with DLMEND_CONFIG="$T/site"; }
taken_from() { repaired "$1" "$LOAD" open "$EXT" call entry; }
left_alone() { refused "$LOAD" open "$EXT" call entry; }
# chosen_by_its_line DIRECTORY: the refusal's own line for that copy makes dlmend take it.
chosen_by_its_line() {
  local line
  line=$(grep -o "export DLMEND_PATH=$1.*" mended.err) || fail "no way to choose $1 in: $(cat mended.err)"
  with "DLMEND_PATH=$(sh -c "$line"'; echo "$DLMEND_PATH"')"
  taken_from "$1"
}

# ---- Rivals ----

case_names_that_differ_in_more_than_versions() {
  local pair
  extension_needs_metis
  for pair in 'METIS/5.1.0 METIS/5.1.0-int64' 'metis-int32/5.1 metis-int64/5.1' 'metis/5.1 metis/5.1-64' \
    'gcc-12/metis-5.1-2abcdef gcc-12/metis-5.1-7xyzuvw' 'metis/5.1-2d metis/5.1-3d' \
    'metis/5.1.0 metis/5.1.0.i8' 'metis/5.1.0 metis/5.1.0.64' 'METIS/5.1 ParMETIS/4.0-int64' 'Octave/9 R/4.3'; do
    rm -rf apps
    metis "apps/${pair% *}/lib" 32
    metis "apps/${pair#* }/lib" 64
    indexed 'apps/*/*'
    log_json
    left_alone
    says "apps/${pair% *}/lib"
    assert_log 'not records[-1]["cure"] and not records[-1]["options"] and [f["install"] for f in records[-1]["findings"]] == [None]'
  done
  chosen_by_its_line "$T/apps/R/4.3/lib"
}

case_versions_toolchains_and_identical_files_are_no_rivals() {
  extension_needs_metis
  metis apps/METIS/5.0.2-intel-compilers-2023.1.0/lib 50
  metis apps/METIS/5.1.0-foss-2023a/lib 51
  metis apps/METIS/5.2.1-GCCcore-12.3.0/lib 52
  mkdir apps/METIS/5.0-copy && cp -r apps/METIS/5.2.1-GCCcore-12.3.0/lib apps/METIS/5.0-copy/
  metis apps/Octave/9.1/lib 9
  indexed 'apps/*/*'
  taken_from "$T/apps/METIS/5.2.1-GCCcore-12.3.0/lib"
}

case_copy_that_lacks_a_symbol_is_no_rival() {
  extension_needs_metis
  metis apps/METIS/5.1/lib 32
  gives apps/METIS/5.1-int64/lib/libmetis.so.5 width64 64
  indexed 'apps/*/*'
  taken_from "$T/apps/METIS/5.1/lib"
}

case_rival_that_lacks_a_library_of_its_own_still_counts() {
  extension_needs_metis
  gives .link/libgone.so.1 gone 1
  metis apps/METIS/5.1/lib 32
  gives apps/METIS/5.1-int64/lib/libmetis.so.5 width 64 .link/libgone.so.1
  indexed 'apps/*/*'
  left_alone
}

case_rival_that_was_installed_after_the_index() {
  extension_needs_metis
  metis apps/METIS/5.1/lib 32
  indexed 'apps/*/*'
  metis apps/METIS/5.1-int64/lib 64
  left_alone
  chosen_by_its_line "$T/apps/METIS/5.1-int64/lib"
}

case_two_libraries_do_not_vouch_for_each_other() {
  local variant
  for variant in real complex; do
    metis apps/suite/1-$variant/lib ${#variant}
    gives apps/suite/1-$variant/lib/libsolve.so.1 solve ${#variant}
  done
  extension_needs_metis apps/suite/1-real/lib/libsolve.so.1
  indexed 'apps/*/*'
  left_alone
  rm apps/suite/1-complex/lib/libsolve.so.1
  indexed 'apps/*/*'
  taken_from "$T/apps/suite/1-real/lib"
}

case_matches_of_one_pattern_and_no_way_round_them() {
  extension_needs_metis
  metis apps/5.1/lib 32
  metis apps/5.1-int64/lib 64
  metis /usr/local/lib 16
  printf '[family.site]\nroots = ["%s/apps/*"]\ndirs = ["lib"]\n' "$T" >site.toml
  with DLMEND_CONFIG="$T/site.toml" DLMEND_JSON="$T/log.jsonl"
  left_alone
  holds grep -q '"choose":"export DLMEND_PATH=' log.jsonl
  chosen_by_its_line "$T/apps/5.1/lib"
}

case_condas_builds_count_and_its_hashes_do_not() {
  extension_needs_metis
  activate "$T/envs/old"
  metis "$PREFIX/lib" 32
  record metis 5.1.0 h59595ed_1007 lib/libmetis.so.5
  indexed "$PREFIX"
  activate "$T/envs/new"
  metis "$PREFIX/lib" 33
  record metis 5.2.1 hd0bcaf9_64 lib/libmetis.so.5
  taken_from "$PREFIX/lib"
  rm "$PREFIX"/conda-meta/*
  record metis 5.2.1 int64_hd0bcaf9_0 lib/libmetis.so.5
  left_alone
}

# ---- What else speaks against a copy ----

case_runpath_that_is_gone_says_which_build() {
  extension_needs_metis "$(runpath /unmounted/metis-5.1.0-int64/lib)"
  metis /usr/local/lib 32
  left_alone
  says /unmounted/metis-5.1.0-int64/lib
  metis /opt/METIS/5.1.0/lib 32
  metis /opt/METIS/5.2.1-int64/lib 64
  indexed '/opt/*/*'
  taken_from /opt/METIS/5.2.1-int64/lib
}

case_other_signs_of_which_build() {
  metis /opt/metis-5.1/lib 32
  indexed '/opt/*'
  mkdir -p purged/metis-int64/lib
  for gone in /unmounted/int64/metis-5.1/lib "$T/purged/metis-int64/lib"; do
    extension_needs_metis "$(runpath "$gone")"
    left_alone
    says "$gone"
  done
  extension_needs_metis
  taken_from /opt/metis-5.1/lib
  with LD_LIBRARY_PATH=/unmounted/metis-int64/lib
  left_alone
}

case_words_that_are_no_hashes_and_modules_that_are_not_used() {
  extension_needs_metis
  metis apps/gcc-12/metis-5.1-32bit/lib 32
  metis apps/gcc-13/metis-5.1-64bit/lib 64
  indexed 'apps/*/*'
  with LOADEDMODULES=gcc/12:viewer/2-32bit
  left_alone
}

case_vendors_bundled_build_has_rivals_too() {
  extension_needs_metis
  metis /opt/intel/oneapi/mkl/2025.0/lib 64
  metis /usr/local/lib 32
  left_alone
  chosen_by_its_line /usr/local/lib
}

case_runpath_that_is_gone_and_names_something_else() {
  extension_needs_metis "$(runpath /unmounted/zlib-1.3/lib)"
  metis /usr/local/lib 32
  taken_from /usr/local/lib
}

case_function_that_stays_undefined() {
  gives /usr/local/lib/libio.so.1 compute 1
  lib .link/libio.so.1 'int compute(void) { return 1; } int save(void) { return 2; }'
  lib ext.so 'int compute(void), save(void); int entry(void) { return compute(); } int later(void) { return save(); }' .link/libio.so.1
  refused "$LOAD" open,lazy ./ext.so call entry
  says 'lacks save'
  program app 'int compute(void), save(void); int main(void) { fopen("result", "w"); return compute() + save(); }' .link/libio.so.1
  VIA=run refused ./app
  holds test ! -e result
}

case_program_whose_own_copy_lacks_a_function() {
  gives app/lib/libio.so.1 compute 1
  lib .link/libio.so.1 'int compute(void) { return 1; } int save(void) { return 2; }'
  program app/bin/tool 'int compute(void), save(void); int main(void) { fopen("result", "w"); return compute() + save(); }' .link/libio.so.1
  VIA=run refused app/bin/tool
  holds test ! -e result
  says 'to choose it'
}

case_wheel_has_a_copy_of_its_own() {
  venv "$T/env"
  EXT=$SITE/speedup/ext.so
  extension_needs_metis
  metis /usr/local/lib 32
  taken_from /usr/local/lib
  metis "$SITE/engine/libs" 64
  wheel engine 1.0 engine
  left_alone
  says "$SITE/engine/libs/libmetis.so.5"
  rm /usr/local/lib/*
  metis /opt/intel/oneapi/mkl/2025.0/lib 32
  left_alone
}

case_build_under_test() {
  metis /usr/local/lib 32
  gives build/lib/libmetis.so.5 renamed 32
  uses build/bin/binding.so entry width /usr/local/lib/libmetis.so.5
  EXT=$T/build/bin/binding.so
  with LD_LIBRARY_PATH="$T/build/lib"
  left_alone
  says 'build under test'
  # The same stale copy is none of this file's.
  mkdir other && cp "$EXT" other/
  EXT=$T/other/binding.so
  taken_from /usr/local/lib
}

case_build_under_test_by_its_runpath() {
  metis /usr/local/lib 32
  gives build/src/libmetis.so.5 renamed 32
  EXT=$T/build/tests/ext.so
  extension_needs_metis "$(runpath "$T/build/src")"
  left_alone
  says 'build under test'
}

# ---- The requester's own tree ----

case_lib_next_to_any_folder_is_not_its_tree() {
  extension_needs_metis
  metis lib 32
  left_alone
  chosen_by_its_line "$T/lib"
}

case_tree_that_was_moved() {
  local old=$T/home/solver/build
  gives "$old/src/mesh/libmesh.so" cells 7
  uses "$old/src/core/libcore.so" solve cells "$old/src/mesh/libmesh.so" "$(runpath "$old/src/mesh")"
  runs "$old/apps/solver" solve "$old/src/core/libcore.so" "$(runpath "$old/src/core")"
  gives /usr/local/lib/libmesh.so cells 1
  mkdir scratch && mv home/solver scratch/
  VIA=run repaired "$T/scratch/solver/build/src/core:$T/scratch/solver/build/src/mesh" scratch/solver/build/apps/solver
}

case_names_that_do_not_prove_a_move() {
  EXT=$T/new/build/apps/ext.so
  metis new/build/src 32
  extension_needs_metis "$(runpath /unmounted/metis-int64/build/src)"
  left_alone
  EXT=$T/scratch/home/apps/ext.so
  metis scratch/home/deps 32
  metis /usr/local/lib 64
  extension_needs_metis "$(runpath /unmounted/home/deps)"
  left_alone
}

case_lib_alone_joins_no_two_trees() {
  gives opt/lib/private/libcore.so core 1
  uses opt/lib/plugins/ext.so entry core opt/lib/private/libcore.so "$(runpath /unmounted/lib/private)"
  refused "$LOAD" open "$T/opt/lib/plugins/ext.so"
}

case_directory_of_ld_so_conf_that_the_cache_lacks() {
  extension_needs_metis
  metis vendor/libs 32
  mkdir /etc/ld.so.conf.d
  printf 'include ld.so.conf.d/*.conf # all\ninclude /etc/ld.so.conf\n' >/etc/ld.so.conf
  printf '# the vendor\r\n  %s/ \r\n' "$T/vendor/libs" >/etc/ld.so.conf.d/vendor.conf
  taken_from "$T/vendor/libs"
  says 'run ldconfig'
}

# ---- An MPI and its launcher ----

case_mpi_only_under_its_own_launcher_or_none() {
  local mpi=/opt/amazon/openmpi/lib before=("${SETTINGS[@]}") variables
  lib $mpi/libmpi.so.20 'int ompi_mpi_comm_world; int MPI_Init(void) { return 0; }'
  uses ext.so entry MPI_Init $mpi/libmpi.so.20
  EXT=$T/ext.so
  for variables in 'SLURM_PROCID=1 PMI_RANK=1 PMIX_RANK=1' 'RANK=1 LOCAL_RANK=1 GROUP_RANK=0 ROLE_RANK=1' \
    'OMPI_COMM_WORLD_SIZE=2 OMPI_COMM_WORLD_RANK=1 PMIX_RANK=1 HOROVOD_RANK=1'; do
    read -ra SETTINGS <<<"${before[*]} $variables"
    taken_from $mpi
  done
  for variables in PMI_RANK=1 'SLURM_PROCID=0 PALS_RANKID=1' 'SLURM_PROCID=0 PMI_RANK=1' \
    'OMPI_COMM_WORLD_SIZE=1 PMI_RANK=1' 'OMPI_COMM_WORLD_SIZE=1 MPI_LOCALNRANKS=4'; do
    read -ra SETTINGS <<<"${before[*]} $variables"
    left_alone
    says 'might run alone'
  done
}

case_mpi_of_no_known_kind_under_a_known_launcher() {
  gives /usr/local/lib/libmpi_acme.so.1 MPI_Init 0
  uses ext.so entry MPI_Init /usr/local/lib/libmpi_acme.so.1
  EXT=$T/ext.so
  taken_from /usr/local/lib
  with OMPI_COMM_WORLD_SIZE=2
  left_alone
}

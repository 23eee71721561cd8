# shellcheck shell=bash
# A loud failure must never become a wrong result.
# shellcheck source=tests/e2e/machines.sh
source "$KIT/machines.sh"

# mpi_of NAME SYMBOL: ./ext.so needs that MPI, which only a site's map knows of.
mpi_of() {
  lib "apps/mpi/1/lib/$1" "int $2; int MPI_Init(void) { return 1; }"
  uses ext.so entry MPI_Init "apps/mpi/1/lib/$1"
  printf '[family.site]\nroots = ["%s/apps/*/*"]\ndirs = ["lib"]\n' "$T" >site.toml
  with DLMEND_CONFIG="$T/site.toml"
}

case_mpich_under_open_mpis_launcher() {
  mpi_of libmpi.so.12 MPIR_Process
  with MPI_LOCALNRANKS=2
  repaired "$T/apps/mpi/1/lib" "$LOAD" open ./ext.so call entry
  SETTINGS=("${SETTINGS[@]/MPI_LOCALNRANKS/OMPI_COMM_WORLD_SIZE}")
  refused "$LOAD" open ./ext.so call entry
  says "under Open MPI's launcher"
}

case_old_open_mpi_with_mpichs_name() {
  mpi_of libmpi.so.12 ompi_mpi_comm_world
  with OMPI_COMM_WORLD_SIZE=2
  repaired "$T/apps/mpi/1/lib" "$LOAD" open ./ext.so call entry
}

case_another_mpi_brought_in_by_the_chosen_library() {
  mpi_of libmpi.so.40 ompi_mpi_comm_world
  uses apps/hdf5/1/lib/libhdf5.so.310 hdf MPI_Init apps/mpi/1/lib/libmpi.so.40 "$(rpath "$T/apps/mpi/1/lib")"
  uses ext.so entry hdf apps/hdf5/1/lib/libhdf5.so.310
  with MPI_LOCALNRANKS=2
  refused "$LOAD" open ./ext.so call entry
}

# One image serves CPU and GPU nodes. With no driver, the real provider crashes in its constructor.
case_gpu_provider_needs_a_driver_and_a_device() {
  venv "$T/env"
  local provider=$SITE/onnxruntime/capi/libonnxruntime_providers_cuda.so wheel=$SITE/nvidia/cublas/lib
  gives "$wheel/libcublas.so.12" blas 12
  uses "$provider" entry blas "$wheel/libcublas.so.12"
  untouched 0 "$LOAD" probe "$provider"
  with DLMEND_PATH="$wheel"
  repaired "$wheel" "$LOAD" open "$provider" call entry
  with DLMEND_PATH=
  gpu_node
  repaired "$wheel" "$LOAD" open "$provider" call entry
  with CUDA_VISIBLE_DEVICES=-1
  untouched 0 "$LOAD" probe "$provider"
  gives stubs/libcuda.so.1 cuInit 34
  with CUDA_VISIBLE_DEVICES=0 LD_LIBRARY_PATH="$T/stubs"
  untouched 0 "$LOAD" probe "$provider"
}

# The extension would run half on the wheel's renamed copy, and half on the system's older one.
case_local_library_that_overlaps_a_dependency() {
  local common='static int ready; void db_init(void) { ready = 42; }'
  lib system/libdb.so.1 "$common"
  lib app/libdb-3f2a91c0.so.1.8 "$common int db_query(void) { return ready; }"
  lib ext.so 'void db_init(void); int db_query(void); int entry(void) { db_init(); return db_query(); }' system/libdb.so.1
  opens app/libhost.so host "$T/ext.so" entry
  with "LD_LIBRARY_PATH=$T/system"
  refused "$LOAD" open "$T/app/libdb-3f2a91c0.so.1.8" open "$T/app/libhost.so" call host
}

case_local_library_of_another_package() {
  gives other/libhelper.so helper 1
  uses app/plugin.so entry helper
  opens app/libhost.so host "$T/app/plugin.so" entry
  refused "$LOAD" open "$T/other/libhelper.so" open "$T/app/libhost.so" call host
  mv other/libhelper.so app/
  repaired LD_PRELOAD="$T/app/libhelper.so" "$LOAD" open "$T/app/libhelper.so" open "$T/app/libhost.so" call host
}

case_local_variable_is_no_function() {
  lib app/libhelper.so 'int helper = 1;'
  uses app/plugin.so entry helper
  opens app/libhost.so host "$T/app/plugin.so" entry
  refused "$LOAD" open "$T/app/libhelper.so" open "$T/app/libhost.so" call host
}

# Alone, the program falls back to the CPU. With this copy it would die at the first call.
case_lazy_load_and_a_copy_that_lacks_its_function() {
  gives /usr/local/cuda-12.0/lib64/libcublas.so.12 old 1 "$(version libcublas.so.12)"
  lib build/libcublas.so.12 'int old(void) { return 1; } int newer(void) { return 2; }' "$(version libcublas.so.12)"
  lib gpu.so 'int old(void), newer(void); int entry(void) { return old() + newer(); }' build/libcublas.so.12
  untouched 0 "$LOAD" probe,lazy ./gpu.so
  glibc null
}

case_misspelled_mode_changes_nothing() {
  broken_torch_npu
  with DLMEND_MODE=reprot
  refused "$LOAD" open "$EXT"
  says 'reprot acts as report'
}

case_slip_in_a_pilots_map_changes_nothing() {
  broken_torch_npu
  printf '[settings]\nmode = "report"\njosn = "/tmp/log"\n' >site.toml
  with DLMEND_CONFIG="$T/site.toml"
  refused "$LOAD" open "$EXT"
  says 'site.toml:3.*the default mode is report'
}

case_map_that_the_user_may_not_read_changes_nothing() {
  native
  broken_torch_npu
  : >site.toml && chmod 000 site.toml
  with DLMEND_CONFIG="$T/site.toml"
  refused setpriv --bounding-set=-all --inh-caps=-all "$LOAD" open "$EXT"
}

case_modules_library_is_not_swapped_for_want_of_a_newer_runtime() {
  echo 'GLIBCXX_3.4 { global: old; }; GLIBCXX_9 { global: new; };' >new.map
  gives system/libstdc++.so.6 old 1 "$(version GLIBCXX_3.4)"
  lib module/libstdc++.so.6 'int old(void) { return 1; } int new(void) { return 2; }' -Wl,--version-script=new.map
  uses system/libsolver.so.1 solve old system/libstdc++.so.6
  uses module/libsolver.so.1 solve new module/libstdc++.so.6
  uses ext.so entry solve module/libsolver.so.1
  with LD_LIBRARY_PATH="$T/module:$T/system"
  refused "$LOAD" open "$T/system/libstdc++.so.6" open ./ext.so
}

case_mpi_is_known_by_its_symbols_under_any_name() {
  lib cray/libmpi_gnu_91.so.12 'int MPIR_Process; int MPI_Init(void) { return 0; }'
  uses x/y/libext.so entry MPI_Init cray/libmpi_gnu_91.so.12
  with DLMEND_PATH="$T/cray"
  repaired "$T/cray" "$LOAD" open "$T/x/y/libext.so" call entry
  with OMPI_COMM_WORLD_SIZE=2
  refused "$LOAD" open "$T/x/y/libext.so"
  says 'each rank would run alone'
}

case_rocm_provider_needs_its_device() {
  if [ -e /dev/kfd ] || [ -e /dev/dxg ]; then skip 'this machine has a GPU'; fi
  venv "$T/env"
  local provider=$SITE/onnxruntime/capi/libonnxruntime_providers_rocm.so
  gives /opt/rocm/lib/libamdhip64.so.6 hip 6
  uses "$provider" entry hip /opt/rocm/lib/libamdhip64.so.6
  untouched 1 "$LOAD" open "$provider"
  touch stand-in-device
  printf '[family.rocm]\ndevices = ["%s"]\n' "$T/stand-in-device" >site.toml
  with DLMEND_CONFIG="$T/site.toml"
  repaired /opt/rocm/lib "$LOAD" open "$provider" call entry
  with HIP_VISIBLE_DEVICES=-1
  untouched 1 "$LOAD" open "$provider"
}

case_exclusion_holds_however_it_is_spelled() {
  local spelling
  gives home/cuda/lib64/libcudart.so.12 cudart 12
  ln -s "$T/home" /opt/apps
  uses x/y/libext.so entry cudart home/cuda/lib64/libcudart.so.12
  with CUDA_HOME="$T/home/cuda"
  repaired "$T/home/cuda/lib64" "$LOAD" open "$T/x/y/libext.so" call entry
  with DLMEND_CONFIG="$T/site.toml"
  # shellcheck disable=SC2016,SC2088 # dlmend expands them
  for spelling in /opt/apps/cuda '/opt/apps/cu*/' '~/cuda' '$CUDA_HOME/lib64'; do
    printf '[rules]\nexclude = ["%s"]\n' "$spelling" >site.toml
    refused "$LOAD" open "$T/x/y/libext.so"
    says 'is excluded by the map'
  done
}

case_open_mpi_4_under_the_launcher_of_5() {
  uninstall libmpi
  lib four/libmpi.so.40 'int ompi_mpi_comm_world; int MPI_Init(void) { return 4; }'
  lib five/libmpi.so.40 'int ompi_mpi_comm_world, ompi_mpi_instance_null; int MPI_Init(void) { return 5; }'
  uses x/y/libext.so entry MPI_Init four/libmpi.so.40
  with OMPI_COMM_WORLD_SIZE=2 DLMEND_PATH="$T/five:$T/four"
  repaired "$T/four" "$LOAD" open "$T/x/y/libext.so" call entry
  with PRTE_LAUNCHED=1 DLMEND_PATH="$T/four:$T/five"
  repaired "$T/five" "$LOAD" open "$T/x/y/libext.so" call entry
}

# shellcheck shell=bash
# Which copy is taken, and when none is.

CUDA=/usr/local/cuda/lib64

case_one_install_has_it_all() {
  gives /usr/local/cuda-12.8/lib64/libcublas.so.12 blas 128
  gives /usr/local/cuda-12.1/lib64/libcublas.so.12 blas 121
  gives /usr/local/cuda-12.1/lib64/libcufft.so.11 fft 121
  uses libext.so entry blas /usr/local/cuda-12.1/lib64/lib{cublas.so.12,cufft.so.11}
  repaired /usr/local/cuda-12.1/lib64 "$LOAD" open "$T/libext.so" call entry
}

case_installs_mix_where_none_has_it_all() {
  venv "$T/env"
  gives "$SITE/nvidia/cuda_runtime/lib/libcudart.so.12" cudart 12
  gives $CUDA/libcufft.so.11 fft 11
  uses "$SITE/pkg/_ext.so" entry fft "$SITE/nvidia/cuda_runtime/lib/libcudart.so.12" $CUDA/libcufft.so.11
  repaired "$SITE/nvidia/cuda_runtime/lib:$CUDA" "$LOAD" open "$SITE/pkg/_ext.so" call entry
}

case_family_follows_the_repair() {
  venv "$T/env"
  gives $CUDA/libcurand.so.10 rand13 13
  gives "$SITE/nvidia/curand/lib/libcurand.so.10" rand11 11
  gives "$SITE/nvidia/cublas/lib/libcublas.so.11" blas 11
  uses "$SITE/pkg/_ext.so" entry blas $CUDA/libcurand.so.10 "$SITE/nvidia/cublas/lib/libcublas.so.11"
  with LD_LIBRARY_PATH=$CUDA
  repaired "$SITE/nvidia/cublas/lib:$SITE/nvidia/curand/lib" "$LOAD" open "$SITE/pkg/_ext.so"
  advice_works "$LOAD" open "$SITE/pkg/_ext.so"
  holds cmp fixed.out advised.out
}

case_wheels_cudnn_beats_the_one_in_the_toolkit() {
  venv "$T/env"
  gives $CUDA/libcublas.so.12 blas 12
  gives $CUDA/libcudnn.so.9 cudnn 1
  gives "$SITE/nvidia/cudnn/lib/libcudnn.so.9" cudnn 2
  uses "$SITE/pkg/_ext.so" entry cudnn $CUDA/libcublas.so.12 $CUDA/libcudnn.so.9
  repaired "$SITE/nvidia/cudnn/lib:$CUDA" "$LOAD" open "$SITE/pkg/_ext.so" call entry
  advice_works "$LOAD" open "$SITE/pkg/_ext.so" call entry
  holds cmp fixed.out advised.out
}

case_cuda_12_and_13_wheels_side_by_side() {
  local major
  venv "$T/env"
  gives "$SITE/nvidia/curand/lib/libcurand.so.10" rand 12
  gives "$SITE/nvidia/cuda_runtime/lib/libcudart.so.12" cudart 12
  gives "$SITE/nvidia/cu13/lib/libcurand.so.10" rand 13
  gives "$SITE/nvidia/cu13/lib/libcudart.so.13" cudart 13
  for major in 12 13; do
    uses "$SITE/pkg/_$major.so" entry rand "$SITE/nvidia/cu13/lib/libcurand.so.10" "$SITE"/nvidia/*/lib/libcudart.so.$major
  done
  repaired "$SITE/nvidia/cu13/lib" "$LOAD" open "$SITE/pkg/_13.so" call entry
  repaired "$SITE/nvidia/curand/lib:$SITE/nvidia/cuda_runtime/lib" "$LOAD" open "$SITE/pkg/_12.so" call entry
}

case_copy_must_satisfy_every_user() {
  gives old/libnvJitLink.so.12 other 0
  gives /usr/local/cuda-12.8/lib64/libnvJitLink.so.12 one 1
  lib /usr/local/cuda-12.4/lib64/libnvJitLink.so.12 'int one(void) { return 1; } int two(void) { return 2; }'
  uses own/libb.so b two old/libnvJitLink.so.12
  uses own/libext.so entry one own/libb.so old/libnvJitLink.so.12 "$(runpath '$ORIGIN')"
  with LD_LIBRARY_PATH="$T/old"
  repaired /usr/local/cuda-12.4/lib64 "$LOAD" open "$T/own/libext.so" call entry call b
}

case_copy_with_a_missing_dependency_is_passed_over() {
  gives build/libgone.so gone 0
  gives /usr/local/cuda-12.8/lib64/libcufft.so.11 fft 128 build/libgone.so
  gives /usr/local/cuda-12.1/lib64/libcufft.so.11 fft 121
  rm -r build
  repaired /usr/local/cuda-12.1/lib64 "$LOAD" open libcufft.so.11 call fft
}

case_symbols_choose_for_a_lazy_load_too() {
  gives /usr/local/cuda-12.8/lib64/libcupti.so.12 other 128
  gives /usr/local/cuda-12.1/lib64/libcupti.so.12 cupti 121
  uses libext.so entry cupti /usr/local/cuda-12.1/lib64/libcupti.so.12
  repaired /usr/local/cuda-12.1/lib64 "$LOAD" open,lazy "$T/libext.so" call entry
}

case_local_library_does_not_stand_in_for_a_copy() {
  gives libunrelated.so cupti 5
  gives /usr/local/cuda-12.8/lib64/libcupti.so.12 other 128
  gives /usr/local/cuda-12.1/lib64/libcupti.so.12 cupti 121
  uses libext.so entry cupti /usr/local/cuda-12.1/lib64/libcupti.so.12
  repaired /usr/local/cuda-12.1/lib64 "$LOAD" open "$T/libunrelated.so" open "$T/libext.so" call entry
}

case_later_copy_on_the_path() {
  gives first/libown.so.1 old 1
  gives second/libown.so.1 new 2
  uses libext.so entry new second/libown.so.1
  with LD_LIBRARY_PATH="$T/first:$T/second"
  repaired "$T/second" "$LOAD" open "$T/libext.so" call entry
}

case_flattened_link() {
  SONAME=libown.so.1 gives libs/libown.so.1.2.3 own 1
  printf libown.so.1.2.3 >libs/libown.so.1
  uses libext.so entry own libs/libown.so.1.2.3
  mkdir links && ln -s "$T/libs/libown.so.1.2.3" links/libown.so.1
  with LD_LIBRARY_PATH="$T/libs"
  repaired "$T/links" "$LOAD" open "$T/libext.so" call entry
  says 'flattened'
  advice_works "$LOAD" open "$T/libext.so" call entry
}

case_linker_script_is_no_alias() {
  mkdir libs && echo 'GROUP ( libown.so.1 )' >libs/libown.so
  gives libs/libown.so.1 own 1
  with LD_LIBRARY_PATH="$T/libs"
  untouched 0 "$LOAD" probe libown.so
}

case_alias_takes_the_loaded_version() {
  gives own/libnvrtc.so.11.2 nvrtc 11
  gives $CUDA/libnvrtc.so.12 nvrtc 12
  ln -s libnvrtc.so.12 $CUDA/libnvrtc.so
  mkdir links && ln -s "$T/own/libnvrtc.so.11.2" links/libnvrtc.so
  repaired "$T/links" "$LOAD" open "$T/own/libnvrtc.so.11.2" open libnvrtc.so open,noload libnvrtc.so call nvrtc
  advice_works "$LOAD" open libnvrtc.so
}

case_alias_through_the_toolkits_own_link() {
  gives $CUDA/libcublas.so.12 blas 12
  ln -s libcublas.so.12 $CUDA/libcublas.so
  repaired $CUDA "$LOAD" open libcublas.so open libcublas.so.12 call blas
}

case_cublaslt_only_probes_for_nvrtc() {
  venv "$T/env"
  gives "$SITE/nvidia/cuda_nvrtc/lib/libnvrtc.so.11.2" nvrtc 11
  opens "$SITE/nvidia/cublas/lib/libcublasLt.so.11" entry libnvrtc.so nvrtc
  untouched 1 "$LOAD" open "$SITE/nvidia/cublas/lib/libcublasLt.so.11" call entry
  glibc 'libnvrtc.so: cannot open'
}

case_loaded_install_binds_the_version() {
  venv "$T/env"
  gives $CUDA/libcudnn.so.9 cudnn 1
  gives $CUDA/libcudnn_graph.so.9 graph 1
  SONAME=libcudnn_graph.so.9 gives "$SITE/nvidia/cudnn/lib/libcudnn_graph.so.9.1.0" graph 2
  opens "$SITE/pkg/_ext.so" entry libcudnn_graph.so.9.1.0 graph
  refused "$LOAD" open $CUDA/libcudnn.so.9 open "$SITE/pkg/_ext.so" call entry
}

case_second_repair_reuses_a_library_without_a_soname() {
  local driver=/usr/local/Ascend/driver/lib64 cann=/usr/local/Ascend/cann/lib64
  SONAME='' gives $driver/common/libc_sec.so sec 1
  SONAME='' uses $driver/driver/libascend_hal.so hal sec $driver/common/libc_sec.so
  SONAME='' gives $cann/libc_sec.so sec 2
  SONAME='' uses $cann/libascendcl.so acl sec $cann/libc_sec.so
  repaired $driver/driver:$driver/common:$cann "$LOAD" open libascend_hal.so open libascendcl.so call acl
}

case_vendors_plain_name_is_not_given_to_an_unrelated_user() {
  gives /usr/local/Ascend/cann/lib64/libgraph.so ge_graph 1
  gives build/libgraph.so shortest_path 1
  uses libext.so entry shortest_path build/libgraph.so
  rm -r build
  untouched 0 "$LOAD" probe,lazy "$T/libext.so" probe libgraph.so
  glibc 'libgraph.so: cannot open'
}

case_stub_out_of_its_folder() {
  lib /usr/local/nvidia/lib64/libcuda.so.1 'int cuInit(void) { return 34; }' -nostdlib
  refused "$LOAD" open libcuda.so.1
}

case_link_into_the_stubs() {
  gives $CUDA/stubs/libcublas.so.12 blas 0
  ln -s stubs/libcublas.so.12 $CUDA/
  with DLMEND_PATH=$CUDA/stubs
  refused "$LOAD" open libcublas.so.12
}

case_environment_that_anyone_can_write() {
  conda "$T/env"
  gives env/lib/libhelper.so.3 helper 2
  uses "$SITE/pkg/_ext.so" entry helper env/lib/libhelper.so.3
  chmod -R 777 env
  repaired "$T/env/lib" "$LOAD" open "$SITE/pkg/_ext.so" call entry
}

case_link_by_way_of_a_directory_that_anyone_can_write() {
  gives safe/libcufft.so.11 fft 1
  mkdir -p $CUDA && mkdir -m 777 open
  ln -s "$T/safe" open/hop
  ln -s "$T/open/hop/libcufft.so.11" $CUDA/
  refused "$LOAD" open libcufft.so.11
}

case_directory_that_appears_after_the_start() {
  SONAME='' gives staged/libascend_hal.so hal 7
  mkdir -p /usr/local/Ascend/driver/lib64
  program main 'int main(void) { dlopen("libnone.so", RTLD_NOW);
    rename("/usr/local/Ascend/driver/lib64/later", "/usr/local/Ascend/driver/lib64/driver");
    return !dlopen("libascend_hal.so", RTLD_NOW); }'
  mv staged /usr/local/Ascend/driver/lib64/later
  with LD_LIBRARY_PATH=/usr/local/Ascend/driver/lib64/driver
  mended ./main
  holds succeeded mended
}

case_mpi_plugin_without_its_library_stays_ignored() {
  gives /usr/local/nvidia/lib64/libcuda.so.1 cuda 1
  uses openmpi/mca_btl_smcuda.so component cuda /usr/local/nvidia/lib64/libcuda.so.1
  untouched 0 "$LOAD" probe "$T/openmpi/mca_btl_smcuda.so"
  glibc null
}

case_libpython_comes_from_the_base_interpreter() {
  venv "$T/env"
  echo "home = $T/base/bin" >env/pyvenv.cfg
  gives base/lib/libpython3.11.so.1.0 python 3
  uses "$SITE/pkg/_ext.so" entry python base/lib/libpython3.11.so.1.0
  repaired "$T/base/lib" "$LOAD" open "$SITE/pkg/_ext.so" call entry
}

case_program_started_by_a_relative_path() {
  venv "$T/env"
  gives "$SITE/nvidia/nccl/lib/libnccl.so.2" nccl 2
  mkdir env/bin && ln -s "$LOAD" env/bin/python
  repaired "$SITE/nvidia/nccl/lib" env/bin/python cd / open libnccl.so.2 call nccl
}

case_deepbind_is_kept() {
  gives libhost.so shared 1
  gives $CUDA/libcudart.so.12 shared 2
  uses libext.so entry shared $CUDA/libcudart.so.12
  repaired $CUDA "$LOAD" open,global "$T/libhost.so" open,deepbind "$T/libext.so" call entry
}

case_failure_gets_another_look_after_its_host_is_loaded() {
  broken_torch_npu
  gives libhost.so from_host 30
  uses "$EXT" entry from_host $DRIVER/libascend_hal.so
  mended "$LOAD" probe "$EXT" open,global "$T/libhost.so" open "$EXT" call entry
  holds grep -qx 'entry = 30' mended.out
}

case_plan_that_glibc_refuses() {
  lib $CUDA/libcudart.so.12 '__thread char big[65536] __attribute__((tls_model("initial-exec")));
    int cudart(void) { return ++big[1]; }'
  uses libext.so entry cudart $CUDA/libcudart.so.12
  refused "$LOAD" open "$T/libext.so"
  says 'static TLS'
  advice_works "$LOAD" open "$T/libext.so" call entry
}

case_library_left_half_loaded() {
  gives $CUDA/libcudart.so.12 cudart 12
  lib own/libsticky.so "$(announce sticky)" -Wl,-z,nodelete
  uses own/libmid.so mid cudart $CUDA/libcudart.so.12
  uses own/libext.so entry mid own/libsticky.so own/libmid.so "$(runpath '$ORIGIN')"
  capture bare "$LOAD" probe "$T/own/libext.so"
  if grep -q 'mapped.*libsticky' bare.out; then # this glibc cannot undo the load
    refused "$LOAD" open "$T/own/libext.so"
    says 'half loaded'
    advice_works "$LOAD" open "$T/own/libext.so" call entry
  else
    repaired $CUDA "$LOAD" open "$T/own/libext.so" call entry
  fi
}

case_executable_stack() {
  gives own/libold.so old 1 -Wl,-z,execstack
  uses own/libext.so entry old own/libold.so "$(runpath '$ORIGIN')"
  if glibc_at_least 41; then
    refused "$LOAD" open "$T/own/libext.so"
    says 'libold.so asks for an executable stack'
    advice_works "$LOAD" open "$T/own/libext.so" call entry
    lib own/libplugin.so 'extern int of_host; int entry(void) { return of_host; }' -Wl,-z,execstack
    program main 'int of_host; int main(void) { return !dlopen("own/libplugin.so", RTLD_NOW); }' -rdynamic
    refused ./main
    says GLIBC_TUNABLES
    advice_works ./main
  else
    untouched 0 "$LOAD" open "$T/own/libext.so" call entry
  fi
}

case_sites_example_map() {
  local apps=/opt/apps/software
  mkdir -p /etc/dlmend && cp "$WORK/examples/site.toml" /etc/dlmend/
  gives $apps/CUDA/12.4.0/lib64/libcublas.so.12 blas 124
  gives $apps/CUDA/12.6.0/lib64/libcublas.so.12 blas 126 # excluded
  gives $CUDA/libcublas.so.12 blas 128
  repaired $apps/CUDA/12.4.0/lib64 "$LOAD" open libcublas.so.12 call blas
  gives $apps/NCCL/2.21.5/lib/libnccl.so.2 nccl 21 # pinned
  gives $apps/NCCL/2.26.2/lib/libnccl.so.2 nccl 26
  repaired $apps/NCCL/2.21.5/lib "$LOAD" open libnccl.so.2 call nccl
  gives $apps/cuDNN/9.5.0/lib/libcudnn.so.9 cudnn 9
  repaired $apps/cuDNN/9.5.0/lib "$LOAD" open libcudnn.so.9 call cudnn
  gives $CUDA/libcupti.so.12 cupti 1 # never repaired
  refused "$LOAD" open libcupti.so.12
}

case_probes_start_no_process() {
  resolver_is "echo run >>$T/runs; exec $DLMEND \"\$@\""
  lib libplugin.so 'int entry(void) { return !dlopen("libfour.so", RTLD_NOW); }'
  mkdir -p home/.config/dlmend && touch home/.config/dlmend/libraries.index
  untouched 0 "$LOAD" probe libone.so probe libnccl-net.so probe libthree.so.3
  untouched 0 "$LOAD" open ./libplugin.so call entry
  holds test ! -e runs
  # Only the resolver reads a site's map, and then once.
  echo '[rules]' >home/.config/dlmend/site.toml
  untouched 0 "$LOAD" probe libone.so probe libtwo.so probe libnccl-net.so probe libthree.so.3
  holds test "$(wc -l <runs)" = 1
}

case_probe_of_a_vendors_library_is_served_from_its_install() {
  local root
  with ASCEND_CUSTOM_PATH="$T/by-variable/"
  mkdir /etc/Ascend && echo "Install_Path=$T/by-record" >record
  for root in /usr/local/Ascend "$T/by-variable" "$T/home/Ascend" "$T/by-record"; do
    [ "$root" != "$T/by-record" ] || mv record /etc/Ascend/ascend_cann_install.info
    gives "$root/cann/lib64/plugin/nnengine/libengine.so" engine 4
    opens "$root/cann/lib64/libgraph.so" graph libengine.so engine
    repaired "$root/cann/lib64/plugin/nnengine" "$LOAD" open "$root/cann/lib64/libgraph.so" call graph
  done
}

case_bad_settings_are_named_and_skipped() {
  broken_torch_npu
  with DLMEND_MODE=TRUE DLMEND_TIMEOUT=soon DLMEND_VERBOSE=7 DLMEND_PATH=lib
  repaired $DRIVER "$LOAD" probe libcudart.so.12 open "$EXT"
  never_says DLMEND_MODE
  says 'DLMEND_TIMEOUT=soon is ignored'
  says 'DLMEND_VERBOSE=7 is ignored'
  holds test "$(grep -c "DLMEND_PATH: 'lib'" mended.err)" = 1
}

case_verbose_shows_what_was_held_back() {
  gives $CUDA/libnccl-net.so plugin 1
  gives $CUDA/libcudart.so.13 cudart 13
  gives old/libcudart.so.12 cudart 12
  with DLMEND_VERBOSE=1 LD_LIBRARY_PATH="$T/old"
  refused "$LOAD" open libnccl-net.so open libcudart.so.13
  says 'optional plug-in'
  says "$CUDA/libcudart.so.13 .*held back: libcudart.so.12 is present"
}

case_program_walks_up_to_a_longer_name() {
  gives own/libcudart.so.11.0 cudart 1
  gives $CUDA/libcudart.so.11.0 cudart 2
  ln -s libcudart.so.11.0 $CUDA/libcudart.so.11
  with LD_LIBRARY_PATH="$T/own"
  untouched 0 "$LOAD" probe libcudart.so.11 open libcudart.so.11.0 call cudart
}

case_alias_takes_the_major_of_the_loaded_runtime() {
  gives own/libcudart.so.12 cudart 12
  gives /usr/local/cuda-11.8/lib64/libnvrtc.so.11.2 nvrtc 11
  refused "$LOAD" open "$T/own/libcudart.so.12" open libnvrtc.so
  gives /usr/local/cuda-12.4/lib64/libnvrtc.so.12 nvrtc 12
  ln -s libnvrtc.so.12 /usr/local/cuda-12.4/lib64/libnvrtc.so
  repaired /usr/local/cuda-12.4/lib64 "$LOAD" open "$T/own/libcudart.so.12" open libnvrtc.so call nvrtc
}

case_name_of_two_vendors_comes_with_the_rest() {
  gives /opt/maca/lib/libmccl.so mccl 1
  gives /usr/local/musa/lib/libmccl.so mccl 2
  gives /usr/local/musa/lib/libmusart.so musart 2
  uses libext.so entry mccl /usr/local/musa/lib/lib{mccl,musart}.so
  repaired /usr/local/musa/lib "$LOAD" open "$T/libext.so" call entry
}

case_simulator_is_refused_even_where_named() {
  local simulator=/usr/local/Ascend/cann/tools/simulator/lib
  gives $simulator/libruntime.so runtime 0
  with DLMEND_PATH=$simulator
  refused "$LOAD" open libruntime.so
}

# shellcheck shell=bash
# The places and names of the built-in map, each with a stand-in where the vendor puts the library.
# tests/real has NVIDIA's own list of its libraries.
# shellcheck source=tests/e2e/machines.sh
source "$KIT/machines.sh"

MULTIARCH=/usr/lib/$ARCH-linux-gnu

# as_dependency DIRECTORY/NAME..., by_name DIRECTORY/NAME...: each is served, as the only copy.
each_from() {
  local how=$1 file
  shift
  venv "$T/env"
  for file; do
    "$how" "${file%/*}" "${file##*/}"
    rm "$file"
  done
}
as_dependency() { each_from needs_from "$@"; }
by_name() { each_from opens_from "$@"; }
writable_usr() { native; private_usr; }

case_drivers_of_colab_and_older_jetsons() {
  writable_usr
  by_name /usr/lib64-nvidia/libcuda.so.1 "$MULTIARCH/tegra/libnvcudla.so"
}

case_nvidia_libraries_from_apt() {
  writable_usr
  by_name "$MULTIARCH"/{libcudss/12/libcudss.so.0,libcusparseLt/13/libcusparseLt.so.0,nvshmem/12/libnvshmem_host.so.3}
}

case_nvidia_variables() {
  with CUDNN_PATH="$T/cudnn" NCCL_HOME="$T/nccl"
  by_name "$T/cudnn/lib64/libcudnn.so.9" "$T/nccl/build/lib/libnccl.so.2"
}

case_nvidia_wheels() {
  venv "$T/env"
  by_name "$SITE"/{nvidia/cublasmp/cu12/lib/libcublasmp.so.0,cuquantum/lib/libcustatevec.so.1} \
    "$SITE"/tensorrt_{lean_libs/libnvinfer_lean,dispatch_libs/libnvinfer_dispatch}.so.10
}

case_cusparselt_for_cuda_13_beats_a_toolkit() {
  venv "$T/env"
  gives /usr/local/cuda-12.4/lib64/libcusparseLt.so.0 vendor 12
  as_dependency "$SITE/nvidia/cu13/lib/libcusparseLt.so.0"
}

case_mpi_from_rpm() {
  writable_usr
  as_dependency /usr/lib64/{openmpi/lib/libmpi.so.40,mpich/lib/libmpich_stand_in.so.12}
}

case_mpi_from_vendors() {
  as_dependency /opt/hpcx/{ompi/lib/libmpi.so.40,ucc/lib/libucc.so.1} \
    "/opt/nvidia/hpc_sdk/Linux_$ARCH/24.7/comm_libs/mpi/lib/libmpi.so.40" \
    /opt/intel/oneapi/mpi/{2021.14/lib/libmpi.so.12,2021.14/opt/mpi/libfabric/lib/libfabric.so.1,2021.9.0/lib/release/libmpi.so.12}
}

case_oneapi() {
  as_dependency /opt/intel/oneapi/{tbb/2022.0/lib/intel64/gcc4.8/libtbb.so.12,ipp/2022.0/lib/libippcore.so.11} \
    /opt/intel/oneapi/compiler/2025.0/opt/compiler/lib/libonnxruntime.1.12.22.721.so
  by_name /opt/intel/oneapi/{dnnl/2025.0/lib/libdnnl.so.3,dal/2025.0/lib/libonedal_core.so.3}
}

case_oneapi_before_2024() {
  by_name /opt/intel/oneapi/{mkl/2022.2.1/lib/intel64/libmkl_rt.so.2,ccl/2021.9.0/lib/cpu_gpu_dpcpp/libccl.so.1} \
    /opt/intel/oneapi/compiler/2023.1.0/linux/lib/libsycl.so.6
  as_dependency /opt/intel/oneapi/compiler/2023.1.0/linux/compiler/lib/intel64_lin/libintlc.so.5
}

case_intel_wheels() {
  by_name "$T/env/lib/libmkl_rt.so.2"
  gives "$T/env/lib/libtbb.so.12" vendor 7
  opens "$SITE/numba/tbbpool.so" entry libtbb.so.12 vendor
  refused "$LOAD" open "$SITE/numba/tbbpool.so" call entry
  says 'libtbb.so.12 .*held back'
}

case_aws() {
  by_name /opt/aws/neuron/lib/libnrt.so.1
  as_dependency /opt/amazon/efa/lib64/libfabric.so.1
}

case_rocm() {
  venv "$T/env"
  by_name /opt/rocm/lib/{librocdecode.so.1,librocjpeg.so.1,librpp.so.2,liborigami.so.1,librocdxg.so.1} \
    /opt/rocm/lib/host-math/lib/librocm-openblas.so.0
  as_dependency {/opt/rocm,"$SITE/_rocm_sdk_core"}/lib/llvm/lib/libomp.so
}

case_dtk_and_maca() {
  by_name /opt/dtk/hip/lib/libgalaxyhip.so.5 /opt/dtk-25.04/lib/libhipblas.so.2 /opt/maca/lib/libmcblas.so
}

case_atb_outside_nnal() {
  as_dependency /usr/local/Ascend/atb/{1.0.RC1/atb,8.1.RC1/atb/cxx_abi_1}/lib/libatb.so
  says "ATB_HOME_PATH=/usr/local/Ascend/atb/8.1.RC1/atb/cxx_abi_1"
}

case_tarballs_and_other_distributions_places() {
  local file
  for file in /usr/local/TensorRT-8.4.2.4/lib/libnvinfer.so.8 /opt/cuda/lib64/libcusparse.so.12 \
    /opt/intel/openvino_2024/runtime/lib/intel64/libopenvino.so.2450 \
    "$T/home/intel/oneapi/compiler/2025.0/lib/libifcoremt.so.5"; do
    gives "$file" entry 1
    repaired "${file%/*}" "$LOAD" open "${file##*/}" call entry
  done
}

case_scientific_software_serves_only_dependencies() {
  gives petsc/arch-opt/lib/libpetsc.so.3.13 petsc 3
  uses x/y/libext.so entry petsc petsc/arch-opt/lib/libpetsc.so.3.13
  with PETSC_DIR="$T/petsc" PETSC_ARCH=arch-opt
  repaired "$T/petsc/arch-opt/lib" "$LOAD" open "$T/x/y/libext.so" call entry
  untouched 0 "$LOAD" probe libpetsc.so.3.13
}

case_numbas_probe_for_svml() {
  local compiler=/opt/intel/oneapi/compiler/2025.0/lib
  gives $compiler/libsvml.so sine 1
  untouched 0 "$LOAD" probe libsvml.so
  uses x/y/libext.so entry sine $compiler/libsvml.so
  repaired $compiler "$LOAD" open "$T/x/y/libext.so" call entry
}

case_variable_that_names_usr_local_makes_no_vendor_of_it() {
  gives /usr/local/lib/libopt.so.1 option 1
  lib /usr/local/lib/libuser.so.1 'int entry(void) { return dlopen("libopt.so.1", RTLD_NOW) != 0; }'
  with NETCDF=/usr/local
  untouched 0 "$LOAD" open /usr/local/lib/libuser.so.1 call entry
}

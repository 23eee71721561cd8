# shellcheck shell=bash
# Where no repair is possible, the user gets the one command that cures it. The libraries and the
# package records are stand-ins; tests/real runs such commands on real packages.
# shellcheck source=tests/e2e/machines.sh
source "$KIT/machines.sh"

# cudnn_wheel MAJOR VERSION
cudnn_wheel() {
  gives "$SITE/nvidia/cudnn/lib/libcudnn.so.$1" cudnn "$1"
  wheel nvidia_cudnn_cu12 "$2" nvidia/cudnn
}

# ---- The system's packages ----

case_failing_job_gets_one_line_for_all_it_lacks() {
  system_is debian 12
  in_venv "$T/env"
  gives .link/libGL.so.1 glGetError 0
  gives .link/libglib-2.0.so.0 glib 0
  extension "$SITE/cv2/cv2.abi3.so" glGetError .link/libGL.so.1 .link/libglib-2.0.so.0
  package cv2 'from . import cv2'
  wheel opencv_python 4.11.0.86 cv2
  uninstall libGL libglib-2.0
  log_json
  refused python -c 'import cv2'
  cure 'apt-get update; apt-get install -y libgl1 libglib2.0-0$'
  cure 'pip uninstall -y opencv-python && .*opencv-python-headless==4.11.0.86'
  assert_log 'records[-1]["cure"] == ["apt-get update; apt-get install -y libgl1 libglib2.0-0"] and not records[-1]["cure_is_guess"]'
}

case_each_system_has_its_own_command() {
  wants app/libapp.so libglib-2.0.so.0
  uninstall libglib-2.0
  system_is ubuntu 24.04
  cli 1 check app/libapp.so
  says 'apt-get install -y libglib2.0-0t64'
  says "Debian 13's"
  system_is openEuler 24.03
  cli 1 check app/libapp.so
  says "dnf install -y 'libglib-2.0.so.0\(\)\(64bit\)'"
  system_is centos 7 'ID_LIKE="rhel fedora"'
  cli 1 check app/libapp.so
  says 'yum install'
  system_is nixos 25.05
  cli 1 check app/libapp.so
  says 'Debian calls it libglib2.0-0'
}

case_guess_is_called_a_guess() {
  system_is debian 12
  wants app/libapp.so libunheard.so.4
  cli 1 check app/libapp.so
  says 'apt-get install -y libunheard4'
  says 'libunheard4 is a guess'
  with DLMEND_JSON="$T/log.json"
  refused "$LOAD" open app/libapp.so
  says 'try: dlmend fix .*libapp.so'
  says 'or by hand: .*apt-get install -y libunheard4'
  cli 1 report log.json
  says 'partly a guess'
}

case_version_that_the_system_lacks_is_not_advised() {
  system_is debian 12
  wants app/libapp.so libavutil.so.60
  cli 1 check app/libapp.so
  says 'has libavutil.so.57'
  says 'ffmpeg=8'
  never_says apt-get
}

case_installed_package_whose_file_is_gone() {
  need dpkg
  system_is debian 12
  echo "$SYSTEM/libzbar.so.0" >/var/lib/dpkg/info/libzbar0.list
  uninstall libzbar
  wants app/libapp.so libzbar.so.0
  cli 1 check app/libapp.so
  says 'libzbar0 is installed, but'
  says 'install -y --reinstall libzbar0'
}

case_package_that_leaves_its_library_off_the_path() {
  system_is debian 12
  uninstall libomp
  wants app/libapp.so libomp.so
  cli 1 check app/libapp.so
  says 'apt-get install -y libomp-dev$'
  says 'then name .*/usr/lib/llvm-N/lib'
}

case_site_map_adds_a_package() {
  system_is debian 12
  printf '[system.Debian.packages]\n"libunheard.so.*" = "site-unheard{major}"\n' >site.toml
  with DLMEND_CONFIG="$T/site.toml"
  wants app/libapp.so libunheard.so.4
  cli 1 check app/libapp.so
  says 'apt-get install -y site-unheard4'
  cli 1 check --json app/libapp.so
  assert_json 'not j["results"][0]["cure_is_guess"] and j["results"][0]["options"][0]["basis"] == "table"'
}

# ---- conda ----

case_conda_environment_gets_condas_package() {
  system_is debian 12
  in_conda "$T/env"
  uninstall libGL
  wants "$SITE/cv2/cv2.so" libGL.so.1
  cli 1 check "$SITE/cv2/cv2.so"
  says "conda install -y -p $T/env --override-channels -c conda-forge libgl$"
  says 'from the system: .* libgl1'
}

case_conda_solved_to_another_soname() {
  activate "$T/env"
  uninstall libtbb
  wants "$PREFIX/lib/libalign.so" libtbb.so.2 libhts.so.2
  gives "$PREFIX/lib/libtbb.so.12" tbb 2021
  gives "$PREFIX/lib/libhts.so.3" hts 3
  record tbb 2021.5.0 h0 lib/libtbb.so.12
  record htslib 1.17 h0 lib/libhts.so.3
  record bowtie2 2.4.2 h1 lib/libalign.so 'tbb >=2020.2'
  cli 1 check "$PREFIX/lib/libalign.so"
  says 'bowtie2 2.4.2 needs libtbb.so.2, but tbb 2021.5.0 has libtbb.so.12'
  says 'conda install .* tbb=2020'
  says 'an older release of htslib'
}

case_conda_dependency_that_was_removed() {
  activate "$T/env"
  wants "$PREFIX/lib/libalign.so" libunheard.so.2
  record aligner 1.0 h1 lib/libalign.so 'unheard >=2.1,<3'
  cli 1 check "$PREFIX/lib/libalign.so"
  says "conda install .* 'unheard>=2.1,<3'"
}

case_conda_dependency_of_another_name() {
  system_is debian 12
  activate "$T/env"
  uninstall libgeos_c libsz
  wants "$PREFIX/lib/libshapes.so" libgeos_c.so.1
  record shapes 1.0 h1 lib/libshapes.so '__glibc >=2.17", "docs", "geos >=3.14.1,<3.14.2.0a0'
  cli 1 check "$PREFIX/lib/libshapes.so"
  says "conda install -y -p $PREFIX 'geos>=3.14.1,<3.14.2.0a0'$"
  wants "$PREFIX/lib/libstore.so" libsz.so.2
  record store 1.0 h1 lib/libstore.so 'libaec 1.1.*'
  cli 1 check "$PREFIX/lib/libstore.so"
  says "conda install -y -p $PREFIX 'libaec=1.1.\*'$"
}

case_conda_link_into_an_absent_package() {
  activate "$T/env"
  uninstall libcblas
  wants "$PREFIX/lib/libarray.so" libcblas.so.3
  ln -s libopenblasp-r0.3.30.so "$PREFIX/lib/libcblas.so.3"
  record array 1.0 h1 lib/libarray.so libcblas
  record libcblas 3.11.0 h1 lib/libcblas.so.3 'libblas 3.11.0 h1'
  record libblas 3.11.0 h1 lib/libblas.so.3 'libopenblas >=0.3.30'
  cli 1 check "$PREFIX/lib/libarray.so"
  says "conda install -y -p $PREFIX 'libopenblas>=0.3.30'$"
  record libopenblas 0.3.30 h1 lib/libopenblasp-r0.3.30.so
  cli 1 check "$PREFIX/lib/libarray.so"
  says 'force-reinstall libopenblas==0.3.30'
}

case_conda_dependency_outside_its_pin() {
  activate "$T/env"
  wants "$PREFIX/lib/libtable.so" libstore.so.320
  gives "$PREFIX/lib/libstore.so.310" store 1
  record store 1.14.3 h0 lib/libstore.so.310
  record table 3.16 h1 lib/libtable.so 'store >=2.2.0,<3.0a0'
  cli 1 check "$PREFIX/lib/libtable.so"
  says "conda install -y -p $PREFIX 'store>=2.2.0,<3.0a0'$"
  gives "$PREFIX/lib/libplane.so.1" plane_extent 1
  uses "$PREFIX/lib/libshapes.so" entry plane_extent "$PREFIX/lib/libplane.so.1" "$(rpath "$PREFIX/lib")"
  gives "$PREFIX/lib/libplane.so.1" plane_area 1
  record plane 3.9.1 h0 lib/libplane.so.1
  record shapes 2.1 h1 lib/libshapes.so 'plane >=3.14'
  cli 1 check "$PREFIX/lib/libshapes.so"
  says 'shapes 2.1 requires plane >=3.14, but 3.9.1 is installed'
  says "conda install -y -p $PREFIX 'plane>=3.14'$"
  rm "$PREFIX"/conda-meta/plane-* # so the old copy is nobody's
  cli 1 check "$PREFIX/lib/libshapes.so"
  says "conda install -y -p $PREFIX 'plane>=3.14'$"
}

# ---- pip ----

case_requesters_own_pin() {
  in_venv "$T/env"
  wants "$SITE/torch/lib/libtorch_cuda.so" libcudnn.so.9
  wheel torch 2.6.0 torch 'Requires-Dist: nvidia-cudnn-cu12==1; sys_platform == "win32"' \
    'Requires-Dist: nvidia-cudnn-cu12==9.1.0.70; platform_system == "Linux"'
  cudnn_wheel 8 8.9.7.29
  cli 1 check "$SITE/torch/lib/libtorch_cuda.so"
  says 'but 8.9.7.29 is installed'
  says "$T/env/bin/python -m pip install nvidia-cudnn-cu12==9.1.0.70$"
  printf '%s\n' 'uv = 0.9.0' 'include-system-site-packages = false' >>env/pyvenv.cfg
  rmdir "$SITE/pip"
  cli 1 check "$SITE/torch/lib/libtorch_cuda.so"
  says "uv pip install nvidia-cudnn-cu12==9.1.0.70 --python $T/env/bin/python$"
}

case_another_packages_pin_is_not_broken() {
  in_venv "$T/env"
  cudnn_wheel 9 9.1.0.70
  package torch ''
  wheel torch 2.6.0 torch 'Requires-Dist: nvidia-cudnn-cu12==9.1.0.70'
  opens "$SITE/ctranslate2/_ext.so" entry libcudnn_ops_infer.so.8 cudnn
  wheel ctranslate2 4.4.0 ctranslate2
  with DLMEND_JSON="$T/log.jsonl" DLMEND_VERBOSE=1
  capture mended LD_PRELOAD="$SHIM" "$LOAD" open "$SITE/ctranslate2/_ext.so" call entry
  says 'would break torch 2.6.0, which requires nvidia-cudnn-cu12==9.1.0.70'
  holds grep -q '"cure":\["[^"]* pip install --upgrade ctranslate2"\]' log.jsonl
}

case_missing_extra() {
  in_venv "$T/env"
  wants "$SITE/mlx/core.so" libmlx.so
  wheel mlx 0.26.5 mlx 'Provides-Extra: cuda' 'Requires-Dist: mlx-cuda==0.26.5; extra == "cuda"' \
    'Provides-Extra: dev' 'Requires-Dist: pytest; extra == "dev"' \
    'Provides-Extra: cpu' 'Requires-Dist: mlx-cpu==0.26.5; extra == "cpu"'
  cli 1 check "$SITE/mlx/core.so"
  says "pip install 'mlx\[cpu\]==0.26.5'$"
  says 'one of: cuda\)'
}

case_listed_file_is_gone_or_damaged() {
  in_venv "$T/env"
  gives "$SITE/pkg.libs/libz-1a2b3c4d.so.1" z 1
  uses "$SITE/pkg/_C.so" entry z "$SITE/pkg.libs/libz-1a2b3c4d.so.1" "$(rpath '$ORIGIN/../pkg.libs')"
  wheel pkg 1.2 'pkg pkg.libs'
  : >"$SITE/pkg.libs/libz-1a2b3c4d.so.1"
  cli 1 check "$SITE/pkg/_C.so"
  says 'pip install --force-reinstall --no-deps pkg==1.2$'
  rm -r "$SITE/pkg.libs"
  cli 1 check "$SITE/pkg/_C.so"
  says 'pkg.libs/libz-1a2b3c4d.so.1 is gone'
  says 'pip install --force-reinstall --no-deps pkg==1.2$'
}

case_file_of_another_architecture() {
  in_venv "$T/env"
  gives "$SITE/pkg/_C.abi3.so" entry 1
  printf '\x15' | dd of="$SITE/pkg/_C.abi3.so" bs=1 seek=18 conv=notrunc status=none # e_machine: ppc64
  wheel pkg 1.2 pkg
  refused "$LOAD" open "$SITE/pkg/_C.abi3.so"
  says 'another architecture \(ppc64\)'
  cure 'pip install --force-reinstall --no-deps pkg==1.2$'
  cp "$SITE/pkg/_C.abi3.so" libapp.so
  refused "$LOAD" open ./libapp.so
  says "take the $ARCH build of libapp.so"
}

case_wheels_of_one_cuda_release() {
  in_venv "$T/env"
  wants "$SITE/ort/libprovider.so" libcurand.so.10 libcufft.so.10 libcudnn.so.8
  cli 1 check "$SITE/ort/libprovider.so"
  says "pip install nvidia-curand-cu11 nvidia-cufft-cu11 'nvidia-cudnn-cu11==8.\*'$"
  never_says cu12
}

case_build_for_another_cuda_release() {
  in_venv "$T/env"
  torch_for_cuda 2.6.0 libcudart.so.12 nvidia_cuda_runtime_cu12 12.4.127
  wants "$SITE/ort/libprovider.so" libcurand.so.10 libcudart.so.11.0
  wheel onnxruntime_gpu 1.18.1 ort
  cli 1 check "$SITE/ort/libprovider.so"
  says 'onnxruntime-gpu 1.18.1 is a CUDA 11 build, but CUDA 12 is installed'
  never_says 'pip install'
  wants "$SITE/cupy/core.so" libcudart.so.11.0
  wheel cupy_cuda11x 13.6.0 cupy
  cli 1 check "$SITE/cupy/core.so"
  says "pip download .*'cupy-cuda12x<=13.6.0' && .* uninstall -y cupy-cuda11x && .* install --no-index"
}

case_pip_is_not_the_only_advice_outside_python() {
  wants app/libapp.so libcudnn.so.9
  cli 1 check app/libapp.so
  says 'install cuDNN'
  never_says '-m pip install'
}

case_extension_for_another_torch() {
  in_venv "$T/env"
  torch_with 2.6.0 c10
  built_on_torch torchvision 0.20.1 _ZN2at4_ops9fft_irfft4callERKNS_6TensorE 'Requires-Dist: torch (==2.5.1)'
  cli 1 check "$EXT"
  says 'at::_ops::fft_irfft::call\(at::Tensor const&\)'
  says 'torchvision 0.20.1 requires torch==2.5.1, but 2.6.0 is installed'
  says "pip install 'torchvision==0.21.\*' torch==2.6.0$"
  built_on_torch flash_attn 2.5.8 _ZN3c104cuda9SetDeviceEi 'Requires-Dist: torch'
  cli 1 check "$EXT"
  says 'flash-attn 2.5.8 was built for another torch than 2.6.0'
  says 'no-build-isolation'
}

case_extension_for_the_other_cxx_abi() {
  in_venv "$T/env"
  torch_with 2.6.0 _ZN3c104FailERKSs
  built_on_torch flash_attn 2.7.4 _ZN3c104FailERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE
  cli 1 check "$EXT"
  says 'flash-attn 2.7.4 was built with _GLIBCXX_USE_CXX11_ABI=1, and torch 2.6.0 with =0'
}

case_records_stay_text() {
  in_venv "$T/my env's"
  wants "$SITE/pkg/_C.so" libcudnn.so.9
  wheel pkg 1.0 pkg 'Requires-Dist: nvidia-cudnn-cu12==9$(touch ran)' 'Requires-Dist: nvidia-cudnn-cu12 @ file:///x' \
    'Requires-Dist: nvidia-cudnn-cu12>=9,<10'
  mkdir "$SITE/noise-1.0.dist-info"
  head -c 100000 "$DLMEND" | tee "$SITE/noise-1.0.dist-info/METADATA" >"$SITE/noise-1.0.dist-info/RECORD"
  cli 1 check "$SITE/pkg/_C.so"
  rm "$T/my env's/bin/python"
  script "$T/my env's/bin/python" '#!/bin/sh' 'printf "%s\n" "$@" >arguments'
  sh -c "$(sed -n "s/^ *help: \('.* -m pip .*\)/\1/p" "$T/mended.out")"
  holds test "$(xargs <arguments)" = '-m pip install nvidia-cudnn-cu12>=9,<10' -a ! -e ran
}

# ---- The other causes ----

case_directory_closed_to_this_user() {
  grep -q 4294967295 /proc/self/uid_map || skip "needs a second user"
  gives app/lib/libfull.so full 1
  runs app/daemon full app/lib/libfull.so "$(rpath '$ORIGIN/lib')"
  cp "$DLMEND" dlmend
  local nobody=(setpriv --reuid=65534 --regid=65534 --clear-groups) closed
  for closed in app/lib app/lib/libfull.so; do
    chmod 750 $closed
    capture mended "${nobody[@]}" ./dlmend check app/daemon
    holds grep -q "no permission to .* $T/$closed (mode 750" "$T/mended.out"
    sh -c "$(sed -n 's/^ *help: ask an administrator to run: //p' "$T/mended.out")"
    holds test "$("${nobody[@]}" app/daemon)" = 1
  done
}

case_program_without_its_own_library() {
  system_is debian 12
  gives .link/libggml-cpu.so.0 cpu 1
  gives app/libggml.so.0 ggml 1
  runs app/server cpu app/libggml.so.0 .link/libggml-cpu.so.0 "$(rpath '$ORIGIN')"
  rm -r .link
  cli 1 check app/server
  says 'reinstall or rebuild server'
  never_says apt-get
}

case_library_older_than_its_user() {
  gives runtime/libbmrt.so.1 bmrt_create 1
  uses app/libchat.so entry bmrt_get_network_index runtime/libbmrt.so.1 "$(rpath "$T/runtime")"
  cli 1 check app/libchat.so
  says 'get a newer libbmrt.so.1'
}

case_glibc_is_too_old() {
  gives .link/libm.so.6 future 0 "$(version GLIBC_2.99)" -nostdlib
  uses app/libapp.so entry future .link/libm.so.6
  rm -r .link
  cli 1 check app/libapp.so
  says "needs glibc 2.99, and this system has 2\."
  never_says apt-get
}

case_openmp_runtime_was_not_linked() {
  system_is debian 12
  uses app/libapp.so entry omp_get_thread_num
  cli 1 check app/libapp.so
  never_says apt-get
  advice_works "$LOAD" open "$T/app/libapp.so" call entry
  uninstall libgomp
  cli 1 check app/libapp.so
  says 'apt-get install -y libgomp1 && export LD_PRELOAD=libgomp.so.1'
}

# ---- Commands that could do harm ----

case_conda_asks_first_where_a_pin_is_in_the_way() {
  activate "$T/env"
  wants "$PREFIX/lib/libold.so" libssl.so.1.1
  uninstall libssl
  gives "$PREFIX/lib/libssl.so.3" wanted 3
  record old 1.0 h0 lib/libold.so openssl
  record openssl 3.2.0 h0 lib/libssl.so.3
  record curl 8.5 h0 bin/curl 'openssl >=1.1,<4.0a0'
  refused "$LOAD" open "$PREFIX/lib/libold.so"
  says 'to cure it: conda install -y .* openssl=1.1$'
  record python 3.12.1 h0 bin/python 'openssl >=3.2.0,<4.0a0'
  refused "$LOAD" open "$PREFIX/lib/libold.so"
  says 'python 3.12.1 requires openssl >=3.2.0,<4.0a0'
  says 'or by hand: conda install -p .* openssl=1.1$'
}

case_no_wheel_is_laid_over_condas_files() {
  in_conda "$T/env"
  wants "$SITE/pkg/_C.so" libmkl_core.so.1
  wheel pkg 1.0 pkg
  cli 1 check "$SITE/pkg/_C.so"
  says 'conda install .* mkl=2021$'
  never_says 'pip install'
}

case_private_package_is_not_asked_of_an_index() {
  in_venv "$T/env"
  gives "$SITE/own/lib/libpart.so" part 1
  uses "$SITE/own/_C.so" entry part "$SITE/own/lib/libpart.so" "$(rpath '$ORIGIN/lib')"
  wheel own 0.1 own
  echo '{"url": "file:///src/own", "dir_info": {}}' >"$SITE/own-0.1.dist-info/direct_url.json"
  rm "$SITE/own/lib/libpart.so"
  cli 1 check "$SITE/own/_C.so"
  says 'again from its folder or URL'
  never_says 'pip install'
}

case_another_users_directory_is_not_opened_on_a_guess() {
  grep -q 4294967295 /proc/self/uid_map || skip "needs a second user"
  wants app/libapp.so libcudart.so.12
  mkdir -p other/lib
  chown -R 1234 other
  chmod 700 other
  cp "$DLMEND" dlmend
  capture mended LD_LIBRARY_PATH="$T/other/lib" setpriv --reuid=65534 --regid=65534 --clear-groups ./dlmend check app/libapp.so
  holds grep -q 'ask its owner' mended.out
  holds test "$(grep -c chmod mended.out)" = 0
}

case_another_mpi_is_no_cure_under_this_launcher() {
  system_is debian 12
  wants app/libapp.so libmpich.so.12
  uninstall libmpich
  with OMPI_COMM_WORLD_SIZE=2
  refused "$LOAD" open "$T/app/libapp.so"
  says 'each rank would run alone'
  never_says apt-get
}

# ---- More that the records know ----

case_pip_of_the_systems_python() {
  in_system_python
  [ -e /usr/lib/python$PYTHON_VERSION/EXTERNALLY-MANAGED ] || skip "this system's Python is not externally managed"
  wants "$SITE/pkg/_C.so" libcudart.so.12
  wheel pkg 1.0 pkg
  refused /usr/bin/python3 -c 'import pkg._C'
  cure 'pip install nvidia-cuda-runtime-cu12 --break-system-packages$'
}

case_pin_on_another_major_does_not_supply_it() {
  in_venv "$T/env"
  wants "$SITE/pkg/_C.so" libcudnn.so.8
  wheel pkg 1.0 pkg 'Requires-Dist: nvidia-cudnn-cu12==9.1.0.70'
  log_json
  refused python -c 'import pkg._C'
  assert_log 'not any("9.1" in command for command in records[-1]["cure"] + [each["command"] for each in records[-1]["options"]])'
  says 'would break pkg 1.0'
}

case_library_lies_in_a_wheel_that_is_required() {
  in_venv "$T/env"
  gives "$SITE/engine/libs/libengine.so.24" engine 24
  wheel engine 24.0 engine
  uses "$SITE/addon/libaddon.so" entry engine "$SITE/engine/libs/libengine.so.24"
  wheel addon 1.0 addon 'Requires-Dist: engine~=24.0'
  refused "$LOAD" open "$SITE/addon/libaddon.so"
  cure "export (DLMEND|LD_LIBRARY)_PATH=$SITE/engine/libs"
  says "to cure it: export DLMEND_PATH=$SITE/engine/libs"
  with DLMEND_PATH="$SITE/engine/libs"
  repaired "$SITE/engine/libs" "$LOAD" open "$SITE/addon/libaddon.so" call entry
}

case_symbol_that_a_conda_package_dropped() {
  activate "$T/env"
  uses "$PREFIX/lib/libtorch_cpu.so" entry iJIT_NotifyEvent
  record pytorch 2.1.0 h0 lib/libtorch_cpu.so 'mkl >=2018'
  record mkl 2024.1.0 h0 lib/libmkl_core.so.2
  log_json
  refused "$LOAD" open "$PREFIX/lib/libtorch_cpu.so"
  cure "conda install -y -p $PREFIX 'mkl<2024.1'$"
  assert_log 'not records[-1]["cure_is_guess"]'
}

case_damaged_file_is_named_although_another_serves() {
  gives pkg/own/libsolver.so.1 solve 1
  gives /usr/local/lib/libsolver.so.1 solve 2
  uses pkg/libext.so entry solve pkg/own/libsolver.so.1 "$(runpath '$ORIGIN/own')"
  : >pkg/own/libsolver.so.1
  repaired /usr/local/lib "$LOAD" open "$T/pkg/libext.so" call entry
  says 'reinstall the package that libsolver.so.1 came with'
}

# As PyQt5 without PyQt5-Qt5, on a machine that has a Qt.
case_an_absent_requirement_would_fill_a_folder_on_the_search_path() {
  in_venv "$T/env"
  package pip
  gives elsewhere/libCoreKit.so.5 other 1 "$(version Kit_5)"
  gives built/libCoreKit.so.5 kit 1 "$(version Kit_5)"
  uses "$SITE/bindings/ext.so" entry kit built/libCoreKit.so.5 "$(runpath '$ORIGIN/Kit5/lib')"
  wheel bindings 1.0 bindings 'Requires-Dist: unrelated' 'Requires-Dist: bindings-kit5>=5'
  rm -r built
  with LD_LIBRARY_PATH="$T/elsewhere"
  cli 1 check "$SITE/bindings/ext.so"
  says "pip install '?bindings-kit5>=5'?$"
}

case_missing_glibc_version_has_no_number() {
  gives .link/libc.so.6 future 1 -nostdlib "$(version GLIBC_ABI_FUTURE)"
  uses libdraw.so draw future -nostdlib .link/libc.so.6
  cli 1 check ./libdraw.so
  says 'needs a glibc with GLIBC_ABI_FUTURE'
}

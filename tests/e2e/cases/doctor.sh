# shellcheck shell=bash
# dlmend doctor: each hazard, where it is real and where it is not.
# shellcheck source=tests/e2e/machines.sh
source "$KIT/machines.sh"

# wheels_and_toolkit PATH-FLAG TOOLKIT-SYMBOL: PyTorch's first library needs jit_new of a wheel's nvJitLink.
wheels_and_toolkit() {
  venv "$T/env"
  mkdir env/bin && ln -s "$LOAD" env/bin/python3
  DEPS=$SITE/torch/lib/libtorch_global_deps.so
  gives "$SITE/nvidia/nvjitlink/lib/libnvJitLink.so.12" jit_new 1
  uses "$DEPS" entry jit_new "$SITE/nvidia/nvjitlink/lib/libnvJitLink.so.12" "$($1 '$ORIGIN/../../nvidia/nvjitlink/lib')"
  gives /usr/local/cuda/lib64/libnvJitLink.so.12 "$2" 2
  gives /usr/local/cuda/lib64/libcublas.so.12 blas 2
  with LD_LIBRARY_PATH=/usr/local/cuda/lib64
}

case_toolkit_that_breaks_the_wheels() {
  wheels_and_toolkit runpath jit_old
  cli 1 doctor --python env/bin/python3
  says "error\[shadowed-wheel\]: /usr/local/cuda/lib64 .* hides the wheels' libnvJitLink.so.12"
  # Another package opens the toolkit's cuBLAS by name, so the toolkit must stay on the path.
  advice_works "$LOAD" open "$DEPS" open libcublas.so.12
  cli 1 doctor --json --python env/bin/python3
  assert_json "[h.split('=')[0] for each in j['hazards'] for h in each['help']] == ['export LD_LIBRARY_PATH']"
}

case_toolkit_that_only_comes_first() {
  wheels_and_toolkit runpath jit_new
  cli 0 doctor --python env
  says 'warning\[shadowed-wheel\]'
  advice_works "$LOAD" open "$DEPS" open libcublas.so.12
}

case_wheels_with_an_rpath_are_safe() {
  wheels_and_toolkit rpath jit_old
  cli 0 doctor --python env
  says 'no hazard'
  capture bare "$LOAD" open "$DEPS"
  holds succeeded bare
}

case_later_torch_opens_its_own_nvjitlink_first() {
  wheels_and_toolkit runpath jit_old
  wheel torch 2.5.1 torch
  cli 1 doctor --python env
  mv "$SITE"/torch-2.{5.1,6.0}.dist-info
  cli 0 doctor --python env
  says 'no hazard'
}

case_python_is_chosen() {
  venv "$T/env"
  mkdir env/bin && ln -s "$LOAD" env/bin/python3
  gives "$SITE/nvidia/cudnn/lib/libcudnn.so.9" cudnn 9
  cli 0 doctor --json
  assert_json 'j["installs"] == []'
  cli 0 doctor --python env/bin/python3
  says "cuDNN .* $SITE"
  cli 2 doctor --python env/bin/pyhton
  says pyhton
}

case_pythons_version_is_its_release() {
  conda "$T/env"
  mkdir env/bin && ln -s "$LOAD" env/bin/python3
  gives env/lib/libpython$PYTHON_VERSION.so.1.0 Py_Main 1
  cli 0 doctor --python env
  says "Python +$PYTHON_VERSION "
}

case_empty_folder_on_pythonpath_holds_no_install() {
  venv "$T/env"
  mkdir env/bin empty && ln -s "$LOAD" env/bin/python3
  gives "$SITE/nvidia/cudnn/lib/libcudnn.so.9" cudnn 9
  gives "$SITE/torch/lib/libc10.so" c10 1
  with PYTHONPATH="$T/empty"
  cli 0 doctor --python env
  never_says "$T/empty"
}

case_directory_that_breaks_system_programs() {
  gives /usr/local/system/libterm.so.6 term_new 1
  native
  refresh_cache /usr/local/system
  runs /usr/local/bin/editor term_new /usr/local/system/libterm.so.6 -Wl,-z,now
  gives prefix/lib/libterm.so.6 term_new 2
  gives prefix/lib/libown.so.1 own 1
  with LD_LIBRARY_PATH="$T/prefix/lib"
  cli 0 doctor
  says "warning\[hides-system\]: $T/prefix/lib .* libterm.so.6"
  gives prefix/lib/libterm.so.6 term_old 2
  capture bare /usr/local/bin/editor
  glibc 'undefined symbol: term_new'
  cli 1 doctor
  says "error\[hides-system\]: $T/prefix/lib .* such as editor"
  rm prefix/lib/libterm.so.6
  cli 0 doctor
  says 'no hazard'
}

case_old_cxx_runtime() {
  native
  in_conda "$T/env"
  cli 0 doctor
  says 'no hazard'
  cxx_runtime "$T/env/lib/libstdc++.so.6" GLIBCXX_3.4.99 newest
  uses "$SITE/arrow/lib.so" entry newest "$T/env/lib/libstdc++.so.6" "$(rpath "$T/env/lib")"
  cli 0 doctor
  says "warning\[old-runtime\]: .*libstdc\+\+.so.6 is older than $T/env/lib/libstdc"
  says 'run --retry'
  retried "$T/env/lib" "$LOAD" open libstdc++.so.6 open "$SITE/arrow/lib.so"
}

case_newer_driver_is_an_error_outside_a_compatibility_folder() {
  local folder
  kernel_driver 550.54.15
  for folder in cuda/compat nvidia/lib64; do
    SONAME=libcuda.so.1 gives /usr/local/$folder/libcuda.so.580.65.06 cuInit 0
    ln -s libcuda.so.580.65.06 /usr/local/$folder/libcuda.so.1
  done
  with LD_LIBRARY_PATH=/usr/local/cuda/compat
  cli 0 doctor
  says 'data-centre'
  with LD_LIBRARY_PATH=/usr/local/nvidia/lib64
  cli 1 doctor
  says reboot
}

case_run_is_advised_only_where_there_is_a_real_driver() {
  gives /usr/local/cuda/lib64/stubs/libcuda.so.1 cuInit 34
  with LD_LIBRARY_PATH=/usr/local/cuda/lib64/stubs
  cli 1 doctor
  never_says 'dlmend run'
  gpu_node
  cli 1 doctor
  says 'dlmend run'
}

case_settings_of_a_pilot() {
  mkdir -p /etc/dlmend
  printf '[settings]\nmode = "report"\njson = "%s/%%u.json"\n' "$T" >/etc/dlmend/pilot.toml
  chmod 600 /etc/dlmend/pilot.toml
  cli 0 doctor
  says 'mode +report'
  says "json +$T/%u.json"
  says 'chmod a\+r /etc/dlmend/pilot.toml'
  chmod a+r /etc/dlmend/pilot.toml
  cli 0 doctor
  says 'no hazard'
}

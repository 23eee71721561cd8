# shellcheck shell=bash
# A wheel serves where Python would import it from. tests/unit/python_test.cc holds the model itself
# against sys.path.
# shellcheck source=tests/e2e/machines.sh
source "$KIT/machines.sh"

USER_SITE=$T/home/.local/lib/python$PYTHON_VERSION/site-packages
OPEN=(-c 'import ctypes; print(ctypes.CDLL("libcudnn.so.9").vendor())')

real_python() { native; need "$PYTHON"; }
real_venv() { real_python; in_venv "$1"; echo "include-system-site-packages = $2" >>"$1/pyvenv.cfg"; }

case_site_added_by_a_pth_file() {
  real_venv "$T/env" false
  wheel_in "$T/project/site"
  echo "import site; site.addsitedir(\"$T/project/site\")" >"$SITE/overlay.pth"
  sees "$T/env"
  repaired "$WHEEL" python "${OPEN[@]}"
}

case_editable_install_serves_a_dependency() {
  venv "$T/env"
  printf '%s\r\n' '# a comment' ../../../../pytorch >"$SITE/easy-install.pth"
  needs_from "$T/pytorch/torch/lib" libc10.so
}

case_code_in_a_pth_file_is_not_run() {
  venv "$T/env"
  echo "import os; open('$T/ran', 'w')" >"$SITE/code.pth"
  needs_from "$SITE/nvidia/cudnn/lib" libcudnn.so.9
  holds test ! -e "$T/ran"
}

case_pip_install_target() {
  SITE=$T/vendor
  gives "$SITE/nvidia/cublas/lib/libcublas.so.12" blas 12
  opens "$SITE/engine/_ext.so" entry libcublas.so.12 blas
  refused "$LOAD" open "$SITE/engine/_ext.so" call entry open libcublas.so.12
  wheel engine 1.0 engine
  repaired "$SITE/nvidia/cublas/lib" "$LOAD" open "$SITE/engine/_ext.so" call entry
}

case_a_folder_that_anyone_can_write_to_is_no_target() {
  SITE=$T/scratch
  gives "$SITE/nvidia/cublas/lib/libcublas.so.12" blas 12
  uses "$SITE/engine/_ext.so" entry blas "$SITE/nvidia/cublas/lib/libcublas.so.12"
  wheel engine 1.0 engine
  chmod 1777 "$SITE"
  refused "$LOAD" open "$SITE/engine/_ext.so"
}

case_relative_pythonpath_is_from_the_start_directory() {
  real_python
  wheel_in "$T/vendor"
  gives "$T/elsewhere/vendor/nvidia/cudnn/lib/libcudnn.so.9" vendor 1
  with PYTHONPATH=vendor
  repaired "$WHEEL" "$PYTHON" -c "import os; os.chdir('elsewhere'); ${OPEN[1]}"
  refused "$PYTHON" -E "${OPEN[@]}"
}

case_stray_colon_in_pythonpath_names_nothing() {
  real_python
  wheel_in "$T"
  with PYTHONPATH=:/nowhere
  refused "$PYTHON" "${OPEN[@]}"
}

case_users_site_comes_before_condas() {
  real_python
  conda "$T/env"
  python_at "$T/env"
  gives "$SITE/nvidia/cudnn/lib/libcudnn.so.9" vendor 1
  wheel_in "$USER_SITE"
  repaired "$WHEEL" python "${OPEN[@]}"
  repaired "$SITE/nvidia/cudnn/lib" python -s "${OPEN[@]}"
}

case_isolated_script_has_no_users_site() {
  real_python
  wheel_in "$USER_SITE"
  script plain "#!$PYTHON" "${OPEN[1]}"
  script isolated "#!$PYTHON -I" "${OPEN[1]}"
  repaired "$WHEEL" ./plain
  refused ./isolated
}

case_venv_whose_home_is_a_link() {
  real_venv "$T/env" true
  ln -s /usr/bin "$T/bin"
  sed -i "s|^home.*|home = $T/bin|" env/pyvenv.cfg
  wheel_in /usr/local/lib/python$PYTHON_VERSION/dist-packages
  sees "$T/env"
  repaired "$WHEEL" python "${OPEN[@]}"
}

case_debians_versioned_dist_packages() {
  real_venv "$T/env" false
  wheel_in "$T/env/lib/python$PYTHON_VERSION/dist-packages"
  sees "$T/env"
  repaired "$WHEEL" python "${OPEN[@]}"
}

case_pythonpath_counts_as_python_read_it() {
  in_venv "$T/env"
  gives first/nvidia/cuda_runtime/lib/libcudart.so.12 cudart 1
  gives later/nvidia/cuda_runtime/lib/libcudart.so.12 cudart 2
  with PYTHONPATH="$T/first"
  repaired "$T/first/nvidia/cuda_runtime/lib" python -c "import ctypes, os
os.environ['PYTHONPATH'] = '$T/later'
print(ctypes.CDLL('libcudart.so.12').cudart())"
}

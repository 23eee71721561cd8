# shellcheck shell=bash
# Failures that only the start of a program can cure.

# The wheel loads the system's libstdc++, here GCC 11's, which is too old for conda-forge's Arrow.
check_pyarrow_after_pips_onnxruntime() {
  conda_env pyarrow "python=$PYTHON_VERSION" pyarrow-core pip
  pip_env onnxruntime-cpu onnxruntime==1.22.0
  fetch_old_libstdcxx
  hide_vendors
  mount_old_system_libstdcxx
  local wheels
  wheels=PYTHONPATH=$(site_of onnxruntime-cpu)
  python_in pyarrow 'import onnxruntime, pyarrow; print(pyarrow.array([1, 2, 3]).to_pylist())'

  ! capture bare "$wheels" "${PYTHON[@]}" || fail "it works without a fix"
  has '(GLIBCXX|CXXABI)_[0-9.]+. not found' bare.err
  capture run "$wheels" "$DLMEND" run --retry -- "${PYTHON[@]}" || fail "$(cat run.err)"
  has '^\[1, 2, 3\]' run.out
  has "^mapped $CACHE/pyarrow/lib/libstdc" run.out
  grep '^dlmend' run.err
  # shellcheck disable=SC2016
  capture child "$wheels" "$DLMEND" run --retry -- bash -c '"$@"; exit $?' bash "${PYTHON[@]}" || fail "$(cat child.err)"
  diff run.out child.out

  # Without --retry no runtime is swapped, and the log has the cure.
  ! capture mended "$wheels" DLMEND_JSON=log "$DLMEND" run -- "${PYTHON[@]}" || fail "the runtime was swapped"
  advised log "$wheels" "${PYTHON[@]}"
}

# GCC 12's runtime, built into the extension, shares unique symbols with any other that is loaded.
check_extension_with_a_built_in_runtime() {
  conda_env gcc-12 gxx_impl_linux-64=12
  conda_env newer-runtime python=3.11 libstdcxx=14.2.0
  "$CACHE/gcc-12/bin/x86_64-conda-linux-gnu-g++" -shared -fPIC -static-libstdc++ -x c++ - -o ext.so <<<'#include <cstdio>
    #include <sstream>
    extern "C" void show() { std::ostringstream s; s << 1.5 << " " << 42; std::printf("[%s]\n", s.str().c_str()); }'
  capture run "$DLMEND" run -- "$CACHE/newer-runtime/bin/python" -c 'import ctypes; ctypes.CDLL("./ext.so").show()'
  has '^\[1.5 42\]$' run.out
  lacks . run.err
}

# The distribution's cmake has no libstdc++ of its own.
check_cmake_behind_an_old_conda_lib() {
  need /usr/bin/cmake
  fetch_old_libstdcxx
  local path=LD_LIBRARY_PATH=$OLD_LIBSTDCXX
  # shellcheck disable=SC2016
  printf '%s\n' '#!/bin/bash' 'set -e' 'cmake -E echo configured' \
    'cmake -E env sh -c '\''echo "$LD_LIBRARY_PATH"; ! echo "$LD_PRELOAD" | grep stdc'\' >job.sh
  chmod +x job.sh
  printf '%s\n' configured "$OLD_LIBSTDCXX" >expected

  ! capture bare "$path" ./job.sh || skip "this cmake can do with GCC 11's libstdc++"
  has 'GLIBCXX_[0-9.]+. not found' bare.err
  capture mended "$path" LD_PRELOAD="$SHIM" DLMEND_JSON=log ./job.sh || fail "$(cat mended.out mended.err)"
  diff expected mended.out
  capture run "$path" "$DLMEND" run -- ./job.sh || fail "$(cat run.out run.err)"
  diff expected run.out
  grep '^dlmend' run.err
  advised log "$path" cmake -E echo configured
}

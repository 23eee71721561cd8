# shellcheck shell=bash
# Software that works does the same under the shim.

check_healthy_import_torch() {
  fetch_torch
  python_in torch 'import torch; print(torch.__version__, torch.cuda.is_available())'
  untouched "${PYTHON[@]}"
}

check_healthy_training_step() {
  fetch_torch
  python_in torch "$(cat "$HERE/training_step.py")"
  untouched "${PYTHON[@]}"
}

check_healthy_mpi_job() {
  need mpicc
  mpicc -o job "$HERE/mpi_job.c"
  untouched mpirun --allow-run-as-root --oversubscribe -n 2 ./job
  has 'rank 1: sum 3' mended.out
}

# cpython_agrees MODULE: each test of that module of CPython's own suite ends the same way.
cpython_agrees() {
  [ -e "/usr/lib/python$PYTHON_VERSION/test/test_os.py" ] || skip "needs libpython$PYTHON_VERSION-testsuite"
  # Some fail alone, for instance as root, so the status says nothing.
  capture bare /usr/bin/python3 "$HERE/cpython_outcomes.py" "$1" bare.outcomes || true
  capture mended LD_PRELOAD="$SHIM" /usr/bin/python3 "$HERE/cpython_outcomes.py" "$1" mended.outcomes || true
  has ' passed$' bare.outcomes
  diff bare.outcomes mended.outcomes || fail "$(tail -n 60 mended.err)"
  lacks '^dlmend' mended.err
  echo "as without the shim: $(awk '{ print $NF }' mended.outcomes | sort | uniq -c | xargs)"
}
check_cpython_test_ctypes() { cpython_agrees test_ctypes; }
check_cpython_test_importlib() { cpython_agrees test_importlib; }
check_cpython_test_subprocess() { cpython_agrees test_subprocess; }
check_cpython_test_os() { cpython_agrees test_os; }

# CMake, make, the compiler's passes and the linker all start through the shim. It builds this
# project's own shim; BUILD_TARGET=all builds the rest too.
check_healthy_build() {
  need cmake
  local side preload
  for side in bare mended; do
    preload=()
    [ $side = bare ] || preload=(LD_PRELOAD="$SHIM" DLMEND_JSON="$PWD/log")
    # shellcheck disable=SC2016
    capture $side PATH="$PATH" "${preload[@]}" sh -ec 'cmake -S "$0" -B build -DBUILD_TESTING=OFF; cmake --build build --target "$1"' \
      "$REPOSITORY" "${BUILD_TARGET:-dlmend_shim}" || fail "$(tail $side.err)"
    # CMake takes independent targets in no fixed order.
    sed -e 's/ done ([0-9.]*s)$/ done/' -e 's/^\[ *[0-9]*%] //' $side.out | sort -o $side.out
    find build -type f \( -name '*.o' -o -name '*.a' -o -path 'build/lib/*' -o -path 'build/bin/*' \) -exec sha256sum {} + | sort -k 2 >$side.sums
    rm -r build
  done
  has libdlmend.so bare.sums
  diff bare.out mended.out
  diff bare.err mended.err
  diff bare.sums mended.sums
  [ ! -s log ] || fail "$(cat log)"
  echo "$(wc -l <mended.sums) built files, byte for byte as without the shim"
}

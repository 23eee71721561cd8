# shellcheck shell=bash
# A process gets the C++ runtime that is asked for first. Only a new start can give it another.
# shellcheck source=tests/e2e/machines.sh
source "$KIT/machines.sh"

# `import numpy` brings the system's libstdc++, and pandas then needs the environment's.
conda_with_a_newer_runtime() {
  native
  in_conda "$T/env"
  cxx_runtime "$PREFIX/lib/libstdc++.so.6" GLIBCXX_3.4.99 _ZSt21ios_base_library_initv
  cxx_wheel numpy "$(runpath '$ORIGIN')"
  extension "$SITE/pandas/_libs.$TAG" _ZSt21ios_base_library_initv "$PREFIX/lib/libstdc++.so.6" "$(rpath "$PREFIX/lib")"
  package pandas 'import numpy' 'import pandas._libs'
}

case_environments_runtime_is_newer() {
  conda_with_a_newer_runtime
  retried "$PREFIX/lib" sh -c 'python3 -c "import pandas"; exit $?'
}

case_without_retry_it_only_advises() {
  conda_with_a_newer_runtime
  VIA=run refused sh -c 'python3 -c "import pandas"; exit $?'
  says 'run --retry'
  advice_works python3 -c 'import pandas'
}

case_systems_runtime_is_newer() {
  native
  in_conda "$T/env"
  cxx_runtime "$PREFIX/lib/libstdc++.so.6"
  cxx_wheel numpy "$(rpath '$ORIGIN')"
  lib libjack.so.0 'int _ZNSt6chrono3_V212steady_clock3nowEv(void);
    int (*jack)(void) = _ZNSt6chrono3_V212steady_clock3nowEv;' "$(get_system_cxx_runtime)"
  retried LD_PRELOAD="$(get_system_cxx_runtime)" python3 -c 'import numpy, ctypes; ctypes.CDLL("./libjack.so.0")'
}

case_healthy_job_gets_no_runtime_that_it_did_not_ask_for() {
  conda_with_a_newer_runtime
  VIA=run untouched 0 python3 -c 'print("stdc++" in open("/proc/self/maps").read())'
  cli 0 env
  never_says LD_PRELOAD
}

case_runtime_of_a_named_directory_is_newer() {
  native
  in_conda "$T/env"
  cxx_runtime "$T/ffmpeg/libstdc++.so.6" GLIBCXX_3.4.99 _ZSt21ios_base_library_initv
  uses "$T/ffmpeg/libavacme.so.1" av _ZSt21ios_base_library_initv "$T/ffmpeg/libstdc++.so.6" "$(rpath '$ORIGIN')"
  cxx_wheel numpy "$(runpath '$ORIGIN')"
  extension "$SITE/codec/_core.$TAG" av "$T/ffmpeg/libavacme.so.1"
  package codec 'import numpy' 'import codec._core'
  with DLMEND_PATH="$T/ffmpeg"
  retried "$T/ffmpeg" python3 -c 'import codec'
}

case_wheel_with_a_static_runtime_does_not_cost_the_cure() {
  conda_with_a_newer_runtime
  gives "$PREFIX/lib/libz.so.1" zlibVersion 1
  lib libstatic.so 'int _ZSt21ios_base_library_initv(void) { return 1; } int f(void) { return _ZSt21ios_base_library_initv(); }'
  refused python3 -c 'import ctypes; ctypes.CDLL("./libstatic.so"); import pandas'
  says 'export LD_PRELOAD=.*libstdc'
}

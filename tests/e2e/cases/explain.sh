# shellcheck shell=bash
# dlmend explain, on what glibc and Python really print.
# shellcheck source=tests/e2e/machines.sh
source "$KIT/machines.sh"

NOT_FOUND='cannot open shared object file: No such file or directory'

# explained COMMAND...: it fails, and "says" then reads what explain makes of its output.
explained() {
  capture bare "$@"
  ! succeeded bare || fail "bad case: it works"
  cat bare.out bare.err >job.log
  cli 1 explain job.log
}
causes() { holds test "$(grep -c '^error' mended.out)" = "$1"; }
# assert_sole_cause LOG CODE [EXPRESSION]: explain finds one cause in LOG, an error. EXPRESSION is about it, as c.
assert_sole_cause() {
  cli 1 explain --json "$1"
  assert_json "[(c['severity'], c['code'], bool(${3:-True})) for c in j['causes']] == [('error', '$2', True)]"
}

case_one_command_covers_the_whole_import() {
  native
  system_is debian 12
  in_venv "$T/env"
  gives .link/libGL.so.1 gl 0
  gives .link/libgomp.so.1 omp 0
  gives .link/libsox.so.3 sox 0
  extension "$SITE/cv2/cv2.abi3.so" gl .link/libGL.so.1 .link/libgomp.so.1
  extension "$SITE/cv2/audio.abi3.so" gl .link/libGL.so.1 .link/libsox.so.3
  package cv2 'from . import cv2'
  uninstall libGL libgomp libsox
  explained python -c 'import cv2'
  says 'apt-get install -y libgl1 libgomp1$'
  never_says 'libsox|dlmend run'
}

case_import_that_leaves_no_frame() {
  native
  in_venv "$T/env"
  gives .link/libfirst.so.1 first 0
  gives .link/libsecond.so.1 second 0
  extension "$SITE/pkg/core.$TAG" first .link/libfirst.so.1 .link/libsecond.so.1
  # Since Python 3.13, a traceback quotes the source of -c.
  explained sh -c 'echo import pkg.core | python'
  says 'libsecond.so.1'
  says 'the log does not show what was being imported'
}

case_bare_name_still_gets_its_package() {
  native
  system_is debian 12
  uninstall libibverbs
  explains 1 "ImportError: libibverbs.so.1: $NOT_FOUND"
  says 'apt-get install -y libibverbs1'
  explains 0 "transport: libibverbs.so.1: $NOT_FOUND"
  says 'note\[harmless\]'
}

case_failure_inside_an_exceptions_message_is_fatal() {
  printf '%s\n' 'Traceback (most recent call last):' '  File "x.py", line 1' 'ImportError: ' '' \
    "Original error was: libgdrapi.so.2: $NOT_FOUND" >job.log
  assert_sole_cause job.log missing
}

case_run_is_advised_only_where_it_works() {
  native
  in_venv "$T/env"
  gives /usr/local/cuda/lib64/libcublas.so.12 blas 12
  gives .link/libgone.so.1 gone 0
  extension "$SITE/pkg/_C.$TAG" blas /usr/local/cuda/lib64/libcublas.so.12 .link/libgone.so.1
  package pkg 'from . import _C'
  explained python -c 'import pkg'
  glibc 'libcublas.so.12: cannot open'
  says libgone.so.1
  never_says 'dlmend run'

  extension "$SITE/pkg/_C.$TAG" blas /usr/local/cuda/lib64/libcublas.so.12
  explained python -c 'import pkg'
  says 'or start the job with `dlmend run'
  advice_works python -c 'import pkg'
  VIA=run mended python -c 'import pkg'
  holds succeeded mended
}

case_run_is_not_advised_for_a_name_that_it_leaves_alone() {
  gives /usr/local/lib/libunclaimed.so.1 f 1
  explained "$LOAD" open libunclaimed.so.1
  never_says dlmend
  advice_works "$LOAD" open libunclaimed.so.1
}

case_program_behind_a_wrapper() {
  native
  gives .link/libfirst.so.1 first 0
  gives .link/libsecond.so.1 second 0
  runs tool/libexec/tool-real first .link/libfirst.so.1 .link/libsecond.so.1
  script tool/bin/tool '#!/bin/bash' 'exec -a tool "$(dirname "$0")/../libexec/tool-real" "$@"'
  with PATH="$T/tool/bin:$PATH"
  explained tool
  glibc '^tool: error while loading'
  says libsecond.so.1
}

case_names_tried_in_turn_are_one_cause() {
  native
  system_is debian 12
  in_venv "$T/env"
  local major
  for major in 4 5 6 7; do
    gives .link/libavutil.so.$((52 + major)) util $major
    gives .link/libavcodec.so.$((54 + major)) codec $major
    uses "$SITE/torchcodec/libtorchcodec$major.so" core util .link/libavutil.so.$((52 + major)) .link/libavcodec.so.$((54 + major))
  done
  package torchcodec 'import ctypes' 'errors = []' 'for major in 7, 6, 5, 4:' \
    '  try: ctypes.CDLL(f"{__path__[0]}/libtorchcodec{major}.so")' \
    '  except OSError as error: errors.append(str(error))' \
    'raise RuntimeError("\n".join(["Could not load libtorchcodec."] + errors))'
  uninstall libav
  explained python -c 'import torchcodec'
  says 'tried libavutil.so.59, libavutil.so.58, libavutil.so.57, libavutil.so.56 in turn'
  says 'apt-get install -y (libavutil57 libavcodec59|libavcodec59 libavutil57)$'
  causes 2 # the two libraries of that one release
}

case_two_exceptions_are_no_alternatives() {
  printf '%s\n' "OSError: libacme.so.1: $NOT_FOUND" "OSError: libacme.so.2: $NOT_FOUND" >job.log
  cli 1 explain job.log
  causes 2
  printf '%s\n' "trying: libacme.so.1: $NOT_FOUND" "trying: libacme.so.2: $NOT_FOUND" >job.log
  cli 1 explain job.log
  causes 1
}

case_mesa_behind_an_environments_old_runtime() {
  native
  in_conda "$T/env"
  cxx_runtime "$T/env/lib/libstdc++.so.6"
  writable "$SYSTEM"
  rm -rf "$SYSTEM/dri"
  uses "$SYSTEM/dri/swrast_dri.so" entry _ZSt19uncaught_exceptionsv "$(get_system_cxx_runtime)"
  explains 1 "libGL error: MESA-LOADER: failed to open swrast: /usr/lib/dri/swrast_dri.so: $NOT_FOUND (search paths $SYSTEM/dri:/usr/lib/dri)"
  says "$T/env/lib/libstdc\+\+.so.6 is already loaded and lacks version GLIBCXX"
  advice_works "$LOAD" open "$T/env/lib/libstdc++.so.6" open "$SYSTEM/dri/swrast_dri.so"
  assert_sole_cause job.log old-copy-loaded "not c['cure'] and all('LD_PRELOAD=' in h or '--retry' in h for h in c['help'])"
  rm -r "$SYSTEM/dri"
  cli 1 explain job.log
  says libgl1-mesa-dri
}

case_framework_that_hides_glibcs_error() {
  native
  in_venv "$T/env"
  torch_with 2.6.0 c10
  uses "$SITE/torchvision/_C.so" entry _ZN2at4_ops4gone4callEv "$SITE/torch/lib/libc10.so"
  wheel torchvision 0.20.1 torchvision 'Requires-Dist: torch==2.5.1'
  explains 1 'RuntimeError: operator torchvision::nms does not exist'
  says 'at::_ops::gone'
  says 'torchvision==0\.21'
}

case_libraries_that_are_only_looked_for() {
  native
  system_is debian 12
  uninstall libzbar libmagic libportaudio
  explains 1 'ImportError: Unable to find zbar shared library'
  says 'install -y libzbar0'
  uninstall libsndfile libOSMesa libpango libvips
  explains 1 'OSError: sndfile library not found'
  says 'install -y libsndfile1'
  explains 1 'OpenGL.error.NullFunctionError: Attempt to call an undefined function OSMesaCreateContextExt, check for'
  says 'install -y libosmesa6'
  explains 1 "OSError: cannot load library 'libpango-1.0-0': libpango-1.0-0: cannot open shared object file: No such file or directory"
  says 'install -y libpango-1.0-0'
  explains 1 'OSError: libvips.so.42: cannot open shared object file: No such file or directory'
  says 'libvips42 is a guess'
  explains 1 'ImportError: failed to find libmagic.  Check your installation'
  says 'install -y libmagic1'
  explains 1 'OSError: PortAudio library not found'
  says 'install -y libportaudio2'
  gives /usr/local/lib/libportaudio.so.2 f 1
  cli 1 explain job.log
  never_says 'dlmend run'
}

case_what_run_sets_up_is_advised_where_there_is_some() {
  explains 1 'AssertionError: libcuda.so cannot found!'
  never_says 'dlmend run'
  gpu_node
  cli 1 explain job.log
  says 'export LD_LIBRARY_PATH=.*/usr/local/nvidia/lib64'
  says 'dlmend run'
  explains 1 'Exception: ASCEND_OPP_PATH environment variable is not set.'
  never_says 'dlmend run'
  gives /usr/local/Ascend/cann/lib64/libascendcl.so acl 1
  cli 1 explain job.log
  says 'ASCEND_OPP_PATH=/usr/local/Ascend/cann/opp'
}

case_advice_from_a_shell_that_works_is_narrow() {
  native
  gives prefix/lib/libown.so.1 own 1
  gives prefix/lib/libz.so.1 not_zlib 1
  uses libext.so entry own prefix/lib/libown.so.1
  echo "OSError: libown.so.1: $NOT_FOUND" >job.log
  capture mended LD_LIBRARY_PATH="$T/prefix/lib" "$DLMEND" explain job.log
  cat mended.out >>mended.err
  holds grep -q 'it loads in this shell' mended.out
  never_says 'export LD_LIBRARY_PATH|dlmend run'
  advice_works "$LOAD" open "$T/libext.so"
}

case_openssl_mismatch_names_the_directory() {
  native
  need "$SYSTEM/libcrypto.so.3"
  mkdir -p prefix/lib
  cp "$SYSTEM/libcrypto.so.3" prefix/lib/
  program /usr/local/bin/ssh 'int main(void) { return 0; }' "$SYSTEM/libcrypto.so.3"
  with LD_LIBRARY_PATH="$T/prefix/lib"
  explains 1 'OpenSSL version mismatch. Built against 30000020, you have 30600030'
  says "here, $T/prefix/lib is on LD_LIBRARY_PATH and hides the system's libcrypto.so.3"
}

case_program_opened_as_a_library() {
  glibc_at_least 30 || skip "an older glibc opens a PIE"
  program tool 'int main(void) { return 0; }' -fPIE -pie
  explained "$LOAD" open "$T/tool"
  says 'error\[not-a-library\]'
}

case_translated_error() {
  gives /usr/local/cuda/lib64/libcudart.so.12 cudart 12
  explains 1 'OSError: libcudart.so.12: 无法打开共享对象文件: 没有那个文件或目录'
  says 'export LD_LIBRARY_PATH=/usr/local/cuda/lib64'
}

case_request_that_the_log_names() {
  gives .link/libfirst.so.1 first 0
  gives .link/libsecond.so.1 second 0
  uses R/pkg.so entry first .link/libfirst.so.1 .link/libsecond.so.1
  printf '%s\n' "  kann shared object '$T/R/pkg.so' nicht laden:" \
    '  libfirst.so.1: Kann die Shared-Object-Datei nicht öffnen: Datei oder Verzeichnis nicht gefunden' >job.log
  cli 1 explain job.log
  says libsecond.so.1
}

case_names_of_other_systems_are_passed_over() {
  explains 1 "cannot load library 'libcairo.so.77': libcairo.so.77: $NOT_FOUND
cannot load library 'libcairo.2.dylib': libcairo.2.dylib: $NOT_FOUND
cannot load library 'libcairo-2.dll': libcairo-2.dll: $NOT_FOUND"
  says 'libcairo.so.77'
  never_says 'dylib|dll'
}

case_failures_that_no_search_path_cures() {
  echo 'ImportError: libz.so.1: cannot open shared object file: Too many open files' >log
  cli 1 explain log
  says 'could not be opened: Too many open files'
  assert_sole_cause log open-failed "len(c['notes']) == 1"
  gives libold.so present 1
  echo "AttributeError: $T/libold.so: undefined symbol: absent" >log
  cli 1 explain log
  says 'the library itself has loaded'
  assert_sole_cause log no-such-function
  echo 'ImportError: /home/u/.cache/torch_extensions/py311_cu121/adam/adam.so: cannot open shared object file: No such file or directory' >log
  cli 1 explain log
  says 'failed to compile'
  assert_sole_cause log torch-jit-build "not c['cure'] and len(c['help']) == 1"
}

case_file_that_only_a_later_exception_names() {
  gives .link/libfirst.so.1 first 1
  gives .link/libsecond.so.1 second 1
  uses pkg/libops.so entry first .link/libfirst.so.1 .link/libsecond.so.1
  printf '%s\n' 'OSError: libfirst.so.1: cannot open shared object file: No such file or directory' '' \
    'The above exception was the direct cause of the following exception:' '' \
    "OSError: Could not load this library: $T/pkg/libops.so" >log
  cli 1 explain log
  says libsecond.so.1
}

case_each_build_is_named_after_its_own_error() {
  local major
  system_is debian 12
  uninstall libav
  echo 'RuntimeError: Could not load libtorchcodec.' >log
  for major in 6 5 4; do
    wants codec/libcore$major.so libavutil.so.$((52 + major)) libavcodec.so.$((54 + major))
    printf '%s\n' "OSError: libavutil.so.$((52 + major)): $NOT_FOUND" '' 'The above exception was the direct cause:' '' \
      "OSError: Could not load this library: $T/codec/libcore$major.so" '' '' >>log
  done
  cli 1 explain log
  says 'apt-get install -y libavutil57 libavcodec59$'
}

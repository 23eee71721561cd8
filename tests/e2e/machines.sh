# shellcheck shell=bash disable=SC2016,SC2034,SC2119,SC2120
# Fixtures that imitate users' machines: system directories, working Python environments, package
# records. All libraries are stand-ins.
# A fixture that runs or changes this machine's own files skips the case on any other target.

SYSTEM=/usr/lib/$ARCH-linux-gnu
TAG=cpython-${PYTHON_VERSION/./}-$ARCH-linux-gnu.so

# ---- The machine (every change stays in the case's mount namespace) ----

# writable DIR: lay a private layer over a system directory.
writable() {
  local layer
  native
  layer=$(mktemp -d "$T/.layer.XXXXXX")
  mount -t tmpfs -o mode=755 none "$layer"
  mkdir "$layer/upper" "$layer/work"
  mount -t overlay overlay -o "lowerdir=$1,upperdir=$layer/upper,workdir=$layer/work" "$1" ||
    skip "this user may not lay an overlay on $1"
}
refresh_cache() {
  native
  [ ! -d /var/cache/ldconfig ] || mount -t tmpfs none /var/cache/ldconfig
  ldconfig -X -f /dev/null -C /etc/ld.so.cache "$@" "$WORK/runtime"
}
# uninstall STEM...: the machine has no system library whose name starts so.
uninstall() {
  local stem
  writable "$SYSTEM"
  for stem; do rm -rf "${SYSTEM:?}/$stem"*; done
  refresh_cache
}
# system_is ID VERSION [LINE...]: with no record of any installed package.
system_is() {
  printf '%s\n' "NAME=\"${1^}\"" "ID=$1" "VERSION_ID=\"$2\"" "${@:3}" >/etc/os-release
  [ ! -d /var/lib/dpkg/info ] || mount -t tmpfs none /var/lib/dpkg/info
}
# own_root: a root directory in which /app and the like can be made.
own_root() {
  local name root=$T/.root
  native
  mkdir "$root"
  mount -t tmpfs -o mode=755 none "$root"
  for name in bin sbin lib lib64 usr etc opt var proc sys dev; do
    if [ -L /$name ]; then cp -P /$name "$root/"
    elif [ -d /$name ]; then mkdir "$root/$name"; mount --rbind /$name "$root/$name"; fi
  done
  mkdir -p "$root$WORK" "$root/.old"
  mount --bind "$WORK" "$root$WORK"
  cd "$root" || exit
  pivot_root . .old || skip "this user may not change the root"
  umount -l /.old
  cd "$T" || exit
}
# script PATH LINE...
script() { mkdir -p "$(dirname "$1")"; printf '%s\n' "${@:2}" >"$1"; chmod +x "$1"; }
# runs PATH SYMBOL [ARGUMENT...]: a program that prints SYMBOL().
runs() { program "$1" "int $2(void); int main(void) { printf(\"%d\\n\", $2()); return 0; }" "${@:3}"; }

# ---- Python ----

# python_at PREFIX [ARGUMENT...]: an interpreter of its own in PREFIX/bin, first on PATH. Sets $SITE.
python_at() {
  local library=$1/lib/python$PYTHON_VERSION
  native
  need "$PYTHON"
  SITE=$library/site-packages
  mkdir -p "$SITE" "$1/bin"
  ln -s /usr/lib/python"$PYTHON_VERSION"/* "$library/"
  rm -f "$library/sitecustomize.py"
  echo "import site; site.addsitedir('$SITE')" >"$library/sitecustomize.py"
  if [ $# = 1 ]; then cp "$PYTHON" "$1/bin/python$PYTHON_VERSION"
  else program "$1/bin/python$PYTHON_VERSION" 'int Py_BytesMain(int, char **);
    int main(int argc, char **argv) { return Py_BytesMain(argc, argv); }' "-l:libpython$PYTHON_VERSION.so.1.0" "${@:2}"; fi
  ln -s "python$PYTHON_VERSION" "$1/bin/python3"
  ln -s "python$PYTHON_VERSION" "$1/bin/python"
  with PATH="$1/bin:$PATH" PYTHONDONTWRITEBYTECODE=1
}
# has_program NAME: on PATH. It does nothing.
has_program() { script "$T/tools/$1" '#!/bin/sh'; [[ $PATH = $T/tools:* ]] || { PATH=$T/tools:$PATH; with PATH="$(setting PATH):$T/tools"; }; }
# activate PREFIX: an active conda environment. in_conda PREFIX: the same, with conda's kind of Python.
activate() { mkdir -p "$1/conda-meta" "$1/bin"; has_program conda; PREFIX=$1; with PATH="$1/bin:$PATH" CONDA_PREFIX="$1"; }
in_conda() { activate "$1"; python_at "$1" "$(rpath '$ORIGIN/../lib')"; mkdir "$SITE/pip"; }
# in_venv DIR: an active virtual environment.
in_venv() {
  native
  need "$PYTHON"
  venv "$1"
  mkdir -p "$1/bin" "$SITE/pip"
  ln -s /usr/bin/python3 "$1/bin/python3"
  ln -s python3 "$1/bin/python"
  with PATH="$1/bin:$PATH" VIRTUAL_ENV="$1" PYTHONDONTWRITEBYTECODE=1
}
# in_system_python: Debian's Python with pip's packages in /usr/local.
in_system_python() {
  native
  need "$PYTHON"
  SITE=/usr/local/lib/python$PYTHON_VERSION/dist-packages
  mkdir -p "$SITE/pip"
  with PYTHONDONTWRITEBYTECODE=1
}
# extension PATH SYMBOL [ARGUMENT...]: a module that prints SYMBOL() when it is imported.
extension() {
  local name=${1##*/}
  name=${name%%.*}
  SONAME='' lib "$1" "int $2(void); void *PyModuleDef_Init(void *);
    static struct { long count; void *head[4]; char *name; void *rest[7]; } definition = {1, {0}, \"$name\"};
    void *PyInit_$name(void) { printf(\"$name: %d\\n\", $2()); return PyModuleDef_Init(&definition); }" "${@:3}"
}
# package NAME LINE...: its __init__.py.
package() { mkdir -p "$SITE/$1"; printf '%s\n' "${@:2}" >"$SITE/$1/__init__.py"; }
# wheel NAME VERSION DIRECTORY [METADATA-LINE...]: pip's record of what lies at $SITE/DIRECTORY.
wheel() {
  local info=$SITE/$1-$2.dist-info
  mkdir -p "$info"
  printf '%s\n' 'Metadata-Version: 2.1' "Name: ${1//_/-}" "Version: $2" "${@:4}" >"$info/METADATA"
  # shellcheck disable=SC2086 # DIRECTORY may be several
  (cd "$SITE" && find $3 -type f -printf '%p,,\n') >"$info/RECORD"
}
# record NAME VERSION BUILD FILE [DEPENDENCY]: conda's record of a package in $PREFIX.
record() {
  echo "{\"name\": \"$1\", \"version\": \"$2\", \"build\": \"$3\", \"files\": [\"$4\"], \"depends\": [${5:+\"$5\"}]}" \
    >"$PREFIX/conda-meta/$1-$2-$3.json"
}
# torch_with VERSION SYMBOL [ARGUMENT...]: an importable PyTorch whose libc10.so defines SYMBOL.
torch_with() {
  gives "$SITE/torch/lib/libc10.so" "$2" 1 "${@:3}"
  gives "$SITE/torch/lib/libtorch_global_deps.so" deps 1
  gives "$SITE/torch/lib/libtorch_cpu.so" cpu 1 "$SITE/torch/lib/libc10.so" "$(rpath '$ORIGIN')"
  uses "$SITE/torch/lib/libtorch_python.so" initModule cpu "$SITE/torch/lib/"lib{torch_cpu,c10}.so "$(rpath '$ORIGIN')"
  extension "$SITE/torch/_C.$TAG" initModule "$SITE/torch/lib/libtorch_python.so" "$(rpath '$ORIGIN/lib')"
  package torch 'import ctypes' 'ctypes.CDLL(__path__[0] + "/lib/libtorch_global_deps.so", ctypes.RTLD_GLOBAL)' 'from . import _C'
  echo "__version__ = '$1'" >"$SITE/torch/version.py"
  wheel torch "$1" torch
}
# torch_for_cuda VERSION RUNTIME WHEEL WHEEL-VERSION: the same, with the CUDA runtime from NVIDIA's wheel.
torch_for_cuda() {
  gives "$SITE/nvidia/cuda_runtime/lib/$2" cudaMalloc 0
  wheel "$3" "$4" nvidia/cuda_runtime
  torch_with "$1" c10 "$SITE/nvidia/cuda_runtime/lib/$2" "$(rpath '$ORIGIN/../../nvidia/cuda_runtime/lib')"
}
# built_on_torch NAME VERSION SYMBOL [METADATA-LINE...]: sets $EXT.
built_on_torch() {
  EXT=$SITE/$1/_C.so
  uses "$EXT" entry "$3" "$SITE/torch/lib/libc10.so" "$(rpath '$ORIGIN/../torch/lib')"
  wheel "$1" "$2" "$1" "${@:4}"
}
# wants FILE NAME...: a library that needs these, of which the machine has none.
wants() {
  local name links=()
  for name in "${@:2}"; do
    gives ".link/$name" wanted 1
    links+=(".link/$name")
  done
  uses "$1" entry wanted "${links[@]}"
  rm -r .link
}
# cxx_runtime PATH [VERSION SYMBOL]: a libstdc++ with the oldest version tag; or with the system's and one more.
cxx_runtime() {
  echo "GLIBCXX_3.4 { global: _ZSt18uncaught_exceptionv; }; ${2:+$2 { global: $3; \};}" >"$T/cxx.map"
  [ $# = 1 ] || system_cxx_versions >>"$T/cxx.map"
  lib "$1" "int _ZSt18uncaught_exceptionv(void) { return 0; } ${3:+int $3(void) { return 32; \}}" \
    "-Wl,--version-script=$T/cxx.map"
}
# cxx_wheel NAME FLAG: a pip package that uses libstdc++ and has the search path FLAG.
cxx_wheel() {
  SONAME='' lib "$SITE/$1/_core.$TAG" 'int _ZSt18uncaught_exceptionv(void); void *PyModuleDef_Init(void *);
    static struct { long count; void *head[4]; char *name; void *rest[7]; } definition = {1, {0}, "_core"};
    void *PyInit__core(void) { _ZSt18uncaught_exceptionv(); return PyModuleDef_Init(&definition); }' \
    "$(get_system_cxx_runtime)" "$2"
  package "$1" 'from . import _core'
}

# ---- Ascend ----

# cann VERSION: the toolkit in its default place, after its set_env.sh. Sets $CANN.
cann() {
  local top=/usr/local/Ascend/ascend-toolkit driver=/usr/local/Ascend/driver/lib64
  CANN=$top/latest/lib64
  gives $driver/driver/libascend_hal.so hal 7
  uses "$top/$1/$ARCH-linux/lib64/libascendcl.so" aclInit hal $driver/driver/libascend_hal.so
  ln -s "$ARCH-linux/lib64" "$top/$1/lib64"
  ln -s "$1" $top/latest
  mkdir -p "$top/$1/opp"
  printf 'package_name=Ascend-cann-toolkit\nversion=%s\n' "$1" >"$top/$1/$ARCH-linux/ascend_toolkit_install.info"
  echo '# stand-in' >$top/set_env.sh
  with LD_LIBRARY_PATH=$CANN:$driver:$driver/common:$driver/driver ASCEND_TOOLKIT_HOME=$top/latest ASCEND_HOME_PATH=$top/latest \
    ASCEND_OPP_PATH=$top/latest/opp ASCEND_AICPU_PATH=$top/latest TOOLCHAIN_HOME=$top/latest/toolkit
}
# torch_npu_at VERSION: an importable torch_npu, after cann and torch_with.
torch_npu_at() {
  uses "$SITE/torch_npu/lib/libtorch_npu.so" _ZN7c10_npu12device_countEv aclInit "$CANN/libascendcl.so"
  extension "$SITE/torch_npu/_C.$TAG" _ZN7c10_npu12device_countEv "$SITE/torch_npu/lib/libtorch_npu.so" "$(runpath '$ORIGIN/lib')"
  package torch_npu 'import torch' 'from . import _C'
  wheel torch_npu "$1" torch_npu
}
# paddle_with ATB: Paddle, whose core opens the NPU plug-in, which is linked against that libatb.so.
paddle_with() {
  local plugin=$SITE/paddle_custom_device/libpaddle-custom-npu.so
  uses "$plugin" InitPlugin atb "$1" "$CANN/libascendcl.so"
  lib "$SITE/paddle/base/libpaddle.so" 'char *init_devices(char *path) { return dlopen(path, RTLD_NOW) ? 0 : dlerror(); }' \
    "$(runpath '$ORIGIN/../libs')"
  package paddle 'import ctypes' "core = ctypes.CDLL('$SITE/paddle/base/libpaddle.so')" \
    'core.init_devices.restype = ctypes.c_char_p' "plugin = '$plugin'" 'error = core.init_devices(plugin.encode())' \
    'if error: raise ValueError(f"(InvalidArgument) Fail to open library: {plugin} with error: {error.decode()}")'
}

# ---- Places ----

# Makes /usr writable, in this case's mount namespace only.
private_usr() {
  writable /usr
  mount -t tmpfs -o mode=755 none /usr/local
}

# needs_from DIR NAME: an extension in a venv needs NAME, which lies only in DIR.
needs_from() {
  gives "$1/$2" vendor 7
  uses "$SITE/pkg/_C.so" entry vendor "$1/$2"
  repaired "$1" "$LOAD" open "$SITE/pkg/_C.so" call entry
}

# opens_from DIR NAME: the same, by a bare dlopen.
opens_from() {
  gives "$1/$2" vendor 7
  opens "$SITE/pkg/_C.so" entry "$2" vendor
  repaired "$1" "$LOAD" open "$SITE/pkg/_C.so" call entry
}

# RPM systems on aarch64 with glibc 2.34 or later: ld.so is a real file in a folder without libc.
loader_apart_from_libc() {
  [ "$ARCH" = x86_64 ] || skip "imitates that layout on x86_64 only"
  private_usr
  cp "$SYSTEM"/ld-linux-x86-64.so.2 /usr/lib64/new
  mv /usr/lib64/new /usr/lib64/ld-linux-x86-64.so.2
}

# ctypes_in ENV: the environment's own Python opens libcudnn.so.9 by name.
ctypes_in() { echo "$1/bin/python" -c "__import__('ctypes').CDLL('libcudnn.so.9')"; }

# wheel_in SITE-PACKAGES: NVIDIA's cuDNN wheel. Sets $WHEEL.
wheel_in() { gives "$1/nvidia/cudnn/lib/libcudnn.so.9" vendor 7; WHEEL=$1/nvidia/cudnn/lib; }

# sees ENV: that Python can import the wheel.
sees() { env -i "HOME=$T/home" "$1/bin/python" -c 'import nvidia.cudnn' || fail "bad case: not importable"; }

# filter SYSCALL ACTION: C text of deny(), which installs a seccomp filter for one system call.
filter() {
  echo '#include <errno.h>
    #include <linux/filter.h>
    #include <linux/seccomp.h>
    #include <sys/prctl.h>
    #include <sys/syscall.h>
    static int deny(void) { struct sock_filter code[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, '"$1"', 0, 1), BPF_STMT(BPF_RET, '"$2"'), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
      struct sock_fprog f = {4, code};
      return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &f); }'
}

# sandboxed_probe SYSCALL ACTION: a program under that filter does without an optional library.
sandboxed_probe() {
  [ -z "${TARGET_QEMU:-}" ] || skip "the emulator has no seccomp"
  program main "$(filter "$1" "$2")"'
    int main(void) { if (deny()) return 3; puts(dlopen("libnothing-optional.so.1", RTLD_NOW) ? "found" : "does without"); }'
  untouched 0 ./main
  glibc 'does without'
}

# A program that empties its environment, as nginx's workers and os.environ.clear() do.
cleared_environment() {
  broken_torch_npu
  program main '#include <stdlib.h>
    int main(int argc, char **argv) { clearenv(); void *h = dlopen(argv[1], RTLD_NOW); puts(h ? "loaded" : dlerror()); return !h; }'
  refused ./main "$EXT"
}

# ---- Verdicts ----

# cure PATTERN: after "refused", dlmend's own lines name the cure, and so does "dlmend explain" on the job's output.
cure() {
  grep '^dlmend' "$T/mended.err" >"$T/logged" || true
  match_pattern "$1" "$T/logged" || fail "no '$1' in the log: $(cat "$T/mended.err")"
  cat "$T/bare.out" "$T/bare.err" >"$T/job.log"
  capture explained "$DLMEND" explain "$T/job.log"
  assert_status explained 1
  match_pattern "$1" "$T/explained.out" || fail "no '$1' from explain: $(cat "$T/explained.out" "$T/explained.err")"
}

# explains STATUS LINE: "dlmend explain" on a log of that one line.
explains() { printf '%s\n' "$2" >job.log; cli "$1" explain "$T/job.log"; }

# shellcheck shell=bash disable=SC2034 # the variables are for the scripts that source this
# What the test scripts share: verdicts, and third-party software fetched once into a cache.

REPOSITORY=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
CACHE=${TEST_CACHE:-${XDG_CACHE_HOME:-${HOME:-/tmp}/.cache}/dlmend-tests}
SKIPPED=77

fail() { echo "$*" >&2; exit 1; }
skip() { echo "$*"; exit $SKIPPED; }
need() {
  local program
  for program; do command -v "$program" >/dev/null || skip "needs $program"; done
}
need_root() { [ "$(id -u)" = 0 ] || skip "needs root, to $1"; }

# Unshares the mount namespace, as root or else inside a user namespace.
UNSHARE=(unshare -m)
[ "$(id -u)" = 0 ] || UNSHARE=(unshare -rm)

# cached NAME COMMAND...: COMMAND fills $CACHE/NAME, unless the same command has done so already.
cached() (
  directory=$CACHE/$1
  shift
  mkdir -p "$CACHE"
  exec 9>"$directory.lock"
  flock 9 # another run may be filling it
  [ "$(cat "$directory.made-by" 2>/dev/null)" != "$*" ] || return 0
  rm -rf --one-file-system "$directory" "$directory.made-by"
  "$@" "$directory" >"$directory.log" 2>&1 9>&- || fail "could not make $directory: $(tail "$directory.log")"
  echo "$*" >"$directory.made-by"
)

make_venv() { /usr/bin/python3 -m venv "${*: -1}" && "${*: -1}/bin/pip" install "${@:1:$#-1}"; }
make_conda() { micromamba create -y -c conda-forge "${@:1:$#-1}" -p "${*: -1}"; }
# pip_env NAME PIP-ARGUMENT..., conda_env NAME SPECIFICATION..., debian_root SUITE [PACKAGE]
pip_env() { cached "$1" make_venv "${@:2}"; }
conda_env() { need micromamba; cached "$1" make_conda "${@:2}"; }
debian_root() {
  need debootstrap
  need_root "run debootstrap"
  # Package scripts may mount things or signal init, so they run in namespaces of their own.
  cached "root-$1${2:+-$2}" unshare --mount --pid --fork --mount-proc \
    debootstrap --variant=minbase ${2:+"--include=$2"} "$1"
}
site_of() { echo "$CACHE/$1"/lib/python3*/site-packages; }

# Each of these sets the variable of its name.
fetch_torch() { # the last release that neither works round an old nvJitLink nor survives one
  pip_env torch torch==2.5.1 numpy cuda-pathfinder
  TORCH=$(site_of torch)
}
fetch_torch_2_6() {
  pip_env torch-2.6 torch==2.6.0 numpy
  TORCH_2_6=$(site_of torch-2.6)
}
fetch_cusparse() {
  pip_env cusparse --no-deps nvidia-cusparse-cu12==12.5.4.2 nvidia-nvjitlink-cu12==12.6.85
  CUSPARSE=$(site_of cusparse)
}
fetch_old_nvjitlink() {
  pip_env nvjitlink-12.0 --no-deps nvidia-nvjitlink-cu12==12.0.76
  OLD_NVJITLINK=$(site_of nvjitlink-12.0)/nvidia/nvjitlink/lib
}
fetch_old_libstdcxx() { # GCC 11's, which lacks GLIBCXX_3.4.30
  conda_env libstdcxx-11 --no-deps libstdcxx-ng=11
  OLD_LIBSTDCXX=$CACHE/libstdcxx-11/lib
}
fetch_cuda_stub() {
  conda_env cuda-stub --no-deps cuda-driver-dev_linux-64=12.9
  STUB=$CACHE/cuda-stub/targets/x86_64-linux/lib/stubs/libcuda.so
}

checks_in() { sed -n 's/^check_\([a-z0-9_]*\)().*/\1/p' "$@"; }
run_check() { "check_$1"; }

# The name of this script in allowed-skips.txt, such as "real" or "deploy/examples".
SUITE=$(readlink -f -- "$0")
SUITE=${SUITE##*/tests/}
SUITE=${SUITE%/run}

# is_skip_allowed NAME REASON: true unless CI=true and no pattern in allowed-skips.txt matches.
is_skip_allowed() {
  local pattern
  [ "${CI:-}" = true ] || return 0
  while read -r pattern; do
    # shellcheck disable=SC2053 # the pattern is a glob
    [[ "$SUITE $1: $2" != $pattern ]] || return 0
  done < <(grep -Ev '^(#|$)' "$REPOSITORY/tests/support/allowed-skips.txt")
  return 1
}

# Sets CHECKS_ROOT, the parent of the checks' working directories.
CHECKS_ROOT=
create_checks_root() {
  CHECKS_ROOT=$(mktemp -d /tmp/dlmend-test-XXXXXX)
  chmod 755 "$CHECKS_ROOT"
}
remove_checks_root() {
  [ -n "$CHECKS_ROOT" ] || return 0
  if [ -n "${KEEP:-}" ]; then echo "kept $CHECKS_ROOT"
  else
    find "$CHECKS_ROOT" -xdev -type d ! -perm -u=rwx -exec chmod u+rwx {} \;
    rm -rf --one-file-system "$CHECKS_ROOT"
  fi
  CHECKS_ROOT=
}

# report_check NAME DIRECTORY: runs one check in DIRECTORY, then prints its result and output.
report_check() {
  local name=$1 directory=$2 status result reason output
  trap - INT QUIT # bash ignores them in a background job
  mkdir "$directory"
  ln -s "${directory##*/}" "$CHECKS_ROOT/${name//\//.}" 2>/dev/null || true # a name may be given twice
  set +e
  (set -e; cd "$directory"; run_check "$name") >"$directory.out" 2>&1 </dev/null
  status=$?
  output=$(head -n 200 "$directory.out" | tr -d '\0' | sed 's/^/        /')
  case $status in
    0) result="ok    $name" ;;
    "$SKIPPED")
      reason=$(tail -n 1 "$directory.out")
      if is_skip_allowed "$name" "$reason"; then result="skip  $name: $reason" output=
      else result="FAIL  $name: CI=true, and tests/support/allowed-skips.txt does not match '$SUITE $name: $reason'"; fi
      ;;
    *) result="FAIL  $name" ;;
  esac
  echo "$result" >>"$CHECKS_ROOT/.results"
  flock "$CHECKS_ROOT/.results" cat <<<"$result${output:+$'\n'$output}"
}

# run_checks [NAME...]: calls run_check for each NAME, or for every function check_NAME of this script.
# Each gets a subshell and an empty working directory, and fails, skips or passes. $CHECK_JOBS run at
# once (default 1). Sets PASSED_COUNT. KEEP=1 keeps their files.
run_checks() {
  local names=("$@") index failed_count skipped_count
  [ $# -gt 0 ] || mapfile -t names < <(checks_in "$0")
  [ -n "$CHECKS_ROOT" ] || create_checks_root
  : >"$CHECKS_ROOT/.results"
  (
    for index in "${!names[@]}"; do
      while [ "$(jobs -pr | wc -l)" -ge "${CHECK_JOBS:-1}" ]; do wait -n || true; done
      # Numbered, so that a check's name in a printed path cannot satisfy a pattern.
      report_check "${names[index]}" "$CHECKS_ROOT/t$index" &
    done
    wait
  )
  PASSED_COUNT=$(grep -c '^ok ' "$CHECKS_ROOT/.results" || true)
  skipped_count=$(grep -c '^skip ' "$CHECKS_ROOT/.results" || true)
  failed_count=$((${#names[@]} - PASSED_COUNT - skipped_count))
  remove_checks_root
  echo "$PASSED_COUNT passed, $failed_count failed, $skipped_count skipped"
  [ $failed_count = 0 ]
}

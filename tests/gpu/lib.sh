# shellcheck shell=bash
# What the checks share. Each check has a subshell and an empty working directory.

PYTHON=${PYTHON:-python3}
[[ $PYTHON != [^/]*/* ]] || PYTHON=$PWD/$PYTHON
umask 022
# Jobs inherit the other variables, since this machine's CUDA may depend on any of them.
unset "${!DLMEND_@}" JAX_PLATFORMS
export PYTHONDONTWRITEBYTECODE=1 XLA_PYTHON_CLIENT_PREALLOCATE=false JAX_ENABLE_COMPILATION_CACHE=false

JOB_SECONDS=120
LAST_START=420 # no job starts later than this, so that a slow machine still gets its summary

# How a check has broken the machine for its jobs.
SEARCH_PATH=${LD_LIBRARY_PATH:-}
MOUNTS=() # pairs of a source and a target
SYSTEM=   # the system directory that they cover

# mounted COMMAND...: runs it with MOUNTS, in a mount namespace that ends with it.
mounted() {
  [ ${#MOUNTS[@]} -gt 0 ] || { "$@"; return; }
  # shellcheck disable=SC2016 # for the inner shell
  "${UNSHARE[@]}" sh -ec 'while [ "$1" != -- ]; do mount -n --rbind "$1" "$2"; shift 2; done; shift; exec "$@"' \
    sh "${MOUNTS[@]}" -- "$@"
}

# job HOW NAME [ARGUMENT]: runs on_NAME.py, and writes HOW.out, HOW.err and HOW.json. HOW is
# "preload" or "run"; under any other name the job runs without dlmend.
job() {
  local how=$1 own=$PWD/$1.tmp prefix=() status=0
  [ $SECONDS -lt $LAST_START ] || skip "out of time; name this check to run it alone"
  case $how in
    preload) prefix=("LD_PRELOAD=$TREE/lib/libdlmend.so${LD_PRELOAD:+:$LD_PRELOAD}") ;;
    run) prefix=("$TREE/bin/dlmend" run --) ;;
  esac
  # With empty caches every run compiles its kernels, and so loads the same compilers.
  mkdir "$own"
  mounted timeout -k 5 $JOB_SECONDS env -u LD_LIBRARY_PATH ${SEARCH_PATH:+"LD_LIBRARY_PATH=$SEARCH_PATH"} \
    {TMPDIR,XDG_CACHE_HOME,XDG_CONFIG_HOME}="$own" {TRITON_CACHE_DIR,CUPY_CACHE_DIR,CUDA_CACHE_PATH}="$own/cache" \
    DLMEND_STATE="$own/state" DLMEND_JSON="$PWD/$how.json" DLMEND_LOG=stderr \
    "${prefix[@]}" "$PYTHON" "$HERE/on_$2.py" "${@:3}" >"$how.out" 2>"$how.err" || status=$?
  case $status in 124 | 137) fail "$how: killed, or not done in $JOB_SECONDS seconds: $(errors "$how")" ;; esac
  # Files of a covered directory go by their usual names.
  [ -z "$SYSTEM" ] || sed -i "s|$PWD/uncovered/|$SYSTEM/|" "$how.out"
  return $status
}
errors() { echo; tail -n 20 "$1.err"; }

# must_work HOW: the job was under dlmend, and its results are those in healthy.out.
must_work() {
  grep -q '^shim' "$1.out" || fail "$1: the shim was not loaded: $(errors "$1")"
  diff <(grep '^result' healthy.out) <(grep '^result' "$1.out") || fail "$1: other results"
}

# healthy NAME: healthy.out is the job's output on the machine as it is. It runs once for all checks.
healthy() {
  local kept=../healthy-$1
  if [ ! -e "$kept.out" ]; then
    job healthy "$1" || : >healthy.out
    cp healthy.out "$kept.out"
    cp healthy.err "$kept.err"
  fi
  cp "$kept.out" healthy.out
  [ -s healthy.out ] || skip "needs a $1 job that works without dlmend: $(errors "$kept")"
  ! grep -q '^shim' healthy.out || skip "needs a machine that does not preload dlmend already"
}

# untouched NAME: dlmend changes neither the job's output nor what it maps, and says nothing.
untouched() {
  local how
  healthy "$1"
  for how in preload run; do
    job $how "$1" || fail "$how: $(errors $how)"
    must_work $how
    diff healthy.out <(grep -v '^shim' $how.out) || fail "$how: other files or output"
    ! grep -E 'dlmend(\[|:)' $how.err || fail "$how: dlmend spoke"
  done
  grep -e '^version' -e '^result' healthy.out
  echo "$(grep -c '^mapped' healthy.out) mapped files, as without dlmend"
}

# repaired STEM HOWS NAME [ARGUMENT]: the job fails alone. In each of the HOWS, dlmend logs a repair,
# and the job has the results and the STEM.so of healthy.out.
repaired() {
  local stem=$1 hows=$2 how
  shift 2
  ! job alone "$@" || skip "needs a job that fails alone, and this one still finds $stem"
  echo "alone: $(grep -E '^[A-Za-z_.]*(Error|Exception)' alone.err | tail -n 1 | grep . || tail -n 1 alone.err)"
  for how in $hows; do
    job "$how" "$@" || fail "$how: $(errors "$how")"
    must_work "$how"
    diff <(grep "^mapped .*/$stem\.so" healthy.out) <(grep "^mapped .*/$stem\.so" "$how.out") || fail "$how: another $stem"
    grep -qs "\"repaired\".*$stem\.so" "$how.json" || fail "$how: no repair of $stem in the log"
    grep '^dlmend' "$how.err" || fail "$how: the repair was not announced"
    # Optional libraries may have been hidden along with it, so the other files are only shown.
    diff <(sort healthy.out) <(sort "$how.out") | sed -n 's/^< mapped/without/p; s/^> mapped/with/p' || :
    echo "$how: the results of the healthy job"
  done
}

# hide NAME STEMS: glibc no longer finds the library NAME, nor those beside it whose names before
# ".so" match the regular expression STEMS.
hide() {
  local name=$1 stems=$2 entries directory
  IFS=: read -ra entries <<<"$SEARCH_PATH"
  SEARCH_PATH=
  for directory in "${entries[@]}"; do
    [ -e "$directory/$name" ] || SEARCH_PATH+=${SEARCH_PATH:+:}$directory
  done

  # ldconfig would drop other entries, and write to /var/cache. These new names sort as the old did.
  if grep -qsF "$name" /etc/ld.so.cache; then
    LC_ALL=C sed -E "s/($stems)\.so/\1.sx/g" /etc/ld.so.cache >ld.so.cache
    MOUNTS+=("$PWD/ld.so.cache" /etc/ld.so.cache)
  fi

  # Links cover a system directory. An overlay would lose the files that a container mounts into it.
  for directory in {/usr,}/lib{/"$(uname -m)"-linux-gnu,64,}; do
    [ -e "$directory/$name" ] || continue
    SYSTEM=$(readlink -f "$directory")
    mkdir cover uncovered
    find "$SYSTEM" -mindepth 1 -maxdepth 1 -type l -exec cp -Pt cover {} + -o -printf "$PWD/uncovered/%f\0" |
      xargs -0r ln -st cover
    # dlmend tells the default directories from where glibc really lies.
    cp -P --remove-destination "$SYSTEM"/{ld-*,libc[.-]*so*} cover 2>/dev/null || :
    find cover -regextype posix-extended -regex "cover/($stems)\.so.*" -delete
    MOUNTS+=("$SYSTEM" "$PWD/uncovered" "$PWD/cover" "$SYSTEM")
    break
  done

  mounted true 2>mount.err || skip "needs a mount namespace, to hide $name: $(cat mount.err)"
}

# with_driver_hidden NAME HOW...: the driver is installed where glibc does not look.
with_driver_hidden() {
  local driver directory file real
  healthy "$1"
  driver=$(sed -n '\|^mapped .*/libcuda\.so| { s/^mapped //p; q }' healthy.out)
  directory=$(dirname "$driver")
  hide libcuda.so.1 'libcuda|libnvidia-[a-z0-9-]*'
  unset TRITON_LIBCUDA_PATH

  # The built-in map knows this place. A driver from any other moves to one that a site's map names.
  if [ ! /usr/local/nvidia/lib64 -ef "$directory" ] || [ "$directory" = "$SYSTEM" ]; then
    mkdir driver
    for file in "$directory"/lib{cuda,nvidia-*}.so*; do
      real=$(readlink -e "$file") || continue
      [[ -z $SYSTEM || $real != "$SYSTEM"/* ]] || real=$PWD/uncovered${real#"$SYSTEM"}
      ln -s "$real" "driver/${file##*/}"
    done
    printf '[family.nvidia-driver]\nroots = ["%s"]\n' "$PWD/driver" >site.toml
    export DLMEND_CONFIG=$PWD/site.toml
    echo "a site's map names the new place of the driver from $directory"
  fi
  repaired libcuda "${*:2}" "$1"
}

# with_stub_first NAME: a stub of the driver is first on the path, as after a build in a container.
with_stub_first() {
  local stub
  healthy "$1"
  # Not in a folder called stubs, so that only its content gives it away.
  mkdir first
  for stub in {"${CUDA_HOME:-}","${CUDA_PATH:-}","${CONDA_PREFIX:-}",/usr/local/cuda*,/opt/cuda}/{lib64,lib,targets/*/lib}/stubs/libcuda.so; do
    [ ! -f "$stub" ] || break
  done
  if [ -f "$stub" ]; then
    cp "$stub" first/libcuda.so.1
  else
    echo 'int cuInit(unsigned flags) { return 34; }' | # CUDA_ERROR_STUB_LIBRARY
      cc -shared -fPIC -nostdlib -x c - -Wl,-soname,libcuda.so.1 -o first/libcuda.so.1 2>cc.err ||
      skip "needs a toolkit's stub of the driver, or a C compiler to make one"
    echo "no toolkit has a stub, so this one has only cuInit"
  fi
  SEARCH_PATH=$PWD/first${SEARCH_PATH:+:$SEARCH_PATH}
  repaired libcuda run "$1"
}

# with_wheel_off_the_path NAME: only a wheel has libNAME, and the healthy job is that of the hand fix.
with_wheel_off_the_path() {
  local library name
  # Of two major versions, the driver is more likely to run the older.
  library=$("$PYTHON" -c 'import pathlib, sys
files = [file for site in sys.path for file in pathlib.Path(site).glob(sys.argv[1])]
print(min(files, key=lambda file: file.name, default=""))' "nvidia/*/lib/lib$1.so.[0-9]*")
  [ -n "$library" ] || skip "needs NVIDIA's $1 wheel"
  name=${library##*/}
  hide "$name" "lib$1[A-Za-z_]*"
  SEARCH_PATH=${library%/*}${SEARCH_PATH:+:$SEARCH_PATH} job healthy "$1" "$name" ||
    skip "needs a $1 job that works with its wheel on the path: $(errors healthy)"
  repaired "lib$1" 'preload run' "$1" "$name"
}

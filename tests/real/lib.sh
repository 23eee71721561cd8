# shellcheck shell=bash
# shellcheck disable=SC2034 # the variables are for the checks
# What the checks share. Each check has an empty working directory and a mount namespace of its own.

# The pip environments are made from the system's Python.
PYTHON_VERSION=$(/usr/bin/python3 -c 'import sys; print("%d.%d" % sys.version_info[:2])')

# What follows sees an empty /usr/local, and a loader cache without this machine's vendor software.
hide_vendors() {
  /sbin/ldconfig -X -f /dev/null -C ld.so.cache
  mount --bind ld.so.cache /etc/ld.so.cache
  mount -t tmpfs -o mode=755 none /usr/local
  hash -r
}

# The libstdc++ that the loader's cache names. It may be of any age, and in any directory.
get_system_libstdcxx() {
  /sbin/ldconfig -p | awk '$1 == "libstdc++.so.6" && $2 ~ /64/ && !found++ { print $NF } END { exit !found }'
}
# What follows sees GCC 11's libstdc++ as the system's. Call fetch_old_libstdcxx and hide_vendors first.
mount_old_system_libstdcxx() {
  mount --bind -o ro "$(readlink -f "$OLD_LIBSTDCXX/libstdc++.so.6")" "$(readlink -f "$(get_system_libstdcxx)")"
}

# capture NAME [VARIABLE=VALUE...] COMMAND...: writes NAME.out and NAME.err.
capture() { env -i PATH=/usr/bin:/bin HOME="$PWD" DLMEND_STATE="$PWD/.state" "${@:2}" >"$1.out" 2>"$1.err"; }
# python_in ENVIRONMENT CODE: sets PYTHON to a command that runs CODE and lists what is mapped.
python_in() { PYTHON=("$CACHE/$1/bin/python" "$HERE/with_maps.py" "$2"); }
has() { grep -Eq -- "$1" "$2" || fail "no '$1' in $2: $(head -n 40 "$2")"; }

# repaired PATH FIX ERROR [VARIABLE=VALUE...]: $PYTHON fails with ERROR under LD_LIBRARY_PATH=PATH,
# works with FIX before that, and under the shim prints and maps what it does with the fix.
repaired() {
  local path=$1 fix=$2 error=$3
  shift 3
  ! capture bare LD_LIBRARY_PATH="$path" "$@" "${PYTHON[@]}" || fail "it works without a fix"
  has "$error" bare.err
  capture fixed LD_LIBRARY_PATH="$fix${path:+:$path}" "$@" "${PYTHON[@]}" || fail "the hand fix fails: $(cat fixed.err)"
  capture mended LD_LIBRARY_PATH="$path" LD_PRELOAD="$SHIM" "$@" "${PYTHON[@]}" || fail "$(cat mended.err)"
  diff fixed.out mended.out
  grep '^dlmend' mended.err
  echo "$(grep -c '^mapped' mended.out) mapped files, as with the hand fix"
  ! capture explained PATH="$(dirname "${PYTHON[0]}")" LD_LIBRARY_PATH="$path" "$@" "$DLMEND" explain bare.err || fail "explain found nothing"
  has "export LD_LIBRARY_PATH=.*${fix%%:*}" explained.out
}

# untouched COMMAND...: the shim changes neither its output nor what it maps, and says nothing.
untouched() {
  capture bare "$@" || fail "$(cat bare.err)"
  capture mended LD_PRELOAD="$SHIM" "$@" || fail "$(cat mended.err)"
  diff <(sort bare.out) <(sort mended.out)
  diff bare.err mended.err
  echo "$(grep -c 'mapped' mended.out) mapped files, as without the shim"
}

lacks() {
  [ -e "$2" ] || fail "there is no $2"
  ! grep -E -- "$1" "$2" || fail "'$1' in $2"
}

# fix_in JSON-LOG: the commands that its records advise, each once.
fix_in() {
  /usr/bin/python3 -c 'import json, sys
for command in dict.fromkeys(each for line in sys.stdin for each in json.loads(line)["fix"]): print(command)' <"$1"
}

advises_a_variable() { [ -s "$1" ] && [[ $(fix_in "$1") = *export* ]]; }

# advised JSON-LOG [VARIABLE=VALUE...] COMMAND...: a shell without the shim runs the log's advice and
# then COMMAND, which must succeed. Writes advised.out and advised.err.
advised() {
  local advice variables=()
  advice=$(fix_in "$1")
  [ -n "$advice" ] || fail "no advice in $(cat "$1")"
  shift
  while [[ $1 =~ ^[A-Z_0-9]+= ]]; do variables+=("$1"); shift; done
  capture advised "${variables[@]}" sh -ec "$advice"$'\n"$@"' sh "$@" ||
    fail "the job fails after: $advice"$'\n'"$(tail advised.out advised.err)"
  echo "works after: $advice"
}

# uninstall STEM...: what follows sees no system library whose name starts so. Call hide_vendors next.
uninstall() {
  local system stem
  system=/usr/lib/$(cc -print-multiarch)
  mkdir layer && mount -t tmpfs none layer && mkdir layer/upper layer/work
  mount -t overlay overlay -o "lowerdir=$system,upperdir=$PWD/layer/upper,workdir=$PWD/layer/work" "$system" ||
    skip "needs overlayfs"
  for stem; do rm -f "$system/$stem"*; done
}

# stand_in_driver DIRECTORY: a libcuda.so.1 with every function of NVIDIA's stub. Each reports that
# there is no device. Call fetch_cuda_stub first.
stand_in_driver() {
  mkdir -p "$1"
  nm -D --defined-only "$STUB" | awk '$2 == "T" && $3 ~ /^cu/ { print "int " $3 "(void) { return 100; }" }' |
    cc -shared -fPIC -x c - -Wl,--no-as-needed,-soname,libcuda.so.1 -o "$1/libcuda.so.1"
}

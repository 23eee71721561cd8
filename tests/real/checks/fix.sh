# shellcheck shell=bash disable=SC2016
# Each kind of step of `dlmend fix` on real packages, as root and not: the job, `fix`, the job, and `--undo`.

# A minimal Debian with a user, who has no root.
slim_root() {
  debian_root bookworm python3
  enter_root root-bookworm-python3
  install -D -m 644 {,root}/etc/ssl/certs/ca-certificates.crt
  chroot root useradd -m user
  chmod a+x root/root "root$CACHE" "root$(dirname "$CACHE")"
  install -D -m 755 "$DLMEND" root/usr/local/bin/dlmend
  install -D "$SHIM" root/usr/local/lib/libdlmend.so
}

# fixed USER PATTERN COMMAND...: in the root, by a step whose summary matches.
fixed() {
  local as=(chroot --userspec="$1:$1" root env -i -C /tmp "HOME=$([ "$1" = root ] && echo /root || echo /home/user)"
    "PATH=/usr/local/bin:/usr/bin:/usr/sbin" {SSL_CERT_FILE,PIP_CERT}"=/etc/ssl/certs/ca-certificates.crt")
  ! "${as[@]}" dlmend run -- "${@:3}" >job.out 2>&1 || fail "bad check: it works without a fix"
  "${as[@]}" dlmend fix --yes -- "${@:3}" >fix.out 2>&1 || fail "fix fails: $(tail -n 50 fix.out)"
  "${as[@]}" dlmend run -- "${@:3}" >job.out 2>&1 || fail "the job fails: $(tail job.out)"
  "${as[@]}" dlmend fix --list >list.out
  has "$2" list.out
  sed -n 's/^  \([0-9]*: \)/works after step \1/p' list.out
  while grep -q '^  [0-9]' list.out; do
    "${as[@]}" dlmend fix --undo >undo.out 2>&1 || fail "undo fails: $(tail undo.out)"
    "${as[@]}" dlmend fix --list >list.out
  done
  ! "${as[@]}" dlmend run -- "${@:3}" >job.out 2>&1 || fail "it still works after --undo"
}

check_fix_with_the_systems_package() {
  slim_root
  chroot root dpkg-query -W >before
  fixed root 'install libgomp1 with apt' "$CACHE/slim-wheels/bin/python" -c 'import lightgbm'
  chroot root dpkg-query -W | diff before -
}

check_fix_from_debian_without_root() {
  slim_root
  fixed user "from the system's repositories" "$CACHE/slim-wheels/bin/python" -c 'import cv2, lightgbm'
}

check_fix_a_library_with_data_files_without_root() {
  slim_root
  fixed user libmagic1 python3 -c 'import ctypes, ctypes.util
magic = ctypes.CDLL(ctypes.util.find_library("magic")); magic.magic_open.restype = ctypes.c_void_p
assert magic.magic_load(ctypes.c_void_p(magic.magic_open(0)), None) == 0, "magic"'
}

check_fix_a_library_that_no_table_has() {
  slim_root
  fixed user 'whatever has libOSMesa.so' python3 -c 'import ctypes, ctypes.util; ctypes.CDLL(ctypes.util.find_library("OSMesa")).OSMesaCreateContext'
}

check_fix_from_conda_forge() {
  need micromamba
  slim_root
  cp "$(command -v micromamba)" root/usr/local/bin/
  local user
  for user in user root; do
    fixed $user 'openssl=1.1 from conda-forge' python3 -c 'import ctypes; ctypes.CDLL("libssl.so.1.1")'
  done
}

check_fix_from_an_rpm() {
  rpm_repository dnf rhel
  chroot root useradd -m user
  install -D -m 755 "$DLMEND" root/usr/local/bin/dlmend
  install -D "$SHIM" root/usr/local/lib/libdlmend.so
  in_root 'quietly apt-get install -y --no-install-recommends rpm'
  mkdir -p root/etc/dnf/vars
  echo 9 >root/etc/dnf/vars/releasever
  fixed user 'fetch libnuma' python3 -c 'import ctypes; ctypes.CDLL("libnuma.so.1")'
  has '1 package, .* MB to download' fix.out
  fixed root 'install libnuma.* with dnf' python3 -c 'import ctypes; ctypes.CDLL("libnuma.so.1")'
}

check_fix_with_the_environments_pip() {
  slim_root
  in_root 'quietly apt-get update; quietly apt-get install -y --no-install-recommends python3-venv'
  cp {,root}/etc/ssl/certs/ca-certificates.crt # its package has just replaced this machine's
  chroot --userspec=user:user root python3 -m venv /home/user/env
  fixed user 'install nvidia-cuda-runtime-cu12 with pip' /home/user/env/bin/python -c 'import ctypes; ctypes.CDLL("libcudart.so.12")'
}

# A CUDA 11 build beside CUDA 12's wheels, with no CUDA 11 anywhere. The driver is a stand-in.
check_fix_onnxruntime_for_cuda_11_beside_torch() {
  fetch_onnxruntime
  fetch_torch
  fetch_cuda_stub
  hide_vendors
  stand_in_driver /usr/local/nvidia/lib64
  layer_over /etc /etc
  mount --bind ld.so.cache /etc/ld.so.cache
  layer_over /var/lib /var/lib
  layer_over "$CACHE/torch" "$CACHE/torch"
  cp -r "$(site_of onnxruntime)"/onnxruntime* "$TORCH/"
  rm -r "$TORCH"/numpy*
  cp -r "$(site_of onnxruntime)"/numpy* "$TORCH/"
  local job=(env LD_LIBRARY_PATH=/usr/local/nvidia/lib64 "$CACHE/torch/bin/python" "$HERE/load_cuda_provider.py")
  torchs_wheels() { find "$TORCH/nvidia" "$TORCH/torch" -name '*.so*' -printf '%p %s %T@\n' | sort; }
  torchs_wheels >before
  ! "$DLMEND" run -- "${job[@]}" >job.out 2>&1 || fail "bad check: it works without a fix"
  "$DLMEND" fix --yes -- "${job[@]}" >fix.out 2>&1 || fail "fix fails: $(tail -n 50 fix.out)"
  "$DLMEND" run -- "${job[@]}" >job.out 2>&1 || fail "the job fails: $(tail job.out)"
  torchs_wheels | diff before -
  LD_LIBRARY_PATH=/usr/local/nvidia/lib64 "$DLMEND" run -- "$CACHE/torch/bin/python" -c 'import torch' >torch.out 2>&1
  lacks '^dlmend' torch.out
  "$DLMEND" fix --list
}

# shellcheck shell=bash
# check DIR, explain and doctor on real trees and real logs.

# gate_passes COMMAND...: "check" finds no problem.
gate_passes() {
  capture gate "$@" || fail "$(cat gate.out gate.err)"
  grep -E '^(ok|  not counted)' gate.out
}

# beside_torch_2_6 ENVIRONMENT PACKAGE...: until the check ends, that environment's packages lie in torch's.
beside_torch_2_6() {
  local package
  fetch_torch_2_6
  layer_over "$CACHE/torch-2.6" "$CACHE/torch-2.6"
  for package in "${@:2}"; do cp -a "$(site_of "$1")/$package"* "$TORCH_2_6/"; done
}

check_gate_passes_a_new_conda_environment() {
  conda_env science python=3.11 scipy pyarrow
  gate_passes "$DLMEND" check "$CACHE/science"
}

check_gate_passes_torch_with_its_friends() {
  pip_env torch-2.6-friends --no-deps torchvision==0.21.0 torchaudio==2.6.0 pillow
  beside_torch_2_6 torch-2.6-friends tor PIL pillow
  capture imported "$CACHE/torch-2.6/bin/python" -c 'import torchvision, torchaudio' || fail "$(cat imported.err)"
  gate_passes "$DLMEND" check "$CACHE/torch-2.6"
}

check_gate_passes_the_jdk() {
  need java
  gate_passes "$DLMEND" check "$(dirname "$(dirname "$(readlink -f "$(command -v java)")")")"
}

check_gate_passes_debian_13() {
  debian_root trixie
  enter_root root-trixie
  gate_passes /usr/sbin/chroot root "$DLMEND" check /usr
}

check_gate_fails_opencv_in_a_slim_root() {
  debian_root trixie
  enter_root root-trixie
  local gate=(/usr/sbin/chroot root "$DLMEND" check "$(site_of slim-wheels)") cure
  ! capture gate "${gate[@]}" || fail "it passes: $(cat gate.out)"
  has opencv-python-headless gate.out
  sed -n 's/^ *help: \(apt-get .*\)/\1/p' gate.out >cures
  has 'libgl1 libglib2.0-0t64' cures
  while read -r cure; do
    chroot root sh -c "$cure" </dev/null >cure.out 2>&1 || fail "'$cure' fails: $(tail cure.out)"
    echo "after: $cure"
  done <cures
  gate_passes "${gate[@]}"
}

check_gate_fails_torchaudio_for_another_torch() {
  pip_env torchaudio-2.5.1 --no-deps torchaudio==2.5.1
  beside_torch_2_6 torchaudio-2.5.1 tor
  ! capture gate "$DLMEND" check "$CACHE/torch-2.6" || fail "it passes: $(cat gate.out)"
  has 'torchaudio 2.5.1 requires torch==2.5.1, but 2.6.0 is installed' gate.out
  local cure
  cure=$(sed -n 's/^ *help: \([^ ]*python[^ ]* -m pip install .*\)/\1/p' gate.out)
  sh -c "$cure" >cure.out 2>&1 || fail "'$cure' fails: $(tail cure.out)"
  echo "after: $cure"
  gate_passes "$DLMEND" check "$CACHE/torch-2.6"
}

# explained PYTHON CODE: it fails, and explained.out has what explain makes of its traceback.
explained() {
  ! capture job "$1" -c "$2" || fail "it works"
  ! capture explained "$DLMEND" explain job.err || fail "explain found nothing in $(cat job.err)"
  lacks 'dlmend run' explained.out
  cat explained.out
}

check_explain_opencv() {
  pip_env slim-wheels opencv-python==4.11.0.86 lightgbm==4.6.0
  uninstall libGL libglib-2.0 libgthread-2.0
  hide_vendors
  explained "$CACHE/slim-wheels/bin/python" 'import cv2'
  has 'help: .*install .*(libgl1.*libglib2|libGL.so.1.*libglib-2)' explained.out
}

check_explain_mpi4py() {
  pip_env mpi4py mpi4py==4.1.0
  uninstall libmpi
  hide_vendors
  explained "$CACHE/mpi4py/bin/python" 'from mpi4py import MPI'
  [ "$(grep -c '^error' explained.out)" = 1 ] || fail "not one cause"
}

check_explain_torchcodec() {
  pip_env torchcodec --no-deps torchcodec==0.2.1
  beside_torch_2_6 torchcodec torchcodec
  uninstall libav libsw
  hide_vendors
  explained "$CACHE/torch-2.6/bin/python" 'import torchcodec.decoders'
  [ "$(grep -c 'seen in line' explained.out)" = 1 ] || fail "not one cause"
  has 'help: .*install .*libavcodec' explained.out
}

# cuSPARSE has a RUNPATH. Torch 2.6 opens the wheel's nvJitLink before it, and 2.5.1 does not.
check_doctor_and_an_old_nvjitlink() {
  fetch_torch
  fetch_torch_2_6
  fetch_old_nvjitlink
  local path=LD_LIBRARY_PATH=$OLD_NVJITLINK fix
  capture job "$path" "$CACHE/torch-2.6/bin/python" -c 'import torch' || fail "$(cat job.err)"
  capture doctor "$path" "$DLMEND" doctor --python "$CACHE/torch-2.6" || fail "$(cat doctor.out)"
  lacks shadowed-wheel doctor.out
  ! capture job "$path" "$CACHE/torch/bin/python" -c 'import torch' || fail "it works"
  ! capture doctor "$path" "$DLMEND" doctor --python "$CACHE/torch" || fail "$(cat doctor.out)"
  fix=$(sed -n 's/^ *help: \(export .*\)/\1/p' doctor.out)
  capture job "$path" sh -c "$fix"$'\n"$0" -c "import torch"' "$CACHE/torch/bin/python" || fail "$(cat doctor.out job.err)"
  echo "works after: $fix"
}

check_doctor_and_a_conda_lib_on_the_path() {
  fetch_old_libstdcxx
  need /usr/bin/cmake
  local path=LD_LIBRARY_PATH=$OLD_LIBSTDCXX program
  ! capture cmake "$path" cmake --version || skip "needs a cmake that GCC 12 or later has built"
  ! capture doctor "$path" "$DLMEND" doctor || fail "$(cat doctor.out)"
  has 'breaks system programs' doctor.out
  for program in $(sed -n 's/.*breaks system programs, such as //p' doctor.out | tr -d ,); do
    env "$path" ldd -r "$(command -v "$program")" >ldd.out 2>&1 || true
    has 'not found|undefined symbol' ldd.out
  done
  grep 'breaks system programs' doctor.out
}

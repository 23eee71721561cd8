# shellcheck shell=bash
# The command that dlmend prints is run, and then the job.

# cure_in JSON-LOG: the command of its last record that has one.
cure_in() {
  /usr/bin/python3 -c 'import json, sys
print([" && ".join(record["cure"]) for record in map(json.loads, sys.stdin) if record.get("cure")][-1])' <"$1"
}

# layer_over DIRECTORY PLACE: changes to it there last until the check ends.
layer_over() {
  local layer
  layer=$(mktemp -d "$PWD/layer.XXXXXX")
  mount -t tmpfs none "$layer"
  mkdir -p "$layer/upper" "$layer/work" "$2"
  mount -t overlay overlay -o "lowerdir=$1,upperdir=$layer/upper,workdir=$layer/work" "$2"
}

# enter_root NAME: root/ is that cached Debian, with dlmend and the wheels where they are outside.
enter_root() {
  pip_env slim-wheels opencv-python==4.11.0.86 lightgbm==4.6.0
  layer_over "$CACHE/$1" root
  layer_over "$CACHE/slim-wheels" "root$CACHE/slim-wheels"
  mkdir -p "root$TREE"
  mount --bind "$TREE" "root$TREE"
  mount --rbind /proc root/proc
  mount --rbind /dev root/dev
  cp -L /etc/resolv.conf /etc/hosts root/etc/
}

# cured_in_slim_root CODE PATTERN: Python fails on CODE, and prints a cure that matches and works.
cured_in_slim_root() {
  debian_root bookworm python3
  enter_root root-bookworm-python3
  local job=("$CACHE/slim-wheels/bin/python" -c "$1") cure
  ! capture failed /usr/sbin/chroot root env LD_PRELOAD="$SHIM" DLMEND_JSON=/log.jsonl "${job[@]}" || fail "it works without a cure"
  cure=$(cure_in root/log.jsonl)
  grep -qF -- "$cure" failed.err || fail "the job's log lacks '$cure': $(cat failed.err)"
  has "$2" failed.err
  chroot root sh -c "$cure" >cure.out 2>&1 || fail "'$cure' fails: $(tail cure.out)"
  capture cured /usr/sbin/chroot root "${job[@]}" || fail "the job fails after '$cure': $(cat cured.err)"
  echo "works after: $cure"
}

check_opencv_in_a_slim_root() {
  cured_in_slim_root 'import cv2, numpy; print(cv2.blur(numpy.ones((4, 4)), (2, 2)).sum())' 'install -y libgl1 libglib2.0-0$'
  has opencv-python-headless failed.err
}

check_lightgbm_in_a_slim_root() {
  cured_in_slim_root 'import lightgbm, numpy
lightgbm.train({"verbose": -1}, lightgbm.Dataset(numpy.eye(30), numpy.arange(30)), 2)' 'install -y libgomp1$'
}

# Debian 13 has renamed many packages, so its own ld.so has the last word.
check_opencv_on_debian_13() {
  debian_root trixie
  enter_root root-trixie
  local extension cure
  extension=$(site_of slim-wheels)/cv2/cv2.abi3.so
  ! capture checked /usr/sbin/chroot root "$DLMEND" check "$extension" || fail "check saw no problem"
  cure=$(sed -n 's/^ *help: \(apt-get .*\)/\1/p' checked.out)
  has 'libglib2.0-0t64' checked.out
  chroot root sh -c "$cure" >cure.out 2>&1 || fail "'$cure' fails: $(tail cure.out)"
  chroot root ldd "$extension" >ldd.out
  lacks 'not found' ldd.out
  echo "loads after: $cure"
}

# cured_on_torch_2_6 REQUIREMENT CODE
cured_on_torch_2_6() {
  fetch_torch_2_6
  layer_over "$CACHE/torch-2.6" "$CACHE/torch-2.6"
  local python=$CACHE/torch-2.6/bin/python cure
  "$python" -m pip -q install --no-deps "$1" pillow
  ! capture failed LD_PRELOAD="$SHIM" DLMEND_JSON="$PWD/log.jsonl" "$python" -c "$2" || fail "it works without a cure"
  # torchvision's error does not name the load, so it gets the short form.
  has "^dlmend.* pip install '${1%==*}==" failed.err
  has '^dlmend.* (at|c10|torch)::' failed.err
  cure=$(cure_in log.jsonl)
  sh -c "$cure" >cure.out 2>&1 || fail "'$cure' fails: $(tail cure.out)"
  capture cured "$python" -c "$2" || fail "the job fails after '$cure': $(cat cured.err)"
  echo "works after: $cure"
}

check_torchaudio_for_another_torch() {
  cured_on_torch_2_6 torchaudio==2.5.1 'import torch, torchaudio
print(torchaudio.functional.lfilter(torch.ones(4), torch.ones(2), torch.ones(2)))'
}

check_torchvision_for_another_torch() {
  cured_on_torch_2_6 torchvision==0.20.1 'import torch, torchvision
print(torchvision.ops.nms(torch.ones(2, 4), torch.ones(2), 0.5))'
}

# cured_by_conda CODE: the job fails in the environment, and works after the printed command.
cured_by_conda() {
  local python=$CACHE/shapes/bin/python cure
  rm -f log.jsonl
  ! capture failed LD_PRELOAD="$SHIM" DLMEND_JSON="$PWD/log.jsonl" MAMBA_EXE="$(command -v micromamba)" "$python" -c "$1" ||
    fail "it works without a cure"
  cure=$(cure_in log.jsonl)
  CONDA_CHANNELS=conda-forge sh -c "$cure" >cure.out 2>&1 || fail "'$cure' fails: $(tail cure.out)"
  capture cured "$python" -c "$1" || fail "the job fails after '$cure': $(cat cured.err)"
  echo "works after: $cure"
}

check_conda_dependency_removed_or_too_old() {
  conda_env shapes python=3.11 shapely 'libblas=*=*openblas'
  layer_over "$CACHE/shapes" "$CACHE/shapes"
  local package
  for package in geos libopenblas; do
    micromamba remove -q -y --force -p "$CACHE/shapes" $package
    cured_by_conda 'import shapely'
  done
  micromamba remove -q -y --force -p "$CACHE/shapes" geos
  micromamba install -q -y --no-deps -p "$CACHE/shapes" -c conda-forge geos=3.9
  cured_by_conda 'import shapely'
}

# shellcheck shell=bash
# Accelerator stacks that fail to load, and are repaired as by hand.

check_cusparse() {
  fetch_cusparse
  fetch_old_nvjitlink
  hide_vendors
  python_in cusparse "import ctypes; ctypes.CDLL('$CUSPARSE/nvidia/cusparse/lib/libcusparse.so.12')"
  repaired "$OLD_NVJITLINK" "$CUSPARSE/nvidia/nvjitlink/lib" 'undefined symbol: __nvJitLink'
}

check_torch_with_old_nvjitlink() {
  fetch_torch
  fetch_old_nvjitlink
  hide_vendors
  python_in torch 'import torch; print(torch.ones(3).sum())'
  repaired "$OLD_NVJITLINK" "$TORCH/nvidia/nvjitlink/lib" 'undefined symbol: __nvJitLink'
  ! capture scan LD_LIBRARY_PATH="$OLD_NVJITLINK" "$DLMEND" check "$TORCH" || fail "check saw no problem"
  has "would load $TORCH/nvidia/nvjitlink" scan.out
}

# A CUDA 11 build with its wheels, which it does not look for. Sets WHEELS to their directories.
fetch_onnxruntime() {
  local folder
  pip_env onnxruntime onnxruntime-gpu==1.18.1 'numpy<2' nvidia-{cuda-runtime,cublas,cufft,curand}-cu11 nvidia-cudnn-cu11==8.9.6.50
  WHEELS=
  for folder in cublas cudnn curand cufft cuda_runtime; do WHEELS+=${WHEELS:+:}$(site_of onnxruntime)/nvidia/$folder/lib; done
}

check_onnxruntime_with_a_stand_in_driver() {
  fetch_onnxruntime
  fetch_torch
  fetch_cuda_stub
  hide_vendors
  # The newer toolkit is CUDA 12.4's own libraries, from their wheels, in a toolkit's layout.
  mkdir -p /usr/local/cuda/lib64
  ln -s "$TORCH"/nvidia/{cublas,curand,cufft,cuda_runtime}/lib/lib*.so.* /usr/local/cuda/lib64/
  stand_in_driver /usr/local/nvidia/lib64
  python_in onnxruntime "$(cat "$HERE/load_cuda_provider.py")"
  repaired /usr/local/cuda/lib64:/usr/local/nvidia/lib64 "$WHEELS" 'libcublasLt.so.11: cannot open' CUDA_HOME=/usr/local/cuda
}

# The provider's constructor crashes where there is no driver, so only its failure to load lets the
# job run on the CPU.
check_onnxruntime_without_a_driver() {
  fetch_onnxruntime
  hide_vendors
  python_in onnxruntime "$(cat "$HERE/infer_on_any_provider.py")"
  capture bare "${PYTHON[@]}"
  has "^\['CPUExecutionProvider'\]" bare.out
  capture mended LD_PRELOAD="$SHIM" DLMEND_JSON=log "${PYTHON[@]}" || fail "exit $?: $(tail mended.err)"
  diff bare.out mended.out
  lacks '^dlmend' mended.err
  capture run DLMEND_JSON=log "$DLMEND" run -- "${PYTHON[@]}" || fail "exit $?: $(tail run.err)"
  diff bare.out run.out
  if advises_a_variable log; then advised log "${PYTHON[@]}"; fi
  echo "runs on the CPU with $(grep -c '^mapped' mended.out) mapped files, as alone"
}

# CANN and the driver are not to be had, so these are stand-ins: they export what the wheel imports.
torch_npu_at() {
  local prefix=$1 site cann driver=/usr/local/Ascend/driver/lib64/driver
  shift
  fetch_torch
  pip_env torch-npu --no-deps torch-npu==2.5.1 pyyaml
  hide_vendors
  site=$(site_of torch-npu)
  cann=$prefix/ascend-toolkit/latest/lib64
  "$HERE/make_ascend_stand_ins" "$site/torch_npu" "$TORCH/torch/lib" "$prefix" /usr/local/Ascend
  # The package's Python side wants a device, so its extension is loaded as importlib would.
  python_in torch "import ctypes, os, torch; ctypes.CDLL('$(echo "$site"/torch_npu/_C.*.so)', os.RTLD_NOW)"
  repaired '' "$cann:$driver" 'lib(hccl|ascendcl).so: cannot open' "$@"
  # As under docker exec, from a script. The wheel on its path shows that this Python uses CANN.
  python_in torch "import ctypes, os, torch; ctypes.CDLL('$(echo "$site"/torch_npu/_C.*.so)', os.RTLD_NOW)
print(os.environ['ASCEND_OPP_PATH'], os.environ['LD_LIBRARY_PATH'])"
  # shellcheck disable=SC2016
  capture script PYTHONPATH="$site" TORCH_DEVICE_BACKEND_AUTOLOAD=0 "$@" "$DLMEND" run -- sh -c '"$@"; exit $?' sh "${PYTHON[@]}" || fail "$(cat script.err)"
  has "^$prefix/ascend-toolkit/latest/opp $cann:$driver" script.out
  diff <(grep "^mapped .*Ascend" fixed.out) <(grep "^mapped .*Ascend" script.out)
}
check_torch_npu_at_the_default_place() { torch_npu_at /usr/local/Ascend; }
check_torch_npu_at_a_custom_path() { torch_npu_at "$PWD/my/Ascend" ASCEND_CUSTOM_PATH="$PWD/my/Ascend"; }

# NVIDIA's real stub. The driver behind it is a stand-in.
check_driver_goes_ahead_of_the_stub() {
  fetch_cuda_stub
  hide_vendors
  stand_in_driver /usr/local/nvidia/lib64
  mkdir copied
  # Out of its stubs folder, so that only its content gives it away.
  cp "$STUB" copied/libcuda.so.1
  local program=(/usr/bin/python3 -c 'import ctypes; print(ctypes.CDLL("libcuda.so.1").cuInit(0))')
  capture bare LD_LIBRARY_PATH="$PWD/copied" "${program[@]}"
  has '^34$' bare.out
  capture mended LD_LIBRARY_PATH="$PWD/copied" "$DLMEND" run -- "${program[@]}"
  has '^100$' mended.out
  cat mended.err
}

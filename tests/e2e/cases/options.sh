# shellcheck shell=bash
# When a cure is called sure, and who is asked to make it. The libraries, the records and the package
# managers are stand-ins; tests/real runs the real ones.
# shellcheck source=tests/e2e/machines.sh
source "$KIT/machines.sh"

# diagnosed FILE EXPRESSION: about r, the result of `check --json`, and o, its options.
diagnosed() {
  capture mended "${AS_USER[@]}" "$DLMEND" check --json "$1"
  holds /usr/bin/python3 -c "import json
r = json.loads(open('mended.out').read().rsplit('exit', 1)[0])['results'][0]; o = r['options']
assert $2, r"
}
AS_USER=()
as_nobody() {
  grep -q 4294967295 /proc/self/uid_map || skip "needs a second user"
  AS_USER=(setpriv --reuid=65534 --regid=65534 "${1:---clear-groups}")
}
cuda_13() { gives "$SITE/nvidia/cu13/lib/libcudart.so.13" cudart 13; wheel nvidia_cuda_runtime 13.2.86 nvidia/cu13; }

case_part_of_a_cure_is_not_sure() {
  system_is debian 12
  uninstall libzbar
  wants app/libapp.so libzbar.so.0 libcuda.so.1 libapp-private.so
  diagnosed app/libapp.so "r['cure_is_guess'] and o[0]['leaves'] == ['libcuda.so.1', 'libapp-private.so']"
  diagnosed app/libapp.so "[f['install'] == r['cure'][0] for f in r['findings']] == [True, False, False]"
  log_json
  refused "$LOAD" open app/libapp.so
  assert_log 'records[-1]["cure_is_guess"] and not any(each["sure"] and not each["leaves"] for each in records[-1]["options"])'
  says 'does nothing about libcuda.so.1, libapp-private.so'
}

case_sudo_only_for_those_who_have_it() {
  system_is debian 12
  uninstall libGL
  wants app/libapp.so libGL.so.1
  has_program sudo
  as_nobody
  diagnosed app/libapp.so "not r['cure'] and o[0]['obstacles'] == ['no-root'] and 'sudo' not in o[0]['command']"
  as_nobody --groups="$(getent group sudo | cut -d: -f3)"
  diagnosed app/libapp.so "o[0]['sure'] and o[0]['needs_root'] and r['cure'][0].startswith('sudo apt-get')"
}

case_variant_is_never_sure() {
  system_is debian 12
  in_venv "$T/env"
  uninstall libGL
  wants "$SITE/cv2/cv2.so" libGL.so.1
  wheel opencv_python 4.11.0.86 cv2
  as_nobody
  diagnosed "$SITE/cv2/cv2.so" "not r['cure'] and ['loses-features', 'read-only'] in [each['obstacles'] for each in o]"
  chown -R 65534 env
  diagnosed "$SITE/cv2/cv2.so" "not o[0]['sure'] and r['cure_is_guess'] and o[0]['actions'][0]['verb'] == 'exchange'"
}

case_program_that_is_absent_is_not_advised() {
  in_venv "$T/env"
  wants "$SITE/pkg/_C.so" libcudart.so.12
  rmdir "$SITE/pip"
  echo 'include-system-site-packages = false' >>env/pyvenv.cfg
  diagnosed "$SITE/pkg/_C.so" "not r['cure'] and o[0]['obstacles'] == ['no-program']"
  has_program uv
  diagnosed "$SITE/pkg/_C.so" "r['cure'][0].startswith('uv pip install')"
}

case_project_is_changed_by_its_own_tool() {
  local tool
  in_venv "$T/work/.venv"
  wants "$SITE/pkg/_C.so" libcudart.so.12
  touch work/pyproject.toml
  for tool in uv poetry pdm; do
    has_program $tool
    touch work/$tool.lock
    diagnosed "$SITE/pkg/_C.so" "o[0]['sure'] and o[0]['actions'][0]['target'] == '$T/work' and r['cure'][0].startswith('$tool ')"
    rm work/$tool.lock
  done
}

case_name_of_a_sibling_is_never_made_up() {
  in_venv "$T/env"
  torch_for_cuda 2.6.0 libcudart.so.12 nvidia_cuda_runtime_cu12 12.4.127
  wants "$SITE/mxnet/libmxnet.so" libcudart.so.11.0
  wheel mxnet_cu112 1.9.1 mxnet
  diagnosed "$SITE/mxnet/libmxnet.so" "not o"
}

case_wheels_of_two_cuda_releases() {
  in_venv "$T/env"
  cuda_13
  wants "$SITE/pkg/_C.so" libcublas.so.12
  diagnosed "$SITE/pkg/_C.so" "o[0]['sure'] and r['cure'][0].endswith('install nvidia-cublas-cu12')"
  wheel nvidia_cudnn_cu13 9.1 nvidia/cu13
  wants "$SITE/pkg/_C.so" libcublas.so.12 libcudnn.so.8
  diagnosed "$SITE/pkg/_C.so" "not o"
}

case_no_toolkit_that_the_driver_cannot_run() {
  in_venv "$T/env"
  wants "$SITE/pkg/_C.so" libcublas.so.13
  kernel_driver 550.54.15
  cli 1 check "$SITE/pkg/_C.so"
  says 'CUDA 13 needs driver 580 or later'
  never_says 'pip install'
  kernel_driver 580.65.06
  diagnosed "$SITE/pkg/_C.so" "o[0]['sure']"
}

case_framework_stays_as_it_is() {
  in_venv "$T/env"
  torch_with 2.7.1 c10
  built_on_torch vllm 0.8.0 _ZN2at4_ops4gone4callEv 'Requires-Dist: torch==2.6.0'
  diagnosed "$EXT" "r['cure_is_guess'] and r['cure'][0].endswith(\"'vllm>0.8.0' torch==2.7.1\")"
  mv "$SITE"/torch-2.7.1{,+rocm6.3}.dist-info
  diagnosed "$EXT" "all('torch==' not in each['command'] for each in o)"
  diagnosed "$EXT" "r['cure'][0].endswith('--no-binary vllm vllm==0.8.0')"
}

case_companion_of_each_torch() {
  local row torch name wanted
  in_venv "$T/env"
  for row in '2.9.0 torchcodec >=0.8,<0.10' '2.15.0 torchaudio >=2.11' '2.15.0 torchvision >=0.29' '2.6.0+cpu torch_npu ==2.6.*'; do
    read -r torch name wanted <<<"$row"
    rm -rf "$SITE"/torch*
    torch_with "$torch" c10
    built_on_torch "$name" 0.2.0 _ZN2at4_ops4gone4callEv
    diagnosed "$EXT" "o[0]['sure'] and o[0]['actions'][0]['specifications'] == ['${name/_/-}$wanted', 'torch==${torch%+*}']"
  done
  mv "$SITE"/torch-2.{6.0+cpu,16.0}.dist-info
  diagnosed "$EXT" "not any(each['sure'] for each in o)"
}

case_conda_pins_by_condas_rules() {
  activate "$T/env"
  gives "$PREFIX/lib/libhdf5.so.310" H5_parallel 1
  uses "$PREFIX/lib/libsim.so" entry H5_parallel "$PREFIX/lib/libhdf5.so.310" "$(rpath "$PREFIX/lib")"
  gives "$PREFIX/lib/libhdf5.so.310" H5_serial 1
  record hdf5 1.14.3 nompi_h0 lib/libhdf5.so.310
  record sim 1.0 h0 lib/libsim.so 'hdf5 >=1.14 mpi_openmpi_*'
  sed -i 's|^{|{"channel": "https://example.org/lab/linux-64", |' "$PREFIX"/conda-meta/sim-*
  diagnosed "$PREFIX/lib/libsim.so" "r['cure'][0].endswith(\"-c https://example.org/lab 'hdf5 >=1.14 mpi_openmpi_*'\")"
  uninstall libcrypto
  wants "$PREFIX/lib/libold.so" libcrypto.so.1.0.0
  gives "$PREFIX/lib/libcrypto.so.1.1" crypto 1
  record openssl 1.1.1w h0 lib/libcrypto.so.1.1
  record old 1.0 h0 lib/libold.so openssl
  diagnosed "$PREFIX/lib/libold.so" "r['cure'][0].endswith('openssl=1.0')"
}

case_guess_has_a_command_of_its_own() {
  system_is rocky 9.6 ID_LIKE=rhel
  uninstall libGL libpcre.so
  wants app/libapp.so libpcre.so.3 libGL.so.1
  diagnosed app/libapp.so "r['cure_is_guess'] and [a['specifications'] for a in o[0]['actions']] == [['libGL.so.1()(64bit)'], ['libpcre.so.3()(64bit)']]"
  system_is opensuse-leap 15.6
  wants app/libapp.so libGL.so
  diagnosed app/libapp.so "not o"
}

case_near_name_serves_a_dlopen() {
  local pair
  uninstall libaio
  for pair in 'libaio.so.1 libaio.so.1t64' 'libaio.so.1t64 libaio.so.1'; do
    rm -f "$SYSTEM"/libaio*
    gives "$SYSTEM/${pair% *}" io 7
    mended "$LOAD" open "${pair#* }" call io
    holds grep -q '^io = 7' mended.out
  done
}

case_near_name_of_a_dependency_gets_a_link() {
  local command
  system_is debian 12
  uninstall libaio
  gives "$SYSTEM/libaio.so.1t64" wanted 7
  wants app/libapp.so libaio.so.1
  refused "$LOAD" open "$T/app/libapp.so"
  command=$(sed -n 's/.*to cure it: //p' mended.err)
  mended sh -c "$command"' && "$@"' sh "$LOAD" open "$T/app/libapp.so" call entry
  holds grep -q '^entry = 7' mended.out
}

case_unversioned_library_with_every_symbol_gets_a_link() {
  wants app/libapp.so libvendor.so.2
  gives app/libvendor.so other 7
  cli 1 check app/libapp.so
  never_says 'ln -s'
  gives app/libvendor.so wanted 7
  diagnosed "$T/app/libapp.so" "r['cure_is_guess'] and any(each['actions'][0]['kind'] == 'link' for each in o)"
}

case_owner_is_named_where_no_manager_knows() {
  uses library/stats2/libs/stats2.so entry gone_function
  script library/stats2/Meta/package.rds ''
  cli 1 check "$T/library/stats2/libs/stats2.so"
  says 'install.packages\("stats2", type = "source"\)'
  uses host.so entry gone_function
  touch mounted.so
  mount --bind host.so mounted.so
  cli 1 check "$T/mounted.so"
  says 'is mounted from the host'
}

case_stub_shows_in_json() {
  gives stubs/libcuda.so.1 cuInit 34
  uses libapp.so entry cuInit stubs/libcuda.so.1 "$(rpath "$T/stubs")"
  cli 1 check --strict --json ./libapp.so
  says '"passes": false'
  diagnosed ./libapp.so "r['passes'] and r['stubs'] == ['$T/stubs/libcuda.so.1']"
}

case_each_element_of_an_lsf_array_hears() {
  local index
  wants app/libapp.so libunheard.so.4
  for index in 1 2; do
    with LSB_JOBID=7 LSB_JOBINDEX=$index
    refused "$LOAD" open "$T/app/libapp.so"
    says 'cannot repair'
  done
}

case_cann_of_a_conda_environment_that_is_not_activated() {
  conda "$T/env"
  needs_from "$T/env/Ascend/cann/lib64" libascendcl.so
  wants "$SITE/pkg/_C.so" libhccl.so
  cli 1 check "$SITE/pkg/_C.so"
  says 'ops package'
}

# A wheel at $SITE whose bundled library has been deleted.
damaged_zmq() {
  gives "$SITE/zmq.libs/libsodium.so.26" sodium 1
  uses "$SITE/zmq/_zmq.abi3.so" entry sodium "$SITE/zmq.libs/libsodium.so.26" "$(runpath "$SITE/zmq.libs")"
  wheel zmq 26.2 'zmq zmq.libs'
  rm "$SITE/zmq.libs/libsodium.so.26"
}

case_a_folder_that_is_not_the_interpreters_own_is_named_to_pip() {
  for SITE in "$T/target" "$T/prefix/lib/python$PYTHON_VERSION/site-packages"; do
    damaged_zmq
    diagnosed "$SITE/zmq/_zmq.abi3.so" "'--target $SITE/' in o[0]['command']"
  done
}

case_a_package_that_root_put_into_a_users_site() {
  venv "$T/env"
  damaged_zmq
  as_nobody
  chown 65534 "$SITE"
  diagnosed "$SITE/zmq/_zmq.abi3.so" "not r['cure'] and 'read-only' in o[0]['obstacles']"
}

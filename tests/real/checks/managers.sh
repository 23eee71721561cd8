# shellcheck shell=bash
# Each kind of command, on the real package manager: its dry run, the command, and then the job.

CUDART='import ctypes; ctypes.CDLL("libcudart.so.12")'
YAML='import yaml._yaml'

# with_python_tool NAME [REQUIREMENT...]
with_python_tool() {
  pip_env "$1" "$@"
  mkdir -p tools
  ln -sf "$CACHE/$1/bin/$1" tools/
  export PATH=$PWD/tools:/usr/bin:/bin UV_LINK_MODE=copy UV_PYTHON=/usr/bin/python3
}
with_conda_tool() {
  conda_env conda-tools conda mamba pixi
  mkdir -p tools
  cp "$(command -v micromamba)" micromamba
  if [ "$1" = micromamba ]; then ln micromamba tools/; else ln -sf "$CACHE/conda-tools/bin/$1" tools/; fi
  export PATH=$PWD/tools:/usr/bin:/bin CONDA_PKGS_DIRS=$PWD/pkgs CONDA_CHANNELS=conda-forge PIXI_CACHE_DIR=$PWD/pixi-cache
  export {CONDA,MAMBA}_SSL_VERIFY=/etc/ssl/certs/ca-certificates.crt # mamba has a list of its own
}
quietly() { "$@" >setup.out 2>&1 || fail "$* fails: $(tail setup.out)"; }
project() {
  printf '%s\n' '[project]' 'name = "job"' 'version = "1"' "requires-python = \"==$PYTHON_VERSION.*\"" "dependencies = [$1]" \
    '[tool.poetry]' 'package-mode = false' >pyproject.toml
}

# cured_by MANAGER VERB COMMAND...: it fails, and works under dlmend after the option with that change.
cured_by() {
  local script
  rm -f log.jsonl
  ! DLMEND_JSON=$PWD/log.jsonl "$DLMEND" run -- "${@:3}" 2>failed.err || fail "it works without a cure"
  script=$(/usr/bin/python3 -c 'import json, shlex, sys
for option in [each for line in open("log.jsonl") for each in json.loads(line)["options"]]:
    if option["can_run"] and [sys.argv[1:]] == [[a.get("manager"), a.get("verb")] for a in option["actions"]]:
        print(*map(shlex.join, option["actions"][0]["dry_run"]), "# cure", option["command"], sep="\n")
        break' "$1" "$2")
  [ -n "$script" ] || fail "$1 is not asked to $2: $(cat failed.err)"
  grep -qF -- "${script#*# cure?}" failed.err || fail "the job's log lacks the command: $(cat failed.err)"
  quietly sh -ec "${script%# cure*}"
  ! "$DLMEND" run -- "${@:3}" 2>/dev/null || fail "the dry run has changed something"
  quietly sh -ec "${script#*# cure}"
  quietly "$DLMEND" run -- "${@:3}"
  echo "works after: ${script#*# cure?}"
}
damage() { local file; for file; do : >"$file"; done; }
without_gl() { uninstall libGL.so; hide_vendors; }

# wheels_are_cured_by MANAGER ENVIRONMENT: it has PyYAML and opencv-python.
wheels_are_cured_by() {
  cured_by "$1" add "$2/bin/python" -c "$CUDART"
  damage "$2"/lib/python3*/site-packages/yaml/_yaml*.so
  cured_by "${1% project}" restore "$2/bin/python" -c "$YAML"
  cured_by "$1" exchange "$2/bin/python" -c 'import cv2'
}
CUSPARSE_WHEELS=(nvidia-cusparse-cu12==12.5.4.2 nvidia-nvjitlink-cu12==12.0.76)
upgraded_by() {
  cured_by "$1" upgrade "$2/bin/python" -c \
    'import ctypes, nvidia.cusparse.lib as at; ctypes.CDLL(at.__path__[0] + "/libcusparse.so.12")'
}

check_pip() {
  quietly make_venv pyyaml opencv-python==4.11.0.86 "${CUSPARSE_WHEELS[@]}" markupsafe env
  without_gl
  wheels_are_cured_by pip env
  upgraded_by pip env
  # A wheel that claims to serve every processor, with a library for another.
  printf '\x15' | dd of="$(echo env/lib/python3*/site-packages/markupsafe/*.so)" bs=1 seek=18 conv=notrunc status=none
  sed -i 's/^Tag: .*/Tag: py3-none-any/' env/lib/python3*/site-packages/[Mm]arkup[Ss]afe-*/WHEEL
  cured_by pip build env/bin/python -c 'import markupsafe._speedups'
}

check_pip_with_a_target_folder() {
  quietly make_venv --no-deps --target "$PWD/deps" "${CUSPARSE_WHEELS[0]}" env
  hide_vendors
  PYTHONPATH=$PWD/deps cured_by pip add env/bin/python -c "import ctypes; ctypes.CDLL('$PWD/deps/nvidia/cusparse/lib/libcusparse.so.12')"
}

check_uv() {
  with_python_tool uv
  quietly uv venv env
  quietly uv pip install --python env pyyaml opencv-python==4.11.0.86 "${CUSPARSE_WHEELS[@]}"
  without_gl
  wheels_are_cured_by uv env
  upgraded_by uv env
}

check_uv_project() {
  with_python_tool uv
  project '"pyyaml", "opencv-python==4.11.0.86"'
  quietly uv sync
  without_gl
  wheels_are_cured_by 'uv project' .venv
  quietly uv sync
  quietly "$DLMEND" run -- .venv/bin/python -c "$CUDART; import cv2"
}

check_poetry() {
  with_python_tool poetry
  project '"pyyaml"'
  POETRY_VIRTUALENVS_IN_PROJECT=true quietly poetry install
  hide_vendors
  cured_by Poetry add .venv/bin/python -c "$CUDART"
  damage .venv/lib/python3*/site-packages/yaml/_yaml*.so
  cured_by pip restore .venv/bin/python -c "$YAML"
}

check_pdm() {
  with_python_tool pdm pdm==2.22.4 'hishel<0.2' 'unearth<0.18'
  project '"pyyaml"'
  quietly pdm install
  hide_vendors
  cured_by PDM add .venv/bin/python -c "$CUDART"
  damage .venv/lib/python3*/site-packages/yaml/_yaml*.so
  cured_by PDM restore .venv/bin/python -c "$YAML"
}

conda_packages_are_cured_by() {
  with_conda_tool "$1"
  quietly ./micromamba create -y -p "$PWD/env" zstd=1.5.7 libgomp=11
  echo 'void GOMP_teams4(void); int main(int count) { if (count > 1) GOMP_teams4(); }' |
    cc -w -x c - -o env/bin/teams -lgomp -Wl,-rpath,"$PWD/env/lib"
  uninstall libgomp
  hide_vendors
  damage env/lib/libzstd.so.1.5.7
  cured_by conda restore env/bin/zstd --version
  cured_by conda upgrade env/bin/teams
}
check_conda() { conda_packages_are_cured_by conda; }
check_mamba() { conda_packages_are_cured_by mamba; }
check_micromamba() { conda_packages_are_cured_by micromamba; }

check_pixi() {
  with_conda_tool pixi
  echo '{}' >names.json
  printf '%s\n' '[workspace]' 'channels = ["conda-forge"]' 'platforms = ["linux-64"]' \
    'conda-pypi-map = { conda-forge = "names.json" }' '[dependencies]' 'python = "3.12.*"' >pixi.toml
  quietly pixi install
  local python=.pixi/envs/default/bin/python
  uninstall libaio
  hide_vendors
  cured_by pixi add $python -c 'import ctypes; ctypes.CDLL("libaio.so.1")'
  cured_by pixi add $python -c "$CUDART"
  damage "$(readlink -f .pixi/envs/default/lib/libaio.so.1)"
  cured_by pixi restore $python -c 'import ctypes; ctypes.CDLL("libaio.so.1")'
}

# in_root COMMAND: the function cured_by and then COMMAND, inside root/.
in_root() {
  chroot root bash -ec "$(declare -f fail quietly cured_by); DLMEND=$DLMEND; cd /tmp; $1"
}
GOMP='python3 -c "import ctypes; ctypes.CDLL(\"libgomp.so.1\")"'

check_apt() {
  debian_root bookworm python3
  enter_root root-bookworm-python3
  in_root "quietly apt-get update; cured_by apt add $GOMP; rm /usr/lib/*/libgomp.so.1*; cured_by apt restore $GOMP"
}

# rpm_is_installed_by MANAGER ID: Debian's build of the manager, and a repository with one package.
# rpm_repository MANAGER SYSTEM: a root that takes itself for that system, with one RPM to install.
rpm_repository() {
  need rpmbuild
  debian_root bookworm python3
  enter_root root-bookworm-python3
  in_root "quietly apt-get update; DEBIAN_FRONTEND=noninteractive quietly apt-get install -y --no-install-recommends $1 createrepo-c"
  printf '%s\n' 'Name: libnuma' 'Version: 12' 'Release: 1' 'Summary: NUMA' 'License: GPL' 'AutoReq: no' '%description' \
    '%install' "install -D $(cc -print-file-name=libnuma.so.1) %{buildroot}/usr/lib/libnuma.so.1" '%files' /usr/lib/libnuma.so.1 >numa.spec
  quietly rpmbuild -bb --define "_topdir $PWD/rpm" --define "_rpmdir $PWD/root/repository" --define '_build_id_links none' numa.spec
  mkdir -p root/etc/{yum.repos.d,zypp/repos.d}
  printf '%s\n' '[local]' 'name=local' 'baseurl=file:///repository' 'gpgcheck=0' |
    tee root/etc/yum.repos.d/local.repo >root/etc/zypp/repos.d/local.repo
  rm root/etc/os-release
  printf 'ID=%s\nVERSION_ID=9\n' "$2" >root/etc/os-release
  in_root 'quietly createrepo_c /repository'
}
rpm_is_installed_by() { rpm_repository "$@"; in_root "cured_by $1 add ${GOMP/gomp/numa}"; }
check_dnf() { rpm_is_installed_by dnf rhel; }
check_zypper() { rpm_is_installed_by zypper sles; }

check_condas_own_match_specifications() {
  [ -x "$TREE/tests/unit_tests" ] || skip "needs a build tree with its unit tests"
  conda_env conda-tools conda mamba pixi
  conda_env shapes python=3.11 shapely 'libblas=*=*openblas'
  "$CACHE/conda-tools/bin/python" "$HERE/conda_verdicts.py" "$CACHE/conda-tools" "$CACHE/shapes" >verdicts
  VERDICTS=verdicts "$TREE/tests/unit_tests" '[matchspec]' | tail -n 60
}

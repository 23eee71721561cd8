# shellcheck shell=bash disable=SC2016
# A manager's step of `dlmend fix` is a transaction. pip, uv and conda are stand-ins; apt and dpkg are real.
# shellcheck source=tests/e2e/cases/fix.sh
source "$KIT/cases/fix.sh"

BACKUPS=/var/lib/dlmend/backups

# list_tree DIRECTORY: every path with its mode, and every file's checksum.
list_tree() { (cd "$1" && find . -printf '%p %m %l\n' -type f -exec sha256sum {} + | sort); }
assert_tree_is() { list_tree "$1" >actual.tree; holds diff "$2" actual.tree; }

# SEEDS=N runs N scenarios in each of these.
check_undo_property() {
  fixable
  need strace "$PYTHON"
  gives libcudart.so.12 cudart 1
  mkdir -p /etc/dlmend
  # Without capture, whose timeout is for one command.
  env -i "${SETTINGS[@]}" PYTHONDONTWRITEBYTECODE=1 "$PYTHON" "$KIT/transactions/undo_property.py" "$DLMEND" \
    "$T/libcudart.so.12" "$1" "${SEEDS:-30}" >property.out 2>property.err || fail "$(tail -n 35 property.err)"
  holds grep -q '"undone"' property.out
  holds grep -q '"refused"' property.out
  head -n 1 property.out
}
case_undo_is_exact_or_refuses_for_first_seeds() { check_undo_property "${FIRST_SEED:-1}"; }
case_undo_is_exact_or_refuses_for_later_seeds() { check_undo_property $((${FIRST_SEED:-1} + 100000)); }

# ---- Environments ----

case_package_from_another_terminal_moves_to_the_backup() {
  environment_with_a_pip 'cp -r '"$T"'/other/. '"$T"'/env/lib/python3*/site-packages/'
  SITE=$T/other package mine 'local = True'
  SITE=$T/other wheel mine 1.0 mine
  has_program apt-get
  list_tree env >before.tree
  cli 1 fix --yes -- "${JOB[@]}"
  assert_tree_is env before.tree
  holds grep -qx 'local = True' $BACKUPS/*"$SITE/mine/__init__.py"
}

# build_opencv_environment: opencv-python lacks libGL, and the stand-in pip has the headless wheel.
build_opencv_environment() {
  fixable
  uninstall libGL
  in_venv "$T/env"
  has_program apt-get
  gives "headless/cv2/cv2.so" entry 2
  SITE=$T/headless wheel opencv_python_headless 4.11.0.86 cv2
  wants "$SITE/cv2/cv2.so" libGL.so.1
  wheel opencv_python 4.11.0.86 cv2
  package pip
  cat >"$SITE/pip/__main__.py" <<END
import os, sys
if "download" in sys.argv: os.mkdir("$SITE/.dlmend-new")
elif "uninstall" in sys.argv: os.system("rm -r $SITE/cv2 $SITE/opencv_python-*")
elif "--dry-run" not in sys.argv: os.system("cp -r $T/headless/. $SITE")
END
  JOB=(python -c "import ctypes; ctypes.CDLL('$SITE/cv2/cv2.so')")
}

case_undo_restores_a_replaced_wheel_with_no_manager() {
  build_opencv_environment
  list_tree env >before.tree
  cli 0 fix --yes -- "${JOB[@]}"
  holds test -d "$SITE/opencv_python_headless-4.11.0.86.dist-info"
  mv "$SITE/pip" pip
  cli 0 fix --undo
  mv pip "$SITE/"
  assert_tree_is env before.tree
  nothing_is_left
}

# assert_exchange_is_a_choice OBSTACLE
assert_exchange_is_a_choice() {
  list_tree env >before.tree
  cli 1 fix --yes --json -- "${JOB[@]}"
  assert_json "[(o['sure'], o['obstacles']) for o in j['failures'][0]['options'] if not o['needs_root']] == [(False, ['loses-features', '$1'])]"
  assert_tree_is env before.tree
}

case_wheel_that_another_requires_is_not_replaced() {
  build_opencv_environment
  package cvzone
  wheel cvzone 2.0 cvzone 'Requires-Dist: opencv-python'
  assert_exchange_is_a_choice breaks-requirement
}

case_local_build_is_not_replaced() {
  build_opencv_environment
  echo '{"url": "file:///build/opencv.whl"}' >"$SITE/opencv_python-4.11.0.86.dist-info/direct_url.json"
  assert_exchange_is_a_choice replaces-local-build
}

case_undo_keeps_a_package_that_an_extra_of_a_later_one_needs() {
  environment_with_a_pip
  cli 0 fix --yes -- "${JOB[@]}"
  package trainer
  wheel trainer 1.0 trainer 'Requires-Dist: nvidia-cuda-runtime-cu12; extra == "cuda"'
  cli 1 fix --undo
  says trainer
  holds test -d "$RECORD"
}

case_undo_after_the_user_has_uninstalled_the_package() {
  environment_with_a_pip
  cli 0 fix --yes -- "${JOB[@]}"
  rm -r "$RECORD" "$SITE/nvidia/cuda_runtime"
  cli 0 fix --undo
  nothing_is_left
}

case_undo_by_root_restores_the_owner_of_directories() {
  grep -q 4294967295 /proc/self/uid_map || skip "needs a second user"
  build_opencv_environment
  chown -R 65534 env
  cli 0 fix --yes -- "${JOB[@]}"
  cli 0 fix --undo
  holds test -z "$(find env ! -type l ! -uid 65534)"
}

# add_uv_project MANIFEST_LINE...: env/ is the environment of a project whose manifest is a symlink.
add_uv_project() {
  mkdir shared
  printf '%s\n' "$@" >shared/pyproject.toml
  ln -s shared/pyproject.toml .
  touch uv.lock
  has_program uv
  script tools/uv '#!/bin/sh' "echo '# edited' >>$T/pyproject.toml"
  with UV_PROJECT_ENVIRONMENT="$T/env"
  list_tree shared >before.tree
}

case_undo_restores_the_target_of_a_symlinked_manifest() {
  build_opencv_environment
  add_uv_project '[project]' 'dependencies = ["opencv-python"]'
  cli 0 fix --yes -- "${JOB[@]}"
  holds grep -q edited shared/pyproject.toml
  cli 0 fix --undo
  assert_tree_is shared before.tree
}

case_package_in_two_lists_of_a_project_is_not_replaced() {
  build_opencv_environment
  add_uv_project '[project]' 'dependencies = ["opencv-python"]' '[dependency-groups]' 'dev = ["opencv-python"]'
  cli 1 fix --yes -- "${JOB[@]}"
  assert_tree_is shared before.tree
}

case_project_keeps_its_pin_of_a_missing_wheel() {
  environment_with_a_pip
  add_uv_project '[project]' 'dependencies = ["nvidia-cuda-runtime-cu12==12.4.127"]'
  cli 1 fix --dry-run --json -- "${JOB[@]}"
  assert_json "j['steps'][0]['commands'][0][-1] == 'nvidia-cuda-runtime-cu12==12.4.127'"
}

case_missing_library_of_a_project_goes_into_the_store() {
  local tool
  fixable
  in_venv "$T/work/.venv"
  gives wheel/nvidia/cuda_runtime/lib/libcudart.so.12 cudart 1
  package pip
  echo "import shutil, sys; shutil.copytree('$T/wheel', sys.argv[sys.argv.index('--target') + 1])" >"$SITE/pip/__main__.py"
  touch work/pyproject.toml
  for tool in uv poetry pdm; do
    has_program $tool
    touch work/$tool.lock
    list_tree work >before.tree
    cli 0 fix --yes -- python -c 'import ctypes; ctypes.CDLL("libcudart.so.12")'
    says "$tool .*add .*linux"
    assert_tree_is work before.tree
    cli 0 fix --undo
    rm work/$tool.lock
  done
}

case_bare_undo_does_not_skip_an_unreadable_step() {
  app_and_its_packages
  cp app other
  cli 0 fix --yes app
  cli 0 fix --yes other
  echo 'names = [' >>"$(echo $RULES/*-2.toml)"
  cli 1 fix --undo
  says "$RULES/.*-2.toml"
  works ./app
}

case_bare_undo_leaves_the_step_of_another_release() {
  app_and_its_packages
  cli 0 fix --yes app
  system_is debian 13
  cli 2 fix --undo
  system_is debian 12
  works ./app
}

# ---- The system's manager ----

# publish_magic [DEPENDS]: ./app needs libmagic1, which has a configuration file. dpkg's database is empty.
publish_magic() {
  fixable
  uninstall libmagic
  mount -t tmpfs none /var/lib/dpkg
  mkdir /var/lib/dpkg/{info,updates}
  touch /var/lib/dpkg/status
  gives libmagic1/usr/lib/libmagic.so.1 magic 7
  mkdir -p libmagic1/{etc,DEBIAN}
  echo '# default' >libmagic1/etc/magic
  echo /etc/magic >libmagic1/DEBIAN/conffiles
  runs app magic libmagic1/usr/lib/libmagic.so.1
  deb libmagic1 "${1:-}"
  RIGHT=7
}
is_installed() { [ "$(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null)" = installed ]; }

case_undo_purges_a_new_package() {
  publish_magic
  cli 0 fix --yes -- ./app
  holds is_installed libmagic1
  cli 0 fix --undo
  holds test -z "$(dpkg-query -W)" -a ! -e /etc/magic
}

case_undo_keeps_configuration_from_before_the_step() {
  publish_magic
  dpkg -i repository/libmagic1.deb >/dev/null
  dpkg -r libmagic1 >/dev/null
  cli 0 fix --yes -- ./app
  cli 0 fix --undo
  fails 127 ./app
  holds test -e /etc/magic
}

case_undo_keeps_configuration_that_was_edited_later() {
  publish_magic
  cli 0 fix --yes -- ./app
  echo edited >>/etc/magic
  cli 0 fix --undo
  fails 127 ./app
  holds grep -q edited /etc/magic
}

case_undo_keeps_a_package_that_a_later_one_needs() {
  publish_magic
  cli 0 fix --yes -- ./app
  deb tool libmagic1
  dpkg -i repository/tool.deb >/dev/null
  cli 1 fix --undo
  holds is_installed libmagic1
  works ./app
}

case_system_package_is_not_upgraded() {
  publish_magic 'base (>= 1.0)'
  deb base
  sed -i 's/^Version: .*/Version: 0.9/' base/DEBIAN/control
  dpkg-deb -b base old.deb >/dev/null
  dpkg -i old.deb >/dev/null
  cli 0 fix --yes -- ./app
  holds test "$(dpkg-query -W -f '${Package} ${Version}')" = 'base 0.9'
  works ./app
}

case_dead_source_blocks_neither_the_step_nor_the_printed_line() {
  local line
  publish_magic
  echo "deb [trusted=yes] copy:$T/absent ./" >>apt/sources.list
  cli 0 fix --yes -- ./app
  holds is_installed libmagic1
  cli 0 fix --undo
  cli 1 check app
  line=$(grep -o 'apt-get update.*' mended.err)
  capture pasted sh -c "$line"
  holds is_installed libmagic1
}

# ---- Steps in rule format 1, which recorded a manager's inverse commands ----

# install_released_step NAME: the rule, with /opt/released as this case's directory.
install_released_step() {
  mkdir -p $RULES
  sed "s|/opt/released|$T|g; s|python3.11|python$PYTHON_VERSION|g; s|x86_64|$ARCH|" "$WORK/released/steps/$1.toml" >$RULES/0-1.toml
}
install_cudart_wheel() {
  gives "$SITE/nvidia/cuda_runtime/lib/libcudart.so.12" cudart 1
  wheel nvidia_cuda_runtime_cu12 12.4.127 nvidia
}

case_released_pip_step_is_undone_unless_a_later_package_needs_it() {
  fixable
  in_venv "$T/env"
  package pip
  echo "import os; os.system('rm -r $SITE/nvidia*')" >"$SITE/pip/__main__.py"
  list_tree env >before.tree
  install_cudart_wheel
  install_released_step pip
  package later
  wheel later 1.0 later 'Requires-Dist: nvidia-cuda-runtime-cu12'
  touch -d '1 minute' "$SITE"/later-*/RECORD
  cli 1 fix --undo
  rm -r "$SITE"/later*
  cli 0 fix --undo
  assert_tree_is env before.tree
  nothing_is_left
}

# `uv remove` also uninstalls every extra.
case_released_uv_step_removes_only_its_own_package() {
  fixable
  in_venv "$T/work/.venv"
  package extra
  wheel extra 1.0 extra
  echo 'dependencies = []' >work/pyproject.toml
  list_tree work >before.tree
  install_cudart_wheel
  echo 'dependencies = ["nvidia-cuda-runtime-cu12"]' >work/pyproject.toml
  has_program uv
  script tools/uv '#!/bin/sh' "rm -r $SITE/nvidia* $SITE/extra*; echo 'dependencies = []' >$T/work/pyproject.toml"
  install_released_step uv-project
  cli 0 fix --undo
  assert_tree_is work before.tree
}

case_released_apt_step_keeps_the_configuration() {
  publish_magic
  dpkg -i repository/libmagic1.deb >/dev/null
  install_released_step apt
  cli 0 fix --undo
  fails 127 ./app
  holds test -e /etc/magic
}

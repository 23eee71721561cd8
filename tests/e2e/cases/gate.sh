# shellcheck shell=bash
# `dlmend check DIR` as an image's gate, where a wheel's record shows what its files alone do not.
# shellcheck source=tests/e2e/machines.sh
source "$KIT/machines.sh"

# An environment with a wheel of two extensions, one of which needs a bundled library.
imaging() {
  venv "$T/env"
  gives "$SITE/imaging.libs/libtiff-0a.so.6" tiff 1
  uses "$SITE/imaging/_core.abi3.so" PyInit__core tiff "$SITE/imaging.libs/libtiff-0a.so.6" "$(runpath "$SITE/imaging.libs")"
  gives "$SITE/imaging/_math.abi3.so" PyInit__math 1
  wheel imaging 10.4 'imaging imaging.libs'
}

case_a_listed_library_that_is_gone_or_damaged() {
  imaging
  cli 0 check env
  truncate -s 100 "$SITE/imaging.libs/libtiff-0a.so.6"
  cli 1 check env
  says 'imaging==10.4'
  rm "$SITE/imaging.libs/libtiff-0a.so.6"
  cli 1 check env
  says 'imaging==10.4'
}

case_a_wheel_for_another_processor() {
  imaging
  local module
  for module in "$SITE"/imaging/*.so; do printf '\025\000' | dd of="$module" bs=1 seek=18 conv=notrunc status=none; done
  cli 1 check env
}

case_it_says_what_it_cannot_check() {
  venv "$T/env"
  package pure 'import ctypes'
  wheel pure 1.0 pure
  cli 0 check env
  says 'not checked: libraries that Python code opens by name'
}

case_none_of_a_librarys_builds_loads() {
  imaging
  wants "$SITE/imaging/libcodec6.so" libavacme.so.6
  wants "$SITE/imaging/libcodec7.so" libavacme.so.7
  wheel imaging 10.4 'imaging imaging.libs'
  cli 1 check env
  gives "$SITE/imaging.libs/libavacme.so.5" av 5
  uses "$SITE/imaging/libcodec5.so" entry av "$SITE/imaging.libs/libavacme.so.5" "$(runpath "$SITE/imaging.libs")"
  cli 0 check env
}

case_an_empty_library_is_one_cause() {
  gives tree/liba.so.1 a 1
  uses tree/libb.so b a tree/liba.so.1 "$(runpath "$T/tree")"
  : >tree/liba.so.1
  cli 1 check tree
  holds test "$(grep -c '^error' mended.out)" = 1
}

case_stable_abi_modules_outside_site_packages() {
  local suffix
  for suffix in abi3 abi3t "abi3-$ARCH-linux-gnu"; do uses "tree/_core.$suffix.so" PyInit__core PyModuleDef_Init; done
  cli 0 check tree
  : >tree/_core.abi3t.so
  cli 1 check tree
}

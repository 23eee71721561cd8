# shellcheck shell=bash
# Places that no vendor's map names, and copies that hide under another name or behind a bad one.
# shellcheck source=tests/e2e/machines.sh
source "$KIT/machines.sh"

case_beside_the_requiring_library() {
  local folder
  for folder in libexec libexec/lib lib64; do
    gives "app/$folder/libcore.so.1" core 1
    uses app/libexec/plugin.so entry core "app/$folder/libcore.so.1"
    repaired "$T/app/$folder" "$LOAD" open "$T/app/libexec/plugin.so" call entry
    rm "app/$folder/libcore.so.1"
  done
}

case_programs_own_tree_serves_its_start() {
  native
  gives app/lib/libllama.so.0 llama 1
  runs app/bin/server llama app/lib/libllama.so.0
  ln -s app/bin/server server
  VIA=run repaired "$T/app/lib" ./server
}

case_tree_next_to_the_systems_lib() {
  own_root
  gives /app/libllama.so.0 llama 1
  runs /app/server llama /app/libllama.so.0
  VIA=run repaired /app /app/server
}

case_tree_does_not_answer_a_probe() {
  gives app/libextra.so extra 1
  opens app/libhost.so host libextra.so extra
  refused "$LOAD" open "$T/app/libhost.so" call host
}

case_tree_that_anyone_can_write() {
  gives app/libcore.so.1 core 1
  uses app/plugin.so entry core app/libcore.so.1
  chmod 1777 app
  refused "$LOAD" open "$T/app/plugin.so"
  says world-writable
}

case_tree_with_another_users_file() {
  gives app/libcore.so.1 core 1
  uses app/plugin.so entry core app/libcore.so.1
  chown 12345 app/libcore.so.1 2>/dev/null || skip "needs a second user"
  refused "$LOAD" open "$T/app/plugin.so"
  says 'another user owns'
  chown 12345 app/plugin.so
  repaired "$T/app" "$LOAD" open "$T/app/plugin.so" call entry
}

case_usr_local_comes_last() {
  gives /usr/local/lib/libcufft.so.11 fft 1
  repaired /usr/local/lib "$LOAD" open libcufft.so.11 call fft
  gives /usr/local/cuda/lib64/libcufft.so.11 fft 2
  repaired /usr/local/cuda/lib64 "$LOAD" open libcufft.so.11 call fft
}

case_activated_environment_comes_before_a_default_root() {
  venv "$T/env"
  gives "$SITE/nvidia/cublas/lib/libcublas.so.12" blas 3
  gives "$SITE/nvidia/cufft/lib/libcufft.so.11" fft 3
  gives /usr/local/cuda/lib64/libcublas.so.12 blas 4
  gives /usr/local/cuda/lib64/libcufft.so.11 fft 4
  gives part/lib64/libcublas.so.12 blas 9
  uses libext.so entry blas /usr/local/cuda/lib64/lib{cublas.so.12,cufft.so.11}
  with VIRTUAL_ENV="$T/env" CUDA_HOME="$T/part"
  repaired "$SITE/nvidia/cublas/lib:$SITE/nvidia/cufft/lib" "$LOAD" open "$T/libext.so" call entry
}

case_root_with_braces_names_the_install_to_export() {
  gives a/lib/libacme.so.1 acme 1
  gives b/lib/libacme.so.1 acme 2
  printf '%s\n' '[family.acme]' 'libraries = ["libacme*"]' 'roots = ["${ACME_HOME}"]' 'dirs = ["lib"]' 'export = true' \
    'variables = { ACME_HOME = "{root}", ACME_DATA = "{root}/data" }' >map.toml
  with DLMEND_CONFIG="$T/map.toml" ACME_HOME="$T/a" LD_LIBRARY_PATH="$T/b/lib"
  cli 0 env
  says "ACME_DATA=$T/a/data"
}

case_link_that_was_never_made() {
  SONAME=libdb.so.0 gives libs/libdb.so.0.9.1 db 9
  SONAME=libdb.so.0 gives libs/libdb.so.0.10.1 db 10
  SONAME=libdb.so.0 gives libs/libdb.so.0.11.bak db 11
  uses libext.so entry db libs/libdb.so.0.9.1
  mkdir links && ln -s "$T/libs/libdb.so.0.10.1" links/libdb.so.0
  with LD_LIBRARY_PATH="$T/libs"
  repaired "$T/links" "$LOAD" open "$T/libext.so" call entry
  advice_works "$LOAD" open "$T/libext.so" call entry
}

case_link_that_leads_to_an_old_file() {
  SONAME=libdb.so.0 gives libs/libdb.so.0.8.6 db_open 32
  SONAME=libdb.so.0 gives libs/libdb.so.3.54.1 db_deserialize 54
  ln -s libdb.so.0.8.6 libs/libdb.so.0
  uses libext.so entry db_deserialize libs/libdb.so.3.54.1 "$(runpath "$T/libs")"
  mkdir links && ln -s "$T/libs/libdb.so.3.54.1" links/libdb.so.0
  repaired "$T/links" "$LOAD" open "$T/libext.so" call entry
}

case_first_copy_needs_a_newer_glibc() {
  gives .link/libc.so.6 future 1 -nostdlib "$(version GLIBC_2.99)"
  uses host/libdraw.so.1 draw future -nostdlib .link/libc.so.6
  gives image/libdraw.so.1 draw 2
  with LD_LIBRARY_PATH="$T/host:$T/image"
  repaired "$T/image" "$LOAD" open libdraw.so.1 call draw
  glibc 'GLIBC_2.99'
}

case_first_copy_brings_in_one_that_needs_a_newer_glibc() {
  gives .link/libc.so.6 future 1 -nostdlib "$(version GLIBC_2.99)"
  uses host/libdispatch.so.0 dispatch future -nostdlib .link/libc.so.6
  uses host/libdraw.so.1 draw dispatch host/libdispatch.so.0
  gives image/libdraw.so.1 draw 2
  with LD_LIBRARY_PATH="$T/host:$T/image"
  repaired "$T/image" "$LOAD" open libdraw.so.1 call draw
}

case_first_copy_is_of_another_release_than_its_loaded_sibling() {
  gives new/libcrypt-base.so.3 base_2 2
  uses new/libcrypt-net.so.3 net base_2 new/libcrypt-base.so.3
  gives old/libcrypt-base.so.3 base_1 1
  uses old/libcrypt-net.so.3 net base_1 old/libcrypt-base.so.3
  with LD_LIBRARY_PATH="$T/new:$T/old"
  repaired "$T/old" "$LOAD" open "$T/old/libcrypt-base.so.3" open libcrypt-net.so.3 call net
}

case_linux_driver_under_wsl() {
  native
  private_usr
  SONAME=libcuda.so.1 gives "$SYSTEM/libcuda.so.535.183.01" cuInit -100
  ln -s libcuda.so.535.183.01 "$SYSTEM/libcuda.so.1"
  gives /usr/lib/wsl/lib/libcuda.so.1 cuInit 1
  VIA=run repaired /usr/lib/wsl/lib "$LOAD" open libcuda.so.1 call cuInit
}

case_site_defaults_in_the_map() {
  broken_torch_npu
  printf '[settings]\nmode = "report"\nlog = "off"\njson = "%s/site.jsonl"\n' "$T" >site.toml
  with DLMEND_CONFIG="$T/site.toml"
  untouched 0 "$LOAD" probe "$EXT"
  holds grep -q would-repair site.jsonl
  with DLMEND_MODE=repair DLMEND_LOG=stderr
  repaired $DRIVER "$LOAD" open "$EXT"
  says $DRIVER
}

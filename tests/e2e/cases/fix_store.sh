# shellcheck shell=bash disable=SC2016
# The store of `dlmend fix`: file redirection for its libraries, and what may be downloaded into it.
# shellcheck source=tests/e2e/cases/fix.sh
source "$KIT/cases/fix.sh"

# ---- File redirection ----
# These cases write the entry and its rule themselves, so they also run on other targets.

ROOT=$T/store/1/root
READ_FILE='#include <dirent.h>
  #include <errno.h>
  #include <fcntl.h>
  #include <glob.h>
  #include <stdlib.h>
  #include <sys/stat.h>
  #include <unistd.h>
  static int read_file(const char* path) {
    int value = -1; FILE* file = fopen(path, "r");
    if (file) fscanf(file, "%d", &value), fclose(file);
    return value; }'

write_file() { mkdir -p "$(dirname "$1")"; echo "$2" >"$1"; }

# write_store_rule PROGRAM [ID]: a rule of the first release's format, with a variable, for libacme.so.3.
write_store_rule() {
  local id=${2:-1} system="debian 12 $ARCH" hash=$((0xcbf29ce484222325)) byte
  printf '%s\n' ID=debian VERSION_ID=12 >/etc/os-release
  for byte in $(printf '%s\n%s' "$system" "$T/$1" | od -An -v -tu1); do hash=$(((hash ^ byte) * 0x100000001b3)); done
  mkdir -p $RULES
  printf '%s\n' 'format = "1"' "id = \"$id\"" "system = \"$system\"" "owner = \"$T/$1\"" "entry = \"$T/store/$id\"" \
    'names = ["*"]' "directories = [\"$T/store/$id/root/usr/lib\"]" 'variables = ["MAGIC=/nonexistent"]' \
    'stands_in_for = ["libacme.so.3", "libother.so.1"]' >"$RULES/$(printf %016x $hash)-$id.toml"
}

# build_dlopen_program STATEMENTS: ./app opens libacme.so.3, calls its acme(), and then runs STATEMENTS.
build_dlopen_program() {
  program app "$READ_FILE
    static int call(void* library) { if (!library) puts(dlerror()), exit(1); return ((int (*)(void))dlsym(library, \"acme\"))(); }
    int main(void) { void* library = dlopen(\"libacme.so.3\", RTLD_LAZY); printf(\"%d\\n\", call(library)); ${1:-}; return 0; }"
  write_store_rule app
}

# assert_output EXPECTED COMMAND...: under the shim it prints EXPECTED, and exits 0.
assert_output() {
  VERDICTS=1
  mended "${@:2}"
  [ "$(xargs <mended.out)" = "$1 exit 0" ] || fail "expected '$1': $(cat mended.out mended.err)"
}

# acme() returns ten times the value that the constructor read, plus the value that it reads itself.
build_library_with_data() {
  write_file "$ROOT/opt/acme/value" 7
  lib "$ROOT/usr/lib/libacme.so.3" "$READ_FILE
    static int initial; __attribute__((constructor)) static void initialize(void) { initial = read_file(\"/opt/acme/value\"); }
    int acme(void) { return 10 * initial + read_file(\"/opt/acme/value\"); }" "$@"
}

case_redirects_only_the_library_after_dlopen() {
  local flags
  build_dlopen_program 'printf("%d %d\n", read_file("/opt/acme/value"), getenv("MAGIC") != 0)'
  for flags in -Wl,-z,lazy -Wl,-z,now,-z,relro -fno-plt -D_FILE_OFFSET_BITS=64; do
    build_library_with_data $flags
    assert_output '77 -1 0' "$T/app"
  done
}

case_redirects_only_the_library_at_startup() {
  native
  build_library_with_data -Wl,-z,now
  program app "$READ_FILE
    int acme(void); int main(void) { printf(\"%d %d\\n\", acme(), read_file(\"/opt/acme/value\")); fflush(0);
      return system(\"env | grep -e ^MAGIC -e store/1\") == 0; }" "$ROOT/usr/lib/libacme.so.3"
  write_store_rule app
  assert_output '77 -1' sh -c "$T/app"
  VIA=run assert_output '77 -1' "$T/app"
}

case_system_file_has_priority() {
  build_library_with_data
  build_dlopen_program
  write_file /opt/acme/value 3
  assert_output 33 "$T/app"
}

case_redirects_library_that_is_loaded_again() {
  build_library_with_data
  build_dlopen_program 'dlclose(library); printf("%d\n", call(dlopen("libacme.so.3", RTLD_NOW)))'
  assert_output '77 77' "$T/app"
}

case_redirects_library_without_startup_files() {
  write_file "$ROOT/opt/acme/value" 7
  lib "$ROOT/usr/lib/libacme.so.3" "$READ_FILE int acme(void) { return read_file(\"/opt/acme/value\"); }" -nostartfiles
  build_dlopen_program
  assert_output 7 "$T/app"
}

case_redirects_copy_only_with_same_build_id() {
  build_library_with_data -Wl,--build-id=0x11111111
  cp "$ROOT/usr/lib/libacme.so.3" other_build.so
  build_library_with_data -Wl,--build-id=0x22222222
  cp "$ROOT/usr/lib/libacme.so.3" copy.so
  build_dlopen_program 'dlclose(library); printf("%d\n", call(dlopen("./copy.so", RTLD_NOW)));
    printf("%d\n", call(dlopen("./other_build.so", RTLD_NOW)))'
  assert_output '77 77 -11' "$T/app"
}

case_each_library_reads_its_own_entry() {
  build_library_with_data
  build_dlopen_program 'printf("%d\n", call(dlopen("libother.so.1", RTLD_NOW))); printf("%d\n", call(library))'
  write_file store/2/root/opt/acme/value 5
  lib store/2/root/usr/lib/libother.so.1 "$READ_FILE int acme(void) { return read_file(\"/opt/acme/value\"); }"
  write_store_rule app 2
  assert_output '77 5 77' "$T/app"
}

case_redirects_each_file_function() {
  write_file "$ROOT/opt/acme/value" 7
  ln -s value "$ROOT/opt/acme/link"
  lib "$ROOT/usr/lib/libacme.so.3" "$READ_FILE"'
    static const char path[] = "/opt/acme/value"; FILE* (*open_stream)(const char*, const char*) = fopen;
    int acme(void) { struct stat status; char buffer[4096]; volatile int flags = O_RDONLY; errno = 0;
      return (open(path, flags) >= 0) + (openat(AT_FDCWD, path, flags) >= 0) + !stat(path, &status) + !lstat(path, &status) +
        !fstatat(AT_FDCWD, path, &status, 0) + !access(path, R_OK) + (open_stream(path, "r") != 0) + (errno == 0) +
        (readlink("/opt/acme/link", buffer, sizeof buffer) == 5) + (realpath(path, buffer) != 0) + (opendir("/opt/acme") != 0); }' \
    -O2 -D_FORTIFY_SOURCE=2
  build_dlopen_program
  assert_output 11 "$T/app"
}

case_library_cannot_write_to_entry() {
  write_file "$ROOT/opt/acme/value" 7
  lib "$ROOT/usr/lib/libacme.so.3" "$READ_FILE"'
    int acme(void) { const char* path = "/opt/acme/value";
      return !fopen(path, "w") + !fopen(path, "r+") + (open(path, O_WRONLY) < 0) + (access(path, W_OK) < 0) + read_file(path); }'
  build_dlopen_program
  assert_output 11 "$T/app"
}

# As /usr/share/glvnd/egl_vendor.d, with a vendor's driver in the system and Mesa's in the store.
case_directory_lists_files_of_system_and_entry() {
  write_file /opt/vendors/10_vendor 1
  write_file /opt/vendors/90_both 2
  write_file "$ROOT/opt/vendors/90_both" 3
  write_file "$ROOT/opt/vendors/50_mesa" 4
  lib "$ROOT/usr/lib/libacme.so.3" "$READ_FILE"'
    static int read_entry(const char* name) { char path[300]; sprintf(path, "/opt/vendors/%s", name); return read_file(path); }
    int acme(void) {
      struct dirent **entries, *entry; glob_t matches; int sum = 0;
      int count = scandir("/opt/vendors", &entries, 0, alphasort);
      for (int i = 2; i < count; ++i) printf("%d", read_entry(entries[i]->d_name));
      glob("/opt/vendors/*", 0, 0, &matches);
      for (int i = 0; i < matches.gl_pathc; ++i) printf(i ? "%d" : " %d", read_file(matches.gl_pathv[i]));
      DIR* directory = opendir("/opt/vendors");
      for (int pass = 0; pass < 2; ++pass, rewinddir(directory))
        while ((entry = readdir(directory))) if (*entry->d_name != 46) sum += count = read_entry(entry->d_name);
      printf(" %d ", count); closedir(directory); return sum; }'
  build_dlopen_program
  assert_output '142 142 4 14' "$T/app"
}

# As std::filesystem::directory_iterator.
case_directory_descriptor_reaches_files_of_entry() {
  write_file /opt/vendors/vendor 1
  write_file "$ROOT/opt/vendors/mesa" 20
  lib "$ROOT/usr/lib/libacme.so.3" "$READ_FILE"'
    int acme(void) {
      DIR* directory = fdopendir(open("/opt/vendors", O_RDONLY)); struct dirent* entry; int sum = 0, value;
      while ((entry = readdir(directory)))
        if (fscanf(fdopen(openat(dirfd(directory), entry->d_name, O_RDONLY), "r"), "%d", &value) == 1) sum += value;
      return sum; }'
  build_dlopen_program
  assert_output 21 "$T/app"
}

case_redirects_dlopen_of_plugin_by_absolute_path() {
  write_file "$ROOT/opt/acme/value" 7
  gives "$ROOT/usr/lib/libbase.so.1" base 30
  lib "$ROOT/opt/acme/plugin.so" "$READ_FILE int base(void); int plugin(void) { return base() + read_file(\"/opt/acme/value\"); }" \
    "$ROOT/usr/lib/libbase.so.1"
  opens "$ROOT/usr/lib/libacme.so.3" acme /opt/acme/plugin.so plugin
  build_dlopen_program 'printf("%d\n", dlopen("/opt/acme/plugin.so", RTLD_NOW) != 0)'
  assert_output '37 0' "$T/app"
}

# As with libstdc++'s ifstream or GLib's g_file_get_contents.
case_redirects_call_through_system_library_only_for_store() {
  native
  write_file "$ROOT/opt/acme/value" 7
  lib system/libhelper.so.1 "$READ_FILE int read_value(void) { return read_file(\"/opt/acme/value\"); }"
  uses "$ROOT/usr/lib/libacme.so.3" acme read_value system/libhelper.so.1
  with LD_LIBRARY_PATH="$T/system"
  build_dlopen_program 'printf("%d\n", ((int (*)(void))dlsym(library, "read_value"))())'
  assert_output '7 -1' "$T/app"
}

# The library returns the path of a font, which its caller opens.
case_fonts_are_configured_under_their_store_path() {
  fixable
  wants libplugin.so libacme.so.3
  gives libacme3/usr/lib/libacme.so.3 wanted 1
  write_file libacme3/usr/share/fonts/acme/font.ttf 7
  ln -s fonts/acme/font.ttf libacme3/usr/share/default.ttf
  deb libacme3
  cli 0 fix --yes libplugin.so
  holds test -f "$(sed 's/.*CDATA\[\(.*\)\]\].*/\1/' $STORE/1/root/etc/fonts/conf.d/*.conf)/acme/font.ttf"
  holds test ! -e $STORE/1/root/usr/share/fonts -a -f $STORE/1/root/usr/share/default.ttf
}

case_map_with_unpacked_table_is_accepted() {
  write_file /etc/dlmend/site.toml "$(printf '%s\n' '[unpacked.ACME_DATA]' 'paths = ["usr/share/acme"]' 'value = "{path}"' \
    '[family.acme]' 'libraries = ["libacme.so*"]' 'roots = ["/opt/acme"]')"
  gives /opt/acme/libacme.so.3 acme 7
  repaired /opt/acme "$LOAD" open libacme.so.3 call acme
}

# ---- What may be downloaded ----

# build_metis_program [LINKER-FLAG]: ./app needs libmetis.so.5, which only the repository has.
build_metis_program() {
  [ -d libmetis5 ] || { fixable; uninstall libmetis; gives libmetis5/usr/lib/libmetis.so.5 total 3; deb libmetis5; }
  runs app total libmetis5/usr/lib/libmetis.so.5 "$@"
}

case_search_path_that_names_abi_variant_blocks_every_package() {
  local directory
  for directory in metis-5.1.0-int64/lib int64/metis/5.1/lib petsc-3.20-int64/lib metis-5.1.0-q7mzxkb/lib; do
    build_metis_program "$(runpath "/opt/apps/$directory")"
    cli 1 fix --yes -- ./app
    says "/opt/apps/$directory"
    nothing_is_left
  done
  build_metis_program
  with LD_LIBRARY_PATH=/opt/apps/metis-5.1.0-int64/lib
  cli 1 fix --yes -- ./app
  nothing_is_left
  holds test ! -e /usr/lib/libmetis.so.5
}

case_search_path_that_names_only_release_allows_download() {
  build_metis_program "$(runpath /opt/apps/METIS/5.1.0-GCC-12.3.0/lib64)"
  second_user
  capture mended "${user[@]}" fix --yes -- ./app
  holds succeeded mended
}

case_dependencies_bring_no_host_library() {
  fixable
  wants libplugin.so libacme.so.3
  gives libacme3/usr/lib/libacme.so.3 wanted 1
  SONAME=libmpi.so.41 gives libhost1/usr/lib/openmpi/libmpi.so.41.0 MPI_Init 0
  gives libhost1/usr/lib/librenamed.so.1 MPIR_Dup_fn 0
  gives libhost1/usr/lib/libnvidia-glcore.so.550 core 0
  gives libhost1/usr/lib/libEGL_nvidia.so.0 egl 0
  gives libhost1/usr/lib/libmpir.so.23 multiply 0
  ln -s openmpi/libmpi.so.41.0 libhost1/usr/lib/libalias.so
  deb libhost1
  deb libacme3 libhost1
  cli 0 fix --yes libplugin.so
  holds test "$(find $STORE -name '*.so*' -printf '%f\n' | sort | xargs)" = 'libacme.so.3 libmpir.so.23'
}

case_toolkit_needs_driver_that_can_run_it() {
  fixable
  in_venv "$T/env"
  has_program conda
  wants "$SITE/ext.so" libcudart.so.13
  kernel_driver 580.65.06
  cli 1 fix --dry-run --json "$SITE/ext.so"
  says '"planned"'
  kernel_driver 550.54.15
  cli 1 fix --dry-run --json "$SITE/ext.so"
  never_says '"planned"'
}

case_conda_package_is_for_dependents_toolkit() {
  fixable
  system_is unknown 1
  has_program conda
  gives runtime/libcudart.so.12 cudart 1
  gives built/libcudnn.so.9 cudnn 1
  runs app cudnn built/libcudnn.so.9 runtime/libcudart.so.12 "$(runpath "$T/runtime")"
  rm -r built
  with PATH="$T/tools"
  cli 1 fix --dry-run -- ./app
  says 'cudnn=9 cuda-version=12'
}

case_wheel_has_missing_name() {
  fixable
  in_venv "$T/env"
  wants "$SITE/ext.so" libnvrtc-builtins.so.12.4 libnvToolsExt.so.1
  cli 1 fix --dry-run "$SITE/ext.so"
  says 'nvidia-cuda-nvrtc-cu12==12\.4\.\*'
  says 'nvidia-nvtx-cu12<12\.9'
}

# ---- Sources ----

case_dead_apt_source_does_not_block_others() {
  app_and_its_packages
  echo "deb [trusted=yes] copy:$T/absent ./" >>apt/sources.list
  cli 0 fix --yes -- ./app
  works ./app
}

# As Ubuntu Pro's, whose lists are public and whose packages need root's credentials.
case_apt_source_with_unreadable_packages_is_skipped() {
  app_and_its_packages
  mkdir repository/esm
  sed 's/^Version: .*/Version: 1.0+esm1/' repository/Packages >repository/esm/Packages
  echo "deb [trusted=yes] copy:$T/repository/esm ./" >>apt/sources.list
  cli 0 fix --yes -- ./app
  works ./app
  holds grep -q 'libacme3 1.0 SHA256:' $RULES/*.toml
}

case_conda_entry_is_not_listed_as_environment() {
  fixable
  system_is unknown 1
  wants libplugin.so libgsl.so.25
  gives built/lib/libgsl.so.25 wanted 1
  gives built/lib/libmpi.so.40 MPI_Init 0
  script tools/micromamba '#!/bin/sh' 'case "$*" in *--dry-run*) exit ;; esac' "cp -r $T/built \"\$4\"" \
    'mkdir -p ~/.conda' 'echo "$4" >>~/.conda/environments.txt'
  with PATH="$T/tools:$PATH"
  cli 0 fix --yes libplugin.so
  holds test ! -e home/.conda -a ! -e $STORE/1/root/lib/libmpi.so.40
  cli 0 fix --undo
  write_file home/.conda/environments.txt /envs/mine
  cli 0 fix --yes libplugin.so
  holds test "$(cat home/.conda/environments.txt)" = /envs/mine
}

case_users_directories_follow_umask() {
  app_and_its_packages
  second_user
  umask 077
  capture mended "${user[@]}" fix --yes -- ./app
  holds succeeded mended
  holds test "$(stat -c %a home/.config home/.local home/.local/share | xargs)" = '700 700 700'
}

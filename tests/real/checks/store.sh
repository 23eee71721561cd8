# shellcheck shell=bash disable=SC2016
# Debian's libraries find their data files in the store of a user without root.

# run_in_root USER COMMAND...: in the root that slim_root has prepared.
run_in_root() {
  chroot --userspec="$1:$1" root env -i -C /tmp HOME=/home/user PATH=/usr/local/bin:/usr/bin:/usr/sbin "${@:2}"
}

# assert_works_from_store LINE...: the Python program works from the store, and its output is in job.out.
assert_works_from_store() {
  printf '%s\n' 'import ctypes as c, os, shutil' "$@" >root/tmp/job.py
  ! run_in_root user python3 job.py >job.out 2>&1 || fail "bad check: it works without a fix"
  run_in_root user dlmend fix --yes -- python3 job.py >fix.out 2>&1 || fail "fix fails: $(tail -n 30 fix.out)"
  run_in_root user dlmend run -- python3 job.py >job.out 2>job.err || fail "the job fails: $(tail job.out job.err)"
}

# map_package LIBRARY PACKAGE: the store takes LIBRARY from PACKAGE, which depends on its own package.
map_package() {
  mkdir -p root/etc/dlmend
  printf '[system.Debian.packages]\n"%s" = "%s"\n' "$1" "$2" >root/etc/dlmend/site.toml
}

check_store_alsa() {
  slim_root
  assert_works_from_store 'alsa = c.CDLL("libasound.so.2")' 'assert alsa.snd_pcm_open(c.byref(c.c_void_p()), b"null", 0, 0) == 0'
}

check_store_libmagic() {
  slim_root
  assert_works_from_store 'magic = c.CDLL("libmagic.so.1")' \
    'magic.magic_open.restype, magic.magic_buffer.restype = c.c_void_p, c.c_char_p' 'cookie = c.c_void_p(magic.magic_open(0))' \
    'assert magic.magic_load(cookie, None) == 0 and "MAGIC" not in os.environ' 'print(magic.magic_buffer(cookie, b"%PDF-1.4\n", 9))'
  has 'PDF document' job.out
}

# Python opens each font itself, as Java and Chromium do.
check_store_fontconfig_returns_usable_paths() {
  slim_root
  assert_works_from_store 'fc = c.CDLL("libfontconfig.so.1")' 'fc.FcNameParse.restype = fc.FcFontMatch.restype = c.c_void_p' \
    'pattern = c.c_void_p(fc.FcNameParse(b"monospace")); fc.FcConfigSubstitute(None, pattern, 0); fc.FcDefaultSubstitute(pattern)' \
    'match, path = c.c_void_p(fc.FcFontMatch(None, pattern, c.byref(c.c_int()))), c.c_char_p()' \
    'fc.FcPatternGetString(match, b"file", 0, c.byref(path)); open(path.value).close(); print(path.value)'
  has 'store/.*Mono' job.out
}

# phonemizer uses a temporary copy of the library.
check_store_espeak_ng_copy() {
  slim_root
  assert_works_from_store 'c.CDLL("libespeak-ng.so.1")' \
    'path = next(line.split()[-1] for line in open("/proc/self/maps") if "libespeak-ng" in line)' \
    'espeak = c.CDLL(shutil.copy(path, "/tmp/copy.so")); assert espeak.espeak_Initialize(2, 0, None, 0) > 0' \
    'assert espeak.espeak_SetVoiceByName(b"en-us") == 0; espeak.espeak_TextToPhonemes.restype = c.c_char_p' \
    'print(espeak.espeak_TextToPhonemes(c.byref(c.c_char_p(b"hello")), 1, 0))'
  has "h@l'oU" job.out
}

# The system's vendor file names a stand-in that logs its load.
check_store_egl_beside_vendor_driver() {
  slim_root
  mkdir -p root/usr/share/glvnd/egl_vendor.d
  echo '{"file_format_version": "1.0.0", "ICD": {"library_path": "/opt/vendor.so"}}' >root/usr/share/glvnd/egl_vendor.d/10_vendor.json
  echo 'int puts(const char*); __attribute__((constructor)) static void log_load(void) { puts("vendor driver"); }' |
    cc -shared -fPIC -x c - -o root/opt/vendor.so
  assert_works_from_store 'egl = c.CDLL("libEGL.so.1")' 'egl.eglGetPlatformDisplay.restype, egl.eglQueryString.restype = c.c_void_p, c.c_char_p' \
    'display = c.c_void_p(egl.eglGetPlatformDisplay(0x31DD, None, None)) # surfaceless' \
    'print(egl.eglQueryString(None, 0x3055)) # the client extensions of all vendors'
  has 'vendor driver' job.out
  has EGL_MESA_platform_surfaceless job.out
}

check_store_vulkan() {
  slim_root
  map_package libvulkan.so.1 mesa-vulkan-drivers
  assert_works_from_store 'vulkan = c.CDLL("libvulkan.so.1")' 'instance, count = c.c_void_p(), c.c_uint()' \
    'assert vulkan.vkCreateInstance((c.c_uint * 16)(1), None, c.byref(instance)) == 0' \
    'vulkan.vkEnumeratePhysicalDevices(instance, c.byref(count), None); assert count.value > 0'
}

# dnf 4 without its plug-ins, and an RPM database that lacks the repository's key.
check_store_rpm_signatures() {
  need gpg rpmsign
  rpm_repository 'dnf rpm' rhel
  chroot root useradd -m user
  install -D -m 755 "$DLMEND" root/usr/local/bin/dlmend
  install -D "$SHIM" root/usr/local/lib/libdlmend.so
  write_rpm_key() {
    mkdir -m 700 "$1"
    gpg --homedir "$1" -q --batch --passphrase '' --quick-generate-key "$1" rsa2048 sign
    gpg --homedir "$1" --armor --export >"root/etc/$1.asc"
    gpgconf --homedir "$1" --kill gpg-agent
  }
  write_rpm_key trusted
  write_rpm_key other
  mkdir -p root/etc/dnf/vars
  echo 9 >root/etc/dnf/vars/releasever
  sed -i 's|gpgcheck=0|gpgcheck=1\ngpgkey=file:///etc/trusted.asc|' root/etc/yum.repos.d/local.repo
  local key job=(dlmend fix --yes -- python3 -c 'import ctypes; ctypes.CDLL("libnuma.so.1")')
  for key in other trusted; do
    # The package is unsigned at first, and then has the other key's signature.
    ! run_in_root user "${job[@]}" >fix.out 2>&1 || fail "an RPM without the repository's signature was accepted"
    has 'libnuma-12-1.*\.rpm' fix.out
    quietly rpmsign --define "_gpg_name $key" --define "_gpg_path $PWD/$key" --define "__gpg $(command -v gpg)" --resign root/repository/*/*.rpm
    gpgconf --homedir $key --kill gpg-agent
    in_root 'quietly createrepo_c /repository; rm -rf /var/tmp/dnf-*'
  done
  run_in_root user "${job[@]}" >fix.out 2>&1 || fail "fix fails: $(tail -n 30 fix.out)"
}

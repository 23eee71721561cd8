# shellcheck shell=bash
# A repair, and its printed fix, change only what is at fault, and leave nothing out.

# Pillow's private HarfBuzz has the function that the system's lacks. An extension that took it from
# there would pass it a font that the other copy made.
check_pillows_harfbuzz_does_not_fill_the_systems_gaps() {
  local system
  system=$(cc -print-file-name=libharfbuzz.so.0)
  [ -f "$system" ] || skip "needs libharfbuzz0b"
  ! grep -q hb_font_set_synthetic_bold "$system" || skip "needs a system HarfBuzz before 7.0"
  pip_env pillow pillow==11.3.0
  echo 'void *hb_face_get_empty(void), *hb_font_create(void *), hb_font_set_synthetic_bold(void *, float, float, int);
    void embolden(void) { hb_font_set_synthetic_bold(hb_font_create(hb_face_get_empty()), 0.1f, 0.1f, 0); }' |
    cc -shared -fPIC -x c - -x none "$system" -o extension.so
  python_in pillow "import ctypes, PIL.ImageFont; ctypes.CDLL('$PWD/extension.so').embolden()"

  local status=0
  ! capture bare "${PYTHON[@]}" || fail "it works without a fix"
  has '^OSError: .*undefined symbol: hb_font_set_synthetic_bold' bare.err
  capture mended LD_PRELOAD="$SHIM" DLMEND_JSON=log "${PYTHON[@]}" || status=$?
  [ $status = 1 ] || fail "exit $status: $(cat mended.err)"
  diff bare.err <(grep -v '^dlmend' mended.err)
  ! fix_in log | grep pillow.libs || fail "the advice mixes the two copies"
  grep '^dlmend' mended.err
}

# The directory that has FFmpeg has another build of the interpreter's own library too.
check_torchcodec_with_condas_ffmpeg() {
  local libpython
  libpython=$(cc "-print-file-name=libpython$PYTHON_VERSION.so.1.0")
  [ -f "$libpython" ] || skip "needs libpython$PYTHON_VERSION"
  fetch_torch_2_6
  pip_env torchcodec --no-deps torchcodec==0.2.1
  conda_env ffmpeg "python=$PYTHON_VERSION" ffmpeg=7
  uninstall libav libsw
  hide_vendors
  # An interpreter as pyenv and the official images build it: a small program and a shared library.
  echo 'int Py_BytesMain(int, char **); int main(int argc, char **argv) { return Py_BytesMain(argc, argv); }' |
    cc -x c - -x none "$libpython" -o python
  "$CACHE/ffmpeg/bin/ffmpeg" -v error -f lavfi -i testsrc=size=64x48:rate=5:duration=1 -c:v mpeg4 clip.mp4
  local job=(PYTHONPATH="$TORCH_2_6:$(site_of torchcodec)" ./python "$HERE/with_maps.py" '
from torchcodec.decoders import VideoDecoder
print("frames", list(VideoDecoder("clip.mp4")[:].shape))')
  decoded() {
    has '^frames \[5, 3, 48, 64\]' "$1"
    has "^mapped $(readlink -f "$libpython")" "$1"
    lacks "^mapped $CACHE/ffmpeg/lib/libpython" "$1"
  }

  ! capture bare "${job[@]}" || fail "it works without a fix"
  has 'libavutil.so.59: cannot open' bare.err
  if capture mended LD_PRELOAD="$SHIM" DLMEND_PATH="$CACHE/ffmpeg/lib" DLMEND_JSON=log "${job[@]}"; then
    decoded mended.out
  else
    has 'Could not load libtorchcodec' mended.err
    echo "fails as it does alone"
  fi
  advised log "${job[@]}" | cut -c -300
  decoded advised.out
}

# MKL opens a kernel library that counts on the symbols of two others, which ctypes has kept local.
check_mkl_through_ctypes() {
  pip_env mkl-2021 mkl==2021.4.0
  local lib=$CACHE/mkl-2021/lib
  echo 'double cblas_ddot(int, double *, int, double *, int);
    int dot(void) { double x[] = {1, 2, 3}; return cblas_ddot(3, x, 1, x, 1); }' |
    cc -shared -fPIC -x c - -x none -Wl,--no-as-needed,-rpath,"$lib" "$lib"/libmkl_{intel_lp64,sequential,core}.so.1 -lm -o extension.so
  python_in mkl-2021 "import ctypes; print('dot', ctypes.CDLL('$PWD/extension.so').dot())"

  ! capture bare "${PYTHON[@]}" || fail "it works without a fix"
  has 'MKL FATAL ERROR' bare.out
  capture mended LD_PRELOAD="$SHIM" DLMEND_JSON=log "${PYTHON[@]}" || fail "$(cat mended.out mended.err)"
  has '^dot 14$' mended.out
  advised log "${PYTHON[@]}"
  diff mended.out advised.out
}

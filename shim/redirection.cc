// The ways to redirect standard error on purpose. common/standard_error.cc says why they matter.
#include <cerrno>
#include <cstdio>

#include "shim/common/standard_error.h"
#include "shim/shim.h"

namespace dlmend::shim {
namespace {

using Reopen = FILE*(const char*, const char*, FILE*);

constinit Next<int(int, int)> next_dup2("dup2");
constinit Next<int(int, int, int)> next_dup3("dup3");
constinit Next<Reopen> next_freopen("freopen");
constinit Next<Reopen> next_freopen64("freopen64");

int Noted(int fd) {
  if (fd != STDERR_FILENO) return fd;
  const int saved_errno = errno;
  NoteRedirection();
  errno = saved_errno;
  return fd;
}

FILE* Noted(FILE* stream) {
  if (stream != nullptr && stream == stderr) Noted(fileno(stream));
  return stream;
}

}  // namespace

DLMEND_EXPORT int dup2(int from, int to) noexcept { return Noted(next_dup2.get()(from, to)); }

DLMEND_EXPORT int dup3(int from, int to, int flags) noexcept {
  return Noted(next_dup3.get()(from, to, flags));
}

DLMEND_EXPORT FILE* freopen(const char* path, const char* mode, FILE* stream) {
  return Noted(next_freopen.get()(path, mode, stream));
}

DLMEND_EXPORT FILE* freopen64(const char* path, const char* mode, FILE* stream) {
  return Noted(next_freopen64.get()(path, mode, stream));
}

}  // namespace dlmend::shim

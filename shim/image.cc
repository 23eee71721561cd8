// glibc loads only from paths, so an image goes through a memfd or, failing that, a temporary file.
#include <cerrno>
#include <ctime>

#include "shim/shim.h"

namespace dlmend::shim {
namespace {

std::atomic<uint64_t> images_named;

link_map* Open(const char* path, int mode, bool* refused) {
  auto* map = static_cast<link_map*>(TheGlibc().dlmopen(LM_ID_BASE, path, mode));
  if (refused != nullptr) *refused = map == nullptr;
  // The path is about to mean something else. gdb would open it, and hang if it were a pipe; like
  // most tools, it passes over an object with no name.
  if (map != nullptr) map->l_name[0] = '\0';
  return map;
}

long CreateMemfd() {
  constexpr unsigned kCloseOnExec = 1;
  constexpr unsigned kNoExecSeal = 8;  // Linux 6.3 may insist on it; mapping code is still allowed
  const long fd = syscall(SYS_memfd_create, "dlmend", kCloseOnExec | kNoExecSeal);
  return fd < 0 && errno == EINVAL ? syscall(SYS_memfd_create, "dlmend", kCloseOnExec) : fd;
}

link_map* LoadFromMemfd(std::string_view image, int mode, bool* refused) {
  // Not "self", which a debugger would take for itself, and not getpid(), which is someone else if
  // /proc belongs to another PID namespace. A thread can have descriptors of its own.
  char task[48];
  long task_size = syscall(SYS_readlinkat, AT_FDCWD, "/proc/thread-self", task, sizeof task);
  if (task_size < 0) task_size = syscall(SYS_readlinkat, AT_FDCWD, "/proc/self", task, sizeof task);
  if (task_size <= 0) return nullptr;
  const Descriptor file(CreateMemfd());
  if (file.get() < 0 || !WriteQuietly(file.get(), image)) return nullptr;

  // glibc matches loaded objects by name, and descriptor numbers come round again. Spelling a
  // serial number in "./" and ".//" makes the name one that nobody has used or will use.
  Buffer path;
  path << "/proc/" << std::string_view(task, static_cast<size_t>(task_size)) << "/fd/";
  for (uint64_t serial = ++images_named; serial != 0; serial /= 2) {
    path << (serial % 2 != 0 ? ".//" : "./");
  }
  path << static_cast<uint64_t>(file.get());
  struct stat by_path{};
  struct stat ours{};
  const bool leads_there = path.ok() && Stat(path.c_str(), by_path) &&
                           Stat("", ours, AT_EMPTY_PATH, file.get()) && IsSameFile(by_path, ours);
  return leads_there ? Open(path.c_str(), mode, refused) : nullptr;
}

// Whether nobody else could swap a file of ours in this directory before glibc opens it.
bool KeepsFilesPrivate(const char* directory) {
  struct stat status{};
  return directory[0] == '/' && Stat(directory, status) &&
         (status.st_uid == 0 || status.st_uid == geteuid()) &&
         ((status.st_mode & (S_IWGRP | S_IWOTH)) == 0 || (status.st_mode & S_ISVTX) != 0);
}

link_map* LoadFromFile(std::string_view directory, std::string_view image, int mode,
                       bool* refused) {
  Buffer path;
  path << directory;
  if (!KeepsFilesPrivate(path.c_str())) return nullptr;
  timespec now{};
  syscall(SYS_clock_gettime, CLOCK_REALTIME, &now);
  path << "/dlmend-" << static_cast<uint64_t>(getpid()) << "-" << ++images_named << "-"
       << static_cast<uint64_t>(now.tv_nsec);
  if (!path.ok()) return nullptr;
  const Descriptor file(
      syscall(SYS_openat, AT_FDCWD, path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (file.get() < 0) return nullptr;
  link_map* map = WriteQuietly(file.get(), image) ? Open(path.c_str(), mode, refused) : nullptr;
  syscall(SYS_unlinkat, AT_FDCWD, path.c_str(), 0);
  return map;
}

}  // namespace

link_map* LoadImage(std::string_view image, int mode, bool* refused) {
  link_map* map = LoadFromMemfd(image, mode, refused);
  const auto settled = [&] { return map != nullptr || (refused != nullptr && *refused); };
  if (settled()) return map;
  CopiedStrings variables(environ, SIZE_MAX);
  const std::string_view directories[] = {Environment(variables.get()).Get("TMPDIR"), "/tmp",
                                          "/dev/shm"};
  for (const std::string_view directory : directories) {
    if (!settled()) map = LoadFromFile(directory, image, mode, refused);
  }
  return map;
}

}  // namespace dlmend::shim

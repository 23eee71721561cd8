// The directory is not under TMPDIR, which on a cluster is often shared between nodes, and which
// programs expect to find as empty as they left it. /dev/shm is local, and no image keeps it.
#include "shim/common/state.h"

#include <sys/auxv.h>

#include <cerrno>
#include <ctime>

namespace dlmend::shim {
namespace {

constexpr Marker kMarkers[] = {Marker::kHealthyStart, Marker::kTimedOut, Marker::kPrinted,
                               Marker::kStrayFile};
constexpr off_t kMostJournalBytes = off_t{512} << 10;
constexpr size_t kKeyDigits = 16;
constexpr size_t kMostMarkers = 1000;  // after a sweep
constexpr uint64_t kMarkersPerSweep = 32;

struct MarkerKind {
  std::string_view prefix;
  int64_t lifetime_seconds;
};

MarkerKind KindOf(Marker marker) {
  switch (marker) {
    case Marker::kHealthyStart:
      return {"healthy-", 60};
    case Marker::kTimedOut:
      return {"timed-out-", 300};
    case Marker::kPrinted:
      return {"printed-", 86'400};
    case Marker::kStrayFile:
      return {"stray-", 86'400};
  }
  return {};
}

void AppendName(Marker marker, uint64_t key, Buffer& out) {
  out << KindOf(marker).prefix;
  for (size_t i = 0; i < kKeyDigits; ++i, key <<= 4) out.append(&"0123456789abcdef"[key >> 60], 1);
}

bool IsFresh(Marker marker, const struct stat& status) {
  timespec now{};
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
  const int64_t age = now.tv_sec - status.st_mtim.tv_sec;
  const int64_t lifetime = KindOf(marker).lifetime_seconds;
  return age < lifetime && -age < lifetime;
}

// Offers `use` each directory that may hold the markers, until it returns true.
template <typename Use>
bool AnyDirectory(const Environment& environment, uint64_t uid, Use use) {
  const std::string_view named = environment.Get("DLMEND_STATE");
  if (protocol::MeansOff(named)) return false;
  Buffer path;
  if (!named.empty() && !protocol::MeansOn(named)) return (path << named).ok() && use(path, true);
  for (const char* parent : {"/dev/shm", "/tmp"}) {
    path.Truncate(0);
    path << parent << "/dlmend-" << uid;
    if (use(path, false)) return true;
  }
  return false;
}

// Makes the directory if need be. Negative if that fails, or if anyone else could write there.
long OpenPrivateDirectory(Buffer& path, bool named, uint64_t uid) {
  const int flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC | (named ? 0 : O_NOFOLLOW);
  long fd = syscall(SYS_openat, AT_FDCWD, path.c_str(), flags);
  // A relative name would leave a directory wherever the job goes.
  if (fd < 0 && errno == ENOENT && path.c_str()[0] == '/') {
    if (named) MakeDirectoriesFor(path, [](std::string_view) { return mode_t{0700}; });
    if (syscall(SYS_mkdirat, AT_FDCWD, path.c_str(), 0700) == 0) {
      syscall(SYS_fchmodat, AT_FDCWD, path.c_str(), 0700);  // whatever the umask
    }
    fd = syscall(SYS_openat, AT_FDCWD, path.c_str(), flags);
  }
  struct stat status{};
  if (fd < 0 || (Stat("", status, AT_EMPTY_PATH, static_cast<int>(fd)) && status.st_uid == uid &&
                 (status.st_mode & (S_IWGRP | S_IWOTH)) == 0)) {
    return fd;
  }
  syscall(SYS_close, fd);
  return -1;
}

// Removes the markers that are stale or too many, and no other file.
void Sweep(int directory) {
  size_t kept = 0;
  ForEachEntry(directory, [&](const char* name) {
    for (const Marker marker : kMarkers) {
      std::string_view key = name;
      struct stat status{};
      if (RemovePrefix(key, KindOf(marker).prefix) && key.size() == kKeyDigits &&
          Stat(name, status, AT_SYMLINK_NOFOLLOW, directory) && status.st_size == 0 &&
          (!IsFresh(marker, status) || ++kept > kMostMarkers)) {
        syscall(SYS_unlinkat, directory, name, 0);
      }
    }
  });
}

bool HasMarkerOf(uint64_t uid, const Environment& environment, Marker marker, uint64_t key) {
  return AnyDirectory(environment, uid, [&](Buffer& path, bool) {
    AppendName(marker, key, path << "/");
    struct stat status{};
    return Stat(path.c_str(), status, AT_SYMLINK_NOFOLLOW) && status.st_uid == uid &&
           IsFresh(marker, status);
  });
}

void AppendJournalName(pid_t reader, Buffer& out) {
  constexpr uint64_t kJournals = 32;
  out << "journal-" << static_cast<uint64_t>(reader) % kJournals;
}

// The latest entries matter most, so a full journal makes way for a new one.
bool AppendBounded(int directory, const char* name, std::string_view entry, off_t most_bytes) {
  struct stat status{};
  if (Stat(name, status, AT_SYMLINK_NOFOLLOW, directory) && status.st_size > most_bytes)
    syscall(SYS_unlinkat, directory, name, 0);
  const Descriptor file(syscall(SYS_openat, directory, name,
                                O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC,
                                0600));
  if (file.get() < 0) return false;
  // Half an entry would hide all that follow it.
  if (!WriteQuietly(file.get(), entry)) syscall(SYS_unlinkat, directory, name, 0);
  return true;
}

}  // namespace

void RemoveMarkers(const Environment& environment, Marker marker) {
  const auto uid = static_cast<uint64_t>(syscall(SYS_geteuid));
  AnyDirectory(environment, uid, [&](Buffer& path, bool named) {
    const Descriptor directory(OpenPrivateDirectory(path, named, uid));
    if (directory.get() < 0) return false;
    ForEachEntry(directory.get(), [&](const char* name) {
      std::string_view key = name;
      if (RemovePrefix(key, KindOf(marker).prefix) && key.size() == kKeyDigits)
        syscall(SYS_unlinkat, directory.get(), name, 0);
    });
    return true;
  });
}

void AddToJournal(const Environment& environment, pid_t reader, std::string_view entry) {
  const auto uid = static_cast<uint64_t>(syscall(SYS_geteuid));
  Buffer name;
  AppendJournalName(reader, name);
  AnyDirectory(environment, uid, [&](Buffer& path, bool named) {
    const Descriptor directory(OpenPrivateDirectory(path, named, uid));
    return directory.get() >= 0 &&
           AppendBounded(directory.get(), name.c_str(), entry, kMostJournalBytes);
  });
}

void ReadJournal(const Environment& environment, pid_t reader, Buffer& entries) {
  const uint64_t uid = getauxval(AT_EUID);
  AnyDirectory(environment, uid, [&](Buffer& path, bool) {
    AppendJournalName(reader, path << "/");
    struct stat status{};
    if (!Stat(path.c_str(), status, AT_SYMLINK_NOFOLLOW) || status.st_uid != uid ||
        status.st_mode != (S_IFREG | S_IRUSR | S_IWUSR)) {
      return false;
    }
    AppendFile(path.c_str(), 2 * kMostJournalBytes, entries);
    return true;
  });
}

void AddToParentsJournal(const Environment& environment, std::string_view entry) {
  Buffer path;
  if ((path << environment.Get(protocol::kRetryVariable)).size() == 0) return;
  const Descriptor directory(
      syscall(SYS_openat, AT_FDCWD, path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  struct stat status{};
  if (Stat("", status, AT_EMPTY_PATH, directory.get()) && status.st_uid == syscall(SYS_geteuid) &&
      status.st_mode == (S_IFDIR | S_IRWXU)) {
    AppendBounded(directory.get(), protocol::kJournalFile.data(), entry, 32 * kMostJournalBytes);
  }
}

bool HasMarker(const Environment& environment, Marker marker, uint64_t key) {
  // The user has seldom changed since the start, and that one is known without a system call.
  const uint64_t uid_at_start = getauxval(AT_EUID);
  if (HasMarkerOf(uid_at_start, environment, marker, key)) return true;
  const auto uid = static_cast<uint64_t>(syscall(SYS_geteuid));
  return uid != uid_at_start && HasMarkerOf(uid, environment, marker, key);
}

bool AddMarker(const Environment& environment, Marker marker, uint64_t key) {
  const auto uid = static_cast<uint64_t>(syscall(SYS_geteuid));
  Buffer name;
  AppendName(marker, key, name);
  bool was_there = false;
  AnyDirectory(environment, uid, [&](Buffer& path, bool named) {
    const Descriptor directory(OpenPrivateDirectory(path, named, uid));
    if (directory.get() < 0) return false;
    if (key % kMarkersPerSweep == 0) Sweep(directory.get());
    if (const Descriptor file(syscall(SYS_openat, directory.get(), name.c_str(),
                                      O_RDONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
        file.get() >= 0) {
      return true;
    }
    struct stat status{};
    if (!Stat(name.c_str(), status, AT_SYMLINK_NOFOLLOW, directory.get())) return false;
    was_there = IsFresh(marker, status);
    return was_there ||
           syscall(SYS_utimensat, directory.get(), name.c_str(), nullptr, AT_SYMLINK_NOFOLLOW) == 0;
  });
  return !was_there;
}

}  // namespace dlmend::shim

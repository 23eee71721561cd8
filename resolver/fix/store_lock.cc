// A holder waits for its job, so a `dlmend fix` inside that job cannot wait for the holder. It
// takes the lock file of the next level, which excludes its siblings.
//
// A lock file begins with its last holder's ID. The first level's grows by a byte with each
// rollback, which users who cannot open root's file can still see.
#include "resolver/fix/store_lock.h"

#include <sys/file.h>

#include <cstring>

#include "resolver/base/file_system.h"
#include "resolver/base/strings.h"
#include "resolver/fix/tools.h"
#include "resolver/job/signals.h"
#include "resolver/job/start.h"
#include "resolver/job/watched_job.h"
#include "shim/common/environment.h"

namespace dlmend {
namespace {

constexpr off_t kHolderIdBytes = 128;
constexpr useconds_t kLockPollMicroseconds = 50'000;
constexpr size_t kMaxProcFileBytes = size_t{16} << 20;
// For descendants whose chain of parents is broken: on another node, or in a PID namespace.
constexpr const char* kHoldersVariable = "DLMEND_LOCK_HOLDERS";

std::string GetLockPath(const std::string& directory, int level) {
  return Join(directory, level == 0 ? ".lock" : Cat(".lock-", level));
}

Strings ListLockPaths(const std::string& directory, int first_level) {
  Strings paths;
  for (int level = first_level; access(GetLockPath(directory, level).c_str(), F_OK) == 0; ++level)
    paths.push_back(GetLockPath(directory, level));
  return paths;
}

Strings SplitFields(std::string_view text) {
  return absl::StrSplit(ForAbseil(text), ' ', absl::SkipEmpty());
}

// `number` is as in proc_pid_stat(5). Empty if the process is gone.
std::string ReadStatField(std::string_view pid, size_t number) {
  const std::string text =
      FileSystem::ReadFile(Cat("/proc/", pid, "/stat"), kMaxProcFileBytes).value_or("");
  const Strings fields = SplitFields(text.substr(text.rfind(')') + 1));
  return number - 3 < fields.size() ? fields[number - 3] : "";
}

// Unique among the hosts and containers that share a home directory.
std::string MakeHolderId(std::string_view pid) {
  constexpr size_t kStartTimeField = 22;
  struct stat pid_namespace{};
  stat("/proc/self/ns/pid", &pid_namespace);
  shim::Buffer host;
  shim::AppendHost(host);
  return Cat(pid, ":", ReadStatField(pid, kStartTimeField), ":", pid_namespace.st_ino, ":",
             host.view());
}

bool IsSelfOrAncestor(const std::string& holder) {
  constexpr size_t kParentField = 4;
  if (std::ranges::contains(SplitFields(shim::Environment(environ).Get(kHoldersVariable)), holder))
    return true;
  for (std::string pid = Cat(getpid()); !pid.empty() && pid != "0";
       pid = ReadStatField(pid, kParentField)) {
    if (MakeHolderId(pid) == holder) return true;
  }
  return false;
}

// Zero unless that descriptor is a pipe.
ino_t GetPipeInode(std::string_view pid, int fd) {
  struct stat status{};
  return stat(Cat("/proc/", pid, "/fd/", fd).c_str(), &status) == 0 && S_ISFIFO(status.st_mode)
             ? status.st_ino
             : 0;
}

// Whether the standard output of `writer` leads to the standard input of `reader`.
bool IsUpstream(std::string_view writer, std::string_view reader) {
  const ino_t target = GetPipeInode(reader, STDIN_FILENO);
  std::vector<ino_t> pipes = {GetPipeInode(writer, STDOUT_FILENO)};
  if (target == 0 || pipes.front() == 0) return false;
  FileSystem fs;
  for (size_t i = 0; i < pipes.size() && pipes[i] != target; ++i) {
    for (const std::string& pid : fs.List("/proc")) {
      if (GetPipeInode(pid, STDIN_FILENO) != pipes[i]) continue;
      const ino_t next = GetPipeInode(pid, STDOUT_FILENO);
      if (next != 0 && !std::ranges::contains(pipes, next)) pipes.push_back(next);
    }
  }
  return std::ranges::contains(pipes, target);
}

// Then its job may be blocked until ours runs.
bool IsInSamePipeline(const std::string& holder) {
  const std::string_view pid = Before(holder, ":");
  return MakeHolderId(pid) == holder && (IsUpstream("self", pid) || IsUpstream(pid, "self"));
}

std::string ReadLastHolder(const std::string& path) {
  const OwnedDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  char holder[kHolderIdBytes + 1] = {};
  return pread(file.get(), holder, kHolderIdBytes, 0) > 0 ? holder : "";
}

// For a file that this user cannot open, or that its holder could not write.
std::string FindHolderInProcLocks(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return "";
  for (const std::string& line :
       Split(FileSystem::ReadFile("/proc/locks", kMaxProcFileBytes).value_or(""), '\n')) {
    // "1: FLOCK ADVISORY WRITE PID MAJOR:MINOR:INODE". On btrfs, stat gives another device, so the
    // holder's name tells it from a lock on another file system.
    const Strings fields = SplitFields(line);
    if (fields.size() > 5 && fields[1] == "FLOCK" && fields[3] == "WRITE" &&
        fields[5].ends_with(Cat(":", status.st_ino)) &&
        FileSystem::ReadFile(Cat("/proc/", fields[4], "/comm"), kMaxProcFileBytes)
            .value_or("")
            .starts_with("dlmend")) {
      return MakeHolderId(fields[4]);
    }
  }
  return "";
}

// In ascending order of precedence.
enum class Holder : uint8_t { kNone, kSelfOrAncestor, kOther, kInSamePipeline };

Holder FindHolder(const std::string& path) {
  const OwnedDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file.is_open() && (flock(file.get(), LOCK_SH | LOCK_NB) == 0 || errno != EWOULDBLOCK))
    return Holder::kNone;
  std::string holder = ReadLastHolder(path);
  if (holder.empty()) holder = FindHolderInProcLocks(path);
  if (holder.empty()) return file.is_open() ? Holder::kOther : Holder::kNone;
  if (IsSelfOrAncestor(holder)) return Holder::kSelfOrAncestor;
  return IsInSamePipeline(holder) ? Holder::kInSamePipeline : Holder::kOther;
}

Holder FindAnyHolder(const Strings& directories, int first_level) {
  Holder holder = Holder::kNone;
  for (const std::string& directory : directories) {
    for (const std::string& path : ListLockPaths(directory, first_level))
      holder = std::max(holder, FindHolder(path));
  }
  return holder;
}

Strings ReadLastHolders(const std::string& directory) {
  Strings holders;
  for (const std::string& path : ListLockPaths(directory, 0))
    holders.push_back(ReadLastHolder(path));
  std::erase(holders, "");
  return holders;
}

absl::Status WaitForRelease(absl::FunctionRef<Holder()> find_holder) {
  for (bool is_first = true;; is_first = false) {
    const Holder holder = find_holder();
    if (holder < Holder::kOther) return absl::OkStatus();
    if (holder == Holder::kInSamePipeline) {
      return absl::AbortedError(
          "another `dlmend fix` in this pipeline is trying steps; run this one again afterwards");
    }
    if (GetStopSignal() != 0) return absl::CancelledError("it was interrupted");
    if (is_first) Say("waiting for another `dlmend fix` to end");
    usleep(kLockPollMicroseconds);
  }
}

void WriteHolderId(int fd) {
  std::string holder = MakeHolderId(Cat(getpid()));
  SetVariable(kHoldersVariable, Cat(shim::Environment(environ).Get(kHoldersVariable), " ", holder));
  holder.resize(kHolderIdBytes);
  shim::WriteQuietly(fd, holder);
}

}  // namespace

void StoreLock::TakeSnapshot() {
  first_holders_ = ReadLastHolders(directory_);
  was_busy_ = FindAnyHolder({directory_}, 0) >= Holder::kOther;
}

absl::Status StoreLock::Acquire(bool* is_stale) {
  const bool is_first_call = !file_.is_open();
  absl::Status status;
  const auto try_lock = [&] {
    while (!file_.is_open()) {
      const std::string path = GetLockPath(directory_, level_);
      OwnedDescriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
      if (file.is_open() && flock(file.get(), LOCK_EX | LOCK_NB) == 0) {
        was_busy_ |= ReadLastHolders(directory_) != first_holders_;
        file_ = std::move(file);
        WriteHolderId(file_.get());
      } else if (errno != EWOULDBLOCK) {
        status = absl::UnavailableError(Cat("cannot lock ", path, ": ", std::strerror(errno)));
        return Holder::kNone;
      } else if (const Holder holder = FindHolder(path); holder == Holder::kSelfOrAncestor) {
        ++level_;
      } else {
        was_busy_ = true;
        return std::max(holder, Holder::kOther);
      }
    }
    return FindAnyHolder({directory_}, level_ + 1);  // a nested one may outlive its job
  };
  status.Update(WaitForRelease(try_lock));
  if (is_first_call && is_stale != nullptr) *is_stale = was_busy_;
  return status;
}

void StoreLock::RecordRollback() const {
  std::ignore =
      truncate(GetLockPath(directory_, 0).c_str(), kHolderIdBytes + CountRollbacks(directory_) + 1);
  ReportRollbackToParent();
}

off_t CountRollbacks(const std::string& directory) {
  struct stat status{};
  stat(GetLockPath(directory, 0).c_str(), &status);
  return std::max(status.st_size, kHolderIdBytes) - kHolderIdBytes;
}

absl::Status WaitForCommit(const Strings& directories) {
  return WaitForRelease([&] { return FindAnyHolder(directories, 0); });
}

}  // namespace dlmend

// A program that runs with standard error closed gets descriptor 2 for the next file that it opens,
// and a line of ours would end up in its results. Nothing in the kernel tells that file from one
// that was put there with dup2, so we remember which files were meant to be standard error.
#include "shim/common/standard_error.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <climits>
#include <ctime>

#include "shim/common/state.h"

namespace dlmend::shim {
namespace {

bool knows_the_start;
uint64_t identity_at_start;

// A child of vfork shares our memory, and must not overwrite its parent's entry.
struct {
  std::atomic<long> pid;
  std::atomic<uint64_t> identity;
} redirections[2];

bool WasPutThere(uint64_t identity) {
  return identity == redirections[0].identity || identity == redirections[1].identity;
}

// An inode's number is soon used again, but hardly within one process group.
uint64_t KeyOf(uint64_t identity) {
  return Hash(static_cast<uint64_t>(syscall(SYS_getpgid, 0)), identity);
}

}  // namespace

void NoteStandardErrorAtStart() {
  identity_at_start = IdentityOfDescriptor(STDERR_FILENO);
  knows_the_start = true;
}

void NoteRedirection() {
  const long parent = redirections[0].pid;
  auto& entry = redirections[parent != 0 && parent == syscall(SYS_getppid) ? 1 : 0];
  entry.pid = syscall(SYS_getpid);
  entry.identity = IdentityOfDescriptor(STDERR_FILENO);
}

bool ErrorsAreHeard(const Environment& environment) {
  struct stat status{};
  if (!Stat("", status, AT_EMPTY_PATH, STDERR_FILENO) ||
      (S_ISCHR(status.st_mode) && status.st_rdev == makedev(1, 3))) {  // /dev/null
    return false;
  }
  const uint64_t identity = IdentityOfDescriptor(STDERR_FILENO);
  if (WasPutThere(identity)) return true;
  if (S_ISREG(status.st_mode) && HasMarker(environment, Marker::kStrayFile, KeyOf(identity)))
    return false;
  // One that was inherited has come through an exec.
  const bool may_be_inherited = syscall(SYS_fcntl, STDERR_FILENO, F_GETFD) == 0;
  return knows_the_start ? identity == identity_at_start : may_be_inherited;
}

void WarnChildOfStrayFile(const Environment& child) {
  const uint64_t identity = IdentityOfDescriptor(STDERR_FILENO);
  if (knows_the_start && identity != 0 && identity != identity_at_start && !WasPutThere(identity))
    AddMarker(child, Marker::kStrayFile, KeyOf(identity));
}

bool ErrorsGoToATerminal() {
  winsize size{};
  return syscall(SYS_ioctl, STDERR_FILENO, TIOCGWINSZ, &size) == 0;
}

void WriteToStandardError(std::string_view bytes) {
  // A pipe that polls as writable takes this much without blocking.
  for (size_t size = 0; (size = std::min<size_t>(bytes.size(), PIPE_BUF)) != 0;) {
    // Other ranks may write between two pieces, so each is of whole lines.
    if (const size_t end = bytes.rfind('\n', size - 1); end != std::string_view::npos)
      size = end + 1;
    pollfd stream{STDERR_FILENO, POLLOUT, 0};
    timespec patience{1, 0};  // the kernel counts it down
    long ready = 0;
    while ((ready = syscall(SYS_ppoll, &stream, 1, &patience, nullptr, 0)) < 0 && errno == EINTR) {
    }
    if (ready == 0 || !WriteQuietly(STDERR_FILENO, {bytes.data(), size})) return;
    bytes.remove_prefix(size);
  }
}

}  // namespace dlmend::shim

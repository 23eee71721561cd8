#include "resolver/job/descriptors.h"

#include <poll.h>
#include <sys/ioctl.h>

#include <csignal>

#include "resolver/base/file_system.h"
#include "resolver/base/strings.h"

namespace dlmend {
namespace {

// May include descriptors that are closed.
std::vector<int> ListDescriptorNumbers() {
  constexpr long kMaxProbedDescriptors = 65536;
  std::vector<int> numbers;
  FileSystem fs;
  for (const std::string& name : fs.List("/proc/self/fd")) {
    if (int fd = 0; ParseNumber(name, &fd)) numbers.push_back(fd);
  }
  if (numbers.empty()) {  // /proc is not mounted
    const long count = std::min(sysconf(_SC_OPEN_MAX), kMaxProbedDescriptors);
    for (int fd = 0; fd < count; ++fd) numbers.push_back(fd);
  }
  std::ranges::sort(numbers);
  return numbers;
}

}  // namespace

std::vector<InheritedDescriptor> ListInheritedDescriptors() {
  std::vector<InheritedDescriptor> descriptors;
  for (const int fd : ListDescriptorNumbers()) {
    if (fcntl(fd, F_GETFD) != 0) continue;
    const int flags = fcntl(fd, F_GETFL);
    InheritedDescriptor descriptor{.fd = fd, .access_mode = flags & O_ACCMODE};
    if ((flags & O_PATH) == 0 && fstat(fd, &descriptor.status) == 0)
      descriptors.push_back(descriptor);
  }
  return descriptors;
}

std::string GetDescriptorPath(int fd) { return Cat("/proc/self/fd/", fd); }

int CountUnreadBytes(int fd) {
  int count = 0;
  return ioctl(fd, FIONREAD, &count) == 0 ? count : -1;
}

int PollNow(int fd, short events) {
  pollfd request{.fd = fd, .events = events, .revents = 0};
  return poll(&request, 1, 0) == 1 ? request.revents : 0;
}

pid_t ForkDetached(const std::vector<int>& kept_descriptors, absl::FunctionRef<void()> function) {
  const pid_t child = fork();
  if (child != 0) return child;
  sigset_t all_signals;
  sigfillset(&all_signals);
  sigprocmask(SIG_SETMASK, &all_signals, nullptr);
  setsid();
  for (const int fd : ListDescriptorNumbers()) {
    if (!std::ranges::contains(kept_descriptors, fd)) close(fd);
  }
  function();
  _exit(0);
}

}  // namespace dlmend

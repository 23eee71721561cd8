// The file descriptors that a job inherits from this process.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"

namespace dlmend {

class OwnedDescriptor {
 public:
  OwnedDescriptor() = default;
  explicit OwnedDescriptor(int fd) : fd_(fd) {}
  OwnedDescriptor(OwnedDescriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  OwnedDescriptor& operator=(OwnedDescriptor&& other) noexcept {
    Reset(std::exchange(other.fd_, -1));
    return *this;
  }
  ~OwnedDescriptor() { Reset(); }

  void Reset(int fd = -1) {
    if (is_open()) close(fd_);
    fd_ = fd;
  }
  int get() const { return fd_; }
  bool is_open() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

struct InheritedDescriptor {
  int fd = -1;
  int access_mode = O_RDONLY;
  struct stat status{};
};

// The open descriptors without FD_CLOEXEC or O_PATH, in ascending order.
std::vector<InheritedDescriptor> ListInheritedDescriptors();

std::string GetDescriptorPath(int fd);

// The unread bytes of a pipe or a socket; negative for other files.
int CountUnreadBytes(int fd);

// The `revents` of a poll that does not block.
int PollNow(int fd, short events);

// Runs `function` in a child that may outlive this process. The child blocks all signals, and has
// only `kept_descriptors` open, so it holds no lock and no other pipe.
pid_t ForkDetached(const std::vector<int>& kept_descriptors, absl::FunctionRef<void()> function);

}  // namespace dlmend

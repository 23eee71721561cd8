// Starts a command, and stands in for it: signals go on to it, and SIGKILL takes it along.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <optional>
#include <span>

#include "resolver/job/output_stream.h"

namespace dlmend {

// Blocks this process's signals for its lifetime.
class JobParent {
 public:
  JobParent();
  JobParent(const JobParent&) = delete;
  JobParent& operator=(const JobParent&) = delete;
  ~JobParent();

  // Runs it as `dlmend run` would. Returns the wait status, or nothing if there can be no child.
  std::optional<int> Run(char** command, std::span<OutputStream> streams);
  // Includes requests that have arrived since the last run.
  bool IsToldToStop();

 private:
  pid_t StartChild(char** command, std::span<OutputStream> streams) const;
  void RelayEvents(pid_t child, std::span<OutputStream> streams, int timeout_ms);
  void RelaySignals(pid_t child);
  void RestoreSignals() const;

  sigset_t relayed_{};
  sigset_t users_mask_{};
  void (*users_sigchld_)(int) = nullptr;
  OwnedDescriptor signal_events_;
};

// Dies of the same signal, or returns the same exit status.
int EndLike(int wait_status);

}  // namespace dlmend

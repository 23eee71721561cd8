// A temporary directory for a job's journal. The journal has the variables and arguments of the
// job's processes, so it is removed even if this process is killed.
#pragma once

#include <string>

#include "resolver/job/descriptors.h"

namespace dlmend {

class PrivateDirectory {
 public:
  PrivateDirectory();
  PrivateDirectory(const PrivateDirectory&) = delete;
  PrivateDirectory& operator=(const PrivateDirectory&) = delete;
  ~PrivateDirectory();

  // Empty if none could be made.
  const std::string& path() const { return path_; }

 private:
  void Remove() const;

  std::string path_;
  pid_t watchdog_ = -1;
  OwnedDescriptor watchdog_pipe_;  // the watchdog reads end of file when this process is gone
};

}  // namespace dlmend

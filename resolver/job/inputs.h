// A rerun on partly consumed input could succeed with a wrong result. So a job is rerun only if
// each inherited input can be rewound, or is known to be unread.
#pragma once

#include <linux/aio_abi.h>

#include <string>
#include <vector>

#include "resolver/job/descriptors.h"

namespace dlmend {

class JobInputs {
 public:
  // Before the first run. Named pipes among the arguments of `command` are inputs too.
  explicit JobInputs(char** command);
  JobInputs(const JobInputs&) = delete;
  JobInputs& operator=(const JobInputs&) = delete;
  ~JobInputs();

  // Why a rerun may get other input than the first run; empty if it gets the same.
  std::string FindRerunObstacle();
  // Only before a rerun, as the caller's next command continues at the last run's offsets.
  void Rewind() const;

 private:
  struct File {
    InheritedDescriptor descriptor;
    off_t offset = 0;
  };
  // Any one of the members after `fd` can prove that it is unread.
  struct Stream {
    std::string name;
    int fd = -1;
    int final_size = -1;             // the unread bytes, if no writer could add any
    OwnedDescriptor read_events;     // inotify
    aio_context_t data_arrival = 0;  // a poll request, if it was empty
  };

  void AddStream(const InheritedDescriptor& descriptor);
  static bool IsUnread(const Stream& stream);

  std::vector<File> files_;
  std::vector<Stream> streams_;
  std::string obstacle_;  // the kernel reports the arrival of data only once
};

}  // namespace dlmend

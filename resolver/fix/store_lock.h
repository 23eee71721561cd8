// One `dlmend fix` at a time changes a store. It holds the lock from its first step until it exits,
// as it may roll any step back until then.
#pragma once

#include "absl/status/status.h"
#include "resolver/base/paths.h"
#include "resolver/job/descriptors.h"

namespace dlmend {

class StoreLock {
 public:
  explicit StoreLock(std::string directory) : directory_(std::move(directory)) {}

  void TakeSnapshot();
  // Waits for any holder but an ancestor. `is_stale` is set if another process may have changed the
  // store since TakeSnapshot, and only by the call that takes the lock.
  absl::Status Acquire(bool* is_stale);
  // Call after a rule is removed.
  void RecordRollback() const;

 private:
  std::string directory_;
  OwnedDescriptor file_;
  int level_ = 0;
  Strings first_holders_;
  bool was_busy_ = false;
};

// Changes with each RecordRollback.
off_t CountRollbacks(const std::string& directory);
// Waits until only this process or an ancestor may still roll back a step in `directories`.
absl::Status WaitForCommit(const Strings& directories);

}  // namespace dlmend

// What the variables say: dlmend's settings, and whose process this is.
#pragma once

#include <cstdint>
#include <string_view>

#include "shim/common/protocol.h"
#include "shim/common/system.h"

namespace dlmend::shim {

// The VALUE of an entry that reads NAME=VALUE, or null if it defines another name.
const char* ValueIn(const char* entry, std::string_view name);

// Whether an entry tells a new process's shim to undo the repair of its start.
bool IsUndoEntry(std::string_view entry);

// Appends to `message` the edits (Tag::kVariable) that undo it. A NAME alone is to be removed.
void PutUndoEdits(char* const* entries, Buffer& message);

// Copies the settings out of `entries`. A program may clear its environment, or write its title
// over it, and an administrator's DLMEND_MODE=report or exclusions must outlast that.
void KeepStartSettings(char* const* entries);
char* const* StartSettings();

// A view of an array like `environ`. A setting that it lacks has its value from the start.
class Environment {
 public:
  explicit Environment(char* const* entries) : entries_(entries) {}

  const char* Find(std::string_view name) const;  // null if it is not set

  // The value without the white space around it; empty if it is not set.
  std::string_view Get(std::string_view name) const;

  template <typename Visit>
  void ForEach(Visit visit) const {
    for (char* const* entry = entries_; entry != nullptr && *entry != nullptr; ++entry) {
      visit(*entry);
    }
    for (char* const* kept = StartSettings(); *kept != nullptr; ++kept) {
      std::string_view entry = *kept;
      if (FindIn(entries_, TakeUntil(entry, '=')) == nullptr) visit(*kept);
    }
  }

  bool IsOff() const { return protocol::ParseMode(Get("DLMEND_MODE")) == protocol::Mode::kOff; }
  int64_t TimeoutMs() const;

  // Changes with any DLMEND_* variable, or any that locates a map. All runs of `dlmend run` hash
  // alike.
  uint64_t HashOfSettings() const;

  // What the innermost launcher gave this process, in digits; empty if there is none.
  std::string_view Rank() const;
  std::string_view SchedulersJob() const;  // empty if there is none

  void AppendJob(Buffer& out) const;  // the scheduler's job, else a Kubernetes pod, else nothing
  void AppendUser(Buffer& out) const;

 private:
  static const char* FindIn(char* const* entries, std::string_view name);

  char* const* entries_;
};

void AppendHost(Buffer& out);

}  // namespace dlmend::shim

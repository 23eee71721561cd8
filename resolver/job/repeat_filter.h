// Removes from a rerun's output the prefix that repeats the previous run's. If the two differ, all
// of the rerun's output passes. Memory use is constant: the previous output is kept as a digest,
// and the bytes that may yet be needed wait in a temporary file.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "resolver/job/descriptors.h"

namespace dlmend {

class RepeatFilter {
 public:
  // Adds output of the last run that reached the destination without this filter.
  void Record(std::string_view bytes) { current_.Append(bytes); }

  void BeginRun(const std::string& temporary_directory);
  void Push(std::string_view bytes);
  void EndRun(bool has_failed);

  // The next bytes for the destination. Call Pop with the count that was written.
  std::string_view Peek();
  void Pop(size_t count);
  void DiscardPending();

  bool is_comparing() const { return is_comparing_; }
  bool has_diverged() const { return has_diverged_; }
  // The errno of a failed read of the temporary file, or zero.
  int read_error() const { return read_error_; }
  int spool_descriptor() const { return spool_.get(); }

 private:
  struct Digest {
    void Append(std::string_view bytes);
    bool operator==(const Digest&) const = default;

    uint64_t size = 0;
    uint64_t hash = 0;        // of the complete blocks
    std::string first_block;  // shows most differences at once
    std::string partial_block;
  };

  void StopComparing(bool is_repeated);

  Digest previous_;
  Digest current_;
  bool is_comparing_ = false;
  bool has_diverged_ = false;
  int read_error_ = 0;
  // The destination gets `ready_`, then the spool from `spool_offset_`, then `queued_`.
  std::string ready_;
  OwnedDescriptor spool_;
  off_t spool_offset_ = 0;
  off_t spool_size_ = 0;
  std::string queued_;
  size_t ready_offset_ = 0;
};

}  // namespace dlmend

// One destination of a job's output, over all of its runs.
//
// The job writes to a regular file directly, so that write errors and seeks are its own. Any other
// destination gets a relay through a pipe, as does a file whose content a rerun may repeat.
#pragma once

#include <poll.h>

#include <deque>

#include "resolver/job/repeat_filter.h"
#include "resolver/serve/output_end.h"

namespace dlmend {

class OutputStream {
 public:
  OutputStream(const InheritedDescriptor& destination, bool removes_repeats);

  // The job's descriptor `fd` writes to this stream.
  void AddJobDescriptor(int fd) { job_descriptors_.push_back(fd); }
  const InheritedDescriptor& destination() const { return destination_; }

  void BeginRun(const std::string& temporary_directory);
  void AttachInChild() const;
  void CloseWriteEnd() { write_end_.Reset(); }

  // Transfer never blocks. Call it after one of these events.
  void AddPollRequests(std::vector<pollfd>& requests);
  void Transfer();

  // After the job's exit: transfer until IsDrained, and then call EndRun.
  void NoteJobExit(bool has_failed);
  bool IsDrained();
  // Leaves what background processes still write to a detached relay.
  void EndRun();

  // The last OutputEnd::kMostBytes or more of the latest run.
  const std::string& tail() const { return tail_; }
  // Where the last OutputEnd::kBufferBytes of the latest run begin.
  OutputPosition GetLastBufferPosition() const;
  // The errno with which output was lost, or zero.
  int error() const { return error_; }
  bool is_closed() const { return is_closed_; }
  bool has_several_runs() const { return filter_.has_diverged(); }

 private:
  struct Chunk {
    int64_t time_ms;
    size_t size;
  };

  off_t GetFileSize() const;
  bool CanWriteDirectly();
  void RecordDirectOutput();
  void ReadChunk();
  void WritePending();
  void Close(int error);
  void FinishFiltering();

  InheritedDescriptor destination_;
  bool removes_repeats_;
  std::vector<int> job_descriptors_;
  RepeatFilter filter_;
  int error_ = 0;
  bool is_closed_ = false;

  // The rest is of the latest run.
  OwnedDescriptor file_;  // for reading back, if the job writes directly
  off_t start_offset_ = 0;
  OwnedDescriptor read_end_;
  OwnedDescriptor write_end_;
  std::string tail_;
  std::deque<Chunk> last_chunks_;
  size_t last_chunks_size_ = 0;
  // After the job's exit.
  bool has_failed_ = false;
  ssize_t unread_job_bytes_ = 0;
  int64_t drain_deadline_ms_ = 0;
  bool is_paused_ = false;  // nothing more is read
};

}  // namespace dlmend

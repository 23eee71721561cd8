// Passes on all of a job's output over several runs, and keeps the end of the latest run's.
#pragma once

#include <span>

#include "resolver/job/output_stream.h"

namespace dlmend {

class OutputRelay {
 public:
  // The job's standard output goes to `output_descriptor`.
  explicit OutputRelay(int output_descriptor);

  std::span<OutputStream> streams() { return streams_; }

  OutputEnd GetEnd() const;
  // Says which output was lost, and why; empty if none was.
  std::string DescribeWriteError() const;
  // Whether standard output or standard error accepts no more output.
  bool HasClosedStream() const;
  // The destinations that have the output of several runs.
  std::vector<std::string> ListRepeatedOutputs() const;

 private:
  static constexpr size_t kNoStream = SIZE_MAX;

  std::vector<OutputStream> streams_;
  size_t output_index_ = kNoStream;
  size_t error_index_ = kNoStream;
};

}  // namespace dlmend

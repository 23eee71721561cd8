#include "resolver/job/output_relay.h"

#include <cstring>

#include "resolver/base/strings.h"
#include "shim/common/system.h"

namespace dlmend {
namespace {

std::string DescribeOutput(const OutputStream& stream) {
  const int fd = stream.destination().fd;
  return fd == STDOUT_FILENO   ? "standard output"
         : fd == STDERR_FILENO ? "standard error"
                               : Cat("descriptor ", fd);
}

}  // namespace

// Descriptors of one file share a stream, which keeps the order of their writes.
OutputRelay::OutputRelay(int output_descriptor) {
  std::vector<InheritedDescriptor> descriptors = ListInheritedDescriptors();
  std::erase_if(descriptors, [&](const InheritedDescriptor& each) {
    return each.access_mode == O_RDONLY || each.fd == STDIN_FILENO ||
           (each.fd == STDOUT_FILENO && output_descriptor != STDOUT_FILENO);
  });
  std::ranges::stable_partition(descriptors,
                                [](const auto& each) { return each.fd == STDERR_FILENO; });
  for (const InheritedDescriptor& descriptor : descriptors) {
    const mode_t mode = descriptor.status.st_mode;
    const bool is_standard = descriptor.fd <= STDERR_FILENO;
    const bool holds_data = S_ISREG(mode) || S_ISFIFO(mode) || S_ISSOCK(mode);
    // A relay could not serve a read.
    if (!is_standard && (descriptor.access_mode != O_WRONLY || !holds_data)) continue;
    size_t index = 0;
    while (index < streams_.size() &&
           !shim::IsSameFile(streams_[index].destination().status, descriptor.status))
      ++index;
    if (index == streams_.size())
      streams_.emplace_back(descriptor, holds_data && descriptor.fd != STDERR_FILENO);
    streams_[index].AddJobDescriptor(descriptor.fd);
    if (descriptor.fd == STDERR_FILENO) error_index_ = index;
    if (descriptor.fd == output_descriptor) {
      output_index_ = index;
      streams_[index].AddJobDescriptor(STDOUT_FILENO);
    }
  }
}

OutputEnd OutputRelay::GetEnd() const {
  if (output_index_ == error_index_ || output_index_ == kNoStream || error_index_ == kNoStream) {
    const size_t index = std::min(output_index_, error_index_);
    return index == kNoStream ? OutputEnd() : OutputEnd(streams_[index].tail());
  }
  const OutputStream& output = streams_[output_index_];
  return OutputEnd::OfStreams(output.tail(), streams_[error_index_].tail(),
                              output.GetLastBufferPosition());
}

std::string OutputRelay::DescribeWriteError() const {
  for (const OutputStream& stream : streams_) {
    if (stream.error() != 0)
      return Cat("cannot write to ", DescribeOutput(stream), ": ", std::strerror(stream.error()));
  }
  return "";
}

bool OutputRelay::HasClosedStream() const {
  return std::ranges::any_of(streams_, [](const OutputStream& stream) {
    return stream.is_closed() && stream.destination().fd <= STDERR_FILENO;
  });
}

std::vector<std::string> OutputRelay::ListRepeatedOutputs() const {
  std::vector<std::string> names;
  for (const OutputStream& stream : streams_) {
    if (stream.has_several_runs()) names.push_back(DescribeOutput(stream));
  }
  return names;
}

}  // namespace dlmend

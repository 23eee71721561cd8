#include "resolver/job/output_stream.h"

#include <algorithm>
#include <cerrno>
#include <climits>

#include "shim/common/system.h"

namespace dlmend {
namespace {

constexpr size_t kRelayChunkBytes = size_t{64} << 10;
// A `tee` that the job has started may still hold its last lines.
constexpr int64_t kBackgroundTimeoutMs = 500;

std::string ReadFileRange(int fd, off_t offset, size_t size) {
  std::string bytes(size, '\0');
  bytes.resize(static_cast<size_t>(std::max<ssize_t>(pread(fd, bytes.data(), size, offset), 0)));
  return bytes;
}

}  // namespace

OutputStream::OutputStream(const InheritedDescriptor& destination, bool removes_repeats)
    : destination_(destination), removes_repeats_(removes_repeats) {}

off_t OutputStream::GetFileSize() const {
  struct stat status{};
  return fstat(destination_.fd, &status) == 0 ? status.st_size : 0;
}

// The run's output must be the range by which the file grows.
bool OutputStream::CanWriteDirectly() {
  if (!S_ISREG(destination_.status.st_mode) || filter_.is_comparing()) return false;
  start_offset_ = GetFileSize();
  if ((fcntl(destination_.fd, F_GETFL) & O_APPEND) != 0 ||
      lseek(destination_.fd, 0, SEEK_CUR) == start_offset_) {
    file_.Reset(open(GetDescriptorPath(destination_.fd).c_str(), O_RDONLY | O_CLOEXEC));
  }
  // Another descriptor may be for flock(2), which a pipe cannot replace.
  return file_.is_open() || destination_.fd > STDERR_FILENO;
}

void OutputStream::RecordDirectOutput() {
  const OwnedDescriptor file = std::move(file_);
  if (!file.is_open() || !removes_repeats_) return;
  const off_t size = GetFileSize();
  for (off_t offset = start_offset_; offset < size; offset += kRelayChunkBytes)
    filter_.Record(ReadFileRange(file.get(), offset, kRelayChunkBytes));
  lseek(destination_.fd, 0, SEEK_END);  // the job may have reopened /dev/stdout
}

void OutputStream::BeginRun(const std::string& temporary_directory) {
  RecordDirectOutput();
  if (removes_repeats_) filter_.BeginRun(temporary_directory);
  tail_.clear();
  last_chunks_.clear();
  last_chunks_size_ = 0;
  drain_deadline_ms_ = 0;
  is_paused_ = false;
  int ends[2];
  // Without a relay the job inherits the destination, which keeps its own errors.
  if (CanWriteDirectly() || (PollNow(destination_.fd, 0) & POLLERR) != 0 ||
      pipe2(ends, O_CLOEXEC) != 0) {
    return;
  }
  read_end_.Reset(ends[0]);
  write_end_.Reset(ends[1]);
  fcntl(read_end_.get(), F_SETFL, O_NONBLOCK);
}

void OutputStream::AttachInChild() const {
  for (const int fd : job_descriptors_)
    dup2(write_end_.is_open() ? write_end_.get() : destination_.fd, fd);
}

void OutputStream::AddPollRequests(std::vector<pollfd>& requests) {
  if (!filter_.Peek().empty()) {
    requests.push_back({.fd = destination_.fd, .events = POLLOUT, .revents = 0});
  } else if (read_end_.is_open() && !is_paused_) {
    requests.push_back({.fd = read_end_.get(), .events = POLLIN, .revents = 0});
    requests.push_back({.fd = destination_.fd, .events = 0, .revents = 0});
  }
}

void OutputStream::Transfer() {
  if (filter_.Peek().empty() && read_end_.is_open() && !is_paused_) {
    ReadChunk();
    // The job's next write must get SIGPIPE, and not the one after it.
    if (filter_.Peek().empty() && (PollNow(destination_.fd, 0) & (POLLERR | POLLHUP)) != 0)
      Close(0);
  }
  WritePending();
  if (filter_.read_error() != 0) Close(filter_.read_error());
}

void OutputStream::ReadChunk() {
  char buffer[kRelayChunkBytes];
  const ssize_t size = read(read_end_.get(), buffer, sizeof buffer);
  if (size == 0) read_end_.Reset();
  if (size <= 0) return;
  const std::string_view bytes(buffer, static_cast<size_t>(size));
  filter_.Push(bytes);
  unread_job_bytes_ -= size;
  tail_ += bytes;
  if (tail_.size() > 2 * OutputEnd::kMostBytes)
    tail_.erase(0, tail_.size() - OutputEnd::kMostBytes);
  last_chunks_.push_back({shim::CoarseNowMs(), bytes.size()});
  last_chunks_size_ += bytes.size();
  while (last_chunks_size_ - last_chunks_.front().size > OutputEnd::kBufferBytes) {
    last_chunks_size_ -= last_chunks_.front().size;
    last_chunks_.pop_front();
  }
}

void OutputStream::WritePending() {
  for (std::string_view bytes = filter_.Peek();
       !bytes.empty() && PollNow(destination_.fd, POLLOUT) != 0; bytes = filter_.Peek()) {
    // A writable pipe takes PIPE_BUF bytes without blocking. It may have other writers, so whole
    // lines are written.
    if (!S_ISREG(destination_.status.st_mode) && bytes.size() > PIPE_BUF) {
      const size_t newline = bytes.rfind('\n', PIPE_BUF - 1);
      bytes = bytes.substr(0, newline == std::string_view::npos ? PIPE_BUF : newline + 1);
    }
    const ssize_t size = write(destination_.fd, bytes.data(), bytes.size());
    if (size < 0 && errno != EAGAIN && errno != EINTR) Close(errno);
    if (size <= 0) return;
    filter_.Pop(static_cast<size_t>(size));
  }
}

void OutputStream::Close(int error) {
  if (error_ == 0) error_ = error;
  is_closed_ = true;
  read_end_.Reset();
  filter_.DiscardPending();
}

void OutputStream::NoteJobExit(bool has_failed) {
  has_failed_ = has_failed;
  unread_job_bytes_ = CountUnreadBytes(read_end_.get());
  drain_deadline_ms_ =
      shim::CoarseNowMs() + (has_failed || filter_.is_comparing() ? kBackgroundTimeoutMs : 0);
}

void OutputStream::FinishFiltering() {
  is_paused_ = true;
  filter_.EndRun(has_failed_);
}

bool OutputStream::IsDrained() {
  if (!read_end_.is_open() || (unread_job_bytes_ <= 0 && shim::CoarseNowMs() >= drain_deadline_ms_))
    FinishFiltering();
  return is_paused_ && filter_.Peek().empty();
}

void OutputStream::EndRun() {
  FinishFiltering();
  is_closed_ |= (PollNow(destination_.fd, 0) & POLLERR) != 0;
  if (file_.is_open()) {
    const off_t size = GetFileSize();
    if (size < start_offset_) start_offset_ = 0;  // the job has truncated it
    const off_t offset = std::max(start_offset_, size - static_cast<off_t>(OutputEnd::kMostBytes));
    tail_ = ReadFileRange(file_.get(), offset, static_cast<size_t>(size - offset));
  }
  const bool is_at_end = !read_end_.is_open() || PollNow(read_end_.get(), POLLIN) == POLLHUP;
  if (!is_at_end || !filter_.Peek().empty()) {
    ForkDetached({destination_.fd, read_end_.get(), filter_.spool_descriptor()}, [this] {
      is_paused_ = false;
      while (true) {
        std::vector<pollfd> requests;
        AddPollRequests(requests);
        if (requests.empty()) return;
        poll(requests.data(), requests.size(), -1);
        Transfer();
      }
    });
  }
  read_end_.Reset();
  filter_.DiscardPending();
}

OutputPosition OutputStream::GetLastBufferPosition() const {
  if (struct stat status{}; fstat(file_.get(), &status) == 0)
    return OutputEnd::GetLastBufferPosition(status);
  if (last_chunks_size_ <= OutputEnd::kBufferBytes) return {};
  return {.time_ms = last_chunks_.front().time_ms};
}

}  // namespace dlmend

// The job reads the caller's own descriptors: a relay would consume input that the job leaves for
// the next command. Two snapshots of a pipe cannot show that data passed through it in between, so
// the kernel has to record that.
#include "resolver/job/inputs.h"

#include <linux/magic.h>
#include <poll.h>
#include <sys/inotify.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "resolver/base/strings.h"

namespace dlmend {
namespace {

std::string DescribeInput(int fd) {
  return fd == STDIN_FILENO ? "standard input" : Cat("descriptor ", fd);
}

// Readable after any read of `path`. Not open if the file cannot be watched.
OwnedDescriptor WatchReads(const std::string& path) {
  OwnedDescriptor events(inotify_init1(IN_CLOEXEC));
  if (inotify_add_watch(events.get(), path.c_str(), IN_ACCESS) < 0) events.Reset();
  return events;
}

// Before Linux 6.5, splice(2) reads a pipe without an event.
bool ReportsAllPipeReads() {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return false;
  const OwnedDescriptor reader(ends[0]);
  const OwnedDescriptor writer(ends[1]);
  const OwnedDescriptor sink(open("/dev/null", O_WRONLY | O_CLOEXEC));
  const OwnedDescriptor events = WatchReads(GetDescriptorPath(reader.get()));
  return write(writer.get(), "x", 1) == 1 &&
         splice(reader.get(), nullptr, sink.get(), nullptr, 1, SPLICE_F_NONBLOCK) == 1 &&
         PollNow(events.get(), POLLIN) != 0;
}

// An AIO poll request completes in the writer's wake-up call, so unlike epoll it also reports data
// that the job has read since. Zero if the kernel has none.
aio_context_t WatchDataArrival(int fd) {
  aio_context_t context = 0;
  if (syscall(SYS_io_setup, 1, &context) != 0) return 0;
  iocb request{};
  request.aio_lio_opcode = IOCB_CMD_POLL;
  request.aio_fildes = static_cast<uint32_t>(fd);
  request.aio_buf = POLLIN;
  iocb* requests[] = {&request};
  if (syscall(SYS_io_submit, context, 1, requests) == 1) return context;
  syscall(SYS_io_destroy, context);
  return 0;
}

// A named pipe can get a new writer.
bool HasFinalContent(const InheritedDescriptor& descriptor) {
  struct statfs file_system{};
  const bool is_anonymous =
      S_ISSOCK(descriptor.status.st_mode) ||
      (fstatfs(descriptor.fd, &file_system) == 0 && file_system.f_type == PIPEFS_MAGIC);
  return is_anonymous && (PollNow(descriptor.fd, POLLRDHUP) & (POLLHUP | POLLRDHUP)) != 0;
}

bool IsModified(const InheritedDescriptor& descriptor) {
  const struct stat& before = descriptor.status;
  struct stat now{};
  return S_ISREG(before.st_mode) &&
         (fstat(descriptor.fd, &now) != 0 || now.st_size != before.st_size ||
          now.st_mtim.tv_sec != before.st_mtim.tv_sec ||
          now.st_mtim.tv_nsec != before.st_mtim.tv_nsec);
}

}  // namespace

JobInputs::JobInputs(char** command) {
  const std::vector<InheritedDescriptor> descriptors = ListInheritedDescriptors();
  const auto has_descriptor = [&](const struct stat& status, auto matches) {
    return std::ranges::any_of(descriptors, [&](const InheritedDescriptor& each) {
      return each.status.st_dev == status.st_dev && each.status.st_ino == status.st_ino &&
             matches(each.fd);
    });
  };
  for (const InheritedDescriptor& descriptor : descriptors) {
    const bool is_output = descriptor.access_mode == O_WRONLY ||
                           (descriptor.access_mode == O_RDWR && descriptor.fd != STDIN_FILENO &&
                            has_descriptor(descriptor.status, [](int fd) {
                              return fd == STDOUT_FILENO || fd == STDERR_FILENO;
                            }));
    if (is_output || isatty(descriptor.fd) != 0) continue;  // a user can type the input again
    if (const off_t offset = lseek(descriptor.fd, 0, SEEK_CUR); offset >= 0) {
      files_.push_back({descriptor, offset});
    } else {
      AddStream(descriptor);
    }
  }
  for (char** argument = command + 1; *argument != nullptr; ++argument) {
    const std::string path(**argument == '-' ? After(*argument, "=") : *argument);
    struct stat status{};
    if (stat(path.c_str(), &status) == 0 && S_ISFIFO(status.st_mode) &&
        !has_descriptor(status, [](int) { return true; })) {
      streams_.push_back({.name = path});
      if (ReportsAllPipeReads()) streams_.back().read_events = WatchReads(path);
    }
  }
}

JobInputs::~JobInputs() {
  for (const Stream& stream : streams_) {
    if (stream.data_arrival != 0) syscall(SYS_io_destroy, stream.data_arrival);
  }
}

void JobInputs::AddStream(const InheritedDescriptor& descriptor) {
  Stream stream{.name = DescribeInput(descriptor.fd), .fd = descriptor.fd};
  if (HasFinalContent(descriptor)) stream.final_size = CountUnreadBytes(stream.fd);
  if (stream.final_size < 0 && S_ISFIFO(descriptor.status.st_mode) && ReportsAllPipeReads())
    stream.read_events = WatchReads(GetDescriptorPath(stream.fd));
  if (stream.final_size < 0 && !stream.read_events.is_open())
    stream.data_arrival = WatchDataArrival(stream.fd);
  streams_.push_back(std::move(stream));
}

bool JobInputs::IsUnread(const Stream& stream) {
  if (stream.final_size >= 0) return CountUnreadBytes(stream.fd) == stream.final_size;
  if (stream.read_events.is_open()) return PollNow(stream.read_events.get(), POLLIN) == 0;
  io_event event{};
  timespec timeout{};
  return stream.data_arrival != 0 &&
         syscall(SYS_io_getevents, stream.data_arrival, 0, 1, &event, &timeout) == 0;
}

std::string JobInputs::FindRerunObstacle() {
  for (const Stream& stream : streams_) {
    if (obstacle_.empty() && !IsUnread(stream))
      obstacle_ = Cat("it may have used up its input (", stream.name, "); give it a file");
  }
  for (const auto& [descriptor, offset] : files_) {
    if (obstacle_.empty() && lseek(descriptor.fd, 0, SEEK_CUR) != offset && IsModified(descriptor))
      obstacle_ = Cat("its input (", DescribeInput(descriptor.fd), ") was modified");
  }
  return obstacle_;
}

void JobInputs::Rewind() const {
  for (const auto& [descriptor, offset] : files_) lseek(descriptor.fd, offset, SEEK_SET);
}

}  // namespace dlmend

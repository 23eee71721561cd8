// `dlmend fix` keeps a step only if the load that failed is seen to succeed. So in its reruns, and
// in no other job, each successful dlopen and each start is appended to a file.
#include <sys/auxv.h>

#include <cerrno>

#include "shim/shim.h"

namespace dlmend::shim {
namespace {

constexpr off_t kMaxTraceBytes = off_t{32} << 20;

// Null if loads are not traced. A constructor may call dlopen before the shim's own has run.
const char* FindTracePath() {
  const char* path = TheStartup().arguments != nullptr
                         ? TheStartup().load_trace
                         : Environment(environ).Find(protocol::kLoadTraceVariable);
  return path != nullptr && getauxval(AT_SECURE) == 0 ? path : nullptr;
}

// One write, so that the records of several processes do not mix.
void AppendToTrace(const char* path, const Buffer& record) {
  const Descriptor file(syscall(SYS_openat, AT_FDCWD, path,
                                O_WRONLY | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  struct stat status{};
  if (record.ok() && Stat("", status, AT_EMPTY_PATH, file.get()) && status.st_size < kMaxTraceBytes)
    WriteQuietly(file.get(), record.view());
}

constexpr std::string_view kTerminator("\0", 1);

}  // namespace

void TraceLoad(const char* name, const void* handle) {
  const char* path = handle != nullptr ? FindTracePath() : nullptr;
  if (path == nullptr) return;
  const int saved_errno = errno;
  Buffer record;
  record << name << kTerminator << static_cast<const link_map*>(handle)->l_name << kTerminator;
  AppendToTrace(path, record);
  errno = saved_errno;
}

void TraceStart() {
  const char* path = FindTracePath();
  if (path == nullptr) return;
  Buffer record;
  FollowLinks(record << "/proc/self/exe");
  AppendToTrace(path, record << kTerminator);
}

}  // namespace dlmend::shim

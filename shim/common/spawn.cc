// Runs the resolver without the program noticing.
//
// fork is out: the parent may be huge, threaded, and hold memory registered for RDMA. posix_spawn
// sends SIGCHLD and leaves a child for the program's wait() to find, and so does any child that
// execs. So there are two. A supervisor shares our memory, has no exit signal and never execs; the
// resolver is the supervisor's child.
//
//   program ── clone(VM|VFORK) ──▶ supervisor ── clone(VM|VFORK), exec ──▶ resolver
//
// The supervisor has a descriptor table of its own, so the socket to the resolver never shows in
// the program, and cannot be inherited by a fork in another thread. Valgrind and qemu-user turn
// such a clone into a fork, which is why results come back through a shared mapping.
#include "shim/common/spawn.h"

#include <poll.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <ctime>

// Sanitizers intercept glibc's clone. Worse, before 2.25 it overwrites the thread id in the TLS
// that the child shares with us, which breaks pthread_join and recursive locks.
extern "C" [[gnu::visibility("hidden")]] long dlmend_clone(int (*function)(void*), void* stack,
                                                           int flags, void* argument);

namespace dlmend::shim {
namespace {

using protocol::Put;
using protocol::Tag;

constexpr size_t kStackBytes = size_t{64} << 10;
constexpr int64_t kReapMs = 100;
constexpr int64_t kGraceMs = 5000;
constexpr int kCloneFlags = CLONE_VM | CLONE_VFORK;
constexpr long kCloseRange = 436;  // the same on every architecture

struct Shared {
  std::atomic<bool> finished;
  RunResult result;
  size_t reply_size;
  char reply[protocol::kMaxReplyBytes];
};

struct Job {
  const char* path;
  const char* directory;
  std::string_view request;
  int64_t deadline_ms;
  char* resolver_stack;
  Shared* shared;
  int sockets[2];  // the supervisor's end, the resolver's end
};

class Mapping {
 public:
  Mapping(size_t size, int sharing) : size_(size), pages_(MapPages(size, sharing)) {}
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() { UnmapPages(pages_, size_); }
  char* get() const { return pages_; }

 private:
  size_t size_;
  char* pages_;
};

struct KernelSigaction {
  void (*handler)(int);
  uint64_t rest[3];
};

int64_t NowMs() {
  timespec now{};
  syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
}

void Poll(pollfd* descriptors, size_t count, int64_t microseconds) {
  timespec timeout{microseconds / 1'000'000, microseconds % 1'000'000 * 1000};
  syscall(SYS_ppoll, descriptors, count, &timeout, nullptr, sizeof(SignalSet));
}

int ExecResolver(void* argument) {
  const Job& job = *static_cast<Job*>(argument);
  syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
  syscall(SYS_setpgid, 0, 0);  // out of Ctrl-C's reach, and easy to kill with its children
  // A crash must leave no core among the job's files. Only a limit of 1 also stops a piped one.
  for (const rlimit none : {rlimit{1, 1}, rlimit{0, 0}}) {
    if (syscall(SYS_prlimit64, 0, RLIMIT_CORE, &none, nullptr) == 0) break;
  }
  // The socket is descriptor 1 already.
  syscall(SYS_dup3, job.sockets[1], STDIN_FILENO, 0);
  syscall(SYS_openat, AT_FDCWD, "/dev/null", O_WRONLY);
  // The environment travels in the request, where LD_PRELOAD and the like can do no harm.
  const char* arguments[] = {job.path, protocol::kResolveArgument, nullptr};
  const char* no_variables[] = {nullptr};
  if (job.directory == nullptr || syscall(SYS_chdir, job.directory) == 0) {
    syscall(SYS_execve, job.path, arguments, no_variables);
  }
  job.shared->result = {RunResult::kNotStarted, errno};
  return 127;
}

void CloseInheritedDescriptors() {
  if (syscall(kCloseRange, 0, ~0U, 0) == 0) return;
  // Before Linux 5.9. A loop up to the limit can take a second, so only make room.
  for (int fd = 0; fd < 64; ++fd) syscall(SYS_close, fd);
}

// Sends the request and collects the reply. False if time ran out.
bool Converse(Job& job) {
  const int socket = job.sockets[0];
  Shared& shared = *job.shared;
  std::string_view unsent = job.request;
  for (int64_t now = NowMs(); now < job.deadline_ms; now = NowMs()) {
    if (!unsent.empty()) {
      const long sent = syscall(SYS_sendto, socket, unsent.data(), unsent.size(),
                                MSG_DONTWAIT | MSG_NOSIGNAL, nullptr, 0);
      if (sent > 0) unsent.remove_prefix(static_cast<size_t>(sent));
      if (sent < 0 && errno != EAGAIN) unsent = {};
      if (unsent.empty()) syscall(SYS_shutdown, socket, SHUT_WR);
    }
    pollfd ready{socket, static_cast<short>(unsent.empty() ? POLLIN : POLLIN | POLLOUT), 0};
    Poll(&ready, 1, (job.deadline_ms - now) * 1000);
    const long received =
        syscall(SYS_recvfrom, socket, shared.reply + shared.reply_size,
                sizeof shared.reply - shared.reply_size, MSG_DONTWAIT, nullptr, 0);
    if (received == 0 || (received < 0 && errno != EAGAIN)) return true;
    if (received > 0) shared.reply_size += static_cast<size_t>(received);
    if (shared.reply_size == sizeof shared.reply) return true;
  }
  return false;
}

// A process stuck in a dead file system may never die, so even this wait has an end.
int KillAndReap(long resolver, int64_t deadline_ms) {
  syscall(SYS_kill, -resolver, SIGKILL);
  deadline_ms = std::max(deadline_ms, NowMs() + kReapMs);
  int status = 0;
  for (int64_t pause_us = 25;
       syscall(SYS_wait4, resolver, &status, WNOHANG, nullptr) == 0 && NowMs() < deadline_ms;
       pause_us = std::min<int64_t>(pause_us + pause_us / 2, 10'000)) {
    Poll(nullptr, 0, pause_us);
  }
  return status;
}

int Supervise(void* argument) {
  Job& job = *static_cast<Job*>(argument);
  RunResult& result = job.shared->result;
  const BlockedSignals blocked(~SignalSet{0});
  syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
  const KernelSigaction default_action{};  // an ignored SIGCHLD would lose the exit status
  syscall(SYS_rt_sigaction, SIGCHLD, &default_action, nullptr, sizeof(SignalSet));
  CloseInheritedDescriptors();

  const bool connected = syscall(SYS_socketpair, AF_UNIX, SOCK_STREAM, 0, job.sockets) == 0;
  const long resolver =
      connected ? dlmend_clone(ExecResolver, job.resolver_stack, kCloneFlags | SIGCHLD, &job)
                : -errno;
  if (resolver < 0) {
    result = {RunResult::kNotStarted, static_cast<int>(-resolver)};
  } else {
    syscall(SYS_close, job.sockets[1]);
    const bool in_time = Converse(job);
    const int status = KillAndReap(resolver, job.deadline_ms);
    const bool killed_by_a_sandbox = WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS;
    if (result.detail == 0 && !killed_by_a_sandbox) {
      result = {in_time ? RunResult::kNoAnswer : RunResult::kTimedOut, status};
    }
  }
  job.shared->finished = true;
  return 0;
}

// No handler of the program's may run in the supervisor. A signal that ends the process needs none,
// and should not have to wait for a slow resolver.
SignalSet SignalsToBlock() {
  SignalSet signals = ~SignalSet{0};
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM}) {
    KernelSigaction action{};
    syscall(SYS_rt_sigaction, signal, nullptr, &action, sizeof signals);
    if (action.handler == SIG_DFL) signals &= ~SignalBit(signal);
  }
  return signals;
}

// After unshare(CLONE_NEWPID) the next child is that namespace's init, and when it ends the program
// can never fork again. Until there is such a child, the second link leads nowhere.
bool ChildrenGetAnotherPidNamespace() {
  constexpr const char* kForChildren = "/proc/thread-self/ns/pid_for_children";
  struct stat own{};
  struct stat childrens{};
  if (!Stat(kForChildren, childrens, AT_SYMLINK_NOFOLLOW) ||
      !Stat("/proc/thread-self/ns/pid", own)) {
    return false;
  }
  return !Stat(kForChildren, childrens) || !IsSameFile(own, childrens);
}

// Only an emulated clone returns before the supervisor has finished. An emulator can also deadlock
// in it, and then nobody else is watching the clock.
void AwaitSupervisor(long supervisor, const Job& job) {
  long reaped = 0;
  while (!job.shared->finished &&
         (reaped = syscall(SYS_wait4, supervisor, nullptr, __WALL | WNOHANG, nullptr)) == 0) {
    Poll(nullptr, 0, 1000);
    if (NowMs() < job.deadline_ms + kGraceMs) continue;
    syscall(SYS_kill, supervisor, SIGKILL);
    job.shared->result.kind = RunResult::kTimedOut;
    break;
  }
  while (reaped == 0 && syscall(SYS_wait4, supervisor, nullptr, __WALL, nullptr) < 0 &&
         errno == EINTR) {
  }
}

}  // namespace

void PutNumber(Buffer& request, Tag tag, uint64_t number) {
  Buffer digits;
  Put(request, tag, (digits << number).view());
}

void FinishRequest(char* const* arguments, const Environment& environment, Buffer& request) {
  for (size_t i = 0; arguments != nullptr && i < kArgumentsSent && arguments[i] != nullptr; ++i) {
    Put(request, Tag::kArgument, arguments[i]);
  }
  environment.ForEach([&](const char* entry) { Put(request, Tag::kVariable, entry); });
  PutNumber(request, Tag::kPid, static_cast<uint64_t>(syscall(SYS_getpid)));
  Put(request, Tag::kRank, environment.Rank());
  Buffer name;
  environment.AppendUser(name);
  Put(request, Tag::kUser, name.view());
  name.Truncate(0);
  environment.AppendJob(name);
  Put(request, Tag::kJob, name.view());
  Put(request, Tag::kEnd);
}

RunResult RunResolver(const char* path, const Buffer& request, int64_t timeout_ms, Buffer& reply,
                      const char* directory) {
  if (ChildrenGetAnotherPidNamespace()) return {RunResult::kNotStarted, 0};
  const Mapping stacks(2 * kStackBytes, MAP_PRIVATE);
  const Mapping results(sizeof(Shared), MAP_SHARED);
  if (!request.ok() || stacks.get() == nullptr || results.get() == nullptr) {
    return {RunResult::kNotStarted, ENOMEM};
  }
  auto* shared = reinterpret_cast<Shared*>(results.get());
  Job job{path,   directory, request.view(), NowMs() + timeout_ms, stacks.get() + kStackBytes,
          shared, {}};

  const BlockedSignals blocked(SignalsToBlock());
  char* stack = stacks.get() + 2 * kStackBytes;
  long supervisor = dlmend_clone(Supervise, stack, kCloneFlags, &job);
  if (supervisor == -EINVAL) {  // qemu-user insists on SIGCHLD
    supervisor = dlmend_clone(Supervise, stack, kCloneFlags | SIGCHLD, &job);
  }
  if (supervisor < 0) return {RunResult::kNotStarted, static_cast<int>(-supervisor)};
  AwaitSupervisor(supervisor, job);

  const std::string_view answer(shared->reply, shared->reply_size);
  if (!protocol::IsWhole(answer)) return shared->result;
  return (reply << answer).ok() ? RunResult{RunResult::kAnswered, 0}
                                : RunResult{RunResult::kNotStarted, ENOMEM};
}

void AppendWhyNoAnswer(const RunResult& result, Buffer& out) {
  if (result.kind == RunResult::kNotStarted) {
    out << " could not be started";
    if (result.detail != 0) AppendError(out << ": ", result.detail);
  } else if (result.kind == RunResult::kTimedOut) {
    out << " did not answer within DLMEND_TIMEOUT";
  } else if (WIFSIGNALED(result.detail) && WTERMSIG(result.detail) != SIGKILL) {
    out << " died of signal " << static_cast<uint64_t>(WTERMSIG(result.detail));
  } else {
    out << " gave no usable answer (killed, or from another release?)";
  }
}

uint64_t TimeoutKey(const char* resolver, const Environment& environment) {
  struct stat status{};
  Stat(resolver, status);
  return HashOfFile(status, Hash(environment.SchedulersJob(), environment.HashOfSettings()));
}

}  // namespace dlmend::shim

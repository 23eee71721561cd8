#include "resolver/job/parent.h"

#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "resolver/job/signals.h"
#include "resolver/job/start.h"
#include "shim/common/system.h"

namespace dlmend {
namespace {

constexpr pid_t kNoChild = 0;
constexpr int kDrainPollMs = 50;
// After a request to stop, a stalled reader must not keep this process alive.
constexpr int64_t kStopDrainTimeoutMs = 1000;

// As a container's first process, we have orphans to reap as well.
std::optional<int> ReapChildren(pid_t child) {
  int status = 0;
  for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
    if (ended == child) return status;
  }
  return std::nullopt;
}

}  // namespace

JobParent::JobParent() {
  sigfillset(&relayed_);
  for (const int stops_us_too : {SIGTSTP, SIGTTIN, SIGTTOU}) sigdelset(&relayed_, stops_us_too);
  sigprocmask(SIG_BLOCK, &relayed_, &users_mask_);
  users_sigchld_ = std::signal(SIGCHLD, SIG_DFL);  // if ignored, the status would be lost
  signal_events_.Reset(signalfd(-1, &relayed_, SFD_CLOEXEC | SFD_NONBLOCK));
}

JobParent::~JobParent() {
  RelaySignals(kNoChild);  // a SIGPIPE of our own may be pending
  RestoreSignals();
}

std::optional<int> JobParent::Run(char** command, std::span<OutputStream> streams) {
  const pid_t child = signal_events_.is_open() ? StartChild(command, streams) : -1;
  for (OutputStream& stream : streams) stream.CloseWriteEnd();
  if (child < 0) return std::nullopt;
  std::optional<int> status;
  while (!(status = ReapChildren(child))) RelayEvents(child, streams, /*timeout_ms=*/-1);

  for (OutputStream& stream : streams) stream.NoteJobExit(/*has_failed=*/status != 0);
  const int64_t stop_deadline_ms = shim::CoarseNowMs() + kStopDrainTimeoutMs;
  while (!std::ranges::all_of(streams, &OutputStream::IsDrained) &&
         (GetStopSignal() == 0 || shim::CoarseNowMs() < stop_deadline_ms)) {
    RelayEvents(kNoChild, streams, kDrainPollMs);
  }
  for (OutputStream& stream : streams) stream.EndRun();
  return status;
}

pid_t JobParent::StartChild(char** command, std::span<OutputStream> streams) const {
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child != 0) return child;
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() != parent) _exit(1);
  for (const OutputStream& stream : streams) stream.AttachInChild();
  ResetStopSignals();
  RestoreSignals();
  _exit(BecomeCommand(command));
}

void JobParent::RelayEvents(pid_t child, std::span<OutputStream> streams, int timeout_ms) {
  std::vector<pollfd> requests = {{.fd = signal_events_.get(), .events = POLLIN, .revents = 0}};
  for (OutputStream& stream : streams) stream.AddPollRequests(requests);
  poll(requests.data(), requests.size(), timeout_ms);
  if (requests.front().revents != 0) RelaySignals(child);
  for (OutputStream& stream : streams) stream.Transfer();
}

void JobParent::RelaySignals(pid_t child) {
  for (signalfd_siginfo info{}; read(signal_events_.get(), &info, sizeof info) > 0;) {
    const int signal = static_cast<int>(info.ssi_signo);
    RecordSignal(signal);
    if (child == kNoChild || signal == SIGCHLD) continue;
    const bool from_terminal = info.ssi_code == SI_KERNEL && getpgid(child) == getpgrp() &&
                               (signal == SIGINT || signal == SIGQUIT || signal == SIGWINCH);
    const bool our_own = info.ssi_code == SI_USER && std::cmp_equal(info.ssi_pid, getpid());
    if (!from_terminal && !our_own) kill(child, signal);
  }
}

bool JobParent::IsToldToStop() {
  RelaySignals(kNoChild);
  return GetStopSignal() != 0;
}

void JobParent::RestoreSignals() const {
  std::signal(SIGCHLD, users_sigchld_);
  sigprocmask(SIG_SETMASK, &users_mask_, nullptr);
}

int EndLike(int wait_status) {
  if (!WIFSIGNALED(wait_status)) return WEXITSTATUS(wait_status);
  const int signal = WTERMSIG(wait_status);
  prctl(PR_SET_DUMPABLE, 0);  // our core would replace the command's
  std::signal(signal, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  raise(signal);
  return 128 + signal;  // a container's first process cannot kill itself
}

}  // namespace dlmend

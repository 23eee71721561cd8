#include "resolver/job/signals.h"

#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>

#include "resolver/base/strings.h"

namespace dlmend {
namespace {

constexpr std::array kStopRequests = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU};
constexpr std::array kCrashSignals = {SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGSEGV, SIGSYS};
constexpr int kShellSignalBase = 128;

volatile sig_atomic_t first_stop_signal;

bool IsSignalIgnored(int signal) {
  struct sigaction action{};
  return sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

void SetStopHandler(void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  for (const int signal : kStopRequests) {
    if (!IsSignalIgnored(signal)) sigaction(signal, &action, nullptr);
  }
  if (!IsSignalIgnored(SIGPIPE)) sigaction(SIGPIPE, &action, nullptr);
}

}  // namespace

int GetTerminatingSignal(int wait_status) {
  if (WIFSIGNALED(wait_status)) return WTERMSIG(wait_status);
  const int signal = WEXITSTATUS(wait_status) - kShellSignalBase;
  return signal > 0 && signal <= SIGSYS ? signal : 0;
}

bool IsCrashSignal(int signal) { return std::ranges::contains(kCrashSignals, signal); }

std::string GetSignalName(int signal) {
  const char* name = sigabbrev_np(signal);
  return name != nullptr ? Cat("SIG", name) : Cat("signal ", signal);
}

void RecordSignal(int signal) {
  const bool is_under_nohup = signal == SIGHUP && IsSignalIgnored(signal);
  if (first_stop_signal == 0 && std::ranges::contains(kStopRequests, signal) && !is_under_nohup)
    first_stop_signal = signal;
}

int GetStopSignal() { return first_stop_signal; }

// Unlike SIG_IGN, a handler is not inherited through exec.
void CatchStopSignals() { SetStopHandler(RecordSignal); }

void ResetStopSignals() { SetStopHandler(SIG_DFL); }

}  // namespace dlmend

// system and popen. The shell that they start has the shim, and sees to the command. What is left
// is a shell that cannot start itself, as where /bin/sh is bash and an old libreadline comes first.
//
// Neither function takes variables. system is soon written again. popen cannot be, as pclose must
// know the stream, so for the moment of its spawn `environ` points to the repaired variables.
#include <sys/wait.h>

#include <cerrno>
#include <csignal>
#include <cstdio>

#include "shim/shim.h"

namespace dlmend::shim {
namespace {

constexpr const char* kShell = "/bin/sh";

constinit Next<int(const char*)> next_system("system");
constinit Next<FILE*(const char*, const char*)> next_popen("popen");

// Held only around a repaired shell. It holds a pid, so a forked child can tell that it is stale.
std::atomic<pid_t> lock_owner;

template <typename Job>
void Exclusively(Job job) {
  const pid_t self = getpid();
  while (lock_owner.exchange(self) == self) syscall(SYS_sched_yield);
  job();
  lock_owner = 0;
}

// While any system() waits, the keyboard's signals are for the command alone.
constexpr int kKeyboardSignals[] = {SIGINT, SIGQUIT};
struct sigaction programs_actions[std::size(kKeyboardSignals)];
int waiting;

void IgnoreKeyboard(sigset_t& to_reset_in_child) {
  struct sigaction ignore{};
  ignore.sa_handler = SIG_IGN;
  for (size_t i = 0; i < std::size(kKeyboardSignals); ++i) {
    if (waiting == 0) sigaction(kKeyboardSignals[i], &ignore, &programs_actions[i]);
    if (programs_actions[i].sa_handler != SIG_IGN)
      sigaddset(&to_reset_in_child, kKeyboardSignals[i]);
  }
  ++waiting;
}

void HeedKeyboard() {
  if (--waiting != 0) return;
  for (size_t i = 0; i < std::size(kKeyboardSignals); ++i) {
    sigaction(kKeyboardSignals[i], &programs_actions[i], nullptr);
  }
}

int SystemWith(char* const* arguments, char* const* variables) {
  sigset_t mask{};
  sigset_t to_reset{};
  sigprocmask(SIG_BLOCK, nullptr, &mask);
  const BlockedSignals blocked(SignalBit(SIGCHLD));
  Exclusively([&] { IgnoreKeyboard(to_reset); });

  posix_spawnattr_t attributes{};
  attributes.__flags = POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK;
  attributes.__sd = to_reset;
  attributes.__ss = mask;
  auto* spawn = reinterpret_cast<decltype(&posix_spawn)>(FindNext("posix_spawn"));
  pid_t child = 0;
  int status = W_EXITCODE(127, 0);
  if (spawn(&child, kShell, nullptr, &attributes, arguments, variables) == 0) {
    status = -1;
    while (syscall(SYS_wait4, child, &status, 0, nullptr) < 0 && errno == EINTR) {
    }
  }
  Exclusively(HeedKeyboard);
  return status;
}

// The program's own array, while `environ` is lent to a popen.
std::atomic<char**> programs_variables;

char** ProgramsVariables() {
  char** now = environ;
  char** lent = programs_variables;
  return lent != nullptr ? lent : now;
}

}  // namespace

DLMEND_EXPORT int system(const char* command) {
  if (command == nullptr) return next_system.get()(command);
  const char* words[] = {"sh", "-c", command, nullptr};
  char* const* arguments = const_cast<char**>(words);
  const ChildStart start({kShell}, arguments, ProgramsVariables());
  return start.repaired() != nullptr ? SystemWith(arguments, start.repaired())
                                     : next_system.get()(command);
}

DLMEND_EXPORT FILE* popen(const char* command, const char* mode) {
  const char* words[] = {"sh", "-c", command, nullptr};
  ChildStart start({kShell}, const_cast<char**>(words), ProgramsVariables());
  if (start.repaired() == nullptr) return next_popen.get()(command, mode);
  FILE* stream = nullptr;
  Exclusively([&] {
    programs_variables = environ;
    environ = start.repaired();
    stream = next_popen.get()(command, mode);
    environ = programs_variables;
    programs_variables = nullptr;
  });
  start.Keep();  // another thread's getenv may still be reading them
  return stream;
}

}  // namespace dlmend::shim

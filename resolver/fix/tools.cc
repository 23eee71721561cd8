#include "resolver/fix/tools.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstring>

#include "absl/functional/function_ref.h"
#include "resolver/base/subprocess.h"
#include "resolver/base/text.h"
#include "resolver/job/signals.h"
#include "resolver/render/options.h"

namespace dlmend {
namespace {

constexpr unsigned kSecondsToTidyUp = 5;
constexpr size_t kMostBytesOfAComplaint = 2000;
constexpr int kStoppingSignals[] = {SIGHUP, SIGINT, SIGTERM};

volatile sig_atomic_t running_tool;
volatile sig_atomic_t was_interrupted;
volatile sig_atomic_t is_overdue;
unsigned most_tool_seconds = kDefaultToolSeconds;

// We outlive the tool, to take back what it has half done. A terminal has told it already.
void PassOn(int signal, siginfo_t* info, void* /*context*/) {
  was_interrupted = 1;
  if (running_tool > 0 && info->si_code != SI_KERNEL) kill(running_tool, signal);
}

void EndOverdueTool(int /*signal*/) {
  if (running_tool > 0) kill(running_tool, is_overdue != 0 ? SIGKILL : SIGTERM);
  is_overdue = 1;
  alarm(kSecondsToTidyUp);
}

std::optional<int> ForkAndWait(absl::FunctionRef<void()> in_child) {
  struct sigaction ours{};
  ours.sa_sigaction = PassOn;
  ours.sa_flags = SA_SIGINFO | SA_RESTART;
  struct sigaction users[std::size(kStoppingSignals)] = {};
  for (size_t i = 0; i < std::size(users); ++i) {
    sigaction(kStoppingSignals[i], nullptr, &users[i]);
    if (users[i].sa_handler != SIG_IGN) sigaction(kStoppingSignals[i], &ours, nullptr);
  }
  const pid_t child = fork();
  running_tool = child;
  if (child == 0) in_child();
  is_overdue = 0;
  const auto on_alarm = std::signal(SIGALRM, EndOverdueTool);
  alarm(most_tool_seconds);
  int status = 0;
  const bool has_ended = child > 0 && waitpid(child, &status, 0) == child;
  running_tool = 0;
  alarm(0);
  std::signal(SIGALRM, on_alarm);
  for (size_t i = 0; i < std::size(users); ++i) sigaction(kStoppingSignals[i], &users[i], nullptr);
  return has_ended ? std::optional(status) : std::nullopt;
}

[[noreturn]] void BecomeTool(Strings arguments, const ToolOptions& options) {
  if (options.ends_with_us) prctl(PR_SET_PDEATHSIG, SIGKILL);
  const int output = options.output.empty() ? STDERR_FILENO
                                            : open(options.output.c_str(),
                                                   O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
  if (dup2(open(options.input.c_str(), O_RDONLY | O_CLOEXEC), STDIN_FILENO) < 0 ||
      dup2(output, STDOUT_FILENO) < 0)
    _exit(1);
  const Variables variables = Variables::OfThisProcess().With(options.variables);
  for (const EnvEdit& edit : options.variables)
    setenv(edit.variable.c_str(), variables.Get(edit.variable).c_str(), 1);
  execvp(arguments.front().c_str(), AsArgv(arguments).data());
  Say(Cat("cannot run ", arguments.front(), ": ", std::strerror(errno)));
  _exit(1);
}

}  // namespace

absl::Status RunTool(const Strings& arguments, const ToolOptions& options) {
  std::fflush(nullptr);
  const std::optional<int> ended = ForkAndWait([&] { BecomeTool(arguments, options); });
  if (!ended) return absl::InternalError(std::strerror(errno));
  const std::string line = Cat("`", ShellLine(Command{arguments}), "`");
  if (is_overdue != 0) {
    return absl::DeadlineExceededError(
        Cat(line, " did not end within ", Count(most_tool_seconds, "second")));
  }
  const bool has_succeeded = *ended == 0 || *ended == W_EXITCODE(options.warning_status, 0);
  return has_succeeded ? absl::OkStatus() : absl::UnavailableError(line + " failed");
}

void LimitToolsTo(unsigned seconds) { most_tool_seconds = seconds; }

bool WasInterrupted() { return was_interrupted != 0 || GetStopSignal() != 0; }

absl::Status RunTools(const Command& command, const ToolOptions& options) {
  for (const Strings& arguments : command) {
    if (absl::Status status = RunTool(arguments, options); !status.ok()) return status;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> OutputOf(const Strings& arguments, ToolOptions options) {
  constexpr size_t kLargestOutput = size_t{32} << 20;
  const ScratchFile output;
  options.output = output.path();
  absl::Status status = RunTool(arguments, options);
  absl::StatusOr<std::string> text = FileSystem::ReadFile(output.path(), kLargestOutput);
  if (status.ok()) return text;
  Say(text.value_or("").substr(0, kMostBytesOfAComplaint));
  return status;
}

ScratchFile::ScratchFile(std::string_view text) : fd_(memfd_create("dlmend", MFD_CLOEXEC)) {
  if (write(fd_, text.data(), text.size()) != std::ssize(text)) close(std::exchange(fd_, -1));
}

ScratchFile::~ScratchFile() { close(fd_); }

std::string ScratchFile::path() const { return Cat("/proc/", getpid(), "/fd/", fd_); }

void Say(std::string_view text) {
  for (const std::string& line : Split(text, '\n')) {
    if (!line.empty()) std::fputs(Cat("dlmend: ", Printable(line), "\n").c_str(), stderr);
  }
}

}  // namespace dlmend

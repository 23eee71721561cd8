// `dlmend run --retry`: starts a command again when it failed for want of a new start.
//
// glibc grants static TLS and an executable stack, and picks among copies, only as a program
// starts. By the time such a load fails, that is past. So the next try gives that program the
// variables that it needed. Not if its process got over the failure: the job then failed for
// reasons of its own.
#include "resolver/job/retry.h"

#include "resolver/job/inputs.h"
#include "resolver/job/signals.h"
#include "resolver/job/watched_job.h"
#include "shim/common/log.h"

namespace dlmend {
namespace {

constexpr int kMostRetries = 3;

void LogAboutRetry(std::string_view text) {
  const shim::Environment environment(environ);
  shim::Log(environment).Text(text);
}

// What no process of the job could say, as it was killed or never started.
void LogEnding(const std::vector<Heard>& heard) {
  if (heard.empty()) return;
  const SiteDefaults& defaults = heard.front().machine->map.defaults;
  std::string reply;
  protocol::Put(reply, protocol::Tag::kTextLog, defaults.log);
  protocol::Put(reply, protocol::Tag::kJsonLog, defaults.json);
  PutEndingRecords(heard, reply);
  const shim::Environment environment(environ);
  shim::Log(environment, protocol::Reply(reply)).Records(protocol::Reply(reply));
}

}  // namespace

std::string SignOfSeveralRanks() {
  const Machine machine(Variables::OfThisProcess());
  const Variables& variables = machine.variables;
  int number = 0;
  for (const Launcher& launcher : machine.map.launchers) {
    if (std::ranges::none_of(launcher.set_in_a_rank, [&](const std::string& name) {
          return !variables.Get(name).empty();
        })) {
      continue;
    }
    if (launcher.sizes.empty()) return Cat(launcher.name, " does not say how many there are");
    const auto size = std::ranges::find_if(launcher.sizes, [&](const std::string& name) {
      return ParseNumber(variables.Get(name), &number);
    });
    if (size != launcher.sizes.end() && number > 1) return Cat(*size, "=", number);
  }
  return ParseNumber(shim::Environment(environ).Rank(), &number) && number > 0
             ? Cat("rank ", number)
             : "";
}

std::optional<int> TryUntilCured(char** command) {
  JobInputs inputs(command);
  WatchedJob job(command);
  std::optional<int> status;
  for (int retries = 0;; ++retries) {
    const std::optional<int> latest = job.Try();
    if (!latest) break;
    status = latest;
    if (status == 0 || job.parent().IsToldToStop()) break;
    const std::vector<Heard> heard = job.Hear(OutputEnd::OfProcess(getpid()));
    LogEnding(heard);
    bool has_news = false;
    for (const Heard& each : heard)
      has_news |= each.likelihood != Heard::kPossible && job.EditStart(each);
    if (!has_news || retries == kMostRetries || job.parent().IsToldToStop()) break;
    const int signal = GetTerminatingSignal(*latest);
    const std::string obstacle = signal != 0 && !IsCrashSignal(signal)
                                     ? "it was stopped by " + GetSignalName(signal)
                                     : inputs.FindRerunObstacle();
    if (!obstacle.empty()) {
      LogAboutRetry("not retrying the command, as " + obstacle);
      break;
    }
    inputs.Rewind();
    LogAboutRetry(Cat("retry ", retries + 1, " of at most ", kMostRetries, ": starting ",
                      command[0], " again, with the cure for its failed load"));
  }
  if (!status)
    LogAboutRetry("warning: no temporary directory or process was to be had, so there is one try");
  return status;
}

}  // namespace dlmend

#include "resolver/fix/trial.h"

#include "resolver/fix/tools.h"
#include "resolver/job/inputs.h"
#include "resolver/job/output_relay.h"
#include "resolver/job/signals.h"
#include "resolver/job/start.h"
#include "resolver/job/watched_job.h"
#include "resolver/places/scripts.h"
#include "resolver/render/explanations.h"
#include "resolver/scan/runtime_conflicts.h"
#include "resolver/scan/scan.h"

namespace dlmend {
namespace {

// A job is run again for each remedy, so a load that it got over needs some sign that it mattered.
bool IsWorthATry(const Heard& heard, const Outcome& outcome) {
  const Plan& plan = heard.diagnosis.plan;
  if (outcome.wait_status == 0) return plan.impact == Impact::kFallback;
  if (heard.likelihood == Heard::kCause) return true;
  const bool is_known = plan.library_exists || !heard.diagnosis.cure.options.empty();
  // A crash prints nothing, so only the paths that were merely tried can be ruled out.
  if (outcome.crash_signal != 0 && !is_known && !IsBareName(plan.request)) return false;
  const std::string stem(Before(After(Basename(plan.request), "lib"), ".so"));
  return heard.likelihood != Heard::kPossible || (outcome.crash_signal != 0 && is_known) ||
         (stem.size() > 2 && Lower(outcome.output.text()).contains(Lower(stem)));
}

// The frameworks' own messages, for failures that are not the loader's.
std::string HintsIn(const OutputEnd& output) {
  Machine machine(Variables::OfThisProcess(), Machine::Knows::kMapAndMessages);
  const std::vector<LoggedFailure> failures = FailuresIn(output.text(), machine.map.messages);
  std::string hints;
  for (const Diagnostic& each : DiagnosticsOf(machine, Explain(failures, machine))) {
    if (each.severity == Severity::kError) hints += Render(each, Style(false));
  }
  return hints;
}

class JobTrial : public Trial {
 public:
  JobTrial(char** command, int output) : command_(command), inputs_(command), relay_(output) {}

  Outcome Run() override {
    // We say it ourselves, once we know what mattered.
    const bool silences = std::getenv("DLMEND_LOG") == nullptr;
    WatchedJob job(command_);
    if (std::exchange(has_run_, true)) {
      inputs_.Rewind();
      job.TraceLoads();
    }
    if (silences) SetVariable("DLMEND_LOG", "off");
    const std::optional<int> status = job.Try(relay_.streams());
    if (silences) unsetenv("DLMEND_LOG");
    loads_ = job.ReadLoads();
    for (const std::string& name : relay_.ListRepeatedOutputs()) {
      if (AddOnce(repeated_outputs_, name))
        Say(Cat("warning: the runs wrote different output, so ", name, " has both runs"));
    }

    Outcome outcome{.wait_status = status.value_or(0),
                    .output = relay_.GetEnd(),
                    .nested_rollback_count = job.CountNestedRollbacks()};
    const int signal = GetTerminatingSignal(outcome.wait_status);
    if (!status) {
      outcome.interruption = "no temporary directory or process was to be had";
    } else if (job.parent().IsToldToStop()) {
      outcome.interruption = "the command was told to stop by " + GetSignalName(GetStopSignal());
    } else if (const std::string error = relay_.DescribeWriteError(); !error.empty()) {
      outcome.interruption = error;
    } else if (signal != 0 && !IsCrashSignal(signal)) {
      outcome.interruption = "the command was stopped by " + GetSignalName(signal);
    } else {
      outcome.crash_signal = signal;
      AddSuspects(job, outcome);
      outcome.passes = outcome.wait_status == 0 && outcome.suspects.empty();
    }
    return outcome;
  }

  bool HasLoaded(const Outcome::Suspect& suspect) const override {
    const Plan& plan = suspect.failure.diagnosis.plan;
    FileSystem fs;
    return std::ranges::any_of(loads_, [&](const std::string& loaded) {
      const std::string_view name = Basename(loaded);
      if (std::ranges::contains(plan.other_builds, name)) return true;
      if (plan.is_lookup) return LibraryName(name).stem == LibraryName(plan.request).stem;
      // A file may have been temporary, or have moved in its package's other release.
      if (IsBareName(plan.request) || !fs.IsFile(plan.request))
        return name == Basename(plan.request);
      return !IsBareName(loaded) && fs.Real(loaded) == fs.Real(plan.request);
    });
  }

  std::string FindRerunObstacle() override {
    return relay_.HasClosedStream() ? "its output is closed" : inputs_.FindRerunObstacle();
  }

 private:
  void AddSuspects(WatchedJob& job, Outcome& outcome) const {
    for (const Heard& heard : job.Hear(outcome.output)) {
      if (!IsWorthATry(heard, outcome)) continue;
      const Plan& plan = heard.diagnosis.plan;
      const bool is_the_cause =
          heard.likelihood == Heard::kCause || plan.impact >= Impact::kFallback;
      Requester requester =
          plan.is_start ? Requester{plan.request, {plan.request}} : heard.asked.request.requester;
      // A worker's command line names no script. Its parent's rule reaches it.
      if (IsSpawnedWorker(requester.arguments)) {
        requester.arguments.clear();
        for (char** word = command_; *word != nullptr; ++word)
          requester.arguments.emplace_back(*word);
      }
      outcome.suspects.push_back({heard.machine,
                                  {heard.diagnosis, requester, is_the_cause},
                                  heard.is_below_static_parent});
    }
    if (outcome.wait_status != 0 && outcome.suspects.empty())
      outcome.hints = HintsIn(outcome.output);
  }

  char** command_;
  JobInputs inputs_;
  OutputRelay relay_;
  bool has_run_ = false;
  std::set<std::string> loads_;
  Strings repeated_outputs_;
};

// A package's other release need not have the same files. Then its nearest folder is checked.
Target WhatIsLeftOf(const Target& target, FileSystem& fs) {
  const auto* request = std::get_if<Request>(&target);
  if (request == nullptr || request->requester.file.empty() || fs.IsFile(request->requester.file))
    return target;
  std::string folder(Dirname(request->requester.file));
  while (!fs.IsDirectory(folder)) folder = Cat(Dirname(folder));
  return folder;
}

Outcome TryFiles(const std::vector<Target>& targets) {
  const auto machine = std::make_shared<Machine>(Variables::OfThisProcess());
  Outcome outcome{.passes = true};
  const auto add = [&](Diagnosis diagnosis, Requester requester) {
    // With the shim, one that needs only a repair loads.
    const Result result = diagnosis.plan.result;
    if (result == Result::kHealthy || result == Result::kRepairable) return;
    // The Python on PATH is only supposed to be its host.
    if (!requester.file.empty()) requester.invoked_as.clear();
    outcome.suspects.push_back({machine, {std::move(diagnosis), std::move(requester)}});
    outcome.passes = false;
  };
  for (const Target& named : targets) {
    const Target target = WhatIsLeftOf(named, machine->fs);
    if (const auto* request = std::get_if<Request>(&target)) {
      add(Diagnose(*machine, Inspect(*machine, machine->variables, *request), {Evidence::kFatal}),
          request->requester);
      continue;
    }
    const Scan scan = ScanDirectory(*machine, machine->variables, std::get<std::string>(target));
    for (const std::string& each : scan.unreadable) Say(Cat("error: ", each, " cannot be read"));
    outcome.passes &= scan.unreadable.empty();
    outcome.has_python_code |= scan.has_python;
    std::vector<Diagnosis> diagnoses = DiagnoseProblems(*machine, scan);
    if (auto conflict = DiagnoseImportOrder(*machine, std::get<std::string>(target), scan))
      diagnoses.push_back(*std::move(conflict));
    for (Diagnosis& each : diagnoses) {
      Requester requester{machine->fs.Tidy(each.plan.request)};
      add(std::move(each), std::move(requester));
    }
  }
  return outcome;
}

// It runs no code, so the planner's verdict is the evidence.
class FileTrial : public Trial {
 public:
  explicit FileTrial(std::vector<Target> targets) : targets_(std::move(targets)) {}

  Outcome Run() override {
    Outcome outcome = TryFiles(targets_);
    failed_requests_.clear();
    for (const Outcome::Suspect& suspect : outcome.suspects)
      failed_requests_.insert(suspect.failure.diagnosis.plan.request);
    return outcome;
  }

  bool HasLoaded(const Outcome::Suspect& suspect) const override {
    return !failed_requests_.contains(suspect.failure.diagnosis.plan.request);
  }

 private:
  std::vector<Target> targets_;
  std::set<std::string> failed_requests_;
};

}  // namespace

std::unique_ptr<Trial> TrialOfJob(char** command, int output) {
  return std::make_unique<JobTrial>(command, output);
}

std::unique_ptr<Trial> TrialOfFiles(std::vector<Target> targets) {
  return std::make_unique<FileTrial>(std::move(targets));
}

}  // namespace dlmend

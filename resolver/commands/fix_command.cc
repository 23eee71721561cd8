#include <unistd.h>

#include <array>
#include <nlohmann/json.hpp>

#include "resolver/base/text.h"
#include "resolver/commands/commands.h"
#include "resolver/commands/console.h"
#include "resolver/fix/loop.h"
#include "resolver/fix/tools.h"
#include "resolver/fix/undo.h"
#include "resolver/job/retry.h"
#include "resolver/launch/program.h"
#include "resolver/render/rules_report.h"

namespace dlmend {
namespace {

int Refuse(const std::string& why) {
  Complain("error", why);
  return kWrongCall;
}

int List(Machine& machine, bool json) {
  const std::vector<FixRule> rules = EveryRule(machine);
  ShowWarnings(machine);
  Print(json            ? Dump({{"schema", kSchema}, {"steps", ToJson(rules)}}, /*indented=*/true)
        : rules.empty() ? "dlmend fix has changed nothing here\n"
                        : RenderRules(rules));
  return kAllWell;
}

Json StepsToJson(const std::vector<FixResult::Entry>& entries) {
  constexpr const char* kStates[] = {"planned", "kept", "undone", "failed"};
  Json steps = Json::array();
  for (const auto& [rule, commands, state] : entries) {
    steps.push_back(ToJson(rule));
    steps.back()["commands"] = commands;
    steps.back()["state"] = kStates[state];
    if (state == FixResult::Entry::kPlanned || state == FixResult::Entry::kFailed)
      steps.back()["finished"] = false;
  }
  return steps;
}

int Undo(const FixOptions& options) {
  const absl::StatusOr<UndoneStep> undone = UndoStep(options.id, options.dry_run);
  if (!undone.ok()) {
    Complain("error", Message(undone.status()));
    return absl::IsNotFound(undone.status()) ? kWrongCall : kProblemFound;
  }
  const FixResult::Entry step{
      undone->rule, undone->commands,
      options.dry_run ? FixResult::Entry::kKept : FixResult::Entry::kUndone};
  if (options.json)
    Print(Dump({{"schema", kSchema}, {"steps", StepsToJson({step})}}, /*indented=*/true));
  return kAllWell;
}

Json ResultToJson(const FixResult& result) {
  Json failures = Json::array();
  for (const Outcome::Suspect& suspect : result.outcome.suspects) {
    const Diagnosis& diagnosis = suspect.failure.diagnosis;
    failures.push_back(
        {{"request", diagnosis.plan.request}, {"certain", suspect.failure.is_the_cause}});
    AddDiagnosis(suspect.machine->map, diagnosis, failures.back());
  }
  return {{"schema", kSchema},
          {"passes", result.outcome.passes},
          {"steps", StepsToJson(result.steps)},
          {"failures", failures}};
}

}  // namespace

int FixCommand(const Strings& targets, char** command, const FixOptions& options) {
  Machine machine(Variables::OfThisProcess());
  ShowWarnings(machine);
  if (std::ranges::count(
          std::array{options.list, options.undo, !targets.empty(), command != nullptr}, true) != 1)
    return Refuse("give files, or `-- COMMAND`, or --list, or --undo");
  if (options.list) return List(machine, options.json);
  if (options.timeout_seconds) LimitToolsTo(*options.timeout_seconds);
  if (options.undo) return Undo(options);
  if (machine.settings.mode != Mode::kRepair)
    return Refuse("dlmend is not set to repair here, so no rule would act; set DLMEND_MODE=repair");
  if (const std::string sign = command != nullptr ? SignOfSeveralRanks() : ""; !sign.empty())
    return Refuse(Cat("one rank of several cannot start again (", sign,
                      "): put `dlmend fix --` outside the launcher"));
  if (command != nullptr &&
      !machine.fs.IsFile(FindOnPath(command[0], machine.variables, machine.fs)))
    return Refuse(Cat(command[0], ": command not found"));
  std::vector<Target> files;
  for (const std::string& target : targets) {
    if (!target.empty() && machine.fs.IsDirectory(target)) {
      files.emplace_back(target);
      continue;
    }
    const absl::StatusOr<Request> request = RequestForArgument(machine, target);
    if (!request.ok())
      return Refuse(
          Cat(Message(request.status()), targets.size() > 1 ? "; before a command, put `--`" : ""));
    files.emplace_back(*request);
  }
  const bool can_ask = isatty(STDIN_FILENO) != 0 && isatty(STDERR_FILENO) != 0;
  const Consent consent = options.dry_run || !(options.yes || can_ask) ? Consent::kPlanOnly
                          : options.yes                                ? Consent::kGiven
                                                                       : Consent::kAsk;
  const std::unique_ptr<Trial> trial =
      command != nullptr ? TrialOfJob(command, options.json ? STDERR_FILENO : STDOUT_FILENO)
                         : TrialOfFiles(std::move(files));
  const FixResult result = FixUntilItPasses(*trial, consent, command != nullptr);
  if (options.json) Print(Dump(ResultToJson(result), /*indented=*/true));
  return result.outcome.passes ? kAllWell : kProblemFound;
}

}  // namespace dlmend

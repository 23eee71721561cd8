#include "resolver/pasted/explanation.h"

#include "resolver/launch/launch.h"
#include "resolver/pasted/suspects.h"
#include "resolver/survey/survey.h"

namespace dlmend {
namespace {

Evidence EvidenceOf(const LoggedFailure& seen) {
  return {seen.is_fatal ? Evidence::kFatal : Evidence::kPredicted};
}

bool IsHarmless(const Map& map, const LoggedFailure& seen) {
  return seen.is_routine() ||
         (seen.error.kind == LoaderError::kNotFound && seen.message == nullptr &&
          Weigh(map, seen.error.object, Impact::kProbe, EvidenceOf(seen)).severity ==
              Severity::kNote);
}

// Portable code tries macOS's and Windows's names too.
bool IsOfAnotherSystem(const LoggedFailure& seen) {
  const std::string& name = seen.error.object;
  return seen.error.kind == LoaderError::kNotFound &&
         (name.ends_with(".dylib") || name.ends_with(".dll"));
}

// Whether the model of the loader has anything to add to this kind of error.
bool IsModelled(LoaderError::Kind kind) {
  switch (kind) {
    case LoaderError::kOpenFailed:
    case LoaderError::kIsProgram:
    case LoaderError::kOtherPageSize:
    case LoaderError::kOldCpu:
    case LoaderError::kNoVersionInformation:
    case LoaderError::kCannotMap:
    case LoaderError::kCannotPreload:
      return false;
    default:
      return true;
  }
}

void AddHazards(Machine& machine, Explanation& explanation) {
  const KnownMessage& message = *explanation.seen->message;
  if (!message.about_driver && message.hazards.empty()) return;
  const std::string caller = Suspects(machine, *explanation.seen).caller();
  explanation.hazards =
      SurveyMachine(machine, RequestFor(machine, Request::kDlopen, "", caller)).hazards;
  std::erase_if(explanation.hazards, [&](const Hazard& each) {
    return !(message.about_driver ? each.traits().is_about_driver
                                  : std::ranges::contains(message.hazards, each.traits().code));
  });
}

// What `dlmend run` would set, if any of it is for the vendor of this library.
std::vector<Plan> SetUpFor(Machine& machine, const std::string& library) {
  std::vector<Plan> plans = library.empty() ? std::vector<Plan>() : PlanEveryStack(machine);
  const auto own = std::ranges::find_if(plans, [&](const Plan& plan) {
    const Family* family = machine.map.Find(plan.findings.front().family);
    return family != nullptr && family->Claims(library);
  });
  if (own == plans.end()) return {};
  std::swap(own->findings, plans.front().findings);  // the fixes keep their order
  return plans;
}

// With no load to put, the file that the log names may still tell something.
void LookAtFile(Machine& machine, Explanation& explanation) {
  const LoggedFailure& seen = *explanation.seen;
  const std::string& file = seen.error.user.empty() ? seen.error.object : seen.error.user;
  if (IsBareName(file) || (seen.message != nullptr && !seen.message->files.empty())) return;
  explanation.kind = Explanation::kFileHere;
  explanation.file = file;
  explanation.file_status = machine.files.Open(file).status;
  if (seen.was_found() || explanation.file_status.ok()) return;
  const Request request = RequestFor(machine, Request::kDependency, file);
  explanation.diagnosis =
      Diagnose(machine, Inspect(machine, machine.variables, request), EvidenceOf(seen));
}

void PutToThisMachine(Machine& machine, Explanation& explanation) {
  const LoggedFailure& seen = *explanation.seen;
  if (!IsModelled(seen.error.kind) || (seen.message != nullptr && seen.message->not_loader)) return;
  const std::optional<Reconstruction> load = Reconstruct(machine, seen);
  if (!load) return LookAtFile(machine, explanation);
  // A framework's own message says that it needs the library.
  const Diagnosis& diagnosis = explanation.diagnosis.emplace(
      Diagnose(machine, load->inspection,
               seen.message != nullptr && !seen.is_fatal ? Evidence{Evidence::kAskedFor}
                                                         : EvidenceOf(seen)));
  if (!load->fails()) {
    explanation.kind = Explanation::kWorksHere;
    explanation.working = ExplainWorkingLoad(machine, seen, *load);
  } else if (!seen.was_found() || !load->inspection.hosted.closure.members.front().path.empty()) {
    // Otherwise the job found a file of this name, and that we do not is no explanation.
    explanation.kind = Explanation::kFailsHere;
    explanation.severity = diagnosis.verdict.severity;
    explanation.run = AdviseRun(machine, seen, *load);
    explanation.is_guess = load->is_guess;
  }
}

Explanation ExplainNearestToWorking(Machine& machine,
                                    const std::vector<const LoggedFailure*>& tried) {
  if (IsHarmless(machine.map, *tried.front())) return {tried, tried.front(), Severity::kNote};
  std::vector<Explanation> all;
  for (const LoggedFailure* seen : tried) {
    const bool only_warns = seen->error.kind == LoaderError::kNoVersionInformation;
    PutToThisMachine(
        machine, all.emplace_back(
                     Explanation{tried, seen, only_warns ? Severity::kWarning : Severity::kError}));
  }
  Explanation best = std::ranges::min(all, {}, [](const Explanation& each) {
    const int effort = each.diagnosis ? EffortToCure(*each.diagnosis) : INT_MAX;
    return each.seen->was_found() ? std::min(effort, kEffortOfAMismatch) : effort;
  });
  if (const KnownMessage* message = best.seen->message) {
    AddHazards(machine, best);
    if (!best.seen->error) best.set_up = SetUpFor(machine, message->library);
    if (!best.set_up.empty()) best.kind = Explanation::kLacksSetUp;
  }
  return best;
}

}  // namespace

std::vector<Explanation> Explain(const std::vector<LoggedFailure>& failures, Machine& machine) {
  const bool has_inner_error = std::ranges::any_of(failures, [&](const LoggedFailure& seen) {
    return seen.error && seen.error.kind != LoaderError::kNoVersionInformation &&
           !IsHarmless(machine.map, seen);
  });
  const bool has_own = !std::ranges::all_of(failures, IsOfAnotherSystem);
  std::vector<Explanation> explanations;
  for (size_t i = 0; i < failures.size(); ++i) {
    if (has_inner_error && !failures[i].error && failures[i].message->wrapper) continue;
    std::vector<const LoggedFailure*> tried;
    for (const LoggedFailure& seen : failures) {
      if (seen.first_alternative == i && !(has_own && IsOfAnotherSystem(seen)))
        tried.push_back(&seen);
    }
    if (!tried.empty()) explanations.push_back(ExplainNearestToWorking(machine, tried));
  }
  return explanations;
}

}  // namespace dlmend

#include "resolver/diagnose/diagnosis.h"

#include "resolver/diagnose/far_copies.h"
#include "resolver/plan/vetting.h"

namespace dlmend {

Verdict Weigh(const Map& map, std::string_view request, Impact impact, const Evidence& evidence) {
  if (evidence.fate >= Evidence::kAskedFor) return {};
  const Mitigation& surroundings = evidence.surroundings;
  if (surroundings.kind > Mitigation::kProgramsDoWithout) return {Severity::kNote, surroundings};
  // A limit that depends on the caller or the machine speaks only of a load that was really made.
  if (evidence.fate != Evidence::kPredicted && impact == Impact::kExpected)
    return {Severity::kNote, {Mitigation::kProgramsDoWithout}};
  if (impact < Impact::kFallback && map.ProgramsDoWithout(Basename(request)))
    return {Severity::kNote, {Mitigation::kProgramsDoWithout}};
  return {surroundings.kind == Mitigation::kNone ? Severity::kError : Severity::kWarning,
          surroundings};
}

Diagnosis Diagnose(Machine& machine, Plan plan, const Evidence& evidence) {
  Diagnosis diagnosis{std::move(plan)};
  diagnosis.verdict = Weigh(machine.map, diagnosis.plan.request, diagnosis.plan.impact, evidence);
  if (diagnosis.verdict.severity == Severity::kNote ||
      diagnosis.plan.result != Result::kUnrepairable)
    return diagnosis;
  AddFarCopies(machine, diagnosis.plan);
  diagnosis.cure = FindCure(machine, diagnosis.plan,
                            evidence.fate == Evidence::kShown || evidence.fate == Evidence::kFatal);
  return diagnosis;
}

Diagnosis Diagnose(Machine& machine, const Inspection& inspection, const Evidence& evidence) {
  Diagnosis diagnosis = Diagnose(machine, inspection.plan, evidence);
  diagnosis.starts_anyway = inspection.plan.is_start &&
                            inspection.hosted.closure.FirstProblem() == kNoMember &&
                            !AnyFatal(inspection.hosted.mismatches);
  return diagnosis;
}

int EffortToCure(const Diagnosis& diagnosis) {
  const Plan& plan = diagnosis.plan;
  if (plan.result != Result::kUnrepairable) return plan.result == Result::kHealthy ? 1 : 0;
  if (!plan.findings.empty() &&
      !std::ranges::contains(plan.findings, Fault::kMissing, &Finding::fault))
    return kEffortOfAMismatch;
  if (diagnosis.cure.options.empty()) return 6;
  const Option& first = diagnosis.cure.options.front();
  if (!first.leaves.empty() || first.basis == Basis::kGuess) return 5;
  // A name without a version is in a package for developers.
  return IsBareName(plan.request) && LibraryName(plan.request).version.empty() ? 4 : 3;
}

std::string KeyOf(const Finding& finding) {
  // A bad file is one cause, by whatever name it was asked for.
  if (finding.fault == Fault::kBroken) return Cat("\n", finding.found, "\n", finding.chosen);
  return finding.fault == Fault::kUndefinedSymbol
             ? Cat(finding.needed_by, "\n", finding.name)
             : Cat(finding.name, "\n", finding.found, "\n", finding.chosen);
}

void Merge(Plan& whole, const Plan& part) {
  for (const Finding& finding : part.findings) {
    if (!std::ranges::contains(whole.findings, KeyOf(finding), KeyOf))
      whole.findings.push_back(finding);
  }
  for (const std::string& library : part.libraries) AddOnce(whole.libraries, library);
}

std::vector<Copy> StubsIn(Machine& machine, const Closure& closure) {
  std::vector<Copy> stubs;
  for (const Member& member : closure.members) {
    if (!member.is_new()) continue;
    if (const Objection why = StubObjection(machine, Basename(member.name), member.path))
      stubs.push_back({.path = member.path, .objection = why});
  }
  return stubs;
}

}  // namespace dlmend

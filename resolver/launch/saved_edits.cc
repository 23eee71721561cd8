// For a failure that only a new start cures, a job's parent leaves the edits of that program's
// variables in its private directory, or `dlmend fix` in a rule. They name code to load, so they
// are vetted again before use.
#include <sys/stat.h>

#include <algorithm>

#include "resolver/launch/inspection.h"
#include "resolver/launch/launch.h"
#include "resolver/plan/vetting.h"

namespace dlmend {
namespace {

// Empty unless only this user can write there.
std::string RetryDirectory(Machine& machine) {
  std::string directory = machine.variables.Get(protocol::kRetryVariable);
  if (!IsAbsolute(directory)) return "";
  const FileSystem::Node& node = machine.fs.Resolve(directory);
  return node.owner == geteuid() && node.mode == (S_IFDIR | S_IRWXU) ? directory : "";
}

bool IsSafe(Machine& machine, const Request& start, const EnvEdit& edit) {
  if (edit.operation == EnvEdit::kSet) return edit.variable == kLibraryPathVariable;
  if (edit.variable != kLibraryPathVariable && edit.variable != kPreloadVariable) {
    return edit.variable == "GLIBC_TUNABLES";
  }
  return std::ranges::all_of(Split(edit.value, ':'), [&](const std::string& path) {
    return IsBareName(path) ||
           (!TrustObjection(machine.fs, path, start.requester) &&
            (machine.fs.IsDirectory(path) || machine.files.Open(path).AsLibrary().ok()));
  });
}

std::optional<Plan> PlanEdits(Machine& machine, const Request& start, Fault why,
                              const std::vector<EnvEdit>& edits) {
  Plan plan{.result = Result::kRepairable,
            .request = start.name,
            .program = start.name,
            .findings = {{.fault = why, .name = start.name}}};
  for (const EnvEdit& edit : edits) {
    if (std::ranges::contains(plan.fix.edits, edit) || !IsSafe(machine, start, edit)) continue;
    plan.fix.edits.push_back(edit);
    plan.start_edits.push_back(edit);
    // The shim has to stay the first preload.
    if (edit.variable == kPreloadVariable) plan.start_edits.back().operation = EnvEdit::kAppend;
  }
  const Variables cured = machine.variables.With(plan.start_edits);
  if (plan.start_edits.empty() ||
      !Predict(machine, ProcessFor(machine, cured, start), start).works) {
    return std::nullopt;
  }
  return plan;
}

}  // namespace

// The program, and then three fields for each edit, each ended by a NUL.
std::string EncodeEdits(const std::string& real_program, const Fix& fix) {
  std::string bytes = real_program + '\0';
  for (const auto& [operation, variable, value] : fix.edits) {
    for (const std::string& field : {Cat(static_cast<int>(operation)), variable, value})
      bytes += field + '\0';
  }
  return bytes;
}

std::optional<Plan> ApplySavedEdits(Machine& machine, const Request& start) {
  const std::string directory = RetryDirectory(machine);
  if (directory.empty()) return std::nullopt;
  std::vector<EnvEdit> edits;
  for (const std::string& name : machine.fs.List(directory, "edits-")) {
    const Strings fields = Split(machine.files.Open(Join(directory, name)).mapping.bytes(), '\0');
    if (fields.empty() || fields[0] != machine.fs.Real(start.name)) continue;
    for (size_t i = 1; i + 3 < fields.size(); i += 3) {
      const bool sets = fields[i] == Cat(static_cast<int>(EnvEdit::kSet));
      edits.push_back({sets ? EnvEdit::kSet : EnvEdit::kPrepend, fields[i + 1], fields[i + 2]});
    }
  }
  return PlanEdits(machine, start, Fault::kEarlierTry, edits);
}

std::optional<Plan> ApplyStartRules(Machine& machine, const Request& start,
                                    const std::vector<FixRule>& rules) {
  std::vector<EnvEdit> edits;
  for (const FixRule& rule : rules) edits.append_range(rule.start_edits);
  return PlanEdits(machine, start, Fault::kFixRule, edits);
}

}  // namespace dlmend

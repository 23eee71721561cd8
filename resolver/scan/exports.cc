#include "resolver/scan/exports.h"

#include <functional>

#include "resolver/launch/launch.h"

namespace dlmend {
namespace {

// The edits that lead from one value to the other.
std::vector<EnvEdit> EditsBetween(const std::string& name, const std::string& before,
                                  const std::string& after) {
  const size_t at =
      before.empty() ? std::string::npos : Cat(":", after, ":").find(Cat(":", before, ":"));
  if (at == std::string::npos) return {{EnvEdit::kSet, name, after}};
  std::vector<EnvEdit> edits;
  if (at != 0) edits.push_back({EnvEdit::kPrepend, name, after.substr(0, at - 1)});
  const size_t end = at + before.size();
  if (end != after.size()) edits.push_back({EnvEdit::kAppend, name, after.substr(end + 1)});
  return edits;
}

// Each file's libraries, as glibc would find them.
std::vector<Closure> ClosuresOf(Machine& machine, const Variables& variables,
                                const Strings& files) {
  const Process process = ProcessFor(machine, variables, {});
  Loader loader(process, machine.fs, machine.files);
  std::vector<Closure> closures;
  for (const std::string& file : files) {
    const ElfFile* elf = IsBareName(file) ? nullptr : machine.files.Open(file).elf.get();
    closures.push_back(loader.Predict(
        {.names = {file}, .is_program = elf != nullptr && elf->is_meant_to_start()}));
  }
  return closures;
}

// A library that was found, and is now another file; null if none. A missing one came from a host.
const Member* DisplacedIn(const Closure& before, const Closure& after) {
  const auto found = std::ranges::find_if(before.members, [&](const Member& member) {
    const int index = after.Find(member.name);
    return member.problem.ok() && index != kNoMember && after.members[index].file != member.file;
  });
  return found != before.members.end() ? &*found : nullptr;
}

// Takes the fix of each request that fails, unless that changes a library of a file that works, or
// that an earlier fix has made work.
Variables WithFixesFor(Machine& machine, Variables variables, const std::vector<Request>& failing,
                       Strings working, std::vector<Exports::LeftOut>& left_out) {
  std::vector<Closure> before = ClosuresOf(machine, variables, working);
  for (const Request& request : failing) {
    const Fix fix = Inspect(machine, variables, request).plan.fix;
    if (fix.edits.empty() || !fix.edits_suffice ||
        std::ranges::contains(left_out, fix.edits, &Exports::LeftOut::edits))
      continue;
    Variables changed = With(variables, fix);
    const std::vector<Closure> after = ClosuresOf(machine, changed, working);
    const size_t index =
        std::ranges::mismatch(before, after, std::not_fn(DisplacedIn)).in1 - before.begin();
    if (index != before.size()) {
      left_out.push_back(
          {fix.edits, working[index], DisplacedIn(before[index], after[index])->name});
      continue;
    }
    variables = std::move(changed);
    working.push_back(request.name);
    before.append_range(ClosuresOf(machine, variables, {request.name}));
  }
  return variables;
}

}  // namespace

Exports FindExports(Machine& machine, const std::vector<Request>& requests,
                    const Strings& directories) {
  Variables variables = machine.variables;
  for (const Plan& plan : PlanEveryStack(machine)) variables = With(variables, plan.fix);
  std::vector<Request> failing;
  Strings working;
  for (const Request& request : requests) {
    if (Inspect(machine, variables, request).plan.result == Result::kHealthy) {
      working.push_back(request.name);
    } else {
      failing.push_back(request);
    }
  }
  for (const std::string& directory : directories) {
    Scan scan = ScanDirectory(machine, variables, directory);
    working.append_range(scan.healthy);
    scan.problems.append_range(scan.warnings);
    for (const Scan::FailingFile& failure : scan.problems) {
      const Plan& plan = failure.inspection.plan;
      if (!plan.fix.edits.empty()) failing.push_back(RequestForFile(machine, plan.request));
    }
  }
  Exports exports;
  exports.variables = variables =
      WithFixesFor(machine, variables, failing, working, exports.left_out);
  for (const auto& [name, value] : variables.all()) {
    if (value != machine.variables.Get(name))
      exports.edits.append_range(EditsBetween(name, machine.variables.Get(name), value));
  }

  // One file's fix may undo another's, so each is checked again with all of them.
  for (const Request& request : requests) {
    const Inspection inspection = Inspect(machine, variables, request);
    if (inspection.plan.result != Result::kHealthy)
      exports.shortfalls.push_back(
          {request.name, {Diagnose(machine, inspection, {Evidence::kAskedFor})}});
  }
  for (const std::string& directory : directories) {
    Scan scan = ScanDirectory(machine, variables, directory);
    if (!scan.problems.empty())
      exports.shortfalls.push_back({directory, DiagnoseProblems(machine, scan), std::move(scan)});
  }
  return exports;
}

}  // namespace dlmend

#include "resolver/remedies/rule_scope.h"

#include "resolver/launch/start_rules.h"
#include "resolver/places/scripts.h"
#include "resolver/scan/runtime_conflicts.h"

namespace dlmend {
namespace {

// The owner that the program's next startup is looked up under. Empty if no program ran.
std::string FindProgramOwner(Machine& machine, const Failure& failure) {
  const Plan& plan = failure.diagnosis.plan;
  if (plan.program.empty()) return "";
  // After a "#!" line, the first of these is the script.
  const Strings& paths = failure.requester.invoked_as;
  const auto found = std::ranges::find_if(paths, [&](const std::string& path) {
    return machine.fs.Real(path) == machine.fs.Real(plan.program);
  });
  return OwnerFor(machine, {.invoked_as = {found != paths.end() ? *found : plan.program}});
}

}  // namespace

bool LimitToScript(Machine& machine, const Failure& failure, FixRule& rule) {
  const Plan& plan = failure.diagnosis.plan;
  Requester requester = failure.requester;
  // The job's shell may have changed the directory, which `dlmend fix` itself has not.
  std::string script;
  if (requester.start_directory.empty() && IsAbsolute(machine.variables.Get("PWD"))) {
    requester.start_directory = machine.variables.Get("PWD");
    script = IdentifyScript(requester, machine.fs);
  }
  if (!IsAbsolute(script)) script = IdentifyScript(failure.requester, machine.fs);
  std::string owner = FindProgramOwner(machine, failure);
  if (owner.empty() || (script.empty() && !plan.is_start)) return false;
  rule.owner = std::move(owner);
  rule.program = machine.fs.Real(plan.program);
  rule.script = plan.is_start ? "" : script;
  return true;
}

std::vector<FixRule::Runtime> FindMissingRuntimeVersions(Machine& machine, const Finding& finding) {
  if (finding.found.empty() ||
      !std::ranges::contains(machine.map.rules.backward_compatible, finding.name))
    return {};
  const ElfFile* old_copy = machine.files.Open(finding.found).elf.get();
  std::vector<MissingSymbol> symbols = finding.symbols;
  symbols.push_back(finding.objection.symbol);
  std::vector<FixRule::Runtime> runtimes;
  for (const auto& [name, version] : symbols) {
    if (old_copy != nullptr && !version.empty() &&
        !std::ranges::contains(old_copy->versions(), version) &&
        !std::ranges::contains(runtimes, version, &FixRule::Runtime::version))
      runtimes.push_back({finding.name, version, finding.found});
  }
  return runtimes;
}

bool AddRuntimes(Machine& machine, const Failure& failure, std::vector<FixRule::Runtime> runtimes,
                 FixRule& rule) {
  // An offer needs no scope, and must not make a failing job wait for a walk of its environment.
  if (runtimes.empty() || failure.is_only_an_offer) return false;
  const Plan& plan = failure.diagnosis.plan;
  const std::string owner = plan.program.empty() ? rule.owner : FindProgramOwner(machine, failure);
  const bool is_environment = IsEnvironmentPrefix(owner, machine.fs);
  if (is_environment)
    rule.static_runtime = FindStaticRuntimeBelow(machine, Strings{owner} + plan.environment.sites);
  if (is_environment && rule.static_runtime.empty()) {
    rule.owner = owner;
  } else if (plan.is_start || !LimitToScript(machine, failure, rule)) {
    return false;
  }
  rule.runtimes = std::move(runtimes);
  return true;
}

void RecordFailedFiles(Machine& machine, const Failure& failure, FixRule& rule) {
  const Plan& plan = failure.diagnosis.plan;
  const auto record = [&](const std::string& file) {
    if (file.empty()) return;
    std::string path = ResolveDirectoryOf(file, machine.fs);
    std::string fingerprint = FingerprintFile(path);
    if (!fingerprint.empty() &&
        !std::ranges::contains(rule.failed_files, path, &FixRule::FailedFile::path))
      rule.failed_files.push_back({std::move(path), std::move(fingerprint)});
  };
  record(plan.is_start ? plan.program : failure.requester.file);
  for (const Finding& finding : plan.findings) {
    if (rule.failed_files.empty()) record(finding.needed_by);
    if (!rule.start_edits.empty()) record(finding.found);
  }
  // For a bare name, the file that asked. ctypes only asks on behalf of Python code.
  if (rule.failed_files.empty() && IsAbsolute(plan.caller) && !IsStandardModule(plan.caller) &&
      IsBelow(machine.fs.Real(plan.caller), rule.owner))
    record(plan.caller);
  for (const std::string& path : FindFilesUnderPreloads(machine, machine.variables, rule))
    record(path);
}

}  // namespace dlmend

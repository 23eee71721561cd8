#include "resolver/scan/runtime_conflicts.h"

#include <filesystem>

#include "resolver/launch/start_rules.h"
#include "resolver/plan/runtime_rules.h"

namespace dlmend {
namespace {

// Mapped one at a time, as an environment may have more files than vm.max_map_count.
bool IsStaticRuntimeFile(const Map& map, const std::string& path) {
  MappedFile file;
  if (!file.Open(path).ok()) return false;
  const auto elf = ElfFile::Parse(file.bytes());
  return elf.ok() && HasStaticRuntime(map, **elf);
}

// The copies of backward-compatible runtimes that some file of `files` loads.
Strings FindRuntimesInUse(Machine& machine, const Process& process, const Strings& files) {
  Loader loader(process, machine.fs, machine.files);
  Strings paths;
  for (const std::string& file : files) {
    for (const Member& member : loader.Predict({.names = {file}}).members) {
      if (member.is_new() &&
          std::ranges::contains(machine.map.rules.backward_compatible, member.name))
        AddOnce(paths, machine.fs.Tidy(member.path));
    }
  }
  return paths;
}

bool NeedsNewerCopy(const ElfFile& user, const ElfFile& runtime) {
  return std::ranges::any_of(user.version_needs(), [&](const VersionNeed& need) {
    return !need.weak && need.library == runtime.soname() &&
           !std::ranges::contains(runtime.versions(), need.version);
  });
}

bool IsReplacedByRule(const std::vector<FixRule>& rules, const ElfFile& runtime) {
  return std::ranges::any_of(rules, [&](const FixRule& rule) {
    return rule.script.empty() &&
           std::ranges::any_of(rule.runtimes, [&](const FixRule::Runtime& each) {
             return each.name == runtime.soname() &&
                    !std::ranges::contains(runtime.versions(), each.version);
           });
  });
}

}  // namespace

std::string FindStaticRuntimeBelow(Machine& machine, const Strings& directories) {
  namespace stdfs = std::filesystem;
  Strings visited;
  for (const std::string& directory : directories) {
    const std::string root = machine.fs.Real(directory);
    if (std::ranges::any_of(visited, [&](const std::string& each) { return IsBelow(root, each); }))
      continue;
    visited.push_back(root);
    std::error_code error;
    for (stdfs::recursive_directory_iterator entry(
             root, stdfs::directory_options::skip_permission_denied, error);
         !error && entry != stdfs::recursive_directory_iterator(); entry.increment(error)) {
      const std::string& path = entry->path().native();
      if (std::error_code ignored; entry->is_directory(ignored)) {
        if (path == Join(root, "pkgs") || IsEnvironmentPrefix(path, machine.fs))
          entry.disable_recursion_pending();
      } else if (LibraryName(Basename(path)).is_regular() &&
                 IsStaticRuntimeFile(machine.map, path)) {
        return path;
      }
    }
  }
  return "";
}

std::optional<Diagnosis> DiagnoseImportOrder(Machine& machine, const std::string& directory,
                                             const Scan& scan) {
  const std::string environment = FindNearestEnvironment(directory, machine.fs);
  if (environment.empty()) return std::nullopt;
  Strings files = scan.healthy;
  for (const Scan::FailingFile& file : scan.problems) files.push_back(file.inspection.plan.request);
  // Only extension modules and what they need share a process with each other.
  std::erase_if(files, [&](const std::string& file) {
    const ElfFile* elf = machine.files.Open(file).elf.get();
    const std::string path = machine.fs.Tidy(file);
    return elf == nullptr || elf->is_meant_to_start() || SiteOf(path).empty() ||
           FindNearestEnvironment(Dirname(path), machine.fs) != environment;
  });
  const Process python =
      MakeRunningProcess(machine, machine.variables, Join(environment, "bin/python"));
  const std::vector<FixRule> rules = RulesFor(machine, {.file = Join(environment, "bin/python")});
  for (const std::string& runtime : FindRuntimesInUse(machine, python, files)) {
    const ElfFile& old_copy = *machine.files.Open(runtime).elf;
    if (IsReplacedByRule(rules, old_copy)) continue;
    for (const std::string& file : files) {
      if (!NeedsNewerCopy(*machine.files.Open(file).elf, old_copy)) continue;
      const Request request = RequestForFile(machine, file);
      Process process = ProcessFor(machine, machine.variables, request);
      AddLoaded(machine, process, runtime);
      const Inspection inspection = Inspect(machine, std::move(process), request);
      if (inspection.plan.result != Result::kNeedsRestart) continue;
      if (!FindStaticRuntimeBelow(machine, Strings{environment} + inspection.plan.environment.sites)
               .empty())
        return std::nullopt;
      return Diagnose(machine, inspection, {Evidence::kFatal});
    }
  }
  return std::nullopt;
}

}  // namespace dlmend

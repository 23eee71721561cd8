// A stub, or a compatibility driver that the kernel module has outgrown, loads without an error and
// fails at its first call. No dlopen fails, so only the environment can put it right. The same goes
// for a driver off the path, which some programs look for without dlopen.
#include <algorithm>

#include "resolver/launch/launch.h"
#include "resolver/plan/fix.h"
#include "resolver/plan/vetting.h"

namespace dlmend {
namespace {

// Whether a directory holds nothing but parts of the driver, stubs, and what is nowhere else.
bool DisplacesNothing(Machine& machine, const Process& process, const Family& family,
                      const std::string& directory) {
  Loader loader(process, machine.fs, machine.files);
  const auto is_part = [&](const std::string& name) { return family.Claims(name); };
  const auto is_anothers = [&](const std::string& name) {
    return !is_part(name) && !machine.map.Claimants(name).empty();
  };
  const bool is_system = std::ranges::any_of(process.default_directories, [&](const auto& each) {
    return machine.fs.Real(each) == machine.fs.Real(directory);
  });
  return !is_system && FitsOnLibraryPath(directory) &&
         std::ranges::none_of(machine.fs.List(directory), is_anothers) &&
         std::ranges::all_of(LibrariesHiddenBy(directory, loader, machine.fs), is_part);
}

// The changes that could put the usable driver first, narrowest first.
std::vector<EnvEdit> WaysAhead(Machine& machine, const Process& process, const Family& family,
                               const std::string& name, const DriverState& driver) {
  FileSystem& fs = machine.fs;
  const std::string directory(Dirname(driver.usable));
  const std::string offender = driver.found.empty() ? "" : fs.Real(Dirname(driver.found));
  const auto is_offender = [&](const std::string& entry) { return fs.Real(entry) == offender; };
  Strings entries = LibraryPathEntries(process.variables);

  std::vector<EnvEdit> ways;
  if (DisplacesNothing(machine, process, family, directory)) {
    ways.push_back({EnvEdit::kAppend, kLibraryPathVariable, directory});
    Strings longer = entries;
    longer.insert(std::ranges::find_if(longer, is_offender), directory);
    ways.push_back({EnvEdit::kSet, kLibraryPathVariable, absl::StrJoin(longer, ":")});
  }
  if (driver.found.empty()) return ways;
  // The offending folder may leave the path if all that it holds are stubs or parts of the driver.
  const bool dispensable = std::ranges::all_of(fs.List(offender), [&](const std::string& each) {
    return !each.contains(".so") || family.Claims(each) ||
           StubObjection(machine, each, Join(Dirname(driver.found), each), &family);
  });
  if (dispensable && std::erase_if(entries, is_offender) != 0) {
    ways.push_back({EnvEdit::kSet, kLibraryPathVariable, absl::StrJoin(entries, ":")});
  }
  if (machine.files.Open(driver.usable).elf->soname() == name && FitsInPreload(driver.usable)) {
    ways.push_back({EnvEdit::kAppend, kPreloadVariable, driver.usable});
  }
  return ways;
}

Plan PlanOf(const Family& family, const std::string& name, const DriverState& driver, Fix fix) {
  return {.result = Result::kRepairable,
          .request = name,
          .findings = {{.fault = driver.found.empty() ? Fault::kDriverOffPath : Fault::kUnfitDriver,
                        .name = name,
                        .found = driver.found,
                        .found_by = driver.found_by,
                        .objection = driver.objection,
                        .family = family.name,
                        .chosen = driver.usable}},
          .fix = std::move(fix)};
}

}  // namespace

std::optional<Plan> PutRealDriverFirst(Machine& machine, const Variables& variables,
                                       const Family& family, const std::string& name,
                                       const Strings& runpath, bool or_none) {
  const Process process = NewProcess(variables, "", machine.fs, machine.files);
  const DriverState driver = FindDriver(machine, process, name, runpath, or_none);
  // One that is found and does not load is the shim's to repair.
  if (driver.usable.empty() || (!driver.found.empty() && !driver.loads) ||
      (Basename(driver.usable) == name &&
       std::ranges::contains(Preloads(process.variables), driver.usable))) {
    return std::nullopt;
  }
  for (const EnvEdit& edit : WaysAhead(machine, process, family, name, driver)) {
    const Process changed =
        NewProcess(process.variables.With({&edit, 1}), "", machine.fs, machine.files);
    const std::string found = FindDriver(machine, changed, name, runpath, false).found;
    // An alias that leads nowhere is the shim's to repair too.
    if (edit.variable == kPreloadVariable ||
        (found.empty() ? machine.map.rules.aliases.contains(name)
                       : machine.fs.Real(found) == machine.fs.Real(driver.usable))) {
      return PlanOf(family, name, driver, {{edit}});
    }
  }
  return std::nullopt;
}

std::optional<Plan> ListHiddenDriver(Machine& machine, const Variables& variables,
                                     const Family& family) {
  if (family.drivers.empty()) return std::nullopt;
  const std::string& name = family.drivers.front();
  const Process process = NewProcess(variables, "", machine.fs, machine.files);
  const DriverState driver = FindDriver(machine, process, name);
  const std::string directory(Dirname(driver.usable));
  if (!driver.found.empty() || Basename(driver.usable) != name || !FitsOnLibraryPath(directory))
    return std::nullopt;
  // Whatever else lies there does no harm here, since HideNothing keeps the entry from ld.so.
  return PlanOf(family, name, driver,
                {.edits = {{EnvEdit::kAppend, kLibraryPathVariable, directory}},
                 .hides_system_libraries = !DisplacesNothing(machine, process, family, directory)});
}

}  // namespace dlmend

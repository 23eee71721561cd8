#include "resolver/base/strings.h"
#include "resolver/launch/launch.h"
#include "resolver/plan/vetting.h"
#include "resolver/survey/surveyor.h"

namespace dlmend {
namespace {

// What `dlmend run` would do about this driver; nothing if it would do nothing.
Fix WayToRealDriver(Surveyor& surveyor, const Family& family, const std::string& name) {
  const auto plan = PutRealDriverFirst(surveyor.machine, surveyor.process.variables, family, name,
                                       {}, /*or_none=*/!family.exported);
  return plan ? plan->fix : Fix();
}

void FindStubFolders(Surveyor& surveyor) {
  Machine& machine = surveyor.machine;
  for (const std::string& directory : surveyor.process.library_path) {
    if (!IsAbsolute(directory) || !machine.fs.IsDirectory(directory) ||
        !FolderObjection(machine, directory, {})) {
      continue;
    }
    surveyor.Add({Hazard::kStubFolder, directory});
  }
}

void SurveyDriver(Surveyor& surveyor, const Family& family, const std::string& name) {
  Machine& machine = surveyor.machine;
  DriverState driver = FindDriver(machine, surveyor.process, name);
  const std::string module = KernelModule(machine, family);
  if (module.empty() && driver.found.empty() && driver.copies.empty()) return;
  const bool is_first = name == family.drivers.front();
  const auto add = [&](Hazard::Kind kind, const std::string& subject, Hazard details) {
    details.kind = kind;
    details.subject = subject;
    details.names = {name};
    if (details.hint.empty()) details.hint = family.InstallHint(name);
    surveyor.Add(std::move(details));
  };
  if (driver.objection) {
    add(Hazard::kUnfitDriver, driver.found,
        {.other = driver.usable,
         .objection = driver.objection,
         .fix = WayToRealDriver(surveyor, family, name)});
  } else if (!driver.found.empty()) {
    if (const Objection newer = DriverObjection(machine, name, driver.found)) {
      const std::string caveat(
          LongestMatch(family.compatibility_drivers, machine.fs.Real(driver.found)));
      add(caveat.empty() ? Hazard::kNewerDriver : Hazard::kCompatibilityDriver, driver.found,
          {.objection = newer, .hint = caveat});
    } else {
      driver.usable = driver.found;
    }
  } else if (is_first && !driver.usable.empty()) {
    add(Hazard::kDriverOffPath, driver.usable, {.fix = WayToRealDriver(surveyor, family, name)});
  } else if (is_first && !module.empty()) {
    const Copy best = driver.copies.empty() ? Copy() : driver.copies.front();
    add(Hazard::kNoDriver, best.path, {.other = module, .objection = best.objection});
  }
  if (is_first) surveyor.survey.drivers.emplace_back(&family, std::move(driver));
}

}  // namespace

void SurveyDrivers(Surveyor& surveyor) {
  FindStubFolders(surveyor);
  for (const Family& family : surveyor.machine.map.families) {
    for (const std::string& name : family.drivers) SurveyDriver(surveyor, family, name);
  }
}

}  // namespace dlmend

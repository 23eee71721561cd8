#include <unistd.h>

#include <algorithm>

#include "resolver/base/host.h"
#include "resolver/base/strings.h"
#include "resolver/places/install_records.h"
#include "resolver/plan/vetting.h"
#include "resolver/survey/surveyor.h"

namespace dlmend {
namespace {

std::string RecordedVersion(FileSystem& fs, const Family& family, const Install& install) {
  for (const Record& record : family.version) {
    std::string version = ReadRecordValue(Join(install.root, WithArch(record.file)), record.key);
    if (!version.empty()) return version;
  }
  if (SiteOf(install.root) != install.root && install.origin.kind != Origin::kPythonPath) return "";
  for (const std::string& name : fs.List(install.root)) {
    if (Matches(family.distribution + "-*.dist-info", name))
      return Cat(Before(After(name, "-"), ".dist-info"));
  }
  return "";
}

// Where the map knows no better, the file behind a library's link has some of it in its name. A
// release in the stem, as in libpython3.11.so.1.0, outranks the number of the ABI.
std::string VersionOfInstall(Machine& machine, const Family& family, const Install& install,
                             const Strings& libraries) {
  std::string version =
      install.family == &family ? RecordedVersion(machine.fs, family, install) : "";
  for (const std::string& pattern : family.libraries) {
    for (const std::string& path : libraries) {
      if (!version.empty()) return version;
      if (!Matches(pattern, Basename(path)) || !machine.files.Open(path).status.ok()) continue;
      const std::string real = machine.fs.Real(path);
      const LibraryName name(Basename(real));
      version = FindRecordValue(Before(name.stem, ".so"), "");
      if (version.empty()) version = name.version;
    }
  }
  return version;
}

Strings LibrariesOfFamily(FileSystem& fs, const Family& family, const Strings& directories) {
  Strings paths;
  for (const std::string& directory : directories) {
    for (const std::string& name : fs.List(directory)) {
      if (family.Claims(name)) paths.push_back(Join(directory, name));
    }
  }
  return paths;
}

void FindEmptyDrivers(Surveyor& surveyor, const Strings& libraries) {
  for (const std::string& path : libraries) {
    const LibraryFile& file = surveyor.machine.files.Open(path);
    if (!EndsSearch(file.status) || !file.mapping.bytes().empty()) continue;
    // Only the name that programs ask for can do harm.
    const bool asked_for = !LibraryName(Basename(path)).version.contains(".");
    surveyor.Add({asked_for ? Hazard::kEmptyDriver : Hazard::kEmptyLeftover, path});
  }
}

void VisitInstall(Surveyor& surveyor, const Family& family, const Install& install) {
  Machine& machine = surveyor.machine;
  for (const std::string& directory : install.directories) {
    if (access(directory.c_str(), R_OK | X_OK) != 0) surveyor.Add({Hazard::kUnreadable, directory});
  }
  const Strings libraries = LibrariesOfFamily(machine.fs, family, install.directories);
  if (libraries.empty() && (!family.libraries.empty() || install.family != &family)) return;
  // A folder on PYTHONPATH shares an install with the sites, and may add nothing to them.
  std::vector<Survey::FoundInstall>& installs = surveyor.survey.installs;
  if (std::ranges::any_of(installs, [&](const Survey::FoundInstall& known) {
        return known.family == &family && known.install.directories == install.directories;
      })) {
    return;
  }
  installs.push_back({&family, install, VersionOfInstall(machine, family, install, libraries)});
  if (!family.drivers.empty()) FindEmptyDrivers(surveyor, libraries);
  if (libraries.empty()) return;

  const std::string& sample = libraries.front();
  if (absl::IsPermissionDenied(machine.files.Open(sample).status))
    surveyor.Add({Hazard::kUnreadable, sample});
  const Objection distrust = TrustObjection(machine.fs, sample, surveyor.request.requester);
  if (install.trust != Trust::kNamed && distrust) {
    surveyor.Add({.kind = Hazard::kWorldWritable, .subject = sample, .objection = distrust});
  }
  if (install.origin.kind != Origin::kWheels && install.origin.kind != Origin::kPythonPath) return;
  for (const std::string& path : libraries) AddOnce(surveyor.wheel_libraries, path);
}

}  // namespace

void SurveyInstalls(Surveyor& surveyor) {
  for (const Family& family : surveyor.machine.map.families) {
    for (const Install* install : surveyor.catalog.InstallsOf(family))
      VisitInstall(surveyor, family, *install);
  }
  if (const std::optional<IndexRecipe> recipe = surveyor.machine.index.Outdated()) {
    surveyor.Add({Hazard::kOldIndex, recipe->folder, recipe->Command()});
  }
  surveyor.survey.rules = EveryRule(surveyor.machine);
  surveyor.survey.indexes = surveyor.machine.index.Overviews();
  for (const Index::Overview& index : surveyor.survey.indexes) {
    if (index.outdated)
      surveyor.Add({Hazard::kOldIndex, index.outdated->folder, index.outdated->Command()});
  }
  for (const std::string& directory : surveyor.machine.fs.denied())
    surveyor.Add({Hazard::kUnreadable, directory});
}

}  // namespace dlmend

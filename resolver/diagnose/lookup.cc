#include "resolver/diagnose/lookup.h"

#include "resolver/cures/linux_distribution.h"
#include "resolver/launch/inspection.h"
#include "resolver/launch/program.h"
#include "resolver/places/sources.h"
#include "resolver/plan/vetting.h"

namespace dlmend {
namespace {

// The files of a directory that are named as others would ask for them, newest first.
Strings SonamesIn(Machine& machine, const std::string& directory, std::string_view stem) {
  Strings paths;
  for (const std::string& name : machine.fs.List(directory, stem)) {
    if (!LibraryName(name).is_regular() || (!stem.empty() && LibraryName(name).stem != stem))
      continue;
    const LibraryFile& file = machine.files.Open(Join(directory, name));
    if (file.AsLibrary().ok() && (file.elf->soname() == name || file.elf->soname().empty()))
      paths.push_back(Join(directory, name));
  }
  std::ranges::sort(paths, IsNewer);
  return paths;
}

std::vector<Copy> CopiesOfAnyVersion(Machine& machine, const Process& process,
                                     const Request& request) {
  Catalog catalog(machine, process.variables, request.requester, process.default_directories);
  Catalog::Query query{request.name, catalog.Claimants(request.name)};
  if (query.families.empty()) query.families = machine.map.AllFamilies();
  query.search_path = {
      catalog.Make({nullptr, {Origin::kSearchPath, kLibraryPathVariable}}, process.library_path)};
  query.rest_of_load = [] { return RestOfLoad(); };
  std::vector<Copy> copies;
  for (const Catalog::Place& place : Catalog::Order()) {
    for (const Install* install : place.find(catalog, query)) {
      for (const std::string& directory : install != nullptr ? install->directories : Strings()) {
        for (const std::string& path : SonamesIn(machine, directory, request.name)) {
          if (!std::ranges::contains(copies, path, &Copy::path) &&
              !FileObjection(machine, request, Cat(Basename(path)), path, *install)) {
            copies.push_back({path, install->origin, {Objection::kOnlyLookedFor}});
          }
        }
      }
    }
  }
  return copies;
}

// Its last try needs ld and objdump, and the link that is made for ld.
bool WasFoundAfterAll(Machine& machine, const Process& process, const std::string& name) {
  const auto has = [&](const char* tool) {
    return !FindOnPath(tool, process.variables, machine.fs).empty();
  };
  const auto is_a_version = [&](const LoadedObject& each) {
    return LibraryName(Basename(each.path)).stem == name;
  };
  Loader loader(process, machine.fs, machine.files);
  return std::ranges::any_of(process.objects, is_a_version) ||
         (has("ld") && has("objdump") && !loader.AllHits({}, {}, kNoMember, name).empty());
}

}  // namespace

Plan PlanLookup(Machine& machine, const Process& process, const Request& request) {
  if (WasFoundAfterAll(machine, process, request.name)) return {.request = request.name};
  std::vector<Copy> copies = CopiesOfAnyVersion(machine, process, request);
  Request versioned = request;
  const PackageFacts facts = LoadPackageFacts(machine.map);
  if (copies.empty())
    versioned.name = LinuxDistribution(ReadOsRelease(), facts).SonameOf(request.name);
  Plan plan = PlanLoad(machine, process, versioned);
  if (!copies.empty()) {
    plan = {.result = Result::kUnrepairable,
            .impact = plan.impact == Impact::kExpected ? Impact::kExpected : Impact::kProbe,
            .findings = {{.name = request.name, .copies = std::move(copies)}}};
  }
  plan.request = request.name;
  plan.error = Cat("find_library found no ", request.name);
  plan.is_lookup = true;
  return plan;
}

Strings LibrariesForLookups(Machine& machine, const std::string& python) {
  Request any = RequestFor(machine, Request::kDlopen, "");
  if (!python.empty()) any.requester.invoked_as = {python};
  const Process process = ProcessFor(machine, machine.variables, any);
  Catalog catalog(machine, process.variables, any.requester, process.default_directories);
  Strings directories = machine.settings.directories;
  for (const Install* install : InRoots(catalog, machine.map.AllFamilies(), Origin::kUserMap))
    directories.append_range(install->directories);
  for (const auto& [name, path] : machine.map.rules.pin)
    AddOnce(directories, machine.fs.IsDirectory(path) ? path : Dirname(path));
  Strings libraries;
  const auto add = [&](const std::string& directory, const Strings& names) {
    for (const std::string& path : SonamesIn(machine, directory, "")) {
      if (!MatchesAny(names, Basename(path))) continue;
      const Plan plan =
          PlanLoad(machine, process, {.name = Cat(Basename(path)), .requester = any.requester});
      if (plan.result == Result::kHealthy || plan.result == Result::kRepairable)
        libraries.push_back(path);
    }
  };
  for (const std::string& directory : directories) add(directory, {"*"});
  for (const FixRule& rule : catalog.rules()) {
    for (const std::string& directory : rule.directories) add(directory, rule.names);
  }
  return libraries;
}

}  // namespace dlmend

#include "resolver/remedies/downloads.h"

#include "resolver/cures/cure_search.h"
#include "resolver/launch/program.h"
#include "resolver/plan/vetting.h"

namespace dlmend {
namespace {

template <typename Kind>
bool HasCause(const Diagnosis& diagnosis) {
  return std::ranges::any_of(diagnosis.cure.causes,
                             [](const Cause& each) { return std::holds_alternative<Kind>(each); });
}

bool HasProgram(Machine& machine, const std::string& name) {
  return machine.fs.IsFile(FindOnPath(name, machine.variables, machine.fs));
}

// Whether `name` belongs only to toolkits that the driver cannot run.
bool RequiresNewerDriver(Machine& machine, const PackageFacts& facts, const std::string& name) {
  bool is_in_toolkit = false;
  for (const Toolkit& toolkit : facts.toolkits) {
    if (LookupLibrary(toolkit.wheels, name).empty()) continue;
    if (!CheckDriverVersion(machine, toolkit)) return false;
    is_in_toolkit = true;
  }
  return is_in_toolkit;
}

Strings NamesToFetch(Machine& machine, const PackageFacts& facts, const Plan& plan) {
  const Map& map = machine.map;
  Strings names;
  for (const Finding& finding : plan.findings) {
    const std::string& name = finding.name;
    const bool is_too_old =
        finding.fault == Fault::kWrongCopy || finding.fault == Fault::kOldCopyLoaded;
    if (!finding.chosen.empty() || !IsBareName(name) ||
        !(finding.fault == Fault::kMissing ||
          (is_too_old && std::ranges::contains(map.rules.backward_compatible, name))))
      continue;
    const auto is_in_doubt = [](const Copy& copy) {
      return copy.objection.is_doubt() && copy.objection.kind != Objection::kFarAway;
    };
    if (IsHostLibrary(map, facts, name, nullptr) || RequiresNewerDriver(machine, facts, name) ||
        std::ranges::any_of(finding.copies, is_in_doubt))
      return {};
    names.push_back(name);
  }
  return names;
}

Download FromSystem(Machine& machine, const PackageFacts& facts, const Diagnosis& diagnosis) {
  const bool uses_apt = LinuxDistribution(ReadOsRelease(), facts).uses_apt();
  Download download{uses_apt ? Download::kDebian : Download::kRpm};
  for (const Option& option : diagnosis.cure.options) {
    if (option.route != Route::kSystem || !HasProgram(machine, uses_apt ? "apt-get" : "dnf"))
      continue;
    for (const Action& action : option.actions) {
      const auto* packages = std::get_if<PackageChange>(&action);
      if (packages != nullptr && packages->manager->target.empty() &&
          packages->change.verb == Change::kAdd)
        download.specifications.append_range(packages->change.specifications);
    }
  }
  return download;
}

// Returns the only toolkit that has one of `names` and fits all libraries of `plan`, or null.
const Toolkit* FindToolkitOfLoad(const PackageFacts& facts, const Plan& plan,
                                 const Strings& names) {
  const auto has_library = [](const Toolkit& toolkit, std::string_view path) {
    return !LookupLibrary(toolkit.wheels, Basename(path)).empty();
  };
  std::vector<const Toolkit*> matches;
  for (const Toolkit& toolkit : facts.toolkits) {
    const auto is_in_toolkit = [&](const std::string& path) { return has_library(toolkit, path); };
    const auto is_only_in_others = [&](const std::string& path) {
      return !is_in_toolkit(path) && std::ranges::any_of(facts.toolkits, [&](const Toolkit& other) {
        return has_library(other, path);
      });
    };
    if (std::ranges::any_of(names, is_in_toolkit) &&
        std::ranges::none_of(names + plan.libraries, is_only_in_others))
      matches.push_back(&toolkit);
  }
  return matches.size() == 1 ? matches.front() : nullptr;
}

Download FromConda(Machine& machine, const PackageFacts& facts, const Plan& plan,
                   const Strings& names) {
  Download download{.source = Download::kConda,
                    .program = CondaProgramFor("/nonexistent", machine)};
  if (!HasProgram(machine, download.program)) return {};
  for (const std::string& name : names) {
    for (const std::string& word : Split(LookupLibrary(facts.conda, name), ' ')) {
      if (!word.empty()) AddOnce(download.specifications, word);
    }
  }
  // Otherwise conda selects the build for the newest toolkit that the driver allows.
  const Toolkit* toolkit = FindToolkitOfLoad(facts, plan, names);
  if (toolkit != nullptr && !toolkit->conda.empty() && !download.specifications.empty())
    download.specifications.push_back(toolkit->conda);
  return download;
}

// Several releases of a toolkit share some names, so it takes the one that alone has the most.
Download FromWheels(Machine& machine, const PackageFacts& facts, const Diagnosis& diagnosis,
                    const Strings& names) {
  const auto is_another_vendors = [](const Cause& each) {
    const auto* other = std::get_if<cause::OtherToolkit>(&each);
    return other != nullptr && other->is_other_vendors;
  };
  if (std::ranges::any_of(diagnosis.cure.causes, is_another_vendors)) return {};
  const auto count = [&](const Toolkit& toolkit) {
    return std::ranges::count_if(names, [&](const std::string& name) {
      return !LookupLibrary(toolkit.wheels, name).empty();
    });
  };
  const auto best = std::ranges::max_element(facts.toolkits, {}, count);
  const bool is_clear =
      best != facts.toolkits.end() && std::ranges::count(facts.toolkits, count(*best), count) == 1;
  Download download{Download::kWheels};
  for (const std::string& name : names) {
    const std::string wheel = is_clear ? LookupLibrary(best->wheels, name) : "";
    if (!wheel.empty()) AddOnce(download.specifications, wheel);
  }
  const PythonEnvironment& environment = diagnosis.plan.environment;
  if (download.specifications.empty()) return {};
  download.installer = FindWheelFetcher(
      PythonSite(environment.sites.empty() ? "" : environment.sites.front(), environment, machine),
      machine);
  return download.installer != nullptr ? download : Download();
}

// Where the table has no sure answer, or is another release's. A vendor's library comes from the
// vendor.
Download FromAptContents(Machine& machine, const PackageFacts& facts, const Plan& plan,
                         const Strings& names) {
  const LinuxDistribution system(ReadOsRelease(), facts);
  const auto is_unknown = [&](const std::string& name) {
    return !system.borrows_from().empty() ||
           system.PackageFor(name).kind != LinuxDistribution::Answer::kKnown;
  };
  const auto may_be_there = [&](const std::string& name) {
    return IsPlainName(name) && name.contains(".so") && machine.map.Claimants(name).empty() &&
           system.PackageFor(name).kind != LinuxDistribution::Answer::kNotInRelease;
  };
  if (!system.uses_apt() || !HasProgram(machine, "apt-get") ||
      std::ranges::none_of(names, is_unknown) || !std::ranges::all_of(names, may_be_there))
    return {};
  return {.libraries = names,
          .any_version = plan.is_lookup && LibraryName(names.front()).version.empty()};
}

// The packages that a project would get, with their pins.
Download FromProject(Machine& machine, const Plan& plan, const PackageChange& packages) {
  const auto& [manager, change] = packages;
  if (manager->package_format == Installer::kConda) {
    const auto is_conda_forge = [](const std::string& each) {
      return Basename(each) == "conda-forge";
    };
    return std::ranges::all_of(change.channels, is_conda_forge)
               ? Download{Download::kPixi, change.specifications}
               : Download();
  }
  const Strings& sites = plan.environment.sites;
  const ManagerPointer fetcher = FindWheelFetcher(
      PythonSite(sites.empty() ? "" : sites.front(), plan.environment, machine), machine);
  if (fetcher == nullptr) return {};
  return {
      .source = Download::kWheels, .specifications = change.specifications, .installer = fetcher};
}

// Only where the cache has one build of each, which conda would not have had to relocate.
Download FromCondaCache(Machine& machine, const Plan& plan, const Strings& names) {
  constexpr std::string_view kUnrelocatedPrefix = "placehold_placehold";
  Download download{Download::kCondaCache};
  for (const Finding& finding : plan.findings) {
    if (!std::ranges::contains(names, finding.name)) continue;
    std::vector<Copy> copies = finding.copies;
    std::erase_if(copies,
                  [](const Copy& each) { return each.origin.kind != Origin::kPackageCache; });
    if (copies.size() != 1 ||
        machine.files.Open(copies.front().path).mapping.bytes().contains(kUnrelocatedPrefix))
      return {};
    AddOnce(download.specifications, Dirname(Dirname(copies.front().path)));
  }
  return download;
}

}  // namespace

bool IsPlainName(const std::string& specification) {
  return !specification.empty() &&
         absl::ascii_isalnum(specification.front() == '_' ? 'a' : specification.front()) &&
         std::ranges::all_of(specification, [](char c) {
           return absl::ascii_isalnum(c) || std::string_view("._-+=<>,*()").contains(c);
         });
}

bool IsHostLibrary(const Map& map, const PackageFacts& facts, std::string_view name,
                   const ElfFile* elf) {
  const auto is_driver = [](const Family* family) { return !family->drivers.empty(); };
  return MatchesAny(facts.host_libraries, name) || MatchesAny(map.rules.exclude, name) ||
         std::ranges::any_of(map.Claimants(name), is_driver) || !MpisOf(map, name, elf).empty();
}

bool RequiresUserChoice(const Diagnosis& diagnosis) {
  return HasCause<cause::AbiVariantExpected>(diagnosis);
}

std::vector<Download> DownloadsFor(Machine& machine, const Diagnosis& diagnosis,
                                   const std::vector<PackageChange>& project_changes) {
  const PackageFacts facts = LoadPackageFacts(machine.map);
  const Strings names = NamesToFetch(machine, facts, diagnosis.plan);
  if (names.empty() || HasCause<cause::DriverTooOld>(diagnosis)) return {};
  std::vector<Download> downloads = {FromWheels(machine, facts, diagnosis, names),
                                     FromSystem(machine, facts, diagnosis),
                                     FromConda(machine, facts, diagnosis.plan, names)};
  for (const PackageChange& each : project_changes)
    downloads.insert(downloads.begin(), FromProject(machine, diagnosis.plan, each));
  std::erase_if(downloads, [](const Download& each) {
    return each.specifications.empty() || !std::ranges::all_of(each.specifications, IsPlainName);
  });
  if (Download cached = FromCondaCache(machine, diagnosis.plan, names);
      !cached.specifications.empty())
    downloads.insert(downloads.begin(), std::move(cached));
  if (Download sought = FromAptContents(machine, facts, diagnosis.plan, names);
      !sought.libraries.empty())
    downloads.push_back(std::move(sought));
  return downloads;
}

}  // namespace dlmend

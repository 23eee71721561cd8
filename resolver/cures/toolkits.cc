// The map lists a toolkit's wheels for each of its releases. The work is to pick the release, and
// to see whether its wheels may join those that are installed.
#include "resolver/cures/cure_search.h"
#include "resolver/plan/vetting.h"

namespace dlmend {
namespace {

template <typename Test>
Toolkits ToolkitsWhere(const PackageFacts& facts, Test test) {
  Toolkits toolkits;
  for (const Toolkit& toolkit : facts.toolkits) {
    if (test(toolkit)) toolkits.push_back(&toolkit);
  }
  return toolkits;
}

Toolkits ToolkitsWith(const PackageFacts& facts, std::string_view library) {
  return ToolkitsWhere(facts,
                       [&](const Toolkit& each) { return !Lookup(each.wheels, library).empty(); });
}

// Keeps those that are in `evidence` too, unless none is.
bool Narrow(Toolkits& toolkits, const Toolkits& evidence) {
  Toolkits both = toolkits;
  std::erase_if(both, [&](const Toolkit* each) { return !std::ranges::contains(evidence, each); });
  if (!both.empty()) toolkits = both;
  return !both.empty();
}

// The releases that the user could have been built for. Most names fit several, but seldom all the
// names that one file needs.
Toolkits BuiltFor(CureSearch& search, const Need& need) {
  Toolkits toolkits = ToolkitsWith(search.facts, need.library);
  if (const ElfFile* elf = search.machine.files.Open(need.user).elf.get()) {
    for (const std::string_view needed : elf->needed())
      Narrow(toolkits, ToolkitsWith(search.facts, needed));
  }
  for (const Finding& finding : search.plan.findings)
    Narrow(toolkits, ToolkitsWith(search.facts, finding.name));
  for (const Package* requester : search.RequestersOf(need)) {
    std::string words = Cat(requester->name, " ", requester->version);
    for (const Requirement& each : search.records.RequirementsOf(*requester))
      Append(words, " ", each.name);
    Narrow(toolkits,
           ToolkitsWhere(search.facts, [&](const Toolkit& each) { return HasMark(words, each); }));
  }
  return toolkits;
}

// By their wheels, or by a version such as 2.6.0+cu124.
Toolkits InstalledAsWheels(const CureSearch& search) {
  return ToolkitsWhere(search.facts, [&](const Toolkit& toolkit) {
    const auto is_installed = [&](const auto& entry) {
      return search.records.Find(Installer::kPip, NameIn(entry.second)) != nullptr;
    };
    return std::ranges::any_of(toolkit.wheels, is_installed) ||
           std::ranges::any_of(search.records.all(), [&](const Package& package) {
             return HasMark(package.version, toolkit);
           });
  });
}

// By the libraries in the vendor's other places, where a name belongs to one release only.
Toolkits InstalledElsewhere(CureSearch& search, const Need& need) {
  const Requester requester{need.user, {search.plan.program}, search.plan.caller};
  const Strings no_directories;
  Machine& machine = search.machine;
  Catalog catalog(machine, machine.variables, requester, no_directories);
  Strings names;
  for (const Family* family : catalog.Claimants(need.library)) {
    std::vector<const Family*> homes = {family};
    for (const std::string& other : family->also_in) homes.push_back(machine.map.Find(other));
    std::erase(homes, nullptr);
    for (const Family* home : homes) {
      for (const Install* install : catalog.InstallsOf(*home)) {
        for (const std::string& directory : install->directories) {
          for (const std::string& name : machine.fs.List(directory)) {
            if (MatchesAny(home->same_major, LibraryName(name).stem)) AddOnce(names, name);
          }
        }
      }
    }
  }
  return ToolkitsWhere(search.facts, [&](const Toolkit& toolkit) {
    return std::ranges::any_of(names, [&](const std::string& name) {
      return ToolkitsWith(search.facts, name) == Toolkits{&toolkit};
    });
  });
}

// Wheels whose names differ only in the release's mark share their folders. CUDA 13's own have lost
// the mark, and share none with CUDA 12's.
bool WouldOverwrite(CureSearch& search, const Toolkit& built, const Toolkits& installed) {
  return std::ranges::any_of(search.plan.findings, [&](const Finding& finding) {
    const std::string wheel(NameIn(LookupLibrary(built.wheels, finding.name)));
    return HasMark(wheel, built) && std::ranges::any_of(installed, [&](const Toolkit* other) {
             return other != &built && !other->marks.empty() &&
                    search.records.Find(Installer::kPip, Replace(wheel, built.marks.front(),
                                                                 other->marks.front())) != nullptr;
           });
  });
}

// It may have begun later, or ended earlier, than the release that is installed.
void OfferSibling(CureSearch& search, const Need& need, const Toolkit& installed) {
  for (const Package* wheel : search.records.WheelsWith(need.user)) {
    const DistributionFacts* known = search.FactsOf(wheel);
    if (known == nullptr) continue;
    const Package sibling{.name = Lookup(known->siblings, installed.name)};
    const DistributionFacts* its = search.FactsOf(&sibling);
    if (its == nullptr || its->first_release.empty()) continue;
    const std::string specifier = Satisfies(wheel->version, ">" + its->first_release)
                                      ? "<=" + wheel->version
                                      : "==" + its->first_release;
    const Change exchange{Change::kExchange, {sibling.name + specifier}, {*wheel}};
    search.OfferInPlaceOf(
        *wheel, {Route::kOtherPackage, {search.ChangeWheels(wheel, exchange)}, Basis::kTable});
  }
}

}  // namespace

bool HasMark(std::string_view text, const Toolkit& toolkit) {
  return std::ranges::any_of(toolkit.marks,
                             [&](const std::string& mark) { return text.contains(mark); });
}

bool IsToolkitWheel(const PackageFacts& facts, std::string_view name) {
  return std::ranges::any_of(facts.toolkits, [&](const Toolkit& toolkit) {
    return std::ranges::any_of(toolkit.wheels,
                               [&](const auto& entry) { return NameIn(entry.second) == name; });
  });
}

std::optional<cause::DriverTooOld> CheckDriverVersion(Machine& machine, const Toolkit& toolkit) {
  for (const auto& [library, oldest] : toolkit.oldest_driver) {
    for (const Family* family : machine.map.Claimants(library)) {
      const std::string module = KernelModule(machine, *family);
      if (!module.empty() && IsNewer(oldest, Before(module, ".")))
        return cause::DriverTooOld{toolkit.name, oldest, module};
    }
  }
  return std::nullopt;
}

ToolkitChoice ChooseToolkit(CureSearch& search, const Need& need) {
  const Toolkits every = InstalledAsWheels(search);
  Toolkits built = BuiltFor(search, need);
  if (built.empty()) return {.installed = every};
  ToolkitChoice choice{.installed = every};
  std::erase_if(choice.installed,
                [&](const Toolkit* each) { return each->product() != built.front()->product(); });
  // Wheels do no harm beside a toolkit of another release that lies elsewhere.
  const Toolkits present = every.empty()              ? InstalledElsewhere(search, need)
                           : choice.installed.empty() ? every
                                                      : choice.installed;
  const bool is_other = !present.empty() && !Narrow(built, present);
  choice.toolkit = built.front();
  choice.is_assumed = choice.installed.empty() && built.size() > 1;
  if (is_other) {
    const bool is_other_vendors = !every.empty() && choice.installed.empty();
    search.Add(cause::OtherToolkit{search.SoftwareOf(need.user), choice.toolkit->name,
                                   present.front()->name, is_other_vendors});
    if (!choice.installed.empty()) OfferSibling(search, need, *present.front());
    choice.is_ruled_out =
        is_other_vendors || WouldOverwrite(search, *choice.toolkit, choice.installed);
  }
  if (search.IsForOtherVendor() || !(is_other || choice.installed.empty())) return choice;
  if (const auto too_old = CheckDriverVersion(search.machine, *choice.toolkit)) {
    search.Add(*too_old);
    choice.is_ruled_out = true;
  }
  return choice;
}

}  // namespace dlmend

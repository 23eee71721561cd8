// Wheels ship parts that most users never load: a back end for each FFmpeg release, a build for
// each CUDA. So what fails beside an extension that loads is a warning. Two such failures do ruin
// a job: an extension that was built for another torch, and the only build for an accelerator.
#include "resolver/scan/distributions.h"

#include <algorithm>

#include "resolver/base/strings.h"
#include "resolver/cures/symbols.h"

namespace dlmend {
namespace {

constexpr size_t kMostSymbolsCompared = 16;

const Family* DriverFamilyOf(const Map& map, const Finding& finding) {
  for (const Family* family : map.Claimants(finding.name)) {
    if (MatchesAny(family->drivers, finding.name)) return family;
  }
  return nullptr;
}

bool IsPythonModule(Machine& machine, const std::string& path) {
  const ElfFile* elf = machine.files.Open(path).elf.get();
  return elf != nullptr && elf->Defines(Import(Cat("PyInit_", Before(Basename(path), "."))));
}

// libbits_cuda124.so is {"libbits", "cuda"}.
Strings WordsOfName(std::string_view path) {
  return absl::StrSplit(ForAbseil(Before(Basename(path), ".")), absl::ByAnyChar("_-0123456789"),
                        absl::SkipEmpty());
}

// The names differ in a number, or from the last word of `other` on, or by one more word.
bool IsSiblingBuild(std::string_view path, std::string_view other) {
  const Strings words = WordsOfName(path);
  const Strings others = WordsOfName(other);
  const auto shared = static_cast<size_t>(std::ranges::mismatch(words, others).in1 - words.begin());
  if (shared == others.size()) return shared != 0 && words.size() <= shared + 1;
  return shared != 0 && shared + 1 == others.size() && words.size() > shared;
}

}  // namespace

const Family* AbsentDriverOf(const Map& map, const Plan& plan) {
  const Family* driver = nullptr;
  for (const Finding& finding : plan.findings) {
    driver = DriverFamilyOf(map, finding);
    if (finding.fault != Fault::kMissing || !finding.needs_install || driver == nullptr)
      return nullptr;
  }
  return driver;
}

PackageRecords& Distributions::RecordsOfSite(const std::string& site) {
  return records_.try_emplace(site, Strings{site}, Strings(), machine_.fs).first->second;
}

// Intel's wheels put their libraries in the lib folder that holds site-packages.
std::string Distributions::DistributionInPrefix(const std::string& file) {
  const std::string folder(Dirname(file));
  if (Basename(folder) != "lib") return "";
  for (const std::string& site : machine_.fs.FindDirectories(folder, "python3*/*-packages")) {
    for (const auto& [package, path] : RecordsOfSite(site).VersionsOf(Basename(file))) {
      if (path == Join(machine_.fs.Real(folder), Basename(file))) return package->record;
    }
  }
  return "";
}

std::string Distributions::FindDistribution(const std::string& path) {
  const std::string file = machine_.fs.Tidy(path);
  const std::string site(SiteOf(file));
  // The standard library has no record, and slim images leave its _tkinter without Tk.
  if (IsStandardModule(file)) return Cat(Dirname(file));
  if (site.empty()) return DistributionInPrefix(file);
  const std::vector<const Package*> wheels = RecordsOfSite(site).WheelsWith(file);
  if (!wheels.empty()) return wheels.front()->record;
  return Join(site, Before(Before(std::string_view(file).substr(site.size() + 1), "/"), "."));
}

const std::string& Distributions::DistributionOf(const std::string& path) {
  const auto [entry, is_new] = distribution_of_.try_emplace(path);
  if (is_new && !path.empty()) entry->second = FindDistribution(path);
  return entry->second;
}

void Distributions::AddFile(const std::string& path) {
  const ElfFile* elf = machine_.files.Open(path).elf.get();
  if (elf == nullptr || DistributionOf(path).empty()) return;
  Distribution& distribution = distributions_[DistributionOf(path)];
  distribution.has_modules |= IsPythonModule(machine_, path);
  for (const std::string_view name : elf->needed()) distribution.dependencies.emplace(name);
}

void Distributions::AddLoading(const std::string& path) {
  if (!DistributionOf(path).empty()) distributions_[DistributionOf(path)].loading.push_back(path);
}

// Something that Python imports or opens, rather than what that brings along.
bool Distributions::IsExtension(const Distribution& distribution, const std::string& path) {
  const ElfFile& elf = *machine_.files.Open(path).elf;
  const auto is_a_hosts = [&](const Host& host) {
    return std::ranges::contains(host.libraries, Basename(path), Basename);
  };
  return !elf.is_meant_to_start() && !distribution.dependencies.contains(Basename(path)) &&
         !distribution.dependencies.contains(elf.soname()) && !Dirname(path).ends_with(".libs") &&
         std::ranges::none_of(machine_.map.hosts, is_a_hosts);
}

bool Distributions::LacksSymbolOfAnother(const Inspection& failure, const std::string& own) {
  const auto& members = failure.hosted.closure.members;
  const auto is_anothers = [&](int member) {
    const std::string& distribution = DistributionOf(members[member].path);
    return !distribution.empty() && distribution != own;
  };
  return std::ranges::any_of(failure.hosted.mismatches, [&](const Mismatch& mismatch) {
    return mismatch.provider != kNoMember
               ? is_anothers(mismatch.provider)
               : std::ranges::any_of(members[mismatch.user].needs, is_anothers);
  });
}

// No library that it links looks like the home of its missing symbols.
bool Distributions::OnlyAHostCouldHelp(const Inspection& failure) {
  const Plan& plan = failure.plan;
  const auto& members = failure.hosted.closure.members;
  const auto is_undefined = [](const Finding& each) {
    return each.fault == Fault::kUndefinedSymbol;
  };
  if (plan.is_start || plan.findings.empty() || !std::ranges::all_of(plan.findings, is_undefined) ||
      IsPythonModule(machine_, plan.request)) {
    return false;
  }
  size_t compared = 0;
  return std::ranges::any_of(failure.hosted.mismatches, [&](const Mismatch& mismatch) {
    if (mismatch.symbol == nullptr || ++compared > kMostSymbolsCompared) return false;
    const Member& user = members[mismatch.user];
    return std::ranges::none_of(user.needs, [&](int need) {
      const ElfFile* elf = members[need].elf();
      const Rules& rules = machine_.map.rules;
      if (elf == nullptr || MatchesAny(rules.exclude, members[need].name)) return false;
      // A library of which it uses nothing was linked for something that is now gone.
      const auto is_used = [&](const Import& import) { return elf->Defines(import); };
      return Resemblance(*elf, mismatch.symbol->name) != 0 ||
             (!std::ranges::contains(rules.backward_compatible, members[need].name) &&
              std::ranges::none_of(user.elf()->Imports(), is_used));
    });
  });
}

// Python depends on Tk, whose programs need X11, and conda leaves that to the system.
Mitigation Distributions::AsCondaDependency(const Inspection& failure) {
  const std::string file = machine_.fs.Tidy(failure.plan.request);
  const std::string prefix(Dirname(Dirname(file)));
  if (!machine_.fs.IsDirectory(Join(prefix, "conda-meta"))) return {};
  PackageRecords& records =
      records_.try_emplace(prefix, Strings(), Strings{prefix}, machine_.fs).first->second;
  const Package* owner = records.OwnerOf(file);
  if (owner == nullptr) return {};
  const auto depends_on_it = [&](const Package& other) {
    return std::ranges::contains(records.DependsOf(other), owner->name, CondaName);
  };
  const auto is_the_systems = [&](const Finding& each) {
    return each.fault == Fault::kMissing && each.family.empty() &&
           records.VersionsOf(each.name).empty();
  };
  const auto is_absent = [&](const std::string& dependency) {
    return !dependency.starts_with("__") &&
           records.Find(Installer::kConda, CondaName(dependency)) == nullptr;
  };
  const bool is_only_that = std::ranges::all_of(failure.plan.findings, is_the_systems) &&
                            std::ranges::none_of(records.DependsOf(*owner), is_absent) &&
                            std::ranges::any_of(records.all(), depends_on_it);
  return is_only_that ? Mitigation{Mitigation::kOnlyADependency, owner->name} : Mitigation();
}

Mitigation Distributions::MitigationOf(const Inspection& failure) {
  const std::string& path = failure.plan.request;
  const std::string& own = DistributionOf(path);
  if (!own.empty() && LacksSymbolOfAnother(failure, own)) return {};
  // Nobody ships a damaged file as an option. They do ship files for other processors.
  const auto is_damaged = [&](const Finding& each) {
    return each.fault == Fault::kBroken &&
           !absl::IsFailedPrecondition(machine_.files.Open(each.found).status);
  };
  if (std::ranges::any_of(failure.plan.findings, is_damaged)) return {};
  if (OnlyAHostCouldHelp(failure)) return {Mitigation::kHostMayDefine};
  if (own.empty()) return AsCondaDependency(failure);

  const Distribution& distribution = distributions_[own];
  const bool lacks_a_vendors = std::ranges::any_of(failure.plan.findings, [&](const Finding& each) {
    return !machine_.map.Claimants(each.name).empty() &&
           DriverFamilyOf(machine_.map, each) == nullptr;
  });
  for (const std::string& other : distribution.loading) {
    const bool is_module = IsPythonModule(machine_, other);
    if (!is_module && !IsExtension(distribution, other)) continue;
    if (lacks_a_vendors && IsSiblingBuild(path, other)) return {Mitigation::kSiblingLoads, other};
    if (!lacks_a_vendors && (is_module || !distribution.has_modules))
      return {Mitigation::kOthersLoad};
  }
  return {};
}

}  // namespace dlmend

#include "resolver/cures/cure_search.h"

#include <unistd.h>

#include "resolver/cures/options.h"

namespace dlmend {
namespace {

// A load can lack thousands of libraries. By then the first few have told the story.
constexpr size_t kMostFindings = 64;

Strings SitesOf(const PythonEnvironment& environment) {
  Strings sites = environment.sites;
  sites.append_range(environment.python_path);
  sites.append_range(environment.activated_sites);
  return sites;
}

Strings CondaPrefixesOf(const PythonEnvironment& environment, FileSystem& fs) {
  Strings prefixes = environment.prefixes;
  prefixes.append_range(environment.activated_prefixes);
  std::erase_if(prefixes, [&](const std::string& prefix) {
    return !fs.IsDirectory(Join(prefix, "conda-meta"));
  });
  return prefixes;
}

// The python3 on PATH is taken to host any library that is checked. That is no reason to use pip.
bool InvolvesPython(const Plan& plan, const Map& map) {
  const auto is_extension = [&](const std::string& path) {
    return !SiteOf(path).empty() || std::ranges::any_of(map.hosts, [&](const Host& host) {
      return MatchesFile(host.files, path);
    });
  };
  return is_extension(plan.request) || is_extension(plan.caller) ||
         (plan.program.empty() ? IsBareName(plan.request)
                               : MatchesFile(map.python.interpreters, plan.program));
}

// A copy that is there, and lacks only a library of its own, needs no installing. That library
// does.
Finding AtTheRoot(const Finding& finding, const Plan& plan) {
  for (const auto& [path, origin, objection, module] : finding.copies) {
    if (objection.kind != Objection::kNeedsLibrary || !finding.needs_install) continue;
    const bool is_listed = std::ranges::contains(plan.findings, objection.subject, &Finding::name);
    return {.name = objection.subject, .needed_by = path, .needs_install = !is_listed};
  }
  return finding;
}

// Returns the first installed wheel that requires `wheel`, or null.
const Package* FindDependent(PackageRecords& records, const Package& wheel) {
  for (const Package& other : records.all()) {
    if (std::ranges::contains(records.RequirementsOf(other), wheel.name, &Requirement::name))
      return &other;
  }
  return nullptr;
}

PackageChange FirstThatOffers(const std::vector<ManagerPointer>& managers, Change change) {
  for (const ManagerPointer& manager : managers) {
    if (manager->Offers(change)) return {manager, manager->ApplyManifest(std::move(change))};
  }
  return {};
}

}  // namespace

CureSearch::CureSearch(Machine& on, const Plan& failed, bool load_is_needed)
    : machine(on),
      plan(failed),
      is_needed(load_is_needed),
      facts(LoadPackageFacts(on.map)),
      records(SitesOf(failed.environment), CondaPrefixesOf(failed.environment, on.fs), on.fs),
      system(ReadOsRelease(), facts) {
  const PythonEnvironment& environment = plan.environment;
  const Strings& sites =
      environment.sites.empty() ? environment.activated_sites : environment.sites;
  if (!sites.empty() && InvolvesPython(plan, machine.map)) site_ = sites.front();
  if (const Strings prefixes = CondaPrefixesOf(environment, machine.fs); !prefixes.empty()) {
    conda_prefix_ = prefixes.front();
  }
}

Software CureSearch::SoftwareOf(const std::string& path) {
  if (IsStandardModule(path)) return {};  // ctypes only passes a name on
  const Package* owner = records.OwnerOf(path);
  return owner != nullptr ? dlmend::SoftwareOf(*owner) : Software{path};
}

std::vector<const Package*> CureSearch::RequestersOf(const Need& need) {
  std::vector<const Package*> requesters;
  for (const std::string* path : {&need.user, &plan.request, &plan.caller}) {
    const Package* owner = records.OwnerOf(*path);
    if (owner != nullptr && !std::ranges::contains(requesters, owner)) requesters.push_back(owner);
  }
  return requesters;
}

const DistributionFacts* CureSearch::FactsOf(const Package* package) const {
  if (package == nullptr) return nullptr;
  const auto found = std::ranges::find(
      facts.distributions, package->name,
      package->installer == Installer::kPip ? &DistributionFacts::name : &DistributionFacts::conda);
  return found != facts.distributions.end() ? &*found : nullptr;
}

bool CureSearch::IsForOtherVendor() const {
  return std::ranges::any_of(cure_.causes, [](const Cause& each) {
    const auto* other = std::get_if<cause::OtherToolkit>(&each);
    return other != nullptr && other->is_other_vendors;
  });
}

PackageChange CureSearch::ChangeWheels(const Package* wheel, Change change) {
  const std::string folder = wheel != nullptr ? wheel->root : site_;
  std::vector<ManagerPointer>& managers = managers_[machine.fs.Real(folder)];
  if (managers.empty()) {
    const PythonSite site(folder, plan.environment, machine);
    managers = {ManagerOfSite(site, machine), InstallerOfSite(site, machine)};
  }
  // A lock would undo any other change, but has nothing against the same release again.
  const bool keeps_the_lock = change.verb == Change::kRestore || change.verb == Change::kBuild;
  return FirstThatOffers(keeps_the_lock ? managers : std::vector{managers.front()},
                         std::move(change));
}

PackageChange CureSearch::ChangeConda(const std::string& prefix, Change change) {
  std::vector<ManagerPointer>& managers = managers_[machine.fs.Real(prefix)];
  if (managers.empty()) managers = {ManagerOfPrefix(prefix, machine)};
  return FirstThatOffers(managers, std::move(change));
}

PackageChange CureSearch::ChangeSystem(Change change) {
  std::vector<ManagerPointer>& managers = managers_["system"];
  if (managers.empty() && system.facts() != nullptr)
    managers = {ManagerOfSystem(*system.facts(), machine)};
  return FirstThatOffers(managers, std::move(change));
}

bool CureSearch::Offer(Option offer) {
  for (const Action& action : offer.actions) {
    const auto* packages = std::get_if<PackageChange>(&action);
    if (packages == nullptr) continue;
    if (packages->manager == nullptr) return false;
    offer.obstacles.append_range(packages->manager->obstacles);
    // `sudo pip` leaves root's folders in a user's site.
    for (const Package& old : packages->change.replaces) {
      if (old.installer == Installer::kPip && access(old.root.c_str(), W_OK) == 0 &&
          access(old.record.c_str(), W_OK) != 0)
        offer.obstacles.push_back({Obstacle::kReadOnly, old.record});
      if (!records.IsFromAnIndex(old))
        offer.obstacles.push_back({Obstacle::kReplacesLocalBuild, old.name});
      const Package* dependent =
          packages->change.verb == Change::kExchange ? FindDependent(records, old) : nullptr;
      if (dependent != nullptr)
        offer.obstacles.push_back({Obstacle::kBreaksRequirement, dependent->name, old.name});
    }
  }
  if (offer.covers.empty()) offer.covers.insert(finding_);
  offers_.push_back(std::move(offer));
  return true;
}

bool CureSearch::OfferInPlaceOf(const Package& package, Option offer) {
  offer.covers.insert(finding_);
  for (const size_t index : needed_) {
    const Finding& finding = plan.findings[index];
    // Another build has other needs, but for those that no package supplies.
    const Family* family = machine.map.Find(finding.family);
    if (records.OwnerOf(finding.needed_by) == &package &&
        (family == nullptr || family->drivers.empty()))
      offer.covers.insert(index);
  }
  return Offer(std::move(offer));
}

void CureSearch::Diagnose(const Finding& finding) {
  switch (finding.fault) {
    case Fault::kMissing:
      DiagnoseMissing(*this, AtTheRoot(finding, plan));
      return CheckAbiVariant(AtTheRoot(finding, plan));
    case Fault::kBroken:
      return DiagnoseBroken(*this, finding);
    case Fault::kOverwritten:
      return DiagnoseOverwritten(*this, finding);
    case Fault::kWrongCopy:
    case Fault::kOldCopyLoaded:
    case Fault::kUndefinedSymbol:
      return DiagnoseMismatch(*this, finding);
    default:  // the plan's own fix says what there is to do
      return;
  }
}

void CureSearch::CheckAbiVariant(const Finding& finding) {
  std::optional<cause::AbiVariantExpected> variant = FindExpectedAbiVariant(*this, finding);
  if (!variant) return;
  Add(*std::move(variant));
  const auto adds_package = [](const Action& action) {
    const auto* packages = std::get_if<PackageChange>(&action);
    return packages != nullptr && packages->change.verb == Change::kAdd;
  };
  for (Option& offer : offers_) {
    if (offer.covers.contains(finding_) && std::ranges::any_of(offer.actions, adds_package))
      offer.basis = Basis::kGuess;
  }
}

Cure CureSearch::Run() && {
  for (size_t i = 0; i < plan.findings.size(); ++i) {
    if (plan.findings[i].chosen.empty()) needed_.insert(i);
  }
  for (; finding_ < std::min(plan.findings.size(), kMostFindings); ++finding_) {
    const auto replaces_its_user = [&](const Option& offer) {
      return offer.route == Route::kEnvironment && offer.covers.contains(finding_);
    };
    if (needed_.contains(finding_) && std::ranges::none_of(offers_, replaces_its_user))
      Diagnose(plan.findings[finding_]);
  }
  if (needed_.empty() && plan.fix.empty() && !plan.reason) OfferPreload(*this);
  cure_.options = ComposeOptions(offers_, needed_);
  const Option* best = cure_.best();
  const std::set<size_t>& left = best != nullptr ? best->leaves : needed_;
  if (!left.empty()) NameOwner(*this, plan.findings[*left.begin()]);
  return std::move(cure_);
}

Cure FindCure(Machine& machine, const Plan& plan, bool is_needed) {
  if (plan.result != Result::kUnrepairable || plan.reason.kind == Objection::kPrivileged) return {};
  return CureSearch(machine, plan, is_needed).Run();
}

}  // namespace dlmend

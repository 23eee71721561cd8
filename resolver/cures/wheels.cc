// Which wheel supplies a library. The requester's own requirements know best, and then the map.
#include <algorithm>

#include "resolver/base/strings.h"
#include "resolver/cures/cure_search.h"
#include "resolver/ldso/process.h"

namespace dlmend {
namespace {

constexpr size_t kMostExtrasWeighed = 16;

// The words of the folders that a wheel's library searches in its site, and that are not there.
Strings WordsOfAbsentFolders(CureSearch& search, const std::string& user) {
  FileSystem& fs = search.machine.fs;
  const ElfFile* elf = search.machine.files.Open(user).elf.get();
  const std::string site(SiteOf(user));
  if (elf == nullptr || site.empty()) return {};
  Strings words;
  for (const std::string& entry :
       ExpandSearchPath(elf->runpath().value_or(elf->rpath()), Dirname(user), {})) {
    const std::string folder = fs.Tidy(entry);
    if (fs.IsDirectory(folder) || !IsBelow(folder, fs.Real(site))) continue;
    words.append_range(
        Split(NormalName(Replace(folder.substr(fs.Real(site).size() + 1), "/", "-")), '-'));
  }
  return words;
}

// The packages that would supply a library.
class Suppliers {
 public:
  Suppliers(CureSearch& search, const Need& need, std::string_view from_map) {
    const std::string& library = need.library;
    if (!from_map.empty()) names_.emplace_back(NameIn(from_map));
    for (const auto& [package, path] : search.records.VersionsOf(library)) {
      if (package->installer == Installer::kPip) AddOnce(names_, package->name);
    }
    if (names_.empty()) folder_words_ = WordsOfAbsentFolders(search, need.user);
    if (names_.empty() && library.starts_with("lib") && !search.system.IsCommon(library)) {
      word_ = Lower(library.substr(3, library.find_first_of("._-") - 3));
    }
  }

  // Where none is known, libmlx.so is taken to come from a package such as mlx-cpu, and what is
  // sought in PyQt5/Qt5/lib from PyQt5-Qt5.
  bool Include(const std::string& name) const {
    const auto is_a_folders = [&](const std::string& word) {
      return std::ranges::contains(folder_words_, word);
    };
    return std::ranges::contains(names_, name) ||
           std::ranges::all_of(Split(name, '-'), is_a_folders) || Before(name, "-") == word_ ||
           (!word_.empty() && Before(name, "-") == "lib" + word_);
  }

 private:
  Strings names_;
  std::string word_;
  Strings folder_words_;
};

bool IsMet(const PackageRecords& records, const Requirement& requirement) {
  const Package* installed = records.Find(Installer::kPip, requirement.name);
  if (installed == nullptr) return records.Find(Installer::kConda, requirement.name) != nullptr;
  return Satisfies(installed->version, requirement.specifier);
}

template <typename Test>
std::optional<cause::UnmetRequirement> UnmetPin(CureSearch& search, const Need& need,
                                                Test is_relevant) {
  for (const Package* wheel : search.RequestersOf(need)) {
    for (const Requirement& pin : search.records.RequirementsOf(*wheel)) {
      if (!is_relevant(pin) || IsMet(search.records, pin)) continue;
      const Package* installed = search.records.Find(Installer::kPip, pin.name);
      return cause::UnmetRequirement{{wheel->name, wheel->version},
                                     pin.Text(),
                                     installed != nullptr ? installed->version : ""};
    }
  }
  return std::nullopt;
}

bool OfferExtraOf(CureSearch& search, const Package& wheel, const Suppliers& suppliers,
                  const Toolkits& installed) {
  const Metadata metadata = search.records.MetadataOf(wheel);
  const std::string& python = search.records.PythonOf(wheel);
  std::vector<const Requirement*> supplying;
  for (const Requirement& each : metadata.requirements) {
    if (each.name != wheel.name && suppliers.Include(each.name) && !IsMet(search.records, each))
      supplying.push_back(&each);
    if (supplying.size() == kMostExtrasWeighed) break;
  }
  // First those for the toolkit that is installed, or for none; then the smallest, so not "all".
  const auto misfit = [&](const std::string& extra) {
    const auto names = [&](const Toolkit& toolkit) {
      return extra.contains(Lower(toolkit.product()));
    };
    if (std::ranges::any_of(installed, [&](const Toolkit* each) { return HasMark(extra, *each); }))
      return 0;
    return std::ranges::any_of(search.facts.toolkits, names) == installed.empty() ? 2 : 1;
  };
  std::vector<std::tuple<int, ptrdiff_t, std::string>> ranked;
  for (const std::string& extra : metadata.extras) {
    const auto applies = [&](const Requirement& each) { return each.Applies(python, extra); };
    if (std::ranges::none_of(supplying, [&](const Requirement* each) { return applies(*each); }))
      continue;
    ranked.emplace_back(misfit(extra), std::ranges::count_if(metadata.requirements, applies),
                        extra);
    if (ranked.size() == kMostExtrasWeighed) break;
  }
  if (ranked.empty()) return false;
  std::ranges::sort(ranked);
  cause::MissingExtra missing{{wheel.name, wheel.version}, std::get<2>(ranked.front())};
  for (size_t i = 1; i < ranked.size(); ++i) missing.others.push_back(std::get<2>(ranked[i]));
  search.Offer(
      {.actions = {search.ChangeWheels(
           &wheel, {Change::kAdd, {Cat(wheel.name, "[", missing.extra, "]==", wheel.version)}})}});
  search.Add(missing);
  return true;
}

// Whether the library will be found in its wheel without dlmend's help.
bool HasOwnSearchPath(CureSearch& search, const Need& need) {
  const ElfFile* elf = search.machine.files.Open(need.user).elf.get();
  return elf != nullptr && elf->runpath().value_or(elf->rpath()).contains("/../..");
}

// Every installed wheel's pins on a package. A toolkit's lie in the extras of another wheel.
std::vector<std::pair<const Package*, Requirement>> PinsOn(CureSearch& search,
                                                           const std::string& name) {
  PackageRecords& records = search.records;
  std::vector<std::pair<const Package*, Requirement>> pins;
  for (const Package& holder : records.all()) {
    for (Requirement& pin : records.MetadataOf(holder, name).requirements) {
      const auto asks_for_it = [&](const Package& user) {
        return !records.MetadataOf(user, holder.name).requirements.empty() &&
               std::ranges::count(records.RequirementsOf(user), pin.Text(), &Requirement::Text) !=
                   0;
      };
      if (!pin.specifier.empty() && (pin.Applies(records.PythonOf(holder)) ||
                                     (IsToolkitWheel(search.facts, name) &&
                                      std::ranges::any_of(records.all(), asks_for_it)))) {
        pins.emplace_back(&holder, std::move(pin));
      }
    }
  }
  return pins;
}

}  // namespace

bool OfferWheel(CureSearch& search, Requirement requirement, const Need& need, Basis basis,
                Change::Verb verb) {
  const Package* installed = search.records.Find(Installer::kPip, requirement.name);
  const Package* user = search.records.OwnerOf(need.user);
  const bool upgrades = verb == Change::kUpgrade && installed != nullptr;
  const std::string change =
      Cat(requirement.specifier, upgrades ? Cat(",>", Before(installed->version, "+")) : "");
  for (const auto& [holder, pin] : PinsOn(search, requirement.name)) {
    if (CanAgree(change, pin.specifier)) {
      if (requirement.specifier.contains(pin.specifier)) continue;
      Append(requirement.specifier, requirement.specifier.empty() ? "" : ",", pin.specifier);
    } else if (installed == nullptr || Satisfies(installed->version, pin.specifier)) {
      const bool may_lie_beside =
          installed != nullptr && IsToolkitWheel(search.facts, installed->name) && !upgrades;
      search.Add(cause::BreaksPin{search.SoftwareOf(need.user), SoftwareOf(*holder), pin.Text(),
                                  upgrades ? "a newer " + requirement.name : requirement.Text(),
                                  may_lie_beside});
      // A user of something older than what is installed has probably moved on since.
      if (may_lie_beside && user != nullptr && user->installer == Installer::kPip &&
          search.records.IsFromAnIndex(*user) && !CanAgree(change, ">=" + installed->version)) {
        search.OfferInPlaceOf(
            *user, {Route::kOtherPackage,
                    {search.ChangeWheels(user, {Change::kUpgrade, {user->name}, {*user}})},
                    Basis::kGuess});
      }
      return false;
    }
  }
  Change wanted{verb, {requirement.Text()}};
  if (installed != nullptr) wanted.replaces = {*installed};
  // Nothing says that there is a newer release, or that it has what is missing.
  Option offer{.actions = {search.ChangeWheels(nullptr, std::move(wanted))},
               .basis = upgrades ? Basis::kGuess : basis};
  const DistributionFacts* known = search.FactsOf(installed);
  if (known != nullptr && !known->defines.empty() && known->released_with.empty()) {
    // The index's build may be for another accelerator than the one that is here.
    const Package* owner = search.records.OwnerOf(Join(installed->record, "METADATA"));
    if (installed->version.contains("+") || (owner != nullptr && owner != installed)) return false;
    offer.route = Route::kOtherFramework;
    offer.obstacles = {{Obstacle::kChangesFramework, installed->name}};
  }
  return search.Offer(std::move(offer));
}

std::optional<cause::UnmetRequirement> UnmetPinOn(CureSearch& search, const Need& need,
                                                  const std::string& name) {
  return UnmetPin(search, need, [&](const Requirement& pin) { return pin.name == name; });
}

bool DiagnoseWheel(CureSearch& search, const Need& need) {
  const ToolkitChoice choice = ChooseToolkit(search, need);
  const Toolkit* toolkit = choice.toolkit;
  const std::string from_map =
      LookupLibrary(toolkit != nullptr ? toolkit->wheels : search.facts.pip, need.library);
  if (choice.is_ruled_out) return true;

  const Suppliers suppliers(search, need, from_map);
  const std::optional<Requirement> requirement = Requirement::Parse(from_map);
  const auto supplies_it = [&](const Requirement& pin) {
    return suppliers.Include(pin.name) && (!requirement || requirement->name != pin.name ||
                                           CanAgree(requirement->specifier, pin.specifier));
  };
  // The extras of an absent wheel are not known, and a toolkit's pins may lie there.
  const auto may_supply_it = [&](const Requirement& pin) {
    return toolkit != nullptr && !pin.extras.empty() &&
           pin.name.starts_with(Lower(toolkit->product()));
  };
  auto unmet = UnmetPin(search, need, supplies_it);
  if (!unmet) unmet = UnmetPin(search, need, may_supply_it);
  if (unmet) {
    search.Add(*unmet);
    if (const auto pin = Requirement::Parse(unmet->requirement))
      OfferWheel(search, *pin, need, Basis::kRecord);
    return true;
  }
  for (const Package* wheel : search.RequestersOf(need)) {
    if (OfferExtraOf(search, *wheel, suppliers, choice.installed)) return true;
  }

  const Package* user = search.records.OwnerOf(need.user);
  const bool user_is_condas =
      user != nullptr && user->installer == Installer::kConda && need.user != search.plan.caller;
  // Intel's wheels install into the prefix's lib, over the files of conda's packages.
  const bool conda_has_it = toolkit == nullptr && !search.conda_prefix().empty() &&
                            !LookupLibrary(search.facts.conda, need.library).empty();
  if (!requirement || user_is_condas || conda_has_it) return false;
  if (!search.has_python()) {
    search.Add(cause::WheelOutsidePython{requirement->Text()});
    return false;
  }
  const Package* present = search.records.Find(Installer::kPip, requirement->name);
  if (present != nullptr) {
    // It is installed, and has not the library. A newer release helps only if the library is newer.
    const auto listed = search.records.VersionsOf(need.library);
    const auto own = std::ranges::find(listed, present, &PackageRecords::Listed::package);
    if (own != listed.end() && Basename(own->path) != need.library) {
      search.Add(cause::OtherVersion{search.SoftwareOf(need.user),
                                     {present->name, present->version},
                                     need.library,
                                     Cat(Basename(own->path))});
    }
  }
  if (choice.is_assumed) search.Add(cause::AssumedToolkit{toolkit->name});
  const bool upgrade = present != nullptr && IsMet(search.records, *requirement);
  if (OfferWheel(search, *requirement, need, choice.is_assumed ? Basis::kGuess : Basis::kTable,
                 upgrade ? Change::kUpgrade : Change::kAdd) &&
      toolkit != nullptr && !HasOwnSearchPath(search, need)) {
    search.Add(cause::WheelOffThePath{});
  }
  return true;
}

}  // namespace dlmend

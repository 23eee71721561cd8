// Conda's packages are not named after their libraries, and the record of an absent one is gone
// with it. What remains is each package's `depends`, so the cure is a dependency that is unmet.
#include <algorithm>

#include "resolver/base/strings.h"
#include "resolver/cures/cure_search.h"
#include "resolver/packages/conda_version.h"
#include "resolver/plan/vetting.h"

namespace dlmend {
namespace {

constexpr size_t kMostRecordsFollowed = 32;

bool IsCondas(const Package* package) {
  return package != nullptr && package->installer == Installer::kConda;
}

// Conda keeps every pin, by changing or removing its holder. One such is warning enough.
std::optional<Obstacle> PinAgainst(CureSearch& search, const CondaSpecification& wanted) {
  if (search.records.Find(Installer::kConda, wanted.name) == nullptr) return std::nullopt;
  for (const Package& holder : search.records.all()) {
    for (const std::string& pin : search.records.DependsOf(holder)) {
      if (CondaName(pin) == wanted.name && !wanted.CanAgreeWith(CondaSpecification(pin)))
        return Obstacle{Obstacle::kChangesPinned, Cat(holder.name, " ", holder.version), pin};
    }
  }
  return std::nullopt;
}

void OfferSpecifications(CureSearch& search, const Strings& specifications, const Package* user,
                         Basis basis) {
  Change change{.channels =
                    user != nullptr ? ChannelsAround(search, *user) : Strings{"conda-forge"}};
  Option offer{.basis = basis};
  for (const std::string& text : specifications) {
    const CondaSpecification wanted(text);
    if (wanted.Argument().empty()) return;
    change.specifications.push_back(wanted.Argument());
    if (const std::optional<Obstacle> pin = PinAgainst(search, wanted)) offer.obstacles = {*pin};
  }
  change.asks_first = !offer.obstacles.empty();
  offer.actions = {
      search.ChangeConda(user != nullptr ? user->root : search.conda_prefix(), std::move(change))};
  search.Offer(std::move(offer));
}

std::string DependencyOn(CureSearch& search, const Package& user, std::string_view name) {
  const Strings depends = search.records.DependsOf(user);
  const auto found = std::ranges::find(depends, name, CondaName);
  return found != depends.end() ? *found : "";
}

// libgeos_c.so.1 and geos, libldap.so.2 and openldap, libopenblasp-r0.3.so and libopenblas.
bool IsNamedAlike(std::string_view library, std::string_view package) {
  const auto first_word = [](std::string_view name) {
    if (name.starts_with("lib")) name.remove_prefix(3);
    return Lower(name.substr(0, name.find_first_of("._-")));
  };
  const std::string own = first_word(library);
  const std::string other = first_word(package);
  return own == other || (std::min(own.size(), other.size()) >= 3 &&
                          (own.starts_with(other) || Lower(package).contains(own)));
}

// The absent dependencies of `user` and, as metapackages only lead on to others, of what it has.
std::vector<cause::UnmetRequirement> AbsentDependencies(CureSearch& search, const Package& user) {
  std::vector<cause::UnmetRequirement> absent;
  std::vector<const Package*> packages = {&user};
  for (size_t i = 0; i < std::min(packages.size(), kMostRecordsFollowed); ++i) {
    for (const std::string& dependency : search.records.DependsOf(*packages[i])) {
      const std::string_view name = CondaName(dependency);
      if (name.starts_with("__")) continue;  // a property of the machine, such as __glibc
      if (const Package* installed = search.records.Find(Installer::kConda, name)) {
        if (!std::ranges::contains(packages, installed)) packages.push_back(installed);
      } else if (search.records.Find(Installer::kPip, NormalName(name)) == nullptr) {
        absent.push_back({{packages[i]->name, packages[i]->version}, dependency});
      }
    }
  }
  return absent;
}

bool DiagnoseOtherSoname(CureSearch& search, const Package& user, const std::string& library) {
  const std::string known = LookupLibrary(search.facts.conda, library);
  for (const auto& [package, path] : search.records.VersionsOf(library)) {
    const LibraryName name(Basename(path));
    if (!IsCondas(package) || package == &user || name.version.empty() || !name.is_regular() ||
        VersionsAgree(name.version, LibraryName(library).version) ||
        LibraryName(library).version.empty()) {
      continue;
    }
    const bool is_cured = OfferCondaPin(search, &user, package);
    const bool picks_a_version = known.find_first_of("=<>") != std::string::npos;
    search.Add(cause::OtherVersion{{user.name, user.version},
                                   {package->name, package->version},
                                   library,
                                   name.major() == LibraryName(library).major()
                                       ? Cat(Basename(path))
                                       : Cat(name.stem, ".", name.major()),
                                   is_cured ? "" : DependencyOn(search, user, package->name),
                                   !is_cured && !picks_a_version});
    if (!is_cured && picks_a_version) OfferFromConda(search, known);
    return true;
  }
  return false;
}

}  // namespace

// Those of its dependencies come first: bioconda builds on conda-forge.
Strings ChannelsAround(CureSearch& search, const Package& user) {
  constexpr size_t kMostChannels = 4;
  Strings channels;
  for (const std::string& dependency : search.records.DependsOf(user)) {
    const Package* installed = search.records.Find(Installer::kConda, CondaName(dependency));
    if (installed != nullptr && channels.size() < kMostChannels)
      AddOnce(channels, search.records.ChannelOf(*installed));
  }
  AddOnce(channels, search.records.ChannelOf(user));
  std::erase(channels, "");
  return channels;
}

void OfferFromConda(CureSearch& search, const std::string& words, const Package* user) {
  OfferSpecifications(search, Split(words, ' '), user, Basis::kTable);
}

bool OfferCondaPin(CureSearch& search, const Package* user, const Package* provider) {
  if (!IsCondas(user) || !IsCondas(provider)) return false;
  for (const std::string& pin : search.records.DependsOf(*user)) {
    if (CondaName(pin) != provider->name ||
        CondaSpecification(pin).IsMetBy(provider->version, provider->build) != false) {
      continue;
    }
    search.Add(cause::UnmetRequirement{
        {user->name, user->version},
        pin,
        Cat(provider->version,
            CondaSpecification(pin).build.empty() ? "" : " " + provider->build)});
    OfferSpecifications(search, {pin}, user, Basis::kRecord);
    return true;
  }
  return false;
}

bool OfferCondaDependency(CureSearch& search, const Package* user, std::string_view library,
                          bool by_name_only) {
  if (!IsCondas(user)) return false;
  const std::string known = LookupLibrary(search.facts.conda, library);
  std::vector<cause::UnmetRequirement> absent = AbsentDependencies(search, *user);
  const auto keep = [&](auto test) {
    if (std::ranges::none_of(absent, test)) return false;
    std::erase_if(absent, std::not_fn(test));
    return true;
  };
  const auto is_known = [&](const auto& each) {
    return CondaName(each.requirement) == CondaName(known);
  };
  const auto is_alike = [&](const auto& each) {
    return IsNamedAlike(library, CondaName(each.requirement));
  };
  // A name may tell nothing: libsz.so.2 is libaec's.
  const auto may_have_it = [&](const auto& each) {
    return !by_name_only && each.user.name == user->name && known.empty() &&
           search.machine.map.Claimants(library).empty();
  };
  if (!keep(is_known) && !keep(is_alike) && !keep(may_have_it)) return false;

  Strings names;
  Strings specifications;
  for (const cause::UnmetRequirement& each : absent) {
    const std::string_view name = CondaName(each.requirement);
    if (std::ranges::contains(names, name)) continue;
    names.emplace_back(name);
    search.Add(each);
    specifications.append_range(is_known(each) && known != name ? Split(known, ' ')
                                                                : Strings{each.requirement});
  }
  OfferSpecifications(search, specifications, user, Basis::kRecord);
  return true;
}

bool DiagnoseConda(CureSearch& search, const Need& need) {
  const Package* user = search.records.OwnerOf(need.user);
  return IsCondas(user) && (DiagnoseOtherSoname(search, *user, need.library) ||
                            OfferCondaDependency(search, user, need.library));
}

}  // namespace dlmend

// torchvision is built for one torch. It is always the companion that changes, and never the
// framework: that is large, may be a build for this very accelerator, and others depend on it.
#include "resolver/cures/cure_search.h"

namespace dlmend {
namespace {

// The package of conda's that a wheel's record stands for, or else the wheel.
const Package& RealOwnerOf(CureSearch& search, const Package* wheel) {
  const Package* owner = search.records.OwnerOf(Join(wheel->record, "METADATA"));
  return owner != nullptr ? *owner : *wheel;
}

// PyPI's builds are not for conda's framework, whatever their version.
void OfferCondasCompanion(CureSearch& search, const Package& user, const std::string& name,
                          const Package& framework) {
  Change add{
      .specifications = {name, Cat(framework.name, " ", framework.version, " ", framework.build)},
      .channels = ChannelsAround(search, framework)};
  Change download = add;
  download.verb = Change::kDownload;
  search.OfferInPlaceOf(user,
                        {.actions = {search.ChangeConda(framework.root, download),
                                     search.ChangeWheels(&user, {Change::kRemove, {}, {user}}),
                                     search.ChangeConda(framework.root, add)},
                         .basis = Basis::kGuess});
}

// The manager picks the release, and may not touch the framework for it.
void OfferCompanion(CureSearch& search, const Package& user, const std::string& specifier,
                    const Package& framework, Basis basis) {
  Change change{Change::kAdd, {user.name + specifier}, {user}};
  // From another site pip might not see the framework, and install a second.
  change.is_alone = user.root != framework.root;
  if (!change.is_alone)
    change.specifications.push_back(Cat(framework.name, "==", Before(framework.version, "+")));
  search.OfferInPlaceOf(
      user, {.actions = {search.ChangeWheels(&user, std::move(change))}, .basis = basis});
}

// Adds the cause, and the way back to the framework that the user asks for.
std::optional<Requirement> NoteUnmetPin(CureSearch& search, const Need& need,
                                        const Package& provider) {
  const auto unmet = UnmetPinOn(search, need, provider.name);
  if (!unmet) return std::nullopt;
  search.Add(*unmet);
  std::optional<Requirement> pin = Requirement::Parse(unmet->requirement);
  if (pin) OfferWheel(search, *pin, need, Basis::kRecord);
  return pin;
}

}  // namespace

bool DiagnoseCompanion(CureSearch& search, const Need& need) {
  const Package* user = search.records.OwnerOf(need.user);
  const DistributionFacts* known = search.FactsOf(user);
  if (known == nullptr || user->installer != Installer::kPip ||
      !search.records.IsFromAnIndex(*user))
    return false;
  const auto framework = std::ranges::find_if(search.records.all(), [&](const Package& each) {
    return each.installer == Installer::kPip && &each != user &&
           Matches(known->released_with, each.name) &&
           search.records.Find(Installer::kPip, each.name) == &each;
  });
  if (framework == search.records.all().end()) return false;
  const std::string release(Before(framework->version, "+"));
  std::string fits = Lookup(known->version, release, release);
  if (fits.empty()) return false;
  if (absl::ascii_isdigit(fits[0])) fits.insert(0, "==");
  if (Satisfies(user->version, fits)) return false;

  NoteUnmetPin(search, need, *framework);
  cause::BuiltForOther other{SoftwareOf(*user), SoftwareOf(*framework)};
  const Package& owner = RealOwnerOf(search, &*framework);
  if (owner.installer == Installer::kConda && !known->conda.empty()) {
    OfferCondasCompanion(search, *user, known->conda, owner);
  } else if (release == framework->version || known->fits_any_build) {
    OfferCompanion(search, *user, fits, *framework, Basis::kTable);
  } else {  // a build such as +cu118 comes from an index that no record names
    other.matching = user->name + fits;
  }
  search.Add(other);
  return true;
}

void DiagnoseWheelPair(CureSearch& search, const Need& need, const Package& provider,
                       bool is_abi_known) {
  const Package* user = search.records.OwnerOf(need.user);
  const std::optional<Requirement> pin = NoteUnmetPin(search, need, provider);
  if (!pin && IsToolkitWheel(search.facts, provider.name)) {
    search.Add(
        cause::OlderThanUser{search.SoftwareOf(need.user), SoftwareOf(provider), need.library});
    OfferWheel(search,
               {.name = provider.name, .specifier = Cat("==", Before(provider.version, "."), ".*")},
               need, Basis::kGuess, Change::kUpgrade);
    return;
  }
  search.Add(cause::BuiltForOther{.user = search.SoftwareOf(need.user),
                                  .provider = SoftwareOf(provider),
                                  .is_abi_known = is_abi_known});
  if (user == nullptr || user->installer != Installer::kPip || !search.records.IsFromAnIndex(*user))
    return;
  const DistributionFacts* known = search.FactsOf(user);
  const Package& owner = RealOwnerOf(search, &provider);
  if (owner.installer == Installer::kConda && known != nullptr && !known->conda.empty())
    return OfferCondasCompanion(search, *user, known->conda, owner);
  const bool is_framework = search.FactsOf(&provider) != nullptr;
  if (pin && !is_framework) return;
  // Its releases pin the framework, so the manager can find the one that fits, if there is any.
  if (pin && &owner == &provider && !provider.version.contains("+")) {
    const bool is_behind = !CanAgree(pin->specifier, ">=" + provider.version);
    OfferCompanion(search, *user, Cat(is_behind ? ">" : "<", Before(user->version, "+")), provider,
                   Basis::kGuess);
  }
  const Change build{Change::kBuild,
                     {Cat(user->name, "==", Before(user->version, "+"))},
                     {*user},
                     /*is_alone=*/true};
  search.OfferInPlaceOf(*user, {Route::kSource,
                                {search.ChangeWheels(user, build)},
                                Basis::kGuess,
                                {{Obstacle::kFromSource}}});
}

}  // namespace dlmend

// A load may lack one library that a wheel has, and another that only the system does. So each
// route makes one option: its own offers, and for the other findings the best that can be run.
#include "resolver/cures/options.h"

#include <tuple>

#include "resolver/packages/record_formats.h"

namespace dlmend {
namespace {

// "ffmpeg=7" says all that "ffmpeg" does.
void AddSpecification(Strings& list, const std::string& specification) {
  const auto is_bare_name_of = [](const std::string& name, const std::string& other) {
    return name == CondaName(other);
  };
  for (std::string& each : list) {
    if (is_bare_name_of(each, specification)) each = specification;
    if (each == specification || is_bare_name_of(specification, each)) return;
  }
  list.push_back(specification);
}

// False if the two must stay apart.
bool MergeAction(Action& into, const Action& action) {
  auto* whole = std::get_if<PackageChange>(&into);
  const auto* part = std::get_if<PackageChange>(&action);
  if (whole == nullptr || part == nullptr) {
    const auto* edit = std::get_if<EnvEdit>(&action);
    return into.index() == action.index() && ArgvOf(into) == ArgvOf(action) &&
           (edit == nullptr || *edit == std::get<EnvEdit>(into));
  }
  Change& change = whole->change;
  const Change& more = part->change;
  if (whole->manager != part->manager || change.verb != more.verb || change.url != more.url ||
      change.is_alone != more.is_alone) {
    return false;
  }
  if (change.verb == Change::kBuild) return change.specifications == more.specifications;
  for (const std::string& each : more.specifications) AddSpecification(change.specifications, each);
  for (const std::string& each : more.channels) AddOnce(change.channels, each);
  for (const Package& each : more.replaces) {
    if (!std::ranges::contains(change.replaces, each.record, &Package::record))
      change.replaces.push_back(each);
  }
  change.asks_first |= more.asks_first;
  return true;
}

// One name that does not exist fails a whole command, so guesses come last, in commands of their
// own.
Option JoinOffers(Route route, const std::vector<const Option*>& offers) {
  Option option{route};
  for (const bool guesses : {false, true}) {
    std::vector<Action> actions;
    for (const Option* offer : offers) {
      if ((offer->basis == Basis::kGuess) != guesses) continue;
      option.basis = std::max(option.basis, offer->basis);
      option.covers.insert(offer->covers.begin(), offer->covers.end());
      for (const Obstacle& each : offer->obstacles) {
        if (!std::ranges::contains(option.obstacles, each)) option.obstacles.push_back(each);
      }
      for (const Action& action : offer->actions) {
        if (std::ranges::none_of(actions, [&](Action& each) { return MergeAction(each, action); }))
          actions.push_back(action);
      }
    }
    option.actions.append_range(actions);
  }
  return option;
}

auto RankOf(const Option& option) {
  std::set<const Manager*> managers;
  for (const Action& action : option.actions) {
    if (const auto* packages = std::get_if<PackageChange>(&action))
      managers.insert(packages->manager.get());
  }
  return std::tuple(!option.can_run(), !option.is_sure(), option.route >= Route::kOtherFramework,
                    option.leaves.size(), option.basis == Basis::kGuess, !option.Removals().empty(),
                    managers.size(), option.route);
}

}  // namespace

bool Option::NeedsRoot() const {
  return std::ranges::contains(obstacles, Obstacle::kNoRoot, &Obstacle::kind) ||
         std::ranges::any_of(actions, [](const Action& action) {
           const auto* packages = std::get_if<PackageChange>(&action);
           const auto* mode = std::get_if<ModeChange>(&action);
           return (packages != nullptr && packages->manager->scope == Manager::Scope::kSystem) ||
                  (mode != nullptr && mode->uses_sudo);
         });
}

std::vector<Package> Option::Removals() const {
  std::vector<Package> removals;
  for (const Action& action : actions) {
    const auto* packages = std::get_if<PackageChange>(&action);
    if (packages != nullptr &&
        (packages->change.verb == Change::kExchange || packages->change.verb == Change::kRemove)) {
      removals.append_range(packages->change.replaces);
    }
  }
  return removals;
}

std::vector<Option> ComposeOptions(const std::vector<Option>& offers,
                                   const std::set<size_t>& needed) {
  std::set<Route> routes;
  for (const Option& offer : offers) routes.insert(offer.route);
  std::vector<Option> options;
  std::set<std::set<const Option*>> seen;
  for (const Route route : routes) {
    std::vector<const Option*> taken;
    std::set<size_t> covered;
    const auto take = [&](const Option& offer) {
      covered.insert(offer.covers.begin(), offer.covers.end());
      taken.push_back(&offer);
    };
    for (const Option& offer : offers) {
      if (offer.route == route) take(offer);
    }
    for (const bool guesses : {false, true}) {
      for (const Option& offer : offers) {
        if ((offer.basis == Basis::kGuess) == guesses && offer.route <= Route::kOtherCopy &&
            offer.can_run() && !std::ranges::includes(covered, offer.covers)) {
          take(offer);
        }
      }
    }
    if (!seen.emplace(taken.begin(), taken.end()).second) continue;
    Option& option = options.emplace_back(JoinOffers(route, taken));
    std::ranges::set_difference(needed, covered, std::inserter(option.leaves, option.leaves.end()));
  }
  std::ranges::stable_sort(options, {}, RankOf);
  return options;
}

}  // namespace dlmend

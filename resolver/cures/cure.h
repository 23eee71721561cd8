// What would cure a load that cannot be repaired, as data.
#pragma once

#include <algorithm>
#include <set>
#include <vector>

#include "resolver/cures/cause.h"

namespace dlmend {

// What an option rests on, best first.
enum class Basis { kRecord, kTable, kGuess };

// Where its libraries come from. Between options that are equally good, the first wins.
enum class Route { kEnvironment, kSystem, kOtherPackage, kOtherCopy, kOtherFramework, kSource };

struct Option {
  Route route = Route::kEnvironment;
  std::vector<Action> actions;
  Basis basis = Basis::kRecord;
  std::vector<Obstacle> obstacles;
  std::set<size_t> covers;  // indices of the plan's findings
  std::set<size_t> leaves;  // the others that need a cure

  bool can_run() const { return std::ranges::none_of(obstacles, &Obstacle::blocks); }
  bool is_sure() const { return leaves.empty() && basis != Basis::kGuess && obstacles.empty(); }
  bool NeedsRoot() const;
  // The installed packages that it removes.
  std::vector<Package> Removals() const;
};

struct Cure {
  std::vector<Cause> causes;
  std::vector<Option> options;  // best first

  // Null if there is none that this user can run here.
  const Option* best() const {
    return !options.empty() && options.front().can_run() ? &options.front() : nullptr;
  }
};

// Reads the environment's records, so it is for a diagnosis and never for a repair. Unless the load
// `is_needed`, a name that may have been a probe is not worth a guess.
Cure FindCure(Machine& machine, const Plan& plan, bool is_needed);

}  // namespace dlmend

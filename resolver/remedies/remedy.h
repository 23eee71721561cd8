// What `dlmend fix` could do about a failure, as data. Finding that out runs nothing.
#pragma once

#include <variant>

#include "resolver/diagnose/diagnosis.h"

namespace dlmend {

// Packages to unpack in the store.
struct Download {
  enum Source { kDebian, kRpm, kConda, kWheels, kCondaCache, kPixi } source = kDebian;
  Strings specifications;  // for the cache, the folders of packages
  // In place of them: the packages that have these, which the manager is to find out.
  Strings libraries;
  bool any_version = false;
  std::string program;       // for conda's
  ManagerPointer installer;  // for wheels
};

struct Remedy {
  // Nothing, for a rule that is all there is to it.
  std::variant<std::monostate, std::vector<PackageChange>, Download, NewLink> work;
  FixRule rule;              // as far as it is known beforehand
  bool is_a_choice = false;  // that only a person may make
  // For the user to run: what would add to a project the packages that this puts in the store.
  std::vector<PackageChange> project_changes;

  // Nothing says yet that there is anything to fetch.
  bool is_a_search() const {
    const auto* download = std::get_if<Download>(&work);
    return download != nullptr && download->specifications.empty();
  }
};

struct Failure {
  Diagnosis diagnosis;
  Requester requester;  // with no program, for a file that was only checked
  // Else only what can be undone is tried, and the job shows whether it mattered.
  bool is_the_cause = true;
  bool is_only_an_offer = false;  // the remedies are counted, and not carried out
};

// Best first.
std::vector<Remedy> RemediesFor(Machine& machine, const Failure& failure);

// The environment, program or file that a rule for this requester would serve.
std::string OwnerFor(Machine& machine, const Requester& requester);

}  // namespace dlmend

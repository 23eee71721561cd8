// The system's packages before and after a step. dpkg and rpm own their files, so a step here may
// only add packages, and is reversed by removing those.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "resolver/managers/manager.h"

namespace dlmend {

struct SystemPackage {
  bool operator==(const SystemPackage&) const = default;

  std::string database;  // "dpkg" or "rpm"
  std::string name;      // as the database's own tool takes it
  std::string version;
  // dpkg has configuration files for it from an earlier installation, which a purge would delete.
  bool has_old_configuration = false;
};
using SystemPackages = std::vector<SystemPackage>;

// A package of which only the configuration remains is listed with no version.
absl::StatusOr<SystemPackages> ListSystemPackages();
SystemPackages FindAddedPackages(const SystemPackages& before, const SystemPackages& after);
// The names of those that were upgraded or removed.
Strings FindReplacedPackages(const SystemPackages& before, const SystemPackages& after);

// The files of these installed Debian packages.
Strings ListDebianFiles(const Strings& names);

// The commands that remove `added` and nothing else, or an error that names what prevents it.
absl::StatusOr<Command> PlanRemoval(const SystemPackages& added);

absl::Status WriteSystemPackages(const SystemPackages& packages, const std::string& path);
absl::StatusOr<SystemPackages> ReadSystemPackages(const std::string& path);

}  // namespace dlmend

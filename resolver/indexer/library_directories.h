// Which directories an index covers.
#pragma once

#include <vector>

#include "resolver/indexer/module_system.h"
#include "resolver/places/machine.h"

namespace dlmend {

struct LibraryDirectory {
  std::string path;
  ModuleLoad module;
  Strings routes;  // as in Module
  Strings variables;
};

struct SoftwareTree {
  std::vector<LibraryDirectory> directories;  // each real one once
  Strings patterns;                           // made absolute
  Strings tops;                               // the directories in which new software appears
  Strings warnings;
};

// Each match is a prefix, or itself a directory of libraries.
absl::StatusOr<SoftwareTree> TreeOfPatterns(const Strings& patterns, Machine& machine,
                                            ShowStep progress);

absl::StatusOr<SoftwareTree> TreeOfModules(Machine& machine, ShowStep progress);

}  // namespace dlmend

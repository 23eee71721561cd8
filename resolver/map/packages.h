// What the map knows about packages. Only a diagnosis needs it. config/README.md describes each
// key.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "resolver/base/paths.h"

namespace dlmend {

// From a pattern to a text. The longest pattern that matches counts.
using PatternTable = std::map<std::string, std::string, std::less<>>;

// The text for `name`, in which {version}, {major}, {minor} and {minor+N} stand for those parts of
// `version`. Empty if no pattern matches.
std::string Lookup(const PatternTable& table, std::string_view name, std::string_view version = "");
inline std::string LookupLibrary(const PatternTable& table, std::string_view library) {
  return Lookup(table, library, LibraryName(library).version);
}

// Linux distributions that install alike.
struct SystemFacts {
  std::string name;
  Strings ids;
  Strings install;
  std::string refresh;
  std::string search;
  PatternTable debian_release;  // empty for the RPM family
  Strings ahead;                // releases that are newer than any that a table was made from
  Strings dropped;
  PatternTable packages;
  PatternTable then;
};

// One major release of a toolkit, named as in "CUDA 12".
struct Toolkit {
  std::string name;
  Strings marks;
  std::string conda;  // a specification that selects conda's builds for this release
  PatternTable wheels;
  PatternTable oldest_driver;  // from a driver's library to its kernel module's version

  std::string_view product() const { return std::string_view(name).substr(0, name.rfind(' ')); }
};

struct DistributionFacts {
  std::string name;
  Strings defines;
  std::string released_with;
  PatternTable version;
  bool fits_any_build = false;
  std::string conda;
  std::string variant;
  Strings variant_lacks;
  PatternTable siblings;  // from a toolkit to a name
  std::string first_release;
};

// A kind of software that no package manager keeps a record of.
struct OwnerFacts {
  std::string name;
  Strings markers;  // files at its top
  std::string help;
};

// A data directory of system packages whose paths a library returns to its callers. Their file
// calls are not redirected, so the library must be told the directory's path in the store.
struct RelocationFacts {
  std::string name;  // the directory, relative to the entry's root
  std::string file;  // a configuration file to create, relative to that root
  std::string text;  // its content, in which {path} stands for the directory
};

struct PackageFacts {
  std::vector<SystemFacts> systems;
  std::vector<Toolkit> toolkits;
  std::vector<DistributionFacts> distributions;
  std::vector<OwnerFacts> owners;
  std::vector<RelocationFacts> relocations;
  Strings host_libraries;
  Strings abi_variants;
  Strings everywhere;
  PatternTable conda;
  PatternTable conda_by_symbol;
  PatternTable pip;
  std::map<std::string, Strings> runtimes;

  bool empty() const {
    return systems.empty() && toolkits.empty() && distributions.empty() && conda.empty() &&
           conda_by_symbol.empty() && pip.empty() && runtimes.empty() && owners.empty() &&
           relocations.empty() && host_libraries.empty() && abi_variants.empty() &&
           everywhere.empty();
  }
};

}  // namespace dlmend

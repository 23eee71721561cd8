// The kinds of place that catalog.cc puts in order.
#pragma once

#include "resolver/places/catalog.h"

namespace dlmend {

// The installs under the families' roots, prefixes and records. `kind` selects those that users
// named (kUserMap), those from variables and records (kVariable), or the rest (kDefaultRoot).
InstallList InRoots(Catalog& catalog, const Families& families, Origin::Kind kind);

// `kind` is kWheels for the requester's sites and prefixes, kPythonPath, or kActivatedWheels for
// the sites and prefixes of the shell's environment.
InstallList InEnvironment(Catalog& catalog, const Families& families, Origin::Kind kind);

// The directories of the tree that a program or a library is part of.
Strings TreeOf(Catalog& catalog, const std::string& file);
InstallList InApplicationTree(Catalog& catalog, const Catalog::Query& query);
// Where an RPATH or RUNPATH that is gone leads, if the tree was moved as a whole.
InstallList InMovedTree(Catalog& catalog, const Catalog::Query& query);
// A lib next to the requirer's folder that is no part of its tree. It is named, and never taken.
InstallList InNeighbours(Catalog& catalog, const Catalog::Query& query);

// The directories that ldconfig would put in the cache, had it been run.
InstallList InLdSoConf(Catalog& catalog, const Catalog::Query& query);

InstallList InFixRules(Catalog& catalog, const Catalog::Query& query);
InstallList InIndex(Catalog& catalog, const Catalog::Query& query);

// A root with ~ and $VARIABLES expanded; nothing if one is unset or the result is relative.
std::optional<std::string> ExpandRoot(std::string_view pattern, const Variables& variables);

}  // namespace dlmend

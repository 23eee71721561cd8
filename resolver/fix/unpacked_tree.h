// Packages that were made for /, in a folder of the store.
#pragma once

#include "absl/status/status.h"
#include "resolver/map/map.h"
#include "resolver/map/packages.h"

namespace dlmend {

// Moves one package's files into the root. It follows no link, so no package can write outside.
absl::Status MergeTree(const std::string& from, const std::string& root);

// Makes it readable by all, and writable and set-id for nobody else. A link leads into the root
// where that has its target, and else to the system, as a -dev package's does.
absl::Status SealTree(const std::string& root);

// The folders with libraries that others link to, nearest first.
Strings LibraryFoldersIn(const std::string& root);

// Deletes each library for which IsHostLibrary is true, and the links to it.
absl::Status RemoveHostLibraries(const std::string& root, const Map& map);

// Renames each directory of `relocations` that `root` has, so that redirection does not list it
// under its original path too, and writes its configuration file. It follows SealTree.
absl::Status RelocateDirectories(const std::string& root,
                                 const std::vector<RelocationFacts>& relocations);

}  // namespace dlmend

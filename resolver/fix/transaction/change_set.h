// What a step did to an environment's files, and how to reverse it.
#pragma once

#include <string>
#include <vector>

#include "resolver/fix/transaction/files.h"
#include "resolver/fix/transaction/inventory.h"

namespace dlmend {

struct FileChange {
  std::string path;
  FileState before;
  FileState after;
  std::string copy;  // has the content of `before`, if that was a file
  // Why the step should not have made this change: the name of a package that it did not announce.
  std::string unannounced_package;
  bool is_unlisted = false;  // no package's record lists it
};

struct PackageDelta {
  std::string key;
  Package before;  // with no name if the step added it
  Package after;   // with no name if the step removed it
};

struct ChangeSet {
  static absl::StatusOr<ChangeSet> Read(const std::string& path);
  absl::Status Write(const std::string& path) const;

  // Saves the replaced files under `directory`, by their absolute paths.
  absl::Status KeepReplacedFiles(const std::string& directory);

  // Returns an error that names the reason if Revert would lose or break something that came after
  // the step. Drops the files that have become a later package's. If `is_resumed`, an earlier
  // Revert was interrupted.
  absl::Status PrepareRevert(bool is_resumed);

  // Gives every path its state of `before`. What is there now moves below `backup_directory`, or is
  // deleted if that is empty. It can be interrupted and called again.
  absl::Status Revert(const std::string& backup_directory) const;

  Footprint footprint;
  std::vector<FileChange> files;  // sorted by path
  std::vector<PackageDelta> packages;
  Strings records;  // of all the packages that were installed when the step ended
  std::vector<std::pair<std::string, FileState>> creation_markers;
};

// The rows that a snapshot and a change set share.
void AddFootprintRows(const Footprint& footprint, TableWriter& table);
bool ParseFootprintRow(const Strings& row, Footprint* footprint);

// Returns an error if a package in `later_packages` needs what `packages` added or upgraded.
absl::Status CheckNoDependents(const std::vector<PackageDelta>& packages,
                               const std::vector<InstalledPackage>& later_packages);

}  // namespace dlmend

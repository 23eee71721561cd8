// An environment's files as they were before a package manager ran.
//
// Managers sync, upgrade and prune beyond what they are asked to, so neither a dry run nor an
// inverse command can be trusted. They do, however, replace a file by unlinking it. A hard link
// therefore keeps its content at almost no cost, and comparing two lstat calls shows the change.
#pragma once

#include <string>

#include "resolver/fix/transaction/change_set.h"

namespace dlmend {

class Snapshot {
 public:
  // `announced` has the keys of the packages that the step may change. The snapshot is stored in
  // `directory`, where Read finds it if this process is killed.
  static absl::StatusOr<Snapshot> Take(Footprint footprint, Strings announced,
                                       const std::string& directory);
  // NotFound if none was completed.
  static absl::StatusOr<Snapshot> Read(const std::string& directory);
  // It need not be complete.
  static void Delete(const std::string& directory);

  // What has changed since, apart from files that no package lists, such as a job's data. If the
  // manager was interrupted, `is_incomplete` says that its records may lack files, so new ones
  // count too.
  absl::StatusOr<ChangeSet> Compare(bool is_incomplete) const;

 private:
  struct Entry {
    std::string path;
    FileState state;
    std::string owner;  // a package's key; by preference an announced one
  };
  static std::vector<Entry> ScanFiles(const Footprint& footprint,
                                      const std::vector<InstalledPackage>& packages,
                                      const Strings& announced);
  void SaveFiles() const;
  std::string GetCopyPath(size_t index) const;
  absl::Status Write() const;
  std::vector<FileChange> CompareFiles(const std::vector<InstalledPackage>& packages,
                                       const Strings& announced, bool counts_unlisted) const;

  std::string directory_;
  Footprint footprint_;
  Strings announced_;
  std::vector<InstalledPackage> packages_;
  std::vector<Entry> entries_;
  std::vector<std::pair<std::string, FileState>> creation_markers_;
};

}  // namespace dlmend

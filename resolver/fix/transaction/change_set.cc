#include "resolver/fix/transaction/change_set.h"

#include <unistd.h>

#include <filesystem>

#include "absl/container/flat_hash_set.h"
#include "resolver/base/text.h"

namespace dlmend {
namespace {

bool IsBytecode(const FileChange& change) { return !FindBytecodeSource(change.path).empty(); }

// Python writes bytecode whenever it imports a module, so no record has all of it.
void RemoveBytecode(const std::string& source, FileSystem& fs) {
  const std::string cache = Join(Dirname(source), "__pycache__");
  for (const std::string& name : fs.List(cache, Cat(Before(Basename(source), "."), ".")))
    unlink(Join(cache, name).c_str());
  rmdir(cache.c_str());
}

void BackUpFile(const std::string& path, const std::string& backup_directory) {
  const std::string copy = backup_directory + path;
  CreatePrivateDirectory(Cat(Dirname(backup_directory)));
  std::filesystem::create_directories(Dirname(copy));
  if (!ReadFileState(copy).exists()) LinkOrCopyFile(path, copy);
}

void RestoreFile(const FileChange& change) {
  const std::string temporary = Join(Dirname(change.path), ".dlmend-restoring");
  std::filesystem::create_directories(Dirname(change.path));
  unlink(temporary.c_str());
  LinkOrCopyFile(change.copy, temporary);
  std::filesystem::rename(temporary, change.path);
}

// A hard link does not protect a file from a manager that writes to it in place.
bool HasIntactCopy(const FileChange& change) {
  return ReadFileState(change.copy).Matches(change.before);
}

bool CanWriteAt(const std::string& path) {
  const std::string parent(Dirname(path));
  return access(parent.c_str(), W_OK) == 0 || errno == ENOENT;
}

}  // namespace

void AddFootprintRows(const Footprint& footprint, TableWriter& table) {
  table.AddRow(Strings{"directories"} + footprint.directories);
  table.AddRow(Strings{"files"} + footprint.files);
}

bool ParseFootprintRow(const Strings& row, Footprint* footprint) {
  if (row[0] != "directories" && row[0] != "files") return false;
  (row[0] == "files" ? footprint->files : footprint->directories)
      .assign(row.begin() + 1, row.end());
  return true;
}

absl::StatusOr<ChangeSet> ChangeSet::Read(const std::string& path) {
  ChangeSet changes;
  absl::Status status = ReadTable(path, [&](const Strings& row) {
    if (row[0] == "file" && row.size() == 5) {
      FileChange& change = changes.files.emplace_back(FileChange{.path = row[1], .copy = row[4]});
      return ParseFileState(row[2], &change.before) && ParseFileState(row[3], &change.after);
    }
    if (row[0] == "marker" && row.size() == 3)
      return ParseFileState(row[2],
                            &changes.creation_markers.emplace_back(row[1], FileState()).second);
    if (row[0] == "package" && row.size() == 8) {
      changes.packages.push_back({row[1],
                                  {.name = row[2], .version = row[3], .build = row[4]},
                                  {.name = row[5], .version = row[6], .record = row[7]}});
      return true;
    }
    if (row[0] == "records") changes.records.assign(row.begin() + 1, row.end());
    return row[0] == "records" || ParseFootprintRow(row, &changes.footprint);
  });
  if (!status.ok()) return status;
  return changes;
}

absl::Status ChangeSet::Write(const std::string& path) const {
  TableWriter table;
  AddFootprintRows(footprint, table);
  for (const FileChange& each : files) {
    table.AddRow(
        {"file", each.path, FormatFileState(each.before), FormatFileState(each.after), each.copy});
  }
  for (const auto& [marker, state] : creation_markers)
    table.AddRow({"marker", marker, FormatFileState(state)});
  for (const auto& [key, before, after] : packages) {
    table.AddRow({"package", key, before.name, before.version, before.build, after.name,
                  after.version, after.record});
  }
  table.AddRow(Strings{"records"} + records);
  return table.Write(path);
}

absl::Status ChangeSet::KeepReplacedFiles(const std::string& directory) {
  return CatchFileError([&] {
    for (FileChange& change : files) {
      if (!change.before.is_file()) continue;
      const std::string kept = directory + change.path;
      std::filesystem::create_directories(Dirname(kept));
      unlink(kept.c_str());  // of an interrupted call
      LinkOrCopyFile(change.copy, kept);
      change.copy = kept;
    }
  });
}

absl::Status CheckNoDependents(const std::vector<PackageDelta>& packages,
                               const std::vector<InstalledPackage>& later_packages) {
  for (const InstalledPackage& later : later_packages) {
    for (const Dependency& dependency : ListDependencies(later)) {
      const auto delta = std::ranges::find(packages, dependency.key, &PackageDelta::key);
      if (delta == packages.end() || delta->after.name.empty() ||
          (!delta->before.name.empty() && dependency.IsMetBy(delta->before)))
        continue;
      return absl::FailedPreconditionError(
          Cat(later.name, " ", later.version,
              ", which was installed later, or an extra of it, requires ", delta->after.name, " ",
              delta->after.version));
    }
  }
  return absl::OkStatus();
}

absl::Status ChangeSet::PrepareRevert(bool is_resumed) {
  std::vector<InstalledPackage> later_packages = ListPackages(footprint);
  std::erase_if(later_packages, [&](const InstalledPackage& each) {
    return std::ranges::contains(records, each.record) ||
           (is_resumed && std::ranges::contains(packages, each.key, &PackageDelta::key));
  });
  if (absl::Status status = CheckNoDependents(packages, later_packages); !status.ok())
    return status;

  // Wheels share files, such as nvidia/__init__.py.
  absl::flat_hash_set<std::string> later_files;
  for (const InstalledPackage& later : later_packages) {
    if (std::ranges::contains(packages, later.key, &PackageDelta::key)) {
      return absl::FailedPreconditionError(
          Cat(later.name, " ", later.version, " has been installed since"));
    }
    for (std::string& path : ListPackageFiles(later)) later_files.insert(std::move(path));
  }
  const auto has_changed = [&](const FileChange& change) {
    const FileState now = ReadFileState(change.path);
    // If the user has uninstalled what the step added, nothing is lost.
    if (!now.is_file() && (!change.after.is_file() || !change.before.is_file())) return false;
    return !now.Matches(change.after) &&
           !(is_resumed && (!now.is_file() || now.Matches(change.before)));
  };
  std::erase_if(files, [&](const FileChange& change) {
    return later_files.contains(change.path) || (IsManagerLog(change.path) && has_changed(change));
  });

  Strings changed_paths;
  for (const FileChange& change : files) {
    if (IsBytecode(change)) continue;
    if (has_changed(change)) changed_paths.push_back(change.path);
    if (change.before.is_file() && !HasIntactCopy(change))
      return absl::DataLossError(Cat("the backup ", change.copy, " is missing or was modified"));
    if (!CanWriteAt(change.path))
      return absl::PermissionDeniedError(Cat(Dirname(change.path), " is not writable"));
  }
  if (changed_paths.empty()) return absl::OkStatus();
  for (const auto& [marker, state] : creation_markers) {
    if (ReadFileState(marker).mtime_ns != state.mtime_ns) {
      return absl::FailedPreconditionError(
          Cat("the environment ", Dirname(marker), " has been recreated or deleted since"));
    }
  }
  return absl::FailedPreconditionError(
      Cat(NameSome(changed_paths), changed_paths.size() == 1 ? " has" : " have", " changed since"));
}

absl::Status ChangeSet::Revert(const std::string& backup_directory) const {
  Strings lost_paths;
  absl::Status status = CatchFileError([&] {
    FileSystem fs;

    for (const FileChange& change : files | std::views::reverse) {
      const FileState now = ReadFileState(change.path);
      if (now.is_file()) {
        if (!backup_directory.empty() && !IsBytecode(change))
          BackUpFile(change.path, backup_directory);
        if (!change.before.is_file()) std::filesystem::remove(change.path);
      }
      if (change.path.ends_with(".py")) RemoveBytecode(change.path, fs);
    }
    for (const FileChange& change : files | std::views::reverse) {
      if (!change.after.is_directory() || change.before.is_directory()) continue;
      rmdir(change.path.c_str());  // it stays if it has a file that is not the step's
    }
    for (const FileChange& change : files) {
      if (change.before.is_directory()) {
        std::filesystem::create_directories(change.path);
        std::ignore = chown(change.path.c_str(), change.before.owner, change.before.group);
        chmod(change.path.c_str(), change.before.mode);
      } else if (change.before.is_file() && HasIntactCopy(change)) {
        if (ReadFileState(change.path) != ReadFileState(change.copy)) RestoreFile(change);
      } else if (change.before.is_file() && !IsBytecode(change)) {
        lost_paths.push_back(change.path);
      }
    }
  });
  if (!status.ok() || lost_paths.empty()) return status;
  return absl::DataLossError(Cat("the package manager overwrote ", NameSome(lost_paths),
                                 " in place; reinstall the package that has it"));
}

}  // namespace dlmend

#include "resolver/fix/transaction/snapshot.h"

#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <filesystem>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"

namespace dlmend {
namespace {

// In the transaction's directory. kCopies is a symlink if that is in another file system.
constexpr std::string_view kIndex = "snapshot";
constexpr std::string_view kCopies = "copies";
// ext4 searches a directory's blocks linearly, so small directories are faster to fill and empty.
constexpr size_t kCopiesPerDirectory = 64;
// No installer takes this long between a file and its package's record.
constexpr int64_t kMaxInstallationNs = 60'000'000'000;

// On overlayfs a hard link copies the file into the upper layer, where it stays and doubles the
// size of an image.
bool IsOnOverlay(const std::string& path) {
  struct statfs status{};
  return statfs(path.c_str(), &status) == 0 && status.f_type == OVERLAYFS_SUPER_MAGIC;
}

// Two bind mounts of one device refuse links too, so this tries one.
bool CanLinkBetween(const std::string& from_directory, const std::string& to_directory) {
  const std::string from = Join(from_directory, ".dlmend-probe");
  const std::string to = Join(to_directory, ".dlmend-probe");
  const bool can_link = symlink(".", from.c_str()) == 0 && link(from.c_str(), to.c_str()) == 0;
  unlink(from.c_str());
  unlink(to.c_str());
  return can_link;
}

// Adds the packages that are new, and that an announced package depends on. The path may lead
// through one that was there, whose own dependency was absent or belongs to an extra.
Strings AddNewDependencies(Strings announced, const std::vector<InstalledPackage>& before,
                           const std::vector<InstalledPackage>& after) {
  Strings reachable = announced;
  for (size_t i = 0; i < reachable.size(); ++i) {
    const std::string key = reachable[i];
    if (!std::ranges::contains(before, key, &InstalledPackage::key)) AddOnce(announced, key);
    for (const InstalledPackage& package : after) {
      if (package.key != key) continue;
      for (const Dependency& each : ListDependencies(package)) AddOnce(reachable, each.key);
    }
  }
  return announced;
}

std::vector<PackageDelta> ComparePackages(const std::vector<InstalledPackage>& before,
                                          const std::vector<InstalledPackage>& after) {
  std::vector<PackageDelta> deltas;
  const auto find_delta = [&](const std::string& key) -> PackageDelta& {
    const auto found = std::ranges::find(deltas, key, &PackageDelta::key);
    return found != deltas.end() ? *found : deltas.emplace_back(key);
  };
  // Conda's record comes last, so it stands for a package that has a wheel's too.
  for (const InstalledPackage& each : before | std::views::reverse) {
    if (!std::ranges::contains(after, each.record, &Package::record))
      find_delta(each.key).before = static_cast<const Package&>(each);
  }
  for (const InstalledPackage& each : after | std::views::reverse) {
    if (!std::ranges::contains(before, each.record, &Package::record))
      find_delta(each.key).after = static_cast<const Package&>(each);
  }
  return deltas;
}

}  // namespace

std::vector<Snapshot::Entry> Snapshot::ScanFiles(const Footprint& footprint,
                                                 const std::vector<InstalledPackage>& packages,
                                                 const Strings& announced) {
  std::vector<Strings> listed(packages.size() + 1);
  RunInParallel(listed.size(), [&](size_t index) {
    listed[index] = index == 0 ? ListInstallationTree(footprint) + footprint.files
                               : ListPackageFiles(packages[index - 1]);
  });
  absl::flat_hash_map<std::string, std::string> owners;
  owners.reserve(listed.front().size());
  for (std::string& path : listed.front()) owners.try_emplace(std::move(path));
  absl::flat_hash_map<std::string, std::string> record_owners;
  for (const auto& [package, paths] : std::views::zip(packages, listed | std::views::drop(1))) {
    const bool is_announced = std::ranges::contains(announced, package.key);
    paths.push_back(package.record);
    for (const std::string& path : paths) {
      const auto [entry, is_new] = owners.try_emplace(path);
      if (entry->second.empty() || is_announced) entry->second = package.key;
      // Outside the installation tree, a package may have created directories too.
      for (std::string_view parent = Dirname(path);
           is_new && owners.try_emplace(std::string(parent)).second;)
        parent = Dirname(parent);
    }
    record_owners[package.record] = owners[package.record];
  }

  std::vector<Entry> entries;
  entries.reserve(owners.size());
  for (auto& [path, owner] : owners) {
    if (owner.empty()) {  // an .egg-info or a .dist-info need not list itself
      const auto record = record_owners.find(ForAbseil(Dirname(path)));
      if (record != record_owners.end()) owner = record->second;
    }
    entries.push_back({path, {}, std::move(owner)});
  }
  std::ranges::sort(entries, {}, &Entry::path);
  RunInParallel(entries.size(),
                [&](size_t index) { entries[index].state = ReadFileState(entries[index].path); });
  return entries;
}

std::string Snapshot::GetCopyPath(size_t index) const {
  return Cat(directory_, "/", kCopies, "/", index / kCopiesPerDirectory, "/", index);
}

void Snapshot::SaveFiles() const {
  const std::string copies = Join(directory_, kCopies);
  const std::string environment = footprint_.directories.empty() ? "" : footprint_.directories[0];
  const bool can_link = !environment.empty() && !IsOnOverlay(environment);
  if (can_link && !CanLinkBetween(directory_, environment)) {
    const std::string local = Join(environment, Cat(".dlmend-snapshot-", getpid()));
    std::filesystem::create_directory_symlink(local, copies);
    CreatePrivateDirectory(local);
  }
  CreatePrivateDirectory(copies);

  absl::flat_hash_map<std::string, int64_t> installation_times;
  for (const InstalledPackage& package : packages_) {
    const bool is_wheel = package.record.ends_with(".dist-info");
    installation_times[package.key] =
        ReadFileState(is_wheel ? Join(package.record, "RECORD") : package.record).mtime_ns;
  }
  // A link does not survive a write in place, as by uv's copy mode or by an edit of a manifest. So
  // what a manager is likely to write to, and what no index has, is copied.
  const auto needs_copy = [&](const Entry& entry) {
    if (entry.path.ends_with(".pyc")) return false;
    return entry.owner.empty() || entry.path.ends_with(".pth") ||
           std::ranges::contains(announced_, entry.owner) ||
           entry.state.mtime_ns > installation_times.at(entry.owner) + kMaxInstallationNs;
  };
  const auto save_file = [&](size_t index) {
    const Entry& entry = entries_[index];
    if (!entry.state.is_file()) return;
    try {
      (can_link && !needs_copy(entry) ? LinkOrCopyFile : CopyFile)(entry.path, GetCopyPath(index));
    } catch (const std::filesystem::filesystem_error&) {
      // Another user's private file, or one that a running job has just deleted.
      if (access(entry.path.c_str(), R_OK) == 0) throw;
    }
  };
  RunInParallel(entries_.size() / kCopiesPerDirectory + 1, [&](size_t batch) {
    CreatePrivateDirectory(Join(copies, Cat(batch)));
    const size_t end = std::min((batch + 1) * kCopiesPerDirectory, entries_.size());
    for (size_t index = batch * kCopiesPerDirectory; index < end; ++index) save_file(index);
  });
}

absl::Status Snapshot::Write() const {
  TableWriter table;
  AddFootprintRows(footprint_, table);
  table.AddRow(Strings{"announced"} + announced_);
  for (const auto& [marker, state] : creation_markers_)
    table.AddRow({"marker", marker, FormatFileState(state)});
  for (const InstalledPackage& each : packages_)
    table.AddRow({"package", each.key, each.name, each.version, each.build, each.record});
  for (const Entry& each : entries_)
    table.AddRow({"file", each.path, FormatFileState(each.state), each.owner});
  return table.Write(Join(directory_, kIndex));
}

absl::StatusOr<Snapshot> Snapshot::Take(Footprint footprint, Strings announced,
                                        const std::string& directory) {
  Snapshot snapshot;
  snapshot.directory_ = directory;
  snapshot.footprint_ = std::move(footprint);
  // A manager writes through a manifest that is a symlink.
  for (const std::string& file : Strings(snapshot.footprint_.files)) {
    if (S_ISLNK(ReadFileState(file).mode))
      AddOnce(snapshot.footprint_.files, FileSystem().Real(file));
  }
  snapshot.announced_ = std::move(announced);
  snapshot.packages_ = ListPackages(snapshot.footprint_);
  snapshot.entries_ = ScanFiles(snapshot.footprint_, snapshot.packages_, snapshot.announced_);
  for (const std::string& marker : ListCreationMarkers(snapshot.footprint_))
    snapshot.creation_markers_.emplace_back(marker, ReadFileState(marker));
  absl::Status status = CatchFileError([&] { snapshot.SaveFiles(); });
  if (status.ok()) status = snapshot.Write();
  if (status.ok()) return snapshot;
  return absl::UnavailableError("cannot back up the environment: " + Message(status));
}

absl::StatusOr<Snapshot> Snapshot::Read(const std::string& directory) {
  const std::string index = Join(directory, kIndex);
  if (!ReadFileState(index).exists()) return absl::NotFoundError(index);
  Snapshot snapshot;
  snapshot.directory_ = directory;
  absl::Status status = ReadTable(index, [&](const Strings& row) {
    if (row[0] == "file" && row.size() == 4)
      return ParseFileState(row[2],
                            &snapshot.entries_.emplace_back(row[1], FileState(), row[3]).state);
    if (row[0] == "marker" && row.size() == 3)
      return ParseFileState(row[2],
                            &snapshot.creation_markers_.emplace_back(row[1], FileState()).second);
    if (row[0] == "package" && row.size() == 6) {
      snapshot.packages_.push_back(
          {{.name = row[2], .version = row[3], .record = row[5], .build = row[4]}, row[1]});
      return true;
    }
    if (row[0] == "announced") snapshot.announced_.assign(row.begin() + 1, row.end());
    return row[0] == "announced" || ParseFootprintRow(row, &snapshot.footprint_);
  });
  if (!status.ok()) return status;
  return snapshot;
}

void Snapshot::Delete(const std::string& directory) {
  unlink(Join(directory, kIndex).c_str());
  const std::string copies = Join(directory, kCopies);
  std::error_code ignored;
  const Strings batches = FileSystem().List(copies);
  RunInParallel(batches.size(), [&](size_t batch) {
    std::error_code is_absent;
    std::filesystem::remove_all(Join(copies, batches[batch]), is_absent);
  });
  std::filesystem::remove(std::filesystem::read_symlink(copies, ignored), ignored);
  std::filesystem::remove(copies, ignored);
}

std::vector<FileChange> Snapshot::CompareFiles(const std::vector<InstalledPackage>& packages,
                                               const Strings& announced,
                                               bool counts_unlisted) const {
  std::vector<FileChange> changes;
  std::vector<FileChange> implied_changes;  // of directories and bytecode, which follow other files
  const auto compare = [&](FileChange change, const std::string& owner) {
    const FileState& before = change.before;
    const FileState& after = change.after;
    if (!before.exists() && !after.exists()) return;
    if (!FindBytecodeSource(change.path).empty() || (!before.is_file() && !after.is_file()))
      return implied_changes.push_back(std::move(change));
    // With no copy, it was not readable.
    if (before == after || (before.is_file() && !ReadFileState(change.copy).exists())) return;
    const bool is_edited = before.is_file() && before.identity == after.identity;
    const auto is_identical = [&] {
      return before.is_file() && !is_edited && HasSameContent(change.copy, change.path);
    };
    if (after.Matches(before) && is_identical()) return;
    const bool is_project_file = std::ranges::contains(footprint_.files, change.path);
    if (is_project_file && HasSameContent(change.copy, change.path)) return;
    if (!owner.empty()) {
      if (!std::ranges::contains(announced, owner) && !is_identical())
        change.unannounced_package = owner;
    } else if (!is_project_file && !IsManagerLog(change.path)) {
      if (is_edited || (after.is_file() && !counts_unlisted)) return;
      change.is_unlisted = true;
    }
    changes.push_back(std::move(change));
  };

  // Both lists are sorted by path.
  const std::vector<Entry> now = ScanFiles(footprint_, packages, announced);
  auto current = now.begin();
  const auto add_new_paths_before = [&](const std::string* limit) {
    for (; current != now.end() && (limit == nullptr || current->path < *limit); ++current)
      compare({current->path, {}, current->state}, current->owner);
  };
  for (const auto& [index, old] : std::views::enumerate(entries_)) {
    add_new_paths_before(&old.path);
    const Entry entry = current != now.end() && current->path == old.path
                            ? *current++
                            : Entry{old.path, ReadFileState(old.path)};
    // Undo deletes the bytecode of a changed module, so it needs even that which has not changed.
    if (entry.state == old.state && !old.path.contains("/__pycache__")) continue;
    compare({old.path, old.state, entry.state, old.state.is_file() ? GetCopyPath(index) : ""},
            old.owner.empty() ? entry.owner : old.owner);
  }
  add_new_paths_before(nullptr);

  absl::flat_hash_set<std::string> affected;  // the changed files, and their directories
  for (const FileChange& change : changes) {
    for (std::string_view path = change.path; affected.emplace(path).second;) path = Dirname(path);
  }
  for (FileChange& change : implied_changes) {
    const std::string source = FindBytecodeSource(change.path);
    const bool is_cache = Basename(change.path) == "__pycache__";
    const bool is_leftover = source.empty() && change.before != change.after &&
                             (counts_unlisted || change.before.is_directory());
    if (is_leftover || affected.contains(is_cache         ? Cat(Dirname(change.path))
                                         : source.empty() ? change.path
                                                          : source))
      changes.push_back(std::move(change));
  }
  std::ranges::sort(changes, {}, &FileChange::path);
  return changes;
}

absl::StatusOr<ChangeSet> Snapshot::Compare(bool is_incomplete) const {
  const std::vector<InstalledPackage> packages = ListPackages(footprint_);
  const Strings announced = AddNewDependencies(announced_, packages_, packages);
  ChangeSet changes{.footprint = footprint_,
                    .packages = ComparePackages(packages_, packages),
                    .creation_markers = creation_markers_};
  bool counts_unlisted = is_incomplete;
  for (const InstalledPackage& each : packages) {
    changes.records.push_back(each.record);
    if (each.installer == Installer::kPip && std::ranges::contains(announced, each.key))
      counts_unlisted |= ListPackageFiles(each).empty();
  }
  absl::Status status =
      CatchFileError([&] { changes.files = CompareFiles(packages, announced, counts_unlisted); });
  if (!status.ok()) return status;
  return changes;
}

}  // namespace dlmend

#include "resolver/fix/recorded_commands.h"

#include <filesystem>

#include "resolver/fix/store.h"
#include "resolver/fix/tools.h"
#include "resolver/fix/transaction/change_set.h"
#include "resolver/fix/transaction/system_packages.h"
#include "resolver/fix/transaction/transaction.h"

namespace dlmend {
namespace {

// Every argument that could be a package's name. The others match no package.
Strings ListNamedPackages(const FixRule& rule) {
  Strings keys;
  for (const std::string& argument : rule.undo | std::views::join) {
    if (!argument.starts_with('-')) AddOnce(keys, GetPackageKey(CondaName(argument)));
  }
  for (const Strings& arguments : rule.undo) {
    for (const char* program : {"pip", "uv", "poetry", "pdm", "pixi"}) {
      if (std::ranges::contains(arguments, program)) std::erase(keys, program);
    }
  }
  return keys;
}

// A target is a site, a prefix, a project's directory or pixi's manifest. A step that was killed
// has none, but its commands name one of these or an interpreter.
Footprint FindFootprint(const FixRule& rule) {
  FileSystem fs;
  Footprint footprint;
  Strings paths = rule.targets;
  if (paths.empty()) paths.append_range(rule.undo | std::views::join);
  for (const std::string& path : paths) {
    if (!IsAbsolute(path)) continue;
    const std::string directory = fs.IsFile(path) ? Cat(Dirname(path)) : path;
    if (Basename(directory) == "bin") {
      if (Basename(path).starts_with("python")) AddOnce(footprint.directories, Dirname(directory));
      continue;
    }
    const size_t file_count = footprint.files.size();
    for (const char* name :
         {"pyproject.toml", "pixi.toml", "uv.lock", "poetry.lock", "pdm.lock", "pixi.lock"}) {
      if (fs.IsFile(Join(directory, name))) footprint.files.push_back(Join(directory, name));
    }
    if (footprint.files.size() == file_count) AddOnce(footprint.directories, directory);
    for (const char* pattern : {".venv", ".pixi/envs/*"})
      footprint.directories.append_range(fs.FindDirectories(directory, pattern));
  }
  std::erase_if(footprint.directories, [&](const std::string& each) {
    return rule.targets.empty() && !IsEnvironmentPrefix(each, fs);
  });
  return footprint;
}

// The rule does not say which packages had configuration files from before, so none is purged.
absl::StatusOr<Command> RemoveSystemPackages(const FixRule& rule, bool is_dry_run) {
  absl::StatusOr<SystemPackages> added = ListSystemPackages();
  if (!added.ok()) return added.status();
  const Strings names(rule.undo.back().begin() + 1, rule.undo.back().end());
  std::erase_if(*added, [&](const SystemPackage& each) {
    return !std::ranges::contains(names, each.name) &&
           !(rule.is_unfinished && std::ranges::contains(names, Before(each.name, ":")));
  });
  for (SystemPackage& each : *added) {
    each.has_old_configuration = true;
    for (const std::string& recorded : rule.packages) {
      if (Before(recorded, " ") == each.name) each.version = After(recorded, " ");
    }
  }
  absl::StatusOr<Command> command = PlanRemoval(*added);
  if (!command.ok() || is_dry_run) return command;
  if (absl::Status status = RunTools(*command); !status.ok()) return status;
  return command;
}

// What was installed after the rule was written is the user's.
absl::Status CheckNoLaterUse(const FixRule& rule, const Footprint& footprint,
                             const Strings& named) {
  const int64_t written_ns = ReadFileState(rule.file).mtime_ns;
  std::vector<InstalledPackage> later_packages;
  std::vector<PackageDelta> deltas;
  Strings absent = rule.packages;
  for (const InstalledPackage& each : ListPackages(footprint)) {
    const bool is_wheel = each.record.ends_with(".dist-info");
    const bool is_later =
        ReadFileState(is_wheel ? Join(each.record, "RECORD") : each.record).mtime_ns > written_ns;
    if (!std::ranges::contains(named, each.key)) {
      if (is_later) later_packages.push_back(each);
    } else if (rule.is_unfinished || !is_later) {
      deltas.push_back({.key = each.key, .after = static_cast<const Package&>(each)});
      std::erase(absent, Cat(each.name, " ", each.version));
    }
  }
  if (absent.empty()) return CheckNoDependents(deltas, later_packages);
  return absl::FailedPreconditionError(
      Cat(absl::StrJoin(absent, ", "), " has been removed or installed again since"));
}

}  // namespace

absl::StatusOr<Command> RunRecordedUndo(const FixRule& rule, const std::string& entry,
                                        bool is_dry_run) {
  if (rule.undo.empty()) {
    Say("  the step recorded no way to reverse it, so only its rule is removed");
    return Command();
  }
  if (MatchesAny({"dpkg", "rpm"}, rule.undo.back().front()))
    return RemoveSystemPackages(rule, is_dry_run);

  FixRule migrated = rule;
  migrated.entry = entry;
  const TransactionOptions options{.directory = GetTransactionDirectory(migrated),
                                   .backup_root = GetBackupRoot(migrated),
                                   .footprint = FindFootprint(rule),
                                   .announced = ListNamedPackages(rule),
                                   .is_partial_success_kept = true};
  absl::Status status = CheckNoLaterUse(rule, options.footprint, options.announced);
  if (status.ok() && is_dry_run) return rule.undo;
  if (status.ok()) status = CatchFileError([&] { std::filesystem::create_directories(entry); });
  if (!status.ok()) return status;
  const absl::StatusOr<Strings> result = RunTransaction(options, [&] {
    absl::Status run;
    for (const Strings& arguments : rule.undo) {
      // Poetry prefers an active environment to the project's.
      const Strings prefix = {"env", "-u",           "VIRTUAL_ENV",
                              "-u",  "CONDA_PREFIX", "PIP_ONLY_BINARY=:all:"};
      if (run.ok()) run = RunTool(prefix + arguments);
    }
    return run;
  });
  // A manager that was killed may have installed nothing.
  if (!result.ok() && !rule.is_unfinished) return result.status();

  // The files that the commands removed may have been edited, so they are kept.
  const std::string backup = ChooseBackupDirectory(options.backup_root);
  const std::string replaced = Join(options.directory, "replaced");
  status = CatchFileError([&] {
    if (ReadFileState(replaced).exists()) {
      CreatePrivateDirectory(options.backup_root);
      std::filesystem::rename(replaced, backup);
      Say("  the files that were removed are in " + backup);
    }
    std::filesystem::remove_all(entry);
  });
  if (!status.ok()) return status;
  return rule.undo;
}

}  // namespace dlmend

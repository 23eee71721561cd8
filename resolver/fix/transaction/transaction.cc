#include "resolver/fix/transaction/transaction.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "absl/time/civil_time.h"
#include "resolver/base/text.h"
#include "resolver/fix/tools.h"
#include "resolver/fix/transaction/snapshot.h"
#include "resolver/fix/transaction/system_packages.h"

namespace dlmend {
namespace {

constexpr std::string_view kChangesFile = "changes";
constexpr std::string_view kReplacedDirectory = "replaced";
constexpr std::string_view kSystemBeforeFile = "system-before";
constexpr std::string_view kSystemAddedFile = "system-added";
constexpr std::string_view kRevertingFile = "reverting";

bool HasRecord(const std::string& directory, std::string_view name) {
  return ReadFileState(Join(directory, name)).exists();
}

void DeleteStagingDirectories(const Footprint& footprint) {
  std::error_code is_absent;
  for (const std::string& each : footprint.directories)
    std::filesystem::remove_all(Join(each, kStagingFolder), is_absent);
}

void DeleteTransaction(const std::string& directory) {
  // Without these two, what is left is no record of anything.
  unlink(Join(directory, kSystemBeforeFile).c_str());
  Snapshot::Delete(directory);
  unlink(Join(directory, kChangesFile).c_str());
  std::error_code ignored;
  std::filesystem::remove_all(directory, ignored);
}

absl::Status CommitChanges(ChangeSet changes, const std::string& directory) {
  absl::Status status = changes.KeepReplacedFiles(Join(directory, kReplacedDirectory));
  if (status.ok()) status = changes.Write(Join(directory, kChangesFile));
  if (!status.ok())
    return absl::UnavailableError("cannot keep the replaced files: " + Message(status));
  Snapshot::Delete(directory);
  return status;
}

absl::StatusOr<SystemPackages> FindAddedSinceStart(const std::string& directory) {
  const auto before = ReadSystemPackages(Join(directory, kSystemBeforeFile));
  const auto after = before.ok() ? ListSystemPackages() : before;
  if (!after.ok()) return after.status();
  return FindAddedPackages(*before, *after);
}

// Records what a manager has done by the time that it ends, after this process was killed.
void RecordInterruptedTransaction(const std::string& directory) {
  if (HasRecord(directory, kSystemBeforeFile) && !HasRecord(directory, kSystemAddedFile)) {
    if (const auto added = FindAddedSinceStart(directory); added.ok())
      WriteSystemPackages(*added, Join(directory, kSystemAddedFile)).IgnoreError();
  }
  const absl::StatusOr<Snapshot> snapshot = Snapshot::Read(directory);
  if (HasRecord(directory, kChangesFile) || absl::IsNotFound(snapshot.status()))
    return Snapshot::Delete(directory);
  if (!snapshot.ok()) return;
  if (const auto changes = snapshot->Compare(/*is_incomplete=*/true); changes.ok())
    CommitChanges(*changes, directory).IgnoreError();
}

// A process that outlives a SIGKILL of ours. Without it, a later undo could not tell the manager's
// changes from those that the user has made since. It inherits the store's lock, and waits for the
// end of a pipe that we and the manager hold open.
class KillWatcher {
 public:
  explicit KillWatcher(const std::string& directory) {
    int ends[2];
    if (pipe(ends) != 0) return;
    std::fflush(nullptr);
    pid_ = fork();
    if (pid_ == 0) {
      setsid();
      close(ends[1]);
      const int null = open("/dev/null", O_RDWR);
      for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(null, fd);
      for (char byte = 0; read(ends[0], &byte, 1) != 0;) continue;
      RecordInterruptedTransaction(directory);
      _exit(0);
    }
    close(ends[0]);
    pipe_ = ends[1];
  }
  KillWatcher(const KillWatcher&) = delete;
  KillWatcher& operator=(const KillWatcher&) = delete;
  ~KillWatcher() {
    if (pid_ > 0 && kill(pid_, SIGKILL) == 0) waitpid(pid_, nullptr, 0);
    close(pipe_);
  }

 private:
  pid_t pid_ = -1;
  int pipe_ = -1;
};

Strings ListUnannouncedPackages(const ChangeSet& changes) {
  Strings names;
  for (const FileChange& each : changes.files) {
    if (!each.unannounced_package.empty()) AddOnce(names, each.unannounced_package);
  }
  return names;
}

absl::Status RevertFiles(const ChangeSet& changes, const std::string& backup_root) {
  DeleteStagingDirectories(changes.footprint);
  if (backup_root.empty()) return changes.Revert("");
  // A home directory may have no room for a wheel. In the environment, a hard link needs none.
  Strings roots = {backup_root};
  if (!changes.footprint.directories.empty())
    roots.push_back(Join(changes.footprint.directories.front(), ".dlmend-backups"));
  absl::Status status;
  for (const std::string& root : roots) {
    const std::string backup = ChooseBackupDirectory(root);
    status = changes.Revert(backup);
    if (ReadFileState(backup).exists())
      Say("  the files that the package manager wrote have been moved to " + backup);
    if (!absl::IsUnavailable(status)) break;
  }
  return status;
}

// Sets `added` to what the system's manager has installed, and records it.
absl::Status CheckSystemPackages(const SystemPackages& before, const std::string& directory,
                                 SystemPackages* added) {
  const absl::StatusOr<SystemPackages> after = ListSystemPackages();
  if (!after.ok()) return after.status();
  *added = FindAddedPackages(before, *after);
  if (const Strings replaced = FindReplacedPackages(before, *after); !replaced.empty())
    Say(Cat("warning: ", NameSome(replaced), " changed while the step ran, and stays changed"));
  return WriteSystemPackages(*added, Join(directory, kSystemAddedFile));
}

absl::Status RemoveSystemPackages(const SystemPackages& added) {
  const absl::StatusOr<Command> command = PlanRemoval(added);
  return command.ok() ? RunTools(*command) : command.status();
}

// The kill watcher died too, so only changes to announced packages are known to be the step's.
absl::StatusOr<ChangeSet> RecoverChanges(const Snapshot& snapshot) {
  absl::StatusOr<ChangeSet> changes = snapshot.Compare(/*is_incomplete=*/true);
  if (!changes.ok()) return changes;
  Strings unexplained = ListUnannouncedPackages(*changes);
  for (const FileChange& each : changes->files) {
    if (each.is_unlisted) unexplained.push_back(each.path);
  }
  if (unexplained.empty()) return changes;
  return absl::FailedPreconditionError(Cat("it was killed before it could record its changes, and ",
                                           NameSome(unexplained),
                                           " may have been changed by the step or later"));
}

}  // namespace

std::string ChooseBackupDirectory(const std::string& root) {
  const absl::CivilSecond now = absl::CivilSecond(1970) + time(nullptr);
  for (int number = 1;; ++number) {
    std::string path = Join(root, Cat(absl::FormatCivilTime(absl::CivilDay(now)), "-", number));
    if (!ReadFileState(path).exists()) return path;
  }
}

absl::StatusOr<Strings> RunTransaction(const TransactionOptions& options,
                                       absl::FunctionRef<absl::Status()> run_manager) {
  const std::string& directory = options.directory;
  absl::Status status = CatchFileError([&] { CreatePrivateDirectory(directory); });
  if (!status.ok()) return status;
  const KillWatcher watcher(directory);

  Strings announced = options.announced;
  for (std::string& name : announced) name = GetPackageKey(name);
  const auto snapshot = Snapshot::Take(options.footprint, std::move(announced), directory);
  const auto system_before = options.is_system ? ListSystemPackages() : SystemPackages();
  status = snapshot.ok() ? system_before.status() : snapshot.status();
  if (status.ok() && options.is_system)
    status = WriteSystemPackages(*system_before, Join(directory, kSystemBeforeFile));
  if (!status.ok()) {
    DeleteTransaction(directory);
    return status;
  }

  status = run_manager();
  absl::StatusOr<ChangeSet> changes = snapshot->Compare(/*is_incomplete=*/!status.ok());
  if (!changes.ok()) return changes.status();
  SystemPackages added;
  if (options.is_system) status.Update(CheckSystemPackages(*system_before, directory, &added));
  if (const Strings names = ListUnannouncedPackages(*changes); status.ok() && !names.empty()) {
    if (options.is_partial_success_kept) {
      ChangeSet unannounced = *changes;
      std::erase_if(unannounced.files, [](const FileChange& each) {
        return each.unannounced_package.empty() && !each.is_unlisted;
      });
      status = RevertFiles(unannounced, options.backup_root);
    } else {
      status = absl::AbortedError(Cat("the package manager also changed ", NameSome(names)));
    }
  }
  if (status.ok()) status = CommitChanges(*changes, directory);

  if (!status.ok()) {
    absl::Status rollback = RemoveSystemPackages(added);
    rollback.Update(RevertFiles(*changes, options.backup_root));
    if (!rollback.ok())
      return absl::DataLossError(
          Cat(Message(status), "; the rollback failed: ", Message(rollback)));
    DeleteTransaction(directory);
    if (!changes->files.empty()) Say("  the environment is restored");
    return status;
  }
  if (const std::string replaced = Join(directory, kReplacedDirectory);
      HasRecord(directory, kReplacedDirectory) && !options.is_partial_success_kept)
    Say("  the files that it replaced, with any edits of yours, are kept in " + replaced);
  Strings installed;
  for (const SystemPackage& each : added) installed.push_back(Cat(each.name, " ", each.version));
  for (const PackageDelta& each : changes->packages) {
    if (!each.after.name.empty())
      installed.push_back(Cat(each.after.name, " ", each.after.version));
  }
  return installed;
}

absl::StatusOr<Command> RevertTransaction(const RevertOptions& options) {
  const std::string& directory = options.directory;
  absl::StatusOr<ChangeSet> changes = ChangeSet();
  if (HasRecord(directory, kChangesFile)) {
    changes = ChangeSet::Read(Join(directory, kChangesFile));
  } else if (const auto snapshot = Snapshot::Read(directory); snapshot.ok()) {
    changes = RecoverChanges(*snapshot);
  } else if (!absl::IsNotFound(snapshot.status())) {
    return snapshot.status();
  }
  if (!changes.ok()) return changes.status();
  if (absl::Status status = changes->PrepareRevert(HasRecord(directory, kRevertingFile));
      !status.ok())
    return absl::FailedPreconditionError(status.message());

  absl::StatusOr<SystemPackages> added = SystemPackages();
  if (HasRecord(directory, kSystemAddedFile)) {
    added = ReadSystemPackages(Join(directory, kSystemAddedFile));
  } else if (HasRecord(directory, kSystemBeforeFile)) {
    added = FindAddedSinceStart(directory);
    if (added.ok() && !added->empty()) {
      return absl::FailedPreconditionError(
          Cat("it was killed before it could record its changes, and ",
              NameSome({std::from_range, *added | std::views::transform(&SystemPackage::name)}),
              " may have been installed by the step or later"));
    }
  }
  absl::StatusOr<Command> command = added.ok() ? PlanRemoval(*added) : added.status();
  if (!command.ok() || options.is_dry_run || !ReadFileState(directory).exists()) return command;

  // Creating an empty file needs no free block.
  close(open(Join(directory, kRevertingFile).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  absl::Status status = RunTools(*command);
  if (status.ok()) status = RevertFiles(*changes, options.backup_root);
  if (!status.ok()) return status;
  DeleteTransaction(directory);
  return command;
}

}  // namespace dlmend

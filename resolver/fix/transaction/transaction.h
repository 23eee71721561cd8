// Runs a package manager so that its effect can be checked and exactly reversed.
//
// A transaction's directory holds, in this order:
//   snapshot, copies/, system-before    while the manager runs
//   changes, replaced/, system-added    once its effect is known
//   reverting                           while it is being undone
// Each record is written atomically, so a kill at any point leaves a state that RevertTransaction
// can read.
#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "resolver/managers/manager.h"

namespace dlmend {

struct TransactionOptions {
  std::string directory;    // is created, in a directory that exists
  std::string backup_root;  // likewise, if a rollback displaces files
  Footprint footprint;
  // The packages that may change. New dependencies of theirs may be added too.
  Strings announced;
  bool is_system = false;
  // Keep the announced changes and restore the rest, where the default is to restore everything.
  bool is_partial_success_kept = false;
};

// Returns "NAME VERSION" for each package that `run_manager` installed. If that fails or changes
// an unannounced package, the change is rolled back and `directory` is deleted. It remains only if
// the rollback fails too.
absl::StatusOr<Strings> RunTransaction(const TransactionOptions& options,
                                       absl::FunctionRef<absl::Status()> run_manager);

struct RevertOptions {
  std::string directory;
  // If it is not empty, the step's own files move below it, and are not deleted.
  std::string backup_root;
  bool is_dry_run = false;
};

// Returns the system manager's commands, if it needs any. FailedPrecondition means that it has
// changed nothing, because something that came later would be lost or broken.
absl::StatusOr<Command> RevertTransaction(const RevertOptions& options);

// Returns a new path below `root`, which is not created.
std::string ChooseBackupDirectory(const std::string& root);

}  // namespace dlmend

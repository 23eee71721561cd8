#pragma once

#include "resolver/fix/store.h"
#include "resolver/managers/manager.h"

namespace dlmend {

// Reverses the step, and removes its rule and its entry. Returns the manager's commands, if it
// takes any. FailedPrecondition means that it has changed nothing.
absl::StatusOr<Command> RevertStep(const Store& store, const FixRule& rule,
                                   bool is_dry_run = false);

struct UndoneStep {
  FixRule rule;
  Command commands;
};
// For `--undo`: this system's newest step, if there is no `id`.
absl::StatusOr<UndoneStep> UndoStep(std::optional<int> id, bool is_dry_run);

}  // namespace dlmend

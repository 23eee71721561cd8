// Undoes a manager's step whose rule has `undo` commands and no entry, as in rule format 1.
#pragma once

#include "resolver/managers/manager.h"
#include "resolver/places/fix_rules.h"

namespace dlmend {

// The commands run in a transaction, whose record is written below `entry`: `uv remove` and
// `pdm remove` also uninstall packages that the step never touched, and those are restored.
// Returns the commands. FailedPrecondition means that it has changed nothing.
absl::StatusOr<Command> RunRecordedUndo(const FixRule& rule, const std::string& entry,
                                        bool is_dry_run);

}  // namespace dlmend

#include "resolver/fix/undo.h"

#include <unistd.h>

#include "resolver/base/text.h"
#include "resolver/fix/recorded_commands.h"
#include "resolver/fix/tools.h"
#include "resolver/fix/transaction/transaction.h"
#include "resolver/render/options.h"

namespace dlmend {
namespace {

absl::StatusOr<Command> RevertPackages(const Store& store, const FixRule& rule, bool is_dry_run) {
  if (rule.system != ThisSystem() &&
      (rule.entry.empty() || std::ranges::contains(rule.targets, "")))
    return absl::UnavailableError(Cat("it changed packages on ", rule.system, "; undo it there"));
  if (rule.entry.empty()) return RunRecordedUndo(rule, store.GetEntryPath(rule.id), is_dry_run);
  if (!FileSystem().IsDirectory(rule.entry))
    return absl::FailedPreconditionError(Cat("its record ", rule.entry, " does not exist"));
  // Another terminal's changes may be among those of a step that was killed.
  return RevertTransaction({.directory = GetTransactionDirectory(rule),
                            .backup_root = rule.is_unfinished ? GetBackupRoot(rule) : "",
                            .is_dry_run = is_dry_run});
}

// Returns a rule that loads a library from the entry of `rule`, or null.
const FixRule* FindDependentRule(const std::vector<FixRule>& rules, const FixRule& rule) {
  const auto is_in_entry = [&](const std::string& path) { return IsBelow(path, rule.entry); };
  for (const FixRule& other : rules) {
    Strings paths = other.directories;
    for (const EnvEdit& edit : other.start_edits) paths.append_range(Split(edit.value, ':'));
    if (other.id != rule.id && !rule.entry.empty() && std::ranges::any_of(paths, is_in_entry))
      return &other;
  }
  return nullptr;
}

absl::StatusOr<FixRule> SelectStep(const Store& store, const std::vector<FixRule>& rules,
                                   std::optional<int> id) {
  const std::string system = ThisSystem();
  const auto selected = std::ranges::find_last_if(
      rules, [&](const FixRule& rule) { return id ? rule.id == *id : rule.system == system; });
  for (const auto& [other_id, file] : store.ListUnreadableRules(rules) | std::views::reverse) {
    if (id ? other_id == *id : selected.empty() || other_id > selected.front().id) {
      return absl::FailedPreconditionError(
          Cat("step ", other_id, " cannot be undone until its rule ", file, " is corrected"));
    }
  }
  if (!selected.empty()) return selected.front();
  return absl::NotFoundError(Cat("you have no step ", id ? Cat(*id) : "to undo on this system",
                                 "; see `dlmend fix --list`",
                                 geteuid() == 0 ? "" : ". Only root can undo root's steps"));
}

}  // namespace

absl::StatusOr<Command> RevertStep(const Store& store, const FixRule& rule, bool is_dry_run) {
  absl::StatusOr<Command> commands =
      rule.owner.empty() ? RevertPackages(store, rule, is_dry_run) : Command();
  if (!commands.ok()) return commands;
  if (absl::Status status = is_dry_run ? absl::OkStatus() : store.Remove(rule); !status.ok())
    return status;
  Say(Cat(is_dry_run ? "would undo" : "undid", " step ", rule.id, ": ", rule.summary));
  return commands;
}

absl::StatusOr<UndoneStep> UndoStep(std::optional<int> id, bool is_dry_run) {
  Store store(Variables::OfThisProcess());
  // With no rule at all, the lock's directory is not created.
  if (!is_dry_run && !store.ListUnreadableRules({}).empty()) {
    if (absl::Status locked = store.Lock(); !locked.ok()) return locked;
  }
  const std::vector<FixRule> rules = store.Rules();
  const absl::StatusOr<FixRule> rule = SelectStep(store, rules, id);
  if (!rule.ok()) return rule.status();
  if (const FixRule* dependent = FindDependentRule(rules, *rule); dependent != nullptr) {
    return absl::FailedPreconditionError(Cat("step ", dependent->id, " uses a library of step ",
                                             rule->id, "; first run `dlmend fix --undo ",
                                             dependent->id, "`"));
  }
  const absl::StatusOr<Command> commands = RevertStep(store, *rule, is_dry_run);
  if (absl::IsFailedPrecondition(commands.status())) {
    const std::string backup = Join(GetTransactionDirectory(*rule), "replaced");
    return absl::FailedPreconditionError(Cat(
        "step ", rule->id, " is not undone, and nothing was changed: ", Message(commands.status()),
        ". ",
        FileSystem().IsDirectory(backup) ? Cat("The files that it replaced are in ", backup, ". ")
                                         : "",
        "To forget the step and keep its files: rm ", ShellWord(rule->file)));
  }
  if (!commands.ok())
    return absl::UnavailableError(Cat("step ", rule->id, ": ", Message(commands.status())));
  for (const Strings& each : is_dry_run ? *commands : Command())
    Say("  " + ShellLine(Command{each}));
  return UndoneStep{*rule, *commands};
}

}  // namespace dlmend

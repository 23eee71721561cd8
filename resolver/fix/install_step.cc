// A change by an environment's or the system's own manager, in a transaction. The transaction
// rolls back any change to another package. To avoid one in the first place, pip and uv get every
// other wheel as a constraint, and the plans of conda and apt are read.
#include "resolver/base/text.h"
#include "resolver/fix/apt_downloads.h"
#include "resolver/fix/conda_transaction.h"
#include "resolver/fix/step.h"
#include "resolver/fix/store.h"
#include "resolver/fix/transaction/inventory.h"
#include "resolver/fix/transaction/system_packages.h"
#include "resolver/fix/transaction/transaction.h"

namespace dlmend {
namespace {

bool IsSystemManager(const Manager& manager) { return manager.scope == Manager::Scope::kSystem; }

// dnf upgrades an installed package if a new one requires that, and an upgrade cannot be undone.
Strings ForbidRpmUpgrades() {
  Strings names;
  for (const SystemPackage& each : ListSystemPackages().value_or(SystemPackages())) {
    if (each.database == "rpm") names.push_back(each.name);
  }
  return names.empty() ? Strings() : Strings{"--setopt=*.excludepkgs=" + absl::StrJoin(names, ",")};
}

class Installation : public Step {
 public:
  Installation(FixRule begun, std::vector<PackageChange> changes)
      : Step(std::move(begun)), changes_(std::move(changes)) {
    for (const auto& [manager, change] : changes_) {
      for (const std::string& each : change.specifications)
        announced_.push_back(GetPackageKey(CondaName(NameIn(each))));
      for (const Package& each : change.replaces) announced_.push_back(GetPackageKey(each.name));
      if (change.verb == Change::kDownload) continue;
      const bool removes = change.verb == Change::kRemove;
      Append(rule.summary, rule.summary.empty() ? "" : "; ",
             removes                           ? "remove "
             : change.verb == Change::kRestore ? "restore "
                                               : "install ",
             absl::StrJoin(removes ? NamesOf(change.replaces) : change.specifications, " "),
             " with ", manager->name, manager->target.empty() ? "" : " in ", manager->target);
    }
  }

  Command Commands() const override {
    Command command;
    for (const auto& [manager, change] : changes_) command.append_range(manager->Argv(change));
    return command;
  }

  absl::StatusOr<std::string> Rehearse() override {
    Strings notes;
    for (const auto& [manager, change] : changes_) {
      for (const Package& each : change.replaces)
        AddOnce(notes, Cat("it replaces ", each.name, " ", each.version));
      const absl::StatusOr<std::string> note =
          IsSystemManager(*manager)  ? RehearseSystem(*manager, change)
          : manager->name == "conda" ? RehearseConda(*manager, change)
                                     : RehearseWheels(*manager, change);
      if (!note.ok()) return note.status();
      if (!note->empty()) AddOnce(notes, *note);
    }
    return absl::StrJoin(notes, "; ");
  }

  bool IsTransaction() const override { return true; }

  absl::Status Apply() override {
    TransactionOptions options{.directory = GetTransactionDirectory(rule),
                               .backup_root = GetBackupRoot(rule),
                               .announced = announced_};
    for (const auto& [manager, change] : changes_) {
      options.footprint.directories.append_range(manager->footprint.directories);
      options.footprint.files.append_range(manager->footprint.files);
      options.is_system |= IsSystemManager(*manager);
      if (IsSystemManager(*manager) && change.verb == Change::kRestore)
        options.footprint.files.append_range(ListDebianFiles(change.specifications));
      AddOnce(rule.targets, manager->target);
    }
    const absl::StatusOr<Strings> installed = RunTransaction(options, [&] {
      absl::Status status;
      for (const auto& [manager, change] : changes_) {
        if (status.ok()) status = RunManager(*manager, change);
      }
      return WasInterrupted() ? absl::CancelledError("it was interrupted") : status;
    });
    rule.packages = installed.value_or(Strings());
    return installed.status();
  }

 private:
  absl::Status RunManager(const Manager& manager, const Change& change) const {
    const ScratchFile pins(FormatPins(manager));
    for (Strings arguments : manager.Argv(change)) {
      if (arguments == manager.refresh) continue;  // the dry run has done that
      if (manager.name == "dnf") arguments.append_range(ForbidRpmUpgrades());
      // A project's tool resolves for other platforms too, and may have to build its own package.
      const bool installs = manager.scope != Manager::Scope::kProject ||
                            (manager.installer != nullptr &&
                             std::ranges::contains(manager.installer->Argv(change), arguments));
      absl::Status status = RunTool(arguments, GetToolOptions(manager, installs ? &pins : nullptr));
      if (!status.ok()) return status;
    }
    return absl::OkStatus();
  }

  // A constraint for every wheel that the step does not announce.
  std::string FormatPins(const Manager& manager) const {
    const std::vector<InstalledPackage> packages = ListPackages(manager.footprint);
    const auto is_wheel = [](const Package& each) { return each.installer == Installer::kPip; };
    std::string pins;
    for (const InstalledPackage& each : packages) {
      const auto has_other_version = [&](const InstalledPackage& other) {
        return is_wheel(other) && other.key == each.key && other.version != each.version;
      };
      if (is_wheel(each) && IsVersion(each.version) &&
          !std::ranges::contains(announced_, each.key) &&
          std::ranges::none_of(packages, has_other_version))
        Append(pins, each.name, "==", each.version, "\n");
    }
    return pins;
  }

  // `pins` may be null.
  static ToolOptions GetToolOptions(const Manager& manager, const ScratchFile* pins) {
    ToolOptions options{.variables = manager.variables, .warning_status = manager.warning_status};
    if (pins == nullptr) return options;
    options.variables.push_back({EnvEdit::kSet, "PIP_ONLY_BINARY", ":all:"});
    options.variables.push_back({EnvEdit::kSet, "UV_NO_BUILD", "1"});
    for (const char* name : {"PIP_CONSTRAINT", "UV_CONSTRAINT"}) {
      const std::string users = Variables::OfThisProcess().Get(name);
      options.variables.push_back({EnvEdit::kSet, name, Cat(Trim(Cat(users, " ", pins->path())))});
    }
    return options;
  }

  absl::StatusOr<std::string> RehearseWheels(const Manager& manager, const Change& change) const {
    const ScratchFile pins(FormatPins(manager));
    absl::Status status = RunTools(manager.DryRun(change), GetToolOptions(manager, &pins));
    if (status.ok()) return std::string();
    if (absl::IsDeadlineExceeded(status)) return status;
    return absl::UnavailableError(
        Cat(manager.name, " finds no wheel of it that leaves the other packages as they are"));
  }

  absl::StatusOr<std::string> RehearseConda(const Manager& manager, const Change& change) const {
    const Command dry_run = manager.DryRun(change);
    if (change.verb == Change::kRestore || dry_run.empty()) return std::string();
    const absl::StatusOr<std::string> output =
        OutputOf(dry_run.front() + Strings{"--json"}, GetToolOptions(manager, nullptr));
    if (!output.ok()) return output.status();
    const CondaTransaction transaction = ParseCondaTransaction(*output);
    for (const std::string& name : transaction.unlinked) {
      if (!std::ranges::contains(announced_, GetPackageKey(name)))
        return absl::UnavailableError(Cat("it would change ", name, " too"));
    }
    return SizeInWords(transaction.linked.size(), transaction.bytes);
  }

  // The lists of packages may have to be fetched first.
  static absl::StatusOr<std::string> RehearseSystem(const Manager& manager, const Change& change) {
    const ToolOptions options = GetToolOptions(manager, nullptr);
    // It fails if one source is dead. The dry run shows whether the others suffice.
    if (!manager.refresh.empty()) {
      absl::Status status = RunTool(manager.refresh, options);
      if (absl::IsDeadlineExceeded(status) || (!status.ok() && WasInterrupted())) return status;
    }
    const Command dry_run = manager.DryRun(change);
    if (manager.name != "apt") {
      absl::Status status = RunTools(dry_run, options);
      return status.ok() ? absl::StatusOr<std::string>("") : status;
    }
    const absl::StatusOr<std::string> output = OutputOf(dry_run.front());
    if (!output.ok()) return output.status();
    size_t packages = 0;
    for (const std::string& line : Split(*output, '\n')) {  // the same in every language
      if (line.starts_with("Remv "))
        return absl::UnavailableError(Cat("it would remove ", Before(After(line, " "), " ")));
      if (!line.starts_with("Inst ")) continue;
      ++packages;
      // Inst NAME [INSTALLED-VERSION] (VERSION ...
      const Strings fields = Split(line, ' ');
      if (fields.size() > 3 && fields[2].starts_with('[') &&
          fields[2] != Cat("[", fields[3].substr(1), "]"))
        return absl::UnavailableError(
            Cat("it would upgrade ", fields[1], ", which cannot be undone"));
    }
    return SizeInWords(
        packages,
        BytesOf(AptDownloads(manager.Argv(change).back()).value_or(std::vector<AptDownload>())));
  }

  const std::vector<PackageChange> changes_;
  Strings announced_;  // the keys of the packages that it may change
};

}  // namespace

StepPointer StepToInstall(FixRule rule, std::vector<PackageChange> changes) {
  return std::make_unique<Installation>(std::move(rule), std::move(changes));
}

}  // namespace dlmend

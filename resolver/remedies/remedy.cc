#include "resolver/remedies/remedy.h"

#include <unistd.h>

#include "resolver/cures/cure_search.h"
#include "resolver/remedies/downloads.h"
#include "resolver/remedies/rule_scope.h"

namespace dlmend {
namespace {

bool IsTheSystems(const PackageChange& change) {
  return change.manager->scope == Manager::Scope::kSystem;
}

// A lock file is shared by a team and by platforms, so a library that one machine lacks is not
// added to it.
bool AddsToProject(const PackageChange& packages) {
  return packages.manager->scope == Manager::Scope::kProject &&
         packages.change.verb == Change::kAdd && packages.change.replaces.empty();
}

bool NeedsUserChoice(const Obstacle& obstacle) {
  return obstacle.kind == Obstacle::kBreaksRequirement ||
         obstacle.kind == Obstacle::kReplacesLocalBuild;
}

class RemedySearch {
 public:
  RemedySearch(Machine& machine, const Failure& failure)
      : machine_(machine),
        failure_(failure),
        plan_(failure.diagnosis.plan),
        options_(failure.diagnosis.cure.options),
        owner_(OwnerFor(machine, failure.requester)),
        records_(plan_.environment.sites + plan_.environment.python_path,
                 plan_.environment.prefixes, machine.fs) {}

  std::vector<Remedy> Run() && {
    if (plan_.reason.kind == Objection::kPrivileged || plan_.reason.kind == Objection::kLimit)
      return {};
    AddFromEnvironment(Route::kEnvironment);
    AddNewerRuntime();
    if (plan_.result == Result::kNeedsRestart && plan_.fix.edits_suffice) AddStart(plan_.fix.edits);
    for (const Option& option : options_) AddRulesOf(option);
    AddCopies();
    AddFromSystem();
    AddDownloads();
    // These take away something that the user has chosen.
    AddFromEnvironment(Route::kOtherPackage);
    for (Remedy& remedy : remedies_) {
      if (!remedy.rule.owner.empty() && !failure_.is_only_an_offer)
        RecordFailedFiles(machine_, failure_, remedy.rule);
    }
    return std::move(remedies_);
  }

 private:
  Strings Missing() const {
    Strings names;
    for (const Finding& finding : plan_.findings) {
      if (finding.chosen.empty() && IsBareName(finding.name)) AddOnce(names, finding.name);
    }
    return names;
  }

  // Such a package's requirements are a stranger's word.
  bool AsksForAnOutsider() {
    Strings files = {plan_.request, plan_.caller};
    for (const Finding& finding : plan_.findings) files.push_back(finding.needed_by);
    return std::ranges::any_of(files, [&](const std::string& file) {
      const Package* wheel = IsAbsolute(file) ? records_.OwnerOf(file) : nullptr;
      return wheel != nullptr && wheel->installer == Installer::kPip &&
             !records_.IsFromAnIndex(*wheel);
    });
  }

  void AddFromEnvironment(Route route) {
    for (const Option& option : options_) {
      if (option.route != route || !(failure_.is_the_cause || plan_.library_exists)) continue;
      // A guess at a release of what is installed names nothing new.
      const auto is_installed = [&](const std::string& name) {
        return std::ranges::contains(records_.all(), CondaName(name), &Package::name);
      };
      std::vector<PackageChange> changes;
      bool is_safe = std::ranges::all_of(option.obstacles, [](const Obstacle& each) {
        return each.kind == Obstacle::kNoRoot || each.kind == Obstacle::kLosesFeatures ||
               NeedsUserChoice(each);
      });
      for (const Action& action : option.actions) {
        const auto* packages = std::get_if<PackageChange>(&action);
        if (packages == nullptr || IsTheSystems(*packages)) continue;
        const Change& change = packages->change;
        is_safe &= change.verb != Change::kBuild &&
                   (option.basis != Basis::kGuess ||
                    std::ranges::all_of(NamesIn(change.specifications), is_installed));
        changes.push_back(*packages);
        changes.back().change.asks_first = false;
      }
      if (!is_safe || changes.empty()) continue;
      const bool is_a_choice = (option.basis == Basis::kRecord && AsksForAnOutsider()) ||
                               std::ranges::any_of(option.obstacles, NeedsUserChoice);
      if (!std::ranges::all_of(changes, AddsToProject))
        remedies_.push_back({.work = std::move(changes), .is_a_choice = is_a_choice});
      else if (!is_a_choice)
        project_changes_ = std::move(changes);
    }
  }

  void AddFromSystem() {
    for (const Option& option : options_) {
      if (option.route != Route::kSystem || !failure_.is_the_cause || geteuid() != 0) continue;
      // Guesses come last, and are for the store.
      const auto first = std::ranges::find_if(option.actions, [](const Action& each) {
        return std::holds_alternative<PackageChange>(each) &&
               IsTheSystems(std::get<PackageChange>(each));
      });
      if (first != option.actions.end() && option.basis != Basis::kGuess)
        remedies_.push_back({std::vector{std::get<PackageChange>(*first)}});
    }
  }

  void AddDownloads() {
    std::vector<Download> downloads = DownloadsFor(machine_, failure_.diagnosis, project_changes_);
    if (downloads.empty() || owner_.empty()) return;
    FixRule rule{.owner = owner_, .stands_in_for = Missing()};
    for (const std::string& name : Missing()) {
      // A name without a version does not say which file the program goes on to open.
      const LibraryName parts(name);
      const bool is_any_version = plan_.is_lookup || name.ends_with(".so");
      rule.names.push_back(is_any_version ? EscapePattern(parts.stem) + "*" : EscapePattern(name));
    }
    std::vector<FixRule::Runtime> runtimes;
    for (const Finding& finding : plan_.findings) {
      if (finding.chosen.empty())
        runtimes.append_range(FindMissingRuntimeVersions(machine_, finding));
    }
    AddRuntimes(machine_, failure_, std::move(runtimes), rule);
    for (Download& download : downloads)
      remedies_.push_back(
          {std::move(download), rule, RequiresUserChoice(failure_.diagnosis), project_changes_});
  }

  // A preload would do the same for one script, but would not keep a static runtime out.
  void AddNewerRuntime() {
    for (const Finding& finding : plan_.findings) {
      if (finding.fault != Fault::kOldCopyLoaded || Basename(finding.chosen) != finding.name)
        continue;
      std::vector<FixRule::Runtime> runtimes = FindMissingRuntimeVersions(machine_, finding);
      if (runtimes.empty()) continue;
      needs_newer_runtime_ = true;
      FixRule rule{.owner = owner_, .directories = {Cat(Dirname(finding.chosen))}};
      if (plan_.reason.kind != Objection::kStaticRuntime &&
          AddRuntimes(machine_, failure_, std::move(runtimes), rule))
        remedies_.push_back({{}, std::move(rule)});
    }
  }

  // A preload can harm any other script.
  void AddStart(const std::vector<EnvEdit>& edits) {
    FixRule rule{.start_edits = edits};
    if (!edits.empty() && !needs_newer_runtime_ && LimitToScript(machine_, failure_, rule))
      remedies_.push_back({{}, std::move(rule)});
  }

  void AddDirectories(Strings names, Strings directories, bool is_a_choice) {
    if (owner_.empty()) return;
    for (std::string& name : names) name = Cat(EscapePattern(name), plan_.is_lookup ? "*" : "");
    remedies_.push_back(
        {{},
         {.owner = owner_, .names = std::move(names), .directories = std::move(directories)},
         is_a_choice});
  }

  void AddRulesOf(const Option& option) {
    for (const Action& action : option.actions) {
      const auto* edit = std::get_if<EnvEdit>(&action);
      if (const auto* link = std::get_if<NewLink>(&action)) {
        if (!owner_.empty()) {
          remedies_.push_back({*link,
                               {.owner = owner_, .names = {EscapePattern(Basename(link->path))}},
                               option.basis == Basis::kGuess});
        }
        return;
      }
      if (edit != nullptr && edit->variable == kPreloadVariable) AddStart({*edit});
      if (edit != nullptr && edit->variable == "DLMEND_PATH" && option.basis != Basis::kGuess)
        AddDirectories(Missing(), {edit->value}, /*is_a_choice=*/false);
    }
  }

  // Copies that fit, and that only the user could vouch for. A cache gets cleaned.
  void AddCopies() {
    for (const Finding& finding : plan_.findings) {
      std::vector<const Copy*> copies;
      for (const Copy& copy : finding.copies) {
        const Objection::Kind kind = copy.objection.kind;
        if (finding.chosen.empty() && copy.origin.kind != Origin::kPackageCache &&
            (kind == Objection::kFarAway || kind == Objection::kRival ||
             kind == Objection::kNotItsTree))
          copies.push_back(&copy);
      }
      const auto bytes = [&](const Copy* copy) {
        return machine_.files.Open(copy->path).mapping.bytes();
      };
      const bool is_a_choice = std::ranges::any_of(copies, [&](const Copy* copy) {
        return copy->objection.kind != Objection::kFarAway || bytes(copy) != bytes(copies.front());
      });
      for (const Copy* copy : copies) {
        // What else is missing comes from there too, where it has it.
        const std::string directory(Dirname(copy->path));
        Strings names = Missing();
        std::erase_if(names, [&](const std::string& name) {
          return !machine_.fs.IsFile(Join(directory, name));
        });
        AddDirectories(std::move(names), {directory}, is_a_choice);
        if (!is_a_choice) break;
      }
      if (!copies.empty()) return;
    }
  }

  Machine& machine_;
  const Failure& failure_;
  const Plan& plan_;
  const std::vector<Option>& options_;
  const std::string owner_;
  PackageRecords records_;
  std::vector<Remedy> remedies_;
  bool needs_newer_runtime_ = false;
  std::vector<PackageChange> project_changes_;
};

}  // namespace

std::string OwnerFor(Machine& machine, const Requester& requester) {
  FileSystem& fs = machine.fs;
  for (const std::string& path : Strings{requester.file} + requester.invoked_as) {
    std::string environment = path.empty() ? "" : FindEnvironmentOfFile(path, fs);
    if (!environment.empty()) return environment;
  }
  // A plug-in that exists is narrower than its host, which may be the system's Python.
  const bool by_file = fs.IsFile(requester.file) || requester.invoked_as.empty();
  return by_file && requester.file.empty()
             ? ""
             : fs.Real(by_file ? requester.file : requester.invoked_as.front());
}

std::vector<Remedy> RemediesFor(Machine& machine, const Failure& failure) {
  return RemedySearch(machine, failure).Run();
}

}  // namespace dlmend

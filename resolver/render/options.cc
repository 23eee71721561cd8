#include "resolver/render/options.h"

#include "resolver/base/text.h"
#include "resolver/render/messages.h"
#include "resolver/render/modules.h"

namespace dlmend {
namespace {

std::string ShellLineOf(const Action& action) {
  if (const auto* edit = std::get_if<EnvEdit>(&action)) return ShellCommand(*edit);
  const auto* packages = std::get_if<PackageChange>(&action);
  if (packages != nullptr && !packages->manager->refresh.empty()) {
    const Command command = ArgvOf(action);
    return Cat(ShellLine(Command{command.front()}), "; ", ShellLine(Command{command.back()}));
  }
  const auto* modules = std::get_if<ModuleChange>(&action);
  if (modules == nullptr) return ShellLine(ArgvOf(action));
  const auto& [unload, load] = *modules;
  return Cat(unload.empty() ? "" : Cat("module unload ", ShellWord(unload), " && "),
             ModuleCommand({.modules = load.names,
                            .module_path =
                                load.module_path.empty() ? Strings() : Strings{load.module_path}}));
}

std::string RemovalsOf(const Option& option) {
  Strings titles;
  for (const Package& each : option.Removals()) titles.push_back(Cat(each.name, " ", each.version));
  return NameSome(titles);
}

// What stands before the command of an option that is not the best.
std::string LeadOf(const Option& option, bool is_first) {
  const std::string_view start = is_first ? "" : "or ";
  const auto blocking = std::ranges::find_if(option.obstacles, &Obstacle::blocks);
  if (blocking != option.obstacles.end()) {
    switch (blocking->kind) {
      case Obstacle::kNoProgram:
        return Cat(start, "install ", blocking->subject, ", which is not here, and run");
      case Obstacle::kNoRoot:
        return Cat(start, "ask an administrator to run");
      case Obstacle::kReadOnly:
        return Cat(start, "ask the owner of ", blocking->subject, " to run");
      default:
        return Cat(start, "change ", blocking->subject,
                   " itself, if nothing else depends on this release");
    }
  }
  if (option.route == Route::kSystem) return "or, from the system";
  if (option.route == Route::kSource) return "or build it here, if the index has its source";
  return option.Removals().empty() ? "or" : Cat("or, in place of ", RemovalsOf(option));
}

}  // namespace

std::string ShellLine(const Command& command) {
  Strings steps;
  for (Strings words : command) {
    for (std::string& word : words) word = ShellWord(word);
    steps.push_back(absl::StrJoin(words, " "));
  }
  return absl::StrJoin(steps, " && ");
}

std::string ShellLine(const Option& option) {
  Strings steps;
  for (const Action& action : option.actions) steps.push_back(ShellLineOf(action));
  return absl::StrJoin(steps, " && ");
}

Strings NamesOf(const std::set<size_t>& findings, const Plan& plan) {
  Strings names;
  for (const size_t index : findings) names.push_back(plan.findings[index].name);
  return names;
}

Strings CaveatsOf(const Option& option, const Plan& plan) {
  Strings caveats;
  if (!option.Removals().empty()) caveats.push_back("the command replaces " + RemovalsOf(option));
  if (!option.leaves.empty())
    caveats.push_back("the command does nothing about " + NameSome(NamesOf(option.leaves, plan)));
  for (const auto& [kind, subject, other] : option.obstacles) {
    if (kind == Obstacle::kChangesPinned)
      caveats.push_back(Cat(subject, " requires ", other,
                            ", so conda will change or remove it: read its plan first"));
    if (kind == Obstacle::kOtherIndex)
      caveats.push_back(Cat("the command needs the --index-url that ", subject, " came from"));
    if (kind == Obstacle::kLosesFeatures)
      caveats.push_back(Cat("the replacement may lack features of ", subject));
    if (kind == Obstacle::kBreaksRequirement)
      caveats.push_back(Cat(subject, " requires ", other, ", so `pip check` will fail"));
    if (kind == Obstacle::kReplacesLocalBuild)
      caveats.push_back(Cat(subject, " was installed from a local file or a URL; no index has it"));
    if (kind == Obstacle::kFromSource)
      caveats.emplace_back(
          "the command builds from source, if the index has that, and needs a compiler");
  }
  return caveats;
}

Strings OtherOptions(const Cure& cure, const Plan& plan) {
  const Option* best = cure.best();
  Strings lines;
  for (const Option& option : cure.options) {
    if (&option == best || (best != nullptr && option.leaves.size() > best->leaves.size()))
      continue;
    lines.push_back(Cat(LeadOf(option, best == nullptr && lines.empty()),
                        option.leaves.empty() ? ""
                                              : Cat(" (it does nothing about ",
                                                    NameSome(NamesOf(option.leaves, plan)), ")"),
                        ": ", ShellLine(option)));
  }
  return lines;
}

}  // namespace dlmend

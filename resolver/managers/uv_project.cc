// `uv run` restores what is locked, so a change lasts only if the lock file has it. A damaged
// package is left to `uv pip`.
#include <algorithm>

#include "resolver/managers/python_project.h"

namespace dlmend {
namespace {

class UvProject : public PythonProject {
 public:
  UvProject(const std::string& project, const PythonSite& site, Machine& machine)
      : PythonProject("uv project", "uv", project, site, machine) {}

  bool Offers(const Change& change) const override {
    // `uv remove` acts on one list, and `uv add` would drop a marker.
    const auto is_listed = [&](const Package& old) { return IsPlainDependency(old.name); };
    return change.verb <= Change::kUpgrade ||
           (change.verb == Change::kExchange && std::ranges::all_of(change.replaces, is_listed));
  }

  Command Argv(const Change& change) const override {
    const bool upgrades = change.verb == Change::kUpgrade;
    Command command = {Call("add", (upgrades ? Each("--upgrade-package", change) : Strings()) +
                                       RestrictToLinux(change))};
    if (change.verb == Change::kExchange) {
      command.push_back(Call("remove", NamesOf(change.replaces)));
      for (const Package& old : change.replaces) {
        const std::optional<Requirement> listed = FindListedRequirement(old.name);
        if (listed && IsNewToProject(change))
          command.push_back(Call("add", {listed->Text() + "; sys_platform != \"linux\""}));
      }
    }
    command.append_range(installer->Argv(change));
    return command;
  }

 private:
  Strings Call(const std::string& verb, const Strings& arguments) const {
    return Strings{"uv", verb, "--project", target, "--no-sync"} + arguments;
  }

  static Strings Each(const std::string& flag, const Change& change) {
    Strings arguments;
    for (const std::string& each : NamesIn(change.specifications))
      arguments.insert(arguments.end(), {flag, each});
    return arguments;
  }
};

}  // namespace

ManagerPointer FindUvProject(const PythonSite& site, Machine& machine) {
  const std::string elsewhere = EscapePattern(machine.variables.Get("UV_PROJECT_ENVIRONMENT"));
  const std::string project = ProjectOf(site, "uv.lock", elsewhere, machine);
  return project.empty() ? nullptr : std::make_shared<UvProject>(project, site, machine);
}

}  // namespace dlmend

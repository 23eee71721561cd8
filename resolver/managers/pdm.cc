#include "resolver/managers/python_project.h"

namespace dlmend {
namespace {

// Its environments have no pip, so another Python's serves, or uv. With neither, it syncs.
class Pdm : public PythonProject {
 public:
  Pdm(const std::string& project, const PythonSite& site, Machine& machine)
      : PythonProject("PDM", "pdm", project, site, machine) {
    variables.push_back({EnvEdit::kSet, "PDM_PYTHON", site.python});
  }

  bool Offers(const Change& change) const override {
    return change.verb == Change::kAdd || (change.verb == Change::kRestore && HasInstaller());
  }

  Command Argv(const Change& change) const override {
    // `pdm sync --reinstall` would overwrite every package.
    if (change.verb == Change::kRestore) return installer->Argv(change);
    Command command = {Strings{"pdm", "add", "-p", target} + RestrictToLinux(change)};
    if (!HasInstaller()) return command;
    command.front().emplace_back("--no-sync");
    command.append_range(installer->Argv(change));
    return command;
  }

  Command DryRun(const Change& change) const override {
    return HasInstaller() ? installer->DryRun(change)
                          : Command{Argv(change).front() + Strings{"--dry-run"}};
  }
};

}  // namespace

ManagerPointer FindPdm(const PythonSite& site, Machine& machine) {
  const std::string project = ProjectOf(site, "pdm.lock", "*/pdm/venvs/*", machine);
  return project.empty() ? nullptr : std::make_shared<Pdm>(project, site, machine);
}

}  // namespace dlmend

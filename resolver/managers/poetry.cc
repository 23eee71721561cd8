#include "resolver/managers/python_project.h"

namespace dlmend {
namespace {

class Poetry : public PythonProject {
 public:
  Poetry(const std::string& project, const PythonSite& site, Machine& machine)
      : PythonProject("Poetry", "poetry", project, site, machine), prefix_(site.prefix) {}

  bool Offers(const Change& change) const override { return change.verb == Change::kAdd; }

  Command Argv(const Change& change) const override {
    const Strings add = Strings{"poetry", "-C", target, "add"} +
                        (IsNewToProject(change) ? Strings{"--platform", "linux"} : Strings()) +
                        change.specifications;
    if (!HasInstaller()) return {Strings{"env", "VIRTUAL_ENV=" + prefix_} + add};
    Command command = {add + Strings{"--lock"}};
    command.append_range(installer->Argv(change));
    return command;
  }

  Command DryRun(const Change& change) const override {
    return {Argv(change).front() + Strings{"--dry-run"}};
  }

 private:
  const std::string prefix_;
};

}  // namespace

ManagerPointer FindPoetry(const PythonSite& site, Machine& machine) {
  const std::string project = ProjectOf(site, "poetry.lock", "*/pypoetry/virtualenvs/*", machine);
  return project.empty() ? nullptr : std::make_shared<Poetry>(project, site, machine);
}

}  // namespace dlmend

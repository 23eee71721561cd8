// dnf, and those that take its arguments: yum, microdnf and tdnf.
#include "resolver/managers/manager.h"

namespace dlmend {
namespace {

class Dnf : public Manager {
 public:
  Dnf(const Strings& install, const SystemFacts& system, Machine& machine)
      : Manager(install.front(), Scope::kSystem, ""), install_(install) {
    NeedRoot(machine);
    if (!system.refresh.empty()) refresh = AsRoot(Split(system.refresh, ' '));
  }

  bool Offers(const Change& change) const override { return change.verb == Change::kAdd; }

  Command Argv(const Change& change) const override {
    const Strings install = AsRoot(install_ + change.specifications);
    return refresh.empty() ? Command{install} : Command{refresh, install};
  }

  // `install --assumeno` fails whether or not there is such a package, and `tsflags=test` downloads
  // it and imports signing keys. microdnf has no `provides`.
  Command DryRun(const Change& change) const override {
    Command command;
    for (const std::string& each : change.specifications) {
      if (name != "microdnf") command.push_back({name, "provides", each});
    }
    return command;
  }

 private:
  const Strings install_;
};

}  // namespace

ManagerPointer FindDnf(const Strings& install, const SystemFacts& system, Machine& machine) {
  return std::make_shared<Dnf>(install, system, machine);
}

}  // namespace dlmend

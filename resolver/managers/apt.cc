#include "resolver/managers/manager.h"

namespace dlmend {
namespace {

class Apt : public Manager {
 public:
  Apt(Strings install, const SystemFacts& system, Machine& machine)
      : Manager("apt", Scope::kSystem, ""), install_(std::move(install)) {
    NeedRoot(machine);
    if (!system.refresh.empty()) refresh = AsRoot(Split(system.refresh, ' '));
    variables = {{EnvEdit::kSet, "DEBIAN_FRONTEND", "noninteractive"}};
  }

  bool Offers(const Change& change) const override {
    return change.verb == Change::kAdd || change.verb == Change::kRestore;
  }

  // An image has no lists of packages.
  Command Argv(const Change& change) const override {
    if (refresh.empty()) return {AsRoot(Install(change))};
    return {refresh, AsRoot(Install(change))};
  }

  Command DryRun(const Change& change) const override {
    return {Install(change) + Strings{"--simulate"}};
  }

 private:
  Strings Install(const Change& change) const {
    return install_ + (change.verb == Change::kRestore ? Strings{"--reinstall"} : Strings()) +
           change.specifications;
  }

  const Strings install_;
};

}  // namespace

ManagerPointer FindApt(const Strings& install, const SystemFacts& system, Machine& machine) {
  return system.debian_release.empty() ? nullptr : std::make_shared<Apt>(install, system, machine);
}

}  // namespace dlmend

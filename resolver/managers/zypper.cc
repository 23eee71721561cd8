#include <algorithm>

#include "resolver/managers/manager.h"

namespace dlmend {
namespace {

class Zypper : public Manager {
 public:
  Zypper(Strings install, Machine& machine)
      : Manager("zypper", Scope::kSystem, ""), install_(std::move(install)) {
    NeedRoot(machine);
    warning_status = 106;  // it skipped a repository
  }

  // Unlike dnf, it does not find the package of a path.
  bool Offers(const Change& change) const override {
    return change.verb == Change::kAdd && std::ranges::none_of(change.specifications, IsAbsolute);
  }

  Command Argv(const Change& change) const override {
    return {AsRoot(install_ + change.specifications)};
  }

  Command DryRun(const Change& change) const override {
    return {AsRoot(install_ + Strings{"--dry-run"} + change.specifications)};
  }

 private:
  const Strings install_;
};

}  // namespace

ManagerPointer FindZypper(const Strings& install, const SystemFacts& /*system*/, Machine& machine) {
  return install.front() == "zypper" ? std::make_shared<Zypper>(install, machine) : nullptr;
}

}  // namespace dlmend

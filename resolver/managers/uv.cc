#include "resolver/launch/program.h"
#include "resolver/managers/wheel_installer.h"
#include "resolver/places/install_records.h"

namespace dlmend {
namespace {

class Uv : public WheelInstaller {
 public:
  Uv(const PythonSite& site, Machine& machine) : WheelInstaller("uv", site) {
    NeedProgram("uv", machine);
  }

  // The environment's files may be hard links into the cache, which then shares the damage.
  Command Argv(const Change& change) const override {
    Command command = WheelInstaller::Argv(change);
    if (change.verb == Change::kRestore) command.front().emplace_back("--no-cache");
    return command;
  }

  Command DryRun(const Change& change) const override {
    if (change.verb == Change::kRemove || change.verb == Change::kBuild) return {};
    return {Call("install", Strings{"--dry-run", "--only-binary", ":all:"} + Arguments(change))};
  }

 private:
  Strings Call(const std::string& verb, const Strings& arguments) const override {
    return Strings{"uv", "pip", verb} + arguments + Strings{"--python", site_.python};
  }

  // Its --upgrade would upgrade their dependencies too.
  Strings Upgrading(const Strings& specifications) const override {
    Strings arguments;
    for (const std::string& each : NamesIn(specifications))
      arguments.insert(arguments.end(), {"--upgrade-package", each});
    return arguments + specifications;
  }

  // It has no command that only downloads. The first step fills its cache.
  Command Exchange(const Change& change) const override {
    return {Call("install", Strings{"--no-deps"} + change.specifications),
            Call("uninstall", NamesOf(change.replaces)), Call("install", Arguments(change))};
  }
};

}  // namespace

ManagerPointer FindUv(const PythonSite& site, Machine& machine) {
  if (site.has_pip || !IsEnvironmentPrefix(site.prefix, machine.fs)) return nullptr;
  const bool is_its_own = !ReadRecordValue(Join(site.prefix, "pyvenv.cfg"), "uv").empty();
  if (!is_its_own && FindOnPath("uv", machine.variables, machine.fs).empty()) return nullptr;
  return std::make_shared<Uv>(site, machine);
}

}  // namespace dlmend

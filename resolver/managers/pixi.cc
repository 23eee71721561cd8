// pixi's environments look like conda's, but are changed only through their manifest.
#include "resolver/base/host.h"
#include "resolver/managers/wheel_installer.h"
#include "resolver/places/install_records.h"

namespace dlmend {
namespace {

class Pixi : public Manager {
 public:
  Pixi(const std::string& manifest, const std::string& prefix, Installer kind, Machine& machine)
      : Manager("pixi", Scope::kProject, manifest), prefix_(prefix) {
    NeedProgram("pixi", machine);
    NeedToWrite(manifest);
    package_format = kind;
    footprint = {{prefix}, {manifest, Join(Dirname(manifest), "pixi.lock")}};
  }

  bool Offers(const Change& change) const override { return change.verb <= Change::kRestore; }

  Command Argv(const Change& change) const override {
    const Strings environment = {"-e", Cat(Basename(prefix_))};
    if (change.verb == Change::kRestore) {  // its cache shares the damage, as conda's does
      const std::string cache = Join(Dirname(prefix_), kStagingFolder);
      return {Strings{"env", Cat("PIXI_CACHE_DIR=", cache)} +
                  Call("reinstall", environment + NamesOf(change.replaces)),
              {"rm", "-r", cache}};
    }
    // The workspace's other platforms may have no such package.
    const Strings platform = {"--platform",
                              kHostMachine == EM_X86_64 ? "linux-64" : "linux-aarch64"};
    Command command = {
        change.verb == Change::kUpgrade
            ? Call("update", platform + NamesIn(change.specifications))
            : Call("add", (package_format == Installer::kPip ? Strings{"--pypi"} : Strings()) +
                              platform + change.specifications)};
    if (Basename(prefix_) != "default") command.push_back(Call("install", environment));
    return command;
  }

  // `pixi add` has none, so this shows only that each conda package exists.
  Command DryRun(const Change& change) const override {
    if (change.verb != Change::kAdd || package_format == Installer::kPip)
      return {Call("update", {"--dry-run"})};
    Command command;
    for (const std::string& each : change.specifications) command.push_back(Call("search", {each}));
    return command;
  }

 private:
  Strings Call(const std::string& verb, const Strings& arguments) const {
    return Strings{"pixi", verb, "--manifest-path", target} + arguments;
  }

  const std::string prefix_;
};

}  // namespace

ManagerPointer FindPixi(const std::string& prefix, Installer installer, Machine& machine) {
  const std::string manifest = ReadRecordValue(Join(prefix, "conda-meta/pixi"), "manifest_path");
  if (!IsAbsolute(manifest) || !machine.fs.IsFile(manifest)) return nullptr;
  return std::make_shared<Pixi>(manifest, prefix, installer, machine);
}

}  // namespace dlmend

#include "resolver/managers/wheel_installer.h"

namespace dlmend {
namespace {

class Pip : public WheelInstaller {
 public:
  Pip(const PythonSite& site, Machine& machine) : WheelInstaller("pip", site) {
    FileSystem& fs = machine.fs;
    if (!site.has_pip && site.pip_python.empty())
      obstacles.push_back({Obstacle::kNoProgram, "pip"});
    is_externally_managed_ =
        !site.is_target && !IsEnvironmentPrefix(site.prefix, fs) &&
        fs.IsFile(Cat(site.prefix, "/lib/", Basename(fs.Real(site.python)), "/EXTERNALLY-MANAGED"));
  }

  // Even a dry run would run the code of a source release.
  Command DryRun(const Change& change) const override {
    const bool has_dry_run = site_.pip_version.empty() || !IsNewer("22.2", site_.pip_version);
    if (!has_dry_run || change.verb == Change::kRemove || change.verb == Change::kBuild) return {};
    return {Call("install", Strings{"--dry-run", "--only-binary", ":all:"} + Arguments(change))};
  }

 private:
  Strings Call(const std::string& verb, const Strings& arguments) const override {
    Strings call = site_.pip_python.empty()
                       ? Strings{site_.python, "-m", "pip", verb}
                       : Strings{site_.pip_python, "-m", "pip", "--python", site_.python, verb};
    if (verb == "uninstall") call.emplace_back("-y");
    call.append_range(arguments);
    if (is_externally_managed_ && verb != "download") call.emplace_back("--break-system-packages");
    return call;
  }

  Strings Upgrading(const Strings& specifications) const override {
    return Strings{"--upgrade"} + specifications;
  }

  Command Exchange(const Change& change) const override {
    const std::string staging = Join(site_.folder, kStagingFolder);
    return {Call("download", Strings{"--no-deps", "-d", staging} + change.specifications),
            Call("uninstall", NamesOf(change.replaces)),
            Call("install", Strings{"--no-index", "-f", staging} + Arguments(change)),
            {"rm", "-r", staging}};
  }

  bool is_externally_managed_ = false;  // PEP 668
};

}  // namespace

ManagerPointer FindPip(const PythonSite& site, Machine& machine) {
  return std::make_shared<Pip>(site, machine);
}

}  // namespace dlmend

#include "resolver/managers/wheel_installer.h"

namespace dlmend {

WheelInstaller::WheelInstaller(std::string its_name, PythonSite site)
    : Manager(std::move(its_name), Scope::kEnvironment, site.folder), site_(std::move(site)) {
  NeedToWrite(site_.folder);
  footprint.directories = Strings{site_.folder} + site_.other_writable_sites;
  for (const char* variable : {"PIP_TARGET", "PIP_PREFIX", "PIP_ROOT"})
    variables.push_back({EnvEdit::kSet, variable, ""});
  // Outside a venv, pip would uninstall an older release from wherever it can import it.
  variables.push_back(site_.is_venv || site_.is_target ? EnvEdit{EnvEdit::kSet, "PIP_USER", "0"}
                                                       : EnvEdit{EnvEdit::kSet, "PYTHONPATH", ""});
}

bool WheelInstaller::Offers(const Change& change) const {
  // Nothing can be uninstalled from a --target folder.
  return change.verb != Change::kDownload && !(site_.is_target && change.verb == Change::kRemove);
}

Strings WheelInstaller::Arguments(const Change& change) const {
  switch (change.verb) {
    case Change::kUpgrade:
      return Upgrading(change.specifications);
    case Change::kRestore:
    case Change::kExchange:
      return Strings{"--force-reinstall", "--no-deps"} + change.specifications;
    case Change::kBuild:
      return Strings{"--force-reinstall", "--no-deps", "--no-cache-dir"} +
             (change.is_alone ? Strings{"--no-build-isolation"} : Strings()) +
             Strings{"--no-binary", Cat(NameIn(change.specifications.front()))} +
             change.specifications;
    default:
      return (change.is_alone ? Strings{"--no-deps"} : Strings()) + change.specifications;
  }
}

Strings WheelInstaller::Unpack(const Strings& specifications, const std::string& folder) const {
  return Call("install",
              Strings{"--no-deps", "--only-binary", ":all:", "--target", folder} + specifications);
}

Command WheelInstaller::Argv(const Change& change) const {
  if (change.verb == Change::kRemove) return {Call("uninstall", NamesOf(change.replaces))};
  if (!site_.is_target)
    return change.verb == Change::kExchange ? Exchange(change)
                                            : Command{Call("install", Arguments(change))};
  // Given the folder itself, pip deletes each top folder that it writes, and wheels share those.
  const std::string staging = Join(site_.folder, kStagingFolder);
  Strings arguments = Arguments(change);
  AddOnce(arguments, "--no-deps");
  Command command = {Call("install", arguments + Strings{"--target", staging})};
  for (const Package& old : change.replaces) command.push_back({"rm", "-r", old.record});
  command.push_back({"cp", "-R", "--remove-destination", Join(staging, "."), site_.folder});
  command.push_back({"rm", "-r", staging});
  return command;
}

}  // namespace dlmend

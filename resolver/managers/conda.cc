// conda, mamba and micromamba.
#include <algorithm>

#include "resolver/launch/program.h"
#include "resolver/managers/wheel_installer.h"

namespace dlmend {
namespace {

class Conda : public Manager {
 public:
  Conda(const std::string& prefix, Machine& machine)
      : Manager("conda", Scope::kEnvironment, prefix),
        program_(CondaProgramFor(machine.fs.Real(prefix), machine)) {
    NeedProgram(program_, machine);
    NeedToWrite(Join(prefix, "conda-meta"));
    package_format = Installer::kConda;
    footprint.directories = {prefix};
    // By default conda also updates itself, OpenSSL and the CA certificates.
    variables = {{EnvEdit::kSet, "CONDA_AGGRESSIVE_UPDATE_PACKAGES", ""},
                 {EnvEdit::kSet, "CONDA_AUTO_UPDATE_CONDA", "false"}};
    // The mambas' --force-reinstall removes a package before it has it, and often gives up there.
    // But one that lies in the environment might not outlive a removal.
    const std::string path = machine.fs.Real(FindOnPath(program_, machine.variables, machine.fs));
    removes_first_ = Basename(program_) != "conda" && !IsBelow(path, machine.fs.Real(prefix));
  }

  bool Offers(const Change& change) const override {
    return change.verb <= Change::kRestore || change.verb == Change::kDownload;
  }

  Command Argv(const Change& change) const override {
    return change.verb == Change::kRestore ? Restore(change) : Command{Solve(change)};
  }

  Command DryRun(const Change& change) const override {
    Change solved = change;
    if (solved.verb != Change::kUpgrade) solved.verb = Change::kAdd;
    solved.asks_first = false;
    return {Solve(solved) + Strings{"--dry-run"}};
  }

 private:
  Strings Solve(const Change& change) const {
    Strings call = {program_, change.verb == Change::kUpgrade ? "update" : "install", "-y", "-p",
                    target};
    if (change.asks_first) std::erase(call, "-y");
    // Else it reads `defaults` too, which fails until the user has accepted Anaconda's terms.
    if (!change.channels.empty()) call.emplace_back("--override-channels");
    for (const std::string& channel : change.channels) call.insert(call.end(), {"-c", channel});
    if (change.verb == Change::kRestore) call.emplace_back("--force-reinstall");
    if (change.verb == Change::kDownload) call.emplace_back("--download-only");
    return call + change.specifications;
  }

  // An environment's files are hard links into the cache, so that shares the damage. A cache of its
  // own has sound ones.
  Command Restore(const Change& change) const {
    const std::string cache = Join(target, kStagingFolder);
    const Strings in_fresh_cache = {"env", Cat("CONDA_PKGS_DIRS=", cache)};
    const Strings clean_up = {"rm", "-r", cache};
    if (!removes_first_ || change.url.empty()) return {in_fresh_cache + Solve(change), clean_up};
    const Strings download = {program_,           "create",          "-y",      "-p",
                              Join(cache, "env"), "--download-only", change.url};
    const Strings install = {program_, "install", "-y", "--offline", "-p", target, change.url};
    return {in_fresh_cache + download,
            Strings{program_, "remove", "-y", "--force", "-p", target} + NamesOf(change.replaces),
            in_fresh_cache + install, clean_up};
  }

  const std::string program_;
  bool removes_first_ = false;
};

}  // namespace

// One that lies in the environment may need the very library that has failed.
std::string CondaProgramFor(const std::string& prefix, Machine& machine) {
  std::string inside;
  for (const std::string& each :
       Strings{machine.variables.Get("CONDA_EXE"), machine.variables.Get("MAMBA_EXE"), "conda",
               "mamba", "micromamba"}) {
    const std::string path = each.empty() ? "" : FindOnPath(each, machine.variables, machine.fs);
    if (path.empty() || !machine.fs.IsFile(path)) continue;
    if (inside.empty() || each == "conda") inside = each;
    if (!IsBelow(machine.fs.Real(path), prefix)) return each;
  }
  return inside.empty() ? "conda" : inside;
}

ManagerPointer FindConda(const std::string& prefix, Machine& machine) {
  return std::make_shared<Conda>(prefix, machine);
}

}  // namespace dlmend

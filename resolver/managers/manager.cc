#include "resolver/managers/manager.h"

#include <unistd.h>

#include <algorithm>

#include "resolver/launch/program.h"

namespace dlmend {

Strings NamesOf(const std::vector<Package>& packages) {
  Strings names;
  for (const Package& package : packages) names.push_back(package.name);
  return names;
}

Strings NamesIn(const Strings& specifications) {
  Strings names;
  for (const std::string& each : specifications) names.emplace_back(NameIn(each));
  return names;
}

void Manager::NeedProgram(const std::string& program, Machine& machine) {
  if (!machine.fs.IsFile(FindOnPath(program, machine.variables, machine.fs)))
    obstacles.push_back({Obstacle::kNoProgram, program});
}

void Manager::NeedToWrite(const std::string& directory) {
  if (access(directory.c_str(), W_OK) != 0) obstacles.push_back({Obstacle::kReadOnly, directory});
}

void Manager::NeedRoot(Machine& machine) {
  uses_sudo_ = MayUseSudo(machine);
  if (geteuid() != 0 && !uses_sudo_) obstacles.push_back({Obstacle::kNoRoot});
}

Strings Manager::AsRoot(Strings arguments) const {
  return uses_sudo_ ? Strings{"sudo"} + arguments : std::move(arguments);
}

// By /etc/group, since a static program has no NSS.
bool MayUseSudo(Machine& machine) {
  constexpr size_t kLargestGroupFile = size_t{8} << 20;
  if (geteuid() == 0 || !machine.map.defaults.users_have_root ||
      FindOnPath("sudo", machine.variables, machine.fs).empty())
    return false;
  std::vector<gid_t> groups(static_cast<size_t>(std::max(getgroups(0, nullptr), 0)));
  if (getgroups(static_cast<int>(groups.size()), groups.data()) < 0) groups.clear();
  groups.push_back(getegid());
  const std::string text = FileSystem::ReadFile("/etc/group", kLargestGroupFile).value_or("");
  return std::ranges::any_of(Split(text, '\n'), [&](const std::string& line) {
    const Strings fields = Split(line, ':');
    gid_t group = 0;
    return fields.size() > 2 &&
           std::ranges::contains(Strings{"sudo", "wheel", "admin"}, fields[0]) &&
           ParseNumber(fields[2], &group) && std::ranges::contains(groups, group);
  });
}

PythonSite::PythonSite(std::string its_folder, const PythonEnvironment& environment,
                       Machine& machine)
    : folder(std::move(its_folder)) {
  FileSystem& fs = machine.fs;
  const Variables& variables = machine.variables;
  const auto holds_it = [&](const std::string& directory) {
    return IsAbsolute(directory) && IsBelow(fs.Real(folder), fs.Real(directory));
  };
  const PythonEnvironment on_path = FindEnvironment(
      {.invoked_as = {FindOnPath(python, variables, fs)}}, machine.map.python, variables, fs);
  Strings prefixes = environment.prefixes + environment.activated_prefixes + on_path.prefixes;
  std::stable_partition(prefixes.begin(), prefixes.end(), holds_it);
  for (const std::string& each : prefixes) {
    const std::string path =
        Cat(Join(each, "bin/python"), IsEnvironmentPrefix(each, fs) ? "" : PythonOfSite(folder));
    is_venv = fs.IsFile(Join(each, "pyvenv.cfg"));
    if (!is_venv && !fs.IsFile(path)) continue;  // ~/.local, or Debian's /usr/local
    prefix = each;
    python = path;
    break;
  }
  // Told nothing, pip writes to its interpreter's own site or to the user's.
  const bool is_users = !is_venv && (holds_it(Join(variables.Get("HOME"), ".local/lib")) ||
                                     holds_it(variables.Get("PYTHONUSERBASE")));
  is_target = SiteOf(Join(folder, "file")) != folder || !(holds_it(prefix) || is_users);
  const Strings sites =
      FindEnvironment({.invoked_as = {python}}, machine.map.python, variables, fs).sites;
  has_pip = prefix.empty() || std::ranges::any_of(sites, [&](const std::string& site) {
              return fs.IsDirectory(Join(site, "pip"));
            });
  for (const std::string& site : sites) {
    if (!is_venv && !is_target && !SiteOf(Join(site, "file")).empty() &&
        fs.Real(site) != fs.Real(folder) && access(site.c_str(), W_OK) == 0)
      other_writable_sites.push_back(site);
    for (const std::string& record : fs.List(site, "pip-")) {
      const std::string_view version =
          After(std::string_view(record).substr(0, record.rfind('.')), "-");
      if (pip_version.empty() && IsVersion(version)) pip_version = version;
    }
  }
}

std::string ProjectOf(const PythonSite& site, std::string_view lock_file,
                      const std::string& elsewhere, Machine& machine) {
  if (!site.is_venv || site.is_target) return "";
  const auto is_project = [&](std::string_view folder) {
    return machine.fs.IsFile(Join(folder, lock_file)) &&
           machine.fs.IsFile(Join(folder, "pyproject.toml"));
  };
  if (Basename(site.prefix) == ".venv" && is_project(Dirname(site.prefix)))
    return Cat(Dirname(site.prefix));
  if (!Matches(elsewhere, site.prefix)) return "";
  std::string folder = machine.fs.Real(".");
  while (!is_project(folder) && folder != Dirname(folder)) folder = Cat(Dirname(folder));
  return is_project(folder) ? folder : "";
}

ManagerPointer ManagerOfSite(const PythonSite& site, Machine& machine) {
  if (ManagerPointer pixi =
          site.is_target ? nullptr : FindPixi(site.prefix, Installer::kPip, machine))
    return pixi;
  for (const auto find : {FindUvProject, FindPoetry, FindPdm}) {
    if (ManagerPointer manager = find(site, machine)) return manager;
  }
  return InstallerOfSite(site, machine);
}

ManagerPointer InstallerOfSite(const PythonSite& site, Machine& machine) {
  ManagerPointer uv = FindUv(site, machine);
  return uv != nullptr ? uv : FindPip(site, machine);
}

std::string FindPythonWithPip(Machine& machine) {
  for (const std::string& directory : Split(machine.variables.Get("PATH"), ':')) {
    std::string python = Join(directory, "python3");
    if (IsAbsolute(python) && machine.fs.IsFile(python) &&
        machine.fs.IsFile(Join(directory, "pip3")))
      return python;
  }
  return "";
}

ManagerPointer FindWheelFetcher(const PythonSite& site, Machine& machine) {
  ManagerPointer own = InstallerOfSite(site, machine);
  if (!std::ranges::contains(own->obstacles, Obstacle::kNoProgram, &Obstacle::kind)) return own;
  PythonSite other = site;
  other.python = FindPythonWithPip(machine);
  other.has_pip = true;
  return other.python.empty() ? nullptr : FindPip(other, machine);
}

ManagerPointer ManagerOfPrefix(const std::string& prefix, Machine& machine) {
  ManagerPointer pixi = FindPixi(prefix, Installer::kConda, machine);
  return pixi != nullptr ? pixi : FindConda(prefix, machine);
}

ManagerPointer ManagerOfSystem(const SystemFacts& system, Machine& machine) {
  const auto present = std::ranges::find_if(system.install, [&](const std::string& command) {
    return machine.fs.IsFile(Join("/usr/bin", Before(command, " ")));
  });
  const Strings install =
      Split(present != system.install.end() ? *present : system.install.front(), ' ');
  for (const auto find : {FindApt, FindZypper}) {
    if (ManagerPointer manager = find(install, system, machine)) return manager;
  }
  return FindDnf(install, system, machine);
}

}  // namespace dlmend

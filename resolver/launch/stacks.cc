// Some vendors' software needs more than its libraries: a script that sets variables, and lengthens
// several search paths. Those paths come before a program's own RUNPATH and site-packages, and have
// names as plain as libgraph.so in them. So only a program that uses the stack gets them, and even
// that starts without, where they would hide one of its libraries.
#include <algorithm>

#include "resolver/launch/launch.h"
#include "resolver/launch/program.h"
#include "resolver/plan/fix.h"
#include "resolver/plan/vetting.h"

namespace dlmend {
namespace {

// A library in this directory that no other family claims; empty if there is none.
std::string SampleOf(Catalog& catalog, const Family& family, const std::string& directory) {
  for (const std::string& name : catalog.machine().fs.List(directory)) {
    if (family.Claims(name) && catalog.Claimants(name).size() == 1) return Join(directory, name);
  }
  return "";
}

// The install that the user's own variables name, or that is on the path, or else the first in the
// order of places.
const Install* InstallToExport(Catalog& catalog, const Process& process, const Family& family) {
  Machine& machine = catalog.machine();
  const InstallList& installs = catalog.InstallsOf(family);
  const bool named = std::ranges::any_of(installs, [&](const Install* install) {
    return install->origin.kind == Origin::kVariable &&
           family.variables.contains(install->origin.name);
  });
  for (const std::string& directory : process.library_path) {
    const std::string path =
        !named && IsAbsolute(directory) ? SampleOf(catalog, family, directory) : "";
    if (!path.empty() && !StubObjection(machine, Basename(path), path, &family)) {
      return catalog.InstallOf(path);
    }
  }
  for (const Install* install : installs) {
    if (install->family != &family) continue;
    for (const std::string& directory : install->directories) {
      const std::string path = SampleOf(catalog, family, directory);
      if (!path.empty() && !FileObjection(machine, {}, Cat(Basename(path)), path, *install))
        return install;
    }
  }
  return nullptr;
}

// New entries go after the user's own, which stay in charge, but ahead of any folder of stubs.
void Lengthen(Machine& machine, const Variables& variables, const std::string& name,
              const Strings& directories, const Install& install, Fix& fix) {
  FileSystem& fs = machine.fs;
  const auto is_for_stubs = [&](const std::string& directory) {
    return static_cast<bool>(FolderObjection(machine, directory, {install.family}));
  };
  const std::string before = variables.Get(name);
  const std::string value = name == "PATH" && before.empty() ? Cat(kDefaultPath) : before;
  Strings entries = value.empty() ? Strings() : Split(value, ':');
  const size_t count = entries.size();
  for (const std::string& directory : directories) {
    const bool present = std::ranges::any_of(entries, [&](const std::string& entry) {
      return IsAbsolute(entry) && fs.Real(entry) == fs.Real(directory);
    });
    const bool trusted = install.trust == Trust::kNamed || !TrustObjection(fs, directory, {});
    if (!present && trusted && fs.IsDirectory(directory) && !is_for_stubs(directory) &&
        FitsOnLibraryPath(directory)) {
      entries.insert(std::ranges::find_if(entries, is_for_stubs), directory);
    }
  }
  if (entries.size() == count) return;
  const std::string longer = absl::StrJoin(entries, ":");
  if (before.empty() ? value.empty() : longer.starts_with(before + ":")) {
    fix.edits.push_back(
        {EnvEdit::kAppend, name, longer.substr(before.empty() ? 0 : before.size() + 1)});
  } else {
    fix.edits.push_back({EnvEdit::kSet, name, longer});
  }
}

// PYTHONPATH comes before the environment's sites. The module that a directory would hide, if any.
std::string ModuleHiddenBy(const std::string& directory, const Strings& sites, FileSystem& fs) {
  const auto module_in = [](std::string_view entry) {
    const bool is_module = !entry.contains(".") || entry.ends_with(".py") || entry.ends_with(".so");
    return is_module && !entry.starts_with("__") ? Before(entry, ".") : "";
  };
  for (const std::string& entry : fs.List(directory)) {
    const std::string_view module = module_in(entry);
    for (const std::string& site : module.empty() ? Strings() : sites) {
      for (const std::string& own : fs.List(site, module)) {
        if (module_in(own) == module && fs.Real(site) != fs.Real(directory)) return Join(site, own);
      }
    }
  }
  return "";
}

Closure ClosureOf(Machine& machine, const Variables& variables, const Request& start) {
  const Process process = NewProcess(variables, start.name, machine.fs, machine.files);
  return Loader(process, machine.fs, machine.files)
      .Predict({.names = {start.name}, .is_program = true});
}

// glibc has no copy of it, or one that is only meant for the linker or for another kernel.
bool LacksAWorkingCopy(Machine& machine, const Member& member) {
  if (member.elf() == nullptr || StubObjection(machine, member.name, member.path)) return true;
  const Objection unfit = DriverObjection(machine, member.name, member.path);
  return unfit && unfit.kind != Objection::kNewerDriver;
}

Variables WithoutEntries(const Variables& variables, const Strings& directories,
                         const std::string& name = kLibraryPathVariable) {
  Strings entries = Split(variables.Get(name), ':');
  const size_t count = entries.size();
  for (const std::string& directory : directories) {
    // An earlier mention is the user's own.
    const auto last = std::find(entries.rbegin(), entries.rend(), directory);
    if (last != entries.rend()) entries.erase(last.base() - 1);
  }
  if (entries.size() == count) return variables;
  const EnvEdit edit{EnvEdit::kSet, name, absl::StrJoin(entries, ":")};
  return variables.With({&edit, 1});
}

// Empty for a program that is no Python.
PythonEnvironment PythonOf(Machine& machine, const Variables& variables, const Request& start) {
  if (!MatchesFile(machine.map.python.interpreters, start.requester.file)) return {};
  return FindEnvironment(start.requester, machine.map.python, variables, machine.fs);
}

bool HidesAWheelsLibrary(const Strings& directories, const Strings& sites, FileSystem& fs) {
  return std::ranges::any_of(PackageRecords(sites, {}, fs).Libraries(), [&](const auto& own) {
    return std::ranges::any_of(directories, [&](const std::string& directory) {
      return fs.HasEntry(directory, Basename(own.path)) &&
             fs.Real(Join(directory, Basename(own.path))) != fs.Real(own.path);
    });
  });
}

// Of the added directories, those without which this program would meet a stub or an old driver.
Strings DirectoriesOfRealDrivers(Machine& machine, const Variables& without, const Request& start,
                                 const Strings& added) {
  const Process process = NewProcess(without, "", machine.fs, machine.files);
  const Strings runpath =
      ExpandSearchPath(machine.files.Open(start.name).elf->runpath().value_or(""),
                       Dirname(machine.fs.Real(start.name)), process);
  Strings needed;
  for (const Family& family : machine.map.families) {
    for (const std::string& name : family.drivers) {
      for (const std::string& directory : added) {
        if (machine.fs.HasEntry(directory, name) &&
            FindDriver(machine, process, name, runpath, /*find_missing=*/false).objection) {
          AddOnce(needed, directory);
        }
      }
    }
  }
  return needed;
}

}  // namespace

std::vector<EnvEdit> StacksOwnVariables(Machine& machine, const Variables& variables) {
  std::vector<EnvEdit> edits;
  for (const Family& family : machine.map.families) {
    if (!family.exported && family.used_by.empty()) continue;
    const std::optional<Plan> plan = SetUpStack(machine, variables, family, {});
    if (!plan) continue;
    if (!std::ranges::contains(PathEntries(variables.Get(protocol::kStacksVariable)), family.name))
      edits.push_back({EnvEdit::kAppend, Cat(protocol::kStacksVariable), family.name});
    std::ranges::copy_if(
        plan->fix.vendor_variables, std::back_inserter(edits),
        [&](const EnvEdit& edit) { return family.variables.contains(edit.variable); });
  }
  return edits;
}

std::optional<Plan> SetUpStack(Machine& machine, const Variables& variables, const Family& family,
                               const Strings& sites) {
  if (!family.exported) return ListHiddenDriver(machine, variables, family);
  const Process process = NewProcess(variables, "", machine.fs, machine.files);
  const Requester nobody;
  Catalog catalog(machine, variables, nobody, process.default_directories);
  const Install* install = InstallToExport(catalog, process, family);
  if (install == nullptr || install->family != &family) return std::nullopt;

  Finding finding{.fault = Fault::kNoEnvironment,
                  .name = family.title,
                  .family = family.name,
                  .chosen = install->root};
  Fix fix{.vendor_variables = UnsetVariables(*install, variables)};
  Lengthen(machine, variables, kLibraryPathVariable, install->directories, *install, fix);
  for (const auto& [name, folders] : family.search_paths) {
    Strings directories;
    for (const std::string& folder : folders) {
      std::string directory = Join(install->root, folder);
      std::string hidden = name == "PYTHONPATH" ? ModuleHiddenBy(directory, sites, machine.fs) : "";
      if (hidden.empty()) {
        directories.push_back(std::move(directory));
      } else {
        finding.copies.push_back(
            {std::move(directory), install->origin, {Objection::kWouldHide, std::move(hidden)}});
      }
    }
    Lengthen(machine, variables, name, directories, *install, fix);
  }
  if (fix.edits.empty() && fix.vendor_variables.empty()) return std::nullopt;
  return Plan{.result = Result::kRepairable,
              .request = family.title,
              .findings = {std::move(finding)},
              .fix = std::move(fix)};
}

void SetUpUsedStacks(Machine& machine, const Request& start, Launch& launch) {
  const Strings stacks = PathEntries(launch.inherited.Get(protocol::kStacksVariable));
  if (stacks.empty()) return;
  FileSystem& fs = machine.fs;
  const Process process = NewProcess(launch.inherited, start.name, fs, machine.files);
  Catalog catalog(machine, process.variables, start.requester, process.default_directories);
  const PythonEnvironment python = PythonOf(machine, launch.inherited, start);
  Strings module_path = python.sites;
  module_path.append_range(python.python_path);
  Closure closure = ClosureOf(machine, launch.inherited, start);
  for (const Family& family : machine.map.families) {
    if (!std::ranges::contains(stacks, family.name)) continue;
    const auto has_a_user = [&](const std::string& site) {
      return std::ranges::any_of(fs.List(site), [&](const std::string& entry) {
        return MatchesAny(family.used_by, entry);
      });
    };
    const auto lies_in_it = [&](const std::string& path) {
      return std::ranges::any_of(catalog.InstallsOf(family), [&](const Install* install) {
        return install->family == &family && IsBelow(fs.Real(path), fs.Real(install->root));
      });
    };
    bool is_used = !family.used_by.empty() && std::ranges::any_of(module_path, has_a_user);
    bool is_needed = false;
    if (family.exported) {
      is_used = is_used || lies_in_it(launch.file);
      for (const Member& member : closure.members) {
        if (!family.Claims(member.name)) continue;
        is_needed = is_needed || LacksAWorkingCopy(machine, member);
        is_used = is_used || is_needed || lies_in_it(member.path);
      }
    }
    if (!is_used) continue;
    launch.uses_a_stack |= family.exported;
    std::optional<Plan> plan = SetUpStack(machine, launch.inherited, family, python.sites);
    if (!plan) continue;
    plan->is_precaution = !is_needed;
    if (!family.exported) {
      const EnvEdit note{EnvEdit::kAppend, Cat(protocol::kListedVariable),
                         plan->fix.edits[0].value};
      launch.inherited = launch.inherited.With({&note, 1});
    }
    launch.Bequeath(std::move(plan));
    closure = ClosureOf(machine, launch.inherited, start);  // it may now lead into the next stack
  }
}

void HideNothing(Machine& machine, const Request& start, Launch& launch) {
  Strings added = PathEntries(launch.inherited.Get(protocol::kAddedVariable));
  if (added.empty()) return;
  const Strings sites = PythonOf(machine, launch.inherited, start).sites;
  Strings hiding_modules = added;
  std::erase_if(hiding_modules, [&](const std::string& each) {
    return ModuleHiddenBy(each, sites, machine.fs).empty();
  });
  launch.inherited = WithoutEntries(launch.inherited, hiding_modules, "PYTHONPATH");

  // ld.so would put these directories ahead of the RUNPATH of whatever is loaded later. Without
  // them, each load that needs one is repaired, unless it finds a copy of its own.
  const Strings drivers =
      DirectoriesOfRealDrivers(machine, WithoutEntries(launch.inherited, added), start, added);
  std::erase_if(added,
                [&](const std::string& each) { return std::ranges::contains(drivers, each); });
  const Variables users = WithoutEntries(launch.inherited, added);
  const Variables stacks = WithoutEntries(
      launch.inherited, PathEntries(launch.inherited.Get(protocol::kListedVariable)));
  launch.at_start = users;
  if (!launch.uses_a_stack) return;
  const Closure with = ClosureOf(machine, stacks, start);
  const auto is_hidden = [&](const Member& own) {
    const int index = with.Find(own.name);
    return index != kNoMember && with.members[index].file != own.file &&
           !LacksAWorkingCopy(machine, own);
  };
  Strings searched = LibraryPathEntries(stacks);
  std::erase_if(searched,
                [&](const std::string& each) { return !std::ranges::contains(added, each); });
  if (std::ranges::none_of(ClosureOf(machine, users, start).members, is_hidden) &&
      !HidesAWheelsLibrary(searched, sites, machine.fs)) {
    launch.at_start = stacks;
  }
}

}  // namespace dlmend

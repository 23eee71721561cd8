#include "resolver/managers/python_project.h"

namespace dlmend {

PythonProject::PythonProject(std::string its_name, const std::string& program,
                             const std::string& project, const PythonSite& site, Machine& machine)
    : Manager(std::move(its_name), Scope::kProject, project) {
  constexpr size_t kMaxManifestBytes = size_t{1} << 20;
  const std::string manifest = Join(project, "pyproject.toml");
  manifest_ = FileSystem::ReadFile(manifest, kMaxManifestBytes).value_or("");
  NeedProgram(program, machine);
  NeedToWrite(project);
  NeedToWrite(site.folder);
  installer = InstallerOfSite(site, machine);
  if (!HasInstaller()) {
    PythonSite served = site;
    served.pip_python = FindPythonWithPip(machine);
    if (!served.pip_python.empty()) installer = FindPip(served, machine);
  }
  variables = installer->variables;
  footprint = {{site.folder}, {manifest, Join(project, program + ".lock")}};
}

std::optional<Requirement> PythonProject::FindListedRequirement(std::string_view package) const {
  for (const std::string& text : Split(manifest_, '"')) {
    std::optional<Requirement> requirement = Requirement::Parse(text);
    if (requirement && requirement->name == NormalName(package)) return requirement;
  }
  return std::nullopt;
}

bool PythonProject::IsPlainDependency(std::string_view package) const {
  const auto is_package = [&](const std::string& text) {
    const std::optional<Requirement> requirement = Requirement::Parse(text);
    return requirement && requirement->name == NormalName(package);
  };
  const std::optional<Requirement> listed = FindListedRequirement(package);
  const std::string_view project_table = Before(After(manifest_, "[project]"), "\n[");
  return listed && listed->marker.empty() &&
         std::ranges::count_if(Split(manifest_, '"'), is_package) == 1 &&
         std::ranges::any_of(Split(project_table, '"'), is_package);
}

Change PythonProject::ApplyManifest(Change change) const {
  for (std::string& each : change.specifications) {
    const std::optional<Requirement> listed = FindListedRequirement(each);
    if (change.verb == Change::kAdd && listed && each == NameIn(each)) each = listed->Text();
  }
  return change;
}

bool PythonProject::IsNewToProject(const Change& change) const {
  return std::ranges::none_of(NamesIn(change.specifications), [&](const std::string& package) {
    return FindListedRequirement(package) ||
           std::ranges::contains(change.replaces, NormalName(package), &Package::name);
  });
}

Strings PythonProject::RestrictToLinux(const Change& change) const {
  Strings specifications = change.specifications;
  if (!IsNewToProject(change)) return specifications;
  for (std::string& each : specifications) each += "; sys_platform == \"linux\"";
  return specifications;
}

bool PythonProject::HasInstaller() const {
  return !std::ranges::contains(installer->obstacles, Obstacle::kNoProgram, &Obstacle::kind);
}

}  // namespace dlmend

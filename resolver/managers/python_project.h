// What uv, Poetry and PDM have in common. Their own commands sync the whole environment with the
// lock file, and Poetry's act on whichever environment is active. So they change only the manifest
// and the lock file, for Linux alone, and the installer then changes the one package.
#pragma once

#include <optional>

#include "resolver/managers/manager.h"

namespace dlmend {

class PythonProject : public Manager {
 public:
  Command DryRun(const Change& change) const override { return installer->DryRun(change); }
  Change ApplyManifest(Change change) const override;

 protected:
  PythonProject(std::string its_name, const std::string& program, const std::string& project,
                const PythonSite& site, Machine& machine);

  // The manifest's own requirement of this package, in PEP 508's syntax.
  std::optional<Requirement> FindListedRequirement(std::string_view package) const;
  // Whether `package` is listed once, in `project.dependencies`, with no marker.
  bool IsPlainDependency(std::string_view package) const;
  // False if the project has the package already, for every platform.
  bool IsNewToProject(const Change& change) const;
  // The specifications of `change`, with a marker for Linux if they are new.
  Strings RestrictToLinux(const Change& change) const;
  bool HasInstaller() const;

 private:
  std::string manifest_;
};

}  // namespace dlmend

// The packages and files that a manager can reach. PackageRecords reads only what a diagnosis
// needs; a transaction needs every file of every kind of package, even a half-installed one.
#pragma once

#include <string>
#include <vector>

#include "resolver/managers/manager.h"

namespace dlmend {

struct InstalledPackage : Package {
  std::string key;  // the same for every spelling of `name`, in pip and in conda
};

std::string GetPackageKey(std::string_view name);

// Wheels, `.egg-info` packages and conda packages.
std::vector<InstalledPackage> ListPackages(const Footprint& footprint);

// Absolute paths. Empty if the package has no file list, as after an interrupted installation.
Strings ListPackageFiles(const InstalledPackage& package);

struct Dependency {
  // Whether `package`, which has this key, is of a version that the dependent accepts.
  bool IsMetBy(const Package& package) const;

  std::string key;
  std::string constraint;  // in the dependent's syntax
  Installer installer = Installer::kPip;
};
// With those of every extra.
std::vector<Dependency> ListDependencies(const InstalledPackage& package);

// Every path below the directories into which packages install, with those directories. Of a
// prefix's other directories, such as a conda base's `envs` and `pkgs`, only the names are listed.
Strings ListInstallationTree(const Footprint& footprint);

// The pyvenv.cfg of each venv. It is written only when the venv is created.
Strings ListCreationMarkers(const Footprint& footprint);

// Whether conda or pixi rewrites this file at every operation.
bool IsManagerLog(std::string_view path);

// The .py file that `path` was compiled from; empty if `path` is not in a __pycache__.
std::string FindBytecodeSource(std::string_view path);

}  // namespace dlmend

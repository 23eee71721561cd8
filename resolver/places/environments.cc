// Installs in Python and conda environments: each family's wheels, and the prefix's own libraries.
#include "resolver/places/sources.h"

namespace dlmend {

InstallList InEnvironment(Catalog& catalog, const Families& families, Origin::Kind kind) {
  if (families.empty()) return {};
  const PythonEnvironment& environment = catalog.environment();
  const bool own = kind != Origin::kActivatedWheels;
  InstallList installs;
  const auto add = [&](const Family* owner, Origin::Kind origin, const Strings& roots,
                       const Strings& patterns) {
    if (patterns.empty()) return;
    const Install model{owner, {origin}, own ? Trust::kOwn : Trust::kMachine};
    installs.push_back(catalog.Make(model, roots, patterns));
  };
  if (kind == Origin::kPythonPath) {
    if (environment.python_path.empty()) return {};
    // Bazel gives each wheel a folder of its own, and together they are one install.
    Strings roots = environment.python_path;
    roots.append_range(environment.sites);
    for (const Family* family : families) add(family, kind, roots, family->wheels);
    return installs;
  }
  Strings prefix_dirs = catalog.machine().map.python.prefix_dirs;
  Strings base_dirs;
  for (const Family* family : families) {
    for (const std::string& site : own ? environment.sites : environment.activated_sites) {
      add(family, kind, {site}, family->wheels);
    }
    prefix_dirs.append_range(family->prefix_dirs);
    base_dirs.append_range(family->base_dirs);
  }
  for (const std::string& prefix : own ? environment.prefixes : environment.activated_prefixes) {
    add(nullptr, own ? Origin::kEnvironment : Origin::kActivatedEnvironment, {prefix}, prefix_dirs);
  }
  if (!own) return installs;
  for (const std::string& base : environment.base_prefixes) {
    add(nullptr, Origin::kBaseInterpreter, {base}, base_dirs);
  }
  return installs;
}

}  // namespace dlmend

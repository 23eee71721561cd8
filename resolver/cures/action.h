// One step of a cure.
#pragma once

#include <variant>

#include "resolver/managers/manager.h"
#include "resolver/plan/plan.h"

namespace dlmend {

struct PackageChange {
  ManagerPointer manager;
  Change change;
};

struct ModeChange {
  std::string path;
  bool is_directory = false;
  bool uses_sudo = false;
};

struct NewLink {
  std::string path;
  std::string target;
};

struct ModuleChange {
  std::string unload;
  ModuleLoad load;
};

// The last two are for the user's own shell.
using Action = std::variant<PackageChange, ModeChange, NewLink, EnvEdit, ModuleChange>;

// Empty for what only a shell can do.
Command ArgvOf(const Action& action);

}  // namespace dlmend

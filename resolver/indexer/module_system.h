// Asks Lmod or Environment Modules what their modules add to the search paths. A modulefile is a
// program, so only its module system can say.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "resolver/places/index.h"

namespace dlmend {

struct Module {
  ModuleLoad load;
  Strings library_path;
  Strings path;
  Strings routes;  // the entries of MODULEPATH from which it can be reached
  std::string file;
};

using ShowStep = absl::FunctionRef<void(std::string_view)>;

// Every module that can be reached from `module_path`, also through other modules.
absl::StatusOr<std::vector<Module>> AskModuleSystem(const Strings& module_path,
                                                    const Variables& variables, FileSystem& fs,
                                                    ShowStep progress);

}  // namespace dlmend

#pragma once

#include "resolver/plan/search.h"

namespace dlmend {

inline bool FitsInPreload(std::string_view path) {
  return path.find_first_of(" :") == std::string_view::npos;
}

inline bool FitsOnLibraryPath(std::string_view directory) {
  return directory.find_first_of(":;") == std::string_view::npos;
}

// The chosen files' directories, in an order in which none hides another's file.
Strings ChosenDirectories(FileSystem& fs, const Attempt& plan);

// What makes glibc do the plan unaided, with `also_preload` loaded from the start.
Fix FindFix(Context& context, const Attempt& plan, const Strings& also_preload = {});

// What makes ld.so start the program as planned; nothing if no variable can.
std::vector<EnvEdit> FindStartEdits(Context& context, const Attempt& plan, const Fix& fix);

// The libraries that glibc would find elsewhere, unless this directory came first on the path.
Strings LibrariesHiddenBy(const std::string& directory, Loader& loader, FileSystem& fs);

// Sets the variables of an install's family that are unset.
std::vector<EnvEdit> UnsetVariables(const Install& install, const Variables& variables);

}  // namespace dlmend

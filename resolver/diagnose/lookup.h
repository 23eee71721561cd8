// ctypes.util.find_library, which looks for a name in what `ldconfig -p` lists, and loads nothing.
#pragma once

#include "resolver/plan/planner.h"

namespace dlmend {

// For a request such as "libzbar.so" that it has not found. The plan names the version to be had.
Plan PlanLookup(Machine& machine, const Process& process, const Request& request);

// The libraries of the places that the user has named, which a dlopen of their names would load.
Strings LibrariesForLookups(Machine& machine, const std::string& python);

}  // namespace dlmend

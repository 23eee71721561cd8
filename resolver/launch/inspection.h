// Loads that nobody has tried yet, in the process that some variables would start.
#pragma once

#include "resolver/plan/planner.h"

namespace dlmend {

// A request as `check` puts it, which counts what lazy binding would hide. A library is taken to be
// for the Python on PATH, unless a `caller` is known.
Request RequestFor(Machine& machine, Request::Kind kind, const std::string& name,
                   const std::string& caller = "");

// As a start if the file is a program, and else as this `kind` of load.
Request RequestForFile(Machine& machine, const std::string& path,
                       Request::Kind kind = Request::kDlopen, const std::string& caller = "");

// The process just before that request: it has what LD_PRELOAD names, and for a dlopen, libc.
Process ProcessFor(Machine& machine, const Variables& variables, const Request& request);

// False, and nothing is added, if that load would fail.
bool AddLoaded(Machine& machine, Process& process, const std::string& name,
               const BindingRules& rules = {.lazy = true});

// Whether a site-packages has what the host's `installed` asks for.
bool HostIsInstalled(const Host& host, std::string_view site, FileSystem& fs);

struct Inspection {
  Prediction standalone;  // with no host program, which is what ldd would show
  Strings hosts;          // whose symbols or libraries the rest counts on
  Prediction hosted;
  Plan plan;
};
Inspection Inspect(Machine& machine, Process process, Request request);
inline Inspection Inspect(Machine& machine, const Variables& variables, const Request& request) {
  return Inspect(machine, ProcessFor(machine, variables, request), request);
}

}  // namespace dlmend

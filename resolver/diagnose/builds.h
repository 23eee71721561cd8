#pragma once

#include <optional>

#include "resolver/diagnose/diagnosis.h"

namespace dlmend {

bool AreBuildsOfOneLibrary(Machine& machine, const std::string& a, const std::string& b);

// `also_failed` is all of its kind that the process has failed to load, in order. Nothing if
// another build of the request has loaded, or is the better one to speak of.
std::optional<Diagnosis> DiagnoseAmongBuilds(Machine& machine, const Process& process,
                                             const Request& request, const Strings& also_failed,
                                             const Evidence& evidence);

}  // namespace dlmend

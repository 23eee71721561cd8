// What `check` prints of one file.
#pragma once

#include "resolver/render/diagnostic.h"

namespace dlmend {

std::string RenderFile(Machine& machine, const Inspection& inspection, const Diagnosis& diagnosis,
                       const Style& style);
Json FileToJson(Machine& machine, const Inspection& inspection, const Diagnosis& diagnosis);

}  // namespace dlmend

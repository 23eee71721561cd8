// What `explain` prints.
#pragma once

#include "resolver/pasted/explanation.h"
#include "resolver/render/diagnostic.h"

namespace dlmend {

// Each cause once.
std::vector<Diagnostic> DiagnosticsOf(Machine& machine,
                                      const std::vector<Explanation>& explanations);

}  // namespace dlmend

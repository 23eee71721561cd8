#pragma once

#include "resolver/render/diagnostic.h"
#include "resolver/survey/hazard.h"

namespace dlmend {

Diagnostic DiagnosticOf(const Hazard& hazard);

}  // namespace dlmend

#pragma once

#include <string>
#include <vector>

#include "resolver/render/diagnostic.h"
#include "resolver/scan/exports.h"

namespace dlmend {

// Why the variables of `dlmend env` are not enough for one of its arguments.
std::vector<Diagnostic> DiagnosticsOf(Machine& machine, const Exports::Shortfall& shortfall,
                                      const Exports& exports);

std::string RenderScan(Machine& machine, const Scan& scan, const std::string& directory,
                       bool strict, const Style& style);
Json ScanToJson(Machine& machine, const Scan& scan, const std::string& directory, bool strict);

}  // namespace dlmend

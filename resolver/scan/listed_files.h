#pragma once

#include "resolver/scan/scan.h"

namespace dlmend {

// The libraries of a site that are gone, or that another wheel has overwritten: one for each wheel.
std::vector<Scan::FailingFile> FilesUnlikeTheirRecords(Machine& machine, const std::string& site);

}  // namespace dlmend

// What `report` prints.
#pragma once

#include <string>

#include "resolver/render/diagnostic.h"
#include "resolver/summary/reader.h"
#include "resolver/summary/summary.h"

namespace dlmend {

struct LogReport {
  LogSummary summary;
  UnreadInput unread;
  std::string by;     // the name of the summary's field, if it has one
  std::string since;  // in UTC, if there is a limit
  size_t older = 0;   // the records before it
};

std::string LogReportText(const LogReport& report, const Style& style);
Json LogReportJson(const LogReport& report);

}  // namespace dlmend

#include <nlohmann/json.hpp>

#include "fuzz.h"
#include "resolver/base/strings.h"
#include "resolver/base/text.h"
#include "resolver/render/summary_report.h"
#include "resolver/summary/since.h"
#include "resolver/summary/splitter.h"

void Fuzz(std::string_view bytes) {
  dlmend::LogReport report{.summary = dlmend::LogSummary(&dlmend::LoggedRecord::user),
                           .by = bytes.size() % 2 == 0 ? "user" : ""};
  dlmend::JsonSplitter splitter([&](const nlohmann::json* object, std::string_view, size_t) {
    if (object == nullptr) return;
    const auto record = dlmend::ParseLoggedRecord(*object);
    if (!record.ok()) return;
    dlmend::ParseSince(record->time, absl::UnixEpoch()).IgnoreError();
    report.summary.Add(*record);
  });
  splitter.Feed(dlmend::DecodeText(bytes), /*is_last=*/true);
  Require(!dlmend::LogReportText(report, dlmend::Style(false)).contains('\x1b'));
  Require(nlohmann::json::accept(dlmend::Dump(dlmend::LogReportJson(report), false)));
}

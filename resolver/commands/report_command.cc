#include <unistd.h>

#include <nlohmann/json.hpp>

#include "absl/time/clock.h"
#include "resolver/base/strings.h"
#include "resolver/base/text.h"
#include "resolver/commands/commands.h"
#include "resolver/commands/console.h"
#include "resolver/render/summary_report.h"
#include "resolver/summary/since.h"

namespace dlmend {
namespace {

LogSummary::Field RecordFieldNamed(std::string_view name) {
  if (name == "user") return &LoggedRecord::user;
  if (name == "job") return &LoggedRecord::job;
  if (name == "program") return &LoggedRecord::program;
  if (name == "host") return &LoggedRecord::host;
  return nullptr;
}

int ReportStatus(const LogReport& report) {
  if (report.unread.logs != 0) return kWrongCall;
  if (report.summary.has_failures()) return kProblemFound;
  return report.unread.damaged != 0 ? kWrongCall : kAllWell;
}

}  // namespace

int ReportCommand(const Strings& logs, const ReportOptions& options) {
  LogReport report{.summary = LogSummary(RecordFieldNamed(options.by)), .by = options.by};
  std::optional<absl::Time> since;
  if (options.since) {
    const auto time = ParseSince(*options.since, absl::Now());
    if (!time.ok()) {
      Complain("error", Message(time.status()));
      return kWrongCall;
    }
    since = *time;
    report.since = absl::FormatTime("%Y-%m-%d%ET%H:%M:%SZ", *since, absl::UTCTimeZone());
  }

  size_t undated = 0;
  LogReader reader(
      [&](LoggedRecord record) {
        const std::optional<absl::Time> time = since ? ParseLoggedTime(record.time) : std::nullopt;
        if (since && !time) ++undated;
        if (time && *time < *since) {
          ++report.older;
        } else {
          report.summary.Add(std::move(record));
        }
      },
      Complain);
  for (const std::string& log : logs) reader.Read(log);
  report.summary.Finish();
  report.unread = reader.unread();
  if (undated != 0) {
    Complain("warning", Cat("--since keeps ", Count(undated, "record"), " with no readable time"));
  }
  if (reader.records() == 0 && report.unread.any()) {
    if (report.unread.logs == 0) Complain("error", "not one record could be read");
    return kWrongCall;
  }
  Print(options.json ? Dump(LogReportJson(report), /*indented=*/true)
                     : LogReportText(report, StyleOf(STDOUT_FILENO)));
  return ReportStatus(report);
}

}  // namespace dlmend

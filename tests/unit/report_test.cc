#include <nlohmann/json.hpp>

#include "absl/cleanup/cleanup.h"
#include "catch.h"
#include "resolver/base/strings.h"
#include "resolver/render/summary_report.h"
#include "resolver/summary/ranges.h"
#include "resolver/summary/since.h"
#include "resolver/summary/splitter.h"

namespace dlmend {
namespace {

// The whole objects of a text that comes in pieces of this size.
Strings ObjectsIn(std::string_view text, size_t piece) {
  Strings objects;
  JsonSplitter splitter([&](const nlohmann::json* object, std::string_view whole, size_t) {
    if (object != nullptr) objects.emplace_back(whole);
  });
  for (size_t at = 0; at < text.size(); at += piece) splitter.Feed(text.substr(at, piece));
  splitter.Feed("", /*is_last=*/true);
  return objects;
}

TEST_CASE("a record that is cut anywhere does not take the next with it") {
  const std::string record =
      R"({"schema":1,"request":"a{\"schema\"}\\","loaded":[{"path":"${X}"},{}],"fix":["]{"]})";
  for (size_t size = 0; size < record.size(); ++size) {
    for (const char* between : {"", "\n"}) {
      const std::string text = Cat(record.substr(0, size), between, record, "\n", record);
      INFO(text);
      CHECK(ObjectsIn(text, text.size()) == Strings{record, record});
      CHECK(ObjectsIn(text, 1) == Strings{record, record});
    }
  }
}

TEST_CASE("an array on one line may be longer than any record") {
  const std::string record = Cat(R"({"request":")", std::string(1 << 20, 'a'), R"("})");
  CHECK(ObjectsIn(Cat("[", absl::StrJoin(Strings(9, record), ","), "]"), 65536).size() == 9);
}

TEST_CASE("the forms of --since") {
  setenv("TZ", "CST-8", 1);
  const absl::Cleanup forget_the_zone = [] { unsetenv("TZ"); };
  const absl::Time now = ParseLoggedTime("2026-12-25T20:00:00.000Z").value();
  const auto since = [&](std::string_view text) {
    const auto time = ParseSince(text, now);
    return time.ok() ? absl::FormatTime("%m-%d %H:%M:%S", *time, absl::UTCTimeZone()) : "refused";
  };
  CHECK(since("2d") == "12-23 20:00:00");
  CHECK(since("1h30m") == "12-25 18:30:00");
  CHECK(since("1.5h") == "12-25 18:30:00");
  CHECK(since("2w") == "12-11 20:00:00");
  CHECK(since("today") == "12-25 16:00:00");
  CHECK(since("yesterday") == "12-24 16:00:00");
  CHECK(since("03:00") == "12-25 19:00:00");
  CHECK(since("2026-12-25") == "12-24 16:00:00");
  CHECK(since("2026-12-25T09:30") == "12-25 01:30:00");
  CHECK(since("2026-12-25T09:30:15") == "12-25 01:30:15");
  CHECK(since("2026-12-25T09:30Z") == "12-25 09:30:00");
  CHECK(since("2026-12-25T09:30:15.123Z") == "12-25 09:30:15");
  CHECK(since("2026-12-25T09:30:00-05:00") == "12-25 14:30:00");
  for (const char* bad : {"", "2", "1M", "-2d", "d", "1.2.3h", "01/02/2026", "25-12-26", "2026",
                          "2026-02-30", "2026-12-25 9pm", "25:00", "infinite-past"}) {
    INFO(bad);
    CHECK(since(bad) == "refused");
  }
}

TEST_CASE("ranges of ranks and hosts") {
  CHECK(NumberRanges({0, 1, 2, 5, 7, 8}) == "0-2,5,7-8");
  CHECK(HostRanges({"gpu08", "gpu09", "gpu10", "gpu12", "login"}) == "login,gpu[08-10,12]");
  CHECK(HostRanges({"n9.site", "n10.site", "m1"}) == "m1,n[9-10].site");
}

TEST_CASE("a job's summary begins with the nodes that differ") {
  LogReport report;
  for (int rank = 0; rank < 8; ++rank) {
    const char* rest =
        rank < 6 ? R"("event":"repaired","loaded":[{"name":"libb.so","path":"/v/libb.so"}]})"
                 : R"("event":"unrepaired","error":"libb.so: gone"})";
    const auto record = ParseLoggedRecord(nlohmann::json::parse(
        Cat(R"({"request":"liba.so","rank":)", rank, R"(,"host":"n)", rank / 2, "\",", rest)));
    REQUIRE(record.ok());
    report.summary.Add(*record);
  }
  CHECK(report.summary.has_failures());
  CHECK(LogReportText(report, Style(false)) ==
        "n3 differs from the rest\n"
        "  has:   failed liba.so: libb.so: gone\n"
        "  lacks: repaired liba.so with /v/libb.so\n\n"
        "ranks 6-7 on n3: failed liba.so: libb.so: gone\n"
        "ranks 0-5 on n[0-2]: repaired liba.so with /v/libb.so\n");
  CHECK_FALSE(ParseLoggedRecord({{"event", 3}}).ok());
}

}  // namespace
}  // namespace dlmend

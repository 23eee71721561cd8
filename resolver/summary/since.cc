#include "resolver/summary/since.h"

#include <ctime>

#include "resolver/base/strings.h"

namespace dlmend {
namespace {

// absl::ParseDuration knows no days or weeks.
std::optional<absl::Duration> ParseAge(std::string text) {
  const int hours = text.ends_with('w') ? 24 * 7 : text.ends_with('d') ? 24 : 1;
  if (hours != 1) text.back() = 'h';
  absl::Duration age;
  if (text.empty() || !absl::ascii_isdigit(text[0]) || !absl::ParseDuration(text, &age))
    return std::nullopt;
  return age * hours;
}

// By libc, since Abseil's local zone takes a rule such as TZ=CST-8 for UTC.
absl::Time FromLocalClock(absl::CivilSecond clock) {
  tm fields = absl::ToTM(absl::FromCivil(clock, absl::UTCTimeZone()), absl::UTCTimeZone());
  fields.tm_isdst = -1;
  return absl::FromTimeT(mktime(&fields));
}

absl::CivilDay LocalDay(absl::Time time) {
  const time_t seconds = absl::ToTimeT(time);
  tm fields{};
  tzset();
  localtime_r(&seconds, &fields);
  return absl::CivilDay(fields.tm_year + 1900, fields.tm_mon + 1, fields.tm_mday);
}

std::optional<absl::Time> ParseDateAndTime(std::string_view text, bool local) {
  // %Y alone would take the 25 of "25-12-26" for a year.
  if (text.find_first_not_of("0123456789") != 4) return std::nullopt;
  const std::string iso(text);
  absl::Time time;
  for (const char* format : {"%Y-%m-%d%ET%H:%M:%E*S %Ez", "%Y-%m-%d%ET%H:%M %Ez"}) {
    if (absl::ParseTime(format, iso, &time, nullptr)) return time;
  }
  for (const char* format : {"%Y-%m-%d%ET%H:%M:%E*S", "%Y-%m-%d%ET%H:%M", "%Y-%m-%d"}) {
    if (!absl::ParseTime(format, iso, &time, nullptr)) continue;
    return local ? FromLocalClock(absl::ToCivilSecond(time, absl::UTCTimeZone())) : time;
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<absl::Time> ParseSince(std::string_view text, absl::Time now) {
  text = Trim(text);
  const absl::CivilDay today = LocalDay(now);
  if (text == "today") return FromLocalClock(today);
  if (text == "yesterday") return FromLocalClock(today - 1);
  if (const auto age = ParseAge(Cat(text))) return now - *age;
  for (const std::string& whole : {Cat(text), Cat(absl::FormatCivilTime(today), "T", text)}) {
    if (const auto time = ParseDateAndTime(whole, /*local=*/true)) return *time;
  }
  return absl::InvalidArgumentError(Cat(
      "--since '", text,
      "' is not a duration such as 2d or 12h, nor a time such as 2026-12-25 or 2026-12-25T07:30"));
}

std::optional<absl::Time> ParseLoggedTime(std::string_view text) {
  return ParseDateAndTime(text, /*local=*/false);
}

}  // namespace dlmend

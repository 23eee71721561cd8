#include "resolver/render/rules_report.h"

#include <ctime>
#include <nlohmann/json.hpp>

#include "absl/time/civil_time.h"
#include "resolver/base/text.h"

namespace dlmend {

std::string RenderRules(const std::vector<FixRule>& rules) {
  const absl::CivilDay today(absl::CivilSecond(1970) + time(nullptr));
  const std::string system = ThisSystem();
  std::string text;
  for (const FixRule& rule : rules) {
    Strings notes = {rule.date};
    if (absl::CivilDay day; absl::ParseCivilTime(rule.date, &day) && day <= today)
      Append(notes.front(), ", ", Count(static_cast<size_t>(today - day), "day"), " old");
    if (IsBelow(rule.file, kSiteConfigFolder)) notes.emplace_back("root's");
    if (rule.is_unfinished)
      notes.emplace_back("not finished, so its packages may be half installed");
    if (rule.system != system) notes.push_back("only on " + rule.system);
    if (const std::string file = FindReplacedFile(rule); !file.empty())
      notes.push_back(Cat("inactive here, as ", file, " has been replaced or removed"));
    if (!rule.packages.empty()) notes.push_back(Count(rule.packages.size(), "package"));
    if (!rule.entry.empty())
      notes.push_back(
          Cat("in ", rule.entry, FileSystem().IsDirectory(rule.entry) ? "" : ", which is gone"));
    Append(text, "  ", rule.id, ": ", Printable(rule.summary), "\n     ",
           Printable(absl::StrJoin(notes, "; ")), "\n");
  }
  return text;
}

Json ToJson(const FixRule& rule) {
  return {{"id", rule.id},
          {"summary", rule.summary},
          {"date", rule.date},
          {"system", rule.system},
          {"owner", OrNull(rule.owner)},
          {"file", OrNull(rule.file)},
          {"entry", OrNull(rule.entry)},
          {"packages", rule.packages},
          {"replaced_file", OrNull(FindReplacedFile(rule))},
          {"finished", !rule.is_unfinished}};
}

Json ToJson(const std::vector<FixRule>& rules) {
  Json list = Json::array();
  for (const FixRule& rule : rules) list.push_back(ToJson(rule));
  return list;
}

}  // namespace dlmend

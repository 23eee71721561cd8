#include "resolver/render/summary_report.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "resolver/base/strings.h"
#include "resolver/base/text.h"
#include "resolver/summary/ranges.h"

namespace dlmend {
namespace {

constexpr size_t kMostLibrariesRanked = 20;
constexpr size_t kLongestHostList = 40;
constexpr size_t kMostDetailsInARow = 2;

std::string HostsOf(const Tally& tally) {
  return HostRanges({tally.hosts.begin(), tally.hosts.end()});
}

// The most frequent first.
Strings DetailsOf(const LogSummary::Row& row) {
  std::vector<std::pair<std::string, size_t>> counts(row.details.begin(), row.details.end());
  std::ranges::sort(counts, [](const auto& a, const auto& b) {
    return std::tie(b.second, a.first) < std::tie(a.second, b.first);
  });
  Strings details;
  for (auto& [detail, count] : counts) details.push_back(std::move(detail));
  return details;
}

std::string GroupHeadline(const LogSummary::Group& group, const Style& style) {
  const LoggedRecord& record = group.first;
  const std::string request = Printable(ShortPath(record.request));
  if (record.event == LoggedRecord::Event::kUnrepaired) {
    const std::string library = Printable(LibraryLeftUnsaid(record));
    return Cat(style.Bad("failed"), " ", request, ": ", Printable(record.error),
               library.empty() ? "" : Cat(" (", library, ")"));
  }
  const bool repaired = record.event == LoggedRecord::Event::kRepaired;
  std::string text =
      Cat(repaired ? style.Good("repaired") : style.Doubtful("would repair"), " ", request);
  if (!record.loaded.empty()) Append(text, " with ", Printable(record.loaded.front().path));
  if (record.loaded.size() > 1) Append(text, " and ", record.loaded.size() - 1, " more");
  return text;
}

std::string NameOrCount(const absl::flat_hash_set<std::string>& names, std::string_view noun) {
  return names.size() == 1 ? Cat(noun, " ", Printable(*names.begin())) : Count(names.size(), noun);
}

// "ranks 0-7" within one job; "3 jobs, user ada" among several.
std::string WhoLogged(const LogSummary::Group& group, bool several_jobs) {
  const Tally& tally = group.tally;
  Strings parts;
  if (several_jobs && !tally.jobs.empty()) parts.push_back(NameOrCount(tally.jobs, "job"));
  if (several_jobs && !tally.users.empty()) parts.push_back(NameOrCount(tally.users, "user"));
  if (group.ranks.empty() || tally.jobs.size() > 1) {
    parts.push_back(Count(tally.records(), "time"));
  } else {
    parts.push_back(Cat(group.ranks.size() == 1 ? "rank " : "ranks ", NumberRanges(group.ranks)));
  }
  return absl::StrJoin(parts, ", ");
}

// Over many jobs, the list of hosts would soon fill the screen.
std::string WhereLogged(const Tally& tally, bool several_jobs) {
  const std::string hosts = HostsOf(tally);
  const bool too_long = several_jobs && tally.hosts.size() > 1 && hosts.size() > kLongestHostList;
  return too_long ? Count(tally.hosts.size(), "host") : Printable(hosts);
}

std::string GroupsText(const LogSummary& summary, const Style& style) {
  std::string text;
  for (const LogSummary::Group* group : summary.Groups()) {
    Append(text, WhoLogged(*group, summary.has_several_jobs()), " on ",
           WhereLogged(group->tally, summary.has_several_jobs()), ": ",
           GroupHeadline(*group, style), "\n");
    Strings help = group->first.cure;
    for (const std::string& command : group->first.fix) {
      if (!std::ranges::contains(group->first.cure, command)) help.push_back(command);
    }
    for (const std::string& command : help) Append(text, "  help: ", Printable(command), "\n");
    const LoggedRecord& first = group->first;
    if (!first.for_root.empty()) Append(text, "  help: as root: ", Printable(first.for_root), "\n");
    if (!first.other_builds.empty())
      Append(text, "  note: that was a choice; the index also has ",
             Printable(NameSome(first.other_builds)), "\n");
    if (first.exited == false) {
      text += "  note: its process was killed or aborted after this, or is still running\n";
    } else if (!first.is_certain) {
      text += "  note: the job may have failed for another reason\n";
    }
    if (group->first.cure_is_guess)
      text += "  note: that advice is partly a guess, or may not be enough\n";
  }
  return text;
}

std::string OutliersText(const LogSummary& summary, const Style& style) {
  std::string text;
  for (const LogSummary::Outliers& odd : summary.FindOutliers()) {
    Append(text, style.Strong(Printable(HostRanges(odd.hosts))),
           odd.hosts.size() == 1 ? " differs" : " differ", " from the rest\n");
    for (const auto* group : odd.extra)
      Append(text, "  has:   ", GroupHeadline(*group, style), "\n");
    for (const auto* group : odd.lacking) {
      Append(text, "  lacks: ", GroupHeadline(*group, style), "\n");
    }
  }
  return text;
}

// The names come last, so that no width of theirs can upset the columns.
std::string TableText(const std::vector<const LogSummary::Row*>& rows, std::string_view heading,
                      size_t most, const Style& style) {
  if (rows.empty()) return "";
  std::vector<Strings> cells = {{"jobs", "users", "hosts", "failed", "would repair", "repaired"}};
  Strings names = {std::string(heading)};
  const auto known = [](size_t count) { return count == 0 ? std::string("-") : Cat(count); };
  for (size_t i = 0; i < rows.size() && i < most; ++i) {
    const Tally& tally = rows[i]->tally;
    cells.push_back({known(tally.jobs.size()), known(tally.users.size()), Cat(tally.hosts.size()),
                     Cat(tally.unrepaired), Cat(tally.would_repair), Cat(tally.repaired)});
    Strings details = DetailsOf(*rows[i]);
    if (details.size() > kMostDetailsInARow + 1) {
      details[kMostDetailsInARow] = Cat(details.size() - kMostDetailsInARow, " more");
      details.resize(kMostDetailsInARow + 1);
    }
    names.push_back(rows[i]->name.empty() ? "unknown" : rows[i]->name);
    if (!details.empty()) Append(names.back(), " (", absl::StrJoin(details, ", "), ")");
  }
  std::vector<size_t> widths(cells[0].size());
  for (const Strings& row : cells) {
    for (auto [width, cell] : std::views::zip(widths, row)) width = std::max(width, cell.size());
  }
  std::string text;
  for (size_t row = 0; row < cells.size(); ++row) {
    std::string line;
    for (const auto& [width, cell] : std::views::zip(widths, cells[row]))
      Append(line, std::string(width - cell.size(), ' '), cell, "  ");
    line += Printable(names[row]);
    Append(text, row == 0 ? style.Strong(line) : line, "\n");
  }
  if (rows.size() > most) Append(text, "and ", rows.size() - most, " more, which --json lists\n");
  return text;
}

std::string UnreadText(const UnreadInput& unread) {
  Strings parts;
  const auto add = [&](size_t count, std::string_view noun) {
    if (count != 0) parts.push_back(Count(count, noun));
  };
  add(unread.logs, "unreadable log");
  add(unread.damaged, "damaged record");
  add(unread.cut_off, "cut-off record");
  add(unread.other_text, "other line");
  add(unread.other_files, "other file");
  return parts.empty() ? "" : Cat("not counted: ", absl::StrJoin(parts, ", "), "\n");
}

Json RowsJson(const std::vector<const LogSummary::Row*>& rows, const char* details) {
  Json list = Json::array();
  for (const LogSummary::Row* row : rows) {
    const Tally& tally = row->tally;
    list.push_back({{"name", OrNull(row->name)},
                    {"jobs", tally.jobs.size()},
                    {"users", tally.users.size()},
                    {"hosts", tally.hosts.size()},
                    {"records", tally.records()},
                    {"unrepaired", tally.unrepaired},
                    {"would_repair", tally.would_repair},
                    {"repaired", tally.repaired},
                    {details, DetailsOf(*row)}});
  }
  return list;
}

Json GroupJson(const LogSummary::Group& group) {
  const LoggedRecord& record = group.first;
  Json loaded = Json::array();
  for (const auto& [name, path] : record.loaded) loaded.push_back({{"name", name}, {"path", path}});
  return {{"event", LoggedEventName(record.event)},
          {"request", record.request},
          {"error", record.error},
          {"loaded", loaded},
          {"fix", record.fix},
          {"cure", record.cure},
          {"ranks", NumberRanges(group.ranks)},
          {"hosts", HostsOf(group.tally)},
          {"jobs", group.tally.jobs.size()},
          {"users", group.tally.users.size()},
          {"records", group.tally.records()}};
}

}  // namespace

std::string LogReportText(const LogReport& report, const Style& style) {
  const LogSummary& summary = report.summary;
  const bool by_field = !report.by.empty();
  // Hosts that ran different jobs are bound to differ.
  Strings sections = {
      by_field || summary.has_several_jobs()
          ? TableText(summary.Libraries(), "library (fault)", kMostLibrariesRanked, style)
          : OutliersText(summary, style),
      by_field ? TableText(summary.ByField(), Cat(report.by, " (libraries)"), SIZE_MAX, style)
               : GroupsText(summary, style)};
  std::erase(sections, "");
  std::string text = absl::StrJoin(sections, "\n");

  if (text.empty() && !report.unread.any()) {
    Append(text, "no repair and no failure was logged", report.since.empty() ? "" : " since ",
           report.since, "\n");
  }
  if (const size_t routine = summary.RoutineFailures(); routine != 0) {
    Append(text, Count(routine, "routine failure"), " (probes and the like) not shown\n");
  }
  if (report.older != 0) {
    Append(text, Count(report.older, "record"), " from before ", report.since, " not shown\n");
  }
  return text + UnreadText(report.unread);
}

Json LogReportJson(const LogReport& report) {
  const LogSummary& summary = report.summary;
  const UnreadInput& unread = report.unread;
  Json outliers = Json::array();
  for (const auto& odd : summary.FindOutliers()) outliers.push_back(HostRanges(odd.hosts));
  Json groups = Json::array();
  for (const LogSummary::Group* group : summary.Groups()) groups.push_back(GroupJson(*group));
  Json json = {{"schema", kSchema},
               {"records", summary.records()},
               {"routine", summary.RoutineFailures()},
               {"since", OrNull(report.since)},
               {"older", report.older},
               {"unread",
                {{"logs", unread.logs},
                 {"damaged", unread.damaged},
                 {"cut_off", unread.cut_off},
                 {"other_lines", unread.other_text},
                 {"other_files", unread.other_files}}},
               {"differing_hosts", std::move(outliers)},
               {"libraries", RowsJson(summary.Libraries(), "faults")},
               {"groups", std::move(groups)}};
  if (!report.by.empty()) json["by_" + report.by] = RowsJson(summary.ByField(), "libraries");
  return json;
}

}  // namespace dlmend

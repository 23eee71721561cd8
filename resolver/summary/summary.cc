#include "resolver/summary/summary.h"

#include <algorithm>
#include <tuple>

#include "absl/hash/hash.h"
#include "resolver/base/strings.h"

namespace dlmend {
namespace {

// Beyond this many differences a host is unlike the rest altogether.
constexpr size_t kMostDifferences = 5;

bool IsUnrepaired(const LoggedRecord& record) {
  return record.event == LoggedRecord::Event::kUnrepaired;
}

// A repair is known by its files. The error varies with which symbol glibc met first.
std::string GroupKey(const LoggedRecord& record) {
  std::string key = Cat(LoggedEventName(record.event), "\n", record.request, "\n");
  if (IsUnrepaired(record)) Append(key, record.error, "\n", LibraryLeftUnsaid(record));
  for (const LoggedRecord::File& file : record.loaded) Append(key, "\n", file.path);
  return key;
}

}  // namespace

void Tally::Add(const LoggedRecord& record) {
  switch (record.event) {
    case LoggedRecord::Event::kUnrepaired:
      ++unrepaired;
      break;
    case LoggedRecord::Event::kWouldRepair:
      ++would_repair;
      break;
    case LoggedRecord::Event::kRepaired:
      ++repaired;
      break;
  }
  if (!record.job.empty()) jobs.insert(record.job);
  if (!record.user.empty()) users.insert(record.user);
  hosts.insert(record.host);
}

void LogSummary::Add(LoggedRecord record) {
  if (record.routine || IsUnrepaired(record)) {
    const size_t failure =
        absl::HashOf(record.host, record.job, record.pid, record.request, record.error);
    if (record.exited == false) {
      unfinished_.try_emplace(failure, record);
    } else if (record.exited == true || !record.routine) {
      finished_.insert(failure);
    }
    if (finished_.contains(failure)) unfinished_.erase(failure);
    if (record.exited == true) return;
    routine_surplus_[failure] += record.routine ? 1 : -1;
  }
  ++records_;
  if (record.routine) return;
  total_.Add(record);
  AddToRows(record);
  AddToGroup(std::move(record));
}

void LogSummary::Finish() {
  for (auto& [failure, record] : std::exchange(unfinished_, {})) {
    record.routine = false;
    --routine_surplus_[failure];
    total_.Add(record);
    AddToRows(record);
    AddToGroup(std::move(record));
  }
}

void LogSummary::AddToRows(const LoggedRecord& record) {
  Row* row = by_ != nullptr ? &RowFor(record.*by_, by_field_) : nullptr;
  if (row != nullptr) row->tally.Add(record);
  absl::flat_hash_set<const Row*> counted;  // a library may be in several findings
  for (const auto& [name, fault] : record.at_fault) {
    Row& library = RowFor(name, libraries_);
    ++library.details[fault];
    if (!counted.insert(&library).second) continue;
    library.tally.Add(record);
    if (row != nullptr) ++row->details[name];
  }
}

void LogSummary::AddToGroup(LoggedRecord record) {
  const auto [entry, is_new] = group_of_key_.try_emplace(GroupKey(record), groups_.size());
  Group& group = is_new ? groups_.emplace_back() : groups_[entry->second];
  group.tally.Add(record);
  if (record.rank) group.ranks.insert(*record.rank);
  groups_of_host_[record.host].insert(entry->second);
  // In a pilot that spans an upgrade, only the later records have a cure.
  if (is_new || (group.first.cure.empty() && !record.cure.empty())) group.first = std::move(record);
}

size_t LogSummary::RoutineFailures() const {
  int64_t count = 0;
  for (const auto& [failure, surplus] : routine_surplus_) count += std::max<int64_t>(surplus, 0);
  return static_cast<size_t>(count);
}

std::vector<const LogSummary::Group*> LogSummary::Groups() const {
  std::vector<const Group*> order;
  order.reserve(groups_.size());
  for (const Group& group : groups_) order.push_back(&group);
  std::ranges::stable_sort(order, {}, [](const Group* group) {
    return std::tuple(!IsUnrepaired(group->first), -std::ssize(group->tally.jobs),
                      group->tally.hosts.size(), std::string_view(group->first.request),
                      std::string_view(group->first.loaded.empty() ? group->first.error
                                                                   : group->first.loaded[0].path));
  });
  return order;
}

// The first few groups of `a` that `b` lacks.
std::vector<const LogSummary::Group*> LogSummary::Difference(const std::set<size_t>& a,
                                                             const std::set<size_t>& b) const {
  std::vector<const Group*> only;
  for (auto each = a.begin(); each != a.end() && only.size() < kMostDifferences; ++each) {
    if (!b.contains(*each)) only.push_back(&groups_[*each]);
  }
  return only;
}

std::vector<LogSummary::Outliers> LogSummary::FindOutliers() const {
  std::map<std::set<size_t>, std::set<std::string>> alike;
  for (const auto& [host, groups] : groups_of_host_) alike[groups].insert(host);
  // In a tie, the hosts that failed are the odd ones.
  const auto weight = [&](const auto& entry) {
    const bool sound = std::ranges::none_of(
        entry.first, [&](size_t index) { return IsUnrepaired(groups_[index].first); });
    return std::pair(entry.second.size(), sound);
  };
  auto usual = alike.begin();
  auto heaviest = std::pair(size_t{0}, false);
  for (auto each = alike.begin(); each != alike.end(); ++each) {
    if (weight(*each) <= heaviest) continue;
    heaviest = weight(*each);
    usual = each;
  }
  std::vector<Outliers> outliers;
  for (auto each = alike.begin(); each != alike.end(); ++each) {
    if (each == usual) continue;
    outliers.push_back({each->second, Difference(each->first, usual->first),
                        Difference(usual->first, each->first)});
  }
  return outliers;
}

LogSummary::Row& LogSummary::RowFor(const std::string& name, Rows& rows) {
  const auto [entry, is_new] = rows.try_emplace(name);
  if (is_new) entry->second.name = name;
  return entry->second;
}

std::vector<const LogSummary::Row*> LogSummary::Ranked(const Rows& rows) {
  std::vector<const Row*> order;
  order.reserve(rows.size());
  for (const auto& [name, row] : rows) order.push_back(&row);
  const auto reach = [](const Row* row) {
    const Tally& tally = row->tally;
    return std::tuple(tally.jobs.size(), tally.unrepaired, tally.hosts.size(), tally.records());
  };
  std::ranges::sort(order, [&](const Row* a, const Row* b) {
    return reach(a) != reach(b) ? reach(a) > reach(b) : a->name < b->name;
  });
  return order;
}

}  // namespace dlmend

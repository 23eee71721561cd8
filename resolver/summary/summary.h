// The records of one job or of a whole cluster, counted. The memory grows with what is distinct.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/node_hash_map.h"
#include "resolver/summary/logged_record.h"

namespace dlmend {

// How far something reached.
struct Tally {
  void Add(const LoggedRecord& record);
  size_t records() const { return unrepaired + would_repair + repaired; }

  size_t unrepaired = 0;
  size_t would_repair = 0;
  size_t repaired = 0;
  absl::flat_hash_set<std::string> jobs;
  absl::flat_hash_set<std::string> users;
  absl::flat_hash_set<std::string> hosts;
};

class LogSummary {
 public:
  // One repair or failure, however often it was logged.
  struct Group {
    LoggedRecord first;
    Tally tally;
    std::set<int64_t> ranks;
  };
  // A library with its faults, or a user, job, program or host with its libraries.
  struct Row {
    std::string name;
    Tally tally;
    absl::flat_hash_map<std::string, size_t> details;  // with the number of records
  };
  // Hosts that logged the same things as each other, and not what most hosts did.
  struct Outliers {
    std::set<std::string> hosts;
    std::vector<const Group*> extra;
    std::vector<const Group*> lacking;
  };
  using Field = std::string LoggedRecord::*;

  LogSummary() = default;
  explicit LogSummary(Field by) : by_(by) {}
  void Add(LoggedRecord record);
  // A failure counts after all if its process never came to exit.
  void Finish();

  size_t records() const { return records_; }
  // Without those that their process logged again, as it failed.
  size_t RoutineFailures() const;
  bool has_failures() const { return total_.records() != total_.repaired; }
  bool has_several_jobs() const { return total_.jobs.size() > 1 || total_.users.size() > 1; }

  // Failures first. Then, in one job, the rarest, which is the one to look at; among several jobs,
  // what hit the most.
  std::vector<const Group*> Groups() const;
  std::vector<Outliers> FindOutliers() const;
  // What hit the most jobs comes first.
  std::vector<const Row*> Libraries() const { return Ranked(libraries_); }
  std::vector<const Row*> ByField() const { return Ranked(by_field_); }

 private:
  using Rows = absl::node_hash_map<std::string, Row>;
  static Row& RowFor(const std::string& name, Rows& rows);
  static std::vector<const Row*> Ranked(const Rows& rows);
  void AddToRows(const LoggedRecord& record);
  void AddToGroup(LoggedRecord record);
  std::vector<const Group*> Difference(const std::set<size_t>& a, const std::set<size_t>& b) const;

  Field by_ = nullptr;
  size_t records_ = 0;
  Tally total_;
  std::vector<Group> groups_;
  absl::flat_hash_map<std::string, size_t> group_of_key_;
  absl::flat_hash_map<std::string, std::set<size_t>> groups_of_host_;
  Rows libraries_;
  Rows by_field_;
  // For the hash of a process and its failure: the routine records less the others.
  absl::flat_hash_map<size_t, int64_t> routine_surplus_;
  std::map<size_t, LoggedRecord> unfinished_;
  absl::flat_hash_set<size_t> finished_;
};

}  // namespace dlmend

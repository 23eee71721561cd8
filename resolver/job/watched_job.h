// A job under a parent, which sees what no process of it can: how it really ended.
#pragma once

#include <optional>
#include <set>

#include "resolver/job/parent.h"
#include "resolver/job/private_directory.h"
#include "resolver/serve/hearing.h"

namespace dlmend {

class WatchedJob {
 public:
  // `command` ends with a null pointer.
  explicit WatchedJob(char** command);
  WatchedJob(const WatchedJob&) = delete;
  WatchedJob& operator=(const WatchedJob&) = delete;
  ~WatchedJob();

  // Runs it once, and gives its wait status. Nothing if there is no private directory, or no child.
  std::optional<int> Try(std::span<OutputStream> streams = {});
  // Makes later tries record their successful loads, for ReadLoads.
  void TraceLoads();
  // The names and the files of the successful dlopen calls, and the programs that started.
  std::set<std::string> ReadLoads() const;
  // The calls of ReportRollbackToParent in the job.
  off_t CountNestedRollbacks() const;
  // What the last try's journal and its output show.
  std::vector<Heard> Hear(const OutputEnd& output);
  // Gives that program these variables from the next try on. False if it has them already.
  bool EditStart(const Heard& heard);

  JobParent& parent() { return parent_; }

 private:
  std::shared_ptr<Machine> MachineOf(const ShimRequest& entry);
  void AddFromOutput(const OutputEnd& output, std::vector<Heard>& heard);

  char** command_;
  const Variables original_variables_ = Variables::OfThisProcess();
  JobParent parent_;
  const PrivateDirectory directory_;
  int tries_ = 0;
  int status_ = 0;
  std::set<std::string> edits_;
  std::vector<std::shared_ptr<Machine>> machines_;
};

// For a `dlmend fix` inside a watched job, whose rollbacks are part of that job.
void ReportRollbackToParent();

}  // namespace dlmend

// Reads the logs that `report` is given, and keeps account of all that it could not read.
//
// An all-clear must rest on every record, yet a directory of logs often holds a job's other files
// too. So text that may have been a record is told apart from text that never was one.
#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "resolver/summary/logged_record.h"

namespace dlmend {

struct UnreadInput {
  size_t logs = 0;         // files and directories that could not be read
  size_t damaged = 0;      // records that may have been failures
  size_t cut_off = 0;      // records that end early, and show no failure as far as they go
  size_t other_text = 0;   // lines of a log that are no records
  size_t other_files = 0;  // files in a directory that are no logs

  bool any() const { return logs + damaged + cut_off + other_text + other_files != 0; }
};

class LogReader {
 public:
  using Complaint = void (*)(std::string_view label, std::string_view text);
  LogReader(std::function<void(LoggedRecord)> take, Complaint complain)
      : take_(std::move(take)), complain_(complain) {}

  // A file, a directory with all below it, or "-". No file is read twice.
  void Read(const std::string& path) { Read(path, /*named=*/true); }

  size_t records() const { return records_; }
  const UnreadInput& unread() const { return unread_; }

 private:
  void Read(const std::string& path, bool named);
  void ReadDirectory(const std::string& directory);
  void ReadFile(const std::string& path, bool must_be_a_log);
  void Refuse(std::string_view why);
  void PassOver(const std::string& path);

  std::function<void(LoggedRecord)> take_;
  Complaint complain_;
  absl::flat_hash_set<std::pair<dev_t, ino_t>> visited_;
  size_t records_ = 0;
  UnreadInput unread_;
};

}  // namespace dlmend

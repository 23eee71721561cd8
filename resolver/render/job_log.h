// What a job's logs get of a plan, and when. docs/log.md describes the records.
#pragma once

#include <optional>
#include <string>

#include "resolver/diagnose/diagnosis.h"

namespace dlmend {

enum class Moment { kAtOnce, kAtOnceInNotebook, kAtFailingExit };

struct LogDecision {
  bool text = false;
  bool json = false;
  bool routine = false;      // a failure that the job may well survive
  bool ask_at_exit = false;  // there is more to say if the process exits with a failure
  bool end_process = false;
  bool is_certain = true;  // else it gets two lines, and no promise
  bool offers_fix = true;  // the `dlmend fix` line, where this user has no other command

  // A healthy job should not pay for reading the packages' records.
  bool ShowsCure() const { return text || (json && !routine); }
  bool operator==(const LogDecision&) const = default;
};
LogDecision WhatToLog(const Plan& plan, const Settings& settings, Moment moment);

// Whose record it is.
struct Writer {
  int pid = 0;
  std::optional<int> rank;
  std::string user;
  std::string job;
  std::string program;
  Strings invoked_as;
  bool will_exit = false;  // by `exit`, if all goes well
};

// Each is empty if the decision leaves it out.
struct LogRecords {
  std::string text;  // without the prefix of each line
  std::string json;
  std::string json_at_exit;  // says that the process has lived to exit
};
LogRecords RecordsOf(Machine& machine, const Diagnosis& diagnosis, const LogDecision& decision,
                     const Writer& writer);

// What failed, in one line.
std::string FactOf(const Diagnosis& diagnosis);

std::string WarningLines(const Strings& warnings);

}  // namespace dlmend

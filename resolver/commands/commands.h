// The commands for people. Each returns its exit status.
#pragma once

#include <optional>
#include <string>

#include "resolver/base/paths.h"

namespace dlmend {

inline constexpr int kAllWell = 0;
inline constexpr int kProblemFound = 1;
inline constexpr int kWrongCall = 2;

struct CheckOptions {
  Strings ignore;
  bool strict = false;
  bool json = false;
};
int CheckCommand(const Strings& targets, const CheckOptions& options);
// `python` is empty for the one on PATH.
int DoctorCommand(const std::string& python, bool json);
int EnvCommand(const Strings& targets, bool json);
int ExplainCommand(const std::string& file, bool json);

struct FixOptions {
  bool yes = false;
  bool dry_run = false;
  bool json = false;
  bool list = false;
  bool undo = false;
  std::optional<int> id;
  std::optional<unsigned> timeout_seconds;
};
// `command` is null, or ends with a null pointer.
int FixCommand(const Strings& targets, char** command, const FixOptions& options);

// With no `output`, into the user's own folder of maps.
int IndexCommand(const Strings& patterns, const std::string& output);
int PathCommand();

struct ReportOptions {
  bool json = false;
  std::optional<std::string> since;
  std::string by;  // user, job, program or host
};
int ReportCommand(const Strings& logs, const ReportOptions& options);

// `command` ends with a null pointer.
int RunCommand(char** command, bool retry);

}  // namespace dlmend

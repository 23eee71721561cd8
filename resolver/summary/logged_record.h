// A record of the JSON log, as far as `report` needs it. docs/json.md describes the fields.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "resolver/base/paths.h"

namespace dlmend {

// A field that is null, or that an older release did not write, is empty.
struct LoggedRecord {
  enum class Event { kUnrepaired, kWouldRepair, kRepaired };
  struct File {
    std::string name;
    std::string path;
  };
  struct Library {
    std::string name;
    std::string fault;
  };

  Event event = Event::kUnrepaired;
  bool routine = false;
  bool is_certain = true;
  std::optional<bool> exited;  // false: a later record is to say so
  std::string time;
  std::string host;
  std::string user;
  std::string job;
  std::string program;
  std::string pid;
  std::optional<int> rank;
  std::string request;
  std::string error;
  std::vector<File> loaded;
  std::vector<Library> at_fault;  // absent, or hidden by an unfit copy
  Strings fix;                    // what to install, then the commands
  Strings cure;
  bool cure_is_guess = false;
  std::string for_root;  // a cure that its user could not run
  Strings other_builds;  // that a repair could have taken
};

const char* LoggedEventName(LoggedRecord::Event event);

// The first library at fault, where the error does not name it, as for a program's start.
std::string_view LibraryLeftUnsaid(const LoggedRecord& record);

// The error says why this JSON object is not a record.
absl::StatusOr<LoggedRecord> ParseLoggedRecord(const nlohmann::json& object);

}  // namespace dlmend

#include "resolver/summary/logged_record.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "resolver/base/strings.h"

namespace dlmend {
namespace {

const nlohmann::json& FieldOf(const nlohmann::json& object, const char* key) {
  static const nlohmann::json kAbsent;
  const auto found = object.find(key);
  return found != object.end() ? *found : kAbsent;
}

std::string AsText(const nlohmann::json& value) {
  return value.is_string() ? value.get<std::string>() : value.is_number() ? value.dump() : "";
}

std::string TextOf(const nlohmann::json& object, const char* key) {
  return AsText(FieldOf(object, key));
}

bool IsFaultOfALibrary(std::string_view fault) {
  constexpr std::array<std::string_view, 7> kFaults = {
      "missing",         "broken",       "wrong-copy",     "alias",
      "old-copy-loaded", "unfit-driver", "driver-off-path"};
  return std::ranges::find(kFaults, fault) != kFaults.end();
}

void ReadFindings(const nlohmann::json& findings, LoggedRecord& record) {
  for (const auto& finding : findings) {
    std::string fault = TextOf(finding, "fault");
    if (IsFaultOfALibrary(fault)) {
      record.at_fault.push_back({TextOf(finding, "name"), std::move(fault)});
    }
    for (const auto& build : FieldOf(finding, "other_builds"))
      AddOnce(record.other_builds, AsText(build));
    const std::string install = TextOf(finding, "install");
    if (!install.empty() && record.event == LoggedRecord::Event::kUnrepaired) {
      AddOnce(record.fix, install);
    }
  }
  if (record.error.empty() && record.event == LoggedRecord::Event::kUnrepaired &&
      findings.is_array() && !findings.empty())
    record.error = TextOf(findings.front(), "message");
  // With no findings, glibc's own text may still name the library.
  const size_t name_end = record.error.find(": cannot open shared object file");
  if (findings.empty() && name_end != std::string::npos) {
    record.at_fault.push_back({record.error.substr(0, name_end), "missing"});
  }
}

}  // namespace

const char* LoggedEventName(LoggedRecord::Event event) {
  switch (event) {
    case LoggedRecord::Event::kUnrepaired:
      return "unrepaired";
    case LoggedRecord::Event::kWouldRepair:
      return "would-repair";
    case LoggedRecord::Event::kRepaired:
      return "repaired";
  }
  return "";
}

std::string_view LibraryLeftUnsaid(const LoggedRecord& record) {
  if (record.at_fault.empty() || record.error.contains(record.at_fault.front().name)) return {};
  return record.at_fault.front().name;
}

absl::StatusOr<LoggedRecord> ParseLoggedRecord(const nlohmann::json& object) {
  using enum LoggedRecord::Event;
  constexpr std::array kEvents = {kUnrepaired, kWouldRepair, kRepaired};
  const auto* event = std::ranges::find(kEvents, TextOf(object, "event"), LoggedEventName);
  if (event == kEvents.end()) return absl::InvalidArgumentError("it has no known \"event\"");
  if (!FieldOf(object, "request").is_string()) {
    return absl::InvalidArgumentError("it has no \"request\"");
  }

  LoggedRecord record{.event = *event,
                      .routine = FieldOf(object, "routine") == true,
                      .time = TextOf(object, "time"),
                      .host = TextOf(object, "host"),
                      .user = TextOf(object, "user"),
                      .job = TextOf(object, "job"),
                      .program = TextOf(object, "program"),
                      .pid = TextOf(object, "pid"),
                      .request = TextOf(object, "request"),
                      .error = TextOf(object, "error")};
  if (int rank = 0; ParseNumber(TextOf(object, "rank"), &rank)) record.rank = rank;
  for (const auto& file : FieldOf(object, "loaded")) {
    record.loaded.push_back({TextOf(file, "name"), TextOf(file, "path")});
  }
  ReadFindings(FieldOf(object, "findings"), record);
  if (std::string load = TextOf(object, "module_load"); !load.empty()) {
    record.fix.push_back(std::move(load));
  }
  for (const auto& command : FieldOf(object, "fix")) record.fix.push_back(AsText(command));
  for (const auto& command : FieldOf(object, "cure")) record.cure.push_back(AsText(command));
  record.is_certain = FieldOf(object, "certain") != false;
  if (const auto& exited = FieldOf(object, "exited"); exited.is_boolean())
    record.exited = exited == true;
  for (const auto& option : FieldOf(object, "options")) {
    if (record.cure.empty() && record.for_root.empty() && FieldOf(option, "needs_root") == true)
      record.for_root = TextOf(option, "command");
  }
  record.cure_is_guess = FieldOf(object, "cure_is_guess") == true;
  return record;
}

}  // namespace dlmend

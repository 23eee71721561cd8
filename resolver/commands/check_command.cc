#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <nlohmann/json.hpp>

#include "resolver/base/strings.h"
#include "resolver/base/text.h"
#include "resolver/commands/commands.h"
#include "resolver/commands/console.h"
#include "resolver/render/file_report.h"
#include "resolver/render/scan_report.h"

namespace dlmend {
namespace {

Scan ScanWithProgress(Machine& machine, const std::string& directory, const Strings& ignore) {
  if (isatty(STDERR_FILENO) == 0)
    return ScanDirectory(machine, machine.variables, directory, {ignore});
  const auto show = [](size_t done, size_t total) {
    if (done % 8 == 0) std::fputs(Cat("\rchecking ", done, " of ", total).c_str(), stderr);
  };
  Scan scan = ScanDirectory(machine, machine.variables, directory, {ignore, show});
  std::fputs(Cat("\r", std::string(32, ' '), "\r").c_str(), stderr);
  return scan;
}

int CheckDirectory(Machine& machine, const std::string& directory, const CheckOptions& options,
                   Json& results) {
  const Scan scan = ScanWithProgress(machine, directory, options.ignore);
  for (const std::string& each : scan.unreadable) Complain("error", Cat(each, " cannot be read"));
  if (scan.checked + scan.ignored == 0)
    Complain("warning", Cat(directory, " holds no library and no program"));
  if (options.json) {
    results.push_back(ScanToJson(machine, scan, directory, options.strict));
  } else {
    Print(RenderScan(machine, scan, directory, options.strict, StyleOf(STDOUT_FILENO)));
  }
  if (!scan.unreadable.empty()) return kWrongCall;
  return scan.Passes(options.strict) ? kAllWell : kProblemFound;
}

int CheckFile(Machine& machine, const std::string& target, const CheckOptions& options,
              Json& results) {
  const absl::StatusOr<Request> request = RequestForArgument(machine, target);
  if (!request.ok()) {
    Complain("error", Message(request.status()));
    results.push_back(
        {{"target", target}, {"status", "unreadable"}, {"reason", Message(request.status())}});
    return kWrongCall;
  }
  const Inspection inspection = Inspect(machine, machine.variables, *request);
  const Diagnosis diagnosis = Diagnose(machine, inspection, {Evidence::kAskedFor});
  const bool passes = inspection.plan.result == Result::kHealthy &&
                      (!options.strict || StubsIn(machine, inspection.hosted.closure).empty());
  if (options.json) {
    results.push_back(FileToJson(machine, inspection, diagnosis));
    results.back()["passes"] = passes;
  } else {
    Print(RenderFile(machine, inspection, diagnosis, StyleOf(STDOUT_FILENO)));
  }
  return passes ? kAllWell : kProblemFound;
}

}  // namespace

int CheckCommand(const Strings& targets, const CheckOptions& options) {
  Machine machine(Variables::OfThisProcess());
  ShowWarnings(machine);
  Json results = Json::array();
  int status = kAllWell;
  for (const std::string& target : targets) {
    if (!options.json && &target != &targets.front()) Print("\n");
    const bool is_directory = !target.empty() && machine.fs.IsDirectory(target);
    status = std::max(
        status, (is_directory ? CheckDirectory : CheckFile)(machine, target, options, results));
  }
  ShowWarnings(machine);
  if (options.json) Print(Dump({{"schema", kSchema}, {"results", results}}, /*indented=*/true));
  return status;
}

}  // namespace dlmend

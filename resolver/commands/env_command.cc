#include <unistd.h>

#include <cstdio>
#include <nlohmann/json.hpp>

#include "resolver/commands/commands.h"
#include "resolver/commands/console.h"
#include "resolver/render/scan_report.h"

namespace dlmend {

int EnvCommand(const Strings& targets, bool json) {
  Machine machine(Variables::OfThisProcess());
  ShowWarnings(machine);
  Strings directories;
  std::vector<Request> requests;
  for (const std::string& target : targets) {
    if (!target.empty() && machine.fs.IsDirectory(target)) {
      directories.push_back(target);
      continue;
    }
    absl::StatusOr<Request> request = RequestForArgument(machine, target);
    if (!request.ok()) {
      Complain("error", Message(request.status()));
      return kWrongCall;
    }
    // Whoever names a library here wants it, and is not probing.
    if (request->kind == Request::kDlopen) request->kind = Request::kDependency;
    requests.push_back(*std::move(request));
  }

  const Exports exports = FindExports(machine, requests, directories);
  for (const Exports::Shortfall& shortfall : exports.shortfalls) {
    Complain("error", Cat("these variables are not enough for ", shortfall.target));
    for (const Diagnostic& each : DiagnosticsOf(machine, shortfall, exports))
      std::fputs(Render(each, StyleOf(STDERR_FILENO)).c_str(), stderr);
  }
  ShowWarnings(machine);

  Json changed = Json::object();
  for (const EnvEdit& edit : exports.edits) {
    changed[edit.variable] = exports.variables.Get(edit.variable);
    if (!json) Print(ShellCommand(edit) + "\n");
  }
  if (json) Print(Dump({{"schema", kSchema}, {"variables", changed}}, /*indented=*/true));
  if (!exports.shortfalls.empty()) return kProblemFound;
  if (!json && changed.empty() && isatty(STDOUT_FILENO) != 0) Print("# nothing needs to be set\n");
  return kAllWell;
}

}  // namespace dlmend

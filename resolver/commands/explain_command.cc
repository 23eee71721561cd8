#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "resolver/base/lines.h"
#include "resolver/base/strings.h"
#include "resolver/base/text.h"
#include "resolver/commands/commands.h"
#include "resolver/commands/console.h"
#include "resolver/render/explanations.h"

namespace dlmend {

int ExplainCommand(const std::string& file, bool json) {
  constexpr size_t kLongestLine = size_t{256} << 10;
  Machine machine(Variables::OfThisProcess(), Machine::Knows::kMapAndMessages);
  ShowWarnings(machine);
  if (file == "-" && isatty(STDIN_FILENO) != 0)
    Complain("note", "paste the error, then press Ctrl-D");
  LogScanner scanner(machine.map.messages);
  size_t lines = 0;
  const absl::Status status = ForEachLine(file, kLongestLine, [&](const Line& line) {
    scanner.Scan(line.text, line.number);
    lines = line.number;
  });
  if (!status.ok()) {
    Complain("error", Message(status));
    return kWrongCall;
  }
  if (scanner.overflowed()) {
    Complain("warning",
             Cat("only the first ", LogScanner::kMostFailures, " distinct failures are explained"));
  }

  const std::vector<Diagnostic> causes =
      DiagnosticsOf(machine, Explain(scanner.failures(), machine));
  ShowWarnings(machine);
  if (json) {
    Json list = Json::array();
    for (const Diagnostic& cause : causes) list.push_back(ToJson(cause));
    Print(Dump({{"schema", kSchema}, {"causes", list}}, /*indented=*/true));
  } else if (causes.empty()) {
    Print(Cat("no failure to load a library in ", Count(lines, "line"), "\n"));
  } else {
    const Style style = StyleOf(STDOUT_FILENO);
    for (const Diagnostic& cause : causes)
      Print(Cat(&cause == &causes.front() ? "" : "\n", Render(cause, style)));
  }
  const bool failed = std::any_of(causes.begin(), causes.end(), [](const Diagnostic& cause) {
    return cause.severity != Severity::kNote;
  });
  return failed ? kProblemFound : kAllWell;
}

}  // namespace dlmend

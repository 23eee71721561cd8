#include "fuzz.h"
#include "resolver/base/strings.h"
#include "resolver/base/text.h"
#include "resolver/pasted/scanner.h"
#include "resolver/places/machine.h"

void Fuzz(std::string_view bytes) {
  static const dlmend::Machine machine(dlmend::Variables(),
                                       dlmend::Machine::Knows::kMapAndMessages);
  static const dlmend::LogScanner fresh(machine.map.messages);
  dlmend::LogScanner scanner = fresh;
  size_t number = 0;
  for (const std::string& line : dlmend::Split(dlmend::DecodeText(bytes), '\n')) {
    scanner.Scan(line, ++number);
    Require(line.empty() || dlmend::ParseDlerror(line).text == line);
  }
  const auto& failures = scanner.failures();
  for (const dlmend::LoggedFailure& seen : failures) {
    Require(seen.message != nullptr || !seen.error.object.empty());
    // Otherwise it would belong to no list of alternatives, and go unexplained.
    Require(failures.at(seen.first_alternative).first_alternative == seen.first_alternative);
  }
}

#include "resolver/map/packages.h"

#include "resolver/base/strings.h"

namespace dlmend {

std::string Lookup(const PatternTable& table, std::string_view name, std::string_view version) {
  const std::string_view minor = Before(After(version, "."), ".");
  std::string text = absl::StrReplaceAll(ForAbseil(LongestMatch(table, name)),
                                         {{"{version}", ForAbseil(version)},
                                          {"{major}", ForAbseil(Before(version, "."))},
                                          {"{minor}", ForAbseil(minor)}});
  const std::string_view rest = After(text, "{minor+");
  uint32_t number = 0;
  uint32_t offset = 0;
  if (!ParseNumber(Before(rest, "}"), &offset) || !ParseNumber(minor, &number)) return text;
  return Cat(Before(text, "{minor+"), number + offset, After(rest, "}"));
}

}  // namespace dlmend

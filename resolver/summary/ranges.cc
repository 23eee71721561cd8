#include "resolver/summary/ranges.h"

#include <map>
#include <tuple>

#include "absl/strings/str_format.h"
#include "resolver/base/paths.h"
#include "resolver/base/strings.h"

namespace dlmend {

std::string NumberRanges(const std::set<int64_t>& numbers, size_t width) {
  Strings ranges;
  const auto padded = [&](int64_t number) {
    return absl::StrFormat("%0*d", static_cast<int>(width), number);
  };
  for (auto next = numbers.begin(); next != numbers.end();) {
    const int64_t first = *next;
    int64_t last = first;
    while (++next != numbers.end() && *next - 1 == last) last = *next;
    ranges.push_back(first == last ? padded(first) : Cat(padded(first), "-", padded(last)));
  }
  return absl::StrJoin(ranges, ",");
}

std::string HostRanges(const std::set<std::string>& hosts) {
  constexpr std::string_view kDigits = "0123456789";
  constexpr size_t kMostDigits = 9;
  struct Numbered {
    std::string prefix;
    std::string digits;
    std::string suffix;
  };
  std::vector<Numbered> numbered;
  std::set<std::tuple<std::string, std::string, size_t>> padded;
  Strings parts;
  for (const std::string& host : hosts) {
    const size_t end = host.find_last_of(kDigits, host.find('.')) + 1;
    const size_t start = end == 0 ? 0 : host.find_last_not_of(kDigits, end - 1) + 1;
    if (end == 0 || end - start > kMostDigits) {
      parts.push_back(host);
      continue;
    }
    const Numbered& name = numbered.emplace_back(
        Numbered{host.substr(0, start), host.substr(start, end - start), host.substr(end)});
    if (name.digits.size() > 1 && name.digits[0] == '0') {
      padded.emplace(name.prefix, name.suffix, name.digits.size());
    }
  }
  // node10 goes with node09 if there is one, and otherwise with node9.
  std::map<std::tuple<std::string, std::string, size_t>, std::set<int64_t>> groups;
  for (const Numbered& name : numbered) {
    const bool pads = padded.contains({name.prefix, name.suffix, name.digits.size()});
    groups[{name.prefix, name.suffix, pads ? name.digits.size() : 0}].insert(
        std::stoll(name.digits));
  }
  for (const auto& [group, numbers] : groups) {
    const auto& [prefix, suffix, width] = group;
    const std::string ranges = NumberRanges(numbers, width);
    parts.push_back(numbers.size() == 1 ? Cat(prefix, ranges, suffix)
                                        : Cat(prefix, "[", ranges, "]", suffix));
  }
  return absl::StrJoin(parts, ",");
}

}  // namespace dlmend

// Paths and library names as text. Nothing here touches the file system.
#pragma once

#include <algorithm>
#include <ranges>
#include <string>
#include <string_view>
#include <vector>

namespace dlmend {

using Strings = std::vector<std::string>;

// Appends `value` unless it is there already. True if it was not.
bool AddOnce(Strings& list, std::string_view value);

inline bool IsAbsolute(std::string_view path) { return path.starts_with('/'); }
inline bool IsBareName(std::string_view name) { return !name.contains('/'); }

std::string_view Basename(std::string_view path);
std::string_view Dirname(std::string_view path);
std::string Join(std::string_view directory, std::string_view name);

// Drops "." and doubled or trailing slashes. ".." stays, since it may follow a link.
std::string Clean(std::string_view path);

// True for the directory itself too.
bool IsBelow(std::string_view path, std::string_view directory);

// Shell patterns, in which `*` also matches a slash.
bool Matches(const std::string& pattern, std::string_view text);
bool MatchesAny(const Strings& patterns, std::string_view text);
// From a pattern to a text. Empty if none matches.
template <typename Table>
std::string_view LongestMatch(const Table& table, std::string_view text) {
  const typename Table::value_type* best = nullptr;
  for (const auto& entry : table) {
    if ((best == nullptr || entry.first.size() > best->first.size()) && Matches(entry.first, text))
      best = &entry;
  }
  return best != nullptr ? best->second : std::string_view();
}
bool IsPattern(std::string_view text);
std::string EscapePattern(std::string_view text);

// A pattern with a slash is held against the whole path, any other against the file's name.
bool MatchesFile(const Strings& patterns, std::string_view path);

// "latest" first, then by number: 12.10 before 12.9, and 8.0.0 before 8.0.RC1.
bool IsNewer(std::string_view a, std::string_view b);

// Debian renamed some libraries for 64-bit times, which changed nothing on a 64-bit system. So
// libaio.so.1t64 is libaio.so.1, and the other way round. Empty for a name with no version.
std::string NearNameOf(std::string_view library);

// libcudart.so.11.0 has the stem "libcudart.so", the version "11.0" and the major "11".
struct LibraryName {
  explicit LibraryName(std::string_view name);
  std::string_view major() const { return version.substr(0, version.find('.')); }

  // Not a backup or a debugger's script, such as libx.so.1.bak or libx.so.1-gdb.py.
  bool is_regular() const {
    return stem.ends_with(".so") && version.find_first_not_of("0123456789.") == version.npos;
  }

  std::string_view stem;
  std::string_view version;
};

}  // namespace dlmend

#include "resolver/base/paths.h"

#include <fnmatch.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "resolver/base/strings.h"

namespace dlmend {
namespace {

bool IsPatternCharacter(char c) { return c == '*' || c == '?' || c == '[' || c == '\\'; }

std::string_view TakeNumber(std::string_view& text) {
  const size_t end = std::min(text.find_first_not_of("0123456789"), text.size());
  std::string_view number = text.substr(0, end);
  text.remove_prefix(end);
  number.remove_prefix(std::min(number.find_first_not_of('0'), number.size()));
  return number;
}

}  // namespace

bool AddOnce(Strings& list, std::string_view value) {
  if (std::ranges::contains(list, value)) return false;
  list.emplace_back(value);
  return true;
}

std::string_view Basename(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string_view Dirname(std::string_view path) {
  const size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return ".";
  return path.substr(0, std::max<size_t>(slash, 1));
}

std::string Join(std::string_view directory, std::string_view name) {
  std::string path(directory);
  if (!path.empty() && path.back() != '/') path += '/';
  return path += name;
}

std::string Clean(std::string_view path) {
  if (IsAbsolute(path) && !path.ends_with('/') && !path.contains("//") && !path.contains("/.")) {
    return std::string(path);
  }
  std::string clean = IsAbsolute(path) ? "/" : "";
  while (!path.empty()) {
    const std::string_view part = path.substr(0, path.find('/'));
    path.remove_prefix(std::min(part.size() + 1, path.size()));
    if (part.empty() || part == ".") continue;
    if (!clean.empty() && clean.back() != '/') clean += '/';
    clean += part;
  }
  return clean.empty() ? "." : clean;
}

bool IsBelow(std::string_view path, std::string_view directory) {
  return !directory.empty() && path.starts_with(directory) &&
         (path.size() == directory.size() || directory == "/" || path[directory.size()] == '/');
}

bool Matches(const std::string& pattern, std::string_view text) {
  // Most patterns differ from most names within their literal beginning.
  for (size_t i = 0; i < pattern.size(); ++i) {
    if (IsPatternCharacter(pattern[i])) {
      return fnmatch(pattern.c_str() + i, std::string(text.substr(i)).c_str(), 0) == 0;
    }
    if (i == text.size() || pattern[i] != text[i]) return false;
  }
  return pattern.size() == text.size();
}

bool MatchesAny(const Strings& patterns, std::string_view text) {
  return std::any_of(patterns.begin(), patterns.end(),
                     [&](const std::string& pattern) { return Matches(pattern, text); });
}

bool MatchesFile(const Strings& patterns, std::string_view path) {
  return std::any_of(patterns.begin(), patterns.end(), [&](const std::string& pattern) {
    return Matches(pattern, IsBareName(pattern) ? Basename(path) : path);
  });
}

bool IsPattern(std::string_view text) { return std::ranges::any_of(text, IsPatternCharacter); }

std::string EscapePattern(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (IsPatternCharacter(c)) escaped += '\\';
    escaped += c;
  }
  return escaped;
}

bool IsNewer(std::string_view a, std::string_view b) {
  if ((a == "latest") != (b == "latest")) return a == "latest";
  const bool tie_break = a > b;  // 1.01 and 1.1 need an order too
  while (!a.empty() && !b.empty()) {
    const bool a_digit = absl::ascii_isdigit(a[0]);
    if (a_digit != absl::ascii_isdigit(b[0])) return a_digit;
    if (a_digit) {
      const std::string_view x = TakeNumber(a);
      const std::string_view y = TakeNumber(b);
      if (x != y) return x.size() != y.size() ? x.size() > y.size() : x > y;
    } else if (a[0] != b[0]) {
      return a[0] > b[0];
    } else {
      a.remove_prefix(1);
      b.remove_prefix(1);
    }
  }
  return a.empty() && b.empty() ? tie_break : b.empty();
}

LibraryName::LibraryName(std::string_view name) : stem(name) {
  const size_t suffix = name.find(".so.");
  if (suffix == std::string_view::npos || suffix + 4 == name.size() ||
      !absl::ascii_isdigit(name[suffix + 4])) {
    return;
  }
  stem = name.substr(0, suffix + 3);
  version = name.substr(suffix + 4);
}

std::string NearNameOf(std::string_view library) {
  constexpr std::string_view kMark = "t64";
  if (!library.contains(".so.")) return "";
  return library.ends_with(kMark) ? Cat(library.substr(0, library.size() - kMark.size()))
                                  : Cat(library, kMark);
}

}  // namespace dlmend

#include "resolver/pasted/log_text.h"

#include <algorithm>

#include "resolver/base/strings.h"
#include "resolver/ldso/loader_error.h"
#include "resolver/ldso/translations.h"

namespace dlmend {
namespace {

constexpr size_t kLongestPath = 4096;
constexpr size_t kMostLibrariesInALine = 8;

std::string Normalise(std::string_view line) {
  std::string text = absl::StrReplaceAll(ForAbseil(line), {{"\u00a0", " "},
                                                           {"\u202f", " "},
                                                           {"\u3000", " "},
                                                           {"\u200b", ""},
                                                           {"\ufeff", ""},
                                                           {"\t", " "},
                                                           {"\u2018", "'"},
                                                           {"\u2019", "'"},
                                                           {"\u201c", "\""},
                                                           {"\u201d", "\""},
                                                           {"\\'", "'"},
                                                           {"\\\"", "\""},
                                                           {"\\n", " "},
                                                           {"\\/", "/"}});
  std::replace(text.begin(), text.end(), '\0', ' ');
  absl::RemoveExtraAsciiWhitespace(&text);
  return text;
}

}  // namespace

std::string WithoutColours(std::string_view line) {
  std::string plain;
  for (size_t i = 0; i < line.size(); ++i) {
    if (line[i] != '\x1b') {
      plain += line[i];
    } else if (++i < line.size() && line[i] == '[') {
      while (++i < line.size() && !absl::ascii_isalpha(line[i])) {
      }
    }
  }
  return plain;
}

// Some translations have the very quotes and spaces that are undone here, so they get two chances.
std::string PlainText(std::string_view line) { return InEnglish(Normalise(InEnglish(line))); }

std::string LastObject(std::string_view text) {
  text.remove_prefix(text.size() - std::min(text.size(), kLongestPath));
  text.remove_prefix(text.find_last_of(":'\"`|") + 1);
  const std::string_view word = text.substr(text.find_last_of(" ([<>=") + 1);
  if (IsAbsolute(word) || word.starts_with("./") || word.starts_with("../") || IsBareName(word)) {
    return std::string(word);
  }
  const size_t start = text.rfind(" /");
  if (start != std::string_view::npos) return std::string(text.substr(start + 1));
  return std::string(IsAbsolute(text) ? text : word);
}

Strings LibrariesIn(std::string_view text) {
  Strings libraries;
  for (const auto word : absl::StrSplit(ForAbseil(text), absl::ByAnyChar(" :=([{<>'\"`"))) {
    if (libraries.size() == kMostLibrariesInALine) break;
    if (FromAbseil(word).contains(".so")) AddOnce(libraries, FirstWord(FromAbseil(word)));
  }
  return libraries;
}

}  // namespace dlmend

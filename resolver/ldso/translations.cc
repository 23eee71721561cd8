#include "resolver/ldso/translations.h"

#include <algorithm>
#include <vector>

#include "resolver/base/strings.h"

namespace dlmend {
namespace {

struct Translation {
  std::string_view text;
  std::string_view english;
};

std::vector<Translation> ReadTranslations() {
  std::vector<Translation> translations;
  std::string_view english;
  for (std::string_view rest = TranslationsText(); !rest.empty(); rest = After(rest, "\n")) {
    const std::string_view line = Before(rest, "\n");
    if (line.starts_with('\t')) {
      translations.push_back({line.substr(1), english});
    } else if (!line.starts_with('#')) {
      english = line;
    }
  }
  return translations;
}

// The longest one that `text` begins with; null if there is none.
const Translation* TranslationAt(std::string_view text) {
  static const std::vector<Translation> translations = ReadTranslations();
  const Translation* longest = nullptr;
  for (const Translation& each : translations) {
    if (text.empty() || text[0] != each.text[0] || !text.starts_with(each.text)) continue;
    if (longest == nullptr || each.text.size() > longest->text.size()) longest = &each;
  }
  return longest;
}

}  // namespace

std::string InEnglish(std::string_view text) {
  std::string english;
  while (text.contains(": ")) {
    Append(english, Before(text, ": "), ": ");
    text = After(text, ": ");
    if (const Translation* found = TranslationAt(text)) {
      english += found->english;
      text.remove_prefix(found->text.size());
    }
  }
  return english.append(text);
}

std::string_view TranslationsText() {
  static constexpr unsigned char kText[] = {
#embed "config/glibc-translations.txt"
  };
  return {reinterpret_cast<const char*>(kText), sizeof kText};
}

}  // namespace dlmend

// dlerror speaks the user's language once a program has set its locale, as Java and R do.
#pragma once

#include <string>
#include <string_view>

namespace dlmend {

// config/glibc-translations.txt.
std::string_view TranslationsText();

// The same text, with each of glibc's translated phrases that follows a ": " in English.
std::string InEnglish(std::string_view text);

}  // namespace dlmend

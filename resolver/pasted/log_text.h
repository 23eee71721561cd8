// A line of a log, after terminals, chat programs and JSON loggers have had it.
#pragma once

#include <string>
#include <string_view>

#include "resolver/base/paths.h"

namespace dlmend {

std::string WithoutColours(std::string_view line);

// With plain quotes, single spaces, and glibc's errors in English.
std::string PlainText(std::string_view line);

// The name or path with which `text` ends. An absolute path may have spaces in it.
std::string LastObject(std::string_view text);

// The first few words that are libraries' names or paths.
Strings LibrariesIn(std::string_view text);

}  // namespace dlmend

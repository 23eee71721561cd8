// Other people's bytes, coming in and going out.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace dlmend {

// Empty if the text begins with none.
std::string_view ByteOrderMarkOf(std::string_view bytes);

// What follows a byte order mark, as UTF-8 with LF. It is UTF-16 only if the mark says so.
std::string DecodeText(std::string_view bytes, std::string_view mark);
inline std::string DecodeText(std::string_view bytes) {
  const std::string_view mark = ByteOrderMarkOf(bytes);
  return DecodeText(bytes.substr(mark.size()), mark);
}

// Control characters and bytes that are not UTF-8 become \xNN, so that text cannot forge a log line
// or steer a terminal.
std::string Printable(std::string_view text);

// One word for a POSIX shell, on one line, with nothing in it that Printable would change.
std::string ShellWord(std::string_view text);

// "a, b, c and 2 more".
std::string NameSome(const std::vector<std::string>& names);

// "1 file", "2 files".
std::string Count(size_t number, std::string_view noun);

}  // namespace dlmend

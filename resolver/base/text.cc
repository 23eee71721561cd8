#include "resolver/base/text.h"

#include <arpa/inet.h>
#include <utf8.h>

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "resolver/base/strings.h"

namespace dlmend {
namespace {

// The length of the printable character that `text` begins with, or 0.
size_t PrintableLength(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return lead >= ' ' && lead != 0x7f ? 1 : 0;
  const size_t length = 2 + (lead >= 0xe0 ? 1 : 0) + (lead >= 0xf0 ? 1 : 0);
  if (lead < 0xc2 || lead > 0xf4 || text.size() < length) return 0;
  uint32_t code = lead & (0xffU >> (length + 1));
  for (size_t i = 1; i < length; ++i) {
    if ((text[i] & 0xc0) != 0x80) return 0;
    code = code << 6 | (text[i] & 0x3f);
  }
  constexpr uint32_t kSmallest[] = {0, 0, 0xa0, 0x800, 0x10000};  // below 0xa0 are the C1 controls
  const bool surrogate = code >= 0xd800 && code < 0xe000;
  const bool moves_text = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return code >= kSmallest[length] && code <= 0x10ffff && !surrogate && !moves_text ? length : 0;
}

}  // namespace

std::string_view ByteOrderMarkOf(std::string_view bytes) {
  for (const std::string_view mark : {"\xef\xbb\xbf", "\xff\xfe", "\xfe\xff"}) {
    if (bytes.starts_with(mark)) return mark;
  }
  return "";
}

std::string DecodeText(std::string_view bytes, std::string_view mark) {
  std::string utf8;
  if (mark.size() == 2) {
    std::u16string units(bytes.size() / 2, u'\0');
    std::memcpy(units.data(), bytes.data(), units.size() * 2);
    if (mark[0] == '\xfe')
      for (char16_t& unit : units) unit = ntohs(unit);
    while (!units.empty() && (units.back() & 0xfc00) == 0xd800) units.pop_back();  // half a pair
    utf8::unchecked::utf16to8(units.begin(), units.end(), std::back_inserter(utf8));
    bytes = utf8;
  }
  if (!bytes.contains("\r")) return std::string(bytes);
  return absl::StrReplaceAll(ForAbseil(bytes), {{"\r\n", "\n"}, {"\r", "\n"}});
}

std::string Printable(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const size_t length = PrintableLength(text);
    if (length != 0) {
      out += text.substr(0, length);
    } else {
      absl::StrAppend(&out, "\\x", absl::Hex(static_cast<unsigned char>(text[0]), absl::kZeroPad2));
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return out;
}

std::string ShellWord(std::string_view text) {
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || std::string_view("_-+./:,@%=").contains(c);
  };
  if (!text.empty() && std::all_of(text.begin(), text.end(), is_plain)) return std::string(text);
  if (Printable(text) == text) return Cat("'", Replace(text, "'", "'\\''"), "'");
  std::string format;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (absl::ascii_isalnum(c) || std::string_view("_./:").contains(c)) {
      format += c;
    } else {
      Append(format, "\\", byte >> 6, byte >> 3 & 7, byte & 7);
    }
  }
  // The shell would strip a final newline. Only a directory can end in one here, so a slash is
  // safe.
  return Cat("\"$(printf '", format, text.back() == '\n' ? "/" : "", "')\"");
}

std::string NameSome(const std::vector<std::string>& names) {
  const size_t shown = std::min<size_t>(names.size(), 3);
  return Cat(absl::StrJoin(names.begin(), names.begin() + static_cast<ptrdiff_t>(shown), ", "),
             shown < names.size() ? Cat(" and ", names.size() - shown, " more") : "");
}

std::string Count(size_t number, std::string_view noun) {
  return Cat(number, " ", noun, number == 1 ? "" : "s");
}

}  // namespace dlmend

// Values in the small files that vendors' installers leave behind.
#pragma once

#include <string>
#include <string_view>

namespace dlmend {

// The value of `key` in lines of "key=value" or "key : value"; in JSON, `key` is a dotted path.
// With no key, the first dotted number in the text. Empty if there is none.
std::string FindRecordValue(std::string_view text, std::string_view key);

std::string ReadRecordValue(const std::string& path, std::string_view key);

std::string ReadOsRelease();

}  // namespace dlmend

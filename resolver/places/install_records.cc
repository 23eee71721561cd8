#include "resolver/places/install_records.h"

#include <nlohmann/json.hpp>

#include "resolver/base/file_system.h"
#include "resolver/base/strings.h"

namespace dlmend {
namespace {

constexpr size_t kMaxRecordBytes = size_t{256} << 10;

std::string FirstDottedNumber(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789";
  for (size_t start = 0; (start = text.find_first_of(kDigits, start)) != std::string_view::npos;) {
    std::string_view number = text.substr(start);
    number = number.substr(0, number.find_first_not_of("0123456789."));
    start += number.size();
    number = number.substr(0, number.find_last_of(kDigits) + 1);
    if (number.contains(".")) return std::string(number);
  }
  return "";
}

std::string FromJson(std::string_view text, std::string_view key) {
  const auto document = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  const nlohmann::json* value = &document;
  for (const std::string& part : Split(key, '.')) {
    if (!value->contains(part)) return "";
    value = &value->at(part);
  }
  return value->is_string() ? value->get<std::string>() : "";
}

std::string FromLines(std::string_view text, std::string_view key) {
  for (const std::string& line : Split(text, '\n')) {
    const size_t separator = line.find_first_of("=:");
    if (separator == std::string::npos) continue;
    if (Lower(Trim(line.substr(0, separator))) != Lower(key)) continue;
    std::string_view value = Trim(std::string_view(line).substr(separator + 1));
    if (value.size() >= 2 && value.front() == value.back() &&
        std::string_view("\"'").contains(value.substr(0, 1))) {
      value = value.substr(1, value.size() - 2);
    }
    return std::string(value);
  }
  return "";
}

}  // namespace

std::string FindRecordValue(std::string_view text, std::string_view key) {
  if (key.empty()) return FirstDottedNumber(text);
  const std::string value =
      Trim(text).starts_with('{') ? FromJson(text, key) : FromLines(text, key);
  return !value.contains('\0') ? value : "";
}

std::string ReadRecordValue(const std::string& path, std::string_view key) {
  const absl::StatusOr<std::string> text = FileSystem::ReadFile(path, kMaxRecordBytes);
  return text.ok() ? FindRecordValue(*text, key) : "";
}

std::string ReadOsRelease() {
  constexpr size_t kLargestOsRelease = size_t{64} << 10;
  const auto text = FileSystem::ReadFile("/etc/os-release", kLargestOsRelease);
  return text.ok() ? *text
                   : FileSystem::ReadFile("/usr/lib/os-release", kLargestOsRelease).value_or("");
}

}  // namespace dlmend

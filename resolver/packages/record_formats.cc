#include "resolver/packages/record_formats.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/match.h"
#include "resolver/base/strings.h"

namespace dlmend {
namespace {

// Each is some times the most that a real package has.
constexpr size_t kMostRequirements = 8192;
constexpr size_t kMostOfOneName = 64;
constexpr size_t kMostExtras = 512;
constexpr size_t kMostPaths = 16384;
constexpr size_t kLongestDepends = size_t{256} << 10;

// The stretches between two `bound` characters that contain `part`.
std::vector<std::string_view> StretchesWith(std::string_view text, std::string_view part,
                                            char bound) {
  std::vector<std::string_view> stretches;
  for (size_t at = text.find(part); at < text.size() && stretches.size() < kMostPaths;) {
    const size_t start = at == 0 ? 0 : text.rfind(bound, at - 1) + 1;
    const size_t end = std::min(text.find(bound, at + 1), text.size());
    stretches.push_back(text.substr(start, end - start));
    at = text.find(part, end + 1);
  }
  return stretches;
}

std::string FirstCsvField(std::string_view line) {
  if (!line.starts_with('"')) return std::string(line.substr(0, line.find_first_of(",\r")));
  size_t end = line.find('"', 1);
  while (end < line.size() - 1 && line[end + 1] == '"') end = line.find('"', end + 2);
  return Replace(line.substr(1, end - 1), "\"\"", "\"");
}

// The text of the list under this key, up to the first bracket that is outside a string.
std::string_view JsonList(std::string_view text, std::string_view key) {
  const std::string quoted = Cat("\"", key, "\"");
  text.remove_prefix(std::min(text.find(quoted), text.size()));
  if (text.empty()) return "";
  text = Trim(text.substr(quoted.size()));
  if (!text.starts_with(':')) return "";
  text = Trim(text.substr(1));
  if (!text.starts_with('[')) return "";
  for (size_t at = text.find(']'), from = 0, quotes = 0; at < text.size();
       at = text.find(']', at + 1)) {
    quotes += static_cast<size_t>(std::ranges::count(text.substr(from, at - from), '"'));
    if (quotes % 2 == 0) return text.substr(0, at + 1);
    from = at;
  }
  return "";
}

}  // namespace

Metadata ParseMetadata(std::string_view text, std::string_view only) {
  Metadata metadata;
  const auto take = [](std::string_view& line, std::string_view header) {
    if (!absl::StartsWithIgnoreCase(ForAbseil(line), ForAbseil(header))) return false;
    line = Trim(line.substr(header.size()));
    return true;
  };
  const auto may_be_wanted = [&](std::string_view line) {
    return only.empty() ||
           NormalName(line.substr(0, line.find_first_of(" \t\r\n[(<>=!~;"))) == only;
  };
  text = text.substr(0, text.find("\n\n"));
  while (!text.empty()) {
    size_t end = text.find('\n');  // a line that begins with white space continues the header
    while (end < text.size() - 1 && (text[end + 1] == ' ' || text[end + 1] == '\t')) {
      end = text.find('\n', end + 1);
    }
    std::string_view line = text.substr(0, end);
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (take(line, "Requires-Dist:")) {
      if (metadata.requirements.size() == (only.empty() ? kMostRequirements : kMostOfOneName) ||
          !may_be_wanted(line))
        continue;
      if (auto requirement = Requirement::Parse(line))
        metadata.requirements.push_back(*requirement);
    } else if (only.empty() && take(line, "Provides-Extra:")) {
      const std::string extra = NormalName(line);
      if (!extra.empty() && metadata.extras.size() < kMostExtras) AddOnce(metadata.extras, extra);
    }
  }
  return metadata;
}

Strings PathsInRecord(std::string_view text, std::string_view part) {
  Strings paths;
  for (const std::string_view line : StretchesWith(text, part, '\n')) {
    if (std::string path = FirstCsvField(line); path.contains(part))
      paths.push_back(std::move(path));
  }
  return paths;
}

Strings PathsInCondaRecord(std::string_view text, std::string_view part) {
  Strings paths;
  for (const std::string_view path : StretchesWith(JsonList(text, "files"), part, '"')) {
    if (!path.contains("\\")) {
      paths.emplace_back(path);
    } else if (const auto escaped = nlohmann::json::parse(Cat("\"", path, "\""), nullptr, false);
               escaped.is_string()) {
      paths.push_back(escaped.get<std::string>());
    }
  }
  return paths;
}

Strings ListRecordPaths(std::string_view text) {
  Strings paths;
  for (const auto line : std::views::split(text, '\n')) {
    if (std::string path = FirstCsvField(std::string_view(line)); !path.empty())
      paths.push_back(std::move(path));
  }
  return paths;
}

Strings ListCondaRecordPaths(std::string_view text) {
  Strings paths;
  for (const auto& entry : nlohmann::json::parse(JsonList(text, "files"), nullptr, false)) {
    if (entry.is_string()) paths.push_back(entry.get<std::string>());
  }
  return paths;
}

std::optional<size_t> SizeInRecord(std::string_view text, std::string_view path) {
  for (const std::string_view line : StretchesWith(text, path, '\n')) {
    size_t size = 0;
    if (FirstCsvField(line) == path && ParseNumber(line.substr(line.rfind(',') + 1), &size))
      return size;
  }
  return std::nullopt;
}

std::string AddressInCondaRecord(std::string_view text, std::string_view key) {
  const std::string_view value = Trim(After(text, Cat("\"", key, "\":")));
  if (!value.starts_with('"')) return "";
  Strings parts = Split(Before(value.substr(1), "\""), '/');
  // SCHEME://USER:PASSWORD@HOST/t/TOKEN/CHANNEL
  if (parts.size() > 2) parts[2].erase(0, parts[2].rfind('@') + 1);
  if (parts.size() > 5 && parts[3] == "t") parts.erase(parts.begin() + 3, parts.begin() + 5);
  const std::string address = absl::StrJoin(parts, "/");
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || std::string_view("._-+!/:%~").contains(c);
  };
  return !address.starts_with('-') && std::ranges::all_of(address, is_plain) ? address : "";
}

Strings ParseCondaDepends(std::string_view text) {
  const std::string_view list = JsonList(text, "depends").substr(0, kLongestDepends);
  Strings depends;
  for (const auto& entry : nlohmann::json::parse(list, nullptr, /*allow_exceptions=*/false)) {
    if (entry.is_string()) depends.push_back(entry.get<std::string>());
  }
  return depends;
}

}  // namespace dlmend

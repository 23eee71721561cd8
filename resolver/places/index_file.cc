#include "resolver/places/index_file.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "resolver/base/strings.h"

namespace dlmend {
namespace {

constexpr std::string_view kIndexMagic = "dlmend-index";

// FNV-1a. It has only accidents to catch.
std::string ChecksumOf(std::string_view text) {
  uint32_t hash = 2166136261;
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 16777619;
  return absl::StrCat(absl::Hex(hash, absl::kZeroPad8));
}

// No control character is left, so a tab sorts before anything in a key.
std::string EscapeField(std::string_view text) { return absl::Utf8SafeCEscape(ForAbseil(text)); }

std::string UnescapeField(std::string_view field) {
  std::string text;
  const bool sound = absl::CUnescape(ForAbseil(field), &text);
  return sound && !text.contains('\0') ? text : "";
}

// Each value has a tab before it.
Strings ValuesIn(std::string_view fields) {
  Strings values = fields.empty() ? Strings() : Split(fields.substr(1), '\t');
  std::ranges::transform(values, values.begin(), UnescapeField);
  return values;
}

}  // namespace

std::string EncodeIndex(const IndexRows& rows) {
  Strings lines;
  for (const auto& [key, values] : rows) {
    std::string& line = lines.emplace_back(EscapeField(key));
    for (const std::string& value : values) Append(line, "\t", EscapeField(value));
    Append(line, "\t", ChecksumOf(line), "\n");
  }
  std::ranges::sort(lines);
  const std::string body = absl::StrJoin(lines, "");
  return Cat(kIndexMagic, " ", kIndexVersion, " ", body.size(), "\n", body);
}

IndexTable::IndexTable(std::string_view bytes) {
  const size_t end = bytes.substr(0, 256).find('\n');
  if (end == std::string_view::npos) return;
  const Strings header = Split(bytes.substr(0, end), ' ');
  const std::string_view rows = bytes.substr(end + 1);
  int version = 0;
  if (header.size() < 2 || header[0] != kIndexMagic || !ParseNumber(header[1], &version)) return;
  if (version != kIndexVersion) {
    state_ = State::kOtherVersion;
  } else if (header.back() == Cat(rows.size())) {
    state_ = State::kSound;
    rows_ = rows;
  }
}

std::optional<IndexTable::Row> IndexTable::RowAround(size_t offset) {
  if (offset >= rows_.size()) return std::nullopt;
  const size_t begin = rows_.substr(0, offset).rfind('\n') + 1;
  const size_t newline = rows_.find('\n', offset);
  const std::string_view line = rows_.substr(begin, newline - begin);
  const std::string_view fields = line.substr(0, line.rfind('\t'));
  if (newline == std::string_view::npos || fields == line ||
      line.substr(fields.size() + 1) != ChecksumOf(fields)) {
    state_ = State::kDamaged;
    rows_ = "";
    return std::nullopt;
  }
  const std::string_view key = fields.substr(0, fields.find('\t'));
  return Row{key, fields.substr(key.size()), begin, newline + 1};
}

// The first row whose key is not less than `key`.
std::optional<IndexTable::Row> IndexTable::FirstFrom(std::string_view key) {
  size_t low = 0;
  for (size_t high = rows_.size(); low < high;) {
    const std::optional<Row> row = RowAround(low + (high - low) / 2);
    if (!row) return std::nullopt;
    if (row->key < key) {
      low = row->end;
    } else {
      high = row->begin;
    }
  }
  return RowAround(low);
}

std::optional<Strings> IndexTable::Find(std::string_view key) {
  const std::string escaped = EscapeField(key);
  const std::optional<Row> row = FirstFrom(escaped);
  return row && row->key == escaped ? std::optional(ValuesIn(row->values)) : std::nullopt;
}

IndexRows IndexTable::WithPrefix(std::string_view prefix) {
  const std::string escaped = EscapeField(prefix);
  IndexRows found;
  for (auto row = FirstFrom(escaped); row && row->key.starts_with(escaped);
       row = RowAround(row->end)) {
    found.emplace(UnescapeField(row->key), ValuesIn(row->values));
  }
  return state_ == State::kSound ? found : IndexRows();
}

}  // namespace dlmend

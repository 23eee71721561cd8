#include "resolver/cures/debian_table.h"

#include <algorithm>

#include "resolver/base/paths.h"
#include "resolver/base/strings.h"

namespace dlmend {
namespace {

std::string_view FirstRow(std::string_view rows) { return rows.substr(0, rows.find('\n')); }

std::string_view AfterFirstRow(std::string_view rows) {
  return rows.substr(std::min(FirstRow(rows).size() + 1, rows.size()));
}

}  // namespace

std::string PolicyName(std::string_view library) {
  const LibraryName name(library);
  const std::string_view base = name.stem.substr(0, name.stem.rfind(".so"));
  const bool dash = !name.version.empty() && !base.empty() && absl::ascii_isdigit(base.back());
  return Replace(Lower(Cat(base, dash ? "-" : "", name.version)), "_", "-");
}

DebianTable::DebianTable(std::string_view text, std::string_view release) : rows_(text) {
  for (; rows_.starts_with('#'); rows_ = AfterFirstRow(rows_)) {
    const Strings words = Split(FirstRow(rows_), ' ');
    if (words.size() < 3) continue;
    if (words[1] == "releases:") {
      const auto found = std::find(words.begin() + 2, words.end() - 1, release);
      release_ = *found;
      column_ = static_cast<size_t>(found - words.begin()) - 1;
    } else if (words[1] == "inferred:") {
      is_inferred_ = std::ranges::contains(words, release_);
    }
  }
}

// A binary search over bytes, which steps back to the start of a row.
std::string_view DebianTable::RowsFrom(std::string_view name) const {
  size_t low = 0;
  for (size_t high = rows_.size(); low < high;) {
    const size_t middle = low + (high - low) / 2;
    const size_t start = middle == 0 ? 0 : rows_.rfind('\n', middle - 1) + 1;
    if (const std::string_view row = FirstRow(rows_.substr(start)); row < name) {
      low = start + row.size() + 1;
    } else {
      high = start;
    }
  }
  return rows_.substr(std::min(low, rows_.size()));
}

DebianTable::Entry DebianTable::EntryOf(std::string_view rows) const {
  const Strings words = Split(FirstRow(rows), ' ');
  const std::string& cell = words[std::min(column_, words.size() - 1)];
  if (cell == "-") return {words[0], ""};
  return {words[0], cell.starts_with('=') ? PolicyName(words[0]) + cell.substr(1) : cell};
}

std::string DebianTable::PackageOf(std::string_view library) const {
  // A row has the shortest name: libpython3.11.so.1 stands for libpython3.11.so.1.0 too.
  for (std::string_view name = library;; name = name.substr(0, name.rfind('.'))) {
    if (const Entry entry = EntryOf(RowsFrom(name)); entry.library == name) return entry.package;
    if (!LibraryName(name).version.contains(".")) return "";
  }
}

std::vector<DebianTable::Entry> DebianTable::VersionsOf(std::string_view library) const {
  const std::string prefix = Cat(LibraryName(library).stem, ".");
  std::vector<Entry> entries;
  for (auto rows = RowsFrom(prefix); rows.starts_with(prefix); rows = AfterFirstRow(rows)) {
    entries.push_back(EntryOf(rows));
  }
  return entries;
}

std::string_view DebianTable::BuiltInText() {
  static constexpr unsigned char kText[] = {
#embed "config/debian-packages.txt"
  };
  return {reinterpret_cast<const char*>(kText), sizeof kText};
}

}  // namespace dlmend

// The format is in sysdeps/generic/dl-cache.h. Before 2.32, ldconfig put an obsolete table first.
#include "resolver/elf/ld_cache.h"

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "resolver/elf/elf_file.h"

namespace dlmend {
namespace {

constexpr std::string_view kOldMagic = "ld.so-1.7.0";
constexpr std::string_view kMagic = "glibc-ld.so.cache1.1";
constexpr size_t kHeaderSize = 48;
constexpr int32_t kHostFlags = kHostMachine == EM_X86_64 ? 0x0303 : 0x0a03;

struct StoredEntry {
  int32_t flags;
  uint32_t name;
  uint32_t path;
  uint32_t unused;
  uint64_t hwcap;
};

template <typename T>
T ReadAt(std::string_view bytes, size_t offset) {
  T value{};
  if (offset <= bytes.size() && bytes.size() - offset >= sizeof value) {
    std::memcpy(&value, bytes.data() + offset, sizeof value);
  }
  return value;
}

std::string_view StringAt(std::string_view bytes, size_t offset) {
  const std::string_view rest = bytes.substr(std::min(offset, bytes.size()), 4096);
  const size_t end = rest.find('\0');
  return end == std::string_view::npos ? "" : rest.substr(0, end);
}

}  // namespace

LdCache::LdCache(std::string_view bytes, const Strings& hwcaps) : hwcaps_(hwcaps) {
  if (bytes.starts_with(kOldMagic)) {
    const size_t old_size = 16 + size_t{ReadAt<uint32_t>(bytes, 12)} * 12;
    bytes.remove_prefix(std::min((old_size + 7) / 8 * 8, bytes.size()));
  }
  if (!bytes.starts_with(kMagic) || bytes.size() < kHeaderSize) return;
  const size_t count = ReadAt<uint32_t>(bytes, kMagic.size());
  if (count > (bytes.size() - kHeaderSize) / sizeof(StoredEntry)) return;
  bytes_ = bytes;
  count_ = count;
}

std::vector<LdCache::Entry> LdCache::StartingWith(std::string_view prefix) const {
  std::vector<Entry> entries;
  for (size_t i = 0; i < count_; ++i) {
    const auto stored = ReadAt<StoredEntry>(bytes_, kHeaderSize + i * sizeof(StoredEntry));
    if (stored.flags != kHostFlags || stored.name >= bytes_.size() ||
        !bytes_.substr(stored.name).starts_with(prefix)) {
      continue;
    }
    Entry entry{StringAt(bytes_, stored.name), hwcaps_.size(), StringAt(bytes_, stored.path)};
    if (stored.hwcap != 0) {  // the capability is also spelled out in the path
      const auto supported = std::ranges::find_if(hwcaps_, [&](const std::string& sub) {
        return Dirname(entry.path).ends_with("/" + sub);
      });
      if (supported == hwcaps_.end()) continue;
      entry.rank = static_cast<size_t>(supported - hwcaps_.begin());
    }
    if (!entry.name.empty() && !entry.path.empty()) entries.push_back(entry);
  }
  return entries;
}

std::vector<std::string_view> LdCache::Find(std::string_view name) const {
  std::vector<Entry> found = StartingWith(name);
  std::erase_if(found, [&](const Entry& entry) { return entry.name != name; });
  std::stable_sort(found.begin(), found.end(),
                   [](const Entry& a, const Entry& b) { return a.rank < b.rank; });
  std::vector<std::string_view> paths;
  paths.reserve(found.size());
  for (const Entry& entry : found) paths.push_back(entry.path);
  return paths;
}

std::vector<std::string_view> LdCache::NamesStartingWith(std::string_view prefix) const {
  std::vector<std::string_view> names;
  for (const Entry& entry : StartingWith(prefix)) names.push_back(entry.name);
  return names;
}

}  // namespace dlmend

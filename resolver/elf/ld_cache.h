#pragma once

#include <string_view>
#include <vector>

#include "resolver/base/paths.h"

namespace dlmend {

// The libraries for this architecture in /etc/ld.so.cache. Like glibc, it takes a file that it
// cannot make sense of as empty.
class LdCache {
 public:
  // `bytes` must outlive the object. `hwcaps` is from HwcapsSubdirectories.
  LdCache(std::string_view bytes, const Strings& hwcaps);

  // Every usable path for this name. glibc tries the first, and no other.
  std::vector<std::string_view> Find(std::string_view name) const;

  std::vector<std::string_view> NamesStartingWith(std::string_view prefix) const;

 private:
  struct Entry {
    std::string_view name;
    size_t rank;
    std::string_view path;
  };
  // In the file's order. Most runs ask for a few of its thousands, so none is read ahead.
  std::vector<Entry> StartingWith(std::string_view prefix) const;

  std::string_view bytes_;
  size_t count_ = 0;
  Strings hwcaps_;
};

}  // namespace dlmend

#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/container/node_hash_map.h"
#include "absl/status/statusor.h"
#include "resolver/base/paths.h"

namespace dlmend {

// The file system, with every answer remembered. Thousands of ranks may plan at once on a shared
// file system, so nothing is asked twice, and a small directory is read once rather than probed
// for each name.
class FileSystem {
 public:
  enum class Kind { kMissing, kDenied, kFile, kDirectory, kOther };
  struct Node {
    Kind kind = Kind::kMissing;
    std::string real;
    // What anyone could replace on the way here: directories that are not sticky, or the file.
    Strings world_writable;
    uint32_t owner = 0;
    uint32_t mode = 0;
  };

  // Follows every link.
  const Node& Resolve(std::string_view path) { return Resolve(Clean(Absolute(path)), 0); }
  bool IsDirectory(std::string_view path) { return Resolve(path).kind == Kind::kDirectory; }
  bool IsFile(std::string_view path) { return Resolve(path).kind == Kind::kFile; }

  // The real path, or the given one if it leads nowhere.
  std::string Real(std::string_view path);

  // The same place, spelled absolutely and without "..". A link in the last component is kept.
  std::string Tidy(std::string_view path);

  std::string Absolute(std::string_view path);

  // Whether there is an entry of this name, even a dangling link.
  bool HasEntry(const std::string& directory, std::string_view name);

  // The directories of these files, as a search path in which each name leads to its own file, if
  // there is such an order.
  Strings OrderDirectories(const Strings& files);

  // Sorted by name.
  const Strings& List(const std::string& directory);
  Strings List(const std::string& directory, std::string_view prefix);

  // The directories that match an absolute pattern, newest first.
  Strings FindDirectories(std::string_view pattern) {
    return IsAbsolute(pattern) ? FindDirectories("/", pattern) : Strings();
  }
  Strings FindDirectories(const std::string& root, std::string_view pattern,
                          size_t limit = kMaxMatches);
  static constexpr size_t kMaxMatches = 4096;

  // The patterns that had more matches than FindDirectories was to give.
  const Strings& cut_short() const { return cut_short_; }

  // The directories that FindDirectories was not allowed to look into.
  const Strings& denied() const { return denied_; }

  // A regular file of at most `limit` bytes, without UTF-8's byte order mark.
  static absl::StatusOr<std::string> ReadFile(const std::string& path, size_t limit);

 private:
  struct Listing {
    Strings names;
    bool whole = false;
    bool gave_up = false;  // unreadable, so that it can only be probed
  };
  const Listing& Read(const std::string& directory, bool to_the_end);
  const Node& Resolve(const std::string& path, int links);
  Node Inspect(const std::string& path, int links);

  absl::node_hash_map<std::string, Node> nodes_;
  absl::node_hash_map<std::string, Listing> listings_;
  absl::node_hash_map<std::string, bool> entries_;
  Strings denied_;
  Strings cut_short_;
  std::string working_directory_;
};

// Readers get the old file or the new one, and never a part.
absl::Status ReplaceFile(const std::string& path, std::string_view bytes);

}  // namespace dlmend

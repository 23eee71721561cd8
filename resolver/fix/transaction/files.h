// The file operations of a transaction. None follows a link in the last component. They throw
// std::filesystem::filesystem_error, which CatchFileError turns into a status.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "resolver/base/paths.h"

namespace dlmend {

struct FileState {
  bool exists() const { return mode != 0; }
  bool is_directory() const { return S_ISDIR(mode); }
  bool is_file() const { return S_ISREG(mode) || S_ISLNK(mode); }

  // Whether this state, which was just read, is still `recorded`. An image's layer keeps neither
  // inode numbers nor fractions of a second.
  bool Matches(const FileState& recorded) const;
  bool operator==(const FileState&) const = default;

  uint32_t mode = 0;
  uint32_t owner = 0;
  uint32_t group = 0;
  // These are 0 for a directory.
  int64_t size = 0;
  int64_t mtime_ns = 0;
  uint64_t identity = 0;  // from the inode number and the birth time, since a number is reused
};

FileState ReadFileState(const std::string& path);
bool HasSameContent(const std::string& one, const std::string& other);

// Each creates `to`, which must not exist, with the mode, owner and modification time of `from`.
void CopyFile(const std::string& from, const std::string& to);
void LinkOrCopyFile(const std::string& from, const std::string& to);

void CreatePrivateDirectory(const std::string& path);

// Calls `body(index)` for each index below `count`, from several threads: most of the time goes to
// the kernel or to a file server.
void RunInParallel(size_t count, absl::FunctionRef<void(size_t index)> body);

absl::Status CatchFileError(absl::FunctionRef<void()> operation);

// A transaction's records are rows of fields. They are not JSON, since a path need not be UTF-8.
// The first field names the kind of row.
class TableWriter {
 public:
  TableWriter();
  void AddRow(const Strings& fields);
  absl::Status Write(const std::string& path) const;

 private:
  std::string bytes_;
};
// `add_row` returns false for a row that it does not understand.
absl::Status ReadTable(const std::string& path, absl::FunctionRef<bool(const Strings&)> add_row);

std::string FormatFileState(const FileState& state);
bool ParseFileState(const std::string& field, FileState* state);

}  // namespace dlmend

#include "resolver/fix/conda_registry.h"

#include <sys/stat.h>
#include <unistd.h>

#include "resolver/base/file_system.h"
#include "resolver/base/strings.h"
#include "resolver/base/variables.h"

namespace dlmend {

ScopedCondaRegistration::ScopedCondaRegistration(std::string prefix)
    : prefix_(std::move(prefix)),
      list_path_(Join(Variables::OfThisProcess().Get("HOME"), ".conda/environments.txt")),
      had_directory_(FileSystem().IsDirectory(Dirname(list_path_))),
      had_list_(FileSystem().IsFile(list_path_)) {}

ScopedCondaRegistration::~ScopedCondaRegistration() {
  constexpr size_t kMaxListBytes = size_t{16} << 20U;
  const absl::StatusOr<std::string> text = FileSystem::ReadFile(list_path_, kMaxListBytes);
  if (!text.ok()) return;
  FileSystem fs;
  const FileSystem::Node& list = fs.Resolve(list_path_);
  Strings lines = Split(*text, '\n');
  const size_t removed_count = std::erase_if(
      lines, [&](const std::string& line) { return line == prefix_ || line == fs.Real(prefix_); });
  const std::string remaining_text = absl::StrJoin(lines, "\n");
  if (!had_list_ && remaining_text.empty()) {
    unlink(list_path_.c_str());
    if (!had_directory_) rmdir(Cat(Dirname(list_path_)).c_str());
  } else if (removed_count != 0 && ReplaceFile(list.real, remaining_text).ok()) {
    chmod(list.real.c_str(), list.mode & ALLPERMS);
  }
}

}  // namespace dlmend

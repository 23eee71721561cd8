#include "resolver/launch/program.h"

#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "resolver/base/strings.h"

namespace dlmend {
namespace {

constexpr int kMaxInterpreters = 5;
constexpr size_t kMaxShebang = 256;

Strings ShebangWords(std::string_view bytes) {
  if (!bytes.starts_with("#!")) return {};
  const std::string_view line = bytes.substr(0, std::min(bytes.find('\n'), kMaxShebang)).substr(2);
  return absl::StrSplit(ForAbseil(line), absl::ByAnyChar(" \t"), absl::SkipEmpty());
}

}  // namespace

std::string FindOnPath(const std::string& command, const Variables& variables, FileSystem& fs) {
  if (!IsBareName(command)) return command;
  const std::string path = variables.IsSet("PATH") ? variables.Get("PATH") : Cat(kDefaultPath);
  for (const std::string& directory : Split(path, ':')) {
    std::string file = Join(directory.empty() ? "." : directory, command);
    if (access(file.c_str(), X_OK) == 0 && fs.IsFile(file)) return file;
  }
  return "";
}

std::string ProgramBehind(const std::string& file, Machine& machine, bool past_env) {
  std::string path = file;
  for (int depth = 0; depth < kMaxInterpreters && !path.empty(); ++depth) {
    const LibraryFile& opened = machine.files.Open(path);
    if (opened.elf != nullptr) return path;
    const Strings words = ShebangWords(opened.mapping.bytes());
    if (words.empty()) break;
    path = IsBareName(words[0]) ? "./" + words[0] : words[0];
    const size_t command = words.size() > 2 && words[1] == "-S" ? 2 : 1;
    // With options or assignments, env may run anything in any environment.
    if (Basename(words[0]) != "env" || command >= words.size() || words[command][0] == '-' ||
        words[command].contains("=")) {
      continue;
    }
    const ElfFile* env = machine.files.Open(path).elf.get();
    if (past_env || (env != nullptr && env->interpreter().empty())) {
      path = FindOnPath(words[command], machine.variables, machine.fs);
    }
  }
  return "";
}

bool GainsPrivilege(const std::string& path) {
  struct stat status{};
  struct statvfs mount{};
  if (stat(path.c_str(), &status) != 0 || !IsPrivileged(path) ||
      (statvfs(path.c_str(), &mount) == 0 && (mount.f_flag & ST_NOSUID) != 0) ||
      prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1) {
    return false;
  }
  if ((status.st_mode & (S_ISUID | S_ISGID)) == 0) return getuid() != 0;
  return ((status.st_mode & S_ISUID) != 0 && status.st_uid != getuid()) ||
         ((status.st_mode & S_ISGID) != 0 && status.st_gid != getgid());
}

bool IsPrivileged(const std::string& path) {
  struct stat status{};
  return (stat(path.c_str(), &status) == 0 && (status.st_mode & (S_ISUID | S_ISGID)) != 0) ||
         getxattr(path.c_str(), "security.capability", nullptr, 0) > 0;
}

}  // namespace dlmend

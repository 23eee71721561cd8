#include "resolver/job/private_directory.h"

#include <sys/wait.h>

#include <filesystem>

#include "resolver/base/paths.h"
#include "shim/common/environment.h"

namespace dlmend {
namespace {

std::string MakePrivateDirectory() {
  for (const std::string_view parent :
       {shim::Environment(environ).Get("TMPDIR"), {"/tmp"}, {"/dev/shm"}}) {
    std::string pattern = Join(parent, "dlmend-retry-XXXXXX");
    if (IsAbsolute(parent) && mkdtemp(pattern.data()) != nullptr) return pattern;
  }
  return "";
}

}  // namespace

PrivateDirectory::PrivateDirectory() : path_(MakePrivateDirectory()) {
  int ends[2];
  if (path_.empty() || pipe2(ends, O_CLOEXEC) != 0) return;
  const OwnedDescriptor read_end(ends[0]);
  watchdog_pipe_.Reset(ends[1]);
  watchdog_ = ForkDetached({read_end.get()}, [&] {
    if (char byte = 0; read(read_end.get(), &byte, 1) == 0) Remove();
  });
}

PrivateDirectory::~PrivateDirectory() {
  watchdog_pipe_.Reset();
  if (watchdog_ > 0) waitpid(watchdog_, nullptr, 0);
  Remove();
}

void PrivateDirectory::Remove() const {
  std::error_code ignored;
  if (!path_.empty()) std::filesystem::remove_all(path_, ignored);
}

}  // namespace dlmend

#include "resolver/elf/library_files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <new>

#include "absl/cleanup/cleanup.h"
#include "resolver/base/paths.h"
#include "resolver/base/strings.h"

namespace dlmend {
namespace {

absl::Status OpenError(int code) {
  // Our own want of memory is no verdict on a file, and must not lead to the next copy.
  if (code == ENOMEM) throw std::bad_alloc();
  if (code == ENOENT || code == ENOTDIR) return absl::NotFoundError("does not exist");
  if (code == EACCES) return absl::PermissionDeniedError("is not readable by this user");
  if (code == ELOOP) return absl::AbortedError("is a loop of links");
  return absl::AbortedError(Cat("cannot be opened: ", std::strerror(code)));
}

// statfs would say so too, but on Lustre it is a call to every server.
bool IsOnNoexecMount(int fd) {
  void* page = mmap(nullptr, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
  if (page == MAP_FAILED) return errno == EPERM;
  munmap(page, 1);
  return false;
}

}  // namespace

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

absl::Status MappedFile::Open(const std::string& path) {
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
  if (fd < 0) return OpenError(errno);
  const absl::Cleanup close_it = [fd] { close(fd); };
  struct stat status{};
  if (fstat(fd, &status) != 0) return OpenError(errno);
  stamp_ = protocol::FileStamp::Of(status);
  if (S_ISDIR(status.st_mode)) return absl::DataLossError("is a directory");
  if (!S_ISREG(status.st_mode)) return absl::DataLossError("is not a regular file");
  if (status.st_size == 0) return absl::OkStatus();
  const auto size = static_cast<size_t>(status.st_size);
  void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fd, 0);
  if (address == MAP_FAILED) return OpenError(errno);
  bytes_ = {static_cast<const char*>(address), size};
  is_noexec_ = bytes_.starts_with(ELFMAG) && IsOnNoexecMount(fd);
  return absl::OkStatus();
}

absl::Status LibraryFile::AsLibrary() const {
  if (!status.ok()) return status;
  if (elf->is_program()) return absl::DataLossError("is a program, not a library");
  if (!elf->is_dynamic()) return absl::DataLossError("has no dynamic section (a debug file?)");
  return absl::OkStatus();
}

std::string LibraryFiles::FromOutside(const std::string& path) const {
  if (pid_ != 0 && path.starts_with("/proc/self/")) return Cat("/proc/", pid_, path.substr(10));
  if (pid_ != 0 && path.starts_with("/dev/fd/")) return Cat("/proc/", pid_, path.substr(4));
  return path;
}

bool LibraryFiles::FoundAnyByRelativePath() const {
  return std::ranges::any_of(by_path_, [](const auto& entry) {
    return !IsAbsolute(entry.first) && entry.second->status.ok();
  });
}

const LibraryFile& LibraryFiles::Open(const std::string& path) {
  std::shared_ptr<LibraryFile>& file = by_path_[path];
  if (file != nullptr) return *file;
  file = std::make_shared<LibraryFile>();
  file->status = file->mapping.Open(FromOutside(path));
  if (!file->status.ok()) return *file;

  // Another mount of the same file may allow what this one does not.
  if (!file->mapping.is_noexec()) {
    const protocol::FileStamp& stamp = file->mapping.stamp();
    const auto [first, is_new] = by_inode_.try_emplace({stamp.device, stamp.inode}, file);
    if (!is_new) return *(file = first->second);
  }
  auto elf = ElfFile::Parse(file->mapping.bytes());
  file->status = elf.status();
  if (elf.ok() && file->mapping.is_noexec()) {
    file->status = absl::DataLossError("lies on a file system that is mounted noexec");
  } else if (elf.ok()) {
    file->elf = *std::move(elf);
  }
  return *file;
}

}  // namespace dlmend

// Memory and the kernel, reached directly. libc's wrappers may be interposed, are cancellation
// points, or are missing from glibc 2.17 (stat, memfd_create).
//
// The code in this folder also runs between vfork and exec, and after fork in a threaded program.
// So it takes no lock and little stack, and calls malloc only where it says so.
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

// The shim never returns through a forged address, so it suits aarch64's guarded control stack.
// Compilers before GCC 15 cannot say so, and the linker keeps only what every object says.
#if defined(__aarch64__) && defined(DLMEND_IN_SHIM) && !defined(__ARM_FEATURE_GCS_DEFAULT)
asm(".pushsection .note.gnu.property, \"a\"; .balign 8; .long 4, 16, 5; .asciz \"GNU\";"
    ".long 0xc0000000, 4, 7, 0; .popsection");
#endif

namespace dlmend::shim {

// A growing string, which moves from the stack to pages of its own. Running out of memory is
// remembered, so that a caller can build a whole message and check ok() once.
class Buffer {
 public:
  Buffer() { small_[0] = '\0'; }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  // Adds `count` bytes for the caller to fill. Null if there is no memory.
  char* Extend(size_t count);
  void Truncate(size_t size);

  void append(const char* bytes, size_t count);
  Buffer& operator<<(std::string_view text);
  Buffer& operator<<(uint64_t number);

  bool ok() const { return ok_; }
  char* data() { return data_; }
  size_t size() const { return size_; }
  const char* c_str() const { return data_; }
  std::string_view view() const { return {data_, size_}; }

 protected:
  bool on_heap_ = false;

 private:
  bool Grow(size_t capacity);

  bool ok_ = true;
  char* data_ = small_;
  size_t size_ = 0;
  size_t capacity_ = sizeof small_;
  alignas(8) char small_[160];
};

// A Buffer that grows with malloc, which is quicker. It is for dlopen, which calls malloc anyway.
class HeapBuffer : public Buffer {
 public:
  HeapBuffer() { on_heap_ = true; }
};

// Takes the text before the first `separator` off the front of `rest`, and the separator with it.
inline std::string_view TakeUntil(std::string_view& rest, char separator) {
  const size_t end = rest.find(separator);
  const std::string_view piece(rest.data(), end == std::string_view::npos ? rest.size() : end);
  rest.remove_prefix(end == std::string_view::npos ? rest.size() : end + 1);
  return piece;
}

// The standard library's version refers to libstdc++'s exceptions, unless it is optimised away.
inline bool StartsWith(std::string_view text, std::string_view prefix) {
  return text.size() >= prefix.size() && std::string_view(text.data(), prefix.size()) == prefix;
}

inline bool RemovePrefix(std::string_view& text, std::string_view prefix) {
  if (!StartsWith(text, prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

inline std::string_view FileNameOf(std::string_view path) {
  path.remove_prefix(path.rfind('/') + 1);
  return path;
}

// With its last slash; empty for a bare name.
inline std::string_view DirectoryOf(std::string_view path) {
  path.remove_suffix(FileNameOf(path).size());
  return path;
}

// Pass an earlier result as `hash` to cover several values.
inline uint64_t Hash(uint64_t number, uint64_t hash) {
  hash = (hash * 0x100000001b3 ^ number) * 0x9e3779b97f4a7c15;
  return hash ^ hash >> 32;
}

inline uint64_t Hash(std::string_view bytes, uint64_t hash = 0) {
  hash = Hash(bytes.size(), hash);
  uint64_t word = 0;
  for (; bytes.size() >= sizeof word; bytes.remove_prefix(sizeof word)) {
    std::memcpy(&word, bytes.data(), sizeof word);
    hash = Hash(word, hash);
  }
  for (const char c : bytes) word = word << 8 | static_cast<unsigned char>(c);
  return Hash(word, hash);
}

// Anonymous memory, or null. `sharing` is MAP_PRIVATE or MAP_SHARED.
char* MapPages(size_t size, int sharing);
void UnmapPages(void* pages, size_t size);

// Writes to such pages. ThreadSanitizer sees memcpy but not our mmap, and would take a page's next
// user for a race.
void CopyUnseen(volatile char* to, const char* from, size_t count);

// A descriptor that is closed at the end of its scope.
class Descriptor {
 public:
  explicit Descriptor(long fd) : fd_(static_cast<int>(fd)) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (fd_ >= 0) syscall(SYS_close, fd_);
  }
  int get() const { return fd_; }

 private:
  int fd_;
};

inline bool Stat(const char* path, struct stat& status, int flags = 0, int directory = AT_FDCWD) {
  return syscall(SYS_newfstatat, directory, path, &status, flags) == 0;
}

inline bool IsSameFile(const struct stat& one, const struct stat& other) {
  return one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

// Covers which file it is, and its last change.
inline uint64_t HashOfFile(const struct stat& status, uint64_t hash) {
  hash = Hash(status.st_ino, Hash(status.st_dev, hash));
  hash = Hash(static_cast<uint64_t>(status.st_ctim.tv_sec), hash);
  return Hash(static_cast<uint64_t>(status.st_ctim.tv_nsec), hash);
}

// Which file a descriptor is open on; zero if none.
inline uint64_t IdentityOfDescriptor(int fd) {
  struct stat status{};
  return Stat("", status, AT_EMPTY_PATH, fd) ? Hash(status.st_ino, Hash(status.st_dev, 0)) | 1 : 0;
}

// Appends what can be read of a file, until `out` has about `limit` bytes.
void AppendFile(const char* path, size_t limit, Buffer& out);

// Calls `visit` with the name of each entry.
template <typename Visit>
void ForEachEntry(int directory, Visit visit) {
  constexpr size_t kRoom = size_t{32} << 10;
  Buffer memory;
  char* entries = memory.Extend(kRoom);
  for (long size = 0; entries && (size = syscall(SYS_getdents64, directory, entries, kRoom)) > 0;) {
    for (long at = 0; at < size; at += reinterpret_cast<dirent64*>(entries + at)->d_reclen) {
      visit(entries + at + offsetof(dirent64, d_name));
    }
  }
}

// Replaces `path` with what its last component links to, until that is no link.
void FollowLinks(Buffer& path);

// Makes each directory that leads to `path`, as far as it can. `mode_in` gives the mode for a new
// entry of a directory.
void MakeDirectoriesFor(Buffer& path, mode_t (*mode_in)(std::string_view directory));

// Milliseconds on a clock that never jumps, to within a tick. It takes no system call.
int64_t CoarseNowMs();

// The kernel's signal set: one bit for each of 64 signals.
using SignalSet = uint64_t;
constexpr SignalSet SignalBit(int signal) { return SignalSet{1} << (signal - 1); }

// Blocks signals in this thread for its scope.
class BlockedSignals {
 public:
  explicit BlockedSignals(SignalSet signals);
  BlockedSignals(const BlockedSignals&) = delete;
  BlockedSignals& operator=(const BlockedSignals&) = delete;
  ~BlockedSignals();

 private:
  SignalSet before_ = 0;
};

// Writes all of `bytes`. A broken pipe or a file size limit is a failure, and raises no signal.
bool WriteQuietly(int fd, std::string_view bytes);

// What strerror says of the likely errors. strerror itself takes a lock, and may call malloc.
void AppendError(Buffer& out, int error);

}  // namespace dlmend::shim

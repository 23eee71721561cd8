#include "shim/common/system.h"

#include <sys/mman.h>

#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <ctime>

namespace dlmend::shim {

void CopyUnseen(volatile char* to, const char* from, size_t count) {
  for (size_t i = 0; i < count; ++i) to[i] = from[i];
}

Buffer::~Buffer() {
  if (data_ == small_) return;
  if (on_heap_) {
    std::free(data_);
  } else {
    UnmapPages(data_, capacity_);
  }
}

bool Buffer::Grow(size_t capacity) {
  char* const old = data_ != small_ ? data_ : nullptr;
  char* grown = nullptr;
  if (on_heap_) {
    grown = static_cast<char*>(std::realloc(old, capacity));
  } else {
    capacity += size_t{64} << 10;  // pages cost nothing until they are touched
    grown = MapPages(capacity, MAP_PRIVATE);
  }
  if (grown == nullptr) return false;
  if (old == nullptr || !on_heap_) CopyUnseen(grown, data_, size_);
  if (old != nullptr && !on_heap_) UnmapPages(old, capacity_);
  data_ = grown;
  capacity_ = capacity;
  return true;
}

char* Buffer::Extend(size_t count) {
  ok_ = ok_ && (size_ + count < capacity_ || Grow(size_ * 2 + count + sizeof small_));
  if (!ok_) return nullptr;
  size_ += count;
  data_[size_] = '\0';
  return data_ + size_ - count;
}

void Buffer::Truncate(size_t size) {
  if (size >= size_) return;
  size_ = size;
  data_[size_] = '\0';
}

void Buffer::append(const char* bytes, size_t count) {
  char* room = Extend(count);
  if (room == nullptr || count == 0) return;
  if (on_heap_) {
    std::memcpy(room, bytes, count);
  } else {
    CopyUnseen(room, bytes, count);
  }
}

Buffer& Buffer::operator<<(std::string_view text) {
  append(text.data(), text.size());
  return *this;
}

Buffer& Buffer::operator<<(uint64_t number) {
  char digits[20];
  size_t first = sizeof digits;
  do {
    digits[--first] = static_cast<char>('0' + number % 10);
    number /= 10;
  } while (number != 0);
  append(digits + first, sizeof digits - first);
  return *this;
}

char* MapPages(size_t size, int sharing) {
  const long address = syscall(SYS_mmap, nullptr, size, PROT_READ | PROT_WRITE,
                               sharing | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0L);
  return address != -1 ? reinterpret_cast<char*>(address) : nullptr;
}

void UnmapPages(void* pages, size_t size) {
  if (pages != nullptr) syscall(SYS_munmap, pages, size);
}

void AppendFile(const char* path, size_t limit, Buffer& out) {
  constexpr size_t kChunk = size_t{32} << 10;
  const Descriptor file(syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  for (long got = 1; file.get() >= 0 && got > 0 && out.size() < limit;) {
    char* room = out.Extend(kChunk);
    if (room == nullptr) return;
    got = syscall(SYS_read, file.get(), room, kChunk);
    out.Truncate(out.size() - kChunk + static_cast<size_t>(got > 0 ? got : 0));
  }
}

void FollowLinks(Buffer& path) {
  constexpr int kLinksFollowed = 40;  // as by the kernel
  Buffer memory;
  char* target = memory.Extend(PATH_MAX);
  for (int links = 0; target != nullptr && links < kLinksFollowed; ++links) {
    const long size = syscall(SYS_readlinkat, AT_FDCWD, path.c_str(), target, PATH_MAX);
    if (size <= 0) return;
    path.Truncate(target[0] == '/' ? 0 : path.size() - FileNameOf(path.view()).size());
    path.append(target, static_cast<size_t>(size));
  }
}

void MakeDirectoriesFor(Buffer& path, mode_t (*mode_in)(std::string_view directory)) {
  for (size_t end = 1; end < path.size(); ++end) {
    if (path.data()[end] != '/') continue;
    path.data()[end] = '\0';
    syscall(SYS_mkdirat, AT_FDCWD, path.c_str(), mode_in(DirectoryOf(path.c_str())));
    path.data()[end] = '/';
  }
}

int64_t CoarseNowMs() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
}

BlockedSignals::BlockedSignals(SignalSet signals) {
  syscall(SYS_rt_sigprocmask, SIG_BLOCK, &signals, &before_, sizeof signals);
}

BlockedSignals::~BlockedSignals() {
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before_, nullptr, sizeof before_);
}

bool WriteQuietly(int fd, std::string_view bytes) {
  constexpr SignalSet kRaisedByWrite = SignalBit(SIGPIPE) | SignalBit(SIGXFSZ);
  const BlockedSignals blocked(kRaisedByWrite);
  SignalSet pending = 0;
  syscall(SYS_rt_sigpending, &pending, sizeof pending);
  while (!bytes.empty()) {
    const long written = syscall(SYS_write, fd, bytes.data(), bytes.size());
    if (written > 0) {
      bytes.remove_prefix(static_cast<size_t>(written));
    } else if (written == 0 || errno != EINTR) {
      const int cause = errno;
      const SignalSet ours = kRaisedByWrite & ~pending;
      const timespec at_once{};
      syscall(SYS_rt_sigtimedwait, &ours, nullptr, &at_once, sizeof ours);
      errno = cause;
      return false;
    }
  }
  return true;
}

void AppendError(Buffer& out, int error) {
  // clang-format off
  switch (error) {
    case EACCES: out << "Permission denied"; break;
    case EAGAIN: out << "Resource temporarily unavailable"; break;
    case EDQUOT: out << "Disk quota exceeded"; break;
    case EFBIG: out << "File too large"; break;
    case EIO: out << "Input/output error"; break;
    case EISDIR: out << "Is a directory"; break;
    case EMFILE: out << "Too many open files"; break;
    case ENAMETOOLONG: out << "File name too long"; break;
    case ENOENT: out << "No such file or directory"; break;
    case ENOEXEC: out << "Exec format error"; break;
    case ENOMEM: out << "Cannot allocate memory"; break;
    case ENOSPC: out << "No space left on device"; break;
    case ENOTDIR: out << "Not a directory"; break;
    case ENXIO: out << "No such device or address"; break;
    case EPERM: out << "Operation not permitted"; break;
    case EPIPE: out << "Broken pipe"; break;
    case EROFS: out << "Read-only file system"; break;
    case ESTALE: out << "Stale file handle"; break;
    default: out << "errno " << static_cast<uint64_t>(error);
  }
  // clang-format on
}

}  // namespace dlmend::shim

#include "resolver/base/lines.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <optional>

#include "absl/cleanup/cleanup.h"
#include "resolver/base/strings.h"
#include "resolver/base/text.h"

namespace dlmend {
namespace {

// A piece must end neither inside a character of UTF-16, nor between CR and LF.
size_t SizeOfWholeCharacters(std::string_view bytes, std::string_view mark) {
  if (mark.size() != 2) return bytes.size() - (bytes.ends_with('\r') ? 1 : 0);
  const size_t size = bytes.size() & ~size_t{1};
  if (size == 0) return 0;
  const std::string_view last = bytes.substr(size - 2, 2);
  const std::string text = DecodeText(last, mark);
  return text.empty() || (text == "\n" && last.contains("\r")) ? size - 2 : size;
}

}  // namespace

absl::Status ForEachPiece(const std::string& path, absl::FunctionRef<bool(std::string_view)> take) {
  constexpr size_t kChunkBytes = size_t{64} << 10;
  constexpr std::string_view kCompressed[] = {
      "\x1f\x8b", "\x28\xb5\x2f\xfd", "\xfd\x37zXZ", "PK\x03\x04", "BZh9", "\x04\x22\x4d\x18"};
  const int fd = path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return absl::NotFoundError(Cat(path, ": ", std::strerror(errno)));
  const absl::Cleanup close_it = [fd] { close(fd); };

  std::string held;
  std::optional<std::string_view> mark;
  std::string chunk(kChunkBytes, '\0');
  for (bool first = true;; first = false) {
    const ssize_t size = read(fd, chunk.data(), chunk.size());
    if (size < 0) return absl::DataLossError(Cat(path, ": ", std::strerror(errno)));
    const std::string_view bytes(chunk.data(), static_cast<size_t>(size));
    const auto begins_with = [&](std::string_view magic) { return bytes.starts_with(magic); };
    if (first && std::ranges::any_of(kCompressed, begins_with)) {
      return absl::InvalidArgumentError(
          Cat(path, " is compressed: unpack it into a pipe, as with zcat"));
    }
    held += bytes;
    if (held.size() < 3 && size != 0) continue;
    if (!mark) held.erase(0, mark.emplace(ByteOrderMarkOf(held)).size());
    const size_t whole = size == 0 ? held.size() : SizeOfWholeCharacters(held, *mark);
    if (!take(DecodeText(std::string_view(held).substr(0, whole), *mark)) || size == 0)
      return absl::OkStatus();
    held.erase(0, whole);
  }
}

absl::Status ForEachLine(const std::string& path, size_t longest,
                         absl::FunctionRef<void(const Line&)> take) {
  std::string pending;
  size_t number = 1;
  absl::Status status = ForEachPiece(path, [&](std::string_view text) {
    size_t start = 0;
    size_t end = pending.size();
    pending += text;
    for (; (end = pending.find('\n', end)) != std::string::npos; start = ++end) {
      take({std::string_view(pending).substr(start, end - start), number++});
    }
    pending.erase(0, start);
    if (pending.size() > longest) {
      take({pending, number});
      pending.erase(0, pending.size() - longest / 16);
    }
    return true;
  });
  if (status.ok() && !pending.empty()) take({pending, number});
  return status;
}

}  // namespace dlmend

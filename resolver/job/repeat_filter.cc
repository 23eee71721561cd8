#include "resolver/job/repeat_filter.h"

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "shim/common/system.h"

namespace dlmend {
namespace {

constexpr size_t kDigestBlockBytes = size_t{64} << 10;

}  // namespace

void RepeatFilter::Digest::Append(std::string_view bytes) {
  size += bytes.size();
  first_block += bytes.substr(0, kDigestBlockBytes - first_block.size());
  while (!bytes.empty()) {
    const std::string_view piece = bytes.substr(0, kDigestBlockBytes - partial_block.size());
    partial_block += piece;
    bytes.remove_prefix(piece.size());
    if (partial_block.size() < kDigestBlockBytes) break;
    hash = shim::Hash(std::hash<std::string>()(partial_block), hash);
    partial_block.clear();
  }
}

void RepeatFilter::BeginRun(const std::string& temporary_directory) {
  previous_ = std::exchange(current_, {});
  DiscardPending();
  is_comparing_ = previous_.size != 0;
  if (!is_comparing_) return;
  std::string path = temporary_directory + "/output-XXXXXX";
  spool_.Reset(mkostemp(path.data(), O_CLOEXEC));
  unlink(path.c_str());
}

void RepeatFilter::Push(std::string_view bytes) {
  if (is_comparing_) {
    const std::string_view compared = bytes.substr(0, previous_.size - current_.size);
    const std::string_view expected = std::string_view(previous_.first_block)
                                          .substr(current_.first_block.size(), compared.size());
    if (compared.starts_with(expected) && shim::WriteQuietly(spool_.get(), compared)) {
      spool_size_ += std::ssize(compared);
      current_.Append(compared);
      bytes.remove_prefix(compared.size());
      if (current_.size == previous_.size) StopComparing(current_ == previous_);
    } else {
      StopComparing(/*is_repeated=*/false);
    }
  }
  current_.Append(bytes);
  queued_ += bytes;
}

void RepeatFilter::EndRun(bool has_failed) {
  if (!is_comparing_) return;
  // A run that failed earlier adds nothing, so the next one is compared with the longer output.
  const bool is_verified_prefix = has_failed && current_.size <= previous_.first_block.size();
  if (is_verified_prefix) current_ = previous_;
  StopComparing(is_verified_prefix);
}

void RepeatFilter::StopComparing(bool is_repeated) {
  is_comparing_ = false;
  has_diverged_ |= !is_repeated;
  if (is_repeated) DiscardPending();
}

std::string_view RepeatFilter::Peek() {
  if (ready_offset_ == ready_.size() && !is_comparing_) {
    ready_offset_ = 0;
    ready_.clear();
    if (spool_offset_ == spool_size_) {
      ready_.swap(queued_);
    } else {
      ready_.resize(std::min(static_cast<size_t>(spool_size_ - spool_offset_), kDigestBlockBytes));
      const ssize_t size = pread(spool_.get(), ready_.data(), ready_.size(), spool_offset_);
      spool_offset_ += std::ssize(ready_);
      if (size != std::ssize(ready_)) {
        read_error_ = size < 0 ? errno : EIO;
        DiscardPending();
      }
    }
  }
  return std::string_view(ready_).substr(ready_offset_);
}

void RepeatFilter::Pop(size_t count) { ready_offset_ += count; }

void RepeatFilter::DiscardPending() {
  is_comparing_ = false;
  ready_.clear();
  ready_offset_ = 0;
  queued_.clear();
  spool_.Reset();
  spool_offset_ = spool_size_ = 0;
}

}  // namespace dlmend

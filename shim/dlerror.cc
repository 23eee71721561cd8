// Reading dlerror consumes it, and glibc has no call that sets it. Failing a second time would set
// it, but failures use up static TLS, and on glibc 2.17 a second try can succeed without running
// constructors.
//
// So we look up a symbol that cannot exist, whose name is a mark followed by the saved text. glibc
// stores "…: undefined symbol: MARK TEXT" for this thread, and our dlerror returns a pointer to
// TEXT. The text thus lives and dies exactly as glibc's own would, and the shim keeps no state.
#include <cerrno>

#include "shim/shim.h"

namespace dlmend::shim {
namespace {

// Followed by the errno that glibc's dlerror sets (0 if it sets none), a space, and the text.
constexpr std::string_view kMark = "[kept by dlmend] ";
constexpr size_t kUsualRoom = 4096;

char* TakeError() {
  const Glibc& dl = TheGlibc();
  char* error = dl.next_dlerror != nullptr ? dl.next_dlerror() : nullptr;
  char* mark = error != nullptr ? std::strstr(error, kMark.data()) : nullptr;
  if (mark == nullptr) return error;
  char* rest = mark + kMark.size();
  int code = 0;
  for (; *rest >= '0' && *rest <= '9' && code < 10000; ++rest) code = code * 10 + (*rest - '0');
  if (*rest != ' ') return error;
  if (code != 0) errno = code;
  return rest + 1;
}

}  // namespace

SavedError::SavedError() : dlopen_errno_(errno) {
  // With no memory to keep the text in, it stays where it is.
  if (marked_.Extend(kUsualRoom) == nullptr) return;
  marked_.Truncate(0);
  errno = 0;
  const char* text = TakeError();
  const auto dlerror_errno = static_cast<uint64_t>(errno);
  if (text == nullptr) return;
  marked_ << kMark << dlerror_errno << " ";
  const size_t start = marked_.size();
  marked_ << text;
  if (marked_.ok()) {
    text_start_ = start;
  } else {
    unsaved_ = "[kept by dlmend] 0 out of memory";  // glibc's words for the same plight
  }
}

std::string_view SavedError::text() const {
  std::string_view text = marked_.view();
  text.remove_prefix(text_start_);
  return text;
}

void SavedError::Restore() const {
  const Glibc& dl = TheGlibc();
  if (const char* name = present() ? marked_.c_str() : unsaved_) dl.dlsym(dl.program, name);
  errno = dlopen_errno_;
}

void SetDlerror(std::string_view text) {
  HeapBuffer marked;
  TheGlibc().dlsym(TheGlibc().program, (marked << kMark << "0 " << text).c_str());
}

DLMEND_EXPORT char* dlerror() noexcept { return TakeError(); }

}  // namespace dlmend::shim

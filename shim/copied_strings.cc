// glibc's dlopen never reads `environ`, so a program may call it while another thread's setenv is
// freeing that array. What we then read may be no pointer at all, so the kernel tries each page
// first. It does that in a futex call, which no sandbox forbids, as glibc cannot do without.
#include <linux/futex.h>

#include <cerrno>

#include "shim/shim.h"

namespace dlmend::shim {
namespace {

constexpr uintptr_t kSmallestPage = 4096;

bool IsReadable(uintptr_t address) {
  if (address >= reinterpret_cast<uintptr_t>(TheStartup().stack_begin) &&
      address < reinterpret_cast<uintptr_t>(TheStartup().stack_end)) {
    return true;
  }
  // It compares the word, and then wakes and moves nobody.
  uint32_t nowhere = 0;
  return syscall(SYS_futex, address & ~uintptr_t{3}, FUTEX_CMP_REQUEUE_PRIVATE, 0, nullptr,
                 &nowhere, 0) == 0 ||
         errno != EFAULT;
}

// Appends the items at `from`, up to and including one that is zero.
template <typename Item>
bool AppendUntilZero(const volatile Item* from, Buffer& out) {
  for (size_t count = 1;; ++count) {
    const auto address = reinterpret_cast<uintptr_t>(from + count - 1);
    if ((count == 1 || address % kSmallestPage == 0) && !IsReadable(address)) return false;
    if (from[count - 1] != Item{}) continue;
    out.append(reinterpret_cast<const char*>(const_cast<const Item*>(from)),
               (count - 1) * sizeof(Item));
    return (out << BytesOf(Item{})).ok();
  }
}

}  // namespace

// setenv moves the array often, but frees no string, so only the array must have stood still.
CopiedStrings::CopiedStrings(char** const& array, size_t limit) {
  constexpr int kTries = 20;
  for (int tries = 0; tries < kTries && !ok_; ++tries) {
    memory_.Truncate(0);
    char** const seen = __atomic_load_n(&array, __ATOMIC_ACQUIRE);
    ok_ = (seen != nullptr ? AppendUntilZero(seen, memory_)
                           : (memory_ << BytesOf(uintptr_t{0})).ok()) &&
          seen == __atomic_load_n(&array, __ATOMIC_ACQUIRE);
    const size_t text_start = memory_.size();
    // Each append may move the buffer.
    const auto entry = [&](size_t i) -> char*& {
      return reinterpret_cast<char**>(memory_.data())[i];
    };
    size_t count = 0;
    for (; ok_ && count < limit && entry(count) != nullptr; ++count) {
      ok_ = AppendUntilZero(entry(count), memory_);
    }
    if (!ok_) continue;
    char* text = memory_.data() + text_start;
    for (size_t i = 0; i < count; text += std::strlen(text) + 1) entry(i++) = text;
    entry(count) = nullptr;
  }
}

}  // namespace dlmend::shim

#include "resolver/cures/symbols.h"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <optional>

#include "absl/functional/function_ref.h"
#include "resolver/base/strings.h"

namespace dlmend {
namespace {

constexpr size_t kLongestShown = 160;
constexpr size_t kLongestMangled = 1024;
// Each can double the demangled length, and __cxa_demangle has no limit of its own.
constexpr int kMostBackReferences = 14;
constexpr size_t kShortestCPrefix = 4;

// S_, S0_, T_ and so on.
int BackReferences(std::string_view symbol) {
  int count = 0;
  for (size_t at = symbol.find_first_of("ST"); at < symbol.size();
       at = symbol.find_first_of("ST", at + 1)) {
    const size_t end = symbol.find_first_not_of("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ", at);
    count += end < symbol.size() && symbol[end] == '_' && end - at <= 3 ? 1 : 0;
  }
  return count;
}

std::optional<std::string> Demangle(std::string_view symbol) {
  if (!symbol.starts_with("_Z") || symbol.size() > kLongestMangled ||
      BackReferences(symbol) > kMostBackReferences) {
    return std::nullopt;
  }
  const std::unique_ptr<char, void (*)(void*)> text(
      abi::__cxa_demangle(std::string(symbol).c_str(), nullptr, nullptr, nullptr), std::free);
  if (text == nullptr) return std::nullopt;
  return absl::StrReplaceAll(
      text.get(),
      {{"std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >",
        "std::__cxx11::string"},
       {"std::basic_string<char, std::char_traits<char>, std::allocator<char> >", "std::string"}});
}

// How much of a mangled name its first `most` plain parts take: "_ZN2at4_ops" has two.
size_t LengthOfParts(std::string_view symbol, int most) {
  size_t end = 0;
  size_t at = symbol.find_first_not_of("_ZNKVTIS");
  for (; most > 0 && at < symbol.size(); --most) {
    const size_t name = std::min(symbol.find_first_not_of("0123456789", at), symbol.size());
    size_t length = 0;
    if (!ParseNumber(symbol.substr(at, name - at), &length) || length > symbol.size() - name) break;
    at = end = name + length;
  }
  return end;
}

// Searching the string table is far quicker than walking a large library's symbols.
void ForEachNameStarting(const ElfFile& library, std::string_view prefix,
                         absl::FunctionRef<void(std::string_view)> take) {
  std::string_view rest = library.strings();
  while (const void* found = memmem(rest.data(), rest.size(), prefix.data(), prefix.size())) {
    rest.remove_prefix(static_cast<size_t>(static_cast<const char*>(found) - rest.data()));
    const std::string_view name = rest.substr(0, rest.find('\0'));
    rest.remove_prefix(std::max<size_t>(name.size(), 1));
    take(name);
  }
}

std::string WithoutAbi(std::string_view symbol) {
  return absl::StrReplaceAll(Demangle(symbol).value_or(""),
                             {{"__cxx11::", ""}, {"[abi:cxx11]", ""}, {" ", ""}});
}

}  // namespace

std::string Demangled(std::string_view symbol) {
  const std::optional<std::string> whole = Demangle(symbol);
  if (whole && whole->size() <= kLongestShown) return *whole;
  // Cut after its name, a function reads as a variable.
  const std::string_view head = symbol.substr(0, kLongestMangled);
  for (size_t end = LengthOfParts(head, 1); end != 0 && end < head.size();
       end = head.find('E', end) + 1) {
    if (const auto name = Demangle(head.substr(0, end))) return *name + "(...)";
  }
  return whole.value_or(std::string(symbol));
}

bool UsesCxx11Abi(std::string_view symbol) {
  return symbol.contains("St7__cxx11") || symbol.contains("B5cxx11");
}

bool DefinesForOtherAbi(const ElfFile& library, std::string_view symbol) {
  const std::string wanted = WithoutAbi(symbol);
  const size_t length = LengthOfParts(symbol, kLongestMangled);
  if (wanted.empty() || length == 0 || library.strings().empty()) return false;
  bool defines = false;
  ForEachNameStarting(library, symbol.substr(0, length), [&](std::string_view name) {
    defines = defines || (UsesCxx11Abi(name) != UsesCxx11Abi(symbol) &&
                          WithoutAbi(name) == wanted && library.Defines(Import(name)));
  });
  return defines;
}

size_t Resemblance(const ElfFile& library, std::string_view symbol) {
  const size_t least = symbol.starts_with("_Z") ? LengthOfParts(symbol, 1)
                                                : symbol.find_first_not_of('_') + kShortestCPrefix;
  if (least < kShortestCPrefix || least > symbol.size() || library.strings().empty()) return 0;
  size_t most = 0;
  ForEachNameStarting(library, symbol.substr(0, least), [&](std::string_view name) {
    const auto shared = static_cast<size_t>(std::ranges::mismatch(name, symbol).in1 - name.begin());
    if (shared > most && library.Defines(Import(name))) most = shared;
  });
  return most;
}

}  // namespace dlmend

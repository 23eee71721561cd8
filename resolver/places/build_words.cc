#include "resolver/places/build_words.h"

#include <algorithm>

#include "resolver/base/strings.h"

namespace dlmend {
namespace {

// 3, 3.20.1, v2, 1.1.1w, 8.0.rc1 and 2023a; but not 3d, 64, or a hash that begins with a digit.
bool IsVersionNumber(std::string_view word) {
  if (word.starts_with('v')) word.remove_prefix(1);
  if (word.empty() || !absl::ascii_isdigit(word[0]) || word == "32" || word == "64") return false;
  const std::string letters = Replace(WithoutDigits(word), ".", "");
  if (!word.contains(".") && word.find_first_not_of("0123456789") < 4) return false;
  return letters.size() < 2 ||
         std::ranges::contains(Strings{"rc", "alpha", "beta", "dev", "post"}, letters);
}

// The hash may follow other words with nothing between, as in py311h5b8e1f0.
std::string_view WithoutCondaHash(std::string_view word) {
  constexpr size_t kSize = 8;
  const bool has_one =
      word.size() >= kSize && word[word.size() - kSize] == 'h' &&
      std::ranges::all_of(word.substr(word.size() - kSize + 1), absl::ascii_isxdigit);
  return word.substr(0, word.size() - (has_one ? kSize : 0));
}

}  // namespace

BuildWords WordsOf(std::string_view text, const Strings& toolchains) {
  BuildWords words;
  for (const std::string& piece : Strings(absl::StrSplit(Lower(text), absl::ByAnyChar("/-_+ ")))) {
    // A hidden module's version begins with a dot.
    std::string_view word = WithoutCondaHash(piece);
    word.remove_prefix(std::min(word.find_first_not_of('.'), word.size()));
    if (IsVersionNumber(word)) {
      // 5.1.0.i8 and 5.1.0.64 are more than numbers.
      const std::string_view last = word.substr(word.rfind('.') + 1);
      if (last == "32" || last == "64" ||
          (last != word && WithoutDigits(last).size() == 1 && absl::ascii_isalpha(last[0]) &&
           last.size() > 1)) {
        words.emplace(last);
      }
      continue;
    }
    const std::string_view name = word.substr(0, word.find_last_not_of("0123456789.") + 1);
    // gsl2.7 and gsl2.8 differ in their version, and int32 and int64 do not.
    if (word.substr(name.size()).contains(".")) word = name;
    if (!word.empty() && name != "lib" && !std::ranges::contains(toolchains, name))
      words.emplace(word);
  }
  return words;
}

bool IsNamedAfter(std::string_view word, std::string_view library) {
  const std::string stem = Lower(Before(library, ".so"));
  const std::string_view bare = std::string_view(stem).substr(stem.starts_with("lib") ? 3 : 0);
  if (word.starts_with("lib")) word.remove_prefix(3);
  if (word == bare || word == Cat(bare, "lib")) return true;
  // fftw and libfftw3f; but R is not readline's package, nor metisfl that of libmetis.
  return word.size() >= 3 &&
         (bare.starts_with(word) ||
          (word.starts_with(bare) && WithoutDigits(word.substr(bare.size())).empty()));
}

size_t SharedFolders(std::string_view path, std::string_view other) {
  const size_t same = std::ranges::mismatch(path, other).in1 - path.begin();
  return path.substr(0, same).rfind('/') + 1;
}

std::string_view FromLastSharedFolder(std::string_view path, std::string_view other) {
  const size_t shared = SharedFolders(path, other);
  return path.substr(shared > 1 ? path.rfind('/', shared - 2) + 1 : 0);
}

}  // namespace dlmend

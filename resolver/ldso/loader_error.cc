// The one place that reads glibc's error text. It says "OBJECT: cause", and the object is a path
// that may hold anything, so we look for the cause from the right, and test nothing else.
#include "resolver/ldso/loader_error.h"

#include "resolver/base/strings.h"
#include "resolver/ldso/translations.h"

namespace dlmend {
namespace {

constexpr size_t kLongestWord = 4096;

constexpr ErrorPhrase kPhrases[] = {
    {"from LD_PRELOAD cannot be preloaded", LoaderError::kCannotPreload},
    {": cannot open shared object file", LoaderError::kCannotOpen},
    {": file too short", LoaderError::kBadFile},
    {": ELF load command past end of file", LoaderError::kBadFile},  // Red Hat's glibc
    {": invalid ELF header", LoaderError::kBadFile},
    {": wrong ELF class", LoaderError::kBadFile},
    {": cannot read file data", LoaderError::kBadFile},
    {": ELF file OS ABI invalid", LoaderError::kBadFile},
    {": ELF file ABI version invalid", LoaderError::kBadFile},
    {": cannot dynamically load executable", LoaderError::kIsProgram},
    {": cannot dynamically load position-independent executable", LoaderError::kIsProgram},
    {": ELF load command alignment not page-aligned", LoaderError::kOtherPageSize},
    {": ELF load command address/offset not properly aligned", LoaderError::kOtherPageSize},
    {": ELF load command address/offset not page-aligned", LoaderError::kOtherPageSize},
    {": CPU ISA level is lower than required", LoaderError::kOldCpu},
    {": undefined symbol: ", LoaderError::kUndefinedSymbol},
    {" not defined in file ", LoaderError::kUndefinedSymbol},
    {"' not found (required by ", LoaderError::kVersionNotFound},
    {": no version information available", LoaderError::kNoVersionInformation},
    {": cannot allocate memory in static TLS block", LoaderError::kStaticTls},
    {": cannot load any more object with static TLS", LoaderError::kStaticTls},
    {": cannot enable executable stack", LoaderError::kExecutableStack},
    {": failed to map segment from shared object", LoaderError::kCannotMap},
};

constexpr std::string_view kReasonsForFailedOpen[] = {
    "Too many open files", "Cannot allocate memory", "Input/output error", "Stale file handle",
    "Transport endpoint is not connected"};

}  // namespace

std::string FirstWord(std::string_view text) {
  text = text.substr(0, std::min(text.find_first_of(" ,;)}'\"`"), kLongestWord));
  while (text.ends_with('.') || text.ends_with(':')) text.remove_suffix(1);
  return std::string(text);
}

std::span<const ErrorPhrase> ErrorPhrases() { return kPhrases; }

LoaderError FindLoaderError(std::string_view text) {
  const ErrorPhrase* phrase = std::ranges::find_if(
      kPhrases, [&](const ErrorPhrase& each) { return text.contains(each.text); });
  if (phrase == std::end(kPhrases)) return {};
  const std::string_view left = text.substr(0, text.rfind(phrase->text));
  const std::string_view right = text.substr(left.size() + phrase->text.size());
  LoaderError error{phrase->kind, Cat(text), Cat(left)};
  switch (phrase->kind) {
    case LoaderError::kCannotPreload:
      error.object = Before(After(left, "object '"), "'");
      break;
    case LoaderError::kCannotOpen:
      if (right.starts_with(": No such file")) error.kind = LoaderError::kNotFound;
      error.detail = right.starts_with(": Permission denied") ? "Permission denied" : "";
      for (const std::string_view reason : kReasonsForFailedOpen) {
        if (!After(right, ": ").starts_with(reason)) continue;
        error.kind = LoaderError::kOpenFailed;
        error.detail = reason;
      }
      break;
    case LoaderError::kUndefinedSymbol:
      error.detail = FirstWord(right);
      if (!phrase->text.starts_with(':')) {  // "symbol SYM, version V not defined in file LIB"
        const size_t at = std::min(left.rfind(": symbol "), left.size());
        error.provider = error.detail;
        error.object = left.substr(0, at == left.size() ? 0 : at);
        error.detail = FirstWord(After(left.substr(at), "symbol "));
      }
      break;
    case LoaderError::kVersionNotFound:
      error.detail = FirstWord(left.substr(left.find_last_of("'\"`") + 1));
      error.object = left.substr(0, left.rfind(": version "));
      error.user = Before(right.substr(0, kLongestWord), ")");
      break;
    case LoaderError::kNoVersionInformation:
      error.user = Before(After(right, "(required by ").substr(0, kLongestWord), ")");
      break;
    default:
      error.detail = phrase->text.substr(2);
  }
  return error;
}

bool TraceShowsFailure(std::string_view output) {
  return std::ranges::any_of(Split(output, '\n'), [](const std::string& line) {
    if (line.starts_with('\t')) return line.ends_with(" => not found");
    if (line.starts_with("undefined symbol: ")) return true;
    const LoaderError::Kind kind = FindLoaderError(": " + line).kind;
    return kind == LoaderError::kUndefinedSymbol ||
           (kind == LoaderError::kVersionNotFound && !line.contains(": weak version "));
  });
}

LoaderError ParseDlerror(std::string_view text) {
  LoaderError error = FindLoaderError(text);
  // A language may translate the reason for a failed open, and not the phrase before it.
  if (text.empty() || (error && error.kind != LoaderError::kCannotOpen)) return error;
  error = FindLoaderError(InEnglish(text));
  error.text = text;
  if (error) return error;
  // Even a translation that we lack keeps these three letters.
  const std::string_view cause = After(text, ": ");
  return {
      cause.contains("TLS") && !cause.contains("/") ? LoaderError::kStaticTls : LoaderError::kOther,
      Cat(text), Cat(Before(text, ": ")), Cat(cause)};
}

}  // namespace dlmend

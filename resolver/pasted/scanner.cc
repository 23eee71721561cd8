// glibc's errors reach a log wrapped in anything: exception names, rank prefixes, time stamps,
// colours, quotes. So we look for glibc's own fixed phrase, and read outwards from it.
//
// A job log can be gigabytes of progress lines. One pass over each line looks for the longest word
// of every phrase, and only a line that has one is cleaned and parsed.
#include "resolver/pasted/scanner.h"

#include <algorithm>
#include <cstring>
#include <optional>

#include "resolver/base/strings.h"
#include "resolver/pasted/log_text.h"

namespace dlmend {
namespace {

// TorchCodec prints a whole traceback for each name that it tries.
constexpr size_t kMostLinesBetweenAlternatives = 60;

uint32_t FourBytes(const char* bytes) {
  uint32_t value = 0;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

size_t Spread(uint32_t bytes) { return bytes * 0x9e3779b1U >> 16; }

// ld.so puts a program's name before the error that ends it.
std::string ProgramBefore(std::string_view text, const LoaderError& error) {
  for (const std::string_view phrase : {": error while loading shared libraries: ",
                                        ": symbol lookup error: ", ": relocation error: "}) {
    if (text.contains(phrase)) return LastObject(Before(text, phrase));
  }
  const bool may_be_start = error.kind == LoaderError::kVersionNotFound && !IsExceptionLine(text);
  const size_t end = text.rfind(": ");
  return may_be_start && end != std::string_view::npos ? LastObject(text.substr(0, end)) : "";
}

// Portable code tries every system's name for a library, and may report only the first. Libtool's
// libpango-1.0-0 on Windows is libpango-1.0.so.0 here.
std::string NameOnLinux(const std::string& name) {
  const size_t dash = name.rfind('-');
  const bool is_windows = name.starts_with("lib") && IsBareName(name) && !name.contains(".so") &&
                          dash != std::string::npos && dash + 1 < name.size() &&
                          std::ranges::all_of(name.substr(dash + 1), absl::ascii_isdigit);
  return is_windows ? Cat(name.substr(0, dash), ".so.", name.substr(dash + 1)) : name;
}

std::optional<LoggedFailure> ReadGlibcError(std::string_view line) {
  LoggedFailure failure{FindLoaderError(line)};
  LoaderError& error = failure.error;
  failure.program = ProgramBefore(error.object, error);
  if (error.kind != LoaderError::kCannotPreload) error.object = LastObject(error.object);
  if (error.kind == LoaderError::kCannotOpen && error.detail.empty())
    error.kind = LoaderError::kNotFound;
  if (error.object.empty()) return std::nullopt;
  if (error.kind == LoaderError::kNotFound) error.object = NameOnLinux(error.object);
  error.text = Cat(error.object, ": ", error.detail);
  return failure;
}

// The library that a framework's phrase is about: the next one in the line, or else the last
// before.
std::string LibraryNear(std::string_view line, std::string_view phrase) {
  const Strings after = LibrariesIn(After(line, phrase));
  const Strings before = LibrariesIn(Before(line, phrase));
  return !after.empty() ? after.front() : before.empty() ? "" : before.back();
}

}  // namespace

LogScanner::LogScanner(const std::vector<KnownMessage>& messages) : messages_(messages) {
  for (const ErrorPhrase& phrase : ErrorPhrases()) AddKeyword(phrase.text);
  for (const KnownMessage& message : messages) {
    for (const std::string& text : message.text) AddKeyword(text);
  }
  for (const std::string_view word : Traceback::kWords) AddKeyword(word);
  // In whatever language, an error follows a library's name. R has the request a line earlier.
  for (const std::string_view ending : {".so:", ".so.", "object"}) AddKeyword(ending);
}

void LogScanner::AddKeyword(std::string_view phrase) {
  const Strings words = absl::StrSplit(ForAbseil(phrase), absl::ByAnyChar(" '`\""));
  const std::string& word = *std::max_element(
      words.begin(), words.end(), [](const auto& a, const auto& b) { return a.size() < b.size(); });
  has_short_keyword_ |= word.size() < sizeof(uint32_t);
  if (word.size() < sizeof(uint32_t)) return;
  AddOnce(keywords_[FourBytes(word.data())], word);
  keyword_starts_.set(Spread(FourBytes(word.data())));
}

bool LogScanner::HasKeyword(std::string_view line) const {
  for (size_t at = 0; at + sizeof(uint32_t) <= line.size(); ++at) {
    const uint32_t start = FourBytes(line.data() + at);
    if (!keyword_starts_[Spread(start)]) continue;
    const auto found = keywords_.find(start);
    if (found == keywords_.end()) continue;
    for (const std::string& word : found->second) {
      if (line.substr(at).starts_with(word)) return true;
    }
  }
  return has_short_keyword_;
}

const KnownMessage* LogScanner::FindMessage(std::string_view line, std::string& library) const {
  for (const KnownMessage& message : messages_) {
    for (const std::string& text : message.text) {
      if (!line.contains(text) || (!message.pattern.empty() && !MatchesAny(message.pattern, line)))
        continue;
      library = message.names_library ? LibraryNear(line, text) : message.library;
      return &message;
    }
  }
  return nullptr;
}

std::optional<LoggedFailure> LogScanner::ReadFailure(std::string_view text, size_t number) const {
  std::string library;
  const KnownMessage* message = FindMessage(text, library);
  std::optional<LoggedFailure> failure = ReadGlibcError(text);
  if (!failure && message == nullptr) return std::nullopt;
  if (!failure) failure = LoggedFailure{{.object = library}};
  failure->message = message;
  failure->is_import = text.contains("ImportError");
  // Other ranks' routine notices land in the middle of an exception's message.
  const bool is_routine = message != nullptr && message->harmless;
  failure->is_fatal =
      IsExceptionLine(text) ||
      (!is_routine && (!failure->program.empty() || traceback_.IsInMessage(number)));
  if (is_routine && failure->is_fatal && failure->error) failure->message = nullptr;
  return failure;
}

// Versions of one library, in a row or under a heading that announces such a list.
bool LogScanner::ContinuesAlternatives(const LoggedFailure& failure, bool is_exception,
                                       size_t number) const {
  if (!alternatives_.first || !failure.program.empty() || failure.is_routine()) return false;
  const LoggedFailure& first = failures_[*alternatives_.first];
  const bool is_version = LibraryName(Basename(failure.error.object)).stem ==
                          LibraryName(Basename(first.error.object)).stem;
  const bool is_next = number <= alternatives_.latest_line + 1;
  if (alternatives_.heading != nullptr) return is_version || (is_next && !is_exception);
  return is_version && is_next && !(is_exception && alternatives_.latest_was_exception) &&
         failure.error.kind == LoaderError::kNotFound && first.error.kind == failure.error.kind &&
         failure.message == first.message;
}

void LogScanner::Record(LoggedFailure failure, bool is_exception, size_t number) {
  // One wrong file causes many undefined symbols and missing versions.
  const bool is_routine = failure.is_routine();
  const std::string key =
      Cat(static_cast<int>(failure.error.kind), " ", is_routine ? 1 : 0, " ",
          failure.error ? "" : failure.message->name, " ", failure.error.object);
  if (number > alternatives_.latest_line + kMostLinesBetweenAlternatives) alternatives_ = {};
  const bool continues = failure.error && ContinuesAlternatives(failure, is_exception, number);
  const bool is_first_listed = failure.error && !is_routine && !alternatives_.first;
  if ((continues || is_first_listed) && failure.message == nullptr)
    failure.message = alternatives_.heading;

  // PyTorch names the file only in a second exception, which it raises from glibc's.
  if (!failure.error && failure.message->names_library && alternatives_.first) {
    Strings& mentioned = failures_[alternatives_.latest].mentioned;
    if (mentioned.size() < kMostFailures) AddOnce(mentioned, failure.error.object);
  }

  // Routine notices must not crowd out the failure at the end of a log.
  if (!by_key_.contains(key) &&
      failures_.size() >= (is_routine ? kMostFailures / 2 : kMostFailures)) {
    overflowed_ |= !is_routine;
    return;
  }
  const auto [entry, is_new] = by_key_.try_emplace(key, failures_.size());
  const size_t index = entry->second;
  if (is_new) {
    failure.first_line = number;
    failure.first_alternative = continues ? alternatives_.first.value() : index;
    failures_.push_back(failure);
  }
  LoggedFailure& recorded = failures_[index];
  ++recorded.count;
  if (recorded.message == nullptr) recorded.message = failure.message;
  if (is_new || (failure.is_fatal && !recorded.is_fatal)) {
    recorded.is_fatal = failure.is_fatal;
    recorded.is_import = failure.is_import;
    recorded.mentioned = mentioned_;
    recorded.frames = traceback_.frames();
    recorded.python_file = traceback_.installed_file();
  }

  if (!failure.error && failure.message->alternatives) {
    alternatives_ = {.heading = failure.message, .latest_line = number};
  } else if (failure.error && !is_routine) {
    if (!continues && !is_first_listed) alternatives_.heading = nullptr;
    alternatives_.first = recorded.first_alternative;
    alternatives_.latest = index;
    alternatives_.latest_line = number;
    alternatives_.latest_was_exception = is_exception;
  }
}

void LogScanner::Scan(std::string_view line, size_t number) {
  std::string plain;
  if (line.contains("\x1b")) line = plain = WithoutColours(line);
  if (!traceback_.awaits_source() && !HasKeyword(line)) return;
  const std::string text = PlainText(line);
  if (text.contains("dlmend[")) return;  // our own log quotes glibc
  traceback_.Read(text, number);

  const Strings here = LibrariesIn(text);
  if (number > mentioned_line_ + 1) mentioned_.clear();
  mentioned_.insert(mentioned_.begin(), here.begin(), here.end());
  if (std::optional<LoggedFailure> failure = ReadFailure(text, number))
    Record(*std::move(failure), IsExceptionLine(text), number);
  mentioned_ = here;
  mentioned_line_ = number;
}

std::vector<LoggedFailure> FailuresIn(std::string_view text,
                                      const std::vector<KnownMessage>& messages) {
  LogScanner scanner(messages);
  for (size_t number = 0; const std::string& line : Split(text, '\n')) scanner.Scan(line, ++number);
  return scanner.failures();
}

}  // namespace dlmend

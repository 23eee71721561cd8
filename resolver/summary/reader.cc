#include "resolver/summary/reader.h"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>

#include "resolver/base/lines.h"
#include "resolver/base/strings.h"
#include "resolver/summary/splitter.h"

namespace dlmend {
namespace {

constexpr size_t kMostWarningsOfAKind = 5;

// Any large part of a record has one of its keys, even when it is quoted inside another format.
bool HasKeysOfARecord(std::string_view text) {
  return (text.contains("\"event") && (text.contains("\"schema") || text.contains("\"request"))) ||
         text.contains("\"findings") || text.contains("\"reason\":null}");
}

// A checkpoint or a core dump, which may be huge. NULs are no sign: NFS leaves them in a log.
bool IsBinaryData(std::string_view beginning) {
  const auto controls =
      std::ranges::count_if(beginning, [](char each) { return each > 0 && each < 7; });
  return static_cast<size_t>(controls) > beginning.size() / 1000 && !HasKeysOfARecord(beginning);
}

// Keeps account of what is no record in one file.
struct LogFileScan {
  void TakeText(std::string_view text, size_t line) {
    constexpr std::string_view kRepair = R"({"schema":1,"event":"repaired")";
    text = Trim(text);
    // An array's punctuation, and the byte order marks of joined files.
    if (text.find_first_not_of("[], \t\xef\xbb\xbf") == std::string_view::npos) {
      open_arrays += std::ranges::count(text, '[') - std::ranges::count(text, ']');
    } else if (text.starts_with(kRepair) || (text.size() > 1 && kRepair.starts_with(text))) {
      Skip(line, unread.cut_off, "a record was cut off");
    } else {
      SkipOther(text, line, "not a JSON object");
    }
  }

  void SkipOther(std::string_view text, size_t line, std::string_view why) {
    Skip(line, HasKeysOfARecord(text) ? unread.damaged : unread.other_text, why);
  }

  void Skip(size_t line, size_t& count, std::string_view why) {
    if (++count <= kMostWarningsOfAKind) warnings.push_back(Cat(line, ": ", why, "; skipped"));
  }

  bool is_log() const { return records + unread.damaged + unread.cut_off != 0; }
  size_t skipped() const { return unread.damaged + unread.cut_off + unread.other_text; }

  size_t records = 0;
  ptrdiff_t open_arrays = 0;
  UnreadInput unread;
  Strings warnings;
};

}  // namespace

void LogReader::Read(const std::string& path, bool named) {
  if (path == "-") return ReadFile(path, /*must_be_a_log=*/true);
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return Refuse(Cat(path, ": ", std::strerror(errno)));
  if (!visited_.emplace(status.st_dev, status.st_ino).second) return;
  if (S_ISDIR(status.st_mode)) return ReadDirectory(path);
  if (!named && !S_ISREG(status.st_mode)) return PassOver(path);  // a pipe would never end
  ReadFile(path, named || path.ends_with(".jsonl") || path.ends_with(".json"));
}

void LogReader::ReadDirectory(const std::string& directory) {
  Strings paths;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(directory, error), end; !error && entry != end;
       entry.increment(error)) {
    paths.push_back(entry->path());
  }
  if (error) Refuse(Cat(directory, ": ", error.message()));
  std::ranges::sort(paths);
  for (const std::string& path : paths) Read(path, /*named=*/false);
}

void LogReader::ReadFile(const std::string& path, bool must_be_a_log) {
  LogFileScan scan;
  size_t last_line = 0;
  JsonSplitter splitter([&](const nlohmann::json* object, std::string_view text, size_t line) {
    last_line = line;
    if (object == nullptr) return scan.TakeText(text, line);
    absl::StatusOr<LoggedRecord> record = ParseLoggedRecord(*object);
    if (!record.ok())
      return scan.SkipOther(text, line, Cat("not a record: ", Message(record.status())));
    ++scan.records;
    take_(*std::move(record));
  });
  bool first = true;
  bool binary = false;
  const absl::Status status = ForEachPiece(path, [&](std::string_view text) {
    binary = std::exchange(first, false) && IsBinaryData(text);
    if (!binary) splitter.Feed(text);
    return !binary;
  });
  splitter.Feed("", /*is_last=*/true);
  if (scan.open_arrays > 0 && scan.records != 0)
    scan.Skip(last_line, scan.unread.damaged, "the array was cut off here");
  records_ += scan.records;
  if (!status.ok()) return Refuse(Message(status));

  const bool is_something_else = binary || (!scan.is_log() && scan.skipped() != 0);
  if (is_something_else && !must_be_a_log) return PassOver(path);
  for (const std::string& warning : scan.warnings) complain_("warning", Cat(path, ":", warning));
  if (scan.skipped() > scan.warnings.size()) {
    complain_("warning", Cat(path, ": ", scan.skipped() - scan.warnings.size(), " more skipped"));
  }
  if (is_something_else) {
    return Refuse(Cat(path, " is not a log that DLMEND_JSON wrote; `dlmend explain` reads text"));
  }
  unread_.damaged += scan.unread.damaged;
  unread_.cut_off += scan.unread.cut_off;
  unread_.other_text += scan.unread.other_text;
}

void LogReader::Refuse(std::string_view why) {
  ++unread_.logs;
  complain_("error", why);
}

void LogReader::PassOver(const std::string& path) {
  if (++unread_.other_files > kMostWarningsOfAKind) return;
  complain_("warning", Cat(path, " is not a log that DLMEND_JSON wrote; skipped"));
}

}  // namespace dlmend

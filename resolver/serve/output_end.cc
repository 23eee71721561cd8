#include "resolver/serve/output_end.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <set>

#include "resolver/base/paths.h"
#include "resolver/base/strings.h"
#include "shim/common/system.h"

namespace dlmend {
namespace {

constexpr size_t kLastWordsBytes = 4096;
constexpr std::string_view kTraceback = "Traceback (most recent call last)";

// Where the last exception begins, with those that it was raised from or that it quotes.
size_t StartOfLastException(std::string_view text) {
  size_t start = text.rfind(kTraceback);
  while (start != std::string_view::npos && start != 0) {
    const size_t earlier = text.rfind(kTraceback, start - 1);
    const std::string_view lead =
        text.substr(start - std::min<size_t>(start, 128), std::min<size_t>(start, 128));
    const bool is_linked = lead.contains("above exception") || Trim(lead).ends_with(':');
    if (earlier == std::string_view::npos || !is_linked) break;
    start = earlier;
  }
  return start;
}

// What follows the line with the last exception's type and message.
std::string_view GetTextAfterException(std::string_view text) {
  text = After(text.substr(text.rfind(kTraceback)), "\n");
  while (text.starts_with(' ')) text = After(text, "\n");
  return After(text, "\n");
}

// The rest of a message and a launcher's report are short, or indented. More is the output of a job
// that has handled the exception.
bool IsFurtherOutput(std::string_view text) {
  constexpr size_t kMaxTrailerBytes = size_t{16} << 10;
  constexpr std::ptrdiff_t kMaxTrailerLines = 40;
  const auto is_unindented = [](const std::string& line) { return !line.starts_with(' '); };
  return text.size() > kMaxTrailerBytes ||
         std::ranges::count_if(Split(text, '\n'), is_unindented) > kMaxTrailerLines;
}

std::string_view GetLastBytes(std::string_view text, size_t count) {
  return text.substr(text.size() - std::min(text.size(), count));
}

std::string EndOfFile(const std::string& path, struct stat& status) {
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return "";
  const shim::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  std::string text(std::min<size_t>(status.st_size, OutputEnd::kMostBytes), '\0');
  const ssize_t size =
      pread(file.get(), text.data(), text.size(), status.st_size - std::ssize(text));
  text.resize(static_cast<size_t>(std::max<ssize_t>(size, 0)));
  return text;
}

}  // namespace

OutputEnd::OutputEnd(std::string_view text) {
  for (const std::string& line : Split(text, '\n')) {
    if (!line.contains("dlmend[") && !line.empty())
      Append(text_, line, "\n");  // our own log quotes glibc
  }
  const size_t exception = StartOfLastException(text_);
  const std::string_view rest =
      exception == std::string::npos ? std::string_view(text_) : GetTextAfterException(text_);
  is_traceback_ = exception != std::string::npos && !IsFurtherOutput(rest);
  last_words_ = Lower(is_traceback_ ? std::string_view(text_).substr(exception)
                                    : GetLastBytes(rest, kLastWordsBytes));
}

OutputEnd OutputEnd::OfProcess(int pid) {
  struct stat output{};
  struct stat errors{};
  const std::string text = EndOfFile(Cat("/proc/", pid, "/fd/1"), output);
  const std::string last = EndOfFile(Cat("/proc/", pid, "/fd/2"), errors);
  return shim::IsSameFile(output, errors) ? OutputEnd(last)
                                          : OfStreams(text, last, GetLastBufferPosition(output));
}

OutputEnd OutputEnd::OfStreams(std::string_view output, std::string_view errors,
                               const OutputPosition& last_buffer) {
  output = GetLastBytes(output, kLastWordsBytes / 2);
  OutputEnd end(Cat(output, errors));
  end.output_tail_ = output;
  end.last_buffer_ = last_buffer;
  return end;
}

OutputPosition OutputEnd::GetLastBufferPosition(const struct stat& file) {
  return {.inode = file.st_ino, .offset = file.st_size - static_cast<off_t>(kBufferBytes)};
}

OutputEnd OutputEnd::GetEndAfter(const OutputPosition& position) const {
  const bool has_continued =
      last_buffer_.inode != 0
          ? position.inode == last_buffer_.inode && position.offset < last_buffer_.offset
          : position.time_ms != 0 && position.time_ms <= last_buffer_.time_ms;
  return has_continued ? OutputEnd(output_tail_) : *this;
}

bool OutputEnd::RepeatsEndOf(const OutputEnd& earlier) const {
  if (empty() || earlier.empty()) return false;
  const auto split_lines = [](const std::string& text) {
    return Split(WithoutDigits(Trim(text)), '\n');
  };
  const Strings lines = split_lines(last_words_);
  const Strings earlier_lines = split_lines(Lower(earlier.text_));
  const std::set<std::string> known(earlier_lines.begin(), earlier_lines.end());
  // The first may be the end of a longer line.
  return lines.back() == earlier_lines.back() &&
         std::all_of(lines.begin() + 1, lines.end(),
                     [&](const std::string& line) { return known.contains(line); });
}

std::string OutputEnd::Exception() const {
  if (!is_traceback_) return "";
  const Strings lines = Split(last_words_.substr(last_words_.rfind(Lower(kTraceback))), '\n');
  const auto is_past_the_frames = [](const std::string& line) { return !line.starts_with(' '); };
  const auto line = std::find_if(lines.begin() + 1, lines.end(), is_past_the_frames);
  return line != lines.end() ? Cat(Before(*line, ":")) : "";
}

bool OutputEnd::Shows(std::string_view words) const {
  return !words.empty() && last_words_.contains(Lower(words));
}

}  // namespace dlmend

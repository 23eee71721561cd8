// The end of what a job has printed. Where that shows a failed load, the load is known to have
// ended it.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace dlmend {

// A point in a job's standard output: an offset in a regular file, or else a time.
struct OutputPosition {
  uint64_t inode = 0;
  int64_t offset = 0;
  int64_t time_ms = 0;  // by CoarseNowMs; zero if unknown
};

class OutputEnd {
 public:
  static constexpr size_t kMostBytes = size_t{256} << 10;
  // What a process may flush to standard output after its fatal error.
  static constexpr size_t kBufferBytes = size_t{8} << 10;

  OutputEnd() = default;
  explicit OutputEnd(std::string_view text);
  // Of a process whose standard output or error is a file. Nothing is taken from a pipe or a
  // terminal.
  static OutputEnd OfProcess(int pid);
  // `last_buffer` is where the last kBufferBytes of `output` begin.
  static OutputEnd OfStreams(std::string_view output, std::string_view errors,
                             const OutputPosition& last_buffer);
  static OutputPosition GetLastBufferPosition(const struct stat& file);

  // The end as evidence about a failure at `position`. If the job went on to write more than
  // kBufferBytes to standard output, its standard error is left out.
  OutputEnd GetEndAfter(const OutputPosition& position) const;

  const std::string& text() const { return text_; }
  bool empty() const { return text_.empty(); }
  // Whether it ends in a Python's exception, which says why the process ended.
  bool is_traceback() const { return is_traceback_; }
  // That exception's type, in lower case; or empty.
  std::string Exception() const;
  // Whether its last words have this, in any case.
  bool Shows(std::string_view words) const;
  // Whether it has the last line of `earlier` as its own, and no new line. Digits do not count.
  bool RepeatsEndOf(const OutputEnd& earlier) const;

 private:
  std::string text_;
  std::string last_words_;
  bool is_traceback_ = false;
  std::string output_tail_;
  OutputPosition last_buffer_;
};

}  // namespace dlmend

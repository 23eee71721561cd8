#pragma once

#include <bitset>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "resolver/ldso/loader_error.h"
#include "resolver/map/map.h"
#include "resolver/pasted/traceback.h"

namespace dlmend {

// One distinct failure in a log.
struct LoggedFailure {
  LoaderError error;  // of kind kNone for a framework's message with none of glibc's beside it
  const KnownMessage* message = nullptr;
  bool is_fatal = false;   // it ended a traceback, or a program
  bool is_import = false;  // so the name that it blames is some extension's dependency

  // What tells which load it was.
  std::string program;  // that ld.so names
  Strings mentioned;    // the libraries in this line and the one before
  std::vector<Traceback::Frame> frames;
  std::string python_file;  // the latest of an installed package

  size_t first_line = 0;
  size_t count = 0;
  size_t first_alternative = 0;  // the index of the first name that was tried for the same purpose

  bool was_found() const {
    return error && error.kind != LoaderError::kNotFound && error.kind != LoaderError::kCannotOpen;
  }
  bool is_routine() const { return message != nullptr && message->harmless && !is_fatal; }
};

// Picks the failures out of a log, one line at a time.
class LogScanner {
 public:
  static constexpr size_t kMostFailures = 100;

  explicit LogScanner(const std::vector<KnownMessage>& messages);

  void Scan(std::string_view line, size_t number);

  const std::vector<LoggedFailure>& failures() const { return failures_; }
  bool overflowed() const { return overflowed_; }

 private:
  void AddKeyword(std::string_view phrase);
  bool HasKeyword(std::string_view line) const;
  const KnownMessage* FindMessage(std::string_view line, std::string& library) const;
  std::optional<LoggedFailure> ReadFailure(std::string_view text, size_t number) const;
  bool ContinuesAlternatives(const LoggedFailure& failure, bool is_exception, size_t number) const;
  void Record(LoggedFailure failure, bool is_exception, size_t number);

  const std::vector<KnownMessage>& messages_;
  absl::flat_hash_map<uint32_t, Strings> keywords_;  // by their first four bytes
  std::bitset<65536> keyword_starts_;
  bool has_short_keyword_ = false;

  Traceback traceback_;
  Strings mentioned_;
  size_t mentioned_line_ = 0;
  struct {
    const KnownMessage* heading = nullptr;  // that announced them
    std::optional<size_t> first;            // an index into failures_
    size_t latest = 0;
    size_t latest_line = 0;
    bool latest_was_exception = false;
  } alternatives_;

  std::vector<LoggedFailure> failures_;
  absl::flat_hash_map<std::string, size_t> by_key_;
  bool overflowed_ = false;
};

std::vector<LoggedFailure> FailuresIn(std::string_view text,
                                      const std::vector<KnownMessage>& messages);

}  // namespace dlmend

// Abseil's string functions, on std::string_view.
//
// Debian 12 and Ubuntu 22.04 build Abseil with a string_view of its own, which does not convert to
// or from the standard one. These adapters work with either build.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace dlmend {

inline absl::string_view ForAbseil(std::string_view text) { return {text.data(), text.size()}; }
inline std::string_view FromAbseil(absl::string_view text) { return {text.data(), text.size()}; }

template <typename T>
decltype(auto) Piece(const T& value) {
  if constexpr (std::is_convertible_v<const T&, std::string_view>) {
    return ForAbseil(value);
  } else {
    return value;
  }
}

template <typename... Pieces>
std::string Cat(const Pieces&... pieces) {
  return absl::StrCat(Piece(pieces)...);
}

template <typename... Pieces>
void Append(std::string& out, const Pieces&... pieces) {
  absl::StrAppend(&out, Piece(pieces)...);
}

inline std::vector<std::string> Split(std::string_view text, char separator) {
  return absl::StrSplit(ForAbseil(text), separator);
}

inline std::string_view Trim(std::string_view text) {
  return FromAbseil(absl::StripAsciiWhitespace(ForAbseil(text)));
}

inline std::string Lower(std::string_view text) { return absl::AsciiStrToLower(ForAbseil(text)); }

inline std::string Replace(std::string_view text, std::string_view from, std::string_view to) {
  return absl::StrReplaceAll(ForAbseil(text), {{ForAbseil(from), ForAbseil(to)}});
}

inline std::string WithoutDigits(std::string_view text) {
  std::string rest(text);
  std::erase_if(rest, [](char c) { return absl::ascii_isdigit(c); });
  return rest;
}

// The text before or after the first `mark`. With no mark, all of it comes before.
inline std::string_view Before(std::string_view text, std::string_view mark) {
  return text.substr(0, text.find(mark));
}
inline std::string_view After(std::string_view text, std::string_view mark) {
  return text.substr(std::min(Before(text, mark).size() + mark.size(), text.size()));
}

template <typename Integer>
bool ParseNumber(std::string_view text, Integer* number) {
  return absl::SimpleAtoi(ForAbseil(text), number);
}

inline std::string Message(const absl::Status& status) { return std::string(status.message()); }

}  // namespace dlmend

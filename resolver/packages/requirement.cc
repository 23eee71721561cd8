#include "resolver/packages/requirement.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <tuple>
#include <utility>
#include <vector>

#include "resolver/base/host.h"
#include "resolver/base/paths.h"
#include "resolver/base/strings.h"

namespace dlmend {
namespace {

constexpr size_t kLongestRequirement = 1024;
constexpr ptrdiff_t kMostClauses = 32;
constexpr int kDeepestMarker = 16;

bool Consume(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

// Letters, digits and the characters of `also`.
std::string_view ConsumeWord(std::string_view& text, std::string_view also) {
  const auto* end = std::ranges::find_if(
      text, [&](char c) { return !absl::ascii_isalnum(c) && !also.contains(c); });
  const std::string_view word = text.substr(0, static_cast<size_t>(end - text.begin()));
  text.remove_prefix(word.size());
  return word;
}

bool IsWord(std::string_view text, std::string_view also) {
  return !ConsumeWord(text, also).empty() && text.empty();
}

std::string_view ConsumeOperator(std::string_view& text) {
  for (const std::string_view each : {"===", "==", "!=", "<=", ">=", "~=", "<", ">"}) {
    if (Consume(text, each)) return each;
  }
  return "";
}

std::optional<int64_t> ConsumeNumber(std::string_view& text) {
  const size_t length = std::min(text.find_first_not_of("0123456789"), text.size());
  int64_t number = 0;
  if (!ParseNumber(text.substr(0, length), &number)) return std::nullopt;
  text.remove_prefix(length);
  return number;
}

struct PythonVersion {
  static constexpr int64_t kLast = std::numeric_limits<int64_t>::max();

  static std::optional<PythonVersion> Parse(std::string_view spelled) {
    const std::string lower = Lower(spelled);
    std::string_view text = lower;
    PythonVersion version;
    Consume(text, "v");
    std::optional<int64_t> number = ConsumeNumber(text);
    if (number && Consume(text, "!")) {
      version.epoch = *number;
      number = ConsumeNumber(text);
    }
    if (!number) return std::nullopt;
    version.release.push_back(*number);
    while (text.size() > 1 && text[0] == '.' && absl::ascii_isdigit(text[1])) {
      text.remove_prefix(1);
      if (number = ConsumeNumber(text); !number) return std::nullopt;
      version.release.push_back(*number);
    }
    // The number after one of these labels, 0 if there is none.
    const auto labelled = [&](std::initializer_list<std::string_view> labels) {
      std::string_view rest = text;
      const auto separator = [&] {
        return Consume(rest, ".") || Consume(rest, "-") || Consume(rest, "_");
      };
      separator();
      if (std::ranges::none_of(labels,
                               [&](std::string_view label) { return Consume(rest, label); })) {
        return std::optional<int64_t>();
      }
      text = rest;
      separator();
      const std::optional<int64_t> value = ConsumeNumber(rest);
      if (value) text = rest;
      return std::optional(value.value_or(0));
    };
    if (number = labelled({"alpha", "a"}); number) {
      version.pre = {0, *number};
    } else if (number = labelled({"beta", "b"}); number) {
      version.pre = {1, *number};
    } else if (number = labelled({"rc", "c", "preview", "pre"}); number) {
      version.pre = {2, *number};
    }
    // "1.0-1" is 1.0.post1.
    const bool is_implicit_post = text.size() > 1 && text[0] == '-' && absl::ascii_isdigit(text[1]);
    version.post =
        (is_implicit_post ? labelled({""}) : labelled({"post", "rev", "r"})).value_or(-1);
    version.dev = labelled({"dev"}).value_or(kLast);
    if (version.dev != kLast && version.pre[0] == kLast && version.post < 0) version.pre = {-1, 0};
    if (Consume(text, "+")) version.local = ConsumeWord(text, "._-");
    return text.empty() ? std::optional(version) : std::nullopt;
  }

  auto Base() const {
    std::vector<int64_t> numbers = release;
    while (!numbers.empty() && numbers.back() == 0) numbers.pop_back();
    return std::tuple(epoch, numbers);
  }
  auto Order() const { return std::tuple(Base(), pre, post, dev); }
  bool IsPrerelease() const { return pre[0] != kLast || dev != kLast; }

  bool BeginsWith(const PythonVersion& other, size_t parts) const {
    for (size_t i = 0; i < parts; ++i) {
      if ((i < release.size() ? release[i] : 0) != other.release[i]) return false;
    }
    return epoch == other.epoch;
  }

  int64_t epoch = 0;
  std::vector<int64_t> release;
  std::array<int64_t, 2> pre = {kLast, 0};
  int64_t post = -1;
  int64_t dev = kLast;
  std::string local;
};

bool MeetsClause(std::string_view spelled, std::string_view relation, std::string_view bound) {
  if (relation == "===") return Lower(spelled) == Lower(bound);
  const bool any_ending = bound.ends_with(".*");
  const auto have = PythonVersion::Parse(spelled);
  const auto want = PythonVersion::Parse(bound.substr(0, bound.size() - (any_ending ? 2 : 0)));
  if (!have || !want) return true;
  const auto order = have->Order() <=> want->Order();
  if (relation == "==" || relation == "!=") {
    const bool same =
        any_ending ? have->BeginsWith(*want, want->release.size())
                   : std::is_eq(order) && (want->local.empty() || want->local == have->local);
    return same == (relation == "==");
  }
  if (relation == "~=")
    return std::is_gteq(order) && have->BeginsWith(*want, want->release.size() - 1);
  if (relation == "<=") return std::is_lteq(order);
  if (relation == ">=") return std::is_gteq(order);
  // <2 leaves out 2rc1, and >2 leaves out 2.post1.
  const bool same_base = have->Base() == want->Base();
  if (relation == "<") {
    return std::is_lt(order) && !(same_base && have->IsPrerelease() && !want->IsPrerelease());
  }
  return std::is_gt(order) && !(same_base && have->post >= 0 && want->post < 0);
}

// Evaluates as it parses. A malformed marker does not hold.
class MarkerExpression {
 public:
  MarkerExpression(std::string_view text, std::string_view python, std::string_view extra)
      : text_(text), python_(python), extra_(extra) {}

  bool Holds() { return Either(0) && !malformed_ && Trim(text_).empty(); }

 private:
  bool Next(std::string_view token) { return Consume(text_ = Trim(text_), token); }

  bool Either(int depth) {
    bool holds = Both(depth);
    while (Next("or")) holds = Both(depth) || holds;
    return holds;
  }

  bool Both(int depth) {
    bool holds = Comparison(depth);
    while (Next("and")) holds = Comparison(depth) && holds;
    return holds;
  }

  bool Comparison(int depth) {
    if (depth < kDeepestMarker && Next("(")) {
      const bool holds = Either(depth + 1);
      malformed_ |= !Next(")");
      return holds;
    }
    about_extra_ = false;
    std::string left = Value();
    const bool negated = Next("not");
    const std::string_view relation = Next("in") ? "in" : ConsumeOperator(text_);
    std::string right = Value();
    malformed_ |= relation.empty();
    if (about_extra_) std::tie(left, right) = std::pair(NormalName(left), NormalName(right));
    if (relation == "in") return right.contains(left) != negated;
    if (IsVersion(left)) return MeetsClause(left, relation, right);
    return relation == "!=" ? left != right : relation == "==" && left == right;
  }

  std::string Value() {
    for (const std::string_view quote : {"\"", "'"}) {
      if (!Next(quote)) continue;
      const std::string_view value = text_.substr(0, text_.find(quote));
      text_.remove_prefix(value.size());
      malformed_ |= !Consume(text_, quote);
      return std::string(value);
    }
    const std::string variable = Replace(ConsumeWord(text_, "._"), ".", "_");
    about_extra_ |= variable == "extra";
    const size_t micro = python_.find('.', python_.find('.') + 1);
    // Most Pythons in use are late releases of their series.
    const std::string full = Cat(python_, micro == std::string_view::npos ? ".99" : "");
    const std::pair<std::string_view, std::string_view> values[] = {
        {"extra", extra_},
        {"python_version", python_.substr(0, micro)},
        {"python_full_version", full},
        {"platform_machine", kHostArch},
        {"platform_system", "Linux"},
        {"sys_platform", "linux"},
        {"os_name", "posix"},
        {"implementation_name", "cpython"},
        {"platform_python_implementation", "CPython"}};
    for (const auto& [name, value] : values) {
      if (name == variable) return std::string(value);
    }
    malformed_ |= variable.empty();
    return "";
  }

  std::string_view text_;
  std::string_view python_;
  std::string_view extra_;
  bool about_extra_ = false;
  bool malformed_ = false;
};

}  // namespace

std::string NormalName(std::string_view name) {
  if (!IsWord(name, "._-") || !absl::ascii_isalnum(name[0])) return "";
  std::string normal;
  for (const char c : name) {
    if (absl::ascii_isalnum(c)) {
      normal += absl::ascii_tolower(c);
    } else if (normal.back() != '-') {
      normal += '-';
    }
  }
  return normal;
}

bool IsVersion(std::string_view text) { return PythonVersion::Parse(text).has_value(); }

bool Satisfies(std::string_view version, std::string_view specifier) {
  return std::ranges::all_of(Split(specifier, ','), [&](std::string_view clause) {
    const std::string_view relation = ConsumeOperator(clause = Trim(clause));
    return relation.empty() || MeetsClause(version, relation, Trim(clause));
  });
}

bool CanAgree(std::string_view one, std::string_view other) {
  // If any version does, so does one at a bound, just above one, or beyond them all.
  Strings trials = {"0", "99999"};
  for (const std::string& each : Split(Cat(one, ",", other), ',')) {
    std::string_view clause = each;
    ConsumeOperator(clause);
    const std::string_view bound = Before(clause, ".*");
    trials.insert(trials.end(), {Cat(bound), Cat(bound, ".0.0.1"), Cat(bound, ".99999")});
  }
  return std::ranges::any_of(trials, [&](const std::string& version) {
    return IsVersion(version) && Satisfies(version, one) && Satisfies(version, other);
  });
}

std::optional<Requirement> Requirement::Parse(std::string_view text) {
  if (text.size() > kLongestRequirement) return std::nullopt;
  Requirement requirement;
  if (const size_t semicolon = text.find(';'); semicolon != std::string_view::npos) {
    requirement.marker = Trim(text.substr(semicolon + 1));
    text = text.substr(0, semicolon);
  }
  requirement.name = NormalName(ConsumeWord(text = Trim(text), "._-"));
  if (requirement.name.empty()) return std::nullopt;

  std::string packed(text);
  std::erase_if(packed, absl::ascii_isspace);
  text = packed;
  if (Consume(text, "[")) {
    requirement.extras = Cat("[", ConsumeWord(text, "._-,"), "]");
    if (!Consume(text, "]")) return std::nullopt;
  }
  if (text.ends_with(')') && Consume(text, "(")) text.remove_suffix(1);
  if (std::ranges::count(text, ',') >= kMostClauses) return std::nullopt;
  requirement.specifier = text;
  const auto is_clause = [](std::string_view clause) {
    return !ConsumeOperator(clause).empty() && IsWord(clause, "._-*+!");
  };
  if (!text.empty() && !std::ranges::all_of(Split(text, ','), is_clause)) return std::nullopt;
  return requirement;
}

bool Requirement::Applies(std::string_view python, std::string_view extra) const {
  return marker.empty() || MarkerExpression(marker, python, extra).Holds();
}

}  // namespace dlmend

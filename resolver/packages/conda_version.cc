#include "resolver/packages/conda_version.h"

#include <algorithm>
#include <compare>

#include "resolver/base/paths.h"
#include "resolver/base/strings.h"
#include "resolver/packages/record_formats.h"

namespace dlmend {
namespace {

constexpr size_t kLongestSpecification = 256;

// A run of digits or of letters. "dev" comes first, then other words, numbers, and last "post".
struct Atom {
  enum Kind { kDev, kWord, kNumber, kPost } kind = kNumber;
  uint64_t number = 0;
  std::string word;
  auto operator<=>(const Atom&) const = default;
};
using Component = std::vector<Atom>;
using Components = std::vector<Component>;

// What is left out counts as 0: 1.1 is 1.1.0.
template <typename Item, typename Compare>
std::strong_ordering ComparePadded(const std::vector<Item>& a, const std::vector<Item>& b,
                                   Compare compare) {
  for (size_t i = 0; i < std::max(a.size(), b.size()); ++i) {
    const auto order = compare(i < a.size() ? a[i] : Item(), i < b.size() ? b[i] : Item());
    if (std::is_neq(order)) return order;
  }
  return std::strong_ordering::equal;
}

std::strong_ordering CompareComponents(const Components& a, const Components& b) {
  return ComparePadded(a, b, [](const Component& one, const Component& other) {
    return ComparePadded(one, other, std::compare_three_way());
  });
}

bool ReadComponents(std::string_view text, Components& components) {
  Strings parts = Split(Replace(text, "_", "."), '.');
  if (text.size() > 1 && text.ends_with('_')) {  // 1.1.1_ comes before OpenSSL's 1.1.1a
    parts.pop_back();
    parts.back() += '_';
  }
  for (std::string_view part : parts) {
    if (part.empty()) return false;
    Component& component = components.emplace_back(absl::ascii_isdigit(part[0]) ? 0 : 1);
    while (!part.empty()) {
      const bool is_number = absl::ascii_isdigit(part[0]);
      const std::string_view run = part.substr(
          0, is_number ? part.find_first_not_of("0123456789") : part.find_first_of("0123456789"));
      part.remove_prefix(run.size());
      Atom& atom = component.emplace_back();
      if (is_number && !ParseNumber(run, &atom.number)) return false;
      if (!is_number)
        atom = {run == "dev" ? Atom::kDev : run == "post" ? Atom::kPost : Atom::kWord, 0, Cat(run)};
    }
  }
  return true;
}

struct CondaVersion {
  static std::optional<CondaVersion> Parse(std::string_view spelled) {
    const std::string text = Lower(spelled);
    const auto is_plain = [](char c) {
      return absl::ascii_isalnum(c) || std::string_view("._+!").contains(c);
    };
    const std::string_view rest = text.contains("!") ? After(text, "!") : text;
    CondaVersion version;
    if (!std::ranges::all_of(text, is_plain) ||
        !ReadComponents(text.contains("!") ? Before(text, "!") : "0", version.main) ||
        !ReadComponents(Before(rest, "+"), version.main) ||
        (rest.contains("+") && !ReadComponents(After(rest, "+"), version.local))) {
      return std::nullopt;
    }
    return version;
  }

  std::strong_ordering Compare(const CondaVersion& other) const {
    const auto order = CompareComponents(main, other.main);
    return std::is_neq(order) ? order : CompareComponents(local, other.local);
  }

  // The last atom may be the beginning of a word.
  bool BeginsWith(const CondaVersion& prefix) const {
    const bool has_local = !prefix.local.empty();
    if (has_local && std::is_neq(CompareComponents(main, prefix.main))) return false;
    const Components& wanted = has_local ? prefix.local : prefix.main;
    Components own = has_local ? local : main;
    own.resize(wanted.size());
    own.back().resize(wanted.back().size());
    Atom& last = own.back().back();
    if (last.kind == Atom::kWord) last.word.resize(wanted.back().back().word.size());
    return std::is_eq(CompareComponents(own, wanted));
  }

  Components main;  // the first is the epoch
  Components local;
};

std::optional<bool> MeetsCondaClause(std::string_view spelled, std::string_view clause) {
  if (clause == "*") return true;
  const std::string_view relation = clause.substr(0, clause.find_first_not_of("=<>!~"));
  std::string_view bound = clause.substr(relation.size());
  const bool has_star = bound.ends_with('*');
  bound.remove_suffix(bound.ends_with(".*") ? 2 : has_star ? 1 : 0);
  if (relation.empty() && bound.contains("*")) return Matches(Cat(clause), spelled);
  const auto have = CondaVersion::Parse(spelled);
  auto want = CondaVersion::Parse(bound);
  if (!have || !want) return std::nullopt;
  const auto order = have->Compare(*want);
  if (relation == "=") return have->BeginsWith(*want);
  if (relation.empty() || relation == "==" || relation == "!=")
    return (has_star ? have->BeginsWith(*want) : std::is_eq(order)) == (relation != "!=");
  if (relation == "<") return std::is_lt(order);
  if (relation == "<=") return std::is_lteq(order);
  if (relation == ">") return std::is_gt(order);
  if (relation == ">=") return std::is_gteq(order);
  if (relation != "~=") return std::nullopt;
  want->main.pop_back();
  return std::is_gteq(order) && have->BeginsWith(*want);
}

std::optional<bool> MeetsCondaVersion(std::string_view version, std::string_view wanted) {
  if (wanted.empty()) return true;
  bool any = false;
  for (const std::string& choice : Split(wanted, '|')) {
    bool all = true;
    for (const std::string& clause : Split(choice, ',')) {
      const std::optional<bool> meets = MeetsCondaClause(version, clause);
      if (!meets) return std::nullopt;
      all &= *meets;
    }
    any |= all;
  }
  return any;
}

}  // namespace

CondaSpecification::CondaSpecification(std::string_view text) : name(CondaName(text)) {
  text = Trim(text.substr(name.size(), kLongestSpecification));
  version = Before(text, " ");
  build = Trim(After(text, " "));
  if (version == "*") version.clear();
  if (build == "*") build.clear();
}

std::optional<bool> CondaSpecification::IsMetBy(std::string_view installed,
                                                std::string_view its_build) const {
  if (!build.empty() && !Matches(build, its_build)) return false;
  return MeetsCondaVersion(installed, version);
}

bool CondaSpecification::CanAgreeWith(const CondaSpecification& other) const {
  // If any version does, so does one at a bound, just above one, or beyond them all.
  Strings trials = {"0", "99999"};
  for (const std::string& bound : Strings(absl::StrSplit(
           Cat(version, ",", other.version), absl::ByAnyChar(",|=<>!~"), absl::SkipEmpty()))) {
    const std::string_view number = Before(Before(bound, ".*"), "*");
    trials.insert(trials.end(), {Cat(number), Cat(number, ".0.0.1"), Cat(number, ".99999")});
  }
  return std::ranges::any_of(trials, [&](const std::string& each) {
    return CondaVersion::Parse(each) && MeetsCondaVersion(each, version) != false &&
           MeetsCondaVersion(each, other.version) != false;
  });
}

std::string CondaSpecification::Argument() const {
  const bool is_bare = !version.empty() && absl::ascii_isalnum(version[0]);
  const std::string text = build.empty()
                               ? Cat(name, is_bare ? "=" : "", version)
                               : Cat(name, " ", version.empty() ? "*" : version, " ", build);
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || std::string_view("._-+!*=<>~,| ").contains(c);
  };
  return !name.empty() && name[0] != '-' && std::ranges::all_of(text, is_plain) ? text : "";
}

}  // namespace dlmend

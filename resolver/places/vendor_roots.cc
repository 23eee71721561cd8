// Installs under the roots that the map gives: fixed ones, variables, and installers' records.
#include <algorithm>

#include "resolver/base/host.h"
#include "resolver/base/strings.h"
#include "resolver/places/install_records.h"
#include "resolver/places/sources.h"

namespace dlmend {
namespace {

std::string Unescape(std::string_view pattern) {
  std::string text;
  for (size_t i = 0; i < pattern.size(); ++i) {
    text += pattern[pattern[i] == '\\' && i + 1 < pattern.size() ? ++i : i];
  }
  return text;
}

// Takes NAME or {NAME} off the front of `rest`.
std::string_view TakeVariableName(std::string_view& rest) {
  const bool braced = rest.starts_with('{');
  size_t end = braced ? 1 : 0;
  while (end < rest.size() && (absl::ascii_isalnum(rest[end]) || rest[end] == '_')) ++end;
  if (braced && !rest.substr(end).starts_with('}')) return "";
  const std::string_view name = braced ? rest.substr(1, end - 1) : rest.substr(0, end);
  rest.remove_prefix(braced ? end + 1 : end);
  return name;
}

InstallList ExpandRoots(Catalog& catalog, const Family& family, Origin::Kind kind) {
  FileSystem& fs = catalog.machine().fs;
  const bool named = kind == Origin::kUserMap;
  InstallList installs;
  Strings seen;
  const auto add = [&](const std::string& prefix, const Strings& homes, const Origin& origin) {
    for (const std::string& found : fs.FindDirectories(prefix)) {
      for (const std::string& home : homes.empty() ? Strings{"."} : homes) {
        for (const std::string& root : fs.FindDirectories(found, home)) {
          if (!AddOnce(seen, fs.Real(root))) continue;
          installs.push_back(
              catalog.Make({&family, origin, named ? Trust::kNamed : Trust::kMachine},
                           {fs.Tidy(root)}, family.dirs.empty() ? Strings{"."} : family.dirs));
        }
      }
    }
  };
  const auto add_all = [&](const std::vector<Location>& locations, const Strings& homes) {
    for (const auto& [pattern, named_by_user] : locations) {
      const bool from_variable = pattern[0] == '$';
      if (named_by_user != named || (!named && from_variable != (kind == Origin::kVariable))) {
        continue;
      }
      std::string_view rest = std::string_view(pattern).substr(1);
      if (const auto expanded = ExpandRoot(pattern, catalog.variables())) {
        add(*expanded, homes,
            from_variable ? Origin{Origin::kVariable, Cat(TakeVariableName(rest))}
                          : Origin{kind, named ? *expanded : ""});
      }
    }
  };
  for (const std::string& folder :
       kind == Origin::kVariable ? family.environment_prefixes : Strings()) {
    for (const std::string& prefix : catalog.environment().prefixes)
      add(Join(EscapePattern(prefix), folder), family.homes, {Origin::kEnvironment});
  }
  add_all(family.roots, Strings{"."});
  add_all(family.prefixes, family.homes);
  for (const Record& record : family.records) {
    if (record.named_by_user != named || kind == Origin::kDefaultRoot) continue;
    const std::string file = Unescape(ExpandRoot(record.file, catalog.variables()).value_or(""));
    const std::string value = fs.IsFile(file) ? ReadRecordValue(file, record.key) : "";
    if (!IsAbsolute(value)) continue;
    add(EscapePattern(value), record.homes.empty() ? family.homes : record.homes,
        {Origin::kRecord, file});
  }
  std::erase(installs, nullptr);
  return installs;
}

}  // namespace

std::optional<std::string> ExpandRoot(std::string_view pattern, const Variables& variables) {
  const std::string text =
      pattern.starts_with('~') ? Cat("${HOME}", pattern.substr(1)) : Cat(pattern);
  std::string expanded;
  std::string_view rest = text;
  for (size_t dollar = 0; (dollar = rest.find('$')) != std::string_view::npos;) {
    expanded += WithArch(rest.substr(0, dollar));
    rest.remove_prefix(dollar + 1);
    const std::string value(Trim(variables.Get(TakeVariableName(rest))));
    if (value.empty()) return std::nullopt;
    expanded += EscapePattern(value);
  }
  expanded += WithArch(rest);
  return IsAbsolute(expanded) ? std::optional(expanded) : std::nullopt;
}

InstallList InRoots(Catalog& catalog, const Families& families, Origin::Kind kind) {
  InstallList all;
  for (const Family* family : families) {
    auto [entry, is_new] = catalog.roots_.try_emplace({family, kind});
    if (is_new) {
      entry->second = ExpandRoots(catalog, *family, kind);
      for (const std::string& name : family->also_in) {
        const Family* other = catalog.machine().map.Find(name);
        if (other != nullptr) entry->second.append_range(InRoots(catalog, {other}, kind));
      }
    }
    all.append_range(entry->second);
  }
  return all;
}

}  // namespace dlmend

// A rule's file is named after a hash of its system and its owner. So with hundreds of rules, a
// failed load lists one folder and opens only its own.
#include "resolver/places/fix_rules.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "absl/strings/str_format.h"
#include "resolver/base/host.h"
#include "resolver/base/strings.h"
#include "resolver/base/text.h"
#include "resolver/map/document.h"
#include "resolver/places/install_records.h"
#include "resolver/places/sources.h"

namespace dlmend {
namespace {

constexpr std::string_view kUnfinishedState = "unfinished";
constexpr size_t kLargestRule = size_t{1} << 20;

constexpr std::pair<std::string_view, std::string FixRule::*> kTexts[] = {
    {"date", &FixRule::date},       {"summary", &FixRule::summary},
    {"system", &FixRule::system},   {"owner", &FixRule::owner},
    {"program", &FixRule::program}, {"script", &FixRule::script},
    {"entry", &FixRule::entry},     {"static_runtime", &FixRule::static_runtime}};
constexpr std::pair<std::string_view, Strings FixRule::*> kLists[] = {
    {"names", &FixRule::names},         {"directories", &FixRule::directories},
    {"variables", &FixRule::variables}, {"stands_in_for", &FixRule::stands_in_for},
    {"packages", &FixRule::packages},   {"targets", &FixRule::targets}};
constexpr const char* kOperations[] = {"prepend", "append", "set"};  // by EnvEdit::Operation

std::string FilePrefixOf(const std::string& system, const std::string& owner) {
  return StableHash(Cat(system, "\n", owner)) + "-";
}

Strings PossibleOwners(const Requester& requester, FileSystem& fs) {
  Strings paths = requester.invoked_as;
  paths.push_back(requester.file);
  Strings owners;
  for (const std::string& path : paths) {
    if (!IsAbsolute(path)) continue;
    const std::string environment = FindEnvironmentOfFile(path, fs);
    if (!environment.empty()) AddOnce(owners, environment);
    // A venv's python is a link to another interpreter, whose rules are not the venv's.
    if (environment.empty() || IsBelow(fs.Real(path), environment)) AddOnce(owners, fs.Real(path));
  }
  return owners;
}

absl::StatusOr<FixRule> ReadTrustedRule(FileSystem& fs, const std::string& path) {
  const FileSystem::Node& node = fs.Resolve(path);
  const absl::StatusOr<std::string> text = FileSystem::ReadFile(path, kLargestRule);
  if (!text.ok()) return absl::NotFoundError(Cat(path, ": ", Message(text.status())));
  if (!node.world_writable.empty())
    return absl::PermissionDeniedError(
        Cat(path, ": any user can write to ", node.world_writable.front()));
  if (node.owner != 0 && node.owner != geteuid())
    return absl::PermissionDeniedError(Cat(path, ": it belongs to UID ", node.owner,
                                           ", and this process (UID ", geteuid(),
                                           ") applies only its own rules and root's"));
  return ParseRule(DecodeText(*text), path);
}

std::optional<FixRule> Read(Machine& machine, const std::string& path) {
  if (!path.ends_with(".toml") || Basename(path).starts_with('.')) return std::nullopt;
  absl::StatusOr<FixRule> rule = ReadTrustedRule(machine.fs, path);
  if (rule.ok()) return *std::move(rule);
  AddOnce(machine.warnings, Cat(Message(rule.status()), "; this rule is skipped"));
  return std::nullopt;
}

std::string Quoted(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    const bool is_plain = c != '"' && c != '\\' && !absl::ascii_iscntrl(c);
    quoted += is_plain ? std::string(1, c) : absl::StrFormat("\\u%04x", c);
  }
  return quoted + '"';
}

std::string Listed(const Strings& texts) {
  std::string list;
  for (const std::string& each : texts) Append(list, list.empty() ? "" : ", ", Quoted(each));
  return Cat("[", list, "]");
}

std::vector<const Node*> ChildrenOf(const Node& node) {
  std::vector<const Node*> children;
  for (const Node* each = &node + 1; each < &node + node.size; each += each->size)
    children.push_back(each);
  return children;
}

std::string ValueOf(const ParsedToml& toml, const Node& node) {
  return node.type == Node::kString ? toml.text.substr(node.value, node.end - node.value) : "";
}

Strings StringsOf(const ParsedToml& toml, const Node& node) {
  Strings strings;
  for (const Node* each : ChildrenOf(node)) strings.push_back(ValueOf(toml, *each));
  return strings;
}

// Adds a row of one of the keys whose value is an array of arrays. False if it is malformed.
bool AddRow(std::string_view key, const Strings& row, FixRule& rule) {
  const auto* operation = std::ranges::find(kOperations, row.empty() ? "" : row.front());
  if (key == "undo" && !row.empty()) {
    rule.undo.push_back(row);
  } else if (key == "start" && row.size() == 3 && operation != std::end(kOperations)) {
    rule.start_edits.push_back(
        {static_cast<EnvEdit::Operation>(operation - kOperations), row[1], row[2]});
  } else if (key == "failed_files" && row.size() == 2) {
    rule.failed_files.push_back({row[0], row[1]});
  } else if (key == "runtimes" && row.size() == 3) {
    rule.runtimes.push_back({row[0], row[1], row[2]});
  } else {
    return false;
  }
  return true;
}

}  // namespace

Strings RuleFolders(const Variables& variables) {
  Strings folders = {Join(kSiteConfigFolder, "rules"), Join(UserConfigFolder(variables), "rules")};
  std::erase_if(folders, [](const std::string& each) { return !IsAbsolute(each); });
  return folders;
}

std::string ThisSystem() {
  const std::string release = ReadOsRelease();
  const auto value = [&](const char* key) {
    return Replace(FindRecordValue(release, key), "\"", "");
  };
  return Cat(value("ID"), " ", value("VERSION_ID"), " ", WithArch("{arch}"));
}

std::string StableHash(std::string_view text) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : text) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return absl::StrFormat("%016x", hash);
}

// A library can have gigabytes. Its build ID is at the start, and its section table at the end.
std::string FingerprintFile(const std::string& path) {
  constexpr size_t kSampleSize = size_t{16} << 10;
  MappedFile file;
  if (!file.Open(path).ok()) return "";
  const std::string_view bytes = file.bytes();
  const size_t size = std::min(bytes.size(), kSampleSize);
  return Cat(bytes.size(), "-",
             StableHash(Cat(bytes.substr(0, size), bytes.substr(bytes.size() - size))));
}

std::string FindReplacedFile(const FixRule& rule) {
  for (const auto& [path, fingerprint] : rule.failed_files) {
    if (FingerprintFile(path) != fingerprint) return path;
  }
  return "";
}

std::string ResolveDirectoryOf(const std::string& path, FileSystem& fs) {
  return Join(fs.Real(fs.Absolute(Dirname(path))), Basename(path));
}

std::string FindNearestEnvironment(std::string_view directory, FileSystem& fs) {
  for (std::string up = fs.Real(fs.Absolute(directory)); up != "/"; up = Cat(Dirname(up))) {
    if (IsEnvironmentPrefix(up, fs)) return up;
  }
  return "";
}

// A link decides before its target does: a venv's python, and uv's files, are links out of it.
std::string FindEnvironmentOfFile(const std::string& path, FileSystem& fs) {
  const std::string environment = FindNearestEnvironment(Dirname(path), fs);
  return environment.empty() ? FindNearestEnvironment(Dirname(fs.Real(path)), fs) : environment;
}

bool ServesLibrary(const FixRule& rule, std::string_view name, const std::string& requirer,
                   FileSystem& fs) {
  return MatchesAny(rule.names, name) ||
         (!rule.entry.empty() && IsAbsolute(requirer) &&
          IsBelow(ResolveDirectoryOf(requirer, fs), fs.Real(rule.entry)));
}

std::vector<FixRule> RulesFor(Machine& machine, const Requester& requester) {
  std::vector<FixRule> rules;
  for (const std::string& folder : RuleFolders(machine.variables)) {
    if (machine.fs.List(folder).empty()) continue;
    const std::string system = ThisSystem();
    for (const std::string& owner : PossibleOwners(requester, machine.fs)) {
      for (const std::string& name : machine.fs.List(folder, FilePrefixOf(system, owner))) {
        std::optional<FixRule> rule = Read(machine, Join(folder, name));
        if (rule && rule->system == system && rule->owner == owner &&
            FindReplacedFile(*rule).empty())
          rules.push_back(*std::move(rule));
      }
    }
  }
  std::ranges::stable_sort(rules, std::greater(), &FixRule::id);
  return rules;
}

std::vector<FixRule> RulesIn(Machine& machine, const std::string& folder) {
  std::vector<FixRule> rules;
  for (const std::string& name : machine.fs.List(folder)) {
    if (std::optional<FixRule> rule = Read(machine, Join(folder, name)))
      rules.push_back(*std::move(rule));
  }
  std::ranges::sort(rules, {}, &FixRule::id);
  return rules;
}

std::vector<FixRule> EveryRule(Machine& machine) {
  std::vector<FixRule> rules;
  for (const std::string& folder : RuleFolders(machine.variables))
    rules.append_range(RulesIn(machine, folder));
  return rules;
}

InstallList InFixRules(Catalog& catalog, const Catalog::Query& query) {
  InstallList installs;
  const std::string requirer = query.requirers.empty() ? "" : query.requirers.front();
  for (const FixRule& rule : catalog.rules()) {
    if (!query.name.empty() && ServesLibrary(rule, query.name, requirer, catalog.machine().fs))
      installs.push_back(
          catalog.Make({nullptr, {Origin::kFixRule, Cat(rule.id)}}, rule.directories));
  }
  return installs;
}

std::string FileNameOf(const FixRule& rule) {
  return Cat(FilePrefixOf(rule.system, rule.owner), rule.id, ".toml");
}

std::string TextOf(const FixRule& rule) {
  std::string text =
      Cat("# To take this back: dlmend fix --undo ", rule.id,
          "\nformat = ", Quoted(Cat(rule.format)), "\nid = ", Quoted(Cat(rule.id)), "\n");
  if (rule.is_unfinished) Append(text, "state = ", Quoted(kUnfinishedState), "\n");
  for (const auto& [key, member] : kTexts) {
    if (!(rule.*member).empty()) Append(text, key, " = ", Quoted(rule.*member), "\n");
  }
  for (const auto& [key, member] : kLists) {
    if (!(rule.*member).empty()) Append(text, key, " = ", Listed(rule.*member), "\n");
  }
  std::map<std::string_view, std::vector<Strings>> tables = {{"undo", rule.undo}};
  for (const auto& [operation, variable, value] : rule.start_edits)
    tables["start"].push_back({kOperations[operation], variable, value});
  for (const auto& [path, fingerprint] : rule.failed_files)
    tables["failed_files"].push_back({path, fingerprint});
  for (const auto& [name, version, old_path] : rule.runtimes)
    tables["runtimes"].push_back({name, version, old_path});
  for (const auto& [key, rows] : tables) {
    if (rows.empty()) continue;
    Append(text, key, " = [\n");
    for (const Strings& row : rows) Append(text, "  ", Listed(row), ",\n");
    text += "]\n";
  }
  return text;
}

absl::StatusOr<FixRule> ParseRule(std::string_view text, const std::string& file) {
  const ParsedToml toml = ParseToml(text);
  const auto fault = [&](uint32_t line, std::string_view cause) {
    return absl::InvalidArgumentError(Cat(file, ":", line, ": ", cause));
  };
  if (toml.nodes.empty()) return fault(toml.error_line, toml.error);
  FixRule rule{.file = file};
  std::string format;
  for (const Node* node : ChildrenOf(toml.nodes.front())) {
    const std::string key = toml.text.substr(node->key, node->value - node->key);
    const auto named = [&](const auto& entry) { return entry.first == key; };
    const auto* a_text = std::ranges::find_if(kTexts, named);
    const auto* a_list = std::ranges::find_if(kLists, named);
    const bool is_array = node->type == Node::kArray;
    bool fits = is_array;
    if (a_list != std::end(kLists)) {
      rule.*a_list->second = StringsOf(toml, *node);
    } else if (key == "undo" || key == "start" || key == "failed_files" || key == "runtimes") {
      for (const Node* each : ChildrenOf(*node))
        fits = fits && AddRow(key, StringsOf(toml, *each), rule);
    } else {
      const std::string value = ValueOf(toml, *node);
      if (key == "state") rule.is_unfinished = value == kUnfinishedState;
      fits = node->type == Node::kString && (a_text != std::end(kTexts) || key == "format" ||
                                             (key == "state" && rule.is_unfinished) ||
                                             (key == "id" && ParseNumber(value, &rule.id)));
      if (a_text != std::end(kTexts)) rule.*a_text->second = value;
      if (key == "format") format = value;
    }
    if (!fits)
      return fault(node->line, Cat("'", key, "' is unknown, or has the wrong kind of value"));
  }
  rule.format = format == "1" ? 1 : 2;
  if (format != Cat(rule.format) || rule.id <= 0)
    return fault(1, "it is not a rule of this release's format");
  return rule;
}

}  // namespace dlmend

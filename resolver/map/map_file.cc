// Reads and checks a map file.
#include <algorithm>
#include <numeric>

#include "absl/functional/function_ref.h"
#include "resolver/base/strings.h"
#include "resolver/map/document.h"
#include "resolver/map/map_sources.h"

namespace dlmend {
namespace {

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 0; i < a.size(); ++i) {
    size_t diagonal = std::exchange(row[0], i + 1);
    for (size_t j = 0; j < b.size(); ++j) {
      const size_t replaced = diagonal + (a[i] == b[j] ? 0 : 1);
      diagonal = row[j + 1];
      row[j + 1] = std::min({replaced, row[j] + 1, diagonal + 1});
    }
  }
  return row.back();
}

// What a string may look like.
enum class Shape { kAny, kText, kName, kRelative, kRoot, kAbsolute, kVariable };

std::string_view ShapeFault(std::string_view text, Shape shape) {
  if (text.empty()) return shape == Shape::kAny ? "" : "must not be empty";
  if (text.contains('\0')) return "must not hold a NUL";
  const auto is_word = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
  switch (shape) {
    case Shape::kName:
      return IsBareName(text) ? "" : "must be a library's name, with no directory";
    case Shape::kRelative:
      return IsAbsolute(text) ? "must be a relative path" : "";
    case Shape::kRoot:
      return IsAbsolute(text) || text[0] == '$' || text == "~" || text.starts_with("~/")
                 ? ""
                 : "must begin with /, ~/ or a $VARIABLE: a relative directory is never searched";
    case Shape::kAbsolute:
      return IsAbsolute(text) ? "" : "must be an absolute path";
    case Shape::kVariable:
      return std::all_of(text.begin(), text.end(), is_word) && !absl::ascii_isdigit(text[0])
                 ? ""
                 : "must be the name of a variable";
    case Shape::kAny:
    case Shape::kText:
      break;
  }
  return "";
}

// One pass over a document.
struct Reading {
  // Keeps the earliest fault.
  void Note(const Node& where, std::string what) {
    if (!fault.empty() && line <= where.line) return;
    line = where.line;
    fault = std::move(what);
  }

  std::string_view text;
  bool by_user = false;  // a test checks the built-in files, so that no run has to
  size_t line = 0;
  std::string fault;
  bool has_packages = false;
};

template <typename Visit>
void ForEachChild(const Node& parent, Visit visit) {
  for (const Node* node = &parent + 1; node != &parent + parent.size; node += node->size) {
    visit(*node);
  }
}

// Hands out the keys of one table. At its end, a key that nobody asked for is a fault.
class Table {
 public:
  Table(const Node& table, Reading& reading) : table_(table), reading_(reading) {}
  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;

  ~Table() {
    if (!reading_.by_user) return;
    ForEachChild(table_, [&](const Node& node) {
      const std::string_view name = KeyOf(node);
      if (std::ranges::find(known_, name) != known_.end()) return;
      std::string cause = Cat("unknown key '", name, "'");
      const auto near = std::ranges::find_if(known_, [&](std::string_view known) {
        return EditDistance(name.substr(0, 64), known) <= 2;
      });
      if (near != known_.end()) Append(cause, " (did you mean '", *near, "'?)");
      reading_.Note(node, std::move(cause));
    });
  }

  // A fault of the value at `key`, or of the table if it has none.
  void Require(bool holds, std::string_view key, std::string_view what) {
    if (holds) return;
    const Node* node = Get(key);
    reading_.Note(node != nullptr ? *node : table_, Cat("'", key, "' must be ", what));
  }

  void Read(std::string_view key, std::string& out, Shape shape = Shape::kText) {
    if (const Node* node = Get(key)) out = Text(*node, key, shape);
  }

  void Read(std::string_view key, bool& out) {
    const Node* node = Get(key);
    if (node == nullptr) return;
    out = node->type == Node::kTrue;
    if (!out) Expect(*node, Node::kFalse, key, "true or false");
  }

  void Read(std::string_view key, Strings& out, Shape shape = Shape::kText) {
    if (const Node* node = Get(key)) AddTexts(*node, key, shape, out);
  }

  void Read(std::string_view key, std::vector<Location>& out) {
    Strings patterns;
    Read(key, patterns, Shape::kRoot);
    for (std::string& pattern : patterns) out.push_back({std::move(pattern), reading_.by_user});
  }

  void Read(std::string_view key, StringTable& out, Shape of_keys, Shape of_values) {
    ForEachEntry(key, of_keys, [&](const std::string& name, const Node& value) {
      out[name] = Text(value, name, of_values);
    });
  }

  void Read(std::string_view key, std::map<std::string, Strings>& out, Shape of_keys,
            Shape of_values) {
    ForEachEntry(key, of_keys, [&](const std::string& name, const Node& value) {
      AddTexts(value, name, of_values, out[name]);
    });
  }

  void Read(std::string_view key, std::vector<Record>& out, Shape of_files) {
    ReadTables(key, [&](Table& table) {
      Record& record = out.emplace_back(Record{.named_by_user = reading_.by_user});
      table.Read("file", record.file, of_files);
      table.Read("key", record.key);
      table.Read("homes", record.homes, Shape::kRelative);
      if (record.file.empty()) reading_.Note(table.table_, Cat("'", key, "' needs a 'file'"));
    });
  }

  using Reader = absl::FunctionRef<void(Table&)>;
  void ReadTable(std::string_view key, Reader read) {
    if (const Node* node = Get(key)) Enter(*node, key, read);
  }

  // For [[key]].
  void ReadTables(std::string_view key, Reader read) {
    const Node* node = Get(key);
    if (node == nullptr || !Expect(*node, Node::kArray, key, "a list of tables")) return;
    ForEachChild(*node, [&](const Node& element) { Enter(element, key, read); });
  }

  // For [key.NAME]. A second mention of a name extends the first.
  template <typename Named>
  void ReadNamedTables(std::string_view key, std::vector<Named>& list,
                       void (*read)(Table&, Named&)) {
    ForEachEntry(key, Shape::kText, [&](const std::string& name, const Node& value) {
      const auto found = std::ranges::find(list, name, &Named::name);
      Named& named = found != list.end() ? *found : list.emplace_back();
      named.name = name;
      Enter(value, Cat(key, ".", name), [&](Table& table) { read(table, named); });
    });
  }

 private:
  std::string_view KeyOf(const Node& node) const {
    return {reading_.text.data() + node.key, node.value - node.key};
  }

  const Node* Get(std::string_view key) {
    if (reading_.by_user) known_.push_back(key);
    const Node* found = nullptr;
    ForEachChild(table_, [&](const Node& node) { found = KeyOf(node) == key ? &node : found; });
    return found;
  }

  bool Expect(const Node& node, Node::Type type, std::string_view key, std::string_view what) {
    if (node.type != type) reading_.Note(node, Cat("'", key, "' must be ", what));
    return node.type == type;
  }

  void Check(const Node& node, std::string_view text, std::string_view key, Shape shape) {
    const std::string_view why = reading_.by_user ? ShapeFault(text, shape) : "";
    if (!why.empty()) reading_.Note(node, Cat("\"", text, "\" in '", key, "' ", why));
  }

  std::string Text(const Node& node, std::string_view key, Shape shape) {
    if (!Expect(node, Node::kString, key, "a string in quotes")) return "";
    const std::string_view text = Trim(reading_.text.substr(node.value, node.end - node.value));
    Check(node, text, key, shape);
    return std::string(text);
  }

  void AddTexts(const Node& node, std::string_view key, Shape shape, Strings& out) {
    if (!Expect(node, Node::kArray, key, "a list of strings, as in [\"a\", \"b\"]")) return;
    out.reserve(out.size() + node.size - 1);
    ForEachChild(node, [&](const Node& element) {
      if (Expect(element, Node::kString, key, "a list of strings")) {
        out.push_back(Text(element, key, shape));
      }
    });
  }

  void Enter(const Node& node, std::string_view key, Reader read) {
    if (!Expect(node, Node::kTable, key, "a table")) return;
    Table table(node, reading_);
    read(table);
  }

  void ForEachEntry(std::string_view key, Shape of_keys,
                    absl::FunctionRef<void(const std::string&, const Node&)> read) {
    const Node* node = Get(key);
    if (node == nullptr || !Expect(*node, Node::kTable, key, "a table")) return;
    ForEachChild(*node, [&](const Node& value) {
      Check(value, KeyOf(value), key, of_keys);
      read(std::string(KeyOf(value)), value);
    });
  }

  const Node& table_;
  Reading& reading_;
  std::vector<std::string_view> known_;
};

void ReadFamily(Table& table, Family& family) {
  if (family.title.empty()) family.title = family.name;
  table.Read("title", family.title);
  table.Read("libraries", family.libraries, Shape::kName);
  table.Read("roots", family.roots);
  table.Read("prefixes", family.prefixes);
  table.Read("environment_prefixes", family.environment_prefixes, Shape::kRelative);
  table.Read("records", family.records, Shape::kRoot);
  table.Read("homes", family.homes, Shape::kRelative);
  table.Read("dirs", family.dirs, Shape::kRelative);
  table.Read("wheels", family.wheels, Shape::kRelative);
  table.Read("prefix_dirs", family.prefix_dirs, Shape::kRelative);
  table.Read("base_dirs", family.base_dirs, Shape::kRelative);
  table.Read("also_in", family.also_in);
  table.Read("never", family.never);
  table.Read("same_major", family.same_major, Shape::kName);
  table.Read("drivers", family.drivers, Shape::kName);
  table.Read("devices", family.devices, Shape::kAbsolute);
  table.Read("kernel_module", family.kernel_module, Shape::kAbsolute);
  table.Read("compatibility_drivers", family.compatibility_drivers, Shape::kText, Shape::kText);
  table.Read("preferred_roots", family.preferred_roots, Shape::kAbsolute);
  table.Read("devices_hidden_by", family.devices_hidden_by, Shape::kVariable, Shape::kAny);
  table.Read("stub_if_standalone", family.stub_if_standalone, Shape::kName);
  table.Read("stub_text", family.stub_text);
  table.Read("export", family.exported);
  table.Read("used_by", family.used_by, Shape::kName);
  table.Read("variables", family.variables, Shape::kVariable, Shape::kText);
  table.Read("common_variables", family.common_variables, Shape::kVariable, Shape::kText);
  table.Read("search_paths", family.search_paths, Shape::kVariable, Shape::kRelative);
  table.Read("version", family.version, Shape::kRelative);
  table.Read("distribution", family.distribution, Shape::kName);
  table.Read("install", family.install, Shape::kName, Shape::kText);
}

void ReadLimit(Table& table, Limit& limit) {
  table.Read("name", limit.name, Shape::kName);
  table.Read("caller", limit.caller);
  table.Read("unless_caller", limit.unless_caller);
  table.Read("rpath", limit.rpath);
  table.Read("program_defines", limit.program_defines);
  table.Read("without_driver", limit.without_driver);
  table.Read("other_version_present", limit.other_version_present);
  table.Read("aborts", limit.aborts);
  table.Read("quiet", limit.quiet);
  table.Read("why", limit.why);
  table.Require(!limit.name.empty(), "name", "given, as a list of patterns");

  constexpr std::pair<std::string_view, Reach> kReaches[] = {{"nothing", Reach::kNothing},
                                                             {"loaded", Reach::kLoaded},
                                                             {"named", Reach::kNamed},
                                                             {"own", Reach::kOwn},
                                                             {"anywhere", Reach::kAnywhere}};
  std::string reach;
  table.Read("reach", reach);
  const auto* found =
      std::ranges::find(kReaches, reach, [](const auto& each) { return each.first; });
  table.Require(found != std::end(kReaches), "reach", "nothing, loaded, named, own or anywhere");
  if (found != std::end(kReaches)) limit.reach = found->second;
}

// Seven keys of [rules] that [[limit]] has replaced. Nothing outside this function knows of them.
void ReadLimitsFromRules(Table& table, std::vector<Limit>& limits) {
  const auto add_names = [&](std::string_view key, Limit limit) {
    table.Read(key, limit.name, Shape::kName);
    if (!limit.name.empty()) limits.push_back(std::move(limit));
  };
  const auto pairs = [&](std::string_view key) {
    StringTable entries;
    table.Read(key, entries, Shape::kName, Shape::kText);
    return entries;
  };
  add_names("optional", {});
  add_names("scope_only", {.reach = Reach::kLoaded});
  std::map<std::string, Strings> probes;
  table.Read("optional_for", probes, Shape::kName, Shape::kName);
  for (const auto& [caller, names] : probes) limits.push_back({names, {caller}});
  for (const auto& [name, rpath] : pairs("self_repairing")) {
    limits.push_back({.name = {name}, .rpath = rpath, .reach = Reach::kOwn});
  }
  for (const auto& [name, symbol] : pairs("built_into_programs")) {
    limits.push_back({.name = {name}, .program_defines = symbol});
  }
  const auto general = std::ranges::find(limits, true, &Limit::other_version_present);
  add_names("one_major_only",
            {.unless_caller = general != limits.end() ? general->unless_caller : Strings(),
             .other_version_present = true,
             .reach = Reach::kNamed});
  Strings callers;
  table.Read("one_name_callers", callers);
  for (Limit& limit : limits) {
    if (limit.other_version_present) limit.unless_caller.append_range(callers);
  }
}

void ReadRules(Table& table, Rules& rules) {
  table.Read("never", rules.never);
  table.Read("exclude", rules.exclude);
  table.Read("pin", rules.pin, Shape::kName, Shape::kAbsolute);
  table.Read("aliases", rules.aliases, Shape::kName, Shape::kName);
  table.Read("backward_compatible", rules.backward_compatible, Shape::kName);
  table.Read("static_runtime_symbols", rules.static_runtime_symbols, Shape::kName);
  table.Read("toolchains", rules.toolchains, Shape::kName);
  table.Read("module_labels", rules.module_labels);
  table.Read("mpi_libraries", rules.mpi_libraries, Shape::kName);
  table.Read("rank_variables", rules.rank_variables);
  table.Read("notebook_arguments", rules.notebook_arguments);
  table.Read("notebook_variables", rules.notebook_variables, Shape::kVariable);
}

void ReadLauncher(Table& table, Launcher& launcher) {
  table.Read("variable", launcher.variable, Shape::kVariable);
  table.Read("sets", launcher.sets);
  table.Read("copies", launcher.copies, Shape::kVariable);
  table.Read("set_in_a_rank", launcher.set_in_a_rank, Shape::kVariable);
  table.Read("sizes", launcher.sizes, Shape::kVariable);
  table.Read("serves_all", launcher.serves_all);
  table.Read("libraries", launcher.libraries, Shape::kName);
  table.Read("symbols", launcher.symbols);
}

void ReadHost(Table& table, Host& host) {
  table.Read("files", host.files);
  table.Read("needs", host.needs, Shape::kName);
  table.Read("installed", host.installed, Shape::kName);
  table.Read("symbols", host.symbols);
  table.Read("libraries", host.libraries);
}

void ReadMessage(Table& table, KnownMessage& message) {
  table.Read("text", message.text);
  table.Read("pattern", message.pattern);
  table.Read("cause", message.cause);
  table.Read("help", message.help);
  table.Read("library", message.library, Shape::kName);
  table.Read("files", message.files);
  table.Read("hazards", message.hazards);
  table.Read("names_library", message.names_library);
  table.Read("alternatives", message.alternatives);
  table.Read("about_driver", message.about_driver);
  table.Read("wrapper", message.wrapper);
  table.Read("harmless", message.harmless);
  table.Read("not_loader", message.not_loader);
}

void ReadSystem(Table& table, SystemFacts& system) {
  table.Read("ids", system.ids);
  table.Read("refresh", system.refresh);
  table.Read("install", system.install);
  table.Read("search", system.search);
  table.Read("debian_release", system.debian_release, Shape::kText, Shape::kText);
  table.Read("packages", system.packages, Shape::kName, Shape::kText);
  table.Read("ahead", system.ahead, Shape::kAny);
  table.Read("dropped", system.dropped, Shape::kName);
  table.Read("then", system.then, Shape::kName, Shape::kText);
}

void ReadToolkit(Table& table, Toolkit& toolkit) {
  table.Read("marks", toolkit.marks);
  table.Read("conda", toolkit.conda);
  table.Read("wheels", toolkit.wheels, Shape::kName, Shape::kText);
  table.Read("oldest_driver", toolkit.oldest_driver, Shape::kName, Shape::kText);
}

void ReadDistribution(Table& table, DistributionFacts& distribution) {
  table.Read("defines", distribution.defines);
  table.Read("released_with", distribution.released_with);
  table.Read("version", distribution.version, Shape::kText, Shape::kText);
  table.Read("variant", distribution.variant);
  table.Read("variant_lacks", distribution.variant_lacks, Shape::kName);
  table.Read("fits_any_build", distribution.fits_any_build);
  table.Read("conda", distribution.conda);
  table.Read("siblings", distribution.siblings, Shape::kText, Shape::kText);
  table.Read("first_release", distribution.first_release);
}

void ReadOwner(Table& table, OwnerFacts& owner) {
  table.Read("markers", owner.markers, Shape::kRelative);
  table.Read("help", owner.help);
}

void ReadRelocation(Table& table, RelocationFacts& relocation) {
  table.Read("file", relocation.file, Shape::kRelative);
  table.Read("text", relocation.text);
}

// [unpacked.VARIABLE] has no effect, but a released map may have it.
struct UnpackedTable {
  std::string name;
};

void SkipUnpackedTable(Table& table, UnpackedTable& /*unpacked*/) {
  Strings paths;
  std::string text;
  table.Read("paths", paths);
  table.Read("value", text);
  table.Read("text", text);
}

void ReadPackageFacts(Table& top, PackageFacts& facts) {
  top.ReadNamedTables("system", facts.systems, ReadSystem);
  top.ReadNamedTables("toolkit", facts.toolkits, ReadToolkit);
  top.ReadNamedTables("distribution", facts.distributions, ReadDistribution);
  top.ReadNamedTables("owner", facts.owners, ReadOwner);
  top.ReadNamedTables("relocated", facts.relocations, ReadRelocation);
  std::vector<UnpackedTable> unpacked;
  top.ReadNamedTables("unpacked", unpacked, SkipUnpackedTable);
  top.ReadTable("packages", [&](Table& table) {
    table.Read("everywhere", facts.everywhere, Shape::kName);
    table.Read("host_libraries", facts.host_libraries, Shape::kName);
    table.Read("abi_variants", facts.abi_variants, Shape::kName);
    table.Read("pip", facts.pip, Shape::kName, Shape::kText);
    table.Read("conda", facts.conda, Shape::kName, Shape::kText);
    table.Read("conda_by_symbol", facts.conda_by_symbol, Shape::kText, Shape::kText);
    table.Read("runtimes", facts.runtimes, Shape::kName, Shape::kText);
  });
}

void ReadDocument(const Node& root, Reading& reading, bool with_messages, Map& map) {
  Table top(root, reading);
  top.ReadNamedTables("family", map.families, ReadFamily);
  top.ReadTables("limit", [&](Table& table) { ReadLimit(table, map.limits.emplace_back()); });
  top.ReadTable("rules", [&](Table& table) {
    ReadRules(table, map.rules);
    ReadLimitsFromRules(table, map.limits);
  });
  top.ReadNamedTables("launcher", map.launchers, ReadLauncher);
  top.ReadTable("python", [&](Table& table) {
    table.Read("sites", map.python.sites, Shape::kRelative);
    table.Read("user_sites", map.python.user_sites, Shape::kRelative);
    table.Read("prefix_dirs", map.python.prefix_dirs, Shape::kRelative);
    table.Read("interpreters", map.python.interpreters);
  });
  top.ReadTable("settings", [&](Table& table) {
    table.Read("mode", map.defaults.mode);
    table.Read("log", map.defaults.log);
    table.Read("json", map.defaults.json);
    table.Read("contact", map.defaults.contact);
    table.Read("users_have_root", map.defaults.users_have_root);
    table.Require(map.defaults.mode.empty() || protocol::ParseMode(map.defaults.mode), "mode",
                  "repair, report or off");
  });
  top.ReadNamedTables("host", map.hosts, ReadHost);
  if (with_messages) top.ReadNamedTables("message", map.messages, ReadMessage);
  if (!reading.by_user) return;
  PackageFacts facts;  // only checked here
  ReadPackageFacts(top, facts);
  reading.has_packages = !facts.empty();
}

}  // namespace

void AddBuiltInMap(Map& map, bool with_messages) {
  map.families.reserve(64);
  for (const Document& document : BuiltInDocuments()) {
    Reading reading{document.text};
    ReadDocument(document.nodes.front(), reading, with_messages, map);
  }
  for (Family& family : map.families) family.built_in_claims = family.libraries.size();
}

PackageFacts LoadPackageFacts(const Map& map) {
  PackageFacts facts;
  const auto read = [&](const Document& document) {
    Reading reading{document.text};
    Table top(document.nodes.front(), reading);
    ReadPackageFacts(top, facts);
  };
  std::ranges::for_each(BuiltInDocuments(), read);
  for (const std::string& text : map.about_packages) {
    const ParsedToml parsed = ParseToml(text);
    read({parsed.nodes, parsed.text});
  }
  return facts;
}

absl::Status AddMapFile(std::string_view text, std::string_view file, Map& map) {
  const ParsedToml parsed = ParseToml(text);
  Reading reading{parsed.text, /*by_user=*/true, parsed.error_line, parsed.error};
  Map rehearsal;  // so that a fault leaves the map as it was
  for (Map* target : {&rehearsal, &map}) {
    if (reading.fault.empty()) ReadDocument(parsed.nodes.front(), reading, true, *target);
  }
  if (reading.fault.empty() && reading.has_packages) map.about_packages.emplace_back(text);
  if (reading.fault.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(Cat(file, ":", reading.line, ": ", reading.fault));
}

}  // namespace dlmend

// The promises, on random libraries, against glibc. GRAPHS and GRAPH_SEED set the range, and
// TEST_TREE names another build to try.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <numeric>
#include <set>
#include <utility>

#include "catch.h"
#include "graph.h"
#include "rival_site.h"
#include "site.h"

namespace dlmend {
namespace {

uint32_t NumberFrom(const char* variable, uint32_t otherwise) {
  const char* value = std::getenv(variable);
  uint32_t number = 0;
  return value != nullptr && ParseNumber(value, &number) ? number : otherwise;
}

std::vector<uint32_t> Seeds(uint32_t count, std::initializer_list<uint32_t> once_wrong) {
  std::vector<uint32_t> seeds(NumberFrom("GRAPHS", count));
  std::iota(seeds.begin(), seeds.end(), NumberFrom("GRAPH_SEED", 1));
  if (std::getenv("GRAPH_SEED") != nullptr) return seeds;
  for (const uint32_t seed : once_wrong) {
    if (seed > seeds.size()) seeds.push_back(seed);
  }
  return seeds;
}

// How many seeds ended in each way.
class PropertyTally {
 public:
  void Add(const std::string& outcome) { ++counts_[outcome]; }
  void Print() const {
    for (const auto& [outcome, count] : counts_) std::printf("%6d %s\n", count, outcome.c_str());
  }

 private:
  std::map<std::string, int> counts_;
};

std::string InTree(std::string_view file) {
  const char* tree = std::getenv("TEST_TREE");
  return Join(tree != nullptr ? tree : Dirname(Dirname(SHIM)), file);
}

// A run under the shim, and what its JSON log says.
struct Mended : Run {
  bool repaired = false;
  Strings fix;
};

Mended RunMended(const Sandbox& box, const Strings& command, Strings variables) {
  const std::string log = box.Write("log.jsonl", "");
  // Each seed reuses the same paths, so a verdict must not outlive one.
  variables.insert(variables.end(), {"LD_PRELOAD=" + InTree("lib/libdlmend.so"),
                                     "DLMEND_JSON=" + log, "DLMEND_STATE=off"});
  Mended mended{box.Execute(command, variables)};
  for (const std::string& line : Split(Sandbox::Read(log), '\n')) {
    if (line.empty()) continue;
    const auto record = nlohmann::json::parse(line);
    mended.repaired |= record.at("event") == "repaired";
    if (mended.fix.empty()) mended.fix = record.at("fix").get<Strings>();
  }
  return mended;
}

Run RunAdvised(const Sandbox& box, const Strings& fix, const Strings& command,
               const Strings& variables) {
  for (const std::string& each : fix)
    REQUIRE_FALSE(each.contains("install "));  // not on this machine
  Strings advised = {"/bin/sh", "-ec", absl::StrJoin(fix, "\n") + "\nexec \"$@\"", "sh"};
  advised.append_range(command);
  return box.Execute(advised, variables);
}

bool Preloads(const Strings& fix) { return absl::StrJoin(fix, "\n").contains("LD_PRELOAD"); }

std::string Sorted(std::string_view text) {
  Strings lines = Split(text, '\n');
  std::ranges::sort(lines);
  return absl::StrJoin(lines, "\n");
}

// ---- Graphs ----

// Constructors may run in another order where a cycle passes through the requested library.
std::string Comparable(const Run& run, const Graph& graph) {
  return graph.has_cycle_through_root ? Sorted(run.out) : run.out;
}

// The narrowest hand fix: first on the path, a directory of links to those of the spare libraries
// without which glibc fails. Returns nothing if it fails even with them all.
std::optional<Run> RunFixedByHand(const Sandbox& box, const Graph& graph, const char* open) {
  namespace fs = std::filesystem;
  const fs::path links = box.Path("graph/links");  // a sibling, so that $ORIGIN/.. is the same
  const Strings variables = {Cat("LD_LIBRARY_PATH=", links.string(), ":", graph.library_path)};
  const auto load = [&](const char* step) {
    return box.Execute({LOAD_PROGRAM, step, graph.request, "call", "shared"}, variables);
  };
  const std::set<fs::path> spares(fs::directory_iterator(graph.elsewhere), {});
  fs::remove_all(links);
  fs::create_directory(links);
  for (const fs::path& spare : spares) fs::create_symlink(spare, links / spare.filename());
  if (load(open).status != 0) return std::nullopt;
  for (bool narrowed = true; std::exchange(narrowed, false);) {
    for (const fs::path& spare : spares) {
      if (!fs::remove(links / spare.filename())) continue;
      if (load(open).status == 0) {
        narrowed = true;
      } else {
        fs::create_symlink(spare, links / spare.filename());
      }
    }
  }
  return load(graph.lazy ? "open,lazy" : "open");
}

TEST_CASE("random graphs keep the promises", "[property]") {
  const Sandbox box;
  const Parts parts(box);
  PropertyTally tally;
  for (const uint32_t seed : Seeds(150, {318, 472, 2903, 3873, 6259})) {
    const Graph graph = MakeGraph(box, parts, seed);
    const Strings plain = {"LD_LIBRARY_PATH=" + graph.library_path};
    const Strings command = {LOAD_PROGRAM, graph.lazy ? "open,lazy" : "open", graph.request, "call",
                             "shared"};
    const Run bare = box.Execute(command, plain);
    const Mended mended = RunMended(box, command, {plain[0], "DLMEND_PATH=" + graph.elsewhere});
    INFO("GRAPH_SEED=" << seed << " " << command[1] << " " << graph.request << "\n"
                       << graph.description << mended.err);

    CHECK(box.Predicted(graph.request, plain) == box.RealDlopen(graph.request, plain));
    if (bare.status == 0) {
      tally.Add("healthy");
      CHECK(mended.out == bare.out);
      CHECK(mended.err == bare.err);
      continue;
    }
    // It binds at once: a lazy hand fix may load an old copy that dlmend has reason to pass over.
    const std::optional<Run> fixed = RunFixedByHand(box, graph, "open");
    if (mended.status != 0) {
      // The one stated limit: files without a SONAME that no single search order leads to.
      if (fixed) CHECK(mended.err.contains("no search order"));
      tally.Add(fixed ? "only advised" : "refused");
      CHECK(mended.out == bare.out);
      continue;
    }
    CHECK(mended.repaired);
    // Any hand fix may load a second copy of a requested library that has no SONAME.
    if (fixed && fixed->out.find("init 0") == fixed->out.rfind("init 0")) {
      tally.Add("repaired like the narrowest hand fix");
      const std::optional<Run> lazy =
          graph.lazy ? RunFixedByHand(box, graph, "open,lazy") : std::nullopt;
      if (!lazy || Comparable(mended, graph) != Comparable(*lazy, graph)) {
        CHECK(Comparable(mended, graph) == Comparable(*fixed, graph));
      }
    } else {
      tally.Add("repaired where no directory on the path would do");
    }
    if (mended.fix.empty()) {
      // Such a file cannot be preloaded, and its directory may displace others.
      CHECK(graph.lacks_a_soname);
      tally.Add("of the repaired, with no fix that is narrow enough to print");
      continue;
    }
    const Run advised = RunAdvised(box, mended.fix, command, plain);
    CHECK(advised.status == 0);
    if (!Preloads(mended.fix)) CHECK(Comparable(advised, graph) == Comparable(mended, graph));
  }
  tally.Print();
}

// ---- Sites ----

// The job's output, with the mapped files in a fixed order.
std::string Comparable(const Run& run) {
  std::string events;
  std::string mapped;
  for (const std::string& line : Split(run.out, '\n')) {
    Append(line.starts_with("mapped ") ? mapped : events, line, "\n");
  }
  return events + Sorted(mapped);
}

std::string BeforeTheLoad(const Run& run) {
  const size_t end = run.out.find(Site::kLoadLine);
  return end == std::string::npos ? "" : run.out.substr(0, end);
}

bool AllLoaded(const Run& run, const Site& site) {
  return run.status == 0 && (site.is_start || run.out.contains(site.request + ": ok"));
}

// The mapped files that promise 2 forbids. A healthy library of the load may be replaced only from
// the vendor install that replaces one at fault. A directory on the search path or in DLMEND_PATH
// may hold anything, so only members of the same family come along from there.
Strings Displacements(const Run& run, const Site& site) {
  std::multimap<std::string, std::string> mapped;  // from a name to its files
  for (const std::string& line : Split(run.out, '\n')) {
    if (line.starts_with("mapped ")) mapped.emplace(Basename(line), line.substr(line.find('/')));
  }
  const auto comes_along = [&](const Site::Library& library, std::string_view directory) {
    const bool mixed =
        directory == site.named || std::ranges::contains(site.library_path, directory);
    const bool is_install = std::ranges::contains(site.installs, directory);
    if (!library.in_load || !(mixed || is_install)) return false;
    return std::ranges::any_of(mapped, [&](const auto& other) {
      const auto known = site.libraries.find(other.first);
      if (known == site.libraries.end() || Dirname(other.second) != directory) return false;
      const bool same_family = !library.family.empty() && known->second.family == library.family;
      return known->second.at_fault && (same_family || !mixed);
    });
  };
  Strings forbidden;
  for (const auto& [name, file] : mapped) {
    const auto known = site.libraries.find(name);
    if (known == site.libraries.end()) continue;
    const Site::Library& library = known->second;
    const bool allowed =
        file == library.first || library.at_fault || comes_along(library, Dirname(file));
    if (!allowed || mapped.count(name) > 1) forbidden.push_back(file);
  }
  return forbidden;
}

void CheckNothingIsDisplaced(const Run& run, const Site& site) {
  const Strings displaced = Displacements(run, site);
  CAPTURE(displaced);
  CHECK(displaced.empty());
}

// A fix must be complete, and as narrow as a repair.
void CheckAdvice(const Sandbox& box, const Site& site, const Strings& fix, const Strings& job) {
  const Run advised = RunAdvised(box, fix, job, site.variables);
  INFO("after " << absl::StrJoin(fix, "\n") << "\n" << advised.out << advised.err);
  CHECK(AllLoaded(advised, site));
  CheckNothingIsDisplaced(advised, site);
}

// `dlmend check` knows only the load, and takes it to be lazy. Its fix is tried on just that.
void CheckAdviceOfCheck(const Sandbox& box, const Site& site) {
  const Run check =
      box.Execute({InTree("bin/dlmend"), "check", "--json", site.request}, site.variables);
  INFO("dlmend check: " << check.err);
  const auto fix = nlohmann::json::parse(check.out).at("results").at(0).at("fix").get<Strings>();
  // A fix that moves a file would change the site for the checks that follow.
  if (fix.empty() || absl::StrJoin(fix, "\n").contains("mv ")) return;
  const Strings lazy_load = {site.job[0], "local", box.Path("parts/plug-in.so"), "lazy",
                             site.request};
  CheckAdvice(box, site, fix, site.is_start ? site.job : lazy_load);
}

TEST_CASE("random sites come to no harm", "[property]") {
  using enum Site::Provider;
  const Sandbox box;
  const Parts parts(box);
  const SiteFactory factory(box, parts);
  PropertyTally tally;
  for (const uint32_t seed : Seeds(150, {})) {
    const Site site = factory.Make(seed);
    const Run bare = box.Execute(site.job, site.variables);
    const Mended mended = RunMended(box, site.job, site.variables);
    INFO("GRAPH_SEED=" << seed << "\n"
                       << site.description << absl::StrJoin(site.job, " ") << "\n"
                       << mended.out << mended.err);
    const std::string kind = site.is_start ? "starts " : "loads ";

    CHECK(BeforeTheLoad(mended) == BeforeTheLoad(bare));
    if (!mended.repaired) {
      CHECK(mended.status == bare.status);
      CHECK(Comparable(mended) == Comparable(bare));
    }
    if (AllLoaded(bare, site)) {
      tally.Add(kind + "healthy");
      CHECK_FALSE(mended.repaired);
      CHECK(mended.err == bare.err);
      continue;
    }
    if (mended.repaired) {
      tally.Add(kind + "repaired");
      CHECK(AllLoaded(mended, site));
      CheckNothingIsDisplaced(mended, site);
      CHECK(site.provider != kUnrelated);
      CHECK(site.provider != kUnloaded);
      CHECK_FALSE(mended.fix.empty());
    } else {
      tally.Add(kind + (mended.fix.empty() ? "refused" : "only advised"));
      CHECK_FALSE(site.repairable);
    }
    if (site.provider == kNotNeeded) CheckAdviceOfCheck(box, site);
    if (!mended.fix.empty()) CheckAdvice(box, site, mended.fix, site.job);
  }
  tally.Print();
}

// ---- Rival builds ----

// Mere versions of one build are no rivals of each other, so one directory may stand for them all.
Strings UnnamedRivals(const Run& run, const RivalSite& site) {
  const auto is_named = [&](const std::string& directory) { return run.err.contains(directory); };
  Strings unnamed;
  for (const auto& [group, directories] : site.groups) {
    if (std::ranges::none_of(directories, is_named)) unnamed.push_back(directories[0]);
  }
  return unnamed;
}

TEST_CASE("rival builds never give a wrong result", "[property]") {
  const Sandbox box;
  const RivalSiteFactory factory(box);
  PropertyTally tally;
  for (const uint32_t seed : Seeds(150, {})) {
    const RivalSite site = factory.Make(seed);
    INFO("GRAPH_SEED=" << seed << "\n"
                       << site.description << "index: " << absl::StrJoin(site.index, " ") << "\n"
                       << absl::StrJoin(site.variables, " ") << " "
                       << absl::StrJoin(site.job, " "));
    if (!site.index.empty()) {
      Strings command = {InTree("bin/dlmend"), "index"};
      command.append_range(site.index);
      REQUIRE(box.Execute(command, {}).status == 0);
    }
    const Run fixed = box.Execute(site.job, site.hand_fix);
    REQUIRE(fixed.status == 0);
    REQUIRE(box.Execute(site.job, site.variables).status != 0);
    const Mended mended = RunMended(box, site.job, site.variables);
    INFO(mended.err);
    const bool has_rivals = site.groups.size() > 1;
    const std::string kind =
        Cat(site.is_start ? "starts " : "loads ", has_rivals ? "with rivals " : "without rivals ");

    if (mended.status == 0) {
      tally.Add(kind + (mended.out == fixed.out ? "repaired" : "gave a wrong result"));
      CHECK(mended.out == fixed.out);
      continue;
    }
    tally.Add(kind + (mended.repaired ? "repaired, and then failed" : "refused"));
    INFO(mended.out);
    CHECK(has_rivals);  // or else refusing everything would pass
    if (!has_rivals || site.has_gone_runpath) continue;
    const Strings unnamed = UnnamedRivals(mended, site);
    CAPTURE(unnamed);
    CHECK(unnamed.empty());
  }
  tally.Print();
}

}  // namespace
}  // namespace dlmend

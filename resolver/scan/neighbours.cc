// The JDK's libraries need libjvm.so, which lies in a folder that nothing searches: the launcher
// has loaded it by then. A daemon's plug-ins use the daemon's own symbols. Nothing in such a file
// says who its host is, so any file of the tree that has the name, or the symbol, is taken for it.
#include "resolver/scan/neighbours.h"

#include <algorithm>

#include "resolver/plan/vetting.h"

namespace dlmend {
namespace {

constexpr int kMostRounds = 8;
constexpr int kMostHostsOfHosts = 32;

}  // namespace

void Neighbours::Add(const std::string& path) {
  const ElfFile* elf = machine_.files.Open(path).elf.get();
  if (elf == nullptr) return;
  if (known_.insert(elf).second)
    (elf->is_meant_to_start() ? programs_ : libraries_).push_back({path, elf});
  if (elf->is_meant_to_start()) return;
  AddOnce(by_name_[Cat(elf->soname().empty() ? Basename(path) : elf->soname())], path);
}

void Neighbours::AddLibraryOfAProgram(const std::string& path) {
  const ElfFile* elf = machine_.files.Open(path).elf.get();
  if (elf != nullptr && known_.insert(elf).second) libraries_.push_back({path, elf});
}

// The copy nearest to its user.
std::string Neighbours::SupplierOfName(const std::string& name, std::string_view user) {
  std::string nearest;
  ptrdiff_t most_shared = -1;
  for (const std::string& path : by_name_[name]) {
    const ptrdiff_t shared = std::ranges::mismatch(path, user).in1 - path.begin();
    if (shared <= most_shared || StubObjection(machine_, name, path)) continue;
    nearest = path;
    most_shared = shared;
  }
  return nearest;
}

std::string Neighbours::SupplierOfSymbol(const Import& symbol, const Closure& closure) {
  for (const std::vector<Definer>* list : {&programs_, &libraries_}) {
    for (const auto& [path, elf] : *list) {
      // Another copy of a library that the load has would never be loaded beside it.
      if (elf->Defines(symbol) && closure.Find(elf->soname()) == kNoMember) return path;
    }
  }
  return "";
}

Strings Neighbours::SuppliersFor(const Prediction& load) {
  const auto& members = load.closure.members;
  Strings suppliers;
  for (const Member& member : members) {
    if (!absl::IsNotFound(member.problem) || member.parent == kNoMember) continue;
    if (members[member.parent].loaded) continue;
    AddOnce(suppliers, SupplierOfName(member.name, members[member.parent].path));
  }
  for (const Mismatch& mismatch : load.mismatches) {
    if (mismatch.provider == kNoMember && mismatch.symbol != nullptr)
      AddOnce(suppliers, SupplierOfSymbol(*mismatch.symbol, load.closure));
  }
  std::erase(suppliers, "");
  return suppliers;
}

// Adds as much of the supplier's own load as there is. False if that load would fail.
bool Neighbours::Load(const std::string& supplier, Process& process) {
  const Request request = RequestForFile(machine_, supplier);
  const Outcome* outcome = request.kind == Request::kStart ? nullptr : Try(supplier);
  const Prediction load =
      outcome != nullptr ? outcome->inspection.hosted
                         : Predict(machine_, ProcessFor(machine_, variables_, request), request);
  for (const Member& member : load.closure.members) {
    if (member.elf() == nullptr) continue;
    if (std::ranges::contains(process.objects, member.path, &LoadedObject::path)) continue;
    process.objects.push_back({member.path, Cat(member.elf()->soname())});
    process.needed.emplace_back(Basename(member.name));
  }
  return outcome == nullptr || outcome->loads;
}

const Neighbours::Outcome* Neighbours::Try(const std::string& path) {
  if (depth_ == kMostHostsOfHosts) return nullptr;
  const auto [entry, is_new] = outcomes_.try_emplace(path);
  std::optional<Outcome>& kept = entry->second;
  if (!is_new) return kept ? &*kept : nullptr;

  ++depth_;
  const Request request = RequestForFile(machine_, path);
  Process process = ProcessFor(machine_, variables_, request);
  Outcome outcome{Inspect(machine_, process, request)};
  bool suppliers_load = true;
  for (int round = 0; round < kMostRounds; ++round) {
    const size_t before = outcome.suppliers.size();
    for (const std::string& supplier : SuppliersFor(outcome.inspection.hosted)) {
      if (AddOnce(outcome.suppliers, supplier)) suppliers_load &= Load(supplier, process);
    }
    if (outcome.suppliers.size() == before) break;
    outcome.inspection = Inspect(machine_, process, request);
  }
  --depth_;

  const Prediction& load = outcome.inspection.hosted;
  const auto is_sound_or_a_suppliers = [&](const Member& member) {
    return member.problem.ok() ||
           (member.parent != kNoMember && load.closure.members[member.parent].loaded);
  };
  const bool is_healthy = outcome.inspection.plan.result == Result::kHealthy;
  outcome.loads = is_healthy && suppliers_load;
  outcome.lacks_nothing =
      is_healthy || (!suppliers_load && load.mismatches.empty() &&
                     std::ranges::all_of(load.closure.members, is_sound_or_a_suppliers));
  return &kept.emplace(std::move(outcome));
}

}  // namespace dlmend

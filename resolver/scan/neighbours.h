#pragma once

#include <optional>

#include "absl/container/flat_hash_set.h"
#include "absl/container/node_hash_map.h"
#include "resolver/launch/inspection.h"

namespace dlmend {

// Loads a plug-in after the programs and libraries of its tree that supply what it lacks.
class Neighbours {
 public:
  Neighbours(Machine& machine, const Variables& variables)
      : machine_(machine), variables_(variables) {}

  void Add(const std::string& path);
  // It may lie outside the tree, as libm does, and its symbols are global in that program.
  void AddLibraryOfAProgram(const std::string& path);

  struct Outcome {
    Inspection inspection;
    Strings suppliers;
    bool lacks_nothing = false;  // though a supplier may
    bool loads = false;
  };
  // Null while this very file is being tried, further up the stack.
  const Outcome* Try(const std::string& path);

 private:
  std::string SupplierOfName(const std::string& name, std::string_view user);
  std::string SupplierOfSymbol(const Import& symbol, const Closure& closure);
  Strings SuppliersFor(const Prediction& load);
  bool Load(const std::string& supplier, Process& process);

  Machine& machine_;
  const Variables& variables_;
  struct Definer {
    std::string path;
    const ElfFile* elf;
  };
  std::vector<Definer> programs_;
  std::vector<Definer> libraries_;
  absl::flat_hash_set<const ElfFile*> known_;
  absl::flat_hash_map<std::string, Strings> by_name_;
  absl::node_hash_map<std::string, std::optional<Outcome>> outcomes_;
  int depth_ = 0;
};

}  // namespace dlmend

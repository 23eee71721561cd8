#pragma once

#include <elf.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "resolver/base/host.h"

struct Elf;

namespace dlmend {

// A symbol that a file needs from another.
struct Import {
  explicit Import(std::string_view symbol);

  std::string_view name;
  uint32_t gnu_hash = 0;
  std::string_view version;  // empty if any will do
  std::string_view library;  // the DT_NEEDED that the version belongs to
  uint32_t index = 0;
  uint8_t type = STT_NOTYPE;  // known only if the linker saw a definition
};

struct VersionNeed {
  std::string_view library;
  std::string_view version;
  bool weak = false;
};

bool IsLinkerScript(std::string_view bytes);

// What ld.so would read of a file: its headers and its dynamic segment. Sections are ignored, as
// ld.so ignores them, and every offset is distrusted.
class ElfFile {
 public:
  // `bytes` must outlive the result. The error says what the file is instead: FailedPrecondition
  // for one that glibc passes over (another architecture), DataLoss for one that ends its search.
  static absl::StatusOr<std::unique_ptr<ElfFile>> Parse(std::string_view bytes);

  ElfFile(const ElfFile&) = delete;
  ElfFile& operator=(const ElfFile&) = delete;
  ~ElfFile();

  std::string_view bytes() const { return bytes_; }
  // Its last segment that is not writable, where string literals lie.
  std::string_view constants() const { return constants_; }
  std::string_view strings() const { return strings_; }
  std::string_view soname() const { return soname_; }
  std::string_view interpreter() const { return interpreter_; }
  const std::vector<std::string_view>& needed() const { return needed_; }
  const std::optional<std::string_view>& runpath() const { return runpath_; }
  // A RUNPATH cancels the RPATH.
  std::string_view rpath() const { return runpath_ ? "" : rpath_; }

  // Old linkers did not mark a PIE as one. libc has an interpreter too, but also a SONAME.
  bool is_meant_to_start() const {
    return is_program_ || (!interpreter_.empty() && soname_.empty());
  }
  bool is_program() const { return is_program_; }
  bool is_dynamic() const { return is_dynamic_; }
  bool forbids_dlopen() const { return (flags_1_ & DF_1_NOOPEN) != 0; }
  bool ignores_default_path() const { return (flags_1_ & DF_1_NODEFLIB) != 0; }
  bool has_tls() const { return has_tls_; }
  bool wants_executable_stack() const { return executable_stack_; }

  // From its ABI note, as in "3.2.0"; empty if it has none.
  const std::string& oldest_kernel() const { return oldest_kernel_; }
  // The address space that its segments take.
  uint64_t mapped_size() const { return mapped_size_; }

  // Marked NODELETE, or made so by a unique symbol.
  bool ResistsUnloading() const;

  const std::vector<VersionNeed>& version_needs() const { return version_needs_; }
  const std::vector<std::string_view>& versions() const { return versions_; }
  bool has_symbol_versions() const { return !symbol_versions_.empty(); }

  // Weak references are left out: they never make a load fail.
  const std::vector<Import>& Imports() const;

  // Its own functions that it calls through the PLT, where an earlier definition would win.
  std::vector<Import> OwnCalls() const;

  // By the file's own hash table and glibc's rules for versions.
  bool Defines(const Import& wanted) const { return Definition(wanted) != nullptr; }
  const Elf64_Sym* Definition(const Import& wanted) const;

  enum class Binding : uint8_t { kNever, kAtFirstCall, kAtLoad };
  // When a lazy load would look an import up.
  Binding BindingOf(const Import& import) const;
  // Through the PLT, which shows it a function whatever its symbol says.
  bool IsCalled(const Import& import) const;

 private:
  struct VersionName {
    std::string_view version;
    std::string_view library;
  };
  class Reader;

  ElfFile() = default;
  std::string_view StringAt(uint64_t offset) const;
  const VersionName& VersionOf(uint32_t symbol) const;
  bool Satisfies(uint32_t symbol, const Import& wanted) const;
  size_t UndefinedSymbolsEnd() const;

  std::string oldest_kernel_;
  uint64_t mapped_size_ = 0;
  Elf* elf_ = nullptr;
  std::string_view bytes_;
  std::string_view constants_;
  std::string_view strings_;
  std::string_view soname_;
  std::string_view interpreter_;
  std::string_view rpath_;
  std::optional<std::string_view> runpath_;
  std::vector<std::string_view> needed_;
  std::vector<VersionNeed> version_needs_;
  std::vector<std::string_view> versions_;
  std::vector<VersionName> version_by_index_;

  // ELF does not give the length of these tables, so they run to the end of their segment.
  std::span<const Elf64_Sym> symbols_;
  std::span<const uint16_t> symbol_versions_;
  std::span<const uint32_t> chains_;

  std::span<const uint64_t> bloom_;  // empty for a SysV hash table
  std::span<const uint32_t> buckets_;
  uint32_t first_hashed_ = 0;
  uint32_t bloom_shift_ = 0;
  std::span<const Elf64_Rela> relocations_;
  std::span<const Elf64_Rela> plt_relocations_;

  uint64_t flags_1_ = 0;
  bool binds_now_ = false;
  bool is_program_ = false;
  bool is_dynamic_ = false;
  bool has_tls_ = false;
  bool executable_stack_ = false;

  mutable std::optional<std::vector<Import>> imports_;
  mutable std::vector<Binding> bindings_;
};

}  // namespace dlmend

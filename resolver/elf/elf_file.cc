// Reads a file's headers and finds its dynamic tables. This is the only user of libelf.
#include "resolver/elf/elf_file.h"

#include <gelf.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "absl/container/flat_hash_map.h"
#include "resolver/base/strings.h"

namespace dlmend {
namespace {

// Far above any real file, and a bound on what a damaged one can make us do.
constexpr size_t kMaxTableBytes = size_t{256} << 20;
constexpr size_t kMaxDynamicEntries = 65536;
constexpr size_t kMaxVersionBytes = size_t{1} << 20;
constexpr size_t kMaxVersions = 0x8000;

absl::Status Damaged(std::string_view what) {
  return absl::DataLossError(Cat("is damaged (", what, ")"));
}

absl::Status DescribeNonElf(std::string_view bytes) {
  const std::string_view start = bytes.substr(0, 1024);
  std::string_view what = "is not an ELF file";
  if (bytes.empty()) {
    what = "is empty";
  } else if (start.starts_with(ELFMAG)) {
    what = "is cut short";
  } else if (start.starts_with("version https://git-lfs")) {
    what = "is a Git LFS pointer";
  } else if (IsLinkerScript(bytes)) {
    what = "is a linker script";
  } else if (bytes.size() < 256 && start.contains(".so") && !Trim(start).contains("\n")) {
    what = "is a link that was flattened into a text file";
  }
  return absl::DataLossError(ForAbseil(what));
}

std::string MachineName(unsigned machine) {
  if (machine == EM_X86_64) return "x86_64";
  if (machine == EM_AARCH64) return "aarch64";
  return machine == EM_PPC64 ? "ppc64" : Cat("ELF machine ", machine);
}

// The tests of glibc's open_verify, in its order.
absl::Status CheckIdentity(std::string_view bytes) {
  Elf64_Ehdr header;
  if (bytes.size() < sizeof header || !bytes.starts_with(ELFMAG)) return DescribeNonElf(bytes);
  std::memcpy(&header, bytes.data(), sizeof header);
  if (header.e_ident[EI_CLASS] != ELFCLASS64) {
    return absl::FailedPreconditionError("is built for a 32-bit architecture");
  }
  if (header.e_machine != kHostMachine) {
    return absl::FailedPreconditionError(
        Cat("is built for another architecture (", MachineName(header.e_machine), ")"));
  }
  const unsigned char abi = header.e_ident[EI_OSABI];
  if (header.e_ident[EI_DATA] != ELFDATA2LSB || header.e_ident[EI_VERSION] != EV_CURRENT ||
      header.e_version != EV_CURRENT || (abi != ELFOSABI_SYSV && abi != ELFOSABI_GNU) ||
      header.e_phentsize != sizeof(Elf64_Phdr)) {
    return absl::DataLossError("has an ELF header that glibc refuses");
  }
  if (header.e_type != ET_DYN && header.e_type != ET_EXEC) {
    return absl::DataLossError("is neither a shared library nor a program");
  }
  return absl::OkStatus();
}

}  // namespace

bool IsLinkerScript(std::string_view bytes) {
  const std::string_view start = bytes.substr(0, 1024);
  return !start.starts_with(ELFMAG) && (start.contains("INPUT") || start.contains("GROUP"));
}

class ElfFile::Reader {
 public:
  explicit Reader(ElfFile& file) : file_(file) {}

  absl::Status Read() {
    if (absl::Status status = ReadSegments(); !status.ok() || !file_.is_dynamic_) return status;
    if (absl::Status status = ReadDynamic(); !status.ok()) return status;
    if (absl::Status status = ReadHashTable(); !status.ok()) return status;
    if (!ReadVersionNeeds() || !ReadVersionDefinitions()) return Damaged("bad version table");
    return absl::OkStatus();
  }

 private:
  // The only way from an address to the file's bytes: at most `size` of them, within one segment.
  Elf_Data* DataAt(uint64_t address, uint64_t size, Elf_Type type, size_t entry_size) const {
    for (const GElf_Phdr& load : loads_) {
      if (address < load.p_vaddr || address - load.p_vaddr >= load.p_filesz) continue;
      const uint64_t skipped = address - load.p_vaddr;
      size = std::min({size, load.p_filesz - skipped, kMaxTableBytes}) / entry_size * entry_size;
      if (size == 0) return nullptr;
      return elf_getdata_rawchunk(file_.elf_, static_cast<int64_t>(load.p_offset + skipped), size,
                                  type);
    }
    return nullptr;
  }

  template <typename T>
  std::span<const T> TableAt(uint64_t address, Elf_Type type, uint64_t size = UINT64_MAX) const {
    const Elf_Data* data = DataAt(address, size, type, sizeof(T));
    if (data == nullptr || reinterpret_cast<uintptr_t>(data->d_buf) % alignof(T) != 0) return {};
    return {static_cast<const T*>(data->d_buf), data->d_size / sizeof(T)};
  }

  template <typename T>
  std::span<const T> Table(int64_t tag, Elf_Type type, uint64_t size = UINT64_MAX) const {
    return tags_.contains(tag) ? TableAt<T>(Value(tag), type, size) : std::span<const T>();
  }

  uint64_t Value(int64_t tag) const {
    const auto found = tags_.find(tag);
    return found != tags_.end() ? found->second : 0;
  }

  absl::Status ReadSegments() {
    GElf_Ehdr header;
    if (gelf_getehdr(file_.elf_, &header) == nullptr) return Damaged(elf_errmsg(-1));
    file_.is_program_ = header.e_type == ET_EXEC;
    file_.executable_stack_ = kHostMachine == EM_X86_64;  // the default without PT_GNU_STACK
    const auto page_size = static_cast<uint64_t>(getpagesize());
    const size_t file_size = file_.bytes_.size();
    for (int i = 0; i < header.e_phnum; ++i) {
      GElf_Phdr segment;
      if (gelf_getphdr(file_.elf_, i, &segment) == nullptr) {
        return absl::DataLossError("is cut short");
      }
      const bool whole =
          segment.p_offset <= file_size && segment.p_filesz <= file_size - segment.p_offset;
      if (segment.p_type == PT_LOAD) {
        if (!whole && segment.p_filesz != 0) return absl::DataLossError("is cut short");
        if ((segment.p_vaddr - segment.p_offset) % page_size != 0) {
          return absl::DataLossError(Cat("is not built for ", page_size >> 10, " kB pages"));
        }
        loads_.push_back(segment);
        if (whole && (segment.p_flags & PF_W) == 0)
          file_.constants_ = file_.bytes_.substr(segment.p_offset, segment.p_filesz);
      } else if (segment.p_type == PT_DYNAMIC) {
        dynamic_ = segment;
        file_.is_dynamic_ = segment.p_filesz != 0;
      } else if (segment.p_type == PT_INTERP && whole) {
        const std::string_view text = file_.bytes_.substr(segment.p_offset, segment.p_filesz);
        file_.interpreter_ = text.substr(0, text.find('\0'));
      } else if (segment.p_type == PT_GNU_STACK) {
        file_.executable_stack_ = (segment.p_flags & PF_X) != 0;
      } else if (segment.p_type == PT_NOTE && segment.p_offset < file_.bytes_.size()) {
        ReadAbiNote(
            file_.bytes_.substr(segment.p_offset, std::min<uint64_t>(segment.p_filesz, 4096)));
      }
      if (segment.p_type == PT_LOAD) file_.mapped_size_ += segment.p_memsz;
      file_.has_tls_ |= segment.p_type == PT_TLS;
    }
    return loads_.empty() ? Damaged("nothing to load") : absl::OkStatus();
  }

  // As ld.so does, by its fixed beginning.
  void ReadAbiNote(std::string_view notes) {
    constexpr uint32_t kHeader[] = {4, 16, NT_GNU_ABI_TAG, 0x554e47 /* GNU */, ELF_NOTE_OS_LINUX};
    const std::string_view rest =
        After(notes, {reinterpret_cast<const char*>(kHeader), sizeof kHeader});
    uint32_t version[3];
    if (rest.size() < sizeof version) return;
    std::memcpy(version, rest.data(), sizeof version);
    file_.oldest_kernel_ = absl::StrJoin(version, ".");
  }

  absl::Status ReadDynamic() {
    const auto entries =
        TableAt<Elf64_Dyn>(dynamic_.p_vaddr, ELF_T_DYN, kMaxDynamicEntries * sizeof(Elf64_Dyn));
    const auto end = std::find_if(entries.begin(), entries.end(),
                                  [](const Elf64_Dyn& entry) { return entry.d_tag == DT_NULL; });
    if (end == entries.end()) return Damaged("bad dynamic segment");
    for (auto entry = entries.begin(); entry != end; ++entry) {
      tags_[entry->d_tag] = entry->d_un.d_val;
    }

    const auto strings = Table<char>(DT_STRTAB, ELF_T_BYTE, Value(DT_STRSZ));
    file_.strings_ = {strings.data(), strings.size()};
    file_.symbols_ = Table<Elf64_Sym>(DT_SYMTAB, ELF_T_SYM);
    if (strings.empty() || file_.symbols_.empty()) return Damaged("no symbol table");
    for (auto entry = entries.begin(); entry != end; ++entry) {
      const int64_t tag = entry->d_tag;
      if (tag != DT_NEEDED && tag != DT_SONAME && tag != DT_RPATH && tag != DT_RUNPATH) continue;
      if (entry->d_un.d_val >= strings.size()) return Damaged("a name outside the string table");
      const std::string_view text = file_.StringAt(entry->d_un.d_val);
      if (tag == DT_NEEDED && !text.empty()) file_.needed_.push_back(text);
      if (tag == DT_SONAME) file_.soname_ = text;
      if (tag == DT_RPATH) file_.rpath_ = text;
      if (tag == DT_RUNPATH) file_.runpath_ = text;
    }

    file_.symbol_versions_ = Table<uint16_t>(DT_VERSYM, ELF_T_HALF);
    const auto relocations = Table<Elf64_Rela>(DT_RELA, ELF_T_RELA, Value(DT_RELASZ));
    file_.plt_relocations_ = Table<Elf64_Rela>(DT_JMPREL, ELF_T_RELA, Value(DT_PLTRELSZ));
    if (relocations.size_bytes() < std::min(Value(DT_RELASZ), kMaxTableBytes / 2) ||
        file_.plt_relocations_.size_bytes() < std::min(Value(DT_PLTRELSZ), kMaxTableBytes / 2)) {
      return Damaged("relocations outside the file");
    }
    // The relative ones come first, are most of them, and name no symbol.
    file_.relocations_ = relocations.subspan(std::min(Value(DT_RELACOUNT), relocations.size()));
    file_.flags_1_ = Value(DT_FLAGS_1);
    file_.is_program_ |= (file_.flags_1_ & DF_1_PIE) != 0;
    file_.binds_now_ = tags_.contains(DT_BIND_NOW) || (Value(DT_FLAGS) & DF_BIND_NOW) != 0 ||
                       (file_.flags_1_ & DF_1_NOW) != 0;
    return absl::OkStatus();
  }

  absl::Status ReadHashTable() {
    const bool gnu = tags_.contains(DT_GNU_HASH);
    if (!gnu && !tags_.contains(DT_HASH)) return absl::OkStatus();
    auto words = Table<uint32_t>(gnu ? DT_GNU_HASH : DT_HASH, ELF_T_WORD);
    if (words.size() < (gnu ? 4 : 2)) return Damaged("bad hash table");
    const uint64_t bucket_count = words[0];
    const uint64_t header_words = gnu ? 4 + uint64_t{words[2]} * 2 : 2;
    if (header_words + bucket_count > words.size()) return Damaged("bad hash table");
    file_.buckets_ = words.subspan(header_words, bucket_count);
    file_.chains_ = words.subspan(header_words + bucket_count);
    if (gnu) {
      file_.first_hashed_ = words[1];
      file_.bloom_shift_ = words[3] % 32;
      file_.bloom_ =
          TableAt<uint64_t>(Value(DT_GNU_HASH) + 16, ELF_T_XWORD, words[2] * uint64_t{8});
      const size_t size = file_.bloom_.size();
      if (size == 0 || (size & (size - 1)) != 0) return Damaged("bad hash table");
    } else {
      file_.chains_ = file_.chains_.first(std::min<size_t>(words[1], file_.chains_.size()));
    }
    return absl::OkStatus();
  }

  // The version tables are linked lists. We take them as bytes and copy each record out, since
  // libelf's typed chunks would walk a damaged list before we could bound it.
  template <typename Record>
  static bool RecordAt(std::span<const char> table, uint64_t offset, Record& record) {
    if (offset > table.size() || table.size() - offset < sizeof record) return false;
    std::memcpy(&record, table.data() + offset, sizeof record);
    return true;
  }

  void NameVersion(unsigned index, const VersionName& name) {
    index %= kMaxVersions;
    if (file_.version_by_index_.size() <= index) file_.version_by_index_.resize(index + 1);
    file_.version_by_index_[index] = name;
  }

  bool ReadVersionNeeds() {
    if (!tags_.contains(DT_VERNEED)) return true;
    const auto table = Table<char>(DT_VERNEED, ELF_T_BYTE, kMaxVersionBytes);
    GElf_Verneed need;
    for (uint64_t at = 0; RecordAt(table, at, need) && need.vn_version == 1; at += need.vn_next) {
      GElf_Vernaux version;
      for (uint64_t aux = at + need.vn_aux;; aux += version.vna_next) {
        if (!RecordAt(table, aux, version) || file_.version_needs_.size() == kMaxVersions) {
          return false;
        }
        const VersionName name{file_.StringAt(version.vna_name), file_.StringAt(need.vn_file)};
        file_.version_needs_.push_back(
            {name.library, name.version, (version.vna_flags & VER_FLG_WEAK) != 0});
        NameVersion(version.vna_other, name);
        if (version.vna_next == 0) break;
      }
      if (need.vn_next == 0) return true;
    }
    return false;
  }

  bool ReadVersionDefinitions() {
    if (!tags_.contains(DT_VERDEF)) return true;
    const auto table = Table<char>(DT_VERDEF, ELF_T_BYTE, kMaxVersionBytes);
    GElf_Verdef definition;
    GElf_Verdaux name;
    for (uint64_t at = 0; RecordAt(table, at, definition) && definition.vd_version == 1 &&
                          RecordAt(table, at + definition.vd_aux, name);
         at += definition.vd_next) {
      file_.versions_.push_back(file_.StringAt(name.vda_name));
      // The base version names the file, and no symbol is taken to have it.
      if ((definition.vd_flags & VER_FLG_BASE) == 0) {
        NameVersion(definition.vd_ndx, {file_.versions_.back(), ""});
      }
      if (definition.vd_next == 0) return true;
    }
    return false;
  }

  ElfFile& file_;
  std::vector<GElf_Phdr> loads_;
  GElf_Phdr dynamic_{};
  absl::flat_hash_map<int64_t, uint64_t> tags_;
};

absl::StatusOr<std::unique_ptr<ElfFile>> ElfFile::Parse(std::string_view bytes) {
  if (absl::Status status = CheckIdentity(bytes); !status.ok()) return status;
  elf_version(EV_CURRENT);
  std::unique_ptr<ElfFile> file(new ElfFile);
  file->bytes_ = bytes;
  file->elf_ = elf_memory(const_cast<char*>(bytes.data()), bytes.size());  // it only reads
  if (file->elf_ == nullptr) return absl::DataLossError("is cut short");
  if (absl::Status status = Reader(*file).Read(); !status.ok()) return status;
  return file;
}

ElfFile::~ElfFile() { elf_end(elf_); }

std::string_view ElfFile::StringAt(uint64_t offset) const {
  if (offset >= strings_.size()) return "";
  const std::string_view rest = strings_.substr(offset);
  return rest.substr(0, rest.find('\0'));
}

}  // namespace dlmend

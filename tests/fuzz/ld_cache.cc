#include "resolver/elf/ld_cache.h"

#include "fuzz.h"

void Fuzz(std::string_view bytes) {
  const dlmend::LdCache cache(bytes, {"glibc-hwcaps/x86-64-v2", "tls"});
  const auto names = cache.NamesStartingWith("");
  if (!names.empty()) Require(!cache.Find(names.back()).empty());
}

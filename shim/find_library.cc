// ctypes.util.find_library makes no dlopen. It searches the output of `ldconfig -p`, then asks gcc,
// and last tries `ld -t … -lNAME`, even where there is no ld. So the first of those starts is the
// place to add a library, and the last is the only one to show both the name and the failure.
#include <sys/auxv.h>

#include "shim/common/spawn.h"
#include "shim/shim.h"

namespace dlmend::shim {
namespace {

bool Is(const char* argument, std::string_view text) {
  return argument != nullptr && argument == text;
}

}  // namespace

void NoteLookup(char* const* arguments) {
  if (arguments == nullptr || !Is(arguments[0], "ld") || !Is(arguments[1], "-t")) return;
  char* const* rest = arguments + 2;
  while (Is(rest[0], "-L") && rest[1] != nullptr) rest += 2;
  if (!Is(rest[0], "-o") || !Is(rest[1], "/dev/null") || rest[2] == nullptr || rest[3] != nullptr)
    return;
  std::string_view name = rest[2];
  // It is tried in each directory of PATH.
  static std::atomic<uint64_t> latest;
  const uint64_t key = Hash(name, static_cast<uint64_t>(syscall(SYS_getpid)));
  if (!RemovePrefix(name, "-l") || latest.exchange(key) == key || getauxval(AT_SECURE) != 0) return;
  Buffer library;
  Buffer request;
  protocol::Put(request, protocol::Tag::kVersion, protocol::kGreeting);
  protocol::Put(request, protocol::Tag::kName, (library << "lib" << name << ".so").view());
  protocol::Put(request, protocol::Tag::kLookup);
  Journal(Environment(environ), request.view(), /*for_workers=*/true);
}

// Python gives it two variables and no others, which a person never does.
bool FindLister(const char* path, char* const* arguments, char* const* variables, Buffer& lister) {
  if (!Is(path, "/sbin/ldconfig") || arguments == nullptr || arguments[0] == nullptr ||
      !Is(arguments[1], "-p") || arguments[2] != nullptr || variables == nullptr ||
      !Is(variables[0], "LC_ALL=C") || !Is(variables[1], "LANG=C") || variables[2] != nullptr) {
    return false;
  }
  const Environment own(environ);
  if (!IsGlibc() || getauxval(AT_SECURE) != 0 || own.IsOff() || !HasNamedPlaces(own)) return false;
  FindResolver(lister);
  return lister.ok();
}

}  // namespace dlmend::shim

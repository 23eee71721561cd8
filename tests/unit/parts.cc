#include "parts.h"

#include <stdexcept>

namespace dlmend {
namespace {

constexpr std::string_view kSources = R"(
#include <stdio.h>
#define NAME(prefix, index) PASTE(prefix, index)
#define PASTE(prefix, index) prefix##index
#if defined(base)
#undef base
int NAME(base_, I)(void) { return I; }
int NAME(old_, I)(void) { return I; }
__attribute__((constructor)) static void in(void) { printf("init %d\n", I); }
__attribute__((destructor)) static void out(void) { printf("fini %d\n", I); }
int shared(void) { return I; }
#elif defined(new)
#undef new
int NAME(new_, I)(void) { return I; }
#elif defined(call_base)
int NAME(base_, I)(void);
__attribute__((used)) static int use(void) { return NAME(base_, I)(); }
#elif defined(call_new)
int NAME(new_, I)(void);
__attribute__((used)) static int use(void) { return NAME(new_, I)(); }
#else
int NAME(new_, I)(void);
__attribute__((used)) static int (*use)(void) = NAME(new_, I);
#endif
)";

}  // namespace

Parts::Parts(const Sandbox& box) : box_(box) {
  const std::string source = box.Write("parts/all.c", kSources);
  for (int i = 0; i < kMostLibraries; ++i) {
    for (const char* part : {"base", "new", kUses[0], kUses[1], kUses[2]}) {
      Must({"cc", "-c", "-fPIC", Cat("-DI=", i), Cat("-D", part), "-o",
            box.Path(Cat("parts/", part, i, ".o")), source});
    }
    const std::string first = Cat("V1 { global: base_", i, "; };");
    box.Write(Cat("parts/old", i, ".map"), first);
    box.Write(Cat("parts/new", i, ".map"), Cat(first, " V2 { global: new_", i, "; };"));
    // What users are linked against, so that a graph can have cycles.
    for (const bool versioned : {false, true}) {
      Link(Use(kUses[0], i, versioned).back(), i, /*old=*/false, versioned,
           {"--soname=" + Name(i)});
    }
  }
}

Strings Parts::Use(const char* use, int index, bool versioned) const {
  return {box_.Path(Cat("parts/", use, index, ".o")),
          box_.Path(Cat("parts/stub", index, versioned ? "v" : "", ".so"))};
}

void Parts::Link(const std::string& output, int index, bool old, bool versioned,
                 const Strings& arguments) const {
  Strings command = {"ld", "-shared", "-z", "lazy", "--no-as-needed", "-o", output};
  command.push_back(box_.Path(Cat("parts/base", index, ".o")));
  if (!old) command.push_back(box_.Path(Cat("parts/new", index, ".o")));
  if (versioned) {
    command.push_back("--version-script=" +
                      box_.Path(Cat("parts/", old ? "old" : "new", index, ".map")));
  }
  command.append_range(arguments);
  Must(command);
}

void Parts::Must(const Strings& command) const {
  const Run run = box_.Execute(command, {"PATH=/usr/bin:/bin"});
  if (run.status != 0) throw std::runtime_error(run.err);
}

}  // namespace dlmend

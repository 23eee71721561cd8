// Under the hand fix, a repaired library's directory is on the search path, and what it opens by
// name is found there. Without that, cuDNN would run on another release's parts, and a core would
// silently do without its fast back end. But the same directory may hold a stub of the driver. No
// failure would show either mistake, so the resolver is asked before the call is made.
#include "shim/shim.h"

namespace dlmend::shim {

void* LoadBackEnd(const Call& call, std::string_view directories) {
  HeapBuffer beside;
  bool any_has_it = false;
  while (!directories.empty()) {
    const std::string_view each = TakeUntil(directories, ':');
    HeapBuffer path;
    struct stat status{};
    any_has_it = any_has_it || Stat((path << each << "/" << call.name).c_str(), status);
    protocol::Put(beside, protocol::Tag::kBeside, each);
  }
  if (!any_has_it || IsLoaded(call.name, /*by_soname=*/false)) return nullptr;

  CopiedStrings variables(environ, SIZE_MAX);
  const Environment environment(variables.get());
  const FailedCall question{call, "", environment};
  HeapBuffer request;
  HeapBuffer message;
  if (!variables.ok() || !Describe(question, /*briefly=*/false, request) ||
      !Send(question, request << beside.view(), environment.TimeoutMs(), message)) {
    return nullptr;
  }
  const protocol::Reply reply(message.view());
  return reply.Has(protocol::Tag::kBridge) && StillHolds(reply) ? Apply(question, reply) : nullptr;
}

}  // namespace dlmend::shim

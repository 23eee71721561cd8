#include "resolver/serve/request.h"

#include "fuzz.h"

void Fuzz(std::string_view bytes) {
  using dlmend::protocol::Tag;
  dlmend::DecodeRequest(bytes).IgnoreError();
  // The same bytes inside a valid frame, to get past the greeting.
  std::string message;
  Put(message, Tag::kVersion, dlmend::protocol::kGreeting);
  message += bytes;
  Put(message, Tag::kEnd);
  const auto asked = dlmend::DecodeRequest(message);
  // Only a process's exit is reported without a library's name.
  if (asked.ok()) Require(!asked->request.name.empty() || asked->is_exiting || asked->exited);
}

// The shim's end of the resolver.
#pragma once

namespace dlmend {

// Reads a request on standard input, and writes the reply to standard output.
int AnswerTheShim();

}  // namespace dlmend

// The files that a log's failure may have been the load of, likeliest first.
#pragma once

#include "resolver/pasted/scanner.h"
#include "resolver/places/machine.h"

namespace dlmend {

class Suspects {
 public:
  Suspects(Machine& machine, const LoggedFailure& seen);

  // A file of the environment that the job ran in; empty for that of the Python on PATH.
  const std::string& caller() const { return caller_; }

  // The program that ld.so names, or those that a script of that name mentions.
  Strings Programs();
  // The libraries that the log names beside the error.
  Strings Mentioned();
  // The `files` of the message.
  Strings OfMessage();
  // The extensions of the packages in the traceback.
  Strings OfTraceback();
  // Every extension in the environment that names this library itself.
  Strings UsersOf(std::string_view library);

 private:
  std::string AtHome(const std::string& path) const;
  Strings OfFrame(const Traceback::Frame& frame);

  Machine& machine_;
  const LoggedFailure& seen_;
  std::string caller_;
  Strings sites_;
};

}  // namespace dlmend

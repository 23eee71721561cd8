// A plan's parts in words. Nothing here is Printable yet.
#pragma once

#include <string>

#include "resolver/diagnose/diagnosis.h"

namespace dlmend {

// For a copy, the end of a sentence about that file. For a request, a whole sentence.
std::string Describe(const Objection& objection);
std::string DescribeReason(const Objection& reason);
std::string Describe(const Origin& origin);

// As in "only a warning, as …" and "not counted, as …".
std::string Describe(const Mitigation& mitigation);

const char* FaultName(Fault fault);
const char* SeverityName(Severity severity);

// What is wrong with the file that glibc takes, as the end of a sentence about it.
std::string Complaint(const Finding& finding);
// What is wrong, in one sentence.
std::string Sentence(const Finding& finding);

// The other copies of a finding, and what is wrong with each.
Strings CopyLines(const Finding& finding);
// What settles a doubt in favour of this copy; empty if there is no doubt.
std::string CommandToChoose(const Copy& copy);

// Commands for a POSIX shell.
std::string ShellCommand(const EnvEdit& edit);
Strings FixCommands(const Fix& fix);

// What else can be done about a failure.
Strings OtherWays(Machine& machine, const Plan& plan);

// A path without its site-packages.
std::string ShortPath(std::string_view path);

}  // namespace dlmend

#include "resolver/places/python_startup.h"

#include <charconv>
#include <optional>

#include "resolver/base/strings.h"

namespace dlmend {
namespace {

bool TakePrefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text = Trim(text.substr(prefix.size()));
  return true;
}

// What follows a backslash, as far as repr() of a path uses it.
std::optional<char> TakeEscape(std::string_view& text, bool is_bytes) {
  const std::string_view letter = text.substr(0, 1);
  text.remove_prefix(letter.size());
  if (letter == "\\" || letter == "'" || letter == "\"") return letter[0];
  if (letter == "t") return '\t';
  if (letter == "n") return '\n';
  if (letter == "r") return '\r';
  if (letter != "x" || text.size() < 2) return std::nullopt;
  unsigned char byte = 0;
  if (std::from_chars(text.data(), text.data() + 2, byte, 16).ptr != text.data() + 2) {
    return std::nullopt;
  }
  text.remove_prefix(2);
  return is_bytes || byte < 0x80 ? std::optional(static_cast<char>(byte)) : std::nullopt;
}

// Takes a string or bytes literal off the front of `text`.
std::optional<std::string> TakeLiteral(std::string_view& text) {
  const size_t quote_at = text.find_first_not_of("rRbBuU");
  if (quote_at > 2 || (text[quote_at] != '\'' && text[quote_at] != '"')) return std::nullopt;
  const std::string prefix = Lower(text.substr(0, quote_at));
  const char quote = text[quote_at];
  text.remove_prefix(quote_at + 1);
  for (std::string value; !text.empty();) {
    std::optional<char> next = text.front();
    text.remove_prefix(1);
    if (next == quote) {
      text = Trim(text);
      return value;
    }
    if (next == '\\' && !prefix.contains("r")) next = TakeEscape(text, prefix.contains("b"));
    if (!next || next == '\0') break;
    value += *next;
  }
  return std::nullopt;
}

// Only a statement of its own, with a literal argument: any other may depend on a condition.
void ParseImportLine(std::string_view line, std::vector<PthEntry>& entries) {
  const std::string_view module = Trim(line.substr(0, line.find(';')).substr(6));
  if (Matches("__editable___*_finder", module) && IsBareName(module)) {
    entries.push_back({PthEntry::Kind::kEditableFinder, Cat(module, ".py")});
  }
  for (size_t end = 0; (end = line.find(';')) != std::string_view::npos;) {
    line = Trim(line.substr(end + 1));
    if (!TakePrefix(line, "site.addsitedir(")) continue;
    // uv writes the path as bytes, so that any path survives.
    for (const char* decoder : {"__import__(\"os\").fsdecode(", "os.fsdecode("}) {
      TakePrefix(line, decoder);
    }
    std::optional<std::string> path = TakeLiteral(line);
    if (path && (line.starts_with(')') || line.starts_with(','))) {
      entries.push_back({PthEntry::Kind::kSite, *std::move(path)});
    }
  }
}

}  // namespace

bool IsPythonCommand(const Strings& arguments) {
  return !arguments.empty() && Basename(arguments[0]).starts_with("python");
}

PythonFlags ParsePythonFlags(const Strings& arguments) {
  PythonFlags flags;
  if (!IsPythonCommand(arguments)) return flags;
  size_t i = 1;
  for (; i < arguments.size(); ++i) {
    const std::string_view word = arguments[i];
    if (word.size() < 2 || word[0] != '-' || word == "--") {
      i += word == "--" ? 1 : 0;
      break;
    }
    if (word[1] == '-') {
      i += word == "--check-hash-based-pycs" ? 1 : 0;
      continue;
    }
    // Letters may be joined, up to one that takes a value: -sWignore, -Ic CODE.
    const size_t valued = word.find_first_of("cmWX");
    const std::string_view letters = word.substr(0, valued);
    flags.ignore_environment |= letters.contains("E") || letters.contains("I");
    flags.no_user_site |= letters.contains("s") || letters.contains("I");
    flags.no_site |= letters.contains("S");
    if (valued == std::string_view::npos) continue;
    const bool is_joined = valued + 1 < word.size();
    i += is_joined ? 0 : 1;
    if ((word[valued] != 'c' && word[valued] != 'm') || i >= arguments.size()) continue;
    flags.mode = word[valued] == 'c' ? PythonFlags::Mode::kCode : PythonFlags::Mode::kModule;
    flags.operand = is_joined ? word.substr(valued + 1) : std::string_view(arguments[i]);
    ++i;
    break;
  }
  flags.end = i;
  return flags;
}

std::vector<PthEntry> ParsePth(std::string_view text) {
  std::vector<PthEntry> entries;
  for (std::string& line : Split(text, '\n')) {
    absl::StripTrailingAsciiWhitespace(&line);
    if (line.empty() || line[0] == '#' || line.contains('\0')) continue;
    if (line.starts_with("import ") || line.starts_with("import\t")) {
      ParseImportLine(line, entries);
    } else {
      entries.push_back({PthEntry::Kind::kDirectory, std::move(line)});
    }
  }
  return entries;
}

Strings ParseEditableFinder(std::string_view text) {
  Strings directories;
  const size_t start = text.find('{', text.find("\nMAPPING"));
  if (start == std::string_view::npos) return directories;
  text.remove_prefix(start + 1);
  for (bool more = true; more; more = TakePrefix(text, ",")) {
    const std::optional<std::string> package = TakeLiteral(text);
    const std::optional<std::string> path =
        package && TakePrefix(text, ":") ? TakeLiteral(text) : std::nullopt;
    if (!package || !path) break;
    const std::string tail = "/" + Replace(*package, ".", "/");
    if (IsAbsolute(*path) && path->ends_with(tail) && *path != tail) {
      AddOnce(directories, path->substr(0, path->size() - tail.size()));
    }
  }
  return directories;
}

std::string PythonAbspath(std::string_view directory, std::string_view path) {
  std::string result = "/";
  for (const std::string& part : Split(IsAbsolute(path) ? Cat(path) : Join(directory, path), '/')) {
    if (part == "..") {
      result.resize(Dirname(result).size());
    } else if (!part.empty() && part != ".") {
      result = Join(result, part);
    }
  }
  return result;
}

}  // namespace dlmend

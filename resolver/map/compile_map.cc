// Run by the build: compile_map OUTPUT.cc FACTS FILE.toml... writes the definition of
// BuiltInDocuments, and the facts that shim/probe.cc describes.
#include <fstream>
#include <iostream>
#include <sstream>

#include "resolver/map/document.h"

namespace {

using dlmend::Node;

// The nodes that these keys lead to from `node`. An empty key stands for any, and for an element.
std::vector<const Node*> Select(const Node* node, std::string_view text,
                                std::initializer_list<std::string_view> keys) {
  std::vector<const Node*> found = {node};
  for (const std::string_view key : keys) {
    std::vector<const Node*> children;
    for (const Node* parent : found) {
      for (const Node* child = parent + 1; child != parent + parent->size; child += child->size) {
        if (key.empty() || text.substr(child->key, child->value - child->key) == key)
          children.push_back(child);
      }
    }
    found = std::move(children);
  }
  return found;
}

// Replaces each {token} and $VARIABLE with "*", except a leading variable, which the shim expands.
std::string MakeRootPattern(std::string_view root) {
  std::string pattern(root);
  for (size_t begin = 0; (begin = pattern.find_first_of("{$", 1)) != std::string::npos;) {
    const size_t end =
        pattern[begin] == '{' ? pattern.find('}', begin) + 1 : pattern.find('/', begin);
    pattern.replace(begin, end - begin, "*");
  }
  return pattern;
}

void WriteFacts(const Node* top, std::string_view text, std::ostream& out) {
  const auto value = [&](const Node* node) {
    return text.substr(node->value, node->end - node->value);
  };
  for (const Node* family : Select(top, text, {"family", ""})) {
    for (const Node* name : Select(family, text, {"libraries", ""}))
      out << 'c' << value(name) << '\0';
    for (const Node* file : Select(family, text, {"records", "", "file"}))
      out << 'f' << value(file) << '\0';
    // The shim looks beside the caller in any case, and such a root may be the system's own.
    if (Select(family, text, {"dirs"}).empty()) continue;
    for (const std::string_view key : {"roots", "prefixes"}) {
      for (const Node* root : Select(family, text, {key, ""}))
        out << 'r' << MakeRootPattern(value(root)) << '\0';
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  std::ostringstream out;
  std::ostringstream documents;
  out << "#include \"resolver/map/document.h\"\nnamespace dlmend {\n";
  std::ofstream facts(argv[2]);
  for (int i = 3; i < argc; ++i) {
    std::ostringstream source;
    source << std::ifstream(argv[i]).rdbuf();
    const dlmend::ParsedToml parsed = dlmend::ParseToml(source.str());
    if (parsed.nodes.empty()) {
      std::cerr << argv[i] << ":" << parsed.error_line << ": " << parsed.error << "\n";
      return 1;
    }
    WriteFacts(parsed.nodes.data(), parsed.text, facts);
    out << "constexpr Node kNodes" << i << "[] = {\n";
    for (const auto& [type, line, size, key, value, end] : parsed.nodes) {
      out << "{Node::Type(" << type << ")," << line << "," << size << "," << key << "," << value
          << "," << end << "},\n";
    }
    out << "};\n";
    documents << "{kNodes" << i << ", R\"toml(" << parsed.text << ")toml\"},\n";
  }
  out << "constexpr Document kDocuments[] = {\n" << documents.str() << "};\n";
  out << "std::span<const Document> BuiltInDocuments() { return kDocuments; }\n}\n";
  return (std::ofstream(argv[1]) << out.str()).flush() && (facts << '\0').flush() ? 0 : 1;
}

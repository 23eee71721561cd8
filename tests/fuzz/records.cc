#include "fuzz.h"
#include "resolver/base/paths.h"
#include "resolver/base/text.h"
#include "resolver/places/install_records.h"
#include "resolver/places/python_startup.h"

void Fuzz(std::string_view bytes) {
  const std::string text = dlmend::DecodeText(bytes);
  const std::string a = dlmend::FindRecordValue(text, "Install_Path");
  const std::string b = dlmend::FindRecordValue(text, "");
  dlmend::FindRecordValue(text, "cuda.version");
  dlmend::ParsePth(text);
  dlmend::ParseEditableFinder(text);
  // Versions get sorted, which needs a strict order.
  Require(a == b || dlmend::IsNewer(a, b) != dlmend::IsNewer(b, a));
  const std::string word = dlmend::ShellWord(a);
  Require(dlmend::Printable(word) == word);
}

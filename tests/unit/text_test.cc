#include "resolver/base/text.h"

#include "catch.h"
#include "resolver/base/lines.h"
#include "resolver/serve/request.h"
#include "sandbox.h"

namespace dlmend {
namespace {

TEST_CASE("other people's text stays text") {
  CHECK(Printable("库 a\n\x1b[0m\xff\xc2\x9b") == "库 a\\x0a\\x1b[0m\\xff\\xc2\\x9b");
  const Sandbox box;
  for (const std::string word :
       {"plain", "", "it's $HOME `id` \\", "库", "a\nb\x1b%s\xff", "-n ~"}) {
    CHECK(Printable(ShellWord(word)) == ShellWord(word));
    CHECK(box.Execute({"sh", "-c", "printf %s " + ShellWord(word)}, {}).out == word);
  }
}

TEST_CASE("text decodes the same wherever its pieces end") {
  const Sandbox box;
  for (const char* encoding : {"UTF-8", "UTF-16LE", "UTF-16BE"}) {
    for (const size_t near : {size_t{32760}, size_t{65526}}) {
      for (size_t size = near; size < near + 10; ++size) {
        const std::string filler(size, '.');
        const auto path = box.Write("text", Cat("\ufeff", filler, "\r\n\U0001F600\r"));
        const std::string bytes =
            box.Execute({"iconv", "-f", "UTF-8", "-t", encoding, path}, {}).out;
        std::string text;
        CHECK(ForEachPiece(box.Write("saved", bytes), [&](std::string_view piece) {
                text += piece;
                return true;
              }).ok());
        CHECK((text == filler + "\n\U0001F600\n"));
        CHECK((DecodeText(bytes) == text));
      }
    }
  }
}

TEST_CASE("a very long line comes in overlapping pieces") {
  const Sandbox box;
  for (const size_t at : {size_t{65530}, size_t{131070}}) {
    size_t found_in = 0;
    const auto path = box.Write(
        "log", "first\n" + std::string(at - 6, '.') + "the needle" + std::string(70000, '.'));
    CHECK(ForEachLine(path, 4096, [&](const Line& line) {
            if (line.text.contains("the needle")) found_in = line.number;
          }).ok());
    CHECK(found_in == 2);
  }
}

TEST_CASE("a request that is cut anywhere is refused") {
  using protocol::Tag;
  std::string message;
  protocol::Put(message, Tag::kVersion, protocol::kGreeting);
  protocol::Put(message, Tag::kName, "liba.so");
  protocol::Put(message, Tag::kEnd);
  CHECK(DecodeRequest(message)->request.name == "liba.so");
  for (size_t size = 0; size < message.size(); ++size)
    CHECK_FALSE(DecodeRequest(message.substr(0, size)).ok());
}

TEST_CASE("DLMEND_TIMEOUT") {
  CHECK(protocol::TimeoutMs("30") == 30000);
  CHECK(protocol::TimeoutMs("0.25") == 250);
  for (const char* bad : {"", "0", "-1", "1s", "1.2.3", "99999999999999999999999"})
    CHECK(protocol::TimeoutMs(bad) == 0);
}

}  // namespace
}  // namespace dlmend

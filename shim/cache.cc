// What the shim keeps in a process, so that nothing is asked or logged twice. At most it makes the
// shim step aside, so an entry that is stale or lost costs a repair, a plan or a message.
//
//   what                about                                      stale
//   kLoaded             a name and the place of the call           at once for three calls; then
//                                                                  after 10 ms
//   kMiss               a bare name and its caller's path          after a second
//   kFailedTries        a call, its error, the settings, and how   at once for three tries; then
//                       many objects were loaded                   after 1, 2 and at most 4 seconds
//   kOnlyClaimedNames   a caller's path and the settings           when the settings change
//   patterns            the settings                               the same
//   kLogged             a record                                   never
//   aliases             a bare name                                once its file is not loaded
//
// A failure to ask the resolver is no answer. It counts only as a try at a missing bare name, so
// that a program which probes in a sandbox is not slowed for good.
#include <fnmatch.h>

#include <algorithm>

#include "shim/shim.h"

namespace dlmend::shim {
namespace {

using protocol::Tag;

constexpr int64_t kSecondMs = 1000;
constexpr uint32_t kFreeTries = 3;

// Threads that race for an entry can only make its time wrong.
struct Entry {
  std::atomic<uint64_t> key;
  std::atomic<int64_t> stale_at_ms;
  std::atomic<uint32_t> times;
};
constexpr size_t kEntryCount = 4096;
constexpr size_t kProbes = 16;
Entry known_facts[kEntryCount];
std::atomic<bool> knows_anything;  // spares a healthy process the page faults

Registry aliases;
Registry patterns;  // fields, each value with a NUL at its end
constexpr size_t kMostSettings = 16;

uint64_t KeyOf(Fact fact, uint64_t subject) {
  return Hash(subject, static_cast<uint64_t>(fact)) | 1;
}

// The entry with this key; or else an unused one, or the one nearby that goes stale first.
Entry& EntryFor(uint64_t key) {
  Entry* stalest = nullptr;
  for (size_t probe = 0; probe < kProbes; ++probe) {
    Entry& entry = known_facts[((key >> 32) + probe) % kEntryCount];
    if (entry.key == key || entry.key == 0) return entry;
    if (stalest == nullptr || entry.stale_at_ms < stalest->stale_at_ms) stalest = &entry;
  }
  return *stalest;
}

int64_t StaleAt(Fact fact, uint32_t times) {
  switch (fact) {
    case Fact::kLoaded:
      return times < kFreeTries ? 0 : CoarseNowMs() + 10;
    case Fact::kMiss:
      return CoarseNowMs() + kSecondMs;
    case Fact::kFailedTries:
      if (times < kFreeTries) return 0;
      return CoarseNowMs() + (kSecondMs << std::min(times - kFreeTries, 2U));
    case Fact::kOnlyClaimedNames:
    case Fact::kLogged:
      break;
  }
  return INT64_MAX;
}

}  // namespace

bool Knows(Fact fact, uint64_t subject) {
  if (!knows_anything) return false;
  const uint64_t key = KeyOf(fact, subject);
  const Entry& entry = EntryFor(key);
  return entry.key == key && CoarseNowMs() < entry.stale_at_ms;
}

bool Remember(Fact fact, uint64_t subject) {
  knows_anything = true;
  const uint64_t key = KeyOf(fact, subject);
  Entry& entry = EntryFor(key);
  const bool is_new = entry.key.exchange(key) != key;
  if (is_new) entry.times = 0;
  entry.stale_at_ms = StaleAt(fact, ++entry.times);
  return is_new;
}

bool KnowsPatterns(uint64_t settings) { return !patterns.Find(BytesOf(settings)).empty(); }

void RememberPatterns(const protocol::Reply& reply, uint64_t settings) {
  if (KnowsPatterns(settings) || patterns.size() >= kMostSettings) return;
  HeapBuffer fields;
  for (const Tag tag : {Tag::kClaimed, Tag::kOptional}) {
    reply.ForEach(tag, [&](std::string_view pattern) {
      if (pattern.ends_with('\0')) protocol::Put(fields, tag, pattern);
    });
  }
  if (fields.ok() && fields.size() != 0) patterns.Add(BytesOf(settings), fields.view());
}

bool MatchesPattern(Tag tag, const char* name, uint64_t settings) {
  bool matches = false;
  protocol::Reply(patterns.Find(BytesOf(settings))).ForEach(tag, [&](std::string_view pattern) {
    matches = matches || fnmatch(pattern.data(), name, 0) == 0;
  });
  return matches;
}

void RememberAlias(std::string_view alias, std::string_view path) {
  if (aliases.Find(alias) != path) aliases.Add(alias, path);
}

const char* RealFileOf(std::string_view alias) { return aliases.Find(alias).data(); }

std::string_view Registry::Find(std::string_view key) const {
  for (const Node* node = head_.load(std::memory_order_acquire); node; node = node->next) {
    if (node->key == key) return node->value;
  }
  return {};
}

void Registry::Add(std::string_view key, std::string_view value) {
  char* memory = static_cast<char*>(std::malloc(sizeof(Node) + key.size() + value.size() + 1));
  if (memory == nullptr) return;
  char* own_key = memory + sizeof(Node);
  char* own_value = std::copy(key.begin(), key.end(), own_key);
  *std::copy(value.begin(), value.end(), own_value) = '\0';
  Node* node = new (memory) Node{head_.load(), {own_key, key.size()}, {own_value, value.size()}};
  while (!head_.compare_exchange_weak(node->next, node)) {
  }
  ++size_;
}

}  // namespace dlmend::shim

#include "core/grams.h"

#include <vector>

namespace orthogon {
namespace {

using std::size_t;
using std::uint32_t;
using std::uint64_t;

// Past so many characters of a text, only a long word gives runs. A script with no spaces has
// those.
constexpr size_t kSpelledCharacters = 256, kLongWord = 16;

enum class Role { kSpace, kSymbol, kLetter, kWord };

Role role_of(uint32_t c) {
  if (c < 0x80) {
    if (c - '0' < 10 || (c | 0x20) - 'a' < 26) return Role::kLetter;
    return c <= ' ' ? Role::kSpace : Role::kSymbol;
  }
  const auto within = [c](uint32_t low, uint32_t high) { return low <= c && c <= high; };
  if (within(0x200C, 0x200D)) return Role::kLetter;  // joiners, as in Persian
  // Latin-1's signs; Arabic and Indic stops; general punctuation and money; CJK punctuation.
  if (c < 0xC0 || c == 0x60C || c == 0x61B || c == 0x61F || c == 0x6D4 || within(0x964, 0x965) ||
      within(0x2000, 0x20CF) || within(0x3000, 0x303F)) {
    return Role::kSymbol;
  }
  // Pictures, kana, ideographs and emoji.
  if (within(0x2190, 0x2BFF) || within(0x2E80, 0x9FFF) || c >= 0x1F000) return Role::kWord;
  return Role::kLetter;
}

uint64_t mixed(uint64_t state, uint64_t value) {
  state = (state ^ value) * 0x9E3779B97F4A7C15;
  return state ^ (state >> 29);
}

class Grams {
 public:
  explicit Grams(std::int32_t* to) : to_(to), seen_(kGramBuckets / 64) {}

  size_t count() const { return count_; }

  // Returns the text's key.
  uint64_t add_text(const uint32_t* text, size_t length) {
    const size_t first = count_;
    uint64_t key = 0, previous = 0;
    for (size_t at = 0; at < length;) {
      const size_t begin = at;
      const Role role = role_of(text[at]);
      uint64_t word = mixed(kWordSeed, text[at++]);
      if (role == Role::kSpace) continue;
      while (role == Role::kLetter && at < length && role_of(text[at]) == Role::kLetter) {
        word = mixed(word, text[at++]);
      }
      add(word, true);
      key = mixed(key + 1, word);
      if (role == Role::kSymbol) continue;
      if (previous) add(mixed(previous * 3, word), true);
      previous = word;
      const bool is_spelled = begin < kSpelledCharacters || at - begin >= kLongWord;
      if (role == Role::kLetter && is_spelled) add_runs(text + begin, at - begin);
    }
    for (size_t i = first; i < count_; ++i) seen_[size_t(to_[i]) / 64] = 0;
    return key;
  }

 private:
  static constexpr uint64_t kWordSeed = 0x243F6A8885A308D3, kRunSeed = 0x13198A2E03707344;

  // Of three and four characters, with a space at each end of the word. A run with a digit is left
  // out, since the digits of a serial number would give away the order of the rows.
  void add_runs(const uint32_t* word, size_t length) {
    const auto padded = [&](size_t i) { return i - 1 < length ? word[i - 1] : uint32_t{' '}; };
    const auto is_digit = [&](size_t i) { return padded(i) - '0' < 10; };
    for (size_t i = 0; i < length; ++i) {
      if (is_digit(i) || is_digit(i + 1) || is_digit(i + 2)) continue;
      const uint64_t two = padded(i) | uint64_t{padded(i + 1)} << 32;
      const uint64_t three = mixed(mixed(kRunSeed, two), padded(i + 2));
      add(three, false);
      if (i + 1 < length && !is_digit(i + 3)) add(mixed(three, padded(i + 3)), false);
    }
  }

  void add(uint64_t hash, bool is_word) {
    const size_t bucket = size_t(hash >> 40) % (kGramBuckets / 2) * 2 + is_word;
    const uint64_t bit = uint64_t{1} << bucket % 64;
    to_[count_] = std::int32_t(bucket);
    count_ += !(seen_[bucket / 64] & bit);
    seen_[bucket / 64] |= bit;
  }

  std::int32_t* to_;
  std::vector<uint64_t> seen_;  // a bit for each bucket that the present text has
  size_t count_ = 0;
};

}  // namespace

void hash_grams(const uint32_t* characters, const std::int64_t* starts, size_t n_texts,
                std::int32_t* grams, std::int64_t* ends, uint64_t* keys) {
  Grams found(grams);
  ends[0] = 0;
  for (size_t i = 0; i < n_texts; ++i) {
    keys[i] = found.add_text(characters + starts[i], size_t(starts[i + 1] - starts[i]));
    ends[i + 1] = std::int64_t(found.count());
  }
}

}  // namespace orthogon

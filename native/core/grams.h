// The hashed words, pairs of words and runs of characters in a text. Models store these hashes, so
// the rules belong to the file format.
#pragma once

#include <cstddef>
#include <cstdint>

namespace orthogon {

// A hash is below this. It is odd for a word, a pair of words or a symbol, and even for a run.
constexpr std::size_t kGramBuckets = std::size_t{1} << 20;

// A text has at most so many hashes for each of its characters.
constexpr std::size_t kGramsForACharacter = 4;

// Text i is the code points [starts[i], starts[i + 1]). Its distinct hashes go to
// [ends[i], ends[i + 1]) of `grams`, and a hash of all its words in their order to `keys`.
void hash_grams(const std::uint32_t* characters, const std::int64_t* starts, std::size_t n_texts,
                std::int32_t* grams, std::int64_t* ends, std::uint64_t* keys);

}  // namespace orthogon

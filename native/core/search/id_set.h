// A set of ids, to test a whole index against.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace orthogon {

constexpr std::int64_t kNoId = -1;

// The high bits are the best mixed.
inline std::uint64_t hash_of(std::int64_t id) {
  constexpr std::uint64_t kGolden = 0x9e3779b97f4a7c15;
  const std::uint64_t spread = std::uint64_t(id) * kGolden;
  return (spread ^ spread >> 32) * kGolden;
}

class IdSet {
 public:
  IdSet(const std::int64_t* ids, std::size_t count) {
    while (std::size_t{1} << (64 - shift_) < 3 * count) --shift_;
    slots_.assign(std::size_t{1} << (64 - shift_), kNoId);
    for (std::size_t i = 0; i < count; ++i) slots_[slot_of(ids[i])] = ids[i];
  }

  bool contains(std::int64_t id) const { return slots_[slot_of(id)] != kNoId; }

 private:
  std::size_t slot_of(std::int64_t id) const {
    std::size_t slot = hash_of(id) >> shift_;
    while (slots_[slot] != id && slots_[slot] != kNoId) slot = (slot + 1) & (slots_.size() - 1);
    return slot;
  }

  unsigned shift_ = 52;
  std::vector<std::int64_t> slots_;
};

}  // namespace orthogon

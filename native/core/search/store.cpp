#include "core/search/store.h"

#include <algorithm>

#include "core/require.h"
#include "core/search/id_set.h"

namespace orthogon {
namespace {

constexpr std::uint32_t kUnused = 0, kVacated = 1;
constexpr unsigned kMarkBits = 12;
constexpr std::uint32_t kMarkMask = (1u << kMarkBits) - 1;

// Finding one id costs about as much as passing over so many rows.
constexpr size_t kRowsPerLookup = 32;

std::uint32_t mark_of(std::int64_t id) { return std::uint32_t(hash_of(id) >> 20) & kMarkMask; }

std::uint32_t entry_of(std::int64_t id, size_t list) {
  return std::uint32_t(list + 1) << kMarkBits | mark_of(id);
}

}  // namespace

size_t Store::append(const std::shared_ptr<const Layout>& layout, const std::int32_t* lists,
                     const std::uint32_t* rows, const std::int64_t* ids, size_t count) {
  require(size_ + count <= kMostRows, "An index holds at most 2^31 vectors. Use several.");
  std::vector<std::uint32_t> numbers(lists, lists + count);
  std::sort(numbers.begin(), numbers.end());
  require(!count || numbers.back() < kMostLists, "there is no such list");
  if (5 * (used_slots_ + count) >= 4 * slots_.size()) rebuild_table(size_ + count);
  for (auto first = numbers.begin(); first != numbers.end();) {
    const auto last = std::upper_bound(first, numbers.end(), *first);
    lists_.grow(*first + 1);
    lists_.edit(*first).reserve(layout, size_t(last - first));
    first = last;
  }
  for (size_t i = 0; i < count; ++i) {
    if (!insert(ids[i], size_t(lists[i]))) return i;
    lists_.edit(size_t(lists[i])).append(rows + i * layout->words, ids[i]);
    ++size_;
  }
  return count;
}

size_t Store::remove(const std::int64_t* ids, size_t count) {
  index_ids();
  const size_t before = size_;
  for (size_t i = 0; i < count; ++i) {
    const auto [slot, place] = look_up(ids[i]);
    if (!place) continue;
    slots_.edit(slot) = kVacated;
    lists_.edit(list_of(*place)).remove(row_of(*place));
    --size_;
  }
  return before - size_;
}

void Store::clear(size_t number) {
  index_ids();
  const List& own = list(number);
  if (!own.size()) return;
  for (size_t row = 0; row < own.size(); ++row) {
    const std::int64_t id = own.ids()[row];
    size_t slot = first_slot(id);
    while (slots_[slot] != entry_of(id, number) && slots_[slot] != kUnused) slot = next_slot(slot);
    if (slots_[slot] != kUnused) slots_.edit(slot) = kVacated;
  }
  size_ -= own.size();
  lists_.edit(number) = List();
}

void Store::adopt(size_t number, List stored) {
  require(number < kMostLists && !list(number).size(), "a list is stored twice");
  require(size_ + stored.size() <= kMostRows, "there are too many rows");
  lists_.grow(number + 1);
  size_ += stored.size();
  lists_.edit(number) = std::move(stored);
  slots_ = {};
}

void Store::index_ids() {
  if (!slots_.size()) rebuild_table(size_);
}

std::optional<Place> Store::find(std::int64_t id) const { return look_up(id).place; }

std::vector<Place> Store::find_all(const std::int64_t* ids, size_t count) const {
  std::vector<Place> places;
  if (count * kRowsPerLookup < size_) {
    for (size_t i = 0; i < count; ++i) {
      if (const auto place = find(ids[i])) places.push_back(*place);
    }
    std::sort(places.begin(), places.end());
    places.erase(std::unique(places.begin(), places.end()), places.end());
    return places;
  }
  const IdSet wanted(ids, count);
  for (size_t number = 0; number < lists_.size(); ++number) {
    const List& own = lists_[number];
    for (size_t row = 0; row < own.size(); ++row) {
      if (wanted.contains(own.ids()[row])) places.push_back(place_of(number, row));
    }
  }
  return places;
}

size_t Store::first_slot(std::int64_t id) const {
  return (hash_of(id) >> 32) * slots_.size() >> 32;
}

// Two ids of one list that have the same mark may use each other's slots.
Store::Lookup Store::look_up(std::int64_t id) const {
  const std::uint32_t mark = mark_of(id);
  std::optional<size_t> vacated;
  for (size_t slot = first_slot(id);; slot = next_slot(slot)) {
    const std::uint32_t entry = slots_[slot];
    if (entry == kUnused) return {vacated.value_or(slot), std::nullopt};
    if (entry == kVacated) {
      vacated = vacated.value_or(slot);
    } else if ((entry & kMarkMask) == mark) {
      const size_t number = (entry >> kMarkBits) - 1;
      const size_t row = list(number).find(id);
      if (row < list(number).size()) return {slot, place_of(number, row)};
    }
  }
}

bool Store::insert(std::int64_t id, size_t list) {
  const auto [slot, place] = look_up(id);
  if (place) return false;
  used_slots_ += slots_[slot] == kUnused;
  slots_.edit(slot) = entry_of(id, list);
  return true;
}

void Store::rebuild_table(size_t room) {
  slots_ = {};
  used_slots_ = 0;
  try {
    slots_.grow(std::max<size_t>(2 * room, 1));
    for (size_t number = 0; number < lists_.size(); ++number) {
      const List& own = lists_[number];
      for (size_t row = 0; row < own.size(); ++row) {
        const std::int64_t id = own.ids()[row];
        require(id != kNoId, "The index has the id -1, so its file is damaged. Restore it.");
        if (insert(id, number)) continue;
        // Another id of this list may have the same mark, and have been taken for this one.
        require(find(id) == place_of(number, row),
                "The index has an id twice, so its file is damaged. Restore it.");
        size_t slot = look_up(id).slot;
        while (slots_[slot] != kUnused) slot = next_slot(slot);
        slots_.edit(slot) = entry_of(id, number);
        ++used_slots_;
      }
    }
  } catch (...) {
    slots_ = {};
    throw;
  }
}

}  // namespace orthogon

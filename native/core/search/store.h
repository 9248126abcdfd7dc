// An index's lists, and a table of the list that each id is in.
//
// A copy is cheap, and no change to it shows in the original. So a writer changes a copy and then
// publishes it, and readers take no lock. After a change that throws, the copy must be discarded.
#pragma once

#include <optional>

#include "core/search/list.h"
#include "core/search/paged.h"

namespace orthogon {

// A row's list is in the high half, and its place in the list in the low half.
using Place = std::uint64_t;

constexpr Place place_of(size_t list, size_t row) { return Place(list) << 32 | row; }
constexpr size_t list_of(Place place) { return size_t(place >> 32); }
constexpr size_t row_of(Place place) { return size_t(place & 0xffffffff); }

constexpr size_t kMostLists = (size_t{1} << 20) - 1, kMostRows = size_t{1} << 31;

class Store {
 public:
  size_t size() const { return size_; }
  // A list that was never used is empty.
  const List& list(size_t number) const { return number < lists_.size() ? lists_[number] : kEmpty; }

  // Returns the first row whose id is taken, or `count`.
  size_t append(const std::shared_ptr<const Layout>& layout, const std::int32_t* lists,
                const std::uint32_t* rows, const std::int64_t* ids, size_t count);
  // Returns how many of the ids it had.
  size_t remove(const std::int64_t* ids, size_t count);
  void clear(size_t number);
  // Takes a stored list without reading it, and so leaves the table to `index_ids`.
  void adopt(size_t number, List list);

  // Builds the table if it is lacking. The two functions below need it.
  void index_ids();
  std::optional<Place> find(std::int64_t id) const;
  // Sorted, and each once.
  std::vector<Place> find_all(const std::int64_t* ids, size_t count) const;

 private:
  struct Lookup {
    size_t slot;  // the id's, or else a free one for it
    std::optional<Place> place;
  };

  Lookup look_up(std::int64_t id) const;
  size_t first_slot(std::int64_t id) const;
  size_t next_slot(size_t slot) const { return slot + 1 < slots_.size() ? slot + 1 : 0; }
  bool insert(std::int64_t id, size_t list);
  void rebuild_table(size_t room);

  inline static const List kEmpty;

  Paged<List, 64> lists_;
  // Open addressing. A slot has a list's number and a few bits of the id's hash, and the list
  // itself says whether it has the id. So a row can move within its list, and takes 5 to 8 bytes
  // here.
  Paged<std::uint32_t, 4096> slots_;
  size_t used_slots_ = 0;
  size_t size_ = 0;
};

}  // namespace orthogon

// The rows of one list, and their ids.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "core/buffer.h"

namespace orthogon {

// A row is `words` words. Those that `head` names lie in blocks, as words × `block_rows`, for a
// pass over all the rows. The others, the tail, lie together, for a visit to one row.
struct Layout {
  Layout(size_t words, const std::vector<std::uint32_t>& head, size_t block_rows);

  size_t head_bytes(size_t rows) const { return 4 * head.size() * round_up(rows, block_rows); }
  size_t tail_bytes(size_t rows) const { return round_up(4 * tail.size() * rows, 8); }
  // Of the head, the tail and the ids, in that order and in whole cache lines.
  size_t bytes(size_t rows) const;

  bool operator==(const Layout& other) const;

  size_t words, block_rows;
  std::vector<std::uint32_t> head, tail;
};

// Copies of a list share their memory. Rows are appended past the end of every copy, and any other
// change is made in memory of the list's own.
class List {
 public:
  using Owner = std::shared_ptr<const void>;

  List() = default;
  // Rows that `write_to` wrote. They are never changed.
  List(std::shared_ptr<const Layout> layout, size_t size, const char* bytes, Owner owner);

  size_t size() const { return size_; }
  const Layout& layout() const { return *layout_; }
  const std::uint32_t* head() const { return head_; }
  const std::uint32_t* tail(size_t row) const { return tail_ + row * layout_->tail.size(); }
  const std::int64_t* ids() const { return ids_; }

  // The word at a place in the layout's head.
  std::uint32_t head_word(size_t row, size_t place) const {
    return head_[head_place(row) + place * layout_->block_rows];
  }

  // The row of an id, or the size.
  size_t find(std::int64_t id) const;

  // Word w of the row goes to `to`[w · stride].
  void read(size_t row, std::uint32_t* to, size_t stride) const {
    const std::uint32_t* from = head_ + head_place(row);
    const size_t block_rows = layout_->block_rows;
    for (const size_t w : layout_->head) {
      to[w * stride] = *from;
      from += block_rows;
    }
    from = tail(row);
    for (const size_t w : layout_->tail) to[w * stride] = *from++;
  }

  // Makes room for `count` more rows.
  void reserve(const std::shared_ptr<const Layout>& layout, size_t count);
  void append(const std::uint32_t* row, std::int64_t id);
  // The last row takes its place.
  void remove(size_t row);

  // layout().bytes(size()) bytes, with no trace of a removed row.
  void write_to(char* bytes) const;

 private:
  size_t head_place(size_t row) const {
    const size_t lane = row & (layout_->block_rows - 1);
    return (row - lane) * layout_->head.size() + lane;
  }

  void point_at(char* bytes, size_t capacity);
  void copy_rows(const List& from);
  void move_to(size_t capacity);

  std::shared_ptr<const Layout> layout_;
  Owner owner_;
  std::uint32_t* head_ = nullptr;
  std::uint32_t* tail_ = nullptr;
  std::int64_t* ids_ = nullptr;
  size_t size_ = 0;
  size_t capacity_ = 0;  // zero if the memory is borrowed
};

}  // namespace orthogon

#include "core/search/list.h"

#include <algorithm>
#include <cstring>

#include "core/require.h"
#include "core/search/views.h"

namespace orthogon {
namespace {

// A list that must grow gets one spare row for so many. Fewer would take more copying.
constexpr size_t kRowsPerSpare = 8;

// A search may be loading the same vector, for the rows beside these. It ignores these lanes.
__attribute__((no_sanitize("thread"))) void fill_lanes(std::uint32_t* lanes, size_t count,
                                                       std::uint32_t word) {
  for (size_t lane = 0; lane < count; ++lane) lanes[lane] = word;
}

}  // namespace

Layout::Layout(size_t words, const std::vector<std::uint32_t>& head, size_t block_rows)
    : words(words), block_rows(block_rows), head(head) {
  require(words > 0 && words <= size_t{1} << 22, "a row has the wrong size");
  require(block_rows == kSieveRows || block_rows == kBlockRows, "a block has the wrong size");
  std::vector<bool> in_head(words);
  for (const size_t w : head) {
    require(w < words && !in_head[w], "a head has the wrong words");
    in_head[w] = true;
  }
  for (size_t w = 0; w < words; ++w) {
    if (!in_head[w]) tail.push_back(std::uint32_t(w));
  }
}

size_t Layout::bytes(size_t rows) const {
  return round_up(head_bytes(rows) + tail_bytes(rows) + 8 * rows, kLineBytes);
}

bool Layout::operator==(const Layout& other) const {
  return words == other.words && block_rows == other.block_rows && head == other.head;
}

List::List(std::shared_ptr<const Layout> layout, size_t size, const char* bytes, Owner owner)
    : layout_(std::move(layout)), owner_(std::move(owner)), size_(size) {
  point_at(const_cast<char*>(bytes), size);
}

size_t List::find(std::int64_t id) const {
  return size_t(std::find(ids_, ids_ + size_, id) - ids_);
}

void List::reserve(const std::shared_ptr<const Layout>& layout, size_t count) {
  if (!size_) *this = List();
  if (!layout_) layout_ = layout;
  require(layout_ == layout || *layout_ == *layout, "a list has another layout");
  if (size_ + count > capacity_) move_to(size_ + std::max(count, size_ / kRowsPerSpare));
}

void List::append(const std::uint32_t* row, std::int64_t id) {
  const size_t block_rows = layout_->block_rows;
  std::uint32_t* to = head_ + head_place(size_);
  // The rest of a new block repeats its first row, so that the sieve meets no other anchor there.
  const size_t copies = size_ % block_rows ? 1 : block_rows;
  for (const size_t w : layout_->head) {
    fill_lanes(to, copies, row[w]);
    to += block_rows;
  }
  to = tail_ + size_ * layout_->tail.size();
  for (const size_t w : layout_->tail) *to++ = row[w];
  ids_[size_++] = id;
}

void List::remove(size_t row) {
  if (size_ == 1) {
    *this = List();
    return;
  }
  const bool is_sparse = capacity_ > 2 * size_ + kBlockRows;
  if (!capacity_ || owner_.use_count() > 1 || is_sparse) move_to(size_);
  const size_t last = --size_;
  const size_t block_rows = layout_->block_rows;
  for (size_t w = 0; w < layout_->head.size() * block_rows; w += block_rows) {
    head_[head_place(row) + w] = head_[head_place(last) + w];
  }
  std::memmove(tail_ + row * layout_->tail.size(), tail(last), 4 * layout_->tail.size());
  ids_[row] = ids_[last];
}

void List::write_to(char* bytes) const {
  std::memset(bytes, 0, layout_->bytes(size_));
  List copy(layout_, size_, bytes, nullptr);
  copy.copy_rows(*this);
  const size_t block_rows = layout_->block_rows;
  for (size_t row = size_; row % block_rows; ++row) {
    for (size_t w = 0; w < layout_->head.size() * block_rows; w += block_rows) {
      copy.head_[head_place(row) + w] = head_[head_place(size_ - 1) + w];
    }
  }
}

void List::point_at(char* bytes, size_t capacity) {
  head_ = reinterpret_cast<std::uint32_t*>(bytes);
  bytes += layout_->head_bytes(capacity);
  tail_ = reinterpret_cast<std::uint32_t*>(bytes);
  ids_ = reinterpret_cast<std::int64_t*>(bytes + layout_->tail_bytes(capacity));
}

void List::copy_rows(const List& from) {
  std::copy_n(from.head_, layout_->head_bytes(size_) / 4, head_);
  std::copy_n(from.tail_, size_ * layout_->tail.size(), tail_);
  std::copy_n(from.ids_, size_, ids_);
}

void List::move_to(size_t capacity) {
  capacity = round_up(capacity, layout_->head.empty() ? 1 : layout_->block_rows);
  const auto memory = std::make_shared<Buffer<char>>(layout_->bytes(capacity));
  const List before = *this;
  owner_ = memory;
  capacity_ = capacity;
  point_at(memory->data(), capacity);
  copy_rows(before);
}

}  // namespace orthogon

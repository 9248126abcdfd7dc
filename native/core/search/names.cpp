#include "core/search/names.h"

#include <algorithm>
#include <functional>

#include "core/require.h"
#include "core/search/id_set.h"

namespace orthogon {
namespace {

using std::size_t;

constexpr char kDamaged[] = "The index's ids do not match its rows, so its file is damaged.";

template <class T>
void make_room(std::vector<T>& values, size_t count) {
  if (values.size() + count > values.capacity()) values.reserve(values.size() * 3 / 2 + count);
}

}  // namespace

Names::Names(const Arrays& arrays, std::shared_ptr<const void> owner)
    : arrays_(arrays), owner_(std::move(owner)) {}

std::string_view Names::name_of(std::int64_t key) const {
  const std::int64_t* keys = arrays_.keys;
  if (size_t(key) < size() && keys[key] == key) return name_at(size_t(key));
  const size_t position = size_t(std::lower_bound(keys, keys + size(), key) - keys);
  require(position < size() && keys[position] == key, kDamaged);
  return name_at(position);
}

std::int64_t Names::key_of(std::string_view name, bool add) {
  if (3 * size() >= 2 * slots_.size()) rebuild_table();
  std::uint32_t& entry = slots_[slot_of(name)];
  if (!entry) {
    if (!add) return kNoId;
    append(name);
    entry = std::uint32_t(size());
  }
  return arrays_.keys[entry - 1];
}

std::string_view Names::name_at(size_t position) const {
  const auto begin = size_t(position ? arrays_.ends[position - 1] : 0);
  const auto end = size_t(arrays_.ends[position]);
  require(begin <= end && end <= arrays_.bytes, kDamaged);
  return {arrays_.text + begin, end - begin};
}

size_t Names::slot_of(std::string_view name) const {
  const size_t mask = slots_.size() - 1;
  size_t slot = std::hash<std::string_view>()(name) & mask;
  while (slots_[slot] && name_at(slots_[slot] - 1) != name) slot = (slot + 1) & mask;
  return slot;
}

void Names::rebuild_table() {
  size_t count = 64;
  while (2 * count <= 3 * size()) count *= 2;
  std::vector<std::uint32_t> slots(count);
  for (size_t position = 0; position < size(); ++position) {
    size_t slot = std::hash<std::string_view>()(name_at(position)) & (count - 1);
    while (slots[slot]) slot = (slot + 1) & (count - 1);
    slots[slot] = std::uint32_t(position + 1);
  }
  slots_ = std::move(slots);
}

void Names::append(std::string_view name) {
  const std::int64_t last = size() ? arrays_.keys[size() - 1] : -1;
  require(size() < 0xffffffff && last >= -1 && last < INT64_MAX, "There are too many ids.");
  if (owner_) {
    keys_.assign(arrays_.keys, arrays_.keys + size());
    ends_.assign(arrays_.ends, arrays_.ends + size());
    text_.assign(arrays_.text, arrays_.text + arrays_.bytes);
  }
  // The views follow each move at once, since the next may fail.
  const auto follow = [&] {
    arrays_ = {keys_.data(), ends_.data(), text_.data(), keys_.size(), text_.size()};
  };
  follow();
  owner_ = nullptr;
  make_room(keys_, 1);
  follow();
  make_room(ends_, 1);
  follow();
  make_room(text_, name.size());
  text_.insert(text_.end(), name.begin(), name.end());
  keys_.push_back(last + 1);
  ends_.push_back(std::int64_t(text_.size()));
  follow();
}

}  // namespace orthogon

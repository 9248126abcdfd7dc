// Ids that are strings, each with the integer key that its row has in the store.
//
// Names are only ever added, so all versions of an index can share them. Nothing here is safe on
// two threads at once: the binding keeps the GIL.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

namespace orthogon {

class Names {
 public:
  // `keys` rise, and a name's UTF-8 runs up to its end from the end before it.
  struct Arrays {
    const std::int64_t* keys;
    const std::int64_t* ends;
    const char* text;
    std::size_t count, bytes;
  };

  // The arrays are read only where they are needed, and are copied before the first addition.
  Names(const Arrays& arrays, std::shared_ptr<const void> owner);
  Names(const Names&) = delete;

  std::size_t size() const { return arrays_.count; }
  std::string_view name_of(std::int64_t key) const;
  // Gives −1 for a name that is lacking, unless it is to be added.
  std::int64_t key_of(std::string_view name, bool add);

 private:
  std::string_view name_at(std::size_t position) const;
  std::size_t slot_of(std::string_view name) const;
  void rebuild_table();
  void append(std::string_view name);

  Arrays arrays_;
  std::shared_ptr<const void> owner_;
  std::vector<std::int64_t> keys_, ends_;
  std::vector<char> text_;
  std::vector<std::uint32_t> slots_;  // 1 + a position, by open addressing
};

}  // namespace orthogon

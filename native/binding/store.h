// Python bindings of an index's rows and ids. The caller allocates every array.
#pragma once

#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "binding/fourier.h"
#include "core/search/id_set.h"
#include "core/search/names.h"
#include "core/search/store.h"

namespace orthogon {

using Ids = Array1<std::int64_t>;
using ListNumbers = Array1<std::int32_t>;
using SharedLayout = std::shared_ptr<const Layout>;

inline size_t append_rows(Store& store, const SharedLayout& layout, ListNumbers lists,
                          Packed<const std::uint32_t, 2> rows, Ids ids) {
  const size_t count = ids.size();
  const std::int32_t* numbers = sized(lists, count);
  const std::uint32_t* words = shaped(rows, count, layout->words);
  const Released released;
  return store.append(layout, numbers, words, ids.data(), count);
}

inline size_t remove_rows(Store& store, Ids ids) {
  const Released released;
  return store.remove(ids.data(), ids.size());
}

inline void count_rows(const Store& store, ListNumbers lists, Packed<std::int64_t, 1> sizes) {
  std::transform(lists.data(), lists.data() + lists.size(), sized(sizes, lists.size()),
                 [&](std::int32_t number) { return store.list(size_t(number)).size(); });
}

// The table is built while the GIL is held, since other threads may be reading this store.
inline void locate_rows(Store& store, Ids ids, Packed<std::int64_t, 1> places) {
  store.index_ids();
  std::transform(ids.data(), ids.data() + ids.size(), sized(places, ids.size()),
                 [&](std::int64_t id) { return std::int64_t(store.find(id).value_or(kNoId)); });
}

inline void read_rows(const Store& store, Ids places, Packed<std::uint32_t, 2> rows,
                      Packed<std::int64_t, 1> ids) {
  const size_t words = rows.shape(1);
  std::uint32_t* to = shaped(rows, places.size(), words);
  std::int64_t* own_ids = sized(ids, places.size());
  const Released released;
  for (size_t i = 0; i < places.size(); ++i) {
    const List& list = store.list(list_of(Place(places(i))));
    const size_t row = row_of(Place(places(i)));
    require(row < list.size() && list.layout().words == words, "there is no such row");
    list.read(row, to + i * words, 1);
    own_ids[i] = list.ids()[row];
  }
}

inline void read_ids(const Store& store, ListNumbers lists, Packed<std::int64_t, 1> ids) {
  size_t count = 0;
  for (size_t i = 0; i < lists.size(); ++i) {
    const List& list = store.list(size_t(lists(i)));
    require(count + list.size() <= ids.size(), "an array has the wrong shape");
    std::copy_n(list.ids(), list.size(), ids.data() + count);
    count += list.size();
  }
}

inline void require_aligned(const void* bytes) {
  require(reinterpret_cast<std::uintptr_t>(bytes) % 8 == 0, "an array is not aligned");
}

inline void write_list(const Store& store, size_t number, Packed<std::uint8_t, 1> bytes) {
  const List& list = store.list(number);
  std::uint8_t* to = sized(bytes, list.size() ? list.layout().bytes(list.size()) : 0);
  if (!list.size()) return;
  require_aligned(to);
  list.write_to(reinterpret_cast<char*>(to));
}

// `bytes` has the lists one after another, as `write_list` gave them.
inline void adopt_lists(Store& store, const SharedLayout& layout, ListNumbers lists, Ids sizes,
                        Array1<std::uint8_t> bytes) {
  const std::int64_t* counts = sized(sizes, lists.size());
  if (bytes.size()) require_aligned(bytes.data());
  const auto owner = std::make_shared<Array1<std::uint8_t>>(bytes);
  size_t start = 0;
  for (size_t i = 0; i < lists.size(); ++i) {
    const auto count = size_t(counts[i]);
    require(count <= kMostRows && layout->bytes(count) <= bytes.size() - start,
            "the lists do not match their sizes");
    const char* own = reinterpret_cast<const char*>(bytes.data()) + start;
    if (count) store.adopt(size_t(lists(i)), List(layout, count, own, owner));
    start += layout->bytes(count);
  }
  require(start == bytes.size(), "the lists do not match their sizes");
}

inline void make_names(Names* self, Ids keys, Ids ends, Array1<std::uint8_t> text) {
  const Names::Arrays arrays{keys.data(), sized(ends, keys.size()),
                             reinterpret_cast<const char*>(text.data()), keys.size(), text.size()};
  require_aligned(arrays.keys);
  require_aligned(arrays.ends);
  require(text.size() == size_t(keys.size() ? ends(keys.size() - 1) : 0), "the ids are cut short");
  new (self)
      Names(arrays, std::make_shared<std::tuple<Ids, Ids, decltype(text)>>(keys, ends, text));
}

inline void find_keys(Names& names, nb::list strings, bool add, Packed<std::int64_t, 1> keys) {
  std::int64_t* to = sized(keys, strings.size());
  for (size_t i = 0; i < keys.size(); ++i) {
    Py_ssize_t size;
    const nb::object string = strings[i];
    const char* text = PyUnicode_AsUTF8AndSize(string.ptr(), &size);
    if (!text) throw nb::python_error();
    to[i] = names.key_of({text, size_t(size)}, add);
  }
}

inline nb::list spell_keys(const Names& names, Ids keys) {
  nb::list strings;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (keys(i) == kNoId) {
      strings.append(nb::none());
      continue;
    }
    const std::string_view name = names.name_of(keys(i));
    PyObject* string = PyUnicode_FromStringAndSize(name.data(), Py_ssize_t(name.size()));
    if (!string) throw nb::python_error();
    strings.append(nb::steal(string));
  }
  return strings;
}

inline void measure_names(const Names& names, Ids keys, Packed<std::int64_t, 1> sizes) {
  std::transform(keys.data(), keys.data() + keys.size(), sized(sizes, keys.size()),
                 [&](std::int64_t key) { return names.name_of(key).size(); });
}

inline nb::bytes join_names(const Names& names, Ids keys) {
  std::string text;
  for (size_t i = 0; i < keys.size(); ++i) text += names.name_of(keys(i));
  return nb::bytes(text.data(), text.size());
}

inline void bind_store(nb::module_ module) {
  const auto in = [](const char* name) { return nb::arg(name).noconvert(); };
  nb::class_<Layout>(module, "Layout")
      .def(nb::init<size_t, const std::vector<std::uint32_t>&, size_t>())
      .def_ro("words", &Layout::words)
      .def("bytes", &Layout::bytes);
  nb::class_<Store>(module, "Store")
      .def(nb::init<>())
      .def("copy", [](const Store& store) { return store; })
      .def("__len__", &Store::size)
      .def("append", append_rows, in("layout"), in("lists"), in("rows"), in("ids"))
      .def("remove", remove_rows, in("ids"))
      .def("clear", &Store::clear)
      .def("count", count_rows, in("lists"), in("sizes"))
      .def("index_ids", &Store::index_ids)
      .def("locate", locate_rows, in("ids"), in("places"))
      .def("read", read_rows, in("places"), in("rows"), in("ids"))
      .def("read_ids", read_ids, in("lists"), in("ids"))
      .def("write", write_list, nb::arg("list"), in("bytes"))
      .def("adopt", adopt_lists, in("layout"), in("lists"), in("sizes"), in("bytes"));
  nb::class_<Names>(module, "Names")
      .def("__init__", make_names, in("keys"), in("ends"), in("text"))
      .def("__len__", &Names::size)
      .def("find", find_keys, in("strings"), in("add"), in("keys"))
      .def("spell", spell_keys, in("keys"))
      .def("measure", measure_names, in("keys"), in("sizes"))
      .def("join", join_names, in("keys"));
}

}  // namespace orthogon

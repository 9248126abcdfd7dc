// Python bindings of vector search. The caller allocates every output.
#pragma once

#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <cmath>

#include "binding/fourier.h"
#include "core/id_set.h"
#include "core/search.h"

namespace orthogon {

using Blocks = Packed<const std::uint32_t, 3>;

inline const std::uint32_t* checked_blocks(const TrellisCode& code, const Blocks& blocks,
                                           size_t rows) {
  require(blocks.shape(0) * kBlockRows >= rows && blocks.shape(1) == code.view().words &&
              blocks.shape(2) == kBlockRows,
          "the blocks have the wrong shape");
  return blocks.data();
}

inline void make_code(TrellisCode* self,
                      const std::vector<std::tuple<size_t, std::vector<float>, float>>& groups,
                      Metric metric, unsigned scale_bits, unsigned correction_bits) {
  std::vector<TrellisCode::Group> named;
  for (const auto& [count, levels, weight] : groups) named.push_back({count, levels, weight});
  new (self) TrellisCode(named, metric, scale_bits, correction_bits);
}

inline void encode_rows(const TrellisCode& code, Packed<float, 2> rows, Bytes codes) {
  const size_t count = rows.shape(0);
  float* values = shaped(rows, count, code.view().coordinates);
  std::uint8_t* out = shaped(codes, count, code.view().bytes);
  const Released released;
  code.encode(values, count, out);
}

inline void decode_rows(const TrellisCode& code, Blocks blocks, Packed<float, 2> rows) {
  const std::uint32_t* words = checked_blocks(code, blocks, rows.shape(0));
  float* out = shaped(rows, rows.shape(0), code.view().coordinates);
  const Released released;
  code.decode(words, rows.shape(0), out);
}

inline void search_rows(const TrellisCode& code, const std::vector<Blocks>& blocks, size_t n_rows,
                        std::optional<Array1<bool>> allowed, Floats2 queries, Floats1 weights,
                        Packed<double, 2> keys, Packed<std::int64_t, 2> rows) {
  const size_t count = queries.shape(0), k = keys.shape(1);
  require(k > 0 && n_rows <= blocks.size() * kSegmentRows, "there are too few segments or results");
  Segments segments{{}, n_rows, allowed ? sized(*allowed, n_rows) : nullptr};
  for (size_t first = 0; first < n_rows; first += kSegmentRows) {
    segments.blocks.push_back(
        checked_blocks(code, blocks[first / kSegmentRows], std::min(kSegmentRows, n_rows - first)));
  }
  const float *values = shaped(queries, count, code.view().coordinates),
              *factors = sized(weights, count);
  const auto moderate = [](float value) { return std::abs(value) <= 1e18f; };
  require(std::all_of(values, values + queries.size(), moderate) &&
              std::all_of(factors, factors + count, [](float w) { return std::abs(w) <= 2; }),
          "a query is out of range");
  double* key_data = shaped(keys, count, k);
  std::int64_t* row_data = shaped(rows, count, k);
  const Released released;
  search(code, segments, values, factors, count, k, key_data, row_data);
}

// `marks` has an entry for each id of each segment, in order.
inline void mark_members(const std::vector<Array1<std::int64_t>>& segments,
                         Array1<std::int64_t> wanted, Packed<bool, 1> marks) {
  size_t total = 0;
  for (const auto& ids : segments) total += ids.size();
  require(marks.size() == total, "the marks have the wrong length");
  const Released released;
  const IdSet set(wanted.data(), wanted.size());
  bool* mark = marks.data();
  for (const auto& ids : segments) {
    mark = std::transform(ids.data(), ids.data() + ids.size(), mark,
                          [&](std::int64_t id) { return set.contains(id); });
  }
}

inline void bind_search(nb::module_ module) {
  const auto in = [](const char* name) { return nb::arg(name).noconvert(); };
  module.attr("block_rows") = kBlockRows;
  module.attr("segment_rows") = kSegmentRows;
  nb::enum_<Metric>(module, "Metric")
      .value("cosine", Metric::kCosine)
      .value("ip", Metric::kInnerProduct)
      .value("l2", Metric::kEuclidean);
  nb::class_<TrellisCode>(module, "TrellisCode")
      .def("__init__", make_code)
      .def_prop_ro("bytes", [](const TrellisCode& code) { return code.view().bytes; })
      .def("encode", encode_rows, in("rows"), in("codes"))
      .def("decode", decode_rows, in("blocks"), in("rows"))
      .def("search", search_rows, in("segments"), in("n_rows"), in("allowed").none(), in("queries"),
           in("weights"), in("keys"), in("rows"));
  module.def("mark_members", mark_members, in("segments"), in("wanted"), in("marks"));
}

}  // namespace orthogon

// Python bindings of vector search. The caller allocates every output.
#pragma once

#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <cmath>

#include "binding/store.h"
#include "core/search/search.h"

namespace orthogon {

template <class T>
using Shared = std::shared_ptr<const T>;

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

inline void decode_rows(const TrellisCode& code, Packed<const std::uint8_t, 2> codes,
                        Packed<float, 2> rows) {
  const size_t count = rows.shape(0);
  const std::uint8_t* bytes = shaped(codes, count, code.view().bytes);
  float* out = shaped(rows, count, code.view().coordinates);
  const Released released;
  code.decode(bytes, count, out);
}

// The limit keeps every key within the range of a float.
inline const float* moderate(const float* values, size_t count) {
  const auto is_moderate = [](float value) { return std::abs(value) <= 1e17f; };
  require(std::all_of(values, values + count, is_moderate), "a value is out of range");
  return values;
}

inline void make_router(Router* self, Floats2 points) {
  new (self) Router(moderate(points.data(), points.size()), points.shape(0), points.shape(1));
}

inline void assign_rows(const Router& router, Floats2 rows, Packed<std::int32_t, 1> nearest) {
  const float* values = shaped(rows, nearest.size(), router.width());
  const Released released;
  router.assign(values, nearest.size(), nearest.data());
}

// Row i is taken with the point that `which`[i] names.
inline void head_products(const Head& head, Floats2 points, ListNumbers which,
                          Packed<const std::uint32_t, 2> rows, Packed<float, 1> products) {
  const size_t count = which.size();
  const size_t width = head.errors.size();
  require(rows.shape(0) == count && rows.shape(1) >= head.code_words && points.shape(1) == width,
          "an array has the wrong shape");
  float* out = sized(products, count);
  const Released released;
  for (size_t i = 0; i < count; ++i) {
    require(size_t(which(i)) < points.shape(0), "there is no such point");
    out[i] = head.product(&points(which(i), 0), &rows(i, 0));
  }
}

inline void make_fit(Fit* self, Shared<TrellisCode> code, std::optional<Floats2> matrix,
                     bool narrow, Array1<double> centre, double unit, Floats1 projected_centre,
                     double distortion, double reach, unsigned error_bits) {
  require(error_bits <= 4, "a code's error has too many bits");
  const size_t width = centre.size();
  const size_t count = code->view().coordinates;
  Shared<Projection> projection;
  if (matrix) {
    const float* entries = moderate(shaped(*matrix, width, count), width * count);
    projection = std::make_shared<Projection>(entries, width, count, narrow);
  }
  const float* projected = moderate(sized(projected_centre, count), count);
  new (self) Fit{code,
                 projection,
                 {centre.data(), centre.data() + width},
                 unit,
                 {projected, projected + count},
                 distortion,
                 reach,
                 error_bits};
}

inline void make_partition(Partition* self, Shared<Head> head, Shared<Router> router,
                           Packed<const std::int16_t, 2> values, Floats1 steps,
                           Array1<double> squares, Array1<double> centre_products,
                           ListNumbers centres, bool residual) {
  const size_t count = steps.size();
  const auto is_anchor = [&](std::int32_t anchor) { return size_t(anchor) < count; };
  require(centres.size() == router->size() &&
              std::all_of(centres.data(), centres.data() + centres.size(), is_anchor),
          "the lists do not match the anchors");
  shaped(values, count, router->width());
  sized(squares, count);
  sized(centre_products, count);
  const auto copy = [](const auto& array, auto& to) {
    to.assign(array.data(), array.data() + array.size());
  };
  Partition partition{head, router, {}, {}, {}, {}, {}, residual};
  copy(values, partition.values);
  copy(steps, partition.steps);
  copy(squares, partition.squares);
  copy(centre_products, partition.centre_products);
  copy(centres, partition.centres);
  new (self) Partition(std::move(partition));
}

inline void make_segment(Segment* self, Shared<Fit> fit, Shared<Partition> partition,
                         ListNumbers lists) {
  require(!partition || (partition->centres.size() == lists.size() &&
                         partition->router->width() == fit->centre.size() &&
                         partition->head->errors.size() == fit->projected_centre.size()),
          "a partition does not match its segment");
  new (self) Segment{fit, partition, {lists.data(), lists.data() + lists.size()}};
}

// The segments of an index. Its Python side sees to it that each one's lists have its layout.
struct Searcher {
  Metric metric;
  size_t width;
  std::vector<Segment> segments;
};

inline void make_searcher(Searcher* self, Metric metric, size_t width,
                          std::vector<Segment> segments) {
  for (const Segment& segment : segments) {
    require(segment.width() == width && segment.code().metric == metric,
            "the segments do not match");
  }
  new (self) Searcher{metric, width, std::move(segments)};
}

using AnyRows = nb::ndarray<nb::ro, nb::ndim<2>, nb::c_contig, nb::device::cpu>;

// Nothing, if a row cannot be a query.
inline std::optional<Batch> to_batch(const Searcher& searcher, const AnyRows& rows) {
  const size_t count = rows.shape(0);
  const size_t width = searcher.width;
  const bool wide = rows.dtype() == nb::dtype<double>();
  require(wide || rows.dtype() == nb::dtype<float>(), "queries must be floats or doubles");
  const void* values = shaped(rows, count, width);
  Batch batch{searcher.metric, width, std::vector<double>(count * width),
              std::vector<double>(count)};
  for (size_t q = 0; q < count; ++q) {
    const bool usable = wide ? batch.set(q, static_cast<const double*>(values) + q * width)
                             : batch.set(q, static_cast<const float*>(values) + q * width);
    if (!usable) return std::nullopt;
  }
  return batch;
}

// Returns false if a row cannot be a query, or a score is past the range of a float.
inline bool search_rows(const Searcher& searcher, Store& store, AnyRows queries, size_t n_probes,
                        float slack, float margin, std::optional<Ids> allowed,
                        std::vector<Floats2> projections, Packed<float, 2> scores,
                        Packed<std::int64_t, 2> ids) {
  const size_t count = queries.shape(0);
  Request request{scores.shape(1), n_probes, slack, margin, nullptr, {}};
  require(request.k > 0, "there are no results");
  float* own_scores = shaped(scores, count, request.k);
  std::int64_t* own_ids = shaped(ids, count, request.k);
  auto given = projections.begin();
  for (const Segment& segment : searcher.segments) {
    const size_t columns = segment.code().coordinates;
    require(segment.fit->projection || given != projections.end(), "a projection is lacking");
    request.projections.push_back(
        segment.fit->projection ? nullptr
                                : moderate(shaped(*given++, count, columns), count * columns));
  }
  if (allowed) store.index_ids();
  const Released released;
  const std::optional<Batch> batch = to_batch(searcher, queries);
  if (!batch) return false;
  std::vector<Place> places;
  if (allowed) {
    places = store.find_all(allowed->data(), allowed->size());
    request.allowed = &places;
  }
  return search(store, searcher.segments, *batch, request, own_scores, own_ids);
}

inline void route_rows(const Searcher& searcher, AnyRows queries, Packed<double, 2> nearness) {
  size_t total = 0;
  for (const Segment& segment : searcher.segments) {
    require(bool(segment.partition), "a segment has no partition");
    total += segment.lists.size();
  }
  double* out = shaped(nearness, queries.shape(0), total);
  const Released released;
  const std::optional<Batch> batch = to_batch(searcher, queries);
  require(bool(batch), "a row cannot be a query");
  find_nearness(searcher.segments, *batch, out);
}

inline void bind_search(nb::module_ module) {
  using Numbers = std::vector<std::uint32_t>;
  const auto in = [](const char* name) { return nb::arg(name).noconvert(); };
  bind_store(module);
  module.attr("block_rows") = kBlockRows;
  module.attr("farthest_query") = kFarthest;
  module.attr("sieve_rows") = kSieveRows;
  nb::enum_<Metric>(module, "Metric")
      .value("cosine", Metric::kCosine)
      .value("ip", Metric::kInnerProduct)
      .value("l2", Metric::kEuclidean);
  nb::class_<TrellisCode>(module, "TrellisCode")
      .def("__init__", make_code)
      .def_prop_ro("bytes", [](const TrellisCode& code) { return code.view().bytes; })
      .def("encode", encode_rows, in("rows"), in("codes"))
      .def("decode", decode_rows, in("codes"), in("rows"));
  nb::class_<Router>(module, "Router")
      .def("__init__", make_router, in("points"))
      .def("assign", assign_rows, in("rows"), in("nearest"));
  nb::class_<Head>(module, "Head")
      .def(nb::init<const TrellisCode&, Numbers, Numbers, std::vector<float>, std::vector<float>,
                    float>())
      .def("products", head_products, in("points"), in("which"), in("rows"), in("products"));
  nb::class_<Fit>(module, "Fit")
      .def("__init__", make_fit, in("code"), in("matrix").none(), in("narrow"), in("centre"),
           nb::arg("unit"), in("projected_centre"), nb::arg("distortion"), nb::arg("reach"),
           nb::arg("error_bits"));
  nb::class_<Partition>(module, "Partition").def("__init__", make_partition);
  nb::class_<Segment>(module, "Segment")
      .def("__init__", make_segment, in("fit"), in("partition").none(), in("lists"));
  nb::class_<Searcher>(module, "Searcher")
      .def("__init__", make_searcher)
      .def("search", search_rows, in("store"), in("queries"), nb::arg("n_probes"), nb::arg("slack"),
           nb::arg("margin"), in("allowed").none(), in("projections"), in("scores"), in("ids"))
      .def("route", route_rows, in("queries"), in("nearness"));
}

}  // namespace orthogon

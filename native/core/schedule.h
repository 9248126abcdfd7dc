// Reorders rotations, keeping their product, so that fewer coordinates are loaded and stored.
//
// Two rotations are linked if the second starts from the first's second coordinate, which can then
// stay in a register. Of random rotations, four in five end up in a link. A step then runs soon
// after those that it waits for, while a coordinate of theirs is still in the first-level cache.
#pragma once

#include <algorithm>
#include <vector>

#include "core/views.h"

namespace orthogon {

// The same rotation, with its coordinates in the other order.
template <class T>
Rotation<T> flipped(Rotation<T> r) {
  return {r.second, r.first, r.cos, -r.sin};
}

// One rotation or a link. Steps are numbered from 1, and 0 stands for none.
struct RotationStep {
  std::uint32_t level;  // above that of every step that it waits for
  std::uint32_t length, members[2];
  std::uint32_t n_awaited, n_followers, followers[3];
};

// Groups the rotations into steps, and flips them so that each link is in order.
template <class T>
std::vector<RotationStep> link_rotations(std::vector<Rotation<T>>& rotations, size_t dim) {
  std::vector<RotationStep> steps(1);
  steps.reserve(rotations.size() + 1);
  std::vector<std::uint32_t> latest(dim);  // the last step on each coordinate
  const auto level = [&](std::uint32_t coordinate) { return steps[latest[coordinate]].level; };
  const auto take = [&](std::uint32_t step, std::uint32_t coordinate) {
    if (latest[coordinate]) {
      RotationStep& awaited = steps[latest[coordinate]];
      awaited.followers[awaited.n_followers++] = step;
      ++steps[step].n_awaited;
    }
    latest[coordinate] = step;
  };
  for (std::uint32_t k = 0; k < rotations.size(); ++k) {
    const Rotation<T> given = rotations[k];
    const Rotation<T> r = level(given.first) < level(given.second) ? flipped(given) : given;
    RotationStep& before = steps[latest[r.first]];
    if (before.length == 1 && before.level > level(r.second)) {
      Rotation<T>& leader = rotations[before.members[0]];
      if (leader.first == r.first) leader = flipped(leader);
      rotations[k] = r;
      before.members[before.length++] = k;
    } else {
      steps.push_back({before.level + 1, 1, {k}, 0, 0, {}});
      take(std::uint32_t(steps.size() - 1), r.first);
    }
    take(latest[r.first], r.second);
  }
  return steps;
}

// The steps of a batch are disjoint. Smaller batches reuse more of the cache, but the end of each
// run is a branch that is hard to predict.
constexpr size_t kStepsPerBatch = 48;

// Writes the rotations to `to` in batches, each a run of single rotations and a run of linked
// pairs. Returns the number of rotations in each run.
template <class T>
std::vector<std::uint32_t> schedule(std::vector<Rotation<T>> rotations, size_t dim,
                                    Rotation<T>* to) {
  std::vector<RotationStep> steps = link_rotations(rotations, dim);
  std::vector<std::uint32_t> ready, batch, runs;
  for (std::uint32_t s = std::uint32_t(steps.size() - 1); s > 0; --s) {
    if (steps[s].n_awaited == 0) ready.push_back(s);
  }
  while (!ready.empty()) {
    const size_t left = ready.size() - std::min(ready.size(), kStepsPerBatch);
    batch.assign(ready.begin() + ptrdiff_t(left), ready.end());
    ready.resize(left);
    std::sort(batch.begin(), batch.end());  // a butterfly's steps then walk through memory in order
    for (const std::uint32_t length : {1u, 2u}) {
      const Rotation<T>* start = to;
      for (const std::uint32_t s : batch) {
        const RotationStep& step = steps[s];
        if (step.length != length) continue;
        for (size_t m = 0; m < length; ++m) *to++ = rotations[step.members[m]];
        for (size_t f = 0; f < step.n_followers; ++f) {
          if (--steps[step.followers[f]].n_awaited == 0) ready.push_back(step.followers[f]);
        }
      }
      runs.push_back(std::uint32_t(to - start));
    }
  }
  return runs;
}

}  // namespace orthogon

// Reorders rotations, keeping their product, so that fewer coordinates are loaded and stored.
//
// Two rotations are linked if the second starts from the first's second coordinate, which can then
// stay in a register. Of random rotations, four in five end up in a link.
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "core/views.h"

namespace orthogon {

// The same rotation, with its coordinates in the other order.
template <class T>
Rotation<T> flipped(Rotation<T> r) {
  return {r.second, r.first, r.cos, -r.sin};
}

// Writes the rotations to `to`, as alternating runs of single rotations and of linked pairs.
// Returns the number of rotations in each run.
template <class T>
std::vector<std::uint32_t> schedule(std::vector<Rotation<T>> rotations, size_t dim,
                                    Rotation<T>* to) {
  // One rotation or a link. The steps of a level are disjoint, and follow those of lower levels.
  struct Step {
    std::uint32_t level, length, members[2];
    size_t run() const { return 2 * size_t(level - 1) + length - 1; }
  };
  std::vector<Step> steps{{0, 0, {}}};  // index 0 is a sentinel for "no step"
  steps.reserve(rotations.size() + 1);
  std::vector<std::uint32_t> latest(dim);  // the last step on each coordinate
  const auto level = [&](std::uint32_t coordinate) { return steps[latest[coordinate]].level; };
  size_t levels = 0;
  for (std::uint32_t k = 0; k < rotations.size(); ++k) {
    const Rotation<T> given = rotations[k];
    const Rotation<T> r = level(given.first) < level(given.second) ? flipped(given) : given;
    Step& before = steps[latest[r.first]];
    if (before.length == 1 && before.level > level(r.second)) {
      Rotation<T>& leader = rotations[before.members[0]];
      if (leader.first == r.first) leader = flipped(leader);
      rotations[k] = r;
      before.members[before.length++] = k;
    } else {
      latest[r.first] = std::uint32_t(steps.size());
      steps.push_back({before.level + 1, 1, {k}});
      levels = std::max<size_t>(levels, steps.back().level);
    }
    latest[r.second] = latest[r.first];
  }

  std::vector<std::uint32_t> runs(2 * levels), places(runs.size());
  for (size_t s = 1; s < steps.size(); ++s) runs[steps[s].run()] += steps[s].length;
  std::exclusive_scan(runs.begin(), runs.end(), places.begin(), std::uint32_t{0});
  for (size_t s = 1; s < steps.size(); ++s) {
    for (size_t m = 0; m < steps[s].length; ++m) {
      to[places[steps[s].run()]++] = rotations[steps[s].members[m]];
    }
  }
  return runs;
}

}  // namespace orthogon

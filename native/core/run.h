// The core's entry points: choose a layout, share rows among threads, and call a kernel.
#pragma once

#include <vector>

#include "core/cost.h"
#include "core/matrix.h"
#include "core/outputs.h"
#include "core/program.h"
#include "core/require.h"
#include "core/structured.h"

namespace orthogon {

// Transforms that are each applied to the same zero-padded row. Their leading outputs are
// concatenated.
template <class T>
struct Stack {
  // `program` must outlive the stack, and gain no more stages.
  void add(const Program<T>& program, size_t count) {
    const Plan<T> plan = program.plan();
    require(count > 0 && count <= plan.dim, "a block has too many outputs");
    blocks.push_back({plan, directions, count});
    directions += count;
    width = std::max(width, plan.dim);
    cost += plan_cost(plan);
  }

  std::vector<Block<T>> blocks;
  size_t directions = 0;
  size_t width = 0;
  Cost cost;
};

// `to` may be exactly `from`, but must not overlap it otherwise.
template <class T>
void transform(const Plan<T>& plan, View<const T> from, View<T> to, size_t rows);

// These return false if the input, or a nonlinearity's argument, was not finite.
template <class T>
bool project(const Stack<T>& stack, const Input<T>& input, const Output<T>& output);
template <class T>
bool project(const Matrix<T>& matrix, const Input<T>& input, const Output<T>& output);
template <class T>
bool project(const Bases<T>& bases, const Input<T>& input, const Output<T>& output);
template <class T>
bool project(const Bundles<T>& bundles, const Input<T>& input, const Output<T>& output);

}  // namespace orthogon

// A trellis code's layout and tables, and the conversion of rows to and from it.
#pragma once

#include <vector>

#include "core/search/views.h"

namespace orthogon {

class TrellisCode {
 public:
  struct Group {
    std::size_t count;
    std::vector<float> levels;
    float weight;
  };

  // Where a group's table stands for its levels: its unit, and the size of its error.
  struct Rounding {
    float step, error;
  };

  TrellisCode(const std::vector<Group>& groups, Metric metric, unsigned scale_bits,
              unsigned correction_bits);
  TrellisCode(const TrellisCode&) = delete;

  const CodeView& view() const { return view_; }
  Rounding rounding(const CodeUnit& unit) const {
    return tables_[std::size_t(unit.group - groups_.data())].rounding;
  }

  // `rows` are replaced by their levels. The scalars of the codes are left at zero.
  void encode(float* rows, std::size_t count, std::uint8_t* codes) const;
  void decode(const std::uint8_t* codes, std::size_t count, float* rows) const;

 private:
  struct Tables {
    std::vector<float> levels, nearest;
    std::vector<std::uint16_t> choices;
    Rounding rounding;
  };

  std::vector<Tables> tables_;
  std::vector<CodeGroup> groups_;
  std::vector<CodeUnit> units_;
  CodeView view_;
};

}  // namespace orthogon

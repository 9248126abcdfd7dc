// An array whose copies share their pages, until one of them changes a page.
#pragma once

#include <array>
#include <memory>
#include <vector>

namespace orthogon {

template <class T, std::size_t PageSize>
class Paged {
 public:
  std::size_t size() const { return pages_.size() * PageSize; }

  // To at least `count` values. New ones are zero.
  void grow(std::size_t count) {
    while (size() < count) pages_.push_back(std::make_shared<Page>());
  }

  const T& operator[](std::size_t i) const { return (*pages_[i / PageSize])[i % PageSize]; }

  T& edit(std::size_t i) {
    std::shared_ptr<Page>& page = pages_[i / PageSize];
    if (page.use_count() > 1) page = std::make_shared<Page>(*page);
    return (*page)[i % PageSize];
  }

 private:
  using Page = std::array<T, PageSize>;

  std::vector<std::shared_ptr<Page>> pages_;
};

}  // namespace orthogon

// A stable counting sort.
#pragma once

#include <cstddef>
#include <numeric>
#include <span>
#include <vector>

#include "base/buffer.h"

namespace tessera::pack {

template <class T>
class Groups {
 public:
  // Puts value_of(i), for each i below `count`, in the group group_of(i).
  template <class GroupOf, class ValueOf>
  void assign(std::size_t count, std::size_t groups, GroupOf group_of, ValueOf value_of) {
    starts_.assign(groups + 2, 0);
    for (std::size_t i = 0; i < count; ++i) ++starts_[group_of(i) + 2];
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    values.resize(count);
    for (std::size_t i = 0; i < count; ++i) values[starts_[group_of(i) + 1]++] = value_of(i);
  }

  std::size_t size() const { return starts_.size() - 2; }
  std::span<T> operator[](std::size_t group) {
    return {values.data() + starts_[group], values.data() + starts_[group + 1]};
  }

  Buffer<T> values;  // all groups, end to end

 private:
  std::vector<std::size_t> starts_;
};

}  // namespace tessera::pack

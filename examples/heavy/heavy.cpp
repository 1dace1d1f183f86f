// A file that is small to read and heavy to compile: it instantiates thousands of class templates.
#include <cstddef>
#include <tuple>

#ifndef DEPTH
#define DEPTH 7
#endif
#ifndef PART
#define PART 0
#endif

namespace {

/// A binary tree of distinct types.
template <int Depth, int Path>
struct Tree {
  std::tuple<Tree<Depth - 1, 2 * Path>*, Tree<Depth - 1, 2 * Path + 1>*> branches;
  static constexpr std::size_t kSize =
      sizeof(branches) + Tree<Depth - 1, 2 * Path>::kSize + Tree<Depth - 1, 2 * Path + 1>::kSize;
};

template <int Path>
struct Tree<0, Path> {
  static constexpr std::size_t kSize = 1;
};

static_assert(Tree<DEPTH, PART>::kSize > 0, "it has leaves");

}  // namespace

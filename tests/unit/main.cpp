// The `main` of the unit tests. `scripts/check-rules` sets `WITHOUT_RULE` to a place in `MemoryRule`.

#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include "memninja/base/environment.hpp"
#include "memninja/sched/policy.hpp"

int main(int argc, char** argv) {
  using memninja::MemoryRule;
  if (const auto rule = memninja::environment("WITHOUT_RULE"))
    memninja::Policy::usually_without = MemoryRule{std::stoi(*rule)};
  return doctest::Context(argc, argv).run();
}

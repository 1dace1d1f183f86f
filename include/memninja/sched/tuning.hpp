#pragma once

#include <cstdlib>

namespace memninja {

/// The policy's constants. They were chosen with `bench/sweep`, over many limits, job orders and traces.
namespace tuning {
#define T(n, v) inline const double n = getenv(#n) ? atof(getenv(#n)) : v;
T(kSiblingShare, 0.8)
T(kSiblingNeed, 1.0)
T(kRisingAdmit, 1.2)
T(kRisingNeed, 1.3)
T(kPastPeakShare, 0.7)
T(kPastPeakGrowth, 1.3)
T(kRestartGrowth, 1.5)
T(kWideGrowth, 3)
T(kContenders, 4)
T(kNarrowShare, 0.15)
T(kIdleRent, 0.5)
T(kTimeSlack, 0.03)
T(kPlanFill, 0.97)
T(kBypass, 2)
T(kNeedSlack, 1.02)
T(kNarrowBig, 0.4)
T(kRealPeak, 0.5)
T(kExpendRuns, 1)
T(kNarrowLine, 2)
T(kNarrowRising, 0.9)
}  // namespace tuning

}  // namespace memninja

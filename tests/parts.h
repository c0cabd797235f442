#pragma once

// Tests name what is in any part without its namespace.
namespace cacheprobe {
namespace cuda {}
namespace code {}
namespace model {}
namespace measuring {}
namespace experiment {}
namespace results {}
namespace run {}
namespace app {}

namespace test {
using namespace cuda;
using namespace code;
using namespace model;
using namespace measuring;
using namespace experiment;
using namespace results;
using namespace run;
using namespace app;
}  // namespace test

}  // namespace cacheprobe

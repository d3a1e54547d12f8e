#include "gst/elements/sources/urisrc/descriptors.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <filesystem>
#include <mutex>
#include <utility>

#include "tensor/error.hpp"

namespace cudatensor::gst {
namespace {

// For the application, and for plugins and drivers that are still to be loaded.
constexpr int64_t kSpare = 64;

std::mutex claims_mutex;
int64_t claimed = 0;
int64_t pending = 0;    // Of those claimed, the ones that may or may not be open.
int64_t unclaimed = 0;  // Those of the rest of the process, as last known.

int64_t count_open_descriptors() {
  std::error_code unknown;
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd", unknown), {});
}

}  // namespace

DescriptorClaim::DescriptorClaim(int count, const std::string& source) : count_(count) {
  const std::lock_guard lock(claims_mutex);
  const int64_t open = count_open_descriptors();
  unclaimed = std::clamp(unclaimed, open - claimed, open - claimed + pending);
  const auto needed = static_cast<rlim_t>(unclaimed + claimed + count + kSpare);
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  if (needed > limit.rlim_cur && needed <= limit.rlim_max) {
    limit.rlim_cur = std::min(2 * needed, limit.rlim_max);
    setrlimit(RLIMIT_NOFILE, &limit);
    getrlimit(RLIMIT_NOFILE, &limit);
  }
  require(needed <= limit.rlim_cur, "cannot open ", source, ": it takes about ", count,
          " file descriptors, and the process is near its limit of ", limit.rlim_cur,
          "; raise that with ulimit -n");
  claimed += count;
  pending += count;
}

DescriptorClaim::~DescriptorClaim() {
  const std::lock_guard lock(claims_mutex);
  claimed -= count_;
  if (!is_open_) pending -= count_;
}

void DescriptorClaim::set_open(bool is_open) {
  const std::lock_guard lock(claims_mutex);
  if (std::exchange(is_open_, is_open) != is_open) pending += is_open ? -count_ : count_;
}

}  // namespace cudatensor::gst

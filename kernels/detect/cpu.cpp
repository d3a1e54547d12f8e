#include <algorithm>
#include <vector>

#include "kernels/detect/plan.hpp"

namespace cudatensor::detection {
namespace {

// Returns the entries of the frame's candidates.
std::vector<uint64_t> nominate_all(const Plan& plan, int frame, Candidate* candidates) {
  std::vector<uint64_t> entries;
  visit_score_type(plan.scores.dtype, [&](auto item) {
    const auto nominate_best = [&](int anchor) {
      Pick pick;
      for (int own = 0; own < plan.classes; ++own)
        pick.offer(plan.scores.read<decltype(item)>(frame, anchor, own), own);
      return plan.nominate(frame, anchor, pick, candidates[anchor]);
    };
    for (int place = 0; place < plan.places; ++place) {
      const uint32_t key = plan.has_pairs() ? plan.nominate_pair(frame, place, candidates[place])
                                            : nominate_best(place);
      if (key != kNoCandidate) entries.push_back(sorting::make_entry(key, place));
    }
  });
  return entries;
}

}  // namespace

void run_on_cpu(const Plan& plan, const BoxMapping* mappings) {
  std::vector<Candidate> candidates(plan.places);
  std::vector<Candidate> kept;
  for (int frame = 0; frame < plan.frames; ++frame) {
    std::vector<uint64_t> entries = nominate_all(plan, frame, candidates.data());
    const auto end = entries.begin() + std::min<ptrdiff_t>(entries.size(), kMaxCandidates);
    std::nth_element(entries.begin(), end, entries.end());
    std::sort(entries.begin(), end);

    kept.clear();
    int count = 0;
    for (auto entry = entries.begin(); entry != end && count < plan.capacity; ++entry) {
      const Candidate& next = candidates[static_cast<uint32_t>(*entry)];
      const auto hides = [&](const Candidate& better) {
        return plan.group_of(better) == plan.group_of(next) && plan.overlaps(better.box, next.box);
      };
      if (plan.suppresses && std::any_of(kept.begin(), kept.end(), hides)) continue;
      kept.push_back(next);
      ++count;
    }
    plan.found.count[frame] = count;
    for (int rank = 0; rank < plan.capacity; ++rank)
      plan.write(frame, rank, rank < count ? &kept[rank] : nullptr, mappings[frame]);
  }
}

}  // namespace cudatensor::detection

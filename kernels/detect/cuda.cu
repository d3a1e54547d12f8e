// Two kernels. The first reads every score once, and gives each place a key. In the second, a block
// takes a frame's candidates in the order of their keys, as many at a time as it can sort.
#include "kernels/detect/plan.hpp"
#include "kernels/sort/block.cuh"
#include "kernels/sort/bound.cuh"
#include "kernels/sort/launch.cuh"
#include "tensor/allocation.hpp"

namespace cudatensor::detection {
namespace {

using Entry = sorting::Entry<uint32_t>;

constexpr int kPickThreads = 256;
constexpr int kPickLoads = 10;     // That a thread has under way.
constexpr int kKeyLoads = 9;       // The same, of keys.
constexpr uint32_t kRoom = 2048;   // The candidates that a block sorts at a time.
constexpr int kLaunchFrames = 48;  // Whose mappings fit among a kernel's arguments.

struct Scratch {
  uint32_t* keys;         // [N, places]
  Candidate* candidates;  // The same; written only where there is one.
  Candidate* kept;        // [N, K]
};

struct Mappings {
  int first_frame;
  BoxMapping of[kLaunchFrames];
};

// A team of threads shares an anchor's classes out. Neighbouring threads read neighbouring items,
// whether those are of one anchor or of one class.
template <class T, int TeamSize>
__global__ void __launch_bounds__(kPickThreads) pick_classes(const Plan plan, const Scratch to) {
  constexpr int kAnchors = kPickThreads / TeamSize;
  __shared__ float values[TeamSize][kAnchors + 1];
  __shared__ int32_t classes[TeamSize][kAnchors + 1];
  let_next_start();
  const bool is_by_anchor = plan.scores.item_step < plan.scores.anchor_step;
  const int team = is_by_anchor ? threadIdx.x / TeamSize : threadIdx.x % kAnchors;
  const int member = is_by_anchor ? threadIdx.x % TeamSize : threadIdx.x / kAnchors;
  const int frame = blockIdx.y;
  const int first_anchor = blockIdx.x * kAnchors;

  const Field& scores = plan.scores;
  const T* next = static_cast<const T*>(scores.data) + frame * scores.frame_step +
                  min(first_anchor + team, plan.anchors - 1) * scores.anchor_step +
                  member * scores.item_step;
  const int64_t step = TeamSize * scores.item_step;
  Pick pick;
  for (int first = member; first < plan.classes; first += kPickLoads * TeamSize) {
    float loaded[kPickLoads];
#pragma unroll
    for (int i = 0; i < kPickLoads; ++i, next += step)
      loaded[i] = first + i * TeamSize < plan.classes ? static_cast<float>(*next) : -INFINITY;
#pragma unroll
    for (int i = 0; i < kPickLoads; ++i) pick.offer(loaded[i], first + i * TeamSize);
  }
  const int anchor = first_anchor + threadIdx.x;
  if constexpr (TeamSize > 1) {
    values[member][team] = pick.value;
    classes[member][team] = pick.class_id;
    __syncthreads();
    if (threadIdx.x >= kAnchors) return;
    pick = {};
#pragma unroll
    for (int i = 0; i < TeamSize; ++i)
      pick.merge({values[i][threadIdx.x], classes[i][threadIdx.x]});
  }
  if (anchor >= plan.anchors) return;
  const size_t place = size_t{blockIdx.y} * plan.places + anchor;
  to.keys[place] = plan.nominate(frame, anchor, pick, to.candidates[place]);
}

__global__ void __launch_bounds__(kPickThreads) score_pairs(const Plan plan, const Scratch to) {
  let_next_start();
  const int own = blockIdx.x * kPickThreads + threadIdx.x;
  if (own >= plan.places) return;
  const size_t place = size_t{blockIdx.y} * plan.places + own;
  to.keys[place] = plan.nominate_pair(blockIdx.y, own, to.candidates[place]);
}

// A candidate for each thread of a block, where all threads can read it.
struct Board {
  static constexpr int kWarps = sorting::kMaxThreads / kWarpSize;
  static constexpr int kGroupBits = 8;

  Corners boxes[sorting::kMaxThreads];
  int32_t groups[sorting::kMaxThreads];
  uint32_t group_bits[kWarps][kGroupBits];  // For each low bit of a group, the lanes that have it.
  uint32_t survivors[kWarps];               // As a mask of lanes.

  __device__ void post(const Corners& box, int32_t group) {
    boxes[threadIdx.x] = box;
    groups[threadIdx.x] = group;
#pragma unroll
    for (int bit = 0; bit < kGroupBits; ++bit) {
      const uint32_t lanes = __ballot_sync(kAllLanes, group >> bit & 1);
      if (lane_id() == 0) group_bits[threadIdx.x / kWarpSize][bit] = lanes;
    }
    __syncthreads();
  }

  // Of some lanes of a warp, those whose candidates overlap this one. Most are ruled out at once by
  // their group, and most of the rest by four comparisons.
  __device__ uint32_t hiders(const Plan& plan, int warp, uint32_t lanes, const Corners& own,
                             int32_t group) const {
#pragma unroll
    for (int bit = 0; bit < kGroupBits; ++bit)
      lanes &= group_bits[warp][bit] ^ ((group >> bit & 1) - 1);
    uint32_t found = 0;
    for (; lanes != 0; lanes &= lanes - 1) {
      const int place = warp * kWarpSize + __ffs(lanes) - 1;
      const Corners other = boxes[place];
      const bool touches = (other.right > own.left) & (own.right > other.left) &
                           (other.bottom > own.top) & (own.bottom > other.top);
      if (touches && groups[place] == group && plan.overlaps(other, own)) found |= lanes & -lanes;
    }
    return found;
  }
};

// The dynamic shared memory of choose_objects.
struct Workspace {
  Entry entries[2 * kRoom];
  Board board;
};

struct Batch {
  const Entry* sorted;
  int size;
  bool is_last;
};

// Sorts the frame's best candidates from the entry `least` on: all of them if there is room.
__device__ Batch next_batch(const uint32_t* keys, uint32_t places, Entry least) {
  Entry* const entries = sorting::shared_array<Workspace>()->entries;
  __shared__ uint32_t collected;
  const sorting::Row<uint32_t> row{{}, keys, nullptr, nullptr, 1};
  const auto visit_all = [&](auto visit) {
    for (uint32_t first = threadIdx.x; first < places; first += kKeyLoads * blockDim.x) {
      Entry loaded[kKeyLoads];
      load_entries(row, places, loaded, [&](int load) { return first + load * blockDim.x; });
#pragma unroll
      for (const Entry entry : loaded) {
        if (entry >= least && entry >> sorting::kIndexBits != kNoCandidate) visit(entry);
      }
    }
  };
  Entry bound = sorting::kPadding<Entry>;
  uint32_t count = 0;
#pragma unroll 1
  for (;; bound = find_bound(row, places, kRoom / 2, kRoom, visit_all)) {
    __syncthreads();
    if (threadIdx.x == 0) collected = 0;
    __syncthreads();
    visit_all([&](Entry entry) {
      if (entry > bound) return;
      if (const uint32_t place = atomicAdd(&collected, 1); place < kRoom) entries[place] = entry;
    });
    __syncthreads();
    count = collected;
    if (count <= kRoom) break;
  }
  return {sorting::rank_sort(entries, entries + kRoom, count, threadIdx.x, blockDim.x),
          static_cast<int>(count), bound == sorting::kPadding<Entry>};
}

// The first `size` threads each hold a candidate, in order. Adds those that stay to the `count`
// that are kept, and returns their new number. The warps take turns: each settles its own
// candidates, and the later warps then drop those that the survivors overlap.
__device__ int suppress(const Plan& plan, const Candidate& own, int size, Candidate* kept,
                        int count) {
  constexpr int kLanes = kWarpSize;
  Board& board = sorting::shared_array<Workspace>()->board;
  const int member = threadIdx.x;
  const int warp = member / kLanes;
  const int32_t group = plan.group_of(own);
  bool stays = member < size;
  const auto hiders_in = [&](int other_warp, uint32_t lanes) {
    return stays && lanes != 0 ? board.hiders(plan, other_warp, lanes, own.box, group) : 0;
  };

#pragma unroll 1
  for (int first = 0; first < count; first += blockDim.x) {
    const int posted = min(count - first, static_cast<int>(blockDim.x));
    const Candidate earlier = kept[first + min(member, posted - 1)];
    board.post(earlier.box, plan.group_of(earlier));
#pragma unroll 1
    for (int i = 0; i < posted; i += kLanes)
      stays &= hiders_in(i / kLanes, kAllLanes >> max(i + kLanes - posted, 0)) == 0;
    __syncthreads();
  }

  board.post(own.box, group);
  const uint32_t earlier_lanes = (1U << lane_id()) - 1;
  const uint32_t hiders = hiders_in(warp, __ballot_sync(kAllLanes, stays) & earlier_lanes);
#pragma unroll 1
  for (int turn = 0; turn * kLanes < size && count < plan.capacity; ++turn) {
    if (warp == turn) {
      // Each round settles one more lane at least, and mostly all of them.
      uint32_t staying = __ballot_sync(kAllLanes, stays);
      for (uint32_t before = 0; staying != before;) {
        before = staying;
        staying = __ballot_sync(kAllLanes, stays && (hiders & before) == 0);
      }
      const int rank = count + __popc(staying & earlier_lanes);
      if ((staying >> lane_id() & 1) != 0 && rank < plan.capacity) kept[rank] = own;
      if (lane_id() == 0) board.survivors[turn] = staying;
    }
    __syncthreads();
    const uint32_t survivors = board.survivors[turn];
    count += __popc(survivors);
    if (warp > turn) stays &= hiders_in(turn, survivors) == 0;
  }
  __syncthreads();
  return min(count, plan.capacity);
}

__global__ void __launch_bounds__(sorting::kMaxThreads)
    choose_objects(const Plan plan, const Scratch from, const __grid_constant__ Mappings mappings) {
  wait_for_previous();
  const int frame = mappings.first_frame + blockIdx.x;
  const size_t first_place = static_cast<size_t>(frame) * plan.places;
  Candidate* const kept = from.kept + static_cast<size_t>(frame) * plan.capacity;
  const int member = threadIdx.x;
  const int threads = blockDim.x;

  int count = 0;
  int left = plan.places == 0 ? 0 : plan.suppresses ? kMaxCandidates : plan.capacity;
  for (Entry least = 0; left > 0 && count < plan.capacity;) {
    const Batch batch = next_batch(from.keys + first_place, plan.places, least);
    const int size = min(batch.size, left);
    for (int first = 0; first < size && count < plan.capacity; first += threads) {
      const int taken = min(size - first, threads);
      Candidate own{};
      if (member < taken)
        own = from.candidates[first_place + static_cast<uint32_t>(batch.sorted[first + member])];
      if (plan.suppresses) {
        count = suppress(plan, own, taken, kept, count);
      } else {
        if (member < taken) kept[count + member] = own;
        count += taken;
      }
    }
    if (batch.is_last) break;
    left -= size;
    least = batch.sorted[size - 1] + 1;
  }

  __syncthreads();
  if (member == 0) plan.found.count[frame] = count;
  for (int rank = member; rank < plan.capacity; rank += threads)
    plan.write(frame, rank, rank < count ? &kept[rank] : nullptr, mappings.of[blockIdx.x]);
}

template <int TeamSize>
void pick_in_teams(const Plan& plan, const Scratch& scratch, const Stream& stream) {
  const dim3 grid(divide_up(plan.anchors, kPickThreads / TeamSize), plan.frames);
  visit_score_type(plan.scores.dtype, [&](auto item) {
    pick_classes<decltype(item), TeamSize>
        <<<grid, kPickThreads, 0, stream.handle()>>>(plan, scratch);
  });
}

void nominate_all(const Plan& plan, const Scratch& scratch, const Stream& stream) {
  // Teams keep the memory busy when anchors are few, and read whole sectors of an anchor's classes.
  constexpr int64_t kBusyThreads = 1024;  // On a multiprocessor.
  const bool has_many =
      int64_t{plan.frames} * plan.anchors >= kBusyThreads * stream.device().info().multiprocessors;
  if (plan.has_pairs()) {
    const dim3 grid(divide_up(plan.places, kPickThreads), plan.frames);
    score_pairs<<<grid, kPickThreads, 0, stream.handle()>>>(plan, scratch);
  } else if (has_many && plan.scores.anchor_step == 1) {
    pick_in_teams<1>(plan, scratch, stream);
  } else {
    pick_in_teams<8>(plan, scratch, stream);
  }
  check_launch("detect");
}

}  // namespace

void run_on_cuda(const Plan& plan, const BoxMapping* mappings, const Stream& stream) {
  const DeviceScope scope(stream.device());
  const size_t places = static_cast<size_t>(plan.frames) * plan.places;
  const size_t kept = static_cast<size_t>(plan.frames) * plan.capacity;
  const Allocation memory =
      stream.scratch((places + kept) * sizeof(Candidate) + places * sizeof(uint32_t));
  auto* const candidates = static_cast<Candidate*>(memory.data());
  const Scratch scratch{reinterpret_cast<uint32_t*>(candidates + places + kept), candidates,
                        candidates + places};
  if (places > 0) nominate_all(plan, scratch, stream);

  for (Mappings part{0}; part.first_frame < plan.frames; part.first_frame += kLaunchFrames) {
    const int frames = std::min(plan.frames - part.first_frame, kLaunchFrames);
    std::copy_n(mappings + part.first_frame, frames, part.of);
    const sorting::Grid grid{static_cast<uint64_t>(frames), sorting::kMaxThreads, sizeof(Workspace),
                             true};
    sorting::launch(choose_objects, grid, stream, plan, scratch, part);
  }
}

}  // namespace cudatensor::detection

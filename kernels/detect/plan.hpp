// A call to detect as both backends see it, and the arithmetic for one candidate.
#pragma once

#include <cmath>

#include "kernels/detect/detect.hpp"
#include "kernels/sort/keys.hpp"

namespace cudatensor::detection {

/// Calls `function(T{})` for a type that scores can have.
template <class Function>
void visit_score_type(DType dtype, const Function& function) {
  switch (dtype) {
    case DType::float16: return function(Float16{});
    case DType::bfloat16: return function(BFloat16{});
    case DType::float64: return function(double{});
    default: return function(float{});
  }
}

/// One of a head's views.
struct Field {
  const void* data = nullptr;
  DType dtype = DType::float32;
  int64_t frame_step = 0;
  int64_t anchor_step = 0;
  int64_t item_step = 0;

  template <class T>
  CUDATENSOR_HD float read(int frame, int anchor, int item) const {
    return static_cast<float>(
        static_cast<const T*>(data)[frame * frame_step + anchor * anchor_step + item * item_step]);
  }

  /// For what is read seldom, so that one kernel serves every type.
  CUDATENSOR_HD float at(int frame, int anchor, int item = 0) const {
    if (dtype == DType::float32) return read<float>(frame, anchor, item);
    if (dtype == DType::float16) return read<Float16>(frame, anchor, item);
    if (dtype == DType::bfloat16) return read<BFloat16>(frame, anchor, item);
    if (dtype == DType::float64) return read<double>(frame, anchor, item);
    return dtype == DType::int32 ? read<int32_t>(frame, anchor, item)
                                 : read<int64_t>(frame, anchor, item);
  }
};

/// Rounded by itself. A GPU would fuse it with a sum, and then decide some overlaps differently.
CUDATENSOR_HD float product(float a, float b) {
#ifdef __CUDA_ARCH__
  return __fmul_rn(a, b);
#else
  return a * b;
#endif
}

CUDATENSOR_HD bool is_finite(float value) { return fabsf(value) < INFINITY; }

struct alignas(16) Corners {
  float left, top, right, bottom;

  CUDATENSOR_HD float area() const { return product(right - left, bottom - top); }
};

struct Candidate {
  Corners box;
  float score;
  int32_t class_id;
  int64_t filler = 0;  ///< A GPU reads all 32 bytes, so they are all written.
};

/// An anchor's best class among those seen so far.
struct Pick {
  float value = -INFINITY;
  int32_t class_id = 0;

  /// Classes come in ascending order. NaN counts as infinite, so that it drops its anchor.
  CUDATENSOR_HD void offer(float score, int32_t own) {
    if (!(score <= value) && value != INFINITY) *this = {score > value ? score : INFINITY, own};
  }

  CUDATENSOR_HD void merge(const Pick& other) {
    if (other.value > value || (other.value == value && other.class_id < class_id)) *this = other;
  }
};

/// The key of an anchor that is no candidate. A candidate's is less, and least for the best score.
inline constexpr uint32_t kNoCandidate = UINT32_MAX;

struct Plan {
  int frames;
  int anchors;
  int classes;  ///< That can be picked.
  int places;   ///< For a frame's candidates: one for each anchor, or for each pair.
  Field boxes, scores, objectness, picked;
  BoxCoding coding;
  Scoring scoring;
  Size image;

  float min_score;
  bool suppresses;
  float iou;
  bool agnostic;
  const int32_t* wanted;
  int wanted_count;  ///< Negative: all are.
  sorting::KeyCodec<uint32_t> codec;

  Detections found;
  int capacity;

  /// The candidate at a place whose best class is known. Returns its key.
  CUDATENSOR_HD uint32_t nominate(int frame, int anchor, Pick pick, Candidate& candidate) const {
    float score = pick.value;
    if (scoring == Scoring::softmax) score = softmax(frame, anchor, score);
    if (scoring == Scoring::all_pairs) score = 1 / (1 + expf(-score));
    if (objectness.data != nullptr) score *= objectness.at(frame, anchor);
    if (!(score > min_score) || !is_finite(score)) return kNoCandidate;
    if (picked.data != nullptr) {
      const float own = picked.at(frame, anchor);
      if (!(own >= 0 && own < 1e9F)) return kNoCandidate;
      pick.class_id = static_cast<int32_t>(own);
    }
    if (!is_wanted(pick.class_id)) return kNoCandidate;
    const Corners box = decode(frame, anchor);
    if (!is_finite(box.left) || !is_finite(box.top) || !is_finite(box.right) ||
        !is_finite(box.bottom))
      return kNoCandidate;
    candidate = {box, score, pick.class_id};
    return codec.encode(bit_cast<uint32_t>(score));
  }

  /// The same at a place that has one class.
  CUDATENSOR_HD uint32_t nominate_pair(int frame, int place, Candidate& candidate) const {
    const int anchor = place / classes;
    const int own = place % classes;
    return nominate(frame, anchor, {scores.at(frame, anchor, own), own}, candidate);
  }

  CUDATENSOR_HD bool has_pairs() const {
    return scoring == Scoring::all_pairs || (scoring == Scoring::best_class && classes == 1);
  }

  /// Only candidates of one group suppress one another.
  CUDATENSOR_HD int32_t group_of(const Candidate& candidate) const {
    return agnostic ? 0 : candidate.class_id;
  }

  CUDATENSOR_HD bool overlaps(const Corners& a, const Corners& b) const {
    const float width = std::min(a.right, b.right) - std::max(a.left, b.left);
    const float height = std::min(a.bottom, b.bottom) - std::max(a.top, b.top);
    if (width <= 0 || height <= 0) return false;
    const float shared = product(width, height);
    return shared / (a.area() + b.area() - shared) > iou;
  }

  /// Row `rank` of a frame's results. With no candidate, it is padding.
  CUDATENSOR_HD void write(int frame, int rank, const Candidate* kept,
                           const BoxMapping& mapping) const {
    const int64_t row = int64_t{frame} * capacity + rank;
    found.scores.data()[row] = kept != nullptr ? kept->score : 0;
    found.classes.data()[row] = kept != nullptr ? kept->class_id : 0;
    float* const edges = found.boxes.data() + 4 * row;
    const Corners box = kept != nullptr ? kept->box : Corners{};
    for (int axis = 0; axis < 2; ++axis) {
      const double* line = &mapping.to_frame[3 * axis];
      const int side = axis == 0 ? mapping.clip.width : mapping.clip.height;
      const auto edge = [&](float x, float y) {
        const auto place = static_cast<float>(line[0] * x + line[1] * y + line[2]);
        return side > 0 ? std::min(std::max(0.0F, place), static_cast<float>(side)) : place;
      };
      const float first = kept != nullptr ? edge(box.left, box.top) : 0;
      const float last = kept != nullptr ? edge(box.right, box.bottom) : 0;
      edges[axis] = std::min(first, last);
      edges[axis + 2] = std::max(first, last);
    }
  }

 private:
  CUDATENSOR_HD float softmax(int frame, int anchor, float logit) const {
    float sum = 0;
    for (int other = 0; other <= classes; ++other)
      sum += expf(scores.at(frame, anchor, other) - logit);
    return 1 / sum;
  }

  CUDATENSOR_HD bool is_wanted(int32_t class_id) const {
    int low = 0;
    for (int high = wanted_count; low < high;) {
      const int middle = (low + high) / 2;
      wanted[middle] < class_id ? low = middle + 1 : high = middle;
    }
    return wanted_count < 0 || (low < wanted_count && wanted[low] == class_id);
  }

  CUDATENSOR_HD Corners decode(int frame, int anchor) const {
    // Without a choice of type between them, a GPU has the four loads under way at once.
    const auto four = [&](auto read) { return Corners{read(0), read(1), read(2), read(3)}; };
    auto [x, y, width, height] =
        boxes.dtype == DType::float32
            ? four([&](int item) { return boxes.read<float>(frame, anchor, item); })
            : four([&](int item) { return boxes.at(frame, anchor, item); });
    if (coding == BoxCoding::corners) return {x, y, width, height};
    if (coding == BoxCoding::grid) {
      int stride = 8;
      int columns = 0;
      for (;; stride *= 2) {
        columns = divide_up(image.width, stride);
        const int cells = columns * divide_up(image.height, stride);
        if (anchor < cells) break;
        anchor -= cells;
      }
      const int row = anchor / columns;
      const auto pixels = static_cast<float>(stride);
      x = (x + static_cast<float>(anchor % columns)) * pixels;
      y = (y + static_cast<float>(row)) * pixels;
      width = expf(width) * pixels;
      height = expf(height) * pixels;
    }
    return {x - width / 2, y - height / 2, x + width / 2, y + height / 2};
  }
};

void run_on_cpu(const Plan& plan, const BoxMapping* mappings);
void run_on_cuda(const Plan& plan, const BoxMapping* mappings, const Stream& stream);

}  // namespace cudatensor::detection

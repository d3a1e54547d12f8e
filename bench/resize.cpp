#include "bench/resize.hpp"

#include <cmath>
#include <cstring>
#include <random>

#include "tests/support/resize_reference.hpp"

namespace cudatensor::bench {
namespace {

constexpr int kPitchAlignment = 256;  // As decoders give.

constexpr PixelFormat kP010{
    ColorModel::yuv, {{{0, 0, 1, 0, 0, 10, 6}, {1, 0, 2, 1, 1, 10, 6}, {1, 1, 2, 1, 1, 10, 6}}}, 2};

test::Samples samples_of(const Picture& picture, const std::vector<uint8_t>* planes) {
  const PixelFormat& format = picture.format;
  const int span = format.model == ColorModel::yuv ? 2 : 1;
  const int depth = format.components[0].depth;
  test::Samples samples{format.model, picture.size, {},           {depth, depth, depth},
                        span,         span,         picture.color};
  for (const Component& at : format.components) {
    test::Grid& grid =
        samples.components.emplace_back(divide_up(picture.size.width, 1 << at.log2_subsampling_x),
                                        divide_up(picture.size.height, 1 << at.log2_subsampling_y));
    for (int y = 0; y < grid.height; ++y) {
      const uint8_t* row = &planes[at.plane][y * picture.planes[at.plane].stride];
      for (int x = 0; x < grid.width; ++x) {
        const uint8_t* word = &row[(at.offset + x * at.step) * format.word_bytes];
        grid.at(x, y) = (format.word_bytes == 2 ? word[0] | word[1] << 8 : word[0]) >> at.shift;
      }
    }
  }
  return samples;
}

// How many of a plane's `rows` have a weight in `height` rows of a filter that is not widened.
int64_t rows_with_weight(int rows, int height, Method method) {
  const int reach = method == Method::bicubic ? 2 : 1;
  std::set<int> read;
  for (int y = 0; y < height && rows > 0; ++y) {
    const double position = (y + 0.5) * rows / height - 0.5;
    const int below = static_cast<int>(std::floor(position));
    read.insert(std::clamp(below, 0, rows - 1));
    for (int tap = 1 - reach; position > below && tap <= reach; ++tap) {
      read.insert(std::clamp(below + tap, 0, rows - 1));
    }
  }
  return std::ssize(read);
}

template <const PixelFormat& Format>
void ours(Trial& trial) {
  const ResizeProblem p(trial, Format);
  const DType dtype = p.images().dtype();
  const double rounding = dtype == DType::uint8 ? 0.5 : dtype == DType::float16 ? 255.0 / 4096 : 0;
  trial.set_floor_bytes(p.floor_bytes());
  trial.measure([&] { resize(p.frames(), p.images(), p.options(), trial.stream()); },
                [&] { return p.is_within(rounding + 1e-3); });
}

const Family kNv12("letterbox_nv12", {{"ours", ours<formats::nv12>}, {"NPP", npp_chain}});
const Family kI420("letterbox_i420", {{"ours", ours<formats::i420>}});
const Family kTenBit("letterbox_p010", {{"ours", ours<kP010>}});
const Family kRgb("letterbox_rgb", {{"ours", ours<formats::rgb>}, {"NPP", npp_batch_resize}});
const Family kClip("clip", {{"ours", ours<formats::nv12>}});
const Family kRegions("regions", {{"ours", ours<formats::nv12>}});
const Family kAntialias("antialias", {{"ours", ours<formats::planar_rgb>}});

}  // namespace

ResizeProblem::ResizeProblem(Trial& trial, const PixelFormat& format) : stream_(trial.stream()) {
  const auto parameter = [&](const char* name) { return static_cast<int>(trial.parameter(name)); };
  const int count = parameter("frames");
  const int side = parameter("side");
  const bool is_yuv = format.model == ColorModel::yuv;
  const bool is_packed = format.components[0].step == 3;
  image_size_ = {side, side};
  const int64_t regions = trial.parameter("regions", 0);
  options_.fit.short_side = static_cast<int>(trial.parameter("short_side", 0));
  options_.antialias = (!is_yuv && !is_packed) || regions > 0 || options_.fit.short_side > 0;
  options_.fit.keep_ratio = options_.fit.keep_center = !options_.antialias;
  options_.method = trial.parameter("cubic", 0) != 0 ? Method::bicubic : Method::bilinear;
  options_.pad_value = {114, 114, 114};

  const int alignment = static_cast<int>(trial.parameter("align", kPitchAlignment));
  for (int frame = 0; frame < count; ++frame) {
    Picture picture{
        format, {parameter("width"), parameter("height")}, {}, {!is_yuv, 0.2126, 0.0722, true}};
    for (int plane = 0; plane < kMaxPlanes; ++plane) {
      const PlaneExtent extent = plane_extent(format, picture.size, plane);
      const int stride = round_up(extent.row_bytes, alignment);
      const size_t bytes = static_cast<size_t>(stride) * extent.rows;
      picture.planes[plane] = {static_cast<uint8_t*>(planes_.emplace_back(bytes, stream_).data()),
                               stride};
    }
    frames_.push_back({picture, {}, {.transpose = trial.parameter("turned", 0) != 0}});
  }
  if (trial.parameter("bare", 0) != 0) {
    image_size_ = content().size();
    options_.fit = {};
  }
  host_planes_.resize(planes_.size());
  for (const int frame : checked_frames()) fill(frame, false);
  // The frames between repeat the first, in memory of their own.
  for (size_t i = kMaxPlanes; i + kMaxPlanes < planes_.size(); ++i) {
    copy_bytes(planes_[i % kMaxPlanes].data(), planes_[i].data(), planes_[i].size(), stream_);
  }

  // As in torch_peers.py. Region i is of frame i modulo their number.
  for (int i = 0; i < regions; ++i) {
    if (i >= count) frames_.push_back(frames_[i % count]);
    const Size whole = frames_[i].picture.size;
    const Size part{60 + i * 97 % 341, 60 + i * 211 % 341};
    frames_[i].crop = Rect{i * 613 % (whole.width - part.width),
                           i * 389 % (whole.height - part.height), part.width, part.height};
  }

  const int bits = parameter("bits");
  const int64_t slots = std::ssize(frames_);
  const DType dtype = bits == 8 ? DType::uint8 : bits == 16 ? DType::float16 : DType::float32;
  const auto [width, height] = image_size_;
  output_ = Allocation(slots * 3 * height * width * size_of(dtype), stream_);
  zero_bytes(output_.data(), output_.size(), stream_);
  images_ = dtype == DType::uint8
                ? AnyTensor(output_.data(), dtype, {slots, height, width, 3}).permute({0, 3, 1, 2})
                : AnyTensor(output_.data(), dtype, {slots, 3, height, width});
}

void ResizeProblem::fill(int frame, bool smooth) {
  std::mt19937_64 engine(frame);
  for (int plane = 0; plane < kMaxPlanes; ++plane) {
    std::vector<uint8_t>& bytes = host_planes_[frame * kMaxPlanes + plane];
    bytes.resize(planes_[frame * kMaxPlanes + plane].size());
    const int stride = frames_[frame].picture.planes[plane].stride;
    if (smooth) {
      for (int i = 0; i < std::ssize(bytes); ++i) {
        const int row = i / stride;
        bytes[i] =
            static_cast<uint8_t>(128 + 25 * std::sin(0.004 * (i % stride + 2 * row) + plane));
      }
    } else {
      for (size_t i = 0; i < bytes.size(); i += sizeof(uint64_t)) {
        const uint64_t noise = engine();
        std::memcpy(&bytes[i], &noise, std::min(sizeof(noise), bytes.size() - i));
      }
    }
    copy_bytes(bytes.data(), planes_[frame * kMaxPlanes + plane].data(), bytes.size(), stream_);
  }
  stream_.synchronize();
}

int64_t ResizeProblem::floor_bytes() const {
  int64_t bytes = static_cast<int64_t>(output_.size());
  for (const Frame& frame : frames_) {
    const Placement placed = place(frame, image_size_, options_.fit);
    const double shown = 1.0 * placed.content.width * placed.content.height / placed.scaled.width /
                         placed.scaled.height;
    const int height = frame.orientation.transpose ? placed.content.width : placed.content.height;
    for (int plane = 0; plane < kMaxPlanes; ++plane) {
      const auto [row_bytes, rows] = plane_extent(frame.picture.format, frame.area().size(), plane);
      const int64_t read =
          options_.antialias ? rows : rows_with_weight(rows, height, options_.method);
      bytes += std::llround(shown * static_cast<double>(read * row_bytes));
    }
  }
  return bytes;
}

bool ResizeProblem::is_within(double levels) const {
  bool is_right = true;
  for (const int frame : checked_frames()) {
    const auto expected = test::reference_resize(
        samples_of(frames_[frame].picture, &host_planes_[frame * kMaxPlanes]),
        {frames_[frame].crop, frames_[frame].orientation}, image_size_, options_);
    std::vector<std::byte> bytes(output_.size() / frames_.size());
    copy_bytes(images_.slice(0, frame, frame + 1).data(), bytes.data(), bytes.size(), stream_);
    stream_.synchronize();
    const AnyTensor image(bytes.data(), images_.dtype(), images_.shape().axes(1, 4),
                          images_.strides().axes(1, 4));
    const double to_levels = is_float(image.dtype()) ? 255 : 1;
    visit_dtype(image.dtype(), [&](auto item) {
      const auto found = image.as<decltype(item), 3>();
      for (int i = 0; i < found.count(); ++i) {
        const int c = i % 3;
        const int x = i / 3 % image_size_.width;
        const int y = i / 3 / image_size_.width;
        is_right &= std::abs(static_cast<double>(found[c][y][x]) * to_levels -
                             expected[c].at(x, y)) <= levels;
      }
    });
  }
  return is_right;
}

bool ResizeProblem::is_roughly_right(const std::function<void()>& work) {
  for (const int frame : checked_frames()) fill(frame, true);
  work();
  const bool is_right = is_within(6);
  for (const int frame : checked_frames()) fill(frame, false);
  return is_right;
}

}  // namespace cudatensor::bench

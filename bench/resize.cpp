#include "bench/resize.hpp"

#include <cmath>
#include <cstring>
#include <random>
#include <set>

#include "tests/support/resize_reference.hpp"

namespace cudatensor::bench {
namespace {

constexpr int kPitchAlignment = 256;  // As decoders give.

test::Samples samples_of(const Picture& picture, const std::vector<uint8_t>* planes) {
  const int span = picture.format.model == ColorModel::yuv ? 2 : 1;
  test::Samples samples{picture.format.model, picture.size, {}, {8, 8, 8}, span, span,
                        picture.color};
  for (const Component& at : picture.format.components) {
    test::Grid& grid = samples.components.emplace_back(
        picture.size.width >> at.log2_subsampling_x, picture.size.height >> at.log2_subsampling_y);
    for (int y = 0; y < grid.height; ++y) {
      const uint8_t* row = &planes[at.plane][y * picture.planes[at.plane].stride];
      for (int x = 0; x < grid.width; ++x) grid.at(x, y) = row[at.offset + x * at.step];
    }
  }
  return samples;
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
const Family kRgb("letterbox_rgb", {{"ours", ours<formats::rgb>}, {"NPP", npp_batch_resize}});
const Family kAntialias("antialias", {{"ours", ours<formats::planar_rgb>}});

}  // namespace

ResizeProblem::ResizeProblem(Trial& trial, const PixelFormat& format) : stream_(trial.stream()) {
  const auto parameter = [&](const char* name) { return static_cast<int>(trial.parameter(name)); };
  const int count = parameter("frames");
  const int side = parameter("side");
  const bool is_yuv = format.model == ColorModel::yuv;
  const bool is_packed = format.components[0].step == 3;
  image_size_ = {side, side};
  options_.antialias = !is_yuv && !is_packed;
  options_.fit.keep_ratio = options_.fit.keep_center = !options_.antialias;
  options_.pad_value = {114, 114, 114};

  for (int frame = 0; frame < count; ++frame) {
    Picture picture{
        format, {parameter("width"), parameter("height")}, {}, {!is_yuv, 0.2126, 0.0722, true}};
    for (int plane = 0; plane < kMaxPlanes; ++plane) {
      const PlaneExtent extent = plane_extent(format, picture.size, plane);
      const int stride = round_up(extent.row_bytes, kPitchAlignment);
      const size_t bytes = host_planes_.emplace_back(stride * extent.rows).size();
      picture.planes[plane] = {static_cast<uint8_t*>(planes_.emplace_back(bytes, stream_).data()),
                               stride};
    }
    frames_.push_back({picture});
    fill(frame, false);
  }

  const int bits = parameter("bits");
  const DType dtype = bits == 8 ? DType::uint8 : bits == 16 ? DType::float16 : DType::float32;
  output_ = Allocation(int64_t{count} * 3 * side * side * size_of(dtype), stream_);
  zero_bytes(output_.data(), output_.size(), stream_);
  images_ = is_packed
                ? AnyTensor(output_.data(), dtype, {count, side, side, 3}).permute({0, 3, 1, 2})
                : AnyTensor(output_.data(), dtype, {count, 3, side, side});
}

void ResizeProblem::fill(int frame, bool smooth) {
  std::mt19937_64 engine(frame);
  for (int plane = 0; plane < kMaxPlanes; ++plane) {
    std::vector<uint8_t>& bytes = host_planes_[frame * kMaxPlanes + plane];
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
        std::memcpy(&bytes[i], &noise, sizeof(noise));
      }
    }
    copy_bytes(bytes.data(), planes_[frame * kMaxPlanes + plane].data(), bytes.size(), stream_);
  }
  stream_.synchronize();
}

int64_t ResizeProblem::floor_bytes() const {
  const Picture& picture = frames_[0].picture;
  int64_t input = 0;
  for (int plane = 0; plane < kMaxPlanes; ++plane) {
    const PlaneExtent extent = plane_extent(picture.format, picture.size, plane);
    std::set<double> rows;
    for (int y = 0; y < content().height; ++y) {
      const double position = (y + 0.5) * extent.rows / content().height - 0.5;
      rows.insert({std::floor(position), std::ceil(position)});
    }
    input += extent.row_bytes * (options_.antialias ? extent.rows : std::ssize(rows));
  }
  return input * std::ssize(frames_) + static_cast<int64_t>(output_.size());
}

bool ResizeProblem::is_within(double levels) const {
  bool is_right = true;
  for (const int frame : std::set{0, static_cast<int>(frames_.size()) - 1}) {
    const auto expected = test::reference_resize(
        samples_of(frames_[frame].picture, &host_planes_[frame * kMaxPlanes]), {}, image_size_,
        options_);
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
  const int last = static_cast<int>(frames_.size()) - 1;
  for (const int frame : {0, last}) fill(frame, true);
  work();
  const bool is_right = is_within(6);
  for (const int frame : {0, last}) fill(frame, false);
  return is_right;
}

}  // namespace cudatensor::bench

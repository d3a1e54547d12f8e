#include "tests/support/property.hpp"
#include "tests/kernels/resize/fixture.hpp"

namespace cudatensor::test {
namespace {

// Of a level, from 0 to 255.
constexpr double kTolerance = 1e-3;

constexpr Size kFillsAGpu{2050, 1090};

constexpr PixelFormat kXbgr{ColorModel::rgb, {{{0, 3, 4}, {0, 2, 4}, {0, 1, 4}}}};
constexpr PixelFormat kNv21{ColorModel::yuv, {{{0}, {1, 1, 2, 1, 1}, {1, 0, 2, 1, 1}}}};

PixelFormat draw_format() {
  using enum ColorModel;
  return draw_from<PixelFormat>({
      formats::gray8,
      formats::rgb,
      formats::bgrx,
      formats::planar_rgb,
      formats::i420,
      formats::nv12,
      formats::yuy2,
      kXbgr,
      kNv21,
      {yuv, {{{0, 1, 2}, {0, 0, 4, 1}, {0, 2, 4, 1}}}},                                      // UYVY
      {yuv, {{{0}, {1, 0, 1, 2, 2}, {2, 0, 1, 2, 2}}}},                                      // YUV9
      {yuv, {{{0, 0, 1, 0, 0, 10, 6}, {1, 0, 2, 1, 1, 10, 6}, {1, 1, 2, 1, 1, 10, 6}}}, 2},  // P010
      {yuv,
       {{{0, 0, 1, 0, 0, 12}, {1, 0, 1, 1, 0, 12}, {2, 0, 1, 1, 0, 12}}},
       2,
       true},                                                                           // I422_12BE
      {gray, {{{.depth = 16}}}, 2},                                                     // GRAY16_LE
      {rgb, {{{0, 1, 4, 0, 0, 16}, {0, 2, 4, 0, 0, 16}, {0, 3, 4, 0, 0, 16}}}, 2},      // ARGB64
      {rgb, {{{.depth = 5, .shift = 11}, {.depth = 6, .shift = 5}, {.depth = 5}}}, 2},  // RGB16
      {yuv, {{{.depth = 10, .shift = 10}, {.depth = 10}, {.depth = 10, .shift = 20}}}, 4},  // Y410
  });
}

// Mostly small, and sometimes long enough in one direction for several tiles and chunks.
Size draw_size(int longest) {
  const int a = draw(1, draw_flag() ? 12 : 70);
  const int b = draw(1, draw_from({12, 70, longest}));
  return draw_flag() ? Size{a, b} : Size{b, a};
}

ResizeOptions draw_options() {
  return {
      .fit = {.keep_ratio = draw_flag(),
              .keep_center = draw_flag(),
              .upscale = draw_flag(),
              .rounding = draw_from({Rounding::nearest, Rounding::floor}),
              .short_side = draw(0, 3) == 0 ? draw(1, 60) : 0},
      .method = draw_from({Method::nearest, Method::bilinear, Method::bilinear, Method::bicubic}),
      .antialias = draw_flag(),
      .pad_value = {1.0 * draw(0, 255), 1.0 * draw(0, 255), 1.0 * draw(0, 255)}};
}

// The most that storing `value` as `dtype` may change it.
double storage_error(DType dtype, double value) {
  if (dtype == DType::uint8) return 0.5;
  const int precision = dtype == DType::float16 ? 11 : dtype == DType::bfloat16 ? 8 : 24;
  return std::ldexp(std::abs(value), -precision);
}

class ResizeProperty : public ResizeTest {
 protected:
  struct Input {
    Samples samples;
    Viewing viewing;
    Frame frame;
  };

  // A GPU has a kernel of its own for batches that are all packed RGB.
  std::vector<Input> draw_batch(int frames) {
    const bool is_packed_rgb = draw(0, 3) == 0;
    std::vector<Input> inputs(frames);
    for (Input& input : inputs)
      input = draw_input(is_packed_rgb ? draw_from({formats::rgb, kXbgr}) : draw_format());
    return inputs;
  }

  Input draw_input(const PixelFormat& format) { return draw_input(format, draw_size(900)); }

  Input draw_input(const PixelFormat& format, const Size& size) {
    ColorSpace color = draw_from({kBt601, kBt709});
    color.full_range = draw_flag();
    color.cosited_x = draw_flag();
    color.cosited_y = draw_flag();
    auto engine = draw_engine();
    const Samples samples = make_samples(format, size, color, [&](int c, int, int) {
      return engine() % (1 << format.components[c].depth);
    });

    Viewing viewing{
        {}, {draw_flag(), draw_flag(), draw_flag()}, draw_from({1.0, 1.0, 40.0 / 33, 0.5})};
    if (draw_flag()) {
      const int x = draw(0, size.width - 1);
      const int y = draw(0, size.height - 1);
      viewing.crop = Rect{x, y, draw(0, size.width - x), draw(1, size.height - y)};
    }
    const Picture picture = draw(0, 3) == 0
                                ? upload_aligned(format, samples)
                                : upload(format, samples, draw(0, 7), draw_from({0, 0, 1, 2}));
    return {samples, viewing, {picture, viewing.crop, viewing.orientation, viewing.pixel_aspect}};
  }

  void require_reference(const std::vector<Input>& inputs, const Output& output,
                         const ResizeOptions& options) {
    std::vector<Frame> frames(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) frames[i] = inputs[i].frame;
    const auto images = run(frames, output, options);
    for (size_t slot = 0; slot < inputs.size(); ++slot) {
      const auto levels =
          reference_resize(inputs[slot].samples, inputs[slot].viewing, output.size, options);
      for (size_t c = 0; c < levels.size(); ++c) {
        const bool normalized = output.dtype != DType::uint8;
        const double gain = normalized ? options.scale / options.std[c] : 1;
        const double bias = normalized ? -options.mean[c] / options.std[c] : 0;
        for (size_t i = 0; i < levels[c].values.size(); ++i) {
          const double expected = levels[c].values[i] * gain + bias;
          const double error = std::abs(images[slot][c].values[i] - expected);
          const double allowed =
              kTolerance * std::abs(gain) + storage_error(output.dtype, expected);
          if (!(error <= allowed)) {
            RC_FAIL(concat("slot ", slot, ", channel ", c, ", item ", i, " is off by ", error));
          }
        }
      }
    }
    for (size_t slot = inputs.size(); slot < images.size(); ++slot) {
      const std::vector zeros(3, Grid(output.size.width, output.size.height));
      RC_ASSERT(largest_difference(images[slot], zeros) == 0);
    }
  }

  void require_same_bits(const std::array<Frame, 2>& kinds, const Size& size,
                         const ResizeOptions& options) {
    const DType dtype = draw_from({DType::float32, DType::uint8, DType::float16});
    const bool interleaved = draw_flag();
    const int64_t image_bytes = int64_t{3} * size.width * size.height * size_of(dtype);
    const auto bytes_of = [&](const std::vector<Frame>& frames, int64_t slots) {
      DeviceTensor<uint8_t, 1> memory({slots * image_bytes}, stream());
      const AnyTensor planes(memory.data(), dtype, {slots, 3, size.height, size.width});
      const AnyTensor pixels(memory.data(), dtype, {slots, size.height, size.width, 3});
      resize(frames, interleaved ? pixels.permute({0, 3, 1, 2}) : planes, options, stream());
      return to_host(memory);
    };

    std::vector<Frame> frames(draw_from({2, 64, 65}));
    for (size_t i = 0; i < frames.size(); ++i) frames[i] = kinds[i % 2];
    const std::vector<uint8_t> batch = bytes_of(frames, draw_from({65, 150, 300}));
    const std::vector<uint8_t> alone[] = {bytes_of({kinds[0]}, 1), bytes_of({kinds[1]}, 1)};
    const std::vector<uint8_t> zeros(image_bytes);
    for (size_t slot = 0; slot < batch.size() / image_bytes; ++slot) {
      const std::vector<uint8_t>& expected = slot < frames.size() ? alone[slot % 2] : zeros;
      RC_ASSERT(std::equal(expected.begin(), expected.end(), &batch[slot * image_bytes]));
    }
  }
};
TEST_ON_BOTH_BACKENDS(ResizeProperty);

TEST_P(ResizeProperty, TensorsAgreeWithTheReference) {
  check_property([&] {
    drop_uploads();
    const std::vector<Input> inputs = draw_batch(draw(1, 6));
    ResizeOptions options = draw_options();
    options.color = draw_from({Color::rgb, Color::bgr, Color::gray});
    options.mean = {0.485, 0.456, -0.406};
    options.std = {0.229, -0.224, 2.0};
    const Output output{
        draw_size(150),
        draw_from({DType::float32, DType::float32, DType::uint8, DType::float16, DType::bfloat16}),
        draw_flag(), draw(0, 1)};

    require_reference(inputs, output, options);
  });
}

// A GPU cuts its work into larger tiles when there is more of it, and takes many frames' plans by
// another way than few.
TEST_P(ResizeProperty, AFrameGivesTheSameBitsInABatchOfAnySize) {
  check_property([&] {
    drop_uploads();
    const std::vector<Input> inputs = draw_batch(2);
    const ResizeOptions options = draw_options();
    require_same_bits({inputs[0].frame, inputs[1].frame}, {draw(65, 80), draw(33, 48)}, options);
  });
}

// A GPU's tensor cores take such frames up to some ratio, also out of a mixed batch.
TEST_P(ResizeProperty, PlanesOfBytesThatShrinkMuchAgreeWithTheReferenceInAnyBatch) {
  check_property([&] {
    drop_uploads();
    const Size size{draw(1, 40), draw(1, 40)};
    const int side = std::max(size.width, size.height);
    const auto draw_frame = [&](const PixelFormat& format) {
      const int width = round_up(draw(2 * side, 15 * side), draw_from({1, 16, 32, 32}));
      return draw_input(format, {width, draw(2 * side, 5 * side)});
    };
    const PixelFormat format =
        draw_from({formats::nv12, kNv21, formats::i420, formats::planar_rgb, formats::gray8});
    const std::vector inputs{draw_frame(format), draw_frame(draw_flag() ? format : draw_format())};
    ResizeOptions options = draw_options();
    options.method = draw_from({Method::bilinear, Method::bicubic});
    options.antialias = true;
    require_reference(inputs, {size}, options);
    require_same_bits({inputs[0].frame, inputs[1].frame}, size, options);
  });
}

// A GPU has a kernel of its own from packed bytes to packed bytes, if few rows are skipped.
TEST_P(ResizeProperty, InterleavedBytesAreThoseOfPlanes) {
  check_property([&] {
    drop_uploads();
    std::vector<Frame> frames(draw(1, 3));
    ResizeOptions options = draw_options();
    options.antialias = false;
    options.color = draw_from({Color::rgb, Color::bgr});
    Size size{4, 1};
    for (Frame& frame : frames) {
      frame = draw_input(draw_from({formats::rgb, formats::bgrx, kXbgr})).frame;
      frame.picture.color.full_range = true;
      frame.orientation = {.mirror_x = draw_flag()};
      size = {std::max(size.width, frame.area().width), std::max(size.height, frame.area().height)};
    }
    const auto scaled = [](int side) { return std::min(side * draw(3, 25) / 10 + 1, 600); };
    size = {round_up(scaled(size.width), 4), scaled(size.height)};
    const int spare_slots = draw(0, 1);

    const auto pixels = run(frames, {size, DType::uint8, true, spare_slots}, options);
    const auto planes = run(frames, {size, DType::uint8, false, spare_slots}, options);
    for (size_t slot = 0; slot < planes.size(); ++slot)
      RC_ASSERT(largest_difference(pixels[slot], planes[slot]) == 0);
  });
}

// Aligned rows at these ratios pass through a GPU's shared memory in bands.
TEST_P(ResizeProperty, BandsOfBytesAreThoseOfPlanes) {
  check_property([&] {
    drop_uploads();
    const PixelFormat format = draw_from({formats::rgb, formats::rgb, formats::bgrx});
    const Size size{4 * draw(1, 70), draw(1, 120)};
    const auto scaled = [ratio = draw(150, 207)](int side) { return side * ratio / 100 + 1; };
    auto engine = draw_engine();
    const Samples samples =
        make_samples(format, {scaled(size.width), scaled(size.height)}, {.full_range = true},
                     [&](int, int, int) { return engine() % 256; });
    Frame frame{upload(format, samples, 0, 0, 16)};
    frame.orientation.mirror_x = draw_flag();
    // Many frames get higher tiles.
    const std::vector frames(stream().is_cuda() ? draw_from({1, 1, 3, 3, 3, 70, 200}) : 2, frame);
    ResizeOptions options = draw_options();
    options.antialias = false;
    options.method = Method::bilinear;
    options.color = draw_from({Color::rgb, Color::bgr});
    const Size image{size.width + 4 * draw(0, 1), size.height + draw(0, 1) * size.height / 30};

    const auto pixels = run(frames, {image, DType::uint8, true, 1}, options);
    const auto planes = run({frame}, {image, DType::uint8, false, 1}, options);
    for (size_t slot = 0; slot < pixels.size(); ++slot)
      RC_ASSERT(largest_difference(pixels[slot], planes[slot < frames.size() ? 0 : 1]) == 0);
  });
}

// What component `c` of the video should hold at (x, y) of its own grid.
double expected_video_sample(const std::vector<Grid>& rgb, const MutablePicture& video, int c,
                             int x, int y) {
  const ColorSpace& color = video.color;
  const auto in_range = [&](double level) {
    return color.full_range ? level : 16 + level * 219 / 255;
  };
  const auto weighted = [&](double kr, double kb, int at_x, int at_y) {
    return kr * rgb[0].at(at_x, at_y) + (1 - kr - kb) * rgb[1].at(at_x, at_y) +
           kb * rgb[2].at(at_x, at_y);
  };
  if (video.format.model == ColorModel::rgb) return in_range(rgb[c].at(x, y));
  if (video.format.model == ColorModel::gray) return in_range(weighted(0.299, 0.114, x, y));
  if (c == 0) return in_range(weighted(color.kr, color.kb, x, y));

  double sum = 0;
  int count = 0;
  for (int row = 2 * y; row < std::min(2 * y + (color.cosited_y ? 1 : 2), video.size.height);
       ++row) {
    for (int column = 2 * x; column < std::min(2 * x + (color.cosited_x ? 1 : 2), video.size.width);
         ++column) {
      sum += rgb[c == 1 ? 2 : 0].at(column, row) - weighted(color.kr, color.kb, column, row);
      ++count;
    }
  }
  const double chroma = sum / count / (2 * (1 - (c == 1 ? color.kb : color.kr)));
  return std::min(128 + chroma * (color.full_range ? 1 : 224.0 / 255), 255.0);
}

TEST_P(ResizeProperty, VideoAgreesWithTheReference) {
  check_property([&] {
    drop_uploads();
    const Input input = draw_input(draw_format());
    const ResizeOptions options = draw_options();
    MutablePicture video{draw_from({formats::gray8, formats::rgb, formats::bgrx, kXbgr,
                                    formats::planar_rgb, formats::i420, formats::nv12, kNv21}),
                         draw(0, 24) == 0 ? kFillsAGpu : draw_size(150),
                         {},
                         {draw_flag(), 0.2126, 0.0722, draw_flag(), draw_flag()}};
    const int stride = 4 * video.size.width + draw(0, 5);
    const int64_t plane_size = int64_t{stride} * video.size.height;
    constexpr uint8_t kUntouched = 77;
    auto memory = to_device(std::vector(3 * plane_size, kUntouched), {3, plane_size});
    for (int plane = 0; plane < 3; ++plane)
      video.planes[plane] = {memory.view()[plane].data(), stride};
    resize(input.frame, video, options, stream());

    std::vector<uint8_t> bytes = to_host(memory);
    const auto rgb = reference_resize(input.samples, input.viewing, video.size, options);
    for (int c = 0; c < video.format.component_count(); ++c) {
      const Component& at = video.format.components[c];
      for (int y = 0; y < divide_up(video.size.height, 1 << at.log2_subsampling_y); ++y) {
        for (int x = 0; x < divide_up(video.size.width, 1 << at.log2_subsampling_x); ++x) {
          uint8_t& byte = bytes[at.plane * plane_size + y * stride + at.offset + x * at.step];
          const double error = std::abs(byte - expected_video_sample(rgb, video, c, x, y));
          if (error > 0.5 + kTolerance)
            RC_FAIL(concat("component ", c, " at ", x, ",", y, " is off by ", error));
          byte = kUntouched;
        }
      }
    }
    const int fillers =
        video.format.components[0].step == 4 ? video.size.width * video.size.height : 0;
    RC_ASSERT(std::ranges::count(bytes, 255) == fillers);
    RC_ASSERT(std::ranges::count(bytes, kUntouched) == std::ssize(bytes) - fillers);
  });
}

// A picture whose red and green are its own coordinates shows where each pixel came from.
TEST_P(ResizeProperty, ToFrameLeadsToThePixelThatIsShown) {
  check_property([&] {
    drop_uploads();
    const Size size{draw(8, 255), draw(8, 255)};
    const auto coordinates = [](int c, int x, int y) { return c == 0 ? x : y; };
    const int left = draw(0, size.width - 4);
    const int top = draw(0, size.height - 4);
    const Rect crop{left, top, draw(2, size.width - left), draw(2, size.height - top)};
    const Frame frame{upload(formats::rgb, make_samples(formats::rgb, size, {}, coordinates)),
                      crop,
                      {draw_flag(), draw_flag(), draw_flag()},
                      draw_from({1.0, 0.75})};
    const ResizeOptions options{.fit = draw_options().fit, .scale = 1};
    const Size image_size = draw_size(100);

    const auto image = run({frame}, {image_size}, options)[0];
    const auto [scaled, content, m] = place(frame, image_size, options.fit);
    for (int y = content.y; y < content.y + content.height; ++y) {
      for (int x = content.x; x < content.x + content.width; ++x) {
        const double column = m[0] * (x + 0.5) + m[1] * (y + 0.5) + m[2] - 0.5;
        const double row = m[3] * (x + 0.5) + m[4] * (y + 0.5) + m[5] - 0.5;
        RC_ASSERT(std::abs(image[0].at(x, y) -
                           std::clamp<double>(column, left, left + crop.width - 1)) < kTolerance);
        RC_ASSERT(std::abs(image[1].at(x, y) -
                           std::clamp<double>(row, top, top + crop.height - 1)) < kTolerance);
      }
    }
  });
}

}  // namespace
}  // namespace cudatensor::test

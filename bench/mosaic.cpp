#include <random>

#include "bench/harness.hpp"
#include "kernels/draw/draw.hpp"
#include "kernels/resize/resize.hpp"

namespace cudatensor::bench {
namespace {

constexpr Size kFrame{1920, 1080};
constexpr int kColumns = 4;
constexpr Size kCell{kFrame.width / kColumns, kFrame.height / kColumns};
constexpr Size kLabel{72, 16};  // As of "person #123" in such a cell.
constexpr int kLabelBytes = kLabel.width * kLabel.height;

template <class Byte>
BasicPicture<Byte> nv12_in(const Tensor<Byte, 2>& rows) {
  return {formats::nv12,
          kFrame,
          {{{rows.data(), kFrame.width}, {rows[kFrame.height].data(), kFrame.width}}}};
}

// The three launches that cudaoverlay makes for a batch and the frame that shows it.
void our_mosaic(Trial& trial) {
  constexpr int kSources = kColumns * kColumns;
  constexpr int kRows = kFrame.height * 3 / 2;
  const int boxes = static_cast<int>(trial.parameter("boxes"));
  const Stream& stream = trial.stream();
  const auto sources =
      trial.to_device(std::vector<uint8_t>(size_t{kSources} * kRows * kFrame.width, 128),
                      {kSources, kRows, kFrame.width});
  const int ink = kSources * (boxes + 1) * kLabelBytes;
  const auto sheet = trial.to_device(std::vector<uint8_t>(ink, 0), {ink});
  DeviceTensor<uint8_t, 4> cells({kSources, 3, kCell.height, kCell.width}, stream);
  DeviceTensor<uint8_t, 3> canvas({3, kFrame.height, kFrame.width}, stream);
  DeviceTensor<uint8_t, 2> video({kRows, kFrame.width}, stream);

  std::vector<Frame> frames;
  Drawing drawing;
  std::mt19937 engine;
  std::uniform_real_distribution<double> unit;
  constexpr Rgba kWhite{255, 255, 255};
  for (int i = 0; i < kSources; ++i) {
    frames.push_back({nv12_in(sources.view()[i])});
    const Rect place{i % kColumns * kCell.width, i / kColumns * kCell.height, kCell.width,
                     kCell.height};
    drawing.clip_to(place);
    drawing.picture(place, cells.view()[i]);
    for (int k = 0; k < boxes; ++k) {
      // People of 100 to 400 pixels in the source, clear of the cell's last rows.
      const double height = 25 + 75 * unit(engine);
      const Point corner{place.x + 400 * unit(engine), place.y + 16 + 150 * unit(engine)};
      drawing.outline(corner, {corner.x + height / 2, corner.y + height}, 1.5, kWhite);
      drawing.label(static_cast<int>(corner.x), static_cast<int>(corner.y) - kLabel.height,
                    {(i * (boxes + 1) + k) * kLabelBytes, kLabel}, kWhite);
    }
    drawing.label(place.x, place.y, {(i * (boxes + 1) + boxes) * kLabelBytes, kLabel}, kWhite);
  }

  const auto is_right = [&] {
    const std::vector<uint8_t> luma = to_host(video.view(), stream);
    for (int i = 0; i < kSources; ++i) {
      const int corner = i / kColumns * kCell.height * kFrame.width + i % kColumns * kCell.width;
      if (luma[corner] != 255 || luma[corner + (kCell.height - 1) * kFrame.width] != 128)
        return false;
    }
    return true;
  };
  trial.measure(
      [&] {
        resize(frames, cells.view(), {.antialias = trial.parameter("antialias", 0) != 0}, stream);
        drawing.draw_on(canvas.view(), sheet.view(), stream);
        resize({as_picture(canvas.view())}, nv12_in(video.view()), {.method = Method::nearest},
               stream);
      },
      is_right);
}

const Family kMosaic("mosaic", {{"ours", our_mosaic}});

}  // namespace
}  // namespace cudatensor::bench

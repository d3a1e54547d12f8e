#include <random>

#include "tests/kernels/resize/fixture.hpp"

namespace cudatensor::test {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;

constexpr double kM1 = 0.1593017578125, kM2 = 78.84375, kC1 = 0.8359375, kC2 = 18.8515625,
                 kC3 = 18.6875;

double from_pq(double signal) {
  const double p = std::pow(signal, 1 / kM2);
  return 1e4 * std::pow(std::max(p - kC1, 0.0) / (kC2 - kC3 * p), 1 / kM1);
}

double to_pq(double light) {
  const double p = std::pow(light / 1e4, kM1);
  return std::pow((kC1 + kC2 * p) / (1 + kC3 * p), kM2);
}

// As BT.2100, BT.2087 and BT.2408 write it. Signals are from 0 to 1.
PerChannel sdr_of(PerChannel rgb, Transfer transfer) {
  const double a = 0.17883277;
  for (double& own : rgb) {
    own = transfer == Transfer::pq ? from_pq(own)
          : own <= 0.5             ? own * own / 3
                       : (std::exp((own - 0.5 + a * std::log(4 * a)) / a) + 1 - 4 * a) / 12;
  }
  const double gain =
      transfer == Transfer::pq
          ? 1
          : 1000 * std::pow(0.2627 * rgb[0] + 0.678 * rgb[1] + 0.0593 * rgb[2], 0.2);
  const double matrix[3][3] = {{1.660491, -0.587641, -0.07285},
                               {-0.12455, 1.1329, -0.00835},
                               {-0.018151, -0.100579, 1.11873}};
  PerChannel light{};
  for (int i = 0; i < 9; ++i) light[i / 3] += gain * matrix[i / 3][i % 3] * rgb[i % 3];
  const double most = std::ranges::max(light);
  const double max_lum = to_pq(203) / to_pq(1000);
  const double knee = 1.5 * max_lum - 0.5;
  double e = std::min(to_pq(most) / to_pq(1000), 1.0);
  if (const double t = (e - knee) / (1 - knee); t > 0) {
    e = (2 * t * t * t - 3 * t * t + 1) * knee + (t * t * t - 2 * t * t + t) * (1 - knee) +
        (-2 * t * t * t + 3 * t * t) * max_lum;
  }
  for (double& own : light)
    own = own > 0 ? 255 * std::pow(own / most * from_pq(e * to_pq(1000)) / 203, 1 / 2.4) : 0;
  return light;
}

class Tones : public ResizeTest {
 protected:
  Frame flat(const PerChannel& signal, Transfer transfer) {
    PixelFormat deep = formats::planar_rgb;
    deep.word_bytes = 2;
    for (Component& own : deep.components) own.depth = 16;
    const auto value = [&](int c, int, int) { return std::round(65535 * signal[c]); };
    return {upload(deep, make_samples(deep, {5, 4}, {.transfer = transfer}, value))};
  }

  std::vector<double> grays_of(const std::vector<double>& signals, Transfer transfer) {
    std::vector<double> levels;
    levels.reserve(signals.size());
    for (const double own : signals)
      levels.push_back(
          run({flat({own, own, own}, transfer)}, {{1, 1}}, {.scale = 1, .tone_map = true})[0][1]
              .values[0]);
    return levels;
  }
};
TEST_ON_BOTH_BACKENDS(Tones);

// The report's gray card is 42.5 % in SDR, and its reference white leaves room for highlights.
TEST_P(Tones, BlackTheGrayCardWhiteAndThePeakLandWhereTheyShould) {
  const auto levels =
      ElementsAre(0, DoubleNear(108.4, 1), DoubleNear(230, 1), DoubleNear(255, 0.01));
  EXPECT_THAT(grays_of({0, 0.38, 0.75, 1}, Transfer::hlg), levels);
  EXPECT_THAT(grays_of({0, 0.38, 0.58, 1}, Transfer::pq), levels);
}

TEST_P(Tones, EachFilterAndOrderEqualsTheFormulasAndLeavesSdrAlone) {
  std::mt19937 engine(1);
  for (int round = 0; round < 8; ++round) {
    std::vector<Frame> frames;
    std::vector<PerChannel> expected;
    for (int i = 0; i < 30; ++i) {
      PerChannel signal{};
      for (double& own : signal) own = static_cast<double>(engine() % 65536) / 65535;
      const auto transfer = static_cast<Transfer>(i % 3);
      frames.push_back(flat(signal, transfer));
      expected.push_back(transfer != Transfer::sdr
                             ? sdr_of(signal, transfer)
                             : PerChannel{255 * signal[0], 255 * signal[1], 255 * signal[2]});
    }
    const ResizeOptions options{.method = round % 2 == 0 ? Method::bilinear : Method::bicubic,
                                .antialias = round % 4 > 1,
                                .color = round < 4 ? Color::rgb : Color::bgr,
                                .scale = 1,
                                .tone_map = true};
    const auto images = run(frames, {{3, 2}}, options);
    for (int i = 0; i < 90; ++i)
      EXPECT_THAT(images[i / 3][round < 4 ? i % 3 : 2 - i % 3].values,
                  testing::Each(DoubleNear(expected[i / 3][i % 3], 0.1)));
  }
}

}  // namespace
}  // namespace cudatensor::test

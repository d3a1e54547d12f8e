// From HLG or PQ to BT.709 SDR by display light, as in ITU-R BT.2408. Both backends use this
// arithmetic. Light is in cd/m².
#pragma once

#include "kernels/resize/color.hpp"

namespace cudatensor::resizing {
namespace tones {

constexpr float kWhite = 203;  // HDR's reference white, and the SDR display's peak.
constexpr float kPeak = 1000;  // Of the HDR display. PQ's brighter colours are clipped to it.

// SMPTE ST 2084.
constexpr float kM1 = 2610.0F / 16384;
constexpr float kM2 = 2523.0F / 32;
constexpr float kC1 = 3424.0F / 4096;
constexpr float kC2 = 2413.0F / 128;
constexpr float kC3 = 2392.0F / 128;

CUDATENSOR_HD float light_of_pq(float signal) {
  const float root = powf(signal, 1 / kM2);
  return 10000 * powf(fmaxf(root - kC1, 0) / (kC2 - kC3 * root), 1 / kM1);
}

CUDATENSOR_HD float pq_of_light(float light) {
  const float power = powf(light / 10000, kM1);
  return powf((kC1 + kC2 * power) / (1 + kC3 * power), kM2);
}

/// BT.2100. It is the scene's light, from 0 to 1.
CUDATENSOR_HD float scene_of_hlg(float signal) {
  return signal <= 0.5F ? signal * signal / 3
                        : (expf((signal - 0.55991073F) / 0.17883277F) + 0.28466892F) / 12;
}

/// The EETF of the report's Annex 5: a Hermite curve in PQ, from a knee to the SDR display's peak.
CUDATENSOR_HD float rolled_off(float light) {
  constexpr float kTop = 0.7518271F;  // kPeak in PQ,
  constexpr float kEnd = 0.5806889F;  // and kWhite.
  constexpr float kKnee = 1.5F * kEnd - 0.5F * kTop;
  const float t = (pq_of_light(fminf(light, kPeak)) - kKnee) / (kTop - kKnee);
  if (t <= 0) return light;
  return light_of_pq(kKnee + (kEnd - kKnee) * t * t * (3 - 2 * t) +
                     (kTop - kKnee) * t * (1 - t) * (1 - t));
}

}  // namespace tones

/// From R, G and B to the output's channels, all from 0 to 255.
CUDATENSOR_HD Triple map_tones(const ToneMap& map, const Triple& levels) {
  using namespace tones;
  float light[3];
  const bool is_hlg = map.transfer == Transfer::hlg;
  for (int c = 0; c < 3; ++c)
    light[c] = is_hlg ? scene_of_hlg(levels[c] / 255) : light_of_pq(levels[c] / 255);
  const float gain =
      is_hlg ? kPeak * powf(0.2627F * light[0] + 0.6780F * light[1] + 0.0593F * light[2], 0.2F) : 1;
  const auto mixed = [&](float red, float green, float blue, int own) {
    const float wide = red * light[0] + green * light[1] + blue * light[2];
    return gain * fmaxf(map.has_wide_gamut ? wide : light[own], 0);
  };
  // BT.2087.
  const float narrow[] = {mixed(1.660491F, -0.587641F, -0.072850F, 0),
                          mixed(-0.124550F, 1.132900F, -0.008350F, 1),
                          mixed(-0.018151F, -0.100579F, 1.118730F, 2)};
  // One factor for all three keeps the hue.
  const float brightest = fmaxf(fmaxf(narrow[0], narrow[1]), fmaxf(narrow[2], 1e-9F));
  const float scale = rolled_off(brightest) / brightest / kWhite;
  const auto level = [&](int c) {
    const float own = c == 0 ? narrow[0] : c == 1 ? narrow[1] : narrow[2];
    return 255 * powf(fminf(own * scale, 1), 1 / 2.4F);
  };
  return {level(map.order[0]), level(map.order[1]), level(map.order[2])};
}

}  // namespace cudatensor::resizing

#pragma once

#include <gst/video/video.h>

#include <nlohmann/json.hpp>

#include "tests/gst/api/fixture.hpp"

namespace cudatensor::test {

using Json = nlohmann::json;

/// Matches a JSON value that is written so.
inline auto Is(const char* text) { return testing::Eq(Json::parse(text)); }

class FrameTest : public ApiTest {
 protected:
  using Probe = std::function<void(GstBuffer*)>;

  /// 8 by 8, in which pixel (x, y) is 10 y + x.
  static Buffer ramp(const std::vector<Rect>& regions = {}) {
    std::vector<uint8_t> pixels(64);
    for (int i = 0; i < 64; ++i) pixels[i] = i / 8 * 10 + i % 8;
    Buffer frame = buffer_of(pixels);
    for (const auto& [x, y, width, height] : regions)
      gst_buffer_add_video_region_of_interest_meta(frame.get(), "thing", x, y, width, height);
    return frame;
  }

  /// Runs the frames, 100 ms apart, into a cudatensorsink, and gives its lines. `probe` gets each
  /// buffer that leaves the element named `model`.
  std::vector<Json> lines_of(const std::string& elements, const std::vector<Buffer>& frames,
                             const Probe& probe = {}, const std::string& sink = "") {
    pipeline = start(concat(elements, " ! cudatensorsink location=", temporary("out"), ' ', sink));
    if (probe) on_buffer(*pipeline, "model", probe);
    int time = 0;
    for (const Buffer& frame : frames) pipeline->push(small, at(100 * time++, frame));
    pipeline->end();
    pipeline->wait_for_end();
    return read_json_lines(temporary("out"));
  }

  /// One field of each line or entry.
  static Json column(const Json& lines, const std::string& path) {
    Json values = Json::array();
    for (const Json& line : lines) values.push_back(line.value(Json::json_pointer(path), Json()));
    return values;
  }

  void TearDown() override {
    pipeline.reset();
    ApiTest::TearDown();
  }

  const std::string small = video_caps("GRAY8", 8, 8);
  const std::string cut = to_bytes + " rois=true method=nearest width=2 height=1";
  std::unique_ptr<Pipeline> pipeline;
};

}  // namespace cudatensor::test

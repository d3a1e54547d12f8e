// What cudaresize and the models behind it ask of one another.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gst/core/ref.hpp"
#include "gst/core/shared_tensor.hpp"

namespace cudatensor::gst {

/// The image that a model takes.
struct ModelInput {
  std::string model;   ///< Its file.
  std::string tensor;  ///< The name by which its element looks the image up.
  DType dtype;
  Layout layout;
  int channels;  ///< 0 if the model leaves it free, as for each side.
  Size size;
};

/// What the elements after a cudaresize, up to the next one, want of it.
struct Demands {
  bool needs_frames = false;
  std::vector<ModelInput> models;
};

/// Asks every branch downstream of a source pad.
Demands query_demands(GstPad* pad);

/// Null if it is another query. Add to them, and leave the query unanswered so that it goes on.
Demands* demands_in(GstQuery* query);

/// The images that will come, as far as settings tell before any frame has.
struct Forecast {
  int slots = 1;
  Size size;  ///< A side of 0 is not known.
};

/// Asks upstream of a sink pad.
Forecast query_forecast(GstPad* pad);

/// Null if it is another query.
Forecast* forecast_in(GstQuery* query);

}  // namespace cudatensor::gst

// A model between two elements, and its results on an appsink: prints the brightest spot of each
// frame of some clips or pictures. See docs/embedding.md. It needs only what is installed:
//   c++ brightest_spot.cpp $(pkg-config --cflags --libs gstcudatensor-1.0 gstreamer-app-1.0)
#include <gst/app/gstappsink.h>

#include <gst/cudatensor/cudatensor.hpp>
#include <iostream>

namespace {

using gstcudatensor::Tensor;

constexpr const char* kPipeline =
    "cudabatch name=batch"
    " ! cudaresize width=256 height=256 keep-ratio=true keep-center=true antialias=true color=gray"
    " ! identity name=model ! cudaargsort tensor=scores order=descending k=1"
    " ! appsink name=out sync=false max-buffers=4";

// The model cuts the image into square cells.
constexpr int kSide = 256;
constexpr int kCell = 16;
constexpr int kAcross = kSide / kCell;
constexpr int kCells = kAcross * kAcross;

/// Each cell's mean: [N,1,256,256] gives [N,256]. A network would read the image where it is,
/// through a gstcudatensor::Reading.
Tensor score_cells(const Tensor& images) {
  const gint64 count = images.dims()[0];
  const float* pixel = images.host_data<float>();
  std::vector<float> scores(count * kCells);
  for (gint64 row = 0; row < count * kSide; ++row) {
    for (int x = 0; x < kSide; ++x)
      scores[row / kCell * kAcross + x / kCell] += *pixel++ / (kCell * kCell);
  }
  return Tensor::wrap(std::move(scores), {count, kCells}, images);
}

gstcudatensor::Box box_of(int cell) {
  const int left = cell % kAcross * kCell;
  const int top = cell / kAcross * kCell;
  return {1.0 * left, 1.0 * top, 1.0 * left + kCell, 1.0 * top + kCell};
}

GstPadProbeReturn run_model(GstPad* pad, GstPadProbeInfo* info, gpointer /*data*/) try {
  GstBuffer* batch = gstcudatensor::writable_buffer(info);
  gstcudatensor::attach(batch, "scores", score_cells(Tensor::find(batch, "image")));
  return GST_PAD_PROBE_OK;
} catch (const std::exception& error) {
  GST_ELEMENT_ERROR(GST_PAD_PARENT(pad), STREAM, FAILED, ("%s", error.what()), (nullptr));
  return GST_PAD_PROBE_DROP;
}

void print_spots(GstSample* batch) {
  const Tensor cells = Tensor::find(batch, "argsort.indices");
  const Tensor scores = Tensor::find(batch, "argsort.values");
  const auto* cell = cells.host_data<int32_t>();
  const auto* score = scores.host_data<float>();
  for (const gstcudatensor::Slot& slot : cells.slots()) {
    const auto [left, top, right, bottom] = gstcudatensor::to_frame(slot, box_of(*cell++));
    std::cout << slot.name << " frame " << slot.frame << ": " << *score++ << " at " << left << ','
              << top << " to " << right << ',' << bottom << '\n';
  }
}

GstElement* make_pipeline(const std::vector<const char*>& files) {
  g_autoptr(GError) error = nullptr;
  GstElement* pipeline =
      gst_parse_launch_full(kPipeline, nullptr, GST_PARSE_FLAG_FATAL_ERRORS, &error);
  if (pipeline == nullptr) throw std::runtime_error(error->message);

  g_autoptr(GstElement) batch = gst_bin_get_by_name(GST_BIN(pipeline), "batch");
  for (const char* file : files) {
    g_autoptr(GstPad) pad = gst_element_request_pad_simple(batch, "sink_%u");
    if (pad == nullptr) throw std::runtime_error("cudabatch takes no more files");
    g_object_set(pad, "source-name", file, nullptr);
    GstElement* source = gst_element_factory_make_full("cudaurisrc", "uri", file, nullptr);
    gst_bin_add(GST_BIN(pipeline), source);
    gst_element_link_pads(source, "src", batch, GST_PAD_NAME(pad));
  }

  g_autoptr(GstElement) model = gst_bin_get_by_name(GST_BIN(pipeline), "model");
  g_autoptr(GstPad) behind_model = gst_element_get_static_pad(model, "src");
  gst_pad_add_probe(behind_model, GST_PAD_PROBE_TYPE_BUFFER, run_model, nullptr, nullptr);
  return pipeline;
}

void throw_any_error(GstBus* bus) {
  g_autoptr(GstMessage) message = gst_bus_pop_filtered(bus, GST_MESSAGE_ERROR);
  if (message == nullptr) return;
  g_autoptr(GError) error = nullptr;
  gst_message_parse_error(message, &error, nullptr);
  throw std::runtime_error(error->message);
}

void run(const std::vector<const char*>& files) {
  const std::shared_ptr<GstElement> pipeline(make_pipeline(files), [](GstElement* ended) {
    gst_element_set_state(ended, GST_STATE_NULL);
    gst_object_unref(ended);
    gst_cuda_tensor_wait_for_releases();
  });
  g_autoptr(GstBus) bus = gst_element_get_bus(pipeline.get());
  g_autoptr(GstElement) sink = gst_bin_get_by_name(GST_BIN(pipeline.get()), "out");
  gst_element_set_state(pipeline.get(), GST_STATE_PLAYING);
  do {
    g_autoptr(GstSample) batch = gst_app_sink_try_pull_sample(GST_APP_SINK(sink), GST_SECOND / 10);
    if (batch != nullptr) print_spots(batch);
    throw_any_error(bus);
  } while (!gst_app_sink_is_eos(GST_APP_SINK(sink)));
}

}  // namespace

int main(int argc, char** argv) try {
  gst_init(&argc, &argv);
  if (argc < 2 || argv[1][0] == '-') {
    std::cerr << "usage: brightest-spot FILE...\n";
    return 2;
  }
  run({argv + 1, argv + argc});
  return 0;
} catch (const std::exception& error) {
  std::cerr << "brightest-spot: " << error.what() << '\n';
  return 1;
}

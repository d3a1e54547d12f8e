// cudatensor-resize: decodes a batch of pictures, resizes it, writes it, and takes the next.
#include <algorithm>
#include <clocale>
#include <csignal>

#include "gst/tools/codecs.hpp"
#include "gst/tools/destination.hpp"
#include "gst/tools/parallel.hpp"
#include "gst/tools/resizer.hpp"

namespace cudatensor::gst {
namespace {

enum ExitStatus { kAllDone, kSomeLeftOut, kFailed };

class Run {
 public:
  Run(const Settings& settings, Resizer& resizer, Console& console)
      : inputs_(settings.input),
        destination_(Destination::plan(settings, inputs_, console)),
        batch_size_(std::min<size_t>(settings.batch_size, inputs_.pictures().size())),
        resizer_(resizer),
        console_(console) {
    resizer_.start(static_cast<int>(batch_size_), !settings.writes_npy());
  }

  ExitStatus finish() {
    const size_t total = inputs_.pictures().size();
    for (size_t first = 0; first < total; first += batch_size_) {
      while (const auto warning = resizer_.take_warning()) console_.say(*warning);
      console_.show_progress(first, total);
      resize_and_write(read(first, std::min(batch_size_, total - first)));
    }
    console_.show_progress(total, total);
    if (left_out_ == 0) return kAllDone;
    console_.say("left out ", left_out_, " of ", total, " pictures");
    return kSomeLeftOut;
  }

 private:
  std::vector<VideoFrame> read(size_t first, size_t count) {
    const auto paths = std::span(inputs_.pictures()).subspan(first, count);
    auto decoded = in_parallel(count, [&](size_t i) { return decode(paths[i]); });
    std::vector<VideoFrame> frames;
    for (size_t i = 0; i < count; ++i) {
      try {
        VideoFrame& frame = frames.emplace_back(decoded[i].get());
        frame.slot.name = std::make_shared<const std::string>(paths[i]);
        frame.slot.frame = static_cast<int64_t>(first + i);
        frame.slot.time = g_get_real_time();
      } catch (const Error& error) {
        leave_out(paths[i], error);
      }
    }
    return frames;
  }

  void resize_and_write(std::span<const VideoFrame> frames) {
    if (frames.empty()) return;
    if (const auto images = try_together(frames)) return destination_->write(*images);
    if (frames.size() == 1) return;
    for (const VideoFrame& frame : frames) resize_and_write({&frame, 1});
  }

  // One picture, such as one that is smaller than the crop, can fail a whole batch.
  std::optional<SharedTensor> try_together(std::span<const VideoFrame> frames) {
    if (frames.size() > resizer_.capacity()) return std::nullopt;
    try {
      return resizer_.resize(frames);
    } catch (const InvalidArgument& error) {
      if (frames.size() == 1) leave_out(*frames.front().slot.name, error);
      return std::nullopt;
    }
  }

  void leave_out(const std::string& path, const Error& error) {
    console_.say(path, ": ", error.what());
    ++left_out_;
  }

  const Inputs inputs_;
  const std::unique_ptr<Destination> destination_;
  const size_t batch_size_;
  Resizer& resizer_;
  Console& console_;
  size_t left_out_ = 0;
};

}  // namespace
}  // namespace cudatensor::gst

int main(int argc, char** argv) {
  using namespace cudatensor::gst;
  std::setlocale(LC_CTYPE, "");
  // A limit on the size of files is then an error like a full disk, after which we can tidy up.
  std::signal(SIGXFSZ, SIG_IGN);
  // The pictures are still wanted when no one reads the messages.
  std::signal(SIGPIPE, SIG_IGN);
  gst_init(nullptr, nullptr);
  Console console;
  try {
    load_own_plugin();
    Resizer resizer;
    const auto settings = Settings::parse({argv, argv + argc}, resizer.element());
    return settings ? Run(*settings, resizer, console).finish() : kAllDone;
  } catch (const std::exception& error) {
    console.say(error.what());
    return kFailed;
  }
}

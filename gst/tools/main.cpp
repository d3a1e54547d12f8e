// cudatensor-resize: decodes a batch of pictures, resizes it, writes it, and takes the next.
#include <algorithm>
#include <clocale>
#include <csignal>
#include <set>

#include "gst/tools/codecs.hpp"
#include "gst/tools/destination.hpp"
#include "gst/tools/input_media.hpp"
#include "gst/tools/parallel.hpp"
#include "gst/tools/resizer.hpp"

namespace cudatensor::gst {
namespace {

enum ExitStatus { kAllDone, kSomeLeftOut, kFailed };

// The first signal lets the batch finish, so that no file is left half written.
volatile std::sig_atomic_t stopped_by = 0;

void stop_after_batch_on(int signal) {
  if (std::signal(signal, SIG_IGN) == SIG_IGN) return;
  struct sigaction action {};
  action.sa_handler = [](int own) { stopped_by = own; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  sigaction(signal, &action, nullptr);
}

class Run {
 public:
  Run(const Settings& settings, Resizer& resizer, Console& console)
      : inputs_(settings.input),
        destination_(Destination::plan(settings, inputs_, console)),
        // Only a video has more frames than there are files.
        batch_size_(std::ranges::all_of(inputs_.pictures(), is_picture_name)
                        ? std::min<size_t>(settings.batch_size, inputs_.pictures().size())
                        : settings.batch_size),
        resizer_(resizer),
        console_(console) {
    resizer_.start(static_cast<int>(batch_size_), !settings.writes_npy());
  }

  ExitStatus finish() {
    const size_t total = inputs_.pictures().size();
    for (size_t first = 0; first < total && stopped_by == 0; first += batch_size_) {
      console_.show_progress(first, total);
      read(first, std::min(batch_size_, total - first));
    }
    if (stopped_by != 0) return kFailed;
    console_.show_progress(total, total);
    if (left_out_.empty()) return kAllDone;
    console_.say("left out all or part of ", left_out_.size(), " of ", total, " files");
    return kSomeLeftOut;
  }

 private:
  void read(size_t first, size_t count) {
    const auto paths = std::span(inputs_.pictures()).subspan(first, count);
    auto opened = in_parallel(count, [&](size_t i) { return InputMedia(paths[i], first + i); });
    std::vector<VideoFrame> frames;
    for (size_t i = 0; i < count; ++i) {
      std::optional<InputMedia> file;
      const auto next = [&]() -> std::optional<VideoFrame> {
        try {
          if (!file) file.emplace(opened[i].get());
          return file->next();
        } catch (const Error& error) {
          leave_out(first + i, error);
          return std::nullopt;
        }
      };
      while (stopped_by == 0) {
        std::optional<VideoFrame> frame = next();
        if (!frame) break;
        frames.push_back(*std::move(frame));
        if (frames.size() == batch_size_) resize_and_write(std::exchange(frames, {}));
      }
    }
    resize_and_write(frames);
    while (const auto warning = resizer_.take_warning()) console_.say(*warning);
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
      if (frames.size() == 1) leave_out(frames.front().slot.frame, error);
      return std::nullopt;
    }
  }

  void leave_out(size_t file, const Error& error) {
    if (left_out_.insert(file).second) console_.say(inputs_.pictures()[file], ": ", error.what());
  }

  const Inputs inputs_;
  const std::unique_ptr<Destination> destination_;
  const size_t batch_size_;
  Resizer& resizer_;
  Console& console_;
  std::set<size_t> left_out_;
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
    if (!settings) return kAllDone;
    for (const int signal : {SIGHUP, SIGINT, SIGTERM}) stop_after_batch_on(signal);
    const ExitStatus status = Run(*settings, resizer, console).finish();
    if (stopped_by != 0) std::raise(stopped_by);
    return status;
  } catch (const std::exception& error) {
    console.say(error.what());
    return kFailed;
  }
}

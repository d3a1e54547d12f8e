// cudatensor-resize: takes a batch from cudafilesrc, resizes it, writes it, and takes the next.
#include <algorithm>
#include <clocale>
#include <csignal>
#include <set>

#include "gst/tools/codecs.hpp"
#include "gst/tools/destination.hpp"
#include "gst/tools/resizer.hpp"
#include "gst/tools/source.hpp"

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

// Among a folder's photos, a video would give thousands of frames that nobody asked for.
Inputs inputs_of(const Settings& settings, const Source& source, const Console& console) {
  std::vector<std::string> files = source.list(settings.input);
  const bool is_of_photos = !settings.samples && std::filesystem::is_directory(settings.input) &&
                            std::ranges::any_of(files, is_picture_name);
  if (const size_t videos = is_of_photos ? std::erase_if(files, is_video_name) : 0) {
    console.say(settings.input, " also holds ", videos, videos == 1 ? " video" : " videos",
                "; to read videos too, give a sampling option such as --count, or a glob");
  }
  return {settings.input, std::move(files)};
}

class Run {
 public:
  Run(const Settings& settings, Source& source, Resizer& resizer, Console& console)
      : inputs_(inputs_of(settings, source, console)),
        destination_(Destination::plan(settings, inputs_, console)),
        has_videos_(!std::ranges::all_of(inputs_.pictures(), is_picture_name)),
        source_(source),
        resizer_(resizer),
        console_(console) {
    const auto batch_size =
        static_cast<int>(std::min<size_t>(settings.batch_size, has_videos_ ? SIZE_MAX : total()));
    resizer_.start(batch_size, !settings.writes_npy());
    source_.start(inputs_.pictures(), batch_size, resizer_.element());
  }

  ExitStatus finish() {
    show_progress(0);
    const auto on_failure = [&](size_t file, const std::string& reason) {
      leave_out(file, reason);
      show_progress(file + 1);
    };
    while (const auto frames = source_.next(on_failure)) {
      if (stopped_by != 0) return kFailed;
      resize_and_write(*frames);
      while (const auto warning = resizer_.take_warning()) console_.say(*warning);
      frames_ += frames->size();
      if (!frames->empty()) show_progress(frames->back().slot.frame + 1);
    }
    show_progress(total());
    if (frames_ == 0 && left_out_.empty())
      console_.say("no frame was chosen, so nothing is written, and earlier results stay");
    if (left_out_.empty()) return kAllDone;
    console_.say("left out all or part of ", left_out_.size(), " of ", total(), " files");
    return kSomeLeftOut;
  }

 private:
  size_t total() const { return inputs_.pictures().size(); }

  // Several videos are read at once, so only the source can tell how far they have come.
  void show_progress(size_t pictures_done) {
    const auto all = static_cast<double>(total());
    const double share =
        has_videos_ ? source_.progress() : static_cast<double>(pictures_done) / all;
    console_.show_progress(has_videos_ ? static_cast<size_t>(share * all + 1e-6) : pictures_done,
                           total(), has_videos_ ? "files" : "pictures", frames_, share);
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
      if (frames.size() == 1) leave_out(frames.front().slot.frame, error.what());
      return std::nullopt;
    }
  }

  void leave_out(size_t file, const std::string& reason) {
    if (left_out_.insert(file).second) console_.say(inputs_.pictures()[file], ": ", reason);
  }

  const Inputs inputs_;
  const std::unique_ptr<Destination> destination_;
  const bool has_videos_;
  Source& source_;
  Resizer& resizer_;
  Console& console_;
  std::set<size_t> left_out_;
  size_t frames_ = 0;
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
    Source source;
    const auto settings = Settings::parse({argv, argv + argc}, source.element(), resizer.element());
    if (!settings) return kAllDone;
    for (const int signal : {SIGHUP, SIGINT, SIGTERM}) stop_after_batch_on(signal);
    const ExitStatus status = Run(*settings, source, resizer, console).finish();
    if (stopped_by != 0) std::raise(stopped_by);
    return status;
  } catch (const std::exception& error) {
    console.say(error.what());
    return kFailed;
  }
}

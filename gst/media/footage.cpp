#include "gst/media/footage.hpp"

#include <deque>

#include "gst/media/demuxer.hpp"
#include "gst/media/file_bytes.hpp"

namespace cudatensor::gst {
namespace {

class FileReel final : public Reel {
 public:
  FileReel(std::string path, int64_t origin, int64_t from)
      : path_(std::move(path)), origin_(origin), from_(from) {}

  av::Owned<AVPacket> next() override {
    if (!demuxer_) open();
    if (ahead_.empty()) return read();
    av::Owned<AVPacket> packet = std::move(ahead_.front());
    ahead_.pop_front();
    return packet;
  }

  bool has_ended() override { return is_at_end_ && ahead_.empty(); }
  std::optional<int64_t> present() override { return std::nullopt; }

  void describe(AVStream& stream) const override {
    avcodec_parameters_copy(stream.codecpar, demuxer_->stream().codecpar);
    av::copy_display_matrix(demuxer_->stream(), stream);
  }

 private:
  // A jump can land too late, or nowhere.
  void open() {
    require(g_file_test(path_.c_str(), G_FILE_TEST_IS_REGULAR),
            "its source is not a file on this machine that can be read again");
    bytes_.emplace(path_);
    std::vector<uint8_t> head(size_t{64} << 10);
    bytes_->read(0, head);
    for (int64_t back = GST_SECOND;; back *= 4) {
      demuxer_.emplace(*bytes_, head, path_);
      ahead_.clear();
      is_at_end_ = false;
      count_ = 0;
      const bool has_times =
          demuxer_->stream().start_time != AV_NOPTS_VALUE && !demuxer_->is("avi");
      const bool has_jumped = has_times && from_ > back &&
                              demuxer_->seek(av_rescale_q(from_ - back + origin_, av::kNanoseconds,
                                                          demuxer_->stream().time_base));
      find_key_frame();
      if (!has_jumped || (!ahead_.empty() && ahead_.front()->pts <= from_)) return;
    }
  }

  // Reads from the right key frame to one past the start.
  void find_key_frame() {
    while (av::Owned<AVPacket> packet = read()) {
      const bool is_key = (packet->flags & AV_PKT_FLAG_KEY) != 0;
      const bool is_past = packet->pts > from_;
      if (is_key && !is_past) ahead_.clear();
      if (is_key || !ahead_.empty()) ahead_.push_back(std::move(packet));
      if (is_key && is_past) return;
    }
  }

  av::Owned<AVPacket> read() {
    av::Owned<AVPacket> packet = demuxer_->next();
    is_at_end_ = !packet;
    if (!packet) return nullptr;
    AVStream& stream = demuxer_->stream();
    const AVRational rate = av_guess_frame_rate(&demuxer_->file(), &stream, nullptr);
    const int64_t step =
        rate.num > 0 ? av_rescale_q(1, av_inv_q(rate), av::kNanoseconds) : GST_SECOND / 25;
    packet->pts =
        packet->pts != AV_NOPTS_VALUE
            ? av_sat_sub64(av_rescale_q(packet->pts, stream.time_base, av::kNanoseconds), origin_)
        : count_ > 0 ? av_sat_add64(latest_, step)
                     : 0;
    packet->flags &= ~AV_PKT_FLAG_DISCARD;
    latest_ = packet->pts;
    ++count_;
    return packet;
  }

  const std::string path_;
  const int64_t origin_;
  const int64_t from_;
  std::optional<FileBytes> bytes_;
  std::optional<Demuxer> demuxer_;
  std::deque<av::Owned<AVPacket>> ahead_;
  int64_t count_ = 0;
  int64_t latest_ = 0;
  bool is_at_end_ = false;
};

class FileFootage final : public Footage {
 public:
  FileFootage(std::string path, int64_t origin) : path_(std::move(path)), origin_(origin) {}

  std::unique_ptr<Reel> from(int64_t time) override {
    return std::make_unique<FileReel>(path_, origin_, time);
  }

 private:
  const std::string path_;
  const int64_t origin_;
};

}  // namespace

std::shared_ptr<Footage> footage_of_file(std::string path, int64_t origin) {
  return std::make_shared<FileFootage>(std::move(path), origin);
}

}  // namespace cudatensor::gst

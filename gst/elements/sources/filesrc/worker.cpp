#include "gst/elements/sources/filesrc/worker.hpp"

#include <filesystem>

#include "gst/media/decoder.hpp"

namespace cudatensor::gst {
namespace {

// Empty unless it is a JPEG. What is wrong with a file is told when it is read the usual way.
std::vector<uint8_t> contents_of_jpeg(const std::string& path) try {
  constexpr int64_t kLargest = int64_t{256} << 20;
  FileBytes file(path);
  std::vector<uint8_t> bytes(2);
  if (*file.size() > kLargest || file.read(0, bytes) < 2 || bytes[0] != 0xff || bytes[1] != 0xd8)
    return {};
  bytes.resize(*file.size());
  bytes.resize(file.read(0, bytes));
  return bytes;
} catch (const FileError&) {
  return {};
}

}  // namespace

Worker::Worker(const Workshop& shop) : shop_(shop), thread_([this] { run(); }) {}

void Worker::run() try {
  for (std::vector<Task> tasks; !(tasks = shop_.schedule.next_tasks()).empty();) {
    if (tasks[0].piece == nullptr) {
      help_with(tasks[0]);
      continue;
    }
    if (!tasks[0].file->is_video) read_jpegs(tasks);
    for (Task& task : tasks) {
      if (task.piece != nullptr) guard(task, [&] { read(task); });
    }
  }
} catch (const Flushing&) {
  // The element is stopping.
} catch (const std::exception&) {
  shop_.schedule.abort(std::current_exception());
}

// A fault of the file fails only that.
template <class Work>
void Worker::guard(const Task& task, const Work& work) {
  try {
    work();
  } catch (const CudaError&) {
    throw;
  } catch (const Error& error) {
    if (task.piece != nullptr) shop_.schedule.finish(task, error.what());
  }
}

// The tasks that it has done lose their piece.
void Worker::read_jpegs(std::vector<Task>& tasks) {
  const auto finish = [&](Task& task, std::optional<Decoded> frame) {
    if (!frame) return;
    give(task, *std::move(frame), {.pts = 0, .running_time = 0, .position = 0}, 1);
    shop_.schedule.finish(task);
    task.piece = nullptr;
  };
  std::vector<std::vector<uint8_t>> contents;
  std::vector<Jpeg> jpegs;
  std::vector<Task*> owners;
  for (Task& task : tasks) {
    const auto& bytes = contents.emplace_back(contents_of_jpeg(*task.file->path));
    const std::optional<Jpeg> jpeg = bytes.empty() ? std::nullopt : Jpeg::parse(bytes);
    if (jpeg && jpeg->suits_hardware) {
      jpegs.push_back(*jpeg);
      owners.push_back(&task);
    } else if (jpeg) {
      finish(task, jpeg->decode());
    }
  }
  if (!hardware_ && !jpegs.empty()) hardware_ = JpegHardware::of(shop_.engine.stream().device());
  std::vector<std::optional<Decoded>> frames(jpegs.size());
  if (!jpegs.empty() && *hardware_) {
    Job job(shop_.engine, shop_.pad);
    frames = (*hardware_)->decode(jpegs, job);
    job.finish();
  }
  for (size_t i = 0; i < jpegs.size(); ++i)
    finish(*owners[i], frames[i] ? std::move(frames[i]) : jpegs[i].decode());
}

void Worker::read(Task& task) {
  bool has_begun = false;
  try {
    read(task, true, has_begun);
  } catch (const GpuRefusal& refusal) {
    if (has_begun) throw;
    GST_INFO_OBJECT(shop_.pad, "%s is left to the CPU: %s", printable(*task.file->path).c_str(),
                    refusal.what());
    read(task, false, has_begun);
  }
}

void Worker::read(Task& task, bool may_use_gpu, bool& has_begun) {
  FileBytes bytes(*task.file->path, stop_.get_token());
  bool is_on_gpu = may_use_gpu;
  std::unique_ptr<Reader> reader = open(bytes, task, is_on_gpu);
  has_begun = true;
  const Reader::Facts& facts = reader->facts();
  if (shop_.settings.is_on() && !facts.is_picture) {
    const auto samples = shop_.settings.choose(reader->index());
    shop_.schedule.divide(task, samples, is_on_gpu);
    Sampler sampler(std::move(reader), samples);
    return give_samples(task, sampler);
  }
  std::optional<int64_t> origin;
  int64_t number = 0;
  while (std::optional<Decoded> frame = reader->next()) {
    const int64_t time = frame->time;
    if (!origin) origin = time;
    give(task, *std::move(frame),
         {.frame = number++,
          .pts = time + facts.pts_offset,
          .running_time = time,
          .position = time - *origin},
         static_cast<double>(time) / static_cast<double>(facts.duration.value_or(INT64_MAX)));
  }
  shop_.schedule.finish(task, facts.is_damaged ? kDamaged : "");
}

// If it cannot open the file, the one who has is left to do it all.
void Worker::help_with(const Task& offer) {
  Task task = offer;
  std::optional<FileBytes> bytes;
  std::optional<Sampler> sampler;
  guard(task, [&] {
    bool is_on_gpu = task.file->is_on_gpu;
    sampler.emplace(open(bytes.emplace(*task.file->path, stop_.get_token()), task, is_on_gpu),
                    task.file->samples);
  });
  if (sampler) task.piece = shop_.schedule.next_piece(*task.file);
  shop_.schedule.join(*task.file, sampler.has_value());
  guard(task, [&] { give_samples(task, *sampler); });
}

void Worker::give_samples(Task& task, Sampler& sampler) {
  for (; task.piece != nullptr; task.piece = shop_.schedule.next_piece(*task.file)) {
    sampler.select(task.piece->first, task.piece->end);
    const auto total = static_cast<double>(task.file->samples->chosen.size());
    size_t given = task.piece->first;
    while (std::optional<Decoded> frame = sampler.next()) {
      const Slot slot{.frame = frame->sampled->frame,
                      .pts = frame->time + sampler.facts().pts_offset,
                      .running_time = frame->time,
                      .position = frame->sampled->position};
      give(task, *std::move(frame), slot, static_cast<double>(++given) / total);
    }
    shop_.schedule.finish(task, sampler.facts().is_damaged ? kDamaged : "");
  }
}

// `is_on_gpu` says whether it may be, and afterwards whether it is.
std::unique_ptr<Reader> Worker::open(FileBytes& bytes, const Task& task, bool& is_on_gpu) {
  const bool may_use_gpu = std::exchange(is_on_gpu, false) && shop_.engine.stream().is_cuda();
  const auto find_gpu = [&](const char* decoder) -> std::optional<GpuDecoding> {
    is_on_gpu = may_use_gpu && is_usable(decoder);
    if (!is_on_gpu) return std::nullopt;
    return GpuDecoding{shop_.engine, {}, shop_.pad, GpuDecoding::Memory::engine};
  };
  return Reader::open(bytes, {std::filesystem::absolute(*task.file->path), shop_.settings.animate,
                              find_gpu, shop_.decoder_threads, &shop_.shelf});
}

void Worker::give(const Task& task, Decoded frame, Slot slot, double share_done) {
  if (frame.caps.get() != caps_.get())
    format_ = std::make_shared<const VideoFormat>(frame.caps.get());
  caps_ = frame.caps;
  slot.source = task.file->source;
  slot.name = task.file->path;
  slot.time = g_get_real_time();
  GST_BUFFER_PTS(frame.buffer.get()) = *slot.pts;
  GST_BUFFER_DURATION(frame.buffer.get()) = frame.duration.value_or(GST_CLOCK_TIME_NONE);
  VideoFrame video(std::move(frame.buffer), format_, frame.orientation, std::move(slot));
  if (!shop_.engine.can_read_in_place(video)) {
    Job job(shop_.engine, shop_.pad);
    video = job.copy(video);
    job.finish();
  }
  shop_.schedule.give(task, std::move(video), share_done);
}

}  // namespace cudatensor::gst

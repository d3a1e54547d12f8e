#include "gst/elements/output/sink/record_output.hpp"

#include <sys/stat.h>

namespace cudatensor::gst {

RecordOutput::RecordOutput(const std::string& location, OutputFile::Mode mode,
                           Pipe::IsInterrupted is_interrupted) {
  if (Pipe::is_at(location)) {
    pipe_.emplace(location, std::move(is_interrupted));
    return;
  }
  file_.emplace(location, OutputFile::Mode::append);
  if (mode == OutputFile::Mode::replace && location != "-" && file_->size() > 0)
    earlier_ = version();
}

void RecordOutput::append(std::string_view record) {
  if (pipe_) {
    pipe_->send(record);
    return;
  }
  const std::lock_guard lock(mutex_);
  if (earlier_) drop_earlier();
  file_->append(record);
}

void RecordOutput::rewrite(std::string_view bytes) {
  if (file_ && file_->size() > 0) file_->truncate(0);
  append(bytes);
}

bool RecordOutput::keeps_earlier() const {
  const std::lock_guard lock(mutex_);
  return earlier_ && earlier_ == version();
}

RecordOutput::Version RecordOutput::version() const {
  struct stat status {};
  fstat(file_->descriptor(), &status);
  return {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

// Of several sinks that share a file, only the first finds it unchanged.
void RecordOutput::drop_earlier() {
  static std::mutex among_sinks;
  const std::lock_guard lock(among_sinks);
  if (earlier_ == version()) file_->truncate(0);
  earlier_.reset();
}

}  // namespace cudatensor::gst
